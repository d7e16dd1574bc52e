"""The features that DMR regresses on, learnt from the training rows of metadata."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from sktopic._corpus import Corpus
from sktopic._counts import dense_to_csr
from sktopic._labels import Label, abridged, is_number, refuse_retyped, sorted_labels
from sktopic._metadata_table import Labels, MetadataTable, as_metadata, refuse_missing_numbers

Kind = Literal["label", "indicator", "number", "date"]

# In fewer rows than this, labels that never repeat may be real groups.
ROWS_TO_TELL_AN_ID = 100


@dataclass(frozen=True)
class Column:
    """One of the user's columns, as training saw it.

    A "label" column has one feature for each of `labels` (None is the missing label). The others
    have one feature, ``(value - mean) / scale``. An "indicator" is used as given, with mean 0
    and scale 1; a "date" counts days since 1970-01-01 UTC. `low` and `high` bound the values.
    """

    name: str
    kind: Kind
    features: list[int] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    mean: float = 0.0
    scale: float = 1.0
    low: float = 0.0
    high: float = 0.0
    share: float = 0.0  # an indicator's average, in case another block of rows shows it is a number

    @property
    def constant(self) -> bool:
        """Whether training saw a single value, in which case the features are always zero."""
        return len(self.labels) < 2 if self.kind == "label" else self.low == self.high


@dataclass(frozen=True)
class MetadataEncoding:
    """Turns metadata into features: labels one-hot, numbers standardised, indicators as given."""

    columns: list[Column]
    named: bool
    n_documents: int

    @classmethod
    def learn(cls, corpus: Corpus) -> MetadataEncoding:
        return cls.describe(corpus).without_ids()

    @classmethod
    def describe(cls, corpus: Corpus, like: MetadataEncoding | None = None) -> MetadataEncoding:
        """Encode some of the rows, reading their columns as `like` does."""
        table = _table_of(corpus) if like is None else like._aligned(_table_of(corpus))
        return cls(_numbered(_describe(table)), table.named, len(table))

    @classmethod
    def merge(cls, encodings: Sequence[MetadataEncoding]) -> MetadataEncoding:
        """Combine the descriptions of blocks of rows into that of all the rows."""
        first = encodings[0]
        sizes = np.array([encoding.n_documents for encoding in encodings])
        aligned = [
            [each.columns[j] for j in first._find(each._column_names, each.named)]
            for each in encodings
        ]
        columns = [_pooled(parts, sizes) for parts in zip(*aligned, strict=True)]
        columns = [replace(column, features=[]) for column in columns]
        return cls(_numbered(columns), first.named, int(sizes.sum()))

    def extended(self, corpus: Corpus) -> MetadataEncoding:
        """Take in more rows, appending their new labels. No feature in use changes its meaning."""
        return self.extended_by(self.describe(corpus, like=self))

    def extended_by(self, more: MetadataEncoding) -> MetadataEncoding:
        """The same, for rows that were described like ours."""
        sizes = np.array([self.n_documents, more.n_documents])
        columns = []
        for old, new in zip(self.columns, more.columns, strict=True):
            if old.kind == "label":
                known = set(old.labels)
                labels = old.labels + [label for label in new.labels if label not in known]
                columns.append(replace(old, labels=labels))
            elif old.constant:
                columns.append(_pooled([old, new], sizes))
            else:
                low, high = min(old.low, new.low), max(old.high, new.high)
                columns.append(replace(old, low=low, high=high))
        return MetadataEncoding(_numbered(columns), self.named, int(sizes.sum()))

    def without_ids(self) -> MetadataEncoding:
        """Return self, unless a label names each row. One block of rows is too few to tell."""
        for column in self.columns:
            if len(column.labels) == self.n_documents >= ROWS_TO_TELL_AN_ID:
                raise ValueError(
                    f"The metadata column {column.name!r} has a different label in every row, "
                    "like an id or the text, so it says nothing about other documents. Leave it "
                    "out, or give it as floats if it is a quantity."
                )
        return self

    @property
    def names(self) -> list[str]:
        """The name of each feature."""
        names = {}
        for column in self.columns:
            suffixes = [f"_{'<missing>' if label is None else label}" for label in column.labels]
            for feature, suffix in zip(column.features, suffixes or [""], strict=True):
                names[feature] = column.name + suffix
        return [names[feature] for feature in range(len(names))]

    def encode(self, corpus: Corpus) -> sp.csr_array:
        """Return a canonical float64 matrix, documents x features."""
        return self.encode_rows(_table_of(corpus))

    def encode_rows(self, metadata: Any) -> sp.csr_array:
        """Encode metadata that comes without documents, or that of a `Corpus`."""
        if isinstance(metadata, Corpus):
            return self.encode(metadata)
        categorical = [column.name for column in self.columns if column.kind == "label"]
        table = self._aligned(as_metadata(metadata, categorical=categorical))
        shape = len(table), sum(len(column.features) for column in self.columns)
        varying = {j: column for j, column in enumerate(self.columns) if not column.constant}

        given = {j: column for j, column in varying.items() if column.kind == "indicator"}
        encoded = _placed(table.numbers[:, list(given)], given.values(), shape)

        scaled = {j: column for j, column in varying.items() if column.kind in ("number", "date")}
        values = table.numbers[:, list(scaled)].toarray()
        values -= [column.mean for column in scaled.values()]
        values /= [column.scale for column in scaled.values()]
        encoded += _placed(dense_to_csr(values), scaled.values(), shape)

        labelled = [_one_hot(table.labels[j], varying[j]) for j in table.labels if j in varying]
        if labelled:
            cells = tuple(np.concatenate(labelled, axis=1))
            encoded += sp.csr_array((np.ones(len(cells[0])), cells), shape=shape)
        return encoded

    @property
    def _column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def _find(self, names: list[str], named: bool) -> list[int]:
        """Give the position of each of our columns among `names`."""
        ours = self._column_names
        if self.named and named:
            missing, extra = sorted(set(ours) - set(names)), sorted(set(names) - set(ours))
            if missing or extra:
                raise ValueError(
                    "The metadata columns differ from those seen in fit. "
                    f"Missing: {abridged(missing) or 'none'}. New: {abridged(extra) or 'none'}."
                )
            position = {name: j for j, name in enumerate(names)}
            return [position[name] for name in ours]
        if len(names) != len(ours):
            raise ValueError(
                f"The metadata columns differ from those seen in fit: there are {len(names)}, "
                f"but fit saw {len(ours)} ({abridged(ours)})."
            )
        return list(range(len(ours)))

    def _aligned(self, table: MetadataTable) -> MetadataTable:
        """Put the columns in our order, and read each as the kind it was in training."""
        order = self._find(table.names, table.named)
        numbers = table.numbers
        if order != sorted(order):
            numbers = numbers[:, order].sorted_indices()
        labels, replaced = {}, {}
        for j, (column, source) in enumerate(zip(self.columns, order, strict=True)):
            if column.kind == "label":
                if source in table.labels:
                    labels[j] = table.labels[source]
                else:
                    labels[j] = _as_labels(numbers[:, [j]].toarray().ravel(), column)
                    replaced[j] = np.zeros(len(table))
                unseen = sorted_labels(set(labels[j].present()).difference(column.labels))
                refuse_retyped(unseen, column.labels, f"The metadata column {column.name!r}")
            elif source in table.labels:
                replaced[j] = _as_numbers(table.labels[source], column)
            elif source in table.dates and column.kind != "date":
                raise _changed_kind(column, "dates")
            elif source not in table.dates and column.kind == "date" and table.named:
                raise _changed_kind(column, "numbers")
        if replaced:
            numbers = _with_columns(numbers, replaced)
        names = self._column_names
        refuse_missing_numbers(numbers, names)
        dates = frozenset(j for j, column in enumerate(self.columns) if column.kind == "date")
        return replace(table, names=names, numbers=numbers, labels=labels, dates=dates)


def _table_of(corpus: Corpus) -> MetadataTable:
    if corpus._table is None:
        raise ValueError("This Corpus has no metadata: build it as Corpus(dtm, metadata=...).")
    return corpus._table


def _describe(table: MetadataTable) -> list[Column]:
    refuse_missing_numbers(table.numbers, table.names)
    numbers = table.numbers.tocsc()
    lows = numbers.min(axis=0).toarray().ravel().tolist()
    highs = numbers.max(axis=0).toarray().ravel().tolist()
    shares = (numbers.sum(axis=0) / len(table)).tolist()
    not_binary = set(np.unique(table.numbers.indices[~np.isin(table.numbers.data, (0, 1))]))
    columns = []
    for j, (name, low, high) in enumerate(zip(table.names, lows, highs, strict=True)):
        if j in table.labels:
            columns.append(Column(name, "label", labels=table.labels[j].present()))
        elif j in table.dates or (j in not_binary and not table.as_given):
            size = max(abs(low), abs(high)) or 1.0  # squares of huge or tiny numbers leave float64
            values = numbers[:, j : j + 1].toarray() / size
            mean, scale = float(values.mean() * size), float(values.std() * size) or 1.0
            kind: Kind = "date" if j in table.dates else "number"
            columns.append(Column(name, kind, mean=mean, scale=scale, low=low, high=high))
        else:
            columns.append(Column(name, "indicator", low=low, high=high, share=shares[j]))
    return columns


def _pooled(parts: Sequence[Column], sizes: np.ndarray) -> Column:
    """Describe one column over several blocks of rows."""
    first = parts[0]
    for part in parts:
        if part.kind != first.kind and {part.kind, first.kind} != {"indicator", "number"}:
            raise ValueError(
                f"The metadata column {first.name!r} holds {first.kind}s in one block and "
                f"{part.kind}s in another. Give it the same dtype in all."
            )
    if first.kind == "label":
        return replace(first, labels=sorted_labels({x for part in parts for x in part.labels}))
    low, high = min(part.low for part in parts), max(part.high for part in parts)
    if all(part.kind == "indicator" for part in parts):
        share = float(np.average([part.share for part in parts], weights=sizes))
        return replace(first, low=low, high=high, share=share)
    means, spreads = np.array([_moments(part) for part in parts]).T
    mean = float(np.average(means, weights=sizes))
    scale = float(np.average(spreads**2 + (means - mean) ** 2, weights=sizes) ** 0.5) or 1.0
    kind: Kind = "date" if first.kind == "date" else "number"
    return replace(first, kind=kind, mean=mean, scale=scale, low=low, high=high, share=0.0)


def _moments(column: Column) -> tuple[float, float]:
    if column.constant:
        return column.low, 0.0
    if column.kind == "indicator":
        return column.share, abs(column.share * (1 - column.share)) ** 0.5
    return column.mean, column.scale


def _numbered(columns: list[Column]) -> list[Column]:
    """Give the next free feature to each column or label that has none yet."""
    used = sum(len(column.features) for column in columns)
    numbered = []
    for column in columns:
        wanted = max(len(column.labels), 1) - len(column.features)
        numbered.append(replace(column, features=[*column.features, *range(used, used + wanted)]))
        used += wanted
    return numbered


def _placed(block: sp.csr_array, columns: Iterable[Column], shape: tuple[int, int]) -> sp.csr_array:
    """Spread a block over the features of its columns, which are in rising order."""
    features = np.array([column.features[0] for column in columns], dtype=block.indices.dtype)
    return sp.csr_array((block.data, features[block.indices], block.indptr), shape=shape)


def _one_hot(labels: Labels, column: Column) -> np.ndarray:
    """Return the rows that have a known label, above their features."""
    feature_of = dict(zip(column.labels, column.features, strict=True))
    features = np.array([feature_of.get(x, -1) for x in labels.levels], dtype=int)[labels.codes]
    rows = np.flatnonzero(features >= 0)
    return np.array([rows, features[rows]])


def _with_columns(numbers: sp.csr_array, columns: dict[int, np.ndarray]) -> sp.csr_array:
    order = np.arange(numbers.shape[1])
    order[list(columns)] = len(order) + np.arange(len(columns))
    appended = dense_to_csr(np.column_stack(list(columns.values())))
    return sp.hstack([numbers, appended], format="csr")[:, order].sorted_indices()


def _as_labels(values: np.ndarray, column: Column) -> Labels:
    """Read numbers as labels: integers that lost their categorical dtype, or a column of NaN."""
    if not any(map(is_number, column.labels)) and not np.isnan(values).all():
        raise _changed_kind(column, "numbers")
    return Labels.of(values.tolist())


def _as_numbers(labels: Labels, column: Column) -> np.ndarray:
    """Read labels as numbers. An unknown yes-or-no is a label never seen, so it counts as 0."""
    present = labels.present()
    if any(isinstance(label, str) for label in present):
        raise _changed_kind(column, "labels")
    values = np.array([None if isinstance(x, str) else x for x in labels.levels], dtype=float)
    if column.kind == "indicator" and all(isinstance(x, bool | None) for x in present):
        values = np.nan_to_num(values)
    return values[labels.codes]


def _changed_kind(column: Column, now: str) -> ValueError:
    return ValueError(
        f"The metadata column {column.name!r} held {column.kind}s in fit, but now holds {now}."
    )
