"""Time a fit on two Dask workers beside one on two threads, and count the bytes that it moves.

    python benchmarks/distributed.py FOLDER [--model LDA] [--components 50] [--blocks 2 32]

FOLDER holds counts.npz and documents.csv. A random tenth of the documents is held out; the others
are cut into blocks in their order. Starting the cluster, scattering the blocks and compiling are
not timed. Bytes are those of the changes to counts, both ways, for all workers together.
"""

import argparse
import logging
import sys
import time
from pathlib import Path

# First on the path, this file would hide Dask's package of the same name.
sys.path.sort(key=lambda path: Path(path) == Path(__file__).resolve().parent)

import numpy as np
import pandas as pd
import scipy.sparse as sp
from distributed import Client
from sklearn.base import clone

import sktopic
from sktopic.distributed import fit

N_WORKERS = 2


class Traffic(logging.Handler):
    """The megabytes of each sweep, read from the log."""

    def __init__(self):
        super().__init__()
        self.sweeps = []
        logger = logging.getLogger("sktopic.distributed")
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self)

    def emit(self, record):
        self.sweeps.append(sum(record.args) / 1e6)


def load(folder, metadata):
    frame = pd.read_csv(folder / "documents.csv")
    return sktopic.Corpus(
        sp.load_npz(folder / "counts.npz"),
        authors=frame["authors"].str.split(";") if "authors" in frame else None,
        metadata=frame[metadata] if metadata else None,
    )


def timed_fit(function, model, X):
    function(clone(model).set_params(max_iter=1), X)
    start = time.perf_counter()
    return function(clone(model), X), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", choices=["LDA", "AuthorTopic", "DMR"], default="LDA")
    parser.add_argument("--metadata", nargs="+", help="columns of documents.csv, for DMR")
    parser.add_argument("--components", type=int, default=50)
    parser.add_argument("--sweeps", type=int, default=sktopic.LDA().max_iter)
    parser.add_argument("--blocks", type=int, nargs="+", default=[2, 32])
    parser.add_argument("--through-scheduler", action="store_true", help="as Dask does by default")
    arguments = parser.parse_args()

    corpus = load(arguments.folder, arguments.metadata)
    held_out = np.random.default_rng(0).permutation(len(corpus)) < len(corpus) // 10
    train, test = corpus[~held_out], corpus[held_out]
    model = getattr(sktopic, arguments.model)(
        arguments.components, max_iter=arguments.sweeps, n_jobs=N_WORKERS, random_state=0
    )
    print(f"{arguments.folder.name}, {train.dtm.sum():,} tokens, {train.shape[1]:,} terms, {model}")
    print("\n| fit | seconds | times the threads' | perplexity | MB a sweep: mean | largest |")
    print("|---|---:|---:|---:|---:|---:|")
    local, baseline = timed_fit(type(model).fit, model, train)
    print(f"| {N_WORKERS} threads | {baseline:.1f} | 1.00 | {local.perplexity(test):.1f} | | |")

    traffic = Traffic()
    with Client(
        n_workers=N_WORKERS,
        threads_per_worker=1,
        dashboard_address=None,
        direct_to_workers=not arguments.through_scheduler,
    ) as client:
        for n_blocks in arguments.blocks:
            # Equal numbers of tokens, so that no worker waits for the other.
            tokens = np.cumsum(train.dtm.sum(axis=1))
            owners = (tokens - 1) * n_blocks // tokens[-1]
            blocks = client.scatter([train[owners == n] for n in range(n_blocks)], hash=False)
            fitted, seconds = timed_fit(fit, model, blocks)
            sweeps = traffic.sweeps[-arguments.sweeps :]
            print(
                f"| {N_WORKERS} workers, {n_blocks} blocks | {seconds:.1f} "
                f"| {seconds / baseline:.2f} | {fitted.perplexity(test):.1f} "
                f"| {np.mean(sweeps):.2f} | {max(sweeps):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
