"""The rows that look-ups and effects are asked for, and the long tables that they return."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sktopic._fitted import final_model

# Columns of equal length, ready for pandas.DataFrame or polars.DataFrame.
Table = dict[str, np.ndarray]
Topics = int | Sequence[int] | np.ndarray | None


def chosen_positions(chosen: ArrayLike | None, size: int, name: str) -> np.ndarray:
    """The positions that an argument asks for: one, a list, or None for all."""
    positions = np.arange(size) if chosen is None else np.atleast_1d(chosen)
    numbers = positions.ndim == 1 and positions.size > 0 and positions.dtype.kind in "iu"
    if not numbers or positions.min() < 0 or positions.max() >= size:
        raise ValueError(
            f"{name} must be a number from 0 to {size - 1}, a list of such numbers, or None for "
            f"all; got {chosen!r}."
        )
    return positions


def chosen_topics(model: Any, topic: Topics) -> np.ndarray:
    return chosen_positions(topic, len(final_model(model).components_), "topic")


def ranked_by_topic(topics: np.ndarray, tables: Iterable[Table]) -> Table:
    """Stack one table per topic, best row first, under the columns `topic` and `rank`."""
    parts = list(tables)
    sizes = [len(next(iter(part.values()))) for part in parts]
    return {
        "topic": np.repeat(topics, sizes),
        "rank": np.concatenate([np.arange(size) for size in sizes]),
        **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
    }
