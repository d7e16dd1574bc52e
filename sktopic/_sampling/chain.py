"""The state of one Gibbs chain: every token's topic, and the counts that follow from them."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from . import dense
from . import sparse as sparse_kernel
from .allocating import padded, padded_table
from .authorship import Authorship, reconcile
from .emitting import WIDTH
from .entries import Entries, Margins
from .layout import EXACT_BELOW, Grid, Tokens
from .schedule import Board, Sweep, Threads
from .sums import zero_sums
from .tables import Groups, Table, Tally

_CELLS_PER_CALL = 2**28  # tokens x topics: a fraction of a second


class Counts(NamedTuple):
    """Weights by topic, in tokens: terms x topics, and authors x topics if there are authors."""

    terms: np.ndarray
    authors: np.ndarray | None = None

    def times(self, factor: float) -> Counts:
        return Counts(self.terms * factor, None if self.authors is None else self.authors * factor)


def choose_unit(heaviest_row: float) -> int:
    """A whole token's weight in fixed point: as fine as uint16 weights and int32 cells allow."""
    return 2 ** int(min(15, np.log2((2**31 - 2**10) / max(heaviest_row, 1))))


def heaviest_row(margins: Margins, bylines: csr_array | None) -> int:
    """The most tokens that one row of a count table can get."""
    return max(_heaviest_rows(margins, bylines))


def _heaviest_rows(margins: Margins, bylines: csr_array | None) -> tuple[int, int]:
    """The same for the documents or authors, and for the terms."""
    owned = margins.document_tokens if bylines is None else margins.document_tokens @ bylines
    return owned.max(), margins.term_tokens.max()


class Chain:
    """Tokens and their counts. The first sweep places them.

    `prior_rows` gives each document its row of the priors; without it all share one.
    `bylines` is documents x authors, with no empty row; the authors then own the counts.
    A `sparse` chain lists the topics in one table; it takes no bylines, outside counts or merging.
    A `narrow` one takes no outside counts, and has 16-bit cells in a table whose rows fit them.
    """

    def __init__(
        self,
        entries: Entries,
        margins: Margins,
        n_topics: int,
        unit: int,
        threads: Threads,
        *,
        prior_rows: np.ndarray | None = None,
        bylines: csr_array | None = None,
        sparse: bool = False,
        narrow: bool = False,
    ) -> None:
        self.n_topics, self.n_terms, self.unit = n_topics, len(margins.term_tokens), unit
        self.n_tokens = int(margins.document_tokens.sum())
        self.grid = Grid.of(margins)
        self.tokens = Tokens.deal(entries, self.grid, margins, unit, threads)
        self.board = Board.empty(self.grid.n_groups, padded(n_topics))
        self.placed = False
        self.authors = None
        self._tile_rows = 1 + int(np.diff(self.tokens.tile_starts).max())  # read by the largest
        self.n_owners = n_rows = len(margins.document_tokens)
        if bylines is not None:
            self.authors = Authorship.of(
                bylines, self.grid.document_groups, len(self.tokens.topics)
            )
            self._tile_rows *= int(np.diff(bylines.indptr).max())
            self.n_owners, n_rows = bylines.shape[1], len(self.authors.totals)
        self.prior_rows, self.groups = None, Groups.single(self.n_owners)
        if prior_rows is not None:
            self.prior_rows = prior_rows.astype(np.uint32)
            self.groups = Groups.of(prior_rows, prior_rows.max() + 1)
        self._priors, self._scaled_priors = np.empty(0), np.empty(0)
        owner_cell, term_cell = (
            np.uint16 if narrow and most * unit < 2**16 else np.int32
            for most in _heaviest_rows(margins, bylines)
        )
        by_term = sparse_kernel.terms_are_outer(
            self.n_tokens / n_rows, self.grid.n_groups, prior_rows
        )
        self.owner_table = (
            Table.listed(margins.document_tokens, n_topics, owner_cell)
            if sparse and by_term
            else Table.dense(n_rows, n_topics, owner_cell)
        )
        self.term_table = (
            Table.listed(margins.term_tokens[self.row_terms], n_topics, term_cell)
            if sparse and not by_term
            else Table.dense(len(self.row_terms), n_topics, term_cell)
        )
        sides = self.tokens, self.owner_table, self.term_table, self.prior_rows
        self._axes = sparse_kernel.Axes(*sides, threads) if sparse else None
        self._batch = 1 if self.n_tokens < EXACT_BELOW else WIDTH
        self._refresh = self._batch if self.grid.n_groups == 1 else 16 * self._batch
        self._scratch = self._new_scratch()

    def _new_scratch(self) -> dict[int, Any]:
        """For each thread, by its home, made when first asked for."""
        if self._axes is None:
            return defaultdict(partial(dense.Work.of, padded(self.n_topics)))
        return defaultdict(partial(sparse_kernel.Work.of, padded(self.n_topics), self._refresh))

    def sweep(self, priors: np.ndarray, beta: float, seed: int, threads: Threads) -> None:
        """Redraw every token. `priors` has a row for each group of documents, and is not changed
        in place between sweeps."""
        if priors is not self._priors:
            self._priors, self._scaled_priors = priors, padded_table(priors * self.unit).ravel()
        sweep = Sweep(
            seed=np.uint64(seed),
            placed=self.placed,
            n_topics=self.n_topics,
            document_priors=self._scaled_priors,
            beta=np.float32(beta * self.unit),
            beta_sum=np.float32(beta * self.unit * self.n_terms),
            batch=self._batch,
            refresh=self._refresh,
            max_tiles=1 + _CELLS_PER_CALL // (self._tile_rows * padded(self.n_topics)),
        )
        if self.authors is not None:
            self.authors.inverses[:] = 1 / (self.authors.totals + priors.sum() * self.unit)
        shared = sweep, self.board, self.tokens
        if self._axes is None:
            tables = self.owner_table.counts, self.term_table.counts
            work = partial(dense.sample_tiles, *shared, *tables, self.prior_rows, self.authors)
        else:
            work = partial(sparse_kernel.sample_tiles, *shared, *self._axes.of(sweep))
        threads.sweep(self.board, lambda home: work(self._scratch[home], home))
        self.placed = True
        if self.authors is not None:
            reconcile(self.authors, self.owner_table.matrix, threads)

    def merge_topics(self, labels: np.ndarray) -> None:
        """Make topic k part of topic labels[k]."""
        totals, self.n_topics = self.board.totals[: len(labels)], int(labels.max()) + 1
        self.board = Board.empty(self.grid.n_groups, padded(self.n_topics))
        np.add.at(self.board.totals, labels, totals)
        for tile in np.split(self.tokens.topics, self.tokens.tile_starts):  # no copy of them all
            tile[:] = labels[tile]
        self.owner_table = self.owner_table.merged(labels)
        self.term_table = self.term_table.merged(labels)
        self._scratch = self._new_scratch()

    def add_counts(self, counts: Counts) -> None:
        """Add tokens that are held elsewhere, and that this chain does not redraw."""
        cells = np.rint(counts.terms * self.unit).astype(np.int32)
        self.term_table.matrix[:, : self.n_topics] += cells[self.grid.row_terms]
        self.board.totals[: self.n_topics] += cells.sum(axis=0, dtype=np.int64)
        if self.authors is not None and counts.authors is not None:
            cells = np.rint(counts.authors * self.unit).astype(np.int32)
            cells = np.r_[cells, cells[self.authors.copied]]
            self.owner_table.matrix[:, : self.n_topics] += cells
            self.authors.totals[:] += cells.sum(axis=1, dtype=np.int64)

    def tally_owners(self) -> Tally:
        """The counts of the documents, or of the authors."""
        return Tally.of(self.owner_table, self.groups, self.n_topics, self.unit)

    def tally_terms(self) -> Tally:
        table = self.term_table
        return Tally.of(table, Groups.single(table.n_rows), self.n_topics, self.unit)

    def new_sums(self) -> Counts:
        """Padded zeros for `add_to`."""
        authors = None if self.authors is None else zero_sums(self.n_owners, self.n_topics)
        return Counts(zero_sums(self.n_terms, self.n_topics), authors)

    def add_to(self, sums: Counts, factor: float, threads: Threads) -> None:
        self.term_table.add_to(sums.terms, factor / self.unit, threads, self.row_terms)
        if sums.authors is not None:
            self.owner_table.add_to(sums.authors, factor / self.unit, threads)

    @property
    def row_terms(self) -> np.ndarray:
        return self.grid.row_terms
