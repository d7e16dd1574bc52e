"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say which extra of sktopic brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with sktopic's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a checkout of sktopic.',
            name=error.name,
        ) from error
