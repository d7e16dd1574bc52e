"""How a chain gets its first topics: at random, or from the counts of an earlier fit."""

from enum import Enum, auto
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .chain import Chain, Counts, choose_unit, heaviest_row
from .dirichlet import LARGEST_PRIOR, Alpha
from .entries import Entries, Margins
from .fitting import Sampler
from .merging import with_spares
from .schedule import Threads
from .streaming import STREAM_MEMORY

_HEAVIEST_GUIDE = 1e8  # tokens in a row; leaves a batch of the largest size room in int32
SPARSE_FROM = 400  # topics; with fewer, weighing them all is faster


class Start(Enum):
    FRESH = auto()
    WARM = auto()  # the earlier counts place the tokens, and are then dropped
    STREAM = auto()  # they stay beside the new tokens


def annealing(start: Start, n_topics: int) -> float:
    """How many times too high beta starts, which avoids poor optima.

    Many topics have few tokens each, and a high beta would drown them.
    """
    if start is Start.WARM:
        return 1
    return 10 if n_topics < SPARSE_FROM else 3


def unit_and_guide(
    heaviest: float, start: Start, earlier: Counts | None
) -> tuple[int, Counts | None]:
    """The share of the earlier counts that guides new tokens, and a unit with room for both."""
    if earlier is None:
        return choose_unit(heaviest), None
    most = max(table.sum(axis=1).max() for table in earlier if table is not None)
    share = min(STREAM_MEMORY if start is Start.STREAM else 1, _HEAVIEST_GUIDE / max(most, 1))
    return choose_unit(heaviest + most * share), earlier.times(share)


def new_chain(
    entries: Entries,
    margins: Margins,
    alpha: Alpha,
    bylines: csr_array | None,
    start: Start,
    earlier: Counts | None,
    threads: Threads,
) -> tuple[Chain, Counts | None]:
    """A chain with no token placed, and the counts that are to guide it."""
    unit, guide = unit_and_guide(heaviest_row(margins, bylines), start, earlier)
    n_topics = len(alpha.alpha)
    sparse = guide is None and bylines is None and n_topics >= SPARSE_FROM
    if guide is None and not sparse:
        n_topics = with_spares(n_topics)
    narrow = guide is None and margins.whole  # such counts need no fixed point
    options: dict[str, Any] = {"prior_rows": alpha.rows, "bylines": bylines, "narrow": narrow}
    unit = 1 if narrow else unit
    return Chain(entries, margins, n_topics, unit, threads, sparse=sparse, **options), guide


def place_tokens(
    chain: Sampler,
    alpha: Alpha,
    beta: float,
    start: Start,
    guide: Counts | None,
    seed: int,
    threads: Threads,
) -> Counts | None:
    """Make the first sweep. If the guide stays, returns sums that start at minus the guide."""
    if guide is None and len(alpha.alpha) >= SPARSE_FROM:
        chain.sweep(alpha.table, beta, seed, threads)  # each token sees those before: short lists
        return None
    if guide is None:
        flat = np.full((len(alpha.table), chain.n_topics), LARGEST_PRIOR)
        chain.sweep(flat, LARGEST_PRIOR, seed, threads)
        return None
    chain.add_counts(guide)
    sums = None
    if start is Start.STREAM:
        chain.add_to(sums := chain.new_sums(), -1, threads)
    chain.sweep(alpha.table, beta, seed, threads)
    if start is Start.WARM:
        chain.add_counts(guide.times(-1))
    return sums
