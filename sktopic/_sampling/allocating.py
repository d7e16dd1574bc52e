"""Arrays for the kernels: rows of whole vectors, which start on cache lines."""

import mmap
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from .emitting import WIDTH

CACHE_LINE = 64


def padded(n_topics: int) -> int:
    """The width of a table row: a whole number of vectors."""
    return -(-n_topics // WIDTH) * WIDTH


def aligned_zeros(n_rows: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """A table that starts on a cache line, so that no vector straddles two."""
    size = n_rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(n_rows, width)


def mapped_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Aligned zeros that go back to the system when freed. malloc would keep tens of megabytes."""
    n_bytes = max(int(size), 1) * np.dtype(dtype).itemsize
    try:
        pages = mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"Unable to allocate {n_bytes:,} bytes.") from error
    return np.frombuffer(pages, dtype, size)


def aligned_scratch(*sizes: int) -> list[np.ndarray]:
    """Aligned float32 zeros of each size, for one thread."""
    starts = [0, *accumulate(map(padded, sizes))]
    whole = aligned_zeros(1, starts[-1], np.float32)[0]
    return [whole[start : start + size] for start, size in zip(starts, sizes, strict=False)]


def padded_table(rows: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An aligned copy of `rows`, widened with zeros."""
    table = aligned_zeros(len(rows), padded(rows.shape[1]), dtype)
    table[:, : rows.shape[1]] = rows
    return table
