"""A document-term matrix as the kernels read it, and how its entries become tokens."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .allocating import mapped_zeros
from .compiling import frozen, kernel, step


class Rows(NamedTuple):
    """A list of column numbers for each row, as in CSR."""

    starts: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array) -> Rows:
        return cls(frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32))

    @classmethod
    def one_each(cls, columns: np.ndarray) -> Rows:
        return cls(frozen(np.arange(len(columns) + 1), np.int64), frozen(columns, np.int32))


class Entries(NamedTuple):
    """Positive entries in CSR order."""

    starts: np.ndarray
    terms: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array, scale: float = 1.0) -> Entries:
        values = mapped_zeros(matrix.nnz, np.float32)
        np.multiply(matrix.data[: matrix.nnz], scale, out=values, dtype=np.float64)
        return cls(*Rows.of(matrix), frozen(values, np.float32))


@step
def n_tokens_in(value: float) -> int:
    """An entry is ceil(value) tokens of equal weight; rounding error adds no token."""
    return max(np.int64(np.ceil(np.float64(value) - 1e-4)), np.int64(1))  # type: ignore[return-value]


@step
def scramble(bits: np.uint64) -> np.uint64:
    """The SplitMix64 hash."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


class Margins(NamedTuple):
    """Numbers of tokens, and their total weight by term."""

    document_tokens: np.ndarray
    term_tokens: np.ndarray
    term_weights: np.ndarray

    @classmethod
    def of(cls, entries: Entries, n_terms: int) -> Margins:
        n_documents = len(entries.starts) - 1
        margins = cls(
            np.zeros(n_documents, np.int64), np.zeros(n_terms, np.int64), np.zeros(n_terms)
        )
        _add_up(*entries, *margins)
        return margins

    @property
    def whole(self) -> bool:
        """Whether every token has weight 1."""
        return bool((self.term_weights == self.term_tokens).all())


@kernel
def _add_up(
    starts: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    document_tokens: np.ndarray,
    term_tokens: np.ndarray,
    term_weights: np.ndarray,
) -> None:
    for document in range(len(document_tokens)):
        length = 0
        for i in range(np.uint64(starts[document]), np.uint64(starts[document + 1])):
            term, n_tokens = np.uint32(terms[i]), n_tokens_in(values[i])
            length += n_tokens
            term_tokens[term] += n_tokens
            term_weights[term] += values[i]
        document_tokens[document] = length
