"""The recipe in the manual, run as it is written there."""

import re
from pathlib import Path

import numpy as np
import pytest

from sktopic import LDA
from sktopic.datasets import make_topic_corpus

pyLDAvis = pytest.importorskip("pyLDAvis")

MANUAL = Path(__file__).parents[1] / "docs" / "plots.md"


def test_the_recipe_keeps_topic_numbers(tmp_path, monkeypatch):
    corpus, _ = make_topic_corpus(100, 80, 4, random_state=0)
    model = LDA(4, max_iter=50, random_state=0).fit(corpus)
    # Smallest first, so that pyLDAvis's own order by size would differ.
    model.components_, model.alpha_ = model.components_[::-1].copy(), model.alpha_[::-1].copy()
    recipe = re.search(r"```python\n(import pyLDAvis.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    monkeypatch.chdir(tmp_path)
    names = {"model": model, "corpus": corpus}
    exec(recipe, names)

    prepared = names["prepared"]
    assert prepared.topic_coordinates["topics"].tolist() == [0, 1, 2, 3]
    for topic, words in enumerate(model.top_words(5)):
        listed = prepared.topic_info.query(f"Category == 'Topic{topic}'")
        assert listed.nlargest(5, "logprob")["Term"].tolist() == words
    tokens = corpus.dtm.sum(axis=1) @ model.transform(corpus)
    for term, rows in prepared.token_table.groupby("term"):
        use = tokens * model.components_[:, term]
        circle = rows["Topic"].iloc[np.argmax(rows["Freq"])] - 1  # as the page's script reads it
        assert use[circle] > use.max() - 1
    assert (tmp_path / "pyldavis.html").exists()
