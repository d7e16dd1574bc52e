"""How threads share a sweep without changing its result.

Threads claim the tiles of the open diagonals. Whoever finishes a diagonal's last tile adds up its
changes to the topic totals and closes it, which opens another. A tile sees the changes of its own
group of documents, and of the diagonals that had to close before its own opened: never those that
merely happen to be ready. No thread waits while it holds a tile, so any number of them, or one
alone, completes the sweep.
"""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types
from numba.extending import intrinsic

from .allocating import aligned_zeros
from .compiling import step

# Counters, on cache lines of their own: diagonals closed, tiles finished on each open diagonal, and
# for each group of documents, its tiles claimed plus its tiles finished.
_CLOSED, _FINISHED, _STATES = 0, 16, 32
# With a second diagonal open, a slow tile of the first holds up only two of its tiles.
_TWO_OPEN_FROM = 8  # groups; with fewer, tiles would miss half a sweep's changes
_SPINS = 2**14  # tens of microseconds; then the core is offered to whoever holds us up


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
    totals: np.ndarray  # weight of each topic after the closed diagonals
    tile_totals: np.ndarray  # a working copy for each group of documents
    changes: np.ndarray  # to the totals, for each open diagonal: every group's, then their sum

    @classmethod
    def empty(cls, n_groups: int, width: int) -> Board:
        counters = np.zeros(_STATES + n_groups, np.int64)
        n_open = 2 if n_groups >= _TWO_OPEN_FROM else 1
        changes = aligned_zeros(n_open * (n_groups + 1), width, np.int64).reshape(n_open, -1, width)
        totals = np.zeros(width, np.int64), aligned_zeros(n_groups, width, np.int64)
        return cls(counters, *totals, changes)


class Threads:
    """The calling thread and n - 1 more, which end with the `with` block."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads, self._name = n_threads, f"sktopic-{id(self):x}"
        self._pool = ThreadPoolExecutor(max(n_threads - 1, 1), self._name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        for _ in range(1000):  # the pool does not wait for a thread whose start Ctrl-C cut short
            if not any(each.name.startswith(self._name) for each in threading.enumerate()):
                break
            time.sleep(0.001)

    def run(self, jobs: Iterable[Callable[[], Any]]) -> list[Any]:
        """The results of independent jobs. This thread does the first, and any not yet taken."""
        jobs = list(jobs)
        offered = range(1, len(jobs) if self.n_threads > 1 else 0)
        others = {i: self._pool.submit(jobs[i]) for i in offered}
        own = {i: job() for i, job in enumerate(jobs) if i not in others or others[i].cancel()}
        return [own[i] if i in own else others[i].result() for i in range(len(jobs))]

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
                while counters[_CLOSED] < n_groups and not stopped:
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
    counters, n_groups = board.counters, len(board.tile_totals)
    for _ in range(_SPINS // n_groups):
        oldest = _read(counters, _CLOSED)
        if oldest == n_groups:
            break
        for diagonal in range(oldest, min(oldest + len(board.changes), n_groups)):
            for turn in range(home, home + n_groups):
                group, state = turn % n_groups, 2 * diagonal
                if (  # the next group is the last to have had these terms
                    _read(counters, _STATES + group) == state
                    and _read(counters, _STATES + (group + 1) % n_groups) >= state
                    and _advance(counters, _STATES + group, state)
                ):
                    _catch_up(board, group, diagonal)
                    return group * n_groups + (group + diagonal) % n_groups
    return -1


@step
def _catch_up(board: Board, group: int, diagonal: int) -> None:
    """Add the other groups' changes on the diagonal that had to close before this one opened."""
    changes, own = board.changes[diagonal % len(board.changes)], board.tile_totals[group]
    for k in range(len(own)):
        if diagonal == 0:
            own[k] = board.totals[k]
        elif diagonal >= len(board.changes):
            own[k] += changes[-1, k] - changes[group, k]
        changes[group, k] = -own[k]


@step
def finish_tile(board: Board, tile: int) -> None:
    n_groups = len(board.tile_totals)
    group = tile // n_groups
    slot = (tile - group) % n_groups % len(board.changes)
    changes = board.changes[slot]
    for k in range(len(board.totals)):
        changes[group, k] += board.tile_totals[group, k]
    if (_add(board.counters, _FINISHED + slot, 1) + 1) % n_groups == 0:
        for k in range(len(board.totals)):
            total = 0
            for each in range(n_groups):
                total += changes[each, k]
            changes[-1, k] = total
            board.totals[k] += total
        _add(board.counters, _CLOSED, 1)
    _add(board.counters, _STATES + group, 1)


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
