"""Time LSA beside scikit-learn's TruncatedSVD and gensim's LsiModel, with their accuracy.

    python benchmarks/lsa.py FOLDER [--counts] [--components 20 100] [--tasks fit use update]

FOLDER holds counts.npz, which is weighted by TF-IDF unless --counts is given. The error is the
largest relative one in the singular values, against ARPACK in float64 on all documents. Batches
are shuffled unless --in-order is given. Converting them to gensim's layout is not timed.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from gensim.models import LsiModel
from measuring import timed, timed_best
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

from sktopic import LSA

N_BATCHES = 10


def best_of_three(function, *args):
    return min((timed(function, *args) for _ in range(3)), key=lambda run: run[0])


def report(task, k, tool, seconds, our_seconds, values=None, exact=None):
    error = "" if values is None else f"{np.abs(values / exact - 1).max():.1e}"
    ratio = seconds / our_seconds
    print(f"| {task} | {k} | {tool} | {seconds:.3f} | {ratio:.1f} | {error} |", flush=True)


def update_sktopic(batches, k):
    model = LSA(k)
    for batch in batches:
        model.partial_fit(batch)
    return model.singular_values_


def update_gensim(batches, k):
    words = {term: str(term) for term in range(batches[0].shape[0])}
    model = LsiModel(num_topics=k, id2word=words, random_seed=0)
    for batch in batches:
        model.add_documents(batch)
    return model.projection.s[:k]


def race(X, k, tasks, order):
    ours, model = timed_best(LSA(k).fit, X)
    arpack_time, arpack = timed_best(TruncatedSVD(k, algorithm="arpack", random_state=0).fit, X)
    exact = arpack.singular_values_
    if "fit" in tasks:
        report("fit", k, "sktopic", ours, ours, model.singular_values_, exact)
        report("fit", k, "TruncatedSVD, ARPACK", arpack_time, ours, exact, exact)
        single = TruncatedSVD(k, algorithm="arpack", random_state=0)
        seconds, _ = timed_best(single.fit, X.astype(np.float32))
        report("fit", k, "the same in float32", seconds, ours, single.singular_values_, exact)
        for n_iter in (5, 100):
            seconds, peer = timed_best(TruncatedSVD(k, n_iter=n_iter, random_state=0).fit, X)
            tool = f"TruncatedSVD, n_iter={n_iter}"
            report("fit", k, tool, seconds, ours, peer.singular_values_, exact)
    if "use" in tasks:
        methods = model.transform, arpack.transform, model.score
        ours, theirs, scoring = (timed_best(method, X)[0] for method in methods)
        report("transform", k, "sktopic", ours, ours)
        report("transform", k, "TruncatedSVD", theirs, ours)
        report("score", k, "sktopic", scoring, scoring)
    if "update" in tasks:
        task = f"{N_BATCHES} batches"
        batches = [X[rows] for rows in np.array_split(order, N_BATCHES)]
        ours, values = best_of_three(update_sktopic, batches, k)
        report(task, k, "sktopic", ours, ours, values, exact)
        seconds, values = best_of_three(update_gensim, [batch.T.tocsc() for batch in batches], k)
        report(task, k, "gensim LsiModel", seconds, ours, values, exact)


def main():
    tasks = ["fit", "use", "update"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--counts", action="store_true", help="no TF-IDF")
    parser.add_argument("--in-order", action="store_true", help="do not shuffle the batches")
    parser.add_argument("--components", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--threads", type=int, default=1, help="of BLAS")
    arguments = parser.parse_args()

    X = sp.load_npz(arguments.folder / "counts.npz").tocsr().astype(np.float64)
    if not arguments.counts:
        X = TfidfTransformer().fit_transform(X)
    order = np.arange(X.shape[0])
    if not arguments.in_order:
        np.random.default_rng(0).shuffle(order)

    weighting = "counts" if arguments.counts else "TF-IDF"
    print(f"{arguments.folder.name}, {weighting}, {X.shape[0]} x {X.shape[1]}\n")
    print("| task | K | tool | seconds | times sktopic's | error |")
    print("|---|---:|---|---:|---:|---:|")
    with threadpool_limits(arguments.threads):
        for k in arguments.components:
            race(X, k, arguments.tasks, order)


if __name__ == "__main__":
    main()
