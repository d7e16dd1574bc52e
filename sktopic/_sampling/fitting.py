"""The fit loop: what happens after which sweep."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from .chain import Counts
from .dirichlet import ALPHA_MODE, Alpha, TermTally, evidence
from .merging import matched_labels, merged_labels, spare_stage_beta
from .schedule import Threads
from .tables import Table, Tally

# Shares of the sweeps after which spare topics are merged, and after which beta is down, may be
# learnt, and counts are averaged.
_MERGED_SHARE, _BURN_IN_SHARE = 0.4, 0.5
_MAX_SAMPLES, _MIN_SAMPLE_GAP, _MAX_CHECKS, _MIN_CHECK_GAP = 30, 3, 33, 5
_SWAPS_BELOW = 500  # tokens; in so few, whole topics swap numbers, which would blur their means


class Sampler(Protocol):
    """What the loop asks of a `Chain`, or of several that act as one."""

    n_topics: int
    n_terms: int
    term_table: Table

    def sweep(self, priors: np.ndarray, beta: float, seed: int, threads: Threads) -> None: ...
    def tally_owners(self) -> Tally: ...
    def tally_terms(self) -> Tally: ...
    def add_counts(self, counts: Counts) -> None: ...
    def merge_topics(self, labels: np.ndarray) -> None: ...
    def new_sums(self) -> Counts: ...
    def add_to(self, sums: Counts, factor: float, threads: Threads) -> None: ...


class Outcome(NamedTuple):
    """The mean counts, laid out as the sums were; the learnt alpha is in the caller's `Alpha`."""

    means: Counts
    beta: float
    history: dict[str, np.ndarray]


def run(
    sampler: Sampler,
    alpha: Alpha,
    beta: float,
    sums: Counts | None,
    *,
    learn_beta: bool,
    annealing: float,
    n_sweeps: int,
    progress: Iterable[int],
    rng: np.random.Generator,
    threads: Threads,
) -> Outcome:
    """Sweep placed tokens `n_sweeps` times, and add the mean counts to any `sums`.

    `progress` counts from 1 to that number. The sampler may have more topics than `alpha`. Beta
    starts `annealing` times too high.
    """
    sweeps, merged, tiny = iter(progress), 0, False
    if sampler.n_topics > len(alpha.alpha):
        merged = int(_MERGED_SHARE * n_sweeps)
        n_tokens = TermTally(sampler.tally_terms(), sampler.n_topics, sampler.n_terms).n_tokens
        spare_beta = spare_stage_beta(n_tokens, sampler.n_topics, sampler.n_terms)
        flat = np.full((len(alpha.table), sampler.n_topics), ALPHA_MODE)
        for _ in islice(sweeps, merged):
            sampler.sweep(flat, spare_beta, int(rng.integers(2**63)), threads)
        labels = merged_labels(sampler.term_table.matrix, sampler.n_topics, alpha.alpha)
        sampler.merge_topics(labels)
        tiny = bool(n_tokens < _SWAPS_BELOW)
    sums = sums or sampler.new_sums()
    burn_in = int(_BURN_IN_SHARE * n_sweeps)
    annealed = burn_in if annealing > 1 else 0
    gap = max(_MIN_SAMPLE_GAP, -((burn_in - n_sweeps) // _MAX_SAMPLES))
    sampled = range(n_sweeps, burn_in, -gap)
    checked = range(n_sweeps, merged, -max(_MIN_CHECK_GAP, -(-n_sweeps // _MAX_CHECKS)))
    log_likelihoods = []
    for sweep in sweeps:
        heat = annealing ** ((annealed - sweep) / (annealed - merged)) if sweep < annealed else 1.0
        sampler.sweep(alpha.table, beta * heat, int(rng.integers(2**63)), threads)
        if sweep in sampled:
            if tiny and not alpha.names_topics and sweep > sampled[-1]:
                sampler.add_to(counts := sampler.new_sums(), 1, threads)
                sampler.merge_topics(matched_labels(counts.terms, sampler.n_topics, sums.terms))
            sampler.add_to(sums, 1 / len(sampled), threads)
        if sweep in checked:
            by_owner = partial(_check_owners, sampler, alpha, settled=sweep > burn_in)
            by_term = partial(_check_terms, sampler, beta, learn=learn_beta and sweep >= annealed)
            of_topics, (terms, beta) = threads.run([by_owner, by_term])
            log_likelihoods.append((terms.log_likelihood(beta) + of_topics) / terms.n_tokens)
    history = {"sweep": np.array(checked[::-1]), "log_likelihood": np.array(log_likelihoods)}
    return Outcome(sums, beta, history)


def _check_owners(sampler: Sampler, alpha: Alpha, *, settled: bool) -> float:
    """Update alpha, and return the log-likelihood of the tokens' topics."""
    owners = sampler.tally_owners()
    alpha.update(owners, settled)
    return evidence(owners, alpha.table)[0]


def _check_terms(sampler: Sampler, beta: float, *, learn: bool) -> tuple[TermTally, float]:
    terms = TermTally(sampler.tally_terms(), sampler.n_topics, sampler.n_terms)
    return terms, terms.learn_beta(beta) if learn else beta
