"""Store a tiny model of each class with its results, once for each new format version.

Run it with the lowest supported NumPy: later ones read its pickles. Never rewrite an old format.
"""

import json
import pickle
from pathlib import Path

import numpy as np

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus
from sktopic._topic_model import FORMAT_VERSION

WORDS = ["apple", "pear", "사과", "dog", "bark", "강아지"]
TRAINING = Corpus(
    [[9, 6, 3, 0, 0, 0], [8, 7, 2, 0, 1, 0], [0, 0, 0, 7, 4, 2], [3, 2, 1, 4, 2, 1]] * 3,
    authors=["A", ["A", "C"], "B", ["A", "B"]] * 3,
    metadata={
        "shelf": ["food", "food", "pets", None] * 3,
        "year": np.arange(2000, 2012),
        "signed": [True, False, False] * 4,
        "day": np.datetime64("2020-01-01") + np.arange(12) ** 2,
    },
    vocabulary=WORDS,
)
NEW = Corpus(
    [[2, 1, 0, 0, 0, 1], [0, 0, 1, 3, 2, 0], [0, 0, 0, 0, 0, 0]],
    authors=[["A", "B"], "a stranger", "C"],
    metadata={
        "shelf": ["pets", "a new one", None],
        "year": [1999, 2005, 2013],
        "signed": [False, True, True],
        "day": np.array(["2020-02-01", "2020-03-15", "2019-12-24"], "datetime64[D]"),
    },
    vocabulary=WORDS,
)


def results(model):
    methods = "transform", "score", "author_log_likelihood", "topic_prior"
    found = {name: getattr(model, name)(NEW) for name in methods if hasattr(model, name)}
    found["top_words"] = model.top_words(3)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    folder.mkdir()
    for model in (each(2, random_state=0).fit(TRAINING) for each in (LSA, LDA, AuthorTopic, DMR)):
        path = folder / type(model).__name__
        path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
        path.with_suffix(".json").write_text(json.dumps(results(model)) + "\n")
