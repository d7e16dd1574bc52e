"""Metadata as users hold it, read into named columns of labels and of numbers."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from numbers import Integral
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from sktopic._counts import canonical_csr
from sktopic._labels import Label, as_label, is_collection, is_missing, is_number, sorted_labels


class Labels(NamedTuple):
    """A column of labels: row i has ``levels[codes[i]]``."""

    levels: list[Label]
    codes: np.ndarray

    @classmethod
    def of(cls, values: Sequence[Any]) -> Labels:
        label_of = {value: as_label(value) for value in dict.fromkeys(values)}
        levels = sorted_labels(set(label_of.values()))
        position = {level: code for code, level in enumerate(levels)}
        code_of = {value: position[label] for value, label in label_of.items()}
        return cls(levels, np.fromiter(map(code_of.__getitem__, values), np.int32, len(values)))

    def present(self) -> list[Label]:
        """The levels that some row has: a slice of rows keeps all levels of the whole."""
        return [self.levels[code] for code in np.flatnonzero(np.bincount(self.codes))]


@dataclass(frozen=True)
class MetadataTable:
    """Rows of metadata, read but not encoded: that depends on the training rows."""

    names: list[str]
    numbers: sp.csr_array  # rows x columns, float64; empty where a column holds labels
    labels: dict[int, Labels] = field(default_factory=dict)  # by column
    dates: frozenset[int] = frozenset()  # the columns that count days since 1970
    named: bool = False  # columns are to be found by name, not by position
    as_given: bool = False  # numbers are not to be standardised

    def __len__(self) -> int:
        return self.numbers.shape[0]

    def take(self, rows: np.ndarray) -> MetadataTable:
        labels = {j: Labels(levels, codes[rows]) for j, (levels, codes) in self.labels.items()}
        return replace(self, numbers=self.numbers[rows], labels=labels)


def as_metadata(metadata: Any, *, categorical: Collection[str] = ()) -> MetadataTable:
    """Read a matrix, a frame, a dict of columns or one value per document.

    `categorical` names the columns that hold labels even if those are numbers.
    """
    if isinstance(metadata, MetadataTable):
        return metadata
    table = _read(metadata, categorical)
    if not table.names:
        raise ValueError("metadata has no columns. Leave it out if there is none.")
    # A column with no value at all may be labels that pandas typed as floats: `fit` will know.
    missing = table.numbers.indices[np.isnan(table.numbers.data)]
    has_values = np.bincount(missing, minlength=len(table.names)) < len(table)
    refuse_missing_numbers(table.numbers, table.names, among=has_values)
    return table


def refuse_missing_numbers(numbers: sp.csr_array, names: list[str], among: Any = True) -> None:
    """Name the first value that is not finite, in the columns of the mask `among`."""
    faults = np.flatnonzero(~np.isfinite(numbers.data))
    faults = faults[np.broadcast_to(among, len(names))[numbers.indices[faults]]]
    if len(faults):
        row = np.searchsorted(numbers.indptr, faults[0], side="right") - 1
        cause = "a missing number (NaN)" if np.isnan(numbers.data[faults[0]]) else "infinity"
        raise ValueError(
            f"The metadata column {names[numbers.indices[faults[0]]]!r} has {cause} in row {row}. "
            "Fill it in, or make the column categorical, where missing is a label of its own."
        )


def _read(metadata: Any, categorical: Collection[str]) -> MetadataTable:
    if nw.dependencies.is_into_dataframe(metadata):
        frame = nw.from_native(metadata, eager_only=True)
        metadata = {column.name: column for column in frame.iter_columns()}
    if isinstance(metadata, Mapping):
        return _from_columns(metadata, categorical, named=True)
    if sp.issparse(metadata):
        return replace(_from_matrix(metadata), as_given=True)
    if not is_collection(metadata) or isinstance(metadata, Set):
        raise TypeError(
            "metadata must be a matrix, a data frame or one label for each document; "
            f"got {type(metadata).__name__}."
        )

    if nw.dependencies.is_into_series(metadata):
        column = nw.from_native(metadata, series_only=True)
        name = "x0" if column.name in (None, "") else str(column.name)
        is_integer = column.dtype.is_integer() or (
            column.dtype == nw.Object and _holds_integers(column.to_numpy())
        )
        return _from_columns({name: column}, [name] if is_integer else categorical, named=False)
    array = np.asarray(metadata, dtype=None if isinstance(metadata, np.ndarray) else object)
    if array.ndim == 1:
        labelled = ["x0"] if _is_categorical(metadata) or _holds_integers(array) else categorical
        return _from_columns({"x0": array}, labelled, named=False)
    if array.ndim != 2 or array.dtype.kind in "biufc":
        return _from_matrix(array)
    columns = dict(zip(_default_names(array.shape[1]), array.T, strict=True))
    return _from_columns(columns, categorical, named=False)


def _default_names(width: int) -> list[str]:
    return [f"x{j}" for j in range(width)]


def _is_categorical(column: Any) -> bool:
    """Know pandas' Categorical and CategoricalIndex, which are no series."""
    return hasattr(column, "categories")


def _holds_integers(values: np.ndarray) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "iu"
    return all(
        (isinstance(value, Integral) and not isinstance(value, bool))
        or (not is_collection(value) and is_missing(value))
        for value in values
    )


def _from_matrix(matrix: Any) -> MetadataTable:
    numbers = canonical_csr(matrix, name="metadata").astype(np.float64)
    return MetadataTable(_default_names(numbers.shape[1]), numbers)


def _from_columns(
    columns: Mapping[Any, Any], categorical: Collection[str], *, named: bool
) -> MetadataTable:
    names = list(map(str, columns))
    lengths = {len(column) if is_collection(column) else -1 for column in columns.values()}
    if len(lengths) > 1 or -1 in lengths:
        raise ValueError(
            "Each column of metadata must hold one value for each document, in lists of equal "
            "length. A single document is written {'year': [1990]}."
        )
    labels, dates = {}, set()
    rows, entries = [np.empty(0, np.intp)], [np.empty(0)]
    for j, (name, column) in enumerate(zip(names, columns.values(), strict=True)):
        values: Any = _read_column(column, name, name in categorical or _is_categorical(column))
        if isinstance(values, Labels):
            labels[j], values = values, np.empty(0)
        elif values.dtype.kind == "M":
            dates.add(j)
            values = values - np.datetime64("1970-01-01")
        if values.dtype.kind == "m":
            values = values / np.timedelta64(1, "D")
        rows.append(np.flatnonzero(values))
        entries.append(values[rows[-1]].astype(np.float64))
    numbers = sp.csc_array(
        (np.concatenate(entries), np.concatenate(rows), np.cumsum(list(map(len, rows)))),
        shape=(max(lengths, default=0), len(names)),
    )
    return MetadataTable(names, numbers.tocsr(), labels, frozenset(dates), named)


def _read_column(column: Any, name: str, is_label: bool) -> Labels | np.ndarray:
    """Return labels, or an array of numbers, dates or durations with NaN or NaT for gaps."""
    if nw.dependencies.is_into_series(column):
        column = nw.from_native(column, series_only=True)
        is_label = is_label or column.dtype in (nw.String, nw.Categorical, nw.Enum)
        column = column.to_list() if is_label or column.dtype.is_nested() else column.to_numpy()
    if isinstance(column, np.ndarray):
        if column.ndim == 1 and column.dtype.kind in "biufMm" and not is_label:
            return column
        column = column.tolist()

    one_of_each_type = dict(zip(map(type, column), column, strict=True)).values()
    if any(is_collection(value) or isinstance(value, complex) for value in one_of_each_type):
        raise ValueError(
            f"The metadata column {name!r} must hold one label or real number for each document. "
            "Turn lists of labels into columns of 0 and 1 with MultiLabelBinarizer."
        )
    if is_label or any(isinstance(value, str | bytes) for value in one_of_each_type):
        return Labels.of(column)
    return _read_objects(column)


def _read_objects(column: Sequence[Any]) -> Labels | np.ndarray:
    values = [None if is_missing(value) else value for value in column]
    samples = {type(value): value for value in values if value is not None}.values()
    if all(isinstance(value, bool | np.bool_) for value in samples) and None in values:
        return Labels.of(values)  # yes, no and unknown
    if all(map(is_number, samples)):
        return np.array(values, dtype=np.float64)
    if all(isinstance(value, date | np.datetime64) for value in samples):
        return np.array(list(map(_without_zone, values)), dtype="datetime64[us]")
    if all(hasattr(value, "start_time") for value in samples):  # pandas' Period
        return _read_objects([getattr(value, "start_time", None) for value in values])
    if all(isinstance(value, timedelta | np.timedelta64) for value in samples):
        return np.array(values, dtype="timedelta64[us]")
    return Labels.of(values)


def _without_zone(moment: Any) -> Any:
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment
