"""Models saved by earlier releases open, and give the results that they gave then."""

import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from saved.write import NEW, TRAINING, results
from sklearn.base import clone

from sktopic._topic_model import FORMAT_VERSION

# Another CPU may round so that the fold-in stops one pass sooner or later.
TOLERANCES = {"transform": 5e-3, "score": 5e-3}

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1)),
    pytest.mark.parametrize("name", ["LSA", "LDA", "AuthorTopic", "DMR"]),
]


@pytest.fixture
def path(version, name):
    return Path(__file__).with_name("saved") / f"format-{version}" / f"{name}.pickle"


def test_the_stored_results(path, name):
    model = pickle.loads(path.read_bytes())
    found, expected = results(model), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == name and found.keys() == expected.keys()
    assert found.pop("top_words") == expected["top_words"]
    for method, values in found.items():
        tolerance = 0 if name == "LSA" else TOLERANCES.get(method, 0)
        assert_allclose(values, expected[method], rtol=1e-9, atol=tolerance, err_msg=method)


def test_it_has_every_attribute_of_a_new_fit_and_takes_a_batch(path):
    """If this fails, fill the attribute in `__setstate__` and raise `FORMAT_VERSION`."""
    model = pickle.loads(path.read_bytes())
    assert vars(model).keys() >= vars(clone(model).fit(TRAINING)).keys()
    words = model.top_words(1)
    assert model.partial_fit(NEW).top_words(1) == words
    assert_allclose(model.term_counts_, TRAINING.dtm.sum(axis=0) + NEW.dtm.sum(axis=0))
