"""How threads share a sweep without changing its result.

Threads claim the tiles of one diagonal at a time. Every tile of a diagonal starts from the same
topic totals, and whoever finishes last adds up their changes and opens the next diagonal. No thread
waits while it holds a tile, so any number of them, or one alone, completes the sweep.
"""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from .allocating import aligned_zeros
from .compiling import step

# Counters, on cache lines of their own: the open diagonal, tiles finished, and from _CLAIMED on,
# each group of documents' tiles claimed.
_OPEN, _FINISHED, _CLAIMED = 0, 16, 32
_SPINS = 2**17  # about 50 microseconds; then the core is offered to whoever holds us up


class Sweep(NamedTuple):
    """The settings of one sweep. Priors are in the fixed point of the counts."""

    seed: np.uint64
    placed: bool  # false until the tokens have topics
    n_topics: int
    document_priors: np.ndarray  # padded rows, flattened
    beta: np.float32
    beta_sum: np.float32
    batch: int  # tokens drawn together
    refresh: int  # tokens between readings of the topic totals
    max_tiles: int  # before returning to Python, where Ctrl-C is heard


class Board(NamedTuple):
    """What the threads of one sweep share."""

    counters: np.ndarray
    totals: np.ndarray  # weight of each topic at the start of the diagonal
    tile_totals: np.ndarray  # a working copy for each group of documents

    @classmethod
    def empty(cls, n_groups: int, width: int) -> "Board":
        counters = np.zeros(_CLAIMED + n_groups, np.int64)
        return cls(counters, np.zeros(width, np.int64), aligned_zeros(n_groups, width, np.int64))


class Threads:
    """The calling thread and n - 1 more, which end with the `with` block."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads, self._name = n_threads, f"sktopic-{id(self):x}"
        self._pool = ThreadPoolExecutor(n_threads, self._name)

    def __enter__(self) -> "Threads":
        return self

    def __exit__(self, *details: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        for _ in range(1000):  # the pool does not wait for a thread whose start Ctrl-C cut short
            if not any(each.name.startswith(self._name) for each in threading.enumerate()):
                break
            time.sleep(0.001)

    def run(self, jobs: Iterable[Callable[[], Any]]) -> list[Any]:
        """The results of independent jobs."""
        jobs = list(jobs)
        if self.n_threads == 1 or len(jobs) == 1:
            return [job() for job in jobs]
        return list(self._pool.map(lambda job: job(), jobs))

    def sweep(self, board: Board, sample_tiles: Callable[[int], None]) -> None:
        """Call `sample_tiles`, which takes tiles for as long as it likes, until none is left.

        Its argument is the group of documents that the thread should look at first. Threads that
        keep to their own neighbourhoods seldom fetch counts from each other's caches.
        """
        counters, n_groups = board.counters, len(board.tile_totals)
        n_threads, stopped = min(self.n_threads, n_groups), False
        counters[:] = 0

        def work(number: int) -> None:
            nonlocal stopped
            home = number * n_groups // n_threads
            try:
                sample_tiles(home)
                while counters[_OPEN] < n_groups and not stopped:
                    time.sleep(0)
                    sample_tiles(home)
            finally:
                stopped = True

        try:
            others = [self._pool.submit(work, number) for number in range(1, n_threads)]
            work(0)
        finally:
            stopped = True
        for other in others:
            if not other.cancel():
                other.result()


@step
def claim_tile(board: Board, home: int) -> int:
    """A tile's number, or -1 if none is left or none opens soon."""
    n_groups, searched = len(board.tile_totals), -1
    for _ in range(_SPINS):
        diagonal = _read(board.counters, _OPEN)
        if diagonal == n_groups:
            break
        for offset in range(n_groups if diagonal > searched else 0):
            group = (home + offset) % n_groups
            free = _read(board.counters, _CLAIMED + group) == diagonal
            if free and _advance(board.counters, _CLAIMED + group, diagonal):
                for k in range(len(board.totals)):
                    board.tile_totals[group, k] = board.totals[k]
                return group * n_groups + (group + diagonal) % n_groups
        searched = diagonal
    return -1


@step
def finish_tile(board: Board) -> None:
    n_groups = len(board.tile_totals)
    if (_add(board.counters, _FINISHED, 1) + 1) % n_groups == 0:
        for k in range(len(board.totals)):
            before = total = board.totals[k]
            for group in range(n_groups):
                total += board.tile_totals[group, k] - before
            board.totals[k] = total
        _add(board.counters, _OPEN, 1)


_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic  # callers skip the first argument


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    counters = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(counters.data, [values[1]])


@_intrinsic
def _read(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, types.intp), emit


@_intrinsic
def _add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add atomically, and return the value before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _counter(context, builder, signature, values)
        return builder.atomic_rmw("add", address, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), emit


@_intrinsic
def _advance(_: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add one atomically if the counter still holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, old = _counter(context, builder, signature, values), values[2]
        outcome = builder.cmpxchg(address, old, builder.add(old, old.type(1)), "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), emit
