"""Counts and their side data in one object that scikit-learn can slice."""

from collections.abc import Mapping, Set
from copy import copy
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from sktopic._authors import Authors, as_authors
from sktopic._counts import as_counts
from sktopic._labels import is_collection
from sktopic._metadata_table import MetadataTable, as_metadata


class Corpus:
    """A document-term matrix with its authors, metadata and vocabulary.

    Give it to an estimator as ``X``. Pipelines and searches then split the side data along with
    the counts, and hand it to ``fit``, ``transform`` and ``score`` with no configuration. Rows
    are matched by position, never by a pandas index.

    Parameters
    ----------
    dtm : {array-like, sparse matrix, data frame} of shape (n_documents, n_terms)
        Counts or token weights. Never modified or densified.
    authors : sequence or matrix, default=None
        For each document a name (a string or an integer) or a list of names; or a documents x
        authors matrix of 0 and 1. A missing value or an empty list means no known author.
    metadata : matrix, data frame, dict of columns or sequence, default=None
        A row, or a single label, for each document. In ``fit``, labels (strings, categorical
        columns, a one-dimensional array of integers) are one-hot encoded, columns of 0 and 1 and
        sparse matrices are used as given, and other numbers and dates are standardised.
    vocabulary : sequence of str or dict, default=None
        The term of each column, or a mapping from term to column. If `dtm` is a data frame, its
        column names by default.

    Attributes
    ----------
    dtm : scipy.sparse.csr_array
        The counts, with sorted indices and no stored zeros.
    vocabulary : ndarray of str or None
        The term of each column.

    See Also
    --------
    CorpusVectorizer : Builds a corpus from the columns of a data frame.

    Examples
    --------
    >>> from sktopic import Corpus
    >>> corpus = Corpus(
    ...     [[2, 0, 1], [0, 3, 1], [1, 1, 0]],
    ...     authors=["Hamilton", ["Madison", "Hamilton"], "Jay"],
    ...     vocabulary=["army", "senate", "union"],
    ... )
    >>> corpus[1:]
    <Corpus of 2 documents and 3 terms, with authors, vocabulary>
    >>> corpus[1:].authors.tolist()
    [('Hamilton', 'Madison'), ('Jay',)]
    """

    def __init__(
        self, dtm: Any, *, authors: Any = None, metadata: Any = None, vocabulary: Any = None
    ) -> None:
        self.dtm: sp.csr_array = as_counts(dtm)
        if vocabulary is None and is_frame(dtm):
            columns = nw.from_native(dtm).columns
            vocabulary = columns if all(isinstance(name, str) for name in columns) else None
        self.vocabulary = None if vocabulary is None else as_vocabulary(vocabulary, self.shape[1])
        self._index = pandas_index(dtm)
        self._authors: Authors | None = None
        self._metadata: Any = None
        self._table: MetadataTable | None = None
        self._attach(authors, metadata)

    @property
    def authors(self) -> Authors | None:
        """A sorted tuple of names for each document, a sparse indicator matrix, or None."""
        return self._authors

    @property
    def metadata(self) -> Any:
        """The metadata of these documents in the container it came in, or None."""
        return self._metadata

    @property
    def shape(self) -> tuple[int, int]:
        """The number of documents and of terms."""
        return self.dtm.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Corpus:
        """Select documents by position, slice or mask."""
        rows = self._positions(key)
        part = copy(self)
        part.dtm = self.dtm[rows]
        if self._index is not None:
            part._index = self._index[rows]
        if self._authors is not None:
            part._authors = self._authors[rows]
        if self._table is not None:
            part._table = self._table.take(rows)
            part._metadata = _take(self._metadata, rows)
        return part

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "A Corpus is not turned into an array: that would densify the counts and lose the side "
            "data. Give it to a sktopic estimator, or take the sparse counts from its .dtm."
        )

    def __sizeof__(self) -> int:
        """The bytes of the counts, by which Dask decides what to move, share and spill."""
        return self.dtm.data.nbytes + self.dtm.indices.nbytes + self.dtm.indptr.nbytes

    def __repr__(self) -> str:
        held = [x for x in ("authors", "metadata", "vocabulary") if getattr(self, x) is not None]
        extras = f", with {', '.join(held)}" if held else ""
        return f"<Corpus of {self.shape[0]} documents and {self.shape[1]} terms{extras}>"

    def _positions(self, key: Any) -> np.ndarray:
        if isinstance(key, tuple):
            whole_rows = (..., slice(None))
            if len(key) != 2 or not (
                isinstance(key[1], type(...) | slice) and key[1] in whole_rows
            ):
                raise IndexError("A Corpus is indexed by rows alone: X[rows] or X[rows, ...].")
            key = key[0]
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        rows = np.atleast_1d(np.arange(len(self))[key])
        if rows.ndim != 1:
            raise IndexError("The rows of a Corpus are selected by a one-dimensional index.")
        return rows

    def _attach(self, authors: Any, metadata: Any, table: MetadataTable | None = None) -> None:
        """Add side data; `table` is `metadata` where the caller has read it in its own way."""
        if authors is not None:
            checked = as_authors(authors)
            self._check_addition("authors", checked.shape[0])
            self._authors = checked
        if metadata is not None:
            table = as_metadata(metadata) if table is None else table
            self._check_addition("metadata", len(table))
            self._table = table
            self._metadata = metadata.tocsr() if sp.issparse(metadata) else metadata

    def _check_addition(self, name: str, n_rows: int) -> None:
        if getattr(self, name) is not None:
            raise ValueError(f"{name} came both in the Corpus and as a keyword. Give one of them.")
        if n_rows != len(self):
            hint = " Co-authors share one, as in [['A', 'B']]." if name == "authors" else ""
            raise ValueError(
                f"The length of {name} is {n_rows}, but there are {len(self)} documents: "
                f"each document needs one entry.{hint}"
            )


def as_corpus(X: Any, *, authors: Any = None, metadata: Any = None) -> Corpus:
    """Join counts or a `Corpus`, which stays as it is, with side data given as keywords."""
    if not isinstance(X, Corpus):
        return Corpus(X, authors=authors, metadata=metadata)
    corpus = copy(X)
    corpus.dtm = as_counts(X.dtm)  # its owner may have written to it since
    corpus._attach(authors, metadata)
    return corpus


def as_vocabulary(vocabulary: Any, n_terms: int) -> np.ndarray:
    """Return the term of each column as an object array of str."""
    if isinstance(vocabulary, Mapping):
        if set(vocabulary.values()) == set(range(len(vocabulary))):
            vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
        elif set(vocabulary) == set(range(len(vocabulary))):
            vocabulary = [vocabulary[column] for column in range(len(vocabulary))]
        else:
            raise ValueError("A vocabulary dict must map terms to the columns 0, 1, 2, ...")
    if not is_collection(vocabulary) or isinstance(vocabulary, Set):
        raise TypeError(
            "vocabulary must list the terms in the order of the columns, as a vectorizer's "
            f"get_feature_names_out() does; got {type(vocabulary).__name__}."
        )
    if len(vocabulary) != n_terms:
        raise ValueError(
            f"The vocabulary has {len(vocabulary)} terms, but the counts have {n_terms} columns."
        )
    return np.fromiter(map(str, vocabulary), dtype=object, count=n_terms)


def is_frame(X: Any) -> bool:
    """narwhals is slow to say no, so the usual inputs are ruled out first."""
    usual = sp.issparse(X) or isinstance(X, Corpus | np.ndarray)
    return not usual and nw.dependencies.is_into_dataframe(X)


def pandas_index(X: Any) -> Any:
    return X.index if nw.dependencies.is_pandas_dataframe(X) else None


def _take(metadata: Any, rows: np.ndarray) -> Any:
    if isinstance(metadata, Mapping):
        return {name: _take(column, rows) for name, column in metadata.items()}
    if nw.dependencies.is_pandas_index(metadata):
        return metadata[rows]
    return _safe_indexing(metadata, rows)
