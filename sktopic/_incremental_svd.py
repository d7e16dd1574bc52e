"""A truncated SVD that takes more rows (Brand, 2002). A whole fit is one update from nothing.

The rows seen so far are summed up by their leading right singular vectors, each times its
singular value. That sketch stands in for them: stacked on the new rows, it gives a matrix with
nearly the same singular values and right vectors as all the rows together.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sktopic._lanczos import top_eigenpairs

# Below this ratio to the largest, the square of a singular value has lost too many digits.
_WELL_CONDITIONED = 1e-3
# Below this one it is rounding, which a later batch would take for data.
_NOISE = 1e-7


def update_svd(
    sketch: np.ndarray, rows: sp.csr_array, n_components: int, *, n_kept: int, min_basis: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add `rows` to a sketch: a terms x directions array with orthogonal columns, perhaps none.

    Returns the singular values, the right singular vectors as columns, and further directions
    scaled as in the sketch. Those spares let a later batch promote what is minor today.
    There are at most `n_kept` directions in all, and a larger `min_basis` refines the spares.
    """
    n_rows, n_terms = rows.shape
    if (missing := n_components - n_rows - sketch.shape[1]) > 0:
        sketch = np.hstack([sketch, np.zeros((n_terms, missing))])
    # More than half full, the rows are no larger as an array, and BLAS can take them.
    batch = rows.toarray() if 2 * rows.nnz > n_rows * n_terms else rows
    solve = _through_documents if sketch.shape[1] + n_rows <= n_terms else _through_terms
    return solve(sketch, batch, n_components, n_kept, min_basis)


def _through_documents(
    sketch: np.ndarray, batch: Any, n_components: int, n_kept: int, min_basis: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve for the left vectors of the stack, which are the shorter, and map them to terms."""
    n_old = sketch.shape[1]
    old_squares = np.einsum("ij,ij->j", sketch, sketch)[:, None]
    overlaps, transposed = batch @ sketch, batch.T

    def multiply(block: np.ndarray) -> np.ndarray:
        old, new = block[:n_old], block[n_old:]
        return np.vstack(
            [old_squares * old + overlaps.T @ new, overlaps @ old + batch @ (transposed @ new)]
        )

    squares, left = top_eigenpairs(
        multiply, n_old + batch.shape[0], n_components, n_kept, min_basis
    )
    scaled = transposed @ left[n_old:]
    if n_old:
        scaled += sketch @ left[:n_old]
    leading, spares = scaled[:, :n_components], scaled[:, n_components:]
    if _is_well_conditioned(squares[:n_components]):
        values = np.sqrt(squares[:n_components])
        return values, leading / values, spares
    vectors, values, _ = np.linalg.svd(leading, full_matrices=False)
    return values, vectors, spares


def _through_terms(
    sketch: np.ndarray, batch: Any, n_components: int, n_kept: int, min_basis: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve for the right vectors of the stack directly."""
    transposed = batch.T

    def multiply(block: np.ndarray) -> np.ndarray:
        return sketch @ (sketch.T @ block) + transposed @ (batch @ block)

    squares, right = top_eigenpairs(multiply, batch.shape[1], n_components, n_kept, min_basis)
    values = np.sqrt(np.where(squares > _NOISE**2 * squares[0], squares, 0))
    vectors, spares = right[:, :n_components], right[:, n_components:] * values[n_components:]
    if _is_well_conditioned(squares[:n_components]):
        return values[:n_components], vectors, spares
    triangle = np.linalg.qr(np.vstack([sketch.T @ vectors, batch @ vectors]), mode="r")
    _, values, rotation = np.linalg.svd(triangle)
    return values, vectors @ rotation.T, spares


def _is_well_conditioned(squares: np.ndarray) -> bool:
    return bool(squares[-1] > _WELL_CONDITIONED**2 * squares[0])
