"""Count the documents in which words meet."""

import numpy as np
from scipy.sparse import csr_array

from sktopic._sampling.compiling import frozen, kernel
from sktopic._sampling.lanes import count_bits


def count_together(dtm: csr_array, groups: np.ndarray) -> np.ndarray:
    """``[g, i, j]``, for i <= j, is how many documents have both terms i and j of group g."""
    indptr, indices = frozen(dtm.indptr, np.int64), frozen(dtm.indices, np.int32)
    counts = np.zeros((*groups.shape, groups.shape[1]), np.int64)
    _count_together(
        indptr, indices, frozen(groups, np.int64), np.zeros(dtm.shape[1], np.int64), counts
    )
    return counts


@kernel
def _count_together(
    indptr: np.ndarray,
    indices: np.ndarray,
    groups: np.ndarray,
    bits: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`bits` says, for each term, which of 64 documents have it."""
    n_documents, (n_groups, size) = len(indptr) - 1, groups.shape
    for first in range(0, n_documents, 64):
        for document in range(first, min(first + 64, n_documents)):
            for entry in range(indptr[document], indptr[document + 1]):
                bits[indices[entry]] |= 1 << (document - first)
        for group in range(n_groups):
            for i in range(size):
                for j in range(i, size):
                    both = bits[groups[group, i]] & bits[groups[group, j]]
                    counts[group, i, j] += count_bits(np.uint64(both))
        for term in groups.flat:  # the other terms are never read
            bits[term] = 0
