"""Counts summed over sweeps in float32, in the memory that the float64 result will take."""

import numpy as np

from .allocating import padded
from .compiling import kernel


def zero_sums(n_rows: int, n_topics: int) -> np.ndarray:
    """A padded float32 table, at the start of a buffer whose rest costs nothing until `widen`."""
    width = padded(n_topics)
    buffer = np.empty((n_rows, max(n_topics, width // 2)))  # np.zeros may touch every page
    sums = buffer.ravel().view(np.float32)[: n_rows * width].reshape(n_rows, width)
    sums.fill(0)
    return sums


def widen(sums: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """max(sums[:, columns], 0) in float64. It overwrites `sums`, which came from `zero_sums`."""
    assert isinstance(sums.base, np.ndarray)
    _widen(sums, columns, np.empty(len(columns), np.float32), sums.base)
    return np.ascontiguousarray(sums.base[:, : len(columns)])


@kernel
def _widen(sums: np.ndarray, columns: np.ndarray, row: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(sums) - 1, -1, -1):  # backwards, so that only rows already read are lost
        for k in range(len(row)):
            row[k] = sums[i, np.uint64(columns[k])]
        for k in range(len(row)):
            out[i, k] = max(row[k], 0)
