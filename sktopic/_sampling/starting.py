"""How a chain gets its first topics: at random, or from the counts of an earlier fit."""

from enum import Enum, auto

import numpy as np
from scipy.sparse import csr_array

from .chain import Chain, Counts, choose_unit, heaviest_row
from .dirichlet import LARGEST_PRIOR, Alpha
from .entries import Entries, Margins
from .schedule import Threads

# A batch is sampled against this share of the earlier counts. Against all of them, topics stay
# as the first batches left them.
STREAM_MEMORY = 0.3
_HEAVIEST_GUIDE = 1e8  # tokens in a row; leaves a batch of the largest size room in int32


class Start(Enum):
    FRESH = auto()
    WARM = auto()  # the earlier counts place the tokens, and are then dropped
    STREAM = auto()  # they stay beside the new tokens


def new_chain(
    entries: Entries,
    margins: Margins,
    alpha: Alpha,
    bylines: csr_array | None,
    start: Start,
    earlier: Counts | None,
) -> tuple[Chain, Counts | None]:
    """A chain with no token placed, and the counts that are to guide it."""
    heaviest, guide = float(heaviest_row(margins, bylines)), None
    if earlier is not None:
        most = max(table.sum(axis=1).max() for table in earlier if table is not None)
        share = min(STREAM_MEMORY if start is Start.STREAM else 1, _HEAVIEST_GUIDE / max(most, 1))
        heaviest, guide = heaviest + most * share, earlier.times(share)
    n_topics, unit = len(alpha.alpha), choose_unit(heaviest)
    return Chain(entries, margins, n_topics, unit, prior_rows=alpha.rows, bylines=bylines), guide


def place_tokens(
    chain: Chain,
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
