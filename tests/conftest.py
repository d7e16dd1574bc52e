import csv
from pathlib import Path

import pytest
import scipy.sparse as sp
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

CORPORA = Path(__file__).parents[2] / "shared" / "corpora"


@pytest.fixture(scope="session")
def real_corpus():
    """Load a corpus by name as (counts, vocabulary, columns), or skip where it is absent."""

    def load(name):
        folder = CORPORA / name
        if not folder.is_dir():
            pytest.skip(f"the {name} corpus is not beside the checkout")
        counts = sp.load_npz(folder / "counts.npz").tocsr()
        vocabulary = (folder / "vocabulary.txt").read_text("utf-8").split("\n")
        with open(folder / "documents.csv", encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        columns = {column: [row[column] for row in rows] for column in rows[0]}
        return counts, vocabulary[: counts.shape[1]], columns

    return load
