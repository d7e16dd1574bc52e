"""One block of documents on a worker, from its corpus to its chain."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sktopic import _limits
from sktopic._author_topic import _with_anonymous_authors
from sktopic._authors import Name, encode_authors
from sktopic._base import SampledTopicModel
from sktopic._corpus import Corpus
from sktopic._metadata import MetadataEncoding
from sktopic._sampling.chain import Chain, heaviest_row
from sktopic._sampling.entries import Entries, Margins
from sktopic._sampling.regression import distinct_rows
from sktopic._sampling.schedule import Threads
from sktopic._sampling.tables import Groups, Table, Tally
from sktopic.distributed._changes import add_differences


class Shared(NamedTuple):
    """The counts of the whole corpus, or changes to them."""

    table: np.ndarray  # padded; a row for each term, then one for each named author
    totals: np.ndarray  # of each topic


class Block:
    """Documents that are sampled against everybody's counts as the last sweep left them."""

    def __init__(self, corpus: Corpus, model: SampledTopicModel, scale: float) -> None:
        self.corpus = model._check_input(corpus, reset=False)
        dtm = self.corpus.dtm
        _limits.check_tables(model.n_components, documents=dtm.shape[0])
        _limits.check_block(float(dtm.data.sum(dtype=np.float64)) * scale)
        self.entries = Entries.of(dtm, scale)
        self.margins = Margins.of(self.entries, dtm.shape[1])
        _limits.check_block(self.margins.term_tokens.sum())
        self.bylines: csr_array | None = None
        self.author_rows = np.empty(0, np.int64)  # in the shared table
        self.prior_rows: np.ndarray | None = None

    def list_authors(self, known: list[Name]) -> list[Name]:
        assert self.corpus.authors is not None
        return encode_authors(self.corpus.authors, known, growing=True)[0][len(known) :]

    def encode_authors(self, names: np.ndarray) -> None:
        """Number the block's named authors first. Anonymous ones follow, and are not shared."""
        assert self.corpus.authors is not None
        bylines = encode_authors(self.corpus.authors, names)[1]
        _limits.check_bylines(bylines)
        named = np.unique(bylines.indices).astype(np.int64)
        self.bylines = _with_anonymous_authors(bylines[:, named])
        self.author_rows = self.corpus.shape[1] + named

    def describe_metadata(self, like: MetadataEncoding | None) -> MetadataEncoding:
        return MetadataEncoding.describe(self.corpus, like)

    def encode_metadata(self, encoding: MetadataEncoding) -> tuple[csr_array, np.ndarray]:
        """The distinct rows of features, and how many documents have each."""
        design, self.prior_rows = distinct_rows(encoding.encode(self.corpus))
        return design, np.bincount(self.prior_rows)

    def add_tokens(self, row_tokens: np.ndarray) -> int:
        """Add the most tokens that each shared row can get; return the most for any own row."""
        row_tokens[: self.corpus.shape[1]] += self.margins.term_tokens
        if self.bylines is not None:
            signed = self.margins.document_tokens @ self.bylines
            row_tokens[self.author_rows] += signed[: len(self.author_rows)]
        return heaviest_row(self.margins, self.bylines)

    def begin(self, n_topics: int, unit: int, scratch: Table, threads: Threads) -> None:
        """Spell out the tokens. The blocks of a worker take turns to hold terms in `scratch`."""
        self.chain = chain = Chain(
            self.entries,
            self.margins,
            n_topics,
            unit,
            threads,
            prior_rows=self.prior_rows,
            bylines=self.bylines,
            sparse=False,
        )
        chain.term_table = first_rows(scratch, len(chain.row_terms))
        if chain.authors is not None:
            anonymous = np.arange(len(self.author_rows), chain.n_owners)
            chain.groups = Groups(np.array([0, len(anonymous)]), anonymous)
        del self.corpus, self.entries, self.margins, self.bylines, self.prior_rows

    def sweep(
        self,
        counts: Shared,
        changes: Shared,
        priors: np.ndarray,
        beta: float,
        seed: int,
        threads: Threads,
    ) -> None:
        """Redraw every token against `counts`, and add what moved to `changes`."""
        chain = self.chain
        terms, owners = chain.term_table.matrix, chain.owner_table.matrix
        # With the default mode, numpy would fill a buffer first.
        counts.table.take(chain.row_terms, axis=0, out=terms, mode="clip")
        chain.board.totals[:] = counts.totals
        if chain.authors is not None:
            named = counts.table[self.author_rows]
            owners[: len(named)], owners[chain.n_owners :] = named, named[chain.authors.copied]
            owners.sum(axis=1, out=chain.authors.totals)
        chain.sweep(priors, beta, seed, threads)
        add_differences(terms, counts.table, chain.row_terms, changes.table)
        add_differences(owners, counts.table, self.author_rows, changes.table)
        changes.totals[:] += chain.board.totals - counts.totals

    def tally(self) -> Tally:
        """The counts that no other block has: of documents, or of anonymous authors."""
        return self.chain.tally_owners()


def first_rows(table: Table, n_rows: int) -> Table:
    """A view of the top of a dense table."""
    return Table(table.counts[: table.starts[n_rows]], table.starts[: n_rows + 1], None)
