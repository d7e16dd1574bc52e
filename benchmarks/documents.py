"""A corpus folder in memory, and the parts of it that the benchmarks use."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp


@dataclass(frozen=True)
class Documents:
    """Counts with no empty row, and the row of documents.csv for each."""

    counts: sp.csr_array
    table: pd.DataFrame

    @classmethod
    def load(cls, folder: Path) -> Self:
        counts = sp.csr_array(sp.load_npz(folder / "counts.npz"))
        table = pd.DataFrame(index=range(counts.shape[0]))
        if (path := folder / "documents.csv").exists():
            table = pd.read_csv(path, dtype=str, keep_default_na=False)
        return cls(counts, table).take(np.flatnonzero(counts.sum(axis=1)))

    def __len__(self) -> int:
        return self.counts.shape[0]

    @property
    def n_terms(self) -> int:
        return self.counts.shape[1]

    @property
    def n_tokens(self) -> int:
        return int(self.counts.sum())

    @property
    def authors(self) -> list[list[str]]:
        return [byline.split(";") for byline in self.table["authors"]]

    def column(self, name: str) -> list[str]:
        return self.table[name].tolist()

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, counts=self.counts[rows], table=self.table.iloc[rows])

    def sample(self, n_documents: int | None) -> Self:
        """At most so many random documents, in their order; None keeps all."""
        return self.take(np.sort(self._shuffled()[:n_documents]))

    def split(self) -> tuple[Self, Self]:
        """Nine tenths to train on and a tenth to test on."""
        test, train = np.split(self._shuffled(), [len(self) // 10])
        return self.take(np.sort(train)), self.take(np.sort(test))

    def batches(self, n_batches: int) -> list[Self]:
        return [self.take(rows) for rows in np.array_split(self._shuffled(), n_batches)]

    def _shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self))
