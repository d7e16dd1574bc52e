"""How a batch is weighed against the batches before it."""

import numpy as np

# A batch is sampled against this share of the earlier counts. Against all of them, topics stay
# as the first batches left them.
STREAM_MEMORY = 0.3
BATCH_WEIGHT = 3.0  # of a new token against an earlier one, in dividing a term among topics


def add_batch(counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Add a batch's padded sums to `counts` in place, leaning to the batch but keeping row totals.

    Earlier batches were sampled against less, so their division of a term is the less sure.
    """
    rows = np.flatnonzero(sums.any(axis=1))  # a batch has few of the terms
    earlier = counts[rows]
    batch = np.maximum(sums[rows, : counts.shape[1]], 0, dtype=np.float64)
    old, new = earlier.sum(axis=1), batch.sum(axis=1)
    weighted = old + BATCH_WEIGHT * new
    factors = np.divide(old + new, weighted, out=np.ones(len(old)), where=weighted > 0)[:, None]
    earlier *= factors
    batch *= BATCH_WEIGHT * factors
    counts[rows] = np.add(earlier, batch, out=batch)
    return counts
