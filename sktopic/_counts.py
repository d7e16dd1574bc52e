"""Any matrix of counts or weights to one canonical form."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.utils import assert_all_finite, check_array

_ROWS_TO_PEEK = 10
_TEXT_GIVEN = (
    "X holds text, but a topic model takes a documents x terms matrix of counts. Put a "
    "vectorizer before it: make_pipeline(CountVectorizer(), model) for a list of texts, or "
    'make_pipeline(CorpusVectorizer(text="your column"), model) for a data frame.'
)


def as_counts(X: Any) -> sp.csr_array:
    """Check a documents x terms matrix and return it as `canonical_csr` does."""
    if not sp.issparse(X):
        X = _as_numbers(X)
    counts = canonical_csr(X, name="X")
    with config_context(assume_finite=False):  # compiled code relies on this check
        assert_all_finite(counts.data, input_name="X")
    return counts


def canonical_csr(matrix: Any, *, name: str) -> sp.csr_array:
    """Return a CSR array with valid, sorted, distinct indices and no stored zeros.

    Its dtype is int32, int64, float32 or float64. `matrix` is never written to, and shares its
    memory with the result if it is in this form already.
    """
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must have two dimensions, not shape {matrix.shape}. "
            "Reshape your data with .reshape(1, -1) if it is a single document."
        )
    dtype = _working_dtype(matrix.dtype, name)
    if not sp.issparse(matrix):
        return _with_dtype(dense_to_csr(_storable(matrix)), dtype)

    matrix = _checked_view(matrix, name)
    if not matrix.has_canonical_format and matrix.dtype != bool:
        # Repeated entries are about to be summed, which would wrap around in a narrow type.
        dtype = np.dtype(np.int64) if dtype.kind == "i" else dtype
        matrix = _with_dtype(matrix, dtype)
    csr = matrix.tocsr()
    if not csr.has_canonical_format or np.count_nonzero(csr.data) < csr.nnz:
        csr = csr.copy()
        csr.sum_duplicates()
        csr.eliminate_zeros()
    return _with_dtype(csr, dtype)


def dense_to_csr(dense: np.ndarray) -> sp.csr_array:
    """Do what ``csr_array(dense)`` does without its coordinates, which are slow on full rows."""
    index = np.int32 if max(dense.size, *dense.shape) < 2**31 else np.int64
    stored = dense != 0
    starts = np.concatenate([[0], stored.sum(axis=1).cumsum()]).astype(index)
    columns = np.broadcast_to(np.arange(dense.shape[1], dtype=index), dense.shape)[stored]
    return sp.csr_array((dense[stored], columns, starts), shape=dense.shape)


def _as_numbers(X: Any) -> Any:
    if _starts_with_text(X):
        raise ValueError(_TEXT_GIVEN)
    if isinstance(X, np.matrix):
        X = np.asarray(X)
    try:
        return check_array(
            X, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=0, input_name="X"
        )
    except ValueError as error:
        if "string" in str(error):
            raise ValueError(_TEXT_GIVEN) from error
        raise


def _starts_with_text(X: Any) -> bool:
    """Look at the first rows alone: NumPy would pad all texts to the length of the longest."""
    if nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_series(X):
        X = nw.from_native(X, allow_series=True).head(_ROWS_TO_PEEK).to_numpy()
    if isinstance(X, np.ndarray):
        X = X[:_ROWS_TO_PEEK].ravel().tolist() if X.ndim and X.dtype.kind in "OSUT" else []
        return any(map(_starts_with_text, X))
    if isinstance(X, list | tuple):
        return any(map(_starts_with_text, X[:_ROWS_TO_PEEK]))
    return isinstance(X, str | bytes)


def _storable(values: np.ndarray) -> np.ndarray:
    """SciPy's routines take neither half precision nor a foreign byte order."""
    if values.dtype.char == "e":
        return values.astype(np.float64)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _working_dtype(dtype: np.dtype, name: str) -> np.dtype:
    if dtype.kind not in "biuf":
        cause = "Complex data not supported: " if dtype.kind == "c" else ""
        raise ValueError(f"{cause}{name} must hold real numbers, not {dtype}.")
    if dtype.kind in "if" and dtype.itemsize in (4, 8):
        return dtype.newbyteorder("=")
    return np.dtype(np.int64 if np.can_cast(dtype, np.int64) else np.float64)


def _with_dtype(matrix: Any, dtype: np.dtype) -> Any:
    """Rebind the values of our own view; SciPy's `astype` would copy the indices and sum first."""
    matrix.data = np.ascontiguousarray(matrix.data, dtype=dtype)
    return matrix


def _checked_view(matrix: Any, name: str) -> Any:
    """Wrap the same arrays anew, without the cached flags, and check every index.

    SciPy's conversions trust the indices, so this comes before any of them.
    """
    try:
        if matrix.format not in ("csr", "csc", "bsr", "coo"):
            matrix = matrix.tocsr()
        values = _storable(matrix.data)
        if matrix.format == "coo":
            return sp.coo_array((values, matrix.coords), shape=matrix.shape)
        indices, starts = np.ascontiguousarray(matrix.indices), np.ascontiguousarray(matrix.indptr)
        view = getattr(sp, f"{matrix.format}_array")((values, indices, starts), shape=matrix.shape)
        if (np.diff(view.indptr) < 0).any():  # check_format skips this when indptr ends in 0
            raise ValueError("indptr must be a non-decreasing sequence")
        view.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(
            f"{name} is a corrupt sparse matrix: an index does not fit its shape "
            f"{matrix.shape} ({error})."
        ) from error
    return view
