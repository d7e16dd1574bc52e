"""How functions are compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

Int = int | np.integer[Any]

# numba's cache notices neither an edit to a helper in another file nor bounds checking.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_FINGERPRINT = sha256(_SOURCES + bytes(bool(vars(numba.config)["BOUNDSCHECK"]))).hexdigest()[:12]
# Without numba's runtime, code compiles sooner, but callers must allocate every array.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use a function that Python calls; it releases the GIL."""
    function.__qualname__ += f"_{_FINGERPRINT}"  # the cache file takes this name
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no directory is writable: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a function into the kernels that call it."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def frozen(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A contiguous read-only view or copy, so that any input meets one compiled signature."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
