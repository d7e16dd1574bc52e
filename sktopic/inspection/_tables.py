"""The long tables that look-ups and effects return."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sktopic._fitted import final_model

# Columns of equal length, ready for pandas.DataFrame or polars.DataFrame.
Table = dict[str, np.ndarray]
Topics = int | Sequence[int] | np.ndarray | None


def chosen_topics(model: Any, topic: Topics) -> np.ndarray:
    """The topic numbers that a `topic` argument asks for."""
    n_topics = len(final_model(model).components_)
    topics = np.arange(n_topics) if topic is None else np.atleast_1d(topic)
    numbers = topics.ndim == 1 and topics.size > 0 and topics.dtype.kind in "iu"
    if not numbers or topics.min() < 0 or topics.max() >= n_topics:
        raise ValueError(
            f"topic must be a number from 0 to {n_topics - 1}, a list of such numbers, or None "
            f"for all; got {topic!r}."
        )
    return topics


def ranked_by_topic(topics: np.ndarray, tables: Iterable[Table]) -> Table:
    """Stack one table per topic, best row first, under the columns `topic` and `rank`."""
    parts = list(tables)
    sizes = [len(next(iter(part.values()))) for part in parts]
    return {
        "topic": np.repeat(topics, sizes),
        "rank": np.concatenate([np.arange(size) for size in sizes]),
        **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
    }
