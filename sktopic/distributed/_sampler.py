"""Chains on many workers that act as one (Newman et al. 2009)."""

import logging
from collections.abc import Mapping

import numpy as np

from sktopic._sampling.chain import Counts
from sktopic._sampling.schedule import Threads
from sktopic._sampling.sums import zero_sums
from sktopic._sampling.tables import Groups, Table, Tally
from sktopic.distributed._block import Block, first_rows
from sktopic.distributed._changes import Changes
from sktopic.distributed._hosts import Hosts

_logger = logging.getLogger("sktopic.distributed")


class ClusterSampler:
    """The counts of terms and named authors. After each sweep they take in every block's changes.

    `prior_rows` gives each block its rows of the priors.
    """

    def __init__(
        self,
        hosts: Hosts,
        prior_rows: Mapping[int, np.ndarray],
        n_topics: int,
        n_terms: int,
        n_authors: int,
        unit: int,
    ) -> None:
        self.n_terms, self.n_authors, self.unit = n_terms, n_authors, unit
        self._hosts, self._prior_rows, self._sent_priors = hosts, prior_rows, np.empty(0)
        self._adopt(Table.dense(n_terms + n_authors, n_topics), n_topics)
        list(hosts.call("begin", self._table.n_rows, n_topics, unit))

    def _adopt(self, table: Table, n_topics: int) -> None:
        """Take these counts, all of which are news to the hosts."""
        self._table, self.n_topics = table, n_topics
        self.term_table = first_rows(table, self.n_terms)
        authors = table.matrix[self.n_terms :].ravel()
        self._authors = Table(authors, table.starts[: self.n_authors + 1], None)
        self._totals = self.term_table.matrix.sum(axis=0, dtype=np.int64)
        self._unsent = table.matrix.copy()
        self._news = Changes.take(self._unsent.ravel())

    def sweep(self, priors: np.ndarray, beta: float, seed: int, threads: Threads) -> None:
        stale = not np.array_equal(priors, self._sent_priors)
        if stale:
            self._sent_priors = priors.copy()
        rows, totals = self._prior_rows, self._totals.copy()
        tables = [{n: priors[rows[n]] for n in share if stale} for share in self._hosts.shares]
        arguments = [(self._news, totals, own, beta, seed) for own in tables]
        sent, received = self._news.nbytes * len(tables), 0
        for changes, moved in self._hosts.call_with("sweep", arguments):
            changes.add_to(self._unsent.ravel())
            self._totals += moved
            received += changes.nbytes
        _logger.debug("Changes to counts: %d bytes sent, %d received", sent, received)
        self._news = Changes.take(self._unsent.ravel())
        self._news.add_to(self._table.counts)

    def add_counts(self, counts: Counts) -> None:
        rows = counts.terms if counts.authors is None else np.r_[counts.terms, counts.authors]
        cells = np.rint(rows * self.unit).astype(np.int32)
        self._totals[: self.n_topics] += cells[: self.n_terms].sum(axis=0, dtype=np.int64)
        self._table.matrix[:, : self.n_topics] += cells
        self._unsent[:, : self.n_topics] += cells
        self._news.add_to(self._unsent.ravel())
        self._news = Changes.take(self._unsent.ravel())

    def merge_topics(self, labels: np.ndarray) -> None:
        self._adopt(self._table.merged(labels), int(labels.max()) + 1)
        list(self._hosts.call("merge_topics", labels))

    def tally_owners(self) -> Tally:
        blocks = self._hosts.each(Block.tally)
        tallies, rows = list(blocks.values()), [self._prior_rows[number] for number in blocks]
        if self.n_authors:
            tallies, rows = [*tallies, self._tally(self._authors)], [*rows, rows[0]]
        return _joined(tallies, rows, len(self._sent_priors))

    def tally_terms(self) -> Tally:
        return self._tally(self.term_table)

    def _tally(self, table: Table) -> Tally:
        return Tally.of(table, Groups.single(table.n_rows), self.n_topics, self.unit)

    def new_sums(self) -> Counts:
        authors = zero_sums(self.n_authors, self.n_topics) if self.n_authors else None
        return Counts(zero_sums(self.n_terms, self.n_topics), authors)

    def add_to(self, sums: Counts, factor: float, threads: Threads) -> None:
        self.term_table.add_to(sums.terms, factor / self.unit, threads)
        if sums.authors is not None:
            self._authors.add_to(sums.authors, factor / self.unit, threads)

    @property
    def term_weights(self) -> np.ndarray:
        return self.term_table.matrix.sum(axis=1, dtype=np.int64) / self.unit


def _joined(tallies: list[Tally], rows: list[np.ndarray], n_groups: int) -> Tally:
    """One tally from several, whose groups are the given rows of the priors."""
    sizes = np.concatenate([np.diff(tally.starts) for tally in tallies])
    cells = Groups.of(np.repeat(np.concatenate(rows), sizes), n_groups)
    _, *columns = zip(*tallies, strict=True)
    return Tally(cells.starts, *(np.concatenate(column)[cells.members] for column in columns))
