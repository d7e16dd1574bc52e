"""Names of authors and groups as plain Python values, whatever held them."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

Label = str | int | float | None


def is_missing(value: Any) -> bool:
    """Tell None, NaN, NaT and pandas' NA from real values."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value
        return True


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64)


def is_collection(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def as_label(value: Any) -> Label:
    """Give equal values one form: 7, 7.0 and np.int8(7) are 7, and all that is missing is None."""
    if isinstance(value, str):
        return str(value)
    if is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if is_number(value):
        return int(value) if float(value).is_integer() else float(value)
    return value.decode() if isinstance(value, bytes) else str(value)


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    """Sort numbers, then strings, then None, so that no order depends on a hash."""
    return sorted(labels, key=lambda label: (label is None, isinstance(label, str), label))


def refuse_retyped(unseen: Collection[Label], known: Iterable[Label], holder: str) -> None:
    """Refuse "7" where training saw 7, or the reverse: it would pass as a stranger."""
    spelt = {str(label): label for label in known if label is not None} if unseen else {}
    for label in unseen:
        if label is not None and str(label) in spelt:
            raise ValueError(
                f"{holder} has {label!r} where fit saw {spelt[str(label)]!r}. "
                "Convert it to the type that it had in fit."
            )


def named_positions(names: Iterable[Any], known: Iterable[Any], holder: str) -> np.ndarray:
    """Where each of `names` stands in `known`. A misspelt one is an error with suggestions."""
    position_of = {name: position for position, name in enumerate(known)}
    positions = []
    for name in names:
        if name not in position_of:
            close = get_close_matches(str(name), list(map(str, position_of)))
            hint = f" The closest are {close}." if close else ""
            raise ValueError(f"{name!r} is not in {holder}.{hint}")
        positions.append(position_of[name])
    return np.array(positions, dtype=np.intp)


def abridged(names: Iterable[Any]) -> str:
    """Quote the first few names for an error message."""
    names = list(names)
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
