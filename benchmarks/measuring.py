"""Time, peak memory (on Linux with glibc) and Markdown rows."""

import ctypes
import gc
import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any


class Meter:
    """Memory counts from when this is made, time only inside `timing`."""

    seconds: float
    peak_bytes: int | None = None

    def __init__(self) -> None:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")  # lowers this process's peak to its size
        self._baseline = _peak_bytes()

    @contextmanager
    def timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - start
        self.peak_bytes = _peak_bytes() - self._baseline


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def timed[Result](
    function: Callable[..., Result], *args: Any, **options: Any
) -> tuple[float, Result]:
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def quickest[Result](run: Callable[[], Result], seconds: Callable[[Result], float]) -> Result:
    """Short runs are noisy: repeat for a second, five times at most, and keep the quickest."""
    start, results = time.perf_counter(), [run()]
    while len(results) < 5 and time.perf_counter() - start < 1:
        results.append(run())
    return min(results, key=seconds)


def timed_best[Result](function: Callable[..., Result], *args: Any) -> tuple[float, Result]:
    return quickest(lambda: timed(function, *args), lambda run: run[0])


def print_machine(packages: Iterable[str]) -> None:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    machine = " ".join([*processor, platform.machine()])
    print(f"{machine}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}")


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1}f}×"


def megabytes(n_bytes: float | None) -> str:
    return "" if n_bytes is None else f"{n_bytes / 1e6:.0f}"
