"""Race `partial_fit` against the online LDA of scikit-learn and gensim, all with default priors."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gensim
import numpy as np
import scoring
import tools
from documents import Documents
from measuring import print_header, print_machine, print_row, timed, times
from sklearn.decomposition import LatentDirichletAllocation
from threadpoolctl import threadpool_limits
from tools import Job

import sktopic

N_BATCHES, N_SMALL_BATCHES = 10, 100
DEFAULT_SWEEPS = sktopic.LDA().max_iter


class Point(NamedTuple):
    seconds: float
    perplexity: float


def stream(batches: list[Documents], job: Job) -> tuple[float, Any]:
    model = tools.sktopic_model(job)
    inputs = [(batch.counts, tools.side_data(batch, job)) for batch in batches]
    return sum(timed(model.partial_fit, X, **side)[0] for X, side in inputs), model


def scikit_learn_passes(batches: list[Documents], n_topics: int) -> Iterator[tuple[float, Any]]:
    """Each pass's seconds, and the topic weights after it."""
    model = LatentDirichletAllocation(
        n_topics, total_samples=sum(map(len, batches)), random_state=0
    )
    while True:
        yield sum(timed(model.partial_fit, batch.counts)[0] for batch in batches), model.components_


def gensim_passes(batches: list[Documents], n_topics: int) -> Iterator[tuple[float, Any]]:
    corpora = [tools.bags_of_words(batch) for batch in batches]
    words = gensim.utils.FakeDict(batches[0].n_terms)
    model = gensim.models.LdaModel(None, n_topics, words, eval_every=None, random_state=0)
    while True:
        yield sum(timed(model.update, corpus)[0] for corpus in corpora), model.get_topics()


PEERS: dict[str, Callable[[list[Documents], int], Iterator[tuple[float, Any]]]] = {
    "scikit-learn": scikit_learn_passes,
    "gensim": gensim_passes,
}


def race(train: Documents, test: Documents, job: Job, peers: list[str], n_passes: int) -> None:
    batches = train.batches(N_BATCHES)
    columns = "tool", "effort", "seconds", "perplexity", "NPMI", "sktopic gets there sooner by"
    print_header(f"{N_BATCHES} batches, K = {job.n_topics}", *columns)
    curve: list[Point] = []

    def row(tool: str, effort: str, seconds: float, weights: Any, alpha: Any) -> Point:
        topics = tools.normalised(weights)
        perplexity, sooner = scoring.perplexity(topics, alpha, test.counts), ""
        if tool != "sktopic":
            reached = [point.seconds for point in curve if point.perplexity <= perplexity]
            sooner = times(seconds / min(reached)) if reached else "not reached"
        npmi = scoring.npmi(topics, train.counts)
        print_row(tool, effort, f"{seconds:.3g}", f"{perplexity:.0f}", f"{npmi:.3f}", sooner)
        return Point(seconds, perplexity)

    stream(batches[:2], replace(job, sweeps=2))  # compiles
    for sweeps in [n for n in (5, 10, 15, 20, 30, 50, 100) if n < job.sweeps] + [job.sweeps]:
        seconds, model = stream(batches, replace(job, sweeps=sweeps))
        effort = f"one pass, {sweeps} sweeps a batch"
        curve.append(row("sktopic", effort, seconds, model.components_, model.alpha_))
    for tool in peers:
        total, passes = 0.0, PEERS[tool](batches, job.n_topics)
        for n in range(1, n_passes + 1):
            seconds, weights = next(passes)
            total += seconds
            row(tool, f"pass {n}", total, weights, 1 / job.n_topics)


def gap(train: Documents, test: Documents, job: Job) -> None:
    whole = tools.sktopic_model(job).fit(train.counts, **tools.side_data(train, job))
    in_order = [train.take(rows) for rows in np.array_split(np.arange(len(train)), N_BATCHES)]
    streams = train.batches(N_BATCHES), train.batches(N_SMALL_BATCHES), in_order
    at_once, *in_batches = (
        model.perplexity(test.counts, **tools.side_data(test, job))
        for model in (whole, *(stream(batches, job)[1] for batches in streams))
    )
    gaps = [f"{each / at_once - 1:+.1%}" for each in in_batches]
    print_row(job.model, job.n_topics, f"{at_once:.0f}", *gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--topics", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--sweeps", type=int, default=DEFAULT_SWEEPS, help="the most for a batch")
    parser.add_argument("--passes", type=int, default=2, help="of the peers")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--label", help="a column for DMR; without one, DMR is left out")
    arguments = parser.parse_args()

    train, test = Documents.load(arguments.folder).split()
    jobs = [Job(k, arguments.sweeps, learn_priors=True) for k in arguments.topics]
    print_machine(tools.PACKAGES)
    with threadpool_limits(1):
        for job in jobs:
            race(train, test, job, arguments.peers, arguments.passes)
    if "authors" in train.table:
        jobs.append(replace(jobs[0], model="AuthorTopic"))
    if arguments.label:
        jobs.append(replace(jobs[0], model="DMR", label=arguments.label))
    title = f"The models' own held-out perplexity, {arguments.sweeps} sweeps"
    streams = [f"{n} shuffled batches" for n in (N_BATCHES, N_SMALL_BATCHES)]
    print_header(title, "model", "K", "fit", *streams, f"{N_BATCHES} batches in file order")
    for job in jobs:
        gap(train, test, replace(job, threads=-1))


if __name__ == "__main__":
    main()
