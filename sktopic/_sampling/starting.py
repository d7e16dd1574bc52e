"""How a chain gets its first topics: at random, or from the counts of an earlier fit."""

from enum import Enum, auto

import numpy as np
from scipy.sparse import csr_array

from .chain import Chain, Counts, choose_unit, heaviest_row
from .dirichlet import LARGEST_PRIOR, Alpha
from .entries import Entries, Margins
from .fitting import Sampler
from .schedule import Threads

# A batch is sampled against this share of the earlier counts. Against all of them, topics stay
# as the first batches left them.
STREAM_MEMORY = 0.3
_HEAVIEST_GUIDE = 1e8  # tokens in a row; leaves a batch of the largest size room in int32


class Start(Enum):
    FRESH = auto()
    WARM = auto()  # the earlier counts place the tokens, and are then dropped
    STREAM = auto()  # they stay beside the new tokens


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
) -> tuple[Chain, Counts | None]:
    """A chain with no token placed, and the counts that are to guide it."""
    unit, guide = unit_and_guide(heaviest_row(margins, bylines), start, earlier)
    n_topics = len(alpha.alpha)
    return Chain(entries, margins, n_topics, unit, prior_rows=alpha.rows, bylines=bylines), guide


def place_tokens(
    chain: Sampler,
    alpha: Alpha,
    beta: float,
    start: Start,
    guide: Counts | None,
    seed: int,
    threads: Threads,
) -> Counts:
    """Make the first sweep. Returns sums that, with the mean counts added, leave out the guide."""
    sums = chain.new_sums()
    if guide is None:
        chain.sweep(np.full_like(alpha.table, LARGEST_PRIOR), LARGEST_PRIOR, seed, threads)
        return sums
    chain.add_counts(guide)
    if start is Start.STREAM:
        chain.add_to(sums, -1)
    chain.sweep(alpha.table, beta, seed, threads)
    if start is Start.WARM:
        chain.add_counts(guide.times(-1))
    return sums
