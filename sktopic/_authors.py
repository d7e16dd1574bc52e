"""Bylines: from what users hold, to a documents x authors matrix."""

import warnings
from collections.abc import Iterable, Mapping, Set
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from sktopic._counts import canonical_csr
from sktopic._labels import as_label, is_collection, named_positions, refuse_retyped, sorted_labels

type Authors = np.ndarray | sp.csr_array
Name = str | int


def as_authors(authors: Any) -> Authors:
    """Return an array with a sorted tuple of names per document, or a sparse indicator matrix."""
    if sp.issparse(authors):
        return _as_indicator(authors)
    if nw.dependencies.is_into_series(authors):
        return _as_bylines(nw.from_native(authors, series_only=True).to_list())
    if nw.dependencies.is_into_dataframe(authors):
        frame = nw.from_native(authors, eager_only=True)
        if len(frame.columns) == 1:
            return as_authors(frame.get_column(frame.columns[0]).to_native())
        numeric = all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.dtypes())
        if not numeric or not _is_indicator(table := frame.to_numpy().astype(np.float32)):
            return _as_bylines(frame.rows())
        names = np.array(frame.columns, dtype=object)
        return _as_bylines(names[row] for row in table.astype(bool))
    if not is_collection(authors) or isinstance(authors, Set | Mapping):
        raise TypeError(
            "authors must hold a name or a list of names for each document, in the documents' "
            f"order, or be a documents x authors indicator matrix; got {type(authors).__name__}."
        )
    if isinstance(authors, np.ndarray):
        return _as_indicator(authors) if _is_indicator(authors) else _as_bylines(authors.tolist())
    if _is_nested_indicator(authors):
        return _as_indicator(np.array(authors))
    return _as_bylines(authors)


def encode_authors(
    authors: Authors, known: Iterable[Name] = (), *, growing: bool = False
) -> tuple[list[Name], sp.csr_array]:
    """Number the result of `as_authors`: the known names first, then new ones in sorted order.

    Returns the names and a canonical documents x names matrix of ones. An indicator matrix has
    a column for each known name; only when `growing` may it have more.
    """
    names: list[Any] = known.tolist() if isinstance(known, np.ndarray) else list(known)
    if isinstance(authors, np.ndarray):
        signatures: list[Name] = list(chain.from_iterable(authors))
        columns = _number(signatures, names)
        starts = np.cumsum([0, *map(len, authors)])
    else:
        columns = _number(_indicator_names(authors.shape[1], names, growing), names)[
            authors.indices
        ]
        starts = authors.indptr.copy()
    ones = np.ones(len(columns), dtype=np.int32)
    bylines = sp.csr_array((ones, columns, starts), shape=(authors.shape[0], len(names)))
    bylines.sort_indices()
    return names, bylines


def author_positions(asked: Any, known: np.ndarray) -> np.ndarray:
    """Where one name, or each of several, stands among a model's authors; None asks for all."""
    if asked is None:
        return np.arange(len(known))
    return named_positions([asked] if np.isscalar(asked) else asked, known, "the model's authors_")


def warn_of_joined_names(names: list[Name]) -> None:
    """Point out a byline such as "A; B" that would pass as one author."""
    known = set(names)
    for separator in ";", "|", ",", " and ", " & ":
        for name in names:
            if not isinstance(name, str) or separator not in name:
                continue
            # "Jay, John" and "Procter & Gamble" are one name, unless each part signs alone too.
            if separator in ";|" or known.issuperset(map(str.strip, name.split(separator))):
                warnings.warn(
                    f"{name!r} counts as one author. If it names several, give a list of names for "
                    f"each document, as from column.str.split({separator!r}), or set "
                    f"CorpusVectorizer(author_separator={separator!r}).",
                    stacklevel=5,
                )
                return


def _number(signatures: list[Name], names: list[Name]) -> np.ndarray:
    """Find each signature in `names`, which grows by those it lacks."""
    unseen = sorted_labels(set(signatures).difference(names))
    refuse_retyped(unseen, names, "authors")
    names += unseen
    position = {name: number for number, name in enumerate(names)}
    return np.fromiter(map(position.__getitem__, signatures), np.int64, len(signatures))


def _indicator_names(width: int, known: list[Name], growing: bool) -> list[Name]:
    if width == len(known):
        return list(known)
    if known and not (growing and width > len(known) and known == list(range(len(known)))):
        raise ValueError(
            f"The authors indicator matrix has {width} columns, but the model was fitted with "
            f"{len(known)} authors. Give one column for each name in authors_, or give names."
        )
    return list(range(width))


def _is_indicator(table: np.ndarray) -> bool:
    """Tell an indicator matrix from a table of integer names, one byline to a row."""
    if table.ndim != 2 or table.dtype.kind not in "biuf":
        return False
    width = table.shape[1]
    if width > 2 and np.count_nonzero(table) < table.size / 2:
        return True
    return (width > 1 or table.dtype == bool) and bool(np.isin(table, (0, 1)).all())


def _is_nested_indicator(rows: Any) -> bool:
    """Equal lists of three or more zeros and ones: as bylines they would all repeat a name."""
    widths = {len(row) if isinstance(row, list) else 0 for row in rows}
    return len(widths) == 1 and widths.pop() > 2 and _is_indicator(np.array(rows))


def _as_indicator(matrix: Any) -> sp.csr_array:
    indicator = canonical_csr(matrix, name="authors")
    # Whole numbers above 1 arise where a byline repeats a name.
    if not np.all((indicator.data >= 1) & (indicator.data % 1 == 0)):
        raise ValueError("An authors indicator matrix must hold 0 and 1: authors have no weights.")
    return indicator.copy()


def _as_bylines(rows: Iterable[Any]) -> np.ndarray:
    return np.fromiter(map(_as_byline, rows), dtype=object)


def _as_byline(entry: Any) -> tuple[Name, ...]:
    if type(entry) is str:
        return (entry,) if entry else ()
    names = set(map(_as_name, entry if is_collection(entry) else [entry]))
    return tuple(sorted_labels(names - {None, ""}))


def _as_name(value: Any) -> Name | None:
    if type(value) is str:
        return value
    if is_collection(value) or isinstance(name := as_label(value), float):
        raise ValueError(
            f"An author's name must be a string or an integer, not {value!r}. "
            "An indicator matrix holds 0 and 1 alone."
        )
    return name
