"""DMR's features as they would be if every document had one value in a column of metadata."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from sktopic._corpus import Corpus
from sktopic._fitted import final_model, steps_of
from sktopic._labels import abridged, as_label, is_missing, sorted_labels
from sktopic._metadata import MetadataEncoding
from sktopic._metadata_table import as_metadata

# A column's name, or the names of the 0/1 columns that together encode one label.
ColumnKey = str | tuple[str, ...]
DATE = "datetime64[ms]"
_EPOCH, _DAY = np.datetime64(0, "ms"), np.timedelta64(86_400_000, "ms")


def effect_columns(model: Any) -> list[str]:
    """List the columns of metadata that `topic_effects` accepts.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model.

    Returns
    -------
    list of str
        The names that the columns had before any encoding (``"x0"``, ``"x1"``, ... if they had
        none). Empty unless the model is a DMR fitted with metadata.
    """
    encoding = getattr(final_model(model), "metadata_encoding_", None)
    if encoding is None:
        return []
    if (vectorizer := _encoding_vectorizer(model)) is not None:
        return list(dict.fromkeys(map(str, vectorizer._metadata_columns)))
    return [column.name for column in encoding.columns if not column.constant]


class OwnEncoding:
    """Covariates that the model encodes itself, so each column has features of its own."""

    def __init__(self, encoding: MetadataEncoding, corpus: Corpus) -> None:
        self.columns = {column.name: column for column in encoding.columns}
        self.features = encoding.encode(corpus)
        self.feature_names = encoding.names
        assert corpus._table is not None  # or encode would have refused
        self.numbers = encoding._aligned(corpus._table).numbers

    def observed(self, key: ColumnKey) -> np.ndarray:
        """The column's distinct values in order: objects, floats or dates."""
        if isinstance(key, tuple):
            return self._one_hot_levels(key)
        column = self.columns[key]
        if column.kind == "label":
            return np.array(sorted_labels(column.labels), dtype=object)
        values = np.unique(self.numbers[:, [list(self.columns).index(key)]].toarray())
        if column.kind == "date":
            return _EPOCH + np.rint(values * _DAY.astype(float)).astype("timedelta64[ms]")
        if column.kind == "indicator" and np.isin(values, (0, 1)).all():
            return np.array([0, 1], dtype=object)
        return values

    def features_if(self, setting: Mapping[ColumnKey, Any]) -> sp.csr_array:
        kept, fixed = np.ones(len(self.feature_names)), np.zeros(len(self.feature_names))
        for key, value in setting.items():
            if isinstance(key, tuple):
                features = [self.columns[name].features[0] for name in key]
                fixed[features] = [name == value for name in key]
            elif (column := self.columns[key]).kind == "label":
                features = column.features
                fixed[features[column.labels.index(value)]] = 1
            else:
                features = column.features
                number = (value - _EPOCH) / _DAY if column.kind == "date" else value
                fixed[features] = (number - column.mean) / column.scale
            kept[features] = 0
        every_row = np.zeros(self.features.shape[0], dtype=int)
        return self.features @ sp.diags_array(kept) + sp.csr_array(fixed[None])[every_row]

    def is_one_hot(self, names: Sequence[str]) -> bool:
        """Whether these columns hold 0 and 1, with at most one 1 in a row."""
        if any(self.columns[name].kind != "indicator" for name in names):
            return False
        block = self._block(names)
        return bool(np.all(block.data == 1) and block.sum(axis=1).max() <= 1)

    def _block(self, names: Sequence[str]) -> sp.csr_array:
        return self.features[:, [self.columns[name].features[0] for name in names]]

    def _one_hot_levels(self, names: tuple[str, ...]) -> np.ndarray:
        if not self.is_one_hot(names):
            raise ValueError(
                f"The columns {abridged(names)} are not one label in one-hot form (0 and 1, with "
                "at most one 1 in a row). Name a single column."
            )
        dropped_level = [None] if self._block(names).sum(axis=1).min() == 0 else []
        return np.array([*dropped_level, *names], dtype=object)


class PipelineEncoding:
    """Covariates that pass through a `metadata_encoder`, which may mix them in any way."""

    def __init__(self, vectorizer: Any, frame: Any, corpus: Corpus) -> None:
        self.vectorizer = vectorizer
        metadata = vectorizer._select_metadata(nw.from_native(frame, eager_only=True))
        self.frame = nw.maybe_reset_index(nw.from_native(metadata, eager_only=True))
        self.columns = {str(column.name): column for column in self.frame.iter_columns()}
        assert corpus._table is not None  # the vectorizer has an encoder
        # As the encoder gives them: the model would blank a feature that training never varied,
        # and so hide that a combination of values was never seen.
        self.features, self.feature_names = corpus._table.numbers, corpus._table.names
        self.example_rows: dict[ColumnKey, dict[Any, int]] = {}

    def observed(self, key: ColumnKey) -> np.ndarray:
        """The column's distinct values in order: objects, floats or dates."""
        if isinstance(key, tuple):
            raise ValueError(f"With a metadata_encoder, name one column of {abridged(key)}.")
        column = self.columns[key]
        if column.dtype in (nw.Date, nw.Datetime):
            values = column.to_numpy().astype(DATE)
        elif column.dtype.is_numeric():
            values = column.cast(nw.Float64).to_numpy()
        else:
            values = np.array(list(map(as_label, column.to_list())), dtype=object)
        rows = {value: row for row, value in enumerate(values) if not is_missing(value)}
        self.example_rows[key] = rows
        if set(rows) == {0, 1}:
            return np.array([0, 1], dtype=object)
        return np.array(sorted_labels(rows), dtype=values.dtype)

    def features_if(self, setting: Mapping[ColumnKey, Any]) -> sp.csr_array:
        frame = self.frame
        for key, value in setting.items():
            column, row = self.columns[str(key)], self.example_rows[key].get(value)
            if row is not None:  # copying a real cell keeps the dtype that the encoder knows
                frame = frame.with_columns(column[np.full(len(frame), row)])
            else:
                filled = nw.lit(value.item())
                filled = filled.cast(column.dtype) if column.dtype.is_temporal() else filled
                frame = frame.with_columns(filled.alias(column.name))
        return as_metadata(self.vectorizer._transform_metadata(frame.to_native())).numbers


def covariates_of(model: Any, X: Any, corpus: Corpus) -> OwnEncoding | PipelineEncoding:
    """The covariates of the documents `X`, which reach the final model as `corpus`."""
    vectorizer = _encoding_vectorizer(model)
    if vectorizer is None:
        return OwnEncoding(final_model(model).metadata_encoding_, corpus)
    steps = steps_of(model)
    for step in steps[: steps.index(vectorizer)]:
        X = step.transform(X)
    return PipelineEncoding(vectorizer, X, corpus)


def _encoding_vectorizer(model: Any) -> Any:
    steps = [x for x in steps_of(model) if getattr(x, "metadata_encoder_", None) is not None]
    return steps[-1] if steps else None
