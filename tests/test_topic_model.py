import pickle

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from sktopic import Corpus
from sktopic._topic_model import FORMAT_VERSION, TopicModel

CORPUS = Corpus([[6, 3, 1, 0], [6, 0, 4, 0]], vocabulary=["the", "sea", "sky", "unseen"])


class TopicPerDocument(TopicModel):
    def fit(self, X, failure=None):
        with self._all_or_nothing():
            counts = self._check_input(X, reset=True).dtm.toarray()
            self.term_counts_ = counts.sum(axis=0)
            self.components_ = (counts + 0.01) / (counts + 0.01).sum(axis=1, keepdims=True)
            if failure:
                raise failure
        return self


def test_top_words():
    model = TopicPerDocument().fit(CORPUS)
    assert model.top_words() == [["the", "sea", "sky", "unseen"], ["the", "sky", "sea", "unseen"]]
    assert model.top_words(2, relevance=0) == [["sea", "the"], ["sky", "the"]]
    assert model.top_words(1, vocabulary=list("abcd")) == [["a"], ["a"]]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"n": 0}, "n == 0"),
        ({"relevance": 1.5}, "between 0 and 1"),
        ({"relevance": np.nan}, "between 0 and 1"),
        ({"vocabulary": ["a"]}, "1 terms"),
    ],
)
def test_bad_arguments_of_top_words(arguments, message):
    with pytest.raises(ValueError, match=message):
        TopicPerDocument().fit(CORPUS).top_words(**arguments)


def test_a_refit_forgets_the_earlier_vocabulary():
    with pytest.raises(ValueError, match=r"top_words\(vocabulary="):
        TopicPerDocument().fit(CORPUS).fit(CORPUS.dtm).top_words()


@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt])
def test_a_fit_that_stops_leaves_the_model_as_it_was(failure):
    model = TopicPerDocument()
    with pytest.raises(failure):
        model.fit(CORPUS, failure)
    with pytest.raises(NotFittedError):
        model.top_words()
    before = pickle.dumps(model.fit(CORPUS))
    with pytest.raises(failure):
        model.fit(np.eye(3), failure)
    assert pickle.dumps(model) == before


def through_skops(model):
    saved = skops.io.dumps(model)
    return skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))


@pytest.mark.parametrize("reload", [lambda x: pickle.loads(pickle.dumps(x)), through_skops])
def test_a_newer_format_is_refused(reload):
    model = TopicPerDocument().fit(CORPUS)
    assert reload(model).top_words() == model.top_words()
    model.format_version_ = FORMAT_VERSION + 1
    with pytest.raises(ValueError, match="newer sktopic"):
        reload(model)


@pytest.mark.parametrize("given, expected", [(None, [1, 1]), (3, [3, 3]), ([True, False], [1, 0])])
def test_sample_weights(given, expected):
    assert_array_equal(
        TopicModel._check_sample_weight(given, 2), np.array(expected, float), strict=True
    )


@pytest.mark.parametrize("weights", [[1], [[1], [1]], [1, -1], [1, np.nan], [0, 0]])
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        TopicModel._check_sample_weight(weights, 2)
