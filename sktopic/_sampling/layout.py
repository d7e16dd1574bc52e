"""Where each token is kept.

Documents and terms are each cut into the same number of groups, which makes a grid of tiles.
Tiles on one diagonal share no document and no term, so threads can sample them at once. The grid
depends on the corpus alone. Within a tile, tokens are dealt so that any WIDTH in a row come from
far-apart places.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .allocating import mapped_zeros
from .compiling import Int, kernel, step
from .emitting import WIDTH
from .entries import Entries, Margins, n_tokens_in, scramble
from .schedule import Threads

EXACT_BELOW = 2**11  # smaller corpora are sampled one token at a time, with nothing stale
_GROUPS_FROM = {0: 1, 2**15: 2, 2**17: 4, 2**19: 8, 2**21: 16, 2**23: 32}  # tokens: groups
SPARE_TOKENS = 3 * WIDTH  # kernels read this far past a tile's end


class Grid(NamedTuple):
    """The groups. A term's row in the count table puts it beside the rest of its group."""

    n_groups: int
    document_groups: np.ndarray
    row_terms: np.ndarray  # the term of each row; absent terms have none
    row_groups: np.ndarray

    @classmethod
    def of(cls, margins: Margins) -> Grid:
        n_tokens = int(margins.document_tokens.sum())
        n_groups = max(groups for least, groups in _GROUPS_FROM.items() if n_tokens >= least)
        middles = np.cumsum(margins.document_tokens) - margins.document_tokens // 2
        document_groups = np.minimum(middles * n_groups // max(n_tokens, 1), n_groups - 1)
        present = np.flatnonzero(margins.term_tokens)
        by_frequency = present[np.argsort(-margins.term_tokens[present], kind="stable")]
        groups = np.empty(len(present), np.uint8)
        _fill_lightest(margins.term_tokens[by_frequency], np.zeros(n_groups, np.int64), groups)
        order = np.argsort(groups, kind="stable")
        return cls(n_groups, document_groups, by_frequency[order], groups[order])


@kernel
def _fill_lightest(sizes: np.ndarray, loads: np.ndarray, groups: np.ndarray) -> None:
    for i in range(len(sizes)):
        lightest = 0
        for group in range(len(loads)):
            if loads[group] < loads[lightest]:
                lightest = group
        groups[i] = lightest
        loads[lightest] += sizes[i]


class Tokens(NamedTuple):
    """Six bytes a token; two more each for many documents, many terms and unequal weights.

    Tile t holds positions tile_starts[t] to tile_starts[t + 1].
    """

    documents: np.ndarray
    terms: np.ndarray  # as rows of the count table
    topics: np.ndarray
    weights: np.ndarray  # in fixed point
    weight_mask: np.uint64  # of a position; 0 if all tokens share the first weight
    tile_starts: np.ndarray

    @classmethod
    def deal(
        cls, entries: Entries, grid: Grid, margins: Margins, unit: int, threads: Threads
    ) -> Tokens:
        """Spell out the entries; `unit` is the weight of a whole token."""
        n_terms = len(margins.term_tokens)
        rows, groups = np.zeros(n_terms, np.uint32), np.zeros(n_terms, np.uint8)
        rows[grid.row_terms] = np.arange(len(grid.row_terms))
        groups[grid.row_terms] = grid.row_groups
        n_groups = grid.n_groups
        spans = list(pairwise(np.searchsorted(grid.document_groups, np.arange(n_groups + 1))))

        def measure(span: tuple[int, int]) -> np.ndarray:
            _measure_tiles(entries, span, groups, sizes := np.zeros(n_groups, np.int64))
            return sizes

        sizes = np.concatenate(threads.run(partial(measure, span) for span in spans))
        starts = np.r_[0, np.cumsum(sizes)]
        size, whole = starts[-1] + SPARE_TOKENS, margins.whole
        documents, terms = (
            mapped_zeros(size, np.uint16 if n_values <= 2**16 else np.uint32)
            for n_values in (len(grid.document_groups), len(grid.row_terms))
        )
        topics = mapped_zeros(size, np.uint16)
        weights, mask = mapped_zeros(1 if whole else size, np.uint16), 0 if whole else 2**63 - 1
        tokens = cls(documents, terms, topics, weights, np.uint64(mask), starts)

        def fill(group: int) -> None:
            own = tokens._replace(tile_starts=starts[group * n_groups :])
            _deal(entries, spans[group], groups, rows, unit, np.zeros((n_groups, 4), np.int64), own)

        threads.run(partial(fill, group) for group in range(n_groups))
        return tokens

    def sort_tiles(self, by: np.ndarray, threads: Threads) -> None:
        """Put each tile in the order of `documents` or of `terms`."""

        def sort(start: int, stop: int) -> None:
            keys = by[start:stop].astype(np.int64) << 32 | np.arange(stop - start)
            order = np.sort(keys) & 0xFFFFFFFF  # several times faster than a stable argsort
            for field in self.documents, self.terms, *([self.weights] if self.weight_mask else []):
                field[start:stop] = field[start:stop][order]

        threads.run(partial(sort, *tile) for tile in pairwise(self.tile_starts))


@step
def weight_of(tokens: Tokens, position: Int) -> np.int32:
    return np.int32(tokens.weights[np.uint64(position) & tokens.weight_mask])


@kernel
def _measure_tiles(
    entries: Entries, documents: tuple[int, int], term_groups: np.ndarray, sizes: np.ndarray
) -> None:
    starts, terms, values = entries
    for i in range(np.uint64(starts[documents[0]]), np.uint64(starts[documents[1]])):
        sizes[term_groups[np.uint32(terms[i])]] += n_tokens_in(values[i])


@kernel
def _deal(
    entries: Entries,
    documents: tuple[int, int],
    term_groups: np.ndarray,
    term_rows: np.ndarray,
    unit: int,
    cursors: np.ndarray,
    tokens: Tokens,
) -> None:
    """Fill the tiles of one group of documents, each lane after lane, then its remainder.

    A lane starts at a hashed batch and wraps around, or the copies of a repeated document would
    always be drawn together and never see each other.
    """
    starts, terms, values = entries
    for document in range(documents[0], documents[1]):
        for i in range(np.uint64(starts[document]), np.uint64(starts[document + 1])):
            term, n_tokens = np.uint32(terms[i]), n_tokens_in(values[i])
            tile = np.uint64(term_groups[term])
            weight = min(max(int(values[i] * unit / n_tokens + 0.5), 1), unit)
            start = tokens.tile_starts[tile]
            n_batches = (tokens.tile_starts[tile + np.uint64(1)] - start) // WIDTH
            n_lanes, left, batch = cursors[tile, 0], cursors[tile, 1], cursors[tile, 2]
            for _ in range(n_tokens):
                if left == 0 and n_lanes < WIDTH and n_batches:
                    batch = np.int64(scramble(np.uint64(start + n_lanes)) % np.uint64(n_batches))
                    n_lanes, left = n_lanes + 1, n_batches
                if left:
                    position = np.uint64(start + batch * WIDTH + n_lanes - 1)
                    left, batch = left - 1, batch + 1 if batch + 1 < n_batches else 0
                else:
                    position = np.uint64(start + n_batches * WIDTH + cursors[tile, 3])
                    cursors[tile, 3] += 1
                tokens.documents[position] = document
                tokens.terms[position] = term_rows[term]
                tokens.weights[position & tokens.weight_mask] = weight
            cursors[tile, 0], cursors[tile, 1], cursors[tile, 2] = n_lanes, left, batch
