"""The many ways in which people hold one matrix of counts."""

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp


def with_arrays(dense, **arrays):
    """A CSR array whose parts are replaced behind SciPy's back."""
    matrix = sp.csr_array(dense)
    matrix.sum_duplicates()  # caches a flag that the replacement makes stale
    for name, change in arrays.items():
        setattr(matrix, name, change(getattr(matrix, name)))
    return matrix


def unsorted(dense):
    matrix = sp.csr_array(dense)
    rows = np.repeat(np.arange(len(dense)), np.diff(matrix.indptr))
    order = np.lexsort((-matrix.indices, rows))
    return with_arrays(dense, data=lambda x: x[order], indices=lambda x: x[order])


def one_entry_per_token(dense):
    rows, columns = np.nonzero(dense)
    tokens = np.repeat(np.arange(len(rows)), dense[rows, columns].astype(int))
    ones = np.ones(len(tokens), np.uint8)
    return sp.coo_array((ones, (rows[tokens], columns[tokens])), shape=dense.shape)


def csr_with_duplicates(dense):
    tokens = one_entry_per_token(dense)
    starts = np.searchsorted(tokens.row, np.arange(len(dense) + 1))
    return sp.csr_matrix((tokens.data, tokens.col, starts), shape=dense.shape)


def explicit_zeros(dense):
    return with_arrays(np.ones_like(dense), data=lambda _: dense.ravel().copy())


def read_only(matrix):
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def _strided(array):
    return np.repeat(array, 2)[::2]


def _words(dense):
    return [f"word{j}" for j in range(dense.shape[1])]


CONTAINERS = {
    "dense": np.array,
    "fortran": np.asfortranarray,
    "lists": np.ndarray.tolist,
    "objects": lambda x: x.astype(object),
    "numpy matrix": lambda x: sp.csr_matrix(x).todense(),
    "big-endian": lambda x: x.astype(">f8"),
    **{
        f"dense {dtype}": lambda x, dtype=dtype: x.astype(dtype)
        for dtype in ("uint8", "uint64", "float16", "float32", "longdouble")
    },
    **{
        f"csr {dtype}": lambda x, dtype=dtype: sp.csr_array(x.astype(dtype))
        for dtype in ("int8", "uint16", "int32", "uint32", "uint64", "float32", "float64")
    },
    "csr float16": lambda x: with_arrays(x, data=lambda data: data.astype(np.float16)),
    **{
        name: getattr(sp, name)
        for name in ("csr_matrix", "csc_array", "csc_matrix", "coo_array", "coo_matrix")
        + ("lil_array", "dok_array", "bsr_array", "dia_array")
    },
    "64-bit indices": lambda x: with_arrays(x, indices=np.int64, indptr=np.int64),
    "mixed indices": lambda x: with_arrays(x, indptr=np.int64),
    "strided": lambda x: with_arrays(x, data=_strided, indices=_strided),
    "unsorted": unsorted,
    "coo duplicates": one_entry_per_token,
    "csr duplicates": csr_with_duplicates,
    "explicit zeros": explicit_zeros,
    "read-only": lambda x: read_only(sp.csr_array(x)),
    "read-only unsorted": lambda x: read_only(unsorted(x)),
    "read-only zeros": lambda x: read_only(explicit_zeros(x)),
    "pandas": lambda x: pd.DataFrame(x, columns=_words(x), index=[7] * len(x)),
    "pandas nullable": lambda x: pd.DataFrame(x).astype("Int64"),
    "pandas sparse": lambda x: pd.DataFrame.sparse.from_spmatrix(sp.csr_matrix(x)),
    "pandas sparse floats": lambda x: pd.DataFrame.sparse.from_spmatrix(sp.csr_matrix(x * 1.0)),
    "polars": lambda x: pl.DataFrame(x, schema=_words(x), orient="row"),
}


def _set(position, value):
    def change(array):
        array[position] = value
        return array

    return change


def _corrupt_csc(dense):
    matrix = sp.csc_array(dense)
    matrix.indices[0] = 10**8
    return matrix


def _corrupt_coo(dense):
    matrix = sp.coo_array(dense)
    matrix.row[0] = len(dense)
    return matrix


def _corrupt_lil(dense):
    matrix = sp.lil_array(dense)
    matrix.rows[0][-1] = 10**6
    return matrix


CORRUPT = {
    "column too high": lambda x: with_arrays(x, indices=_set(-1, x.shape[1])),
    "negative column": lambda x: with_arrays(x, indices=_set(0, -1)),
    "row of a csc": _corrupt_csc,
    "row start past the end": lambda x: with_arrays(x, indptr=_set(1, 10**8)),
    "last row past the end": lambda x: with_arrays(x, indptr=_set(-1, 10**8)),
    "row starts ending in 0": lambda x: with_arrays(x, indptr=_set(-1, 0)),
    "short data": lambda x: with_arrays(x, data=lambda data: data[:-1]),
    "coo": _corrupt_coo,
    "lil": _corrupt_lil,
}
