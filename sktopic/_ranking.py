"""Pick the best few of many scores."""

import numpy as np


def largest(scores: np.ndarray, n: int) -> np.ndarray:
    """Positions of the `n` largest scores, largest first; ties go to the earlier position."""
    n = min(n, len(scores))
    if n == 0:
        return np.empty(0, dtype=np.intp)
    candidates = np.flatnonzero(scores >= np.partition(scores, -n)[-n])
    return candidates[np.argsort(-scores[candidates], kind="stable")[:n]]
