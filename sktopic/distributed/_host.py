"""The Dask actor that keeps one worker's blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import get_worker

from sktopic._base import SampledTopicModel
from sktopic._corpus import Corpus
from sktopic._sampling.schedule import Threads
from sktopic._sampling.tables import Table
from sktopic.distributed._block import Block, Shared
from sktopic.distributed._changes import Changes
from sktopic.distributed._input import in_block


class Host:
    """Blocks by number, and a copy of the shared counts.

    What a host adds up over its blocks is whole numbers, so it cannot matter which blocks it has.
    """

    def __init__(self, corpora: dict[int, Corpus], model: SampledTopicModel, scale: float) -> None:
        self.blocks = _each(corpora, Block, model, scale)
        self.n_terms = model.n_features_in_
        self.priors: dict[int, np.ndarray] = {}
        self.n_threads = get_worker().state.nthreads

    def each(self, method: Callable[..., Any], *arguments: Any) -> dict[int, Any]:
        return _each(self.blocks, method, *arguments)

    def count_tokens(self, n_rows: int) -> tuple[np.ndarray, int]:
        """The most tokens that each shared row can get here, and the most for any other row."""
        row_tokens = np.zeros(n_rows, np.int64)
        return row_tokens, max(block.add_tokens(row_tokens) for block in self.blocks.values())

    def begin(self, n_rows: int, n_topics: int, unit: int) -> None:
        """Drop the blocks that have no tokens, and spell out the others."""
        self.blocks = {n: block for n, block in self.blocks.items() if len(block.entries.values)}
        with Threads(self.n_threads) as threads:
            self.each(Block.begin, n_topics, unit, Table.dense(self.n_terms, n_topics), threads)
        self._clear_counts(n_rows, n_topics)

    def merge_topics(self, labels: np.ndarray) -> None:
        """The merged counts come with the next sweep."""
        for block in self.blocks.values():
            block.chain.merge_topics(labels)
        self._clear_counts(len(self.counts.table), int(labels.max()) + 1)

    def _clear_counts(self, n_rows: int, n_topics: int) -> None:
        tables = (Table.dense(n_rows, n_topics).matrix for _ in range(2))
        self.counts, self.changes = (Shared(t, np.zeros(t.shape[1], np.int64)) for t in tables)

    def sweep(
        self,
        news: Changes,
        totals: np.ndarray,
        priors: dict[int, np.ndarray],
        beta: float,
        seed: int,
    ) -> tuple[Changes, np.ndarray]:
        """Catch up with the cluster and sweep. Returns the changes to the table and the totals."""
        news.add_to(self.counts.table.ravel())
        self.counts.totals[:], self.changes.totals[:] = totals, 0
        self.priors.update(priors)
        with Threads(self.n_threads) as threads:
            for number, block in self.blocks.items():
                own_seed = int(np.random.default_rng([seed, number]).integers(2**63))
                block.sweep(self.counts, self.changes, self.priors[number], beta, own_seed, threads)
        return Changes.take(self.changes.table.ravel()), self.changes.totals.copy()


def _each(items: dict[int, Any], function: Callable[..., Any], *arguments: Any) -> dict[int, Any]:
    return {number: in_block(number, function, item, *arguments) for number, item in items.items()}
