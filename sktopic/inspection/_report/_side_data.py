"""The report's authors and effects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sktopic._fitted import has_authors
from sktopic._ranking import largest
from sktopic.inspection._captions import value_name
from sktopic.inspection._covariates import OwnEncoding, effect_columns
from sktopic.inspection._effects import Effects
from sktopic.inspection._lookups import top_authors
from sktopic.inspection._report._words import significant
from sktopic.inspection._tables import Table

_N_AUTHORS = 10
_MAX_COLUMNS = 8
_MAX_LABELS = 20


def leading_authors(model: Any) -> dict[str, Any]:
    """For each topic the (name, share) of its top authors, and the fewest tokens that they need."""
    if not has_authors(model):
        return {"authors": None}
    # Authors of a few words reach extreme shares by chance, so rank the most prolific only.
    counts = np.sort(model.author_counts_)[::-1]
    n_ranked = max(50, len(counts) // 10)
    enough = int(counts[n_ranked]) if len(counts) > n_ranked else 0
    table = top_authors(model, n=_N_AUTHORS, min_tokens=enough)
    authors: list[list[list[Any]]] = [[] for _ in model.components_]
    for topic, name, share in zip(table["topic"], table["author"], table["share"], strict=True):
        authors[topic].append([str(name), significant(share)])
    return {"authors": authors, "authorTokens": enough}


def effects_by_column(
    model: Any, X: Any, columns: Sequence[str] | None, *, metadata: Any
) -> dict[str, Any]:
    """DMR's expected shares for each column, and notes on what was left out."""
    if not len(effect_columns(model) if columns is None else columns):
        return {"effects": [], "effectNotes": []}
    effects, notes, charts = Effects(model, X, metadata), [], []
    names, covariates = effects.names, effects.covariates
    headed: dict[str, str | Sequence[str]]
    if columns is not None:
        headed = {str(name): name for name in ([columns] if isinstance(columns, str) else columns)}
    elif len(names) > 1 and isinstance(covariates, OwnEncoding) and covariates.is_one_hot(names):
        headed = {"group": names}
    else:
        headed = {name: name for name in names[:_MAX_COLUMNS]}
        if len(names) > _MAX_COLUMNS:
            notes.append(f"These are the first {_MAX_COLUMNS} of {len(names):,} columns.")
    for heading, column in headed.items():
        try:
            charts.append(_effect(heading, effects.of(column)[0], len(effects.topics)))
        except ValueError as error:
            if columns is not None:
                raise
            notes.append(f"{heading}: {error}")
    return {"effects": charts, "effectNotes": notes}


def _effect(column: str, table: Table, n_topics: int) -> dict[str, Any]:
    """For each topic, rows of (position of the value, share, low, high, identified)."""
    cells = {name: cells.reshape(n_topics, -1) for name, cells in table.items()}
    values = cells["value"][0]
    is_curve = values.dtype != object
    topics = []
    for k in range(n_topics):
        shown = range(len(values)) if is_curve else largest(cells["share"][k], _MAX_LABELS)
        parts = [cells[name][k] for name in ("share", "share_low", "share_high", "identified")]
        topics.append([[int(i), *(significant(float(part[i])) for part in parts)] for i in shown])
    is_date = values.dtype.kind == "M"
    if is_date:
        values = values.astype("datetime64[ms]").astype(float)
    return {
        "column": column,
        "kind": "date" if is_date else "number" if is_curve else "label",
        "values": values.tolist() if is_curve else list(map(value_name, values)),
        "topics": topics,
    }
