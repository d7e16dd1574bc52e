"""How a batch is weighed against the batches before it."""

import numpy as np

# A batch is sampled against this share of the earlier counts. Against all of them, topics stay
# as the first batches left them.
STREAM_MEMORY = 0.3
BATCH_WEIGHT = 3.0  # of a new token against an earlier one, in dividing a term among topics


def favour_batch(earlier: np.ndarray, rows: np.ndarray, batch: np.ndarray) -> None:
    """Rescale both tables in place, so that their sum leans to the batch but keeps its row totals.

    Earlier batches were sampled against less, so their division of a term is the less sure.
    """
    old, new = earlier.sum(axis=1)[rows], np.maximum(batch.sum(axis=1, dtype=np.float64), 0)
    weighted, factors = old + BATCH_WEIGHT * new, np.ones(len(earlier))
    factors[rows] = np.divide(old + new, weighted, out=np.ones(len(rows)), where=weighted > 0)
    earlier *= factors[:, None]
    batch *= BATCH_WEIGHT * factors[rows, None]
