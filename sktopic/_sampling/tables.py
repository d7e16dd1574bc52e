"""Tables of counts by topic, in fixed point, and the summaries that are read from them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .allocating import mapped_zeros, padded
from .compiling import Int, kernel, step
from .emitting import WIDTH
from .lanes import bits_less, load, lowest_bit, splat, store
from .schedule import Threads

# Counts that share a float32's exponent and first four binary digits are tallied together, at
# their mean. Whole numbers up to 32 stay apart.
_DROPPED_BITS, _BITS_OF_ONE, _N_BUCKETS = 19, 127 << 23, 64 << 4
_CELLS_PER_JOB = 2**19


class Table(NamedTuple):
    """Row r is counts[starts[r] : starts[r + 1]], a whole number of vectors.

    A dense table has a cell for each topic. In a listed one, `topics` names each cell's topic.
    """

    counts: np.ndarray
    starts: np.ndarray
    topics: np.ndarray | None

    @classmethod
    def dense(cls, n_rows: int, n_topics: int, dtype: DTypeLike = np.int32) -> Table:
        width = padded(n_topics)
        return cls(mapped_zeros(n_rows * width, dtype), np.arange(n_rows + 1) * width, None)

    @classmethod
    def listed(cls, row_tokens: np.ndarray, n_topics: int, dtype: DTypeLike) -> Table:
        """Room for as many topics as a row has tokens, and for one that is being moved."""
        starts = np.r_[0, np.cumsum((np.minimum(row_tokens, n_topics) // WIDTH + 1) * WIDTH)]
        return cls(mapped_zeros(starts[-1], dtype), starts, mapped_zeros(starts[-1], np.uint16))

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def matrix(self) -> np.ndarray:
        """A dense table's cells, as a view."""
        return self.counts.reshape(self.n_rows, -1)

    def merged(self, labels: np.ndarray) -> Table:
        """A dense table with topic k added to topic labels[k]. It takes over this one's memory."""
        width = padded(int(labels.max()) + 1)
        _merge_columns(self.matrix, labels, np.zeros(width, np.int32), self.counts)
        return Table(self.counts[: self.n_rows * width], np.arange(self.n_rows + 1) * width, None)

    def add_to(
        self, sums: np.ndarray, factor: float, threads: Threads, rows: np.ndarray | None = None
    ) -> None:
        """Add `factor` times the first rows to a padded float32 array, or to its `rows`."""
        rows = np.arange(len(sums)) if rows is None else rows
        size, rest = rows_per_job(sums), (self.topics, np.float32(factor), sums)
        threads.run(
            partial(_add_to, self.counts, self.starts[first:], *rest, rows[first : first + size])
            for first in range(0, len(rows), size)
        )


def rows_per_job(table: np.ndarray) -> int:
    """Enough to be worth handing to another thread."""
    return 1 + _CELLS_PER_JOB // int(table.shape[1])


@kernel
def _merge_columns(old: np.ndarray, labels: np.ndarray, row: np.ndarray, new: np.ndarray) -> None:
    for i in range(len(old)):
        for k in range(len(labels)):
            row[labels[k]] += old[i, k]
        for k in range(len(row)):
            new[np.uint64(i * len(row) + k)], row[k] = row[k], 0


@kernel
def _add_to(
    counts: np.ndarray,
    starts: np.ndarray,
    topics: np.ndarray | None,
    factor: np.float32,
    sums: np.ndarray,
    rows: np.ndarray,
) -> None:
    for row in range(len(rows)):
        start, target = starts[row], sums[rows[row]]
        if topics is None:
            for k in range(0, len(target), WIDTH):
                store(target, k, load(target, k) + load(counts, start + k) * splat(factor))
        else:
            for i in range(start, starts[row + 1]):
                if counts[i] == 0:  # lists have no gaps
                    break
                target[topics[i]] += np.float32(counts[i]) * factor


class Groups(NamedTuple):
    """Rows that share a prior: group g is members[starts[g] : starts[g + 1]]."""

    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def single(cls, n_rows: int) -> Groups:
        return cls(np.array([0, n_rows], np.int64), np.arange(n_rows, dtype=np.int64))

    @classmethod
    def of(cls, labels: np.ndarray, n_groups: int) -> Groups:
        sizes = np.bincount(labels, minlength=n_groups)
        return cls(np.r_[0, np.cumsum(sizes)], np.argsort(labels, kind="stable"))


class Tally(NamedTuple):
    """How often each non-zero count occurs, by group and topic: all that priors are learnt from.

    Group g has cells starts[g] to starts[g + 1]. Topic number K stands for the sum of a row.
    """

    starts: np.ndarray
    topics: np.ndarray
    values: np.ndarray
    repeats: np.ndarray

    @classmethod
    def of(cls, table: Table, groups: Groups, n_topics: int, unit: int) -> Tally:
        slots = np.zeros(_N_BUCKETS * (n_topics + 1), np.uint32)
        one_group = len(groups.starts) == 2
        size = 1 + (len(slots) if one_group else np.count_nonzero(table.counts) + table.n_rows)
        topics, repeats = np.empty(size, np.uint32), np.empty(size, np.uint32)
        starts, sums = np.empty_like(groups.starts), np.empty(size)
        _tally(*table, groups, n_topics, slots, cls(starts, topics, sums, repeats))
        used = slice(1, starts[-1])
        values = sums[used] / repeats[used] / unit
        return cls(starts - 1, topics[used].copy(), values, repeats[used].copy())


@kernel
def _tally(
    counts: np.ndarray,
    starts: np.ndarray,
    topics: np.ndarray | None,
    groups: Groups,
    n_topics: int,
    slots: np.ndarray,
    cells: Tally,
) -> None:
    """`slots` finds a bucket's cell; one from before the group's first is out of date."""
    n_cells = np.int64(1)
    for group in range(len(groups.starts) - 1):
        first = cells.starts[group] = n_cells
        for member in range(groups.starts[group], groups.starts[group + 1]):
            row, total = groups.members[member], np.int64(0)
            start, stop = starts[row], starts[row + 1]
            for block in range(start, stop, 4 * WIDTH):
                present = 0
                for at in range(block, min(block + 4 * WIDTH, stop), WIDTH):
                    present |= bits_less(splat(0), load(counts, at)) << (at - block)
                while present:
                    i = np.uint64(block + lowest_bit(present))
                    present &= present - 1
                    topic = np.int64(i) - start if topics is None else np.int64(topics[i])
                    count = np.int64(counts[i])
                    total += count
                    n_cells = _record(cells, slots, first, n_cells, topic, n_topics, count)
            if total:
                n_cells = _record(cells, slots, first, n_cells, np.int64(n_topics), n_topics, total)
    cells.starts[-1] = n_cells


@step
def _record(
    cells: Tally,
    slots: np.ndarray,
    first: Int,
    n_cells: np.int64,
    topic: Int,
    n_topics: int,
    count: Int,
) -> np.int64:
    bucket = (np.float32(count).view(np.int32) - _BITS_OF_ONE) >> _DROPPED_BITS
    key = np.uint64(bucket * (n_topics + 1) + topic)
    if slots[key] < first:
        slots[key] = n_cells
        cells.topics[n_cells], cells.values[n_cells], cells.repeats[n_cells] = topic, 0, 0
        n_cells += 1
    cells.values[slots[key]] += count
    cells.repeats[slots[key]] += 1
    return n_cells
