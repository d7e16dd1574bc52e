"""The fit loop: what happens after which sweep."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from .chain import Counts
from .dirichlet import Alpha, TermTally
from .schedule import Threads
from .tables import Tally

ANNEALING = 10.0  # beta starts this many times too high, which avoids poor optima
ANNEALED_SHARE = 0.6  # of the sweeps; then beta may be learnt
BURN_IN_SHARE = 0.7  # of the sweeps; the rest are averaged
_MAX_SAMPLES, _MAX_CHECKS, _MIN_CHECK_GAP = 30, 33, 5


class Sampler(Protocol):
    """What the loop asks of a `Chain`, or of several that act as one."""

    n_topics: int
    n_terms: int

    def sweep(self, priors: np.ndarray, beta: float, seed: int, threads: Threads) -> None: ...
    def tally_owners(self) -> Tally: ...
    def tally_terms(self) -> Tally: ...
    def add_counts(self, counts: Counts) -> None: ...
    def new_sums(self) -> Counts: ...
    def add_to(self, sums: Counts, factor: float) -> None: ...


class Outcome(NamedTuple):
    """The mean counts, laid out as the sums were; the learnt alpha is in the caller's `Alpha`."""

    means: Counts
    beta: float
    history: dict[str, np.ndarray]


def run(
    sampler: Sampler,
    alpha: Alpha,
    beta: float,
    sums: Counts,
    *,
    learn_beta: bool,
    anneal: bool,
    n_sweeps: int,
    progress: Iterable[int],
    rng: np.random.Generator,
    threads: Threads,
) -> Outcome:
    """Sweep placed tokens `n_sweeps` times. `progress` counts from 1 to that number."""
    burn_in = int(BURN_IN_SHARE * n_sweeps)
    annealed = int(ANNEALED_SHARE * n_sweeps) if anneal else 0
    sampled = range(n_sweeps, burn_in, -max(2, -((burn_in - n_sweeps) // _MAX_SAMPLES)))
    checked = range(n_sweeps, 0, -max(_MIN_CHECK_GAP, -(-n_sweeps // _MAX_CHECKS)))
    log_likelihoods = []
    for sweep in progress:
        heat = ANNEALING ** (1 - sweep / annealed) if sweep < annealed else 1.0
        sampler.sweep(alpha.table, beta * heat, int(rng.integers(2**63)), threads)
        if sweep in sampled:
            sampler.add_to(sums, 1 / len(sampled))
        if sweep in checked:
            terms = TermTally(sampler.tally_terms(), sampler.n_topics, sampler.n_terms)
            if alpha.needs_tally:
                alpha.update(sampler.tally_owners(), settled=sweep > burn_in)
            if learn_beta and sweep >= annealed:
                beta = terms.learn_beta(beta)
            log_likelihoods.append(terms.log_likelihood(beta * heat))
    history = {"sweep": np.array(checked[::-1]), "log_likelihood": np.array(log_likelihoods)}
    return Outcome(sums, beta, history)
