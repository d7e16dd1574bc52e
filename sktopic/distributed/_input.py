"""The forms in which users hold blocks of documents."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import dask.array as da


def row_blocks(X: Any) -> list[Any]:
    """Blocks of whole rows, in order and not computed."""
    if isinstance(X, da.Array):
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, documents x terms, not {X.ndim}.")
        return X.rechunk({1: -1}).to_delayed().ravel().tolist()
    if not isinstance(X, list | tuple):
        raise TypeError(
            "X must be a Dask array, or a list of delayed or future blocks of documents; got "
            f"{type(X).__name__}. For data in memory, use the model's own methods."
        )
    if not X:
        raise ValueError("X is an empty list: it needs at least one block of documents.")
    return list(X)


def in_block(number: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function. If it refuses its input, say which block that was."""
    try:
        return function(*arguments)
    except (TypeError, ValueError) as error:
        error.add_note(f"This is in block {number} of X, counting from 0.")
        raise


@contextmanager
def naming_lost_blocks() -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise RuntimeError(
            "A block of X is no longer on the cluster: its worker was lost, or it was cancelled. "
            "Scatter the blocks again, or give delayed ones, which Dask can compute anew."
        ) from error
