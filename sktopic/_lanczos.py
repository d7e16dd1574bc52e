"""The largest eigenpairs of a Gram matrix that is known only through its products.

ARPACK does the same job one vector at a time, so it waits on memory when many pairs are wanted,
and it can miss copies of a repeated eigenvalue. Blocks of vectors cure both.
"""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

Product = Callable[[np.ndarray], np.ndarray]

_TOLERANCE = 1e-6  # on a residual, relative to its eigenvalue, whose error is about the square
_ROUNDING = 1e-15  # relative to the largest eigenvalue
_MAX_RESTARTS = 500
_IDENTITY_COLUMNS = 32  # multiplied at a time, to bound the product's temporaries


def top_eigenpairs(
    multiply: Product, size: int, n_exact: int, n_kept: int, min_basis: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return `n_kept` eigenvalues, largest first, and their eigenvectors as columns.

    `multiply` applies a positive semi-definite matrix of order `size` to a block of columns.
    The first `n_exact` pairs have converged. The others are the best that the search passed on
    its way, which is at least `min_basis` vectors long.
    """
    width = 4 * int(np.clip(np.sqrt(n_kept / 2) // 4, 1, 6))
    room = max(min_basis, n_kept + n_exact + 22 * width)
    # A check solves the projected problem, so the first waits until it has a chance to pass.
    first_check = max(min_basis, max(n_kept, 9 * n_exact // 4) + 12 * width)
    # Once the basis would nearly fill the space, the whole matrix is the cheaper way.
    while (capacity := room + 4 * width) < 0.8 * size:
        values, vectors = _block_lanczos(
            multiply, size, n_exact, n_kept, width, capacity, first_check
        )
        if not _may_lack_copies(values[:n_exact], width):
            return values, vectors
        width = min(4 * width, n_exact)
    gram = np.hstack(
        [
            multiply(np.eye(size, min(_IDENTITY_COLUMNS, size - start), -start))
            for start in range(0, size, _IDENTITY_COLUMNS)
        ]
    )
    return _largest(gram, n_kept)


def _largest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], np.ascontiguousarray(vectors[:, ::-1][:, :count])


def _may_lack_copies(values: np.ndarray, width: int) -> bool:
    """Whether a value above the last fills a block, which is all the copies that one can see."""
    margin = 10 * (_TOLERANCE * values + _ROUNDING * values[0])
    repeated = values[: 1 - width] - values[width - 1 :] <= margin[width - 1 :]
    return bool(np.any(repeated & (values - values[-1] > margin)[width - 1 :]))


def _block_lanczos(
    multiply: Product,
    size: int,
    n_exact: int,
    n_kept: int,
    width: int,
    capacity: int,
    next_check: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Run block Lanczos with full reorthogonalisation and thick restarts."""
    rng = np.random.default_rng(0)
    basis = np.empty((capacity, size))
    projected = np.zeros((capacity, capacity))  # only the lower triangle is read
    block = _orthonormalise(rng.standard_normal((width, size)), basis[:0], rng)
    filled = 0
    for _ in range(_MAX_RESTARTS):
        coupled = 0  # the first row of the basis that the block's image is not orthogonal to
        while filled + width <= capacity:
            start, filled = filled, filled + width
            basis[start:filled] = block
            image = np.ascontiguousarray(multiply(block.T).T)
            overlaps = image @ basis[coupled:filled].T
            projected[start:filled, coupled:filled] = overlaps
            image -= overlaps @ basis[coupled:filled]
            block = _orthonormalise(image, basis[:filled], rng)
            coupled = start
            if filled >= next_check or filled + width > capacity:
                values, rotation = _largest(projected[:filled, :filled], n_kept)
                residuals = np.linalg.norm(block @ image.T @ rotation[start:], axis=0)
                done = residuals <= _TOLERANCE * values + _ROUNDING * values[0]
                n_pending = int(np.count_nonzero(~done[:n_exact]))
                if n_pending == 0:
                    return values, basis[:filled].T @ rotation
                next_check = filled + 2 * width + 3 * n_pending
        basis[:n_kept] = rotation.T @ basis[:filled]
        projected[:] = 0
        np.fill_diagonal(projected[:n_kept, :n_kept], values)
        filled, next_check = n_kept, n_kept + width + next_check - filled
    warnings.warn("The SVD has not converged in full.", ConvergenceWarning, stacklevel=2)
    return values, basis[:n_kept].T


def _orthonormalise(rows: np.ndarray, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return orthonormal rows, orthogonal to `basis`, that span what `rows` add to it.

    Where they add too little, as when the matrix's rank is used up, random rows fill the block.
    """
    _, rows = _whiten(rows, 0, rng)
    while True:
        smallest, rows = _whiten(rows - (rows @ basis.T) @ basis, 1e-12, rng)
        if smallest > 0.5:  # so little cancelled that rounding was not magnified
            return rows


def _whiten(rows: np.ndarray, floor: float, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """Turn rows to their principal axes at unit length; also give the least squared length."""
    squares, axes = np.linalg.eigh(rows @ rows.T)
    rows = axes.T @ rows
    lost = np.einsum("ij,ij->i", rows, rows) <= floor**2
    rows[lost] = rng.standard_normal((lost.sum(), rows.shape[1]))
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return squares[0], rows
