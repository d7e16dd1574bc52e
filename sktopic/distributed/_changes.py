"""Changes to a table of counts, packed to travel."""

from typing import NamedTuple

import numpy as np

from sktopic._sampling.compiling import frozen, kernel


class Changes(NamedTuple):
    """The cells that changed, in the narrowest integers that hold them."""

    gaps: np.ndarray  # from one cell to the next
    amounts: np.ndarray
    shift: int  # low bits that are zero in every amount: all of the unit's, for whole tokens

    @classmethod
    def take(cls, cells: np.ndarray) -> Changes:
        """Pack the non-zero cells of a flat int32 table, and leave it zero."""
        gaps, amounts = np.empty(len(cells), np.uint32), np.empty(len(cells), np.int32)
        size = _take(cells, gaps, amounts)
        gaps, amounts = gaps[:size], amounts[:size]
        bits = int(np.bitwise_or.reduce(amounts)) or 1
        shift = (bits & -bits).bit_length() - 1
        amounts >>= shift
        signed = np.min_scalar_type(-1 - int(abs(amounts).max(initial=0)))
        unsigned = np.min_scalar_type(gaps.max(initial=0))
        return cls(gaps.astype(unsigned), amounts.astype(signed), shift)

    def add_to(self, cells: np.ndarray) -> None:
        _add(frozen(self.gaps, np.uint32), frozen(self.amounts, np.int32), self.shift, cells)

    @property
    def nbytes(self) -> int:
        return self.gaps.nbytes + self.amounts.nbytes


@kernel
def _take(cells: np.ndarray, gaps: np.ndarray, amounts: np.ndarray) -> int:
    size = np.uint64(0)
    for i in range(len(cells)):  # no branch, since it could not be predicted
        gaps[size], amounts[size] = i, cells[i]
        size += np.uint64(cells[i] != 0)
        cells[i] = 0
    for i in range(np.int64(size) - 1, 0, -1):
        gaps[i] -= gaps[i - 1]
    return np.int64(size)  # type: ignore[return-value]


@kernel
def _add(gaps: np.ndarray, amounts: np.ndarray, shift: int, cells: np.ndarray) -> None:
    cell = np.uint64(0)
    for i in range(len(gaps)):
        cell += gaps[i]
        cells[cell] += amounts[i] << shift


@kernel
def add_differences(
    part: np.ndarray, table: np.ndarray, rows: np.ndarray, differences: np.ndarray
) -> None:
    """differences[rows] += part - table[rows], without a copy."""
    for i in range(len(rows)):
        new, old, difference = part[i], table[rows[i]], differences[rows[i]]
        for k in range(len(new)):
            difference[k] += new[k] - old[k]
