"""What the tests of LDA, AuthorTopic and DMR share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from sktopic import DMR, LDA, AuthorTopic, Corpus
from sktopic.datasets import make_topic_corpus

SAMPLERS = [LDA, AuthorTopic, DMR]
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS)

SMALL, _ = make_topic_corpus(60, 50, 4, document_length=40, n_authors=6, n_groups=3, random_state=0)
# Enough tokens for a grid of tiles, and so for threads.
LARGE, _ = make_topic_corpus(1400, 300, 6, n_authors=40, n_groups=3, random_state=0)


def quick(sampler, n_components=4, **parameters):
    return sampler(n_components, **{"max_iter": 20, "random_state": 0, **parameters})


def with_side_data(counts):
    """Any counts, with authors and labels."""
    rows = range(np.shape(counts)[0])
    authors, labels = [["A", "B", "C"][: 1 + i % 3] for i in rows], ["xy"[i % 2] for i in rows]
    return Corpus(counts, authors=authors, metadata=labels)


def recounted(corpus, counts):
    """Other counts for the same documents."""
    return Corpus(counts, authors=corpus.authors, metadata=corpus.metadata)


def fitted_state(model):
    return {name: value for name, value in vars(model).items() if name not in model.get_params()}


def assert_same_model(found, expected):
    assert_equal(fitted_state(found), fitted_state(expected))


def assert_distributions(rows, shape):
    assert rows.shape == shape
    assert np.all(rows >= 0)
    assert_allclose(rows.sum(axis=1), 1, rtol=1e-9)


def assert_sound(model, corpus):
    """What holds of any fit, however odd its input."""
    n_topics = model.n_components
    assert_distributions(model.components_, (n_topics, corpus.shape[1]))
    assert_distributions(model.transform(corpus), (len(corpus), n_topics))
    assert np.all(np.isfinite(model.alpha_) & (model.alpha_ > 0)) and 0 < model.beta_ < np.inf
    assert np.isfinite(model.history_["log_likelihood"]).all()
    assert -np.inf < model.score(corpus) < 1e-5
    assert_allclose(model.topic_counts_.sum(), model.term_counts_.sum(), rtol=2e-3)
    if isinstance(model, AuthorTopic):
        assert_distributions(model.author_topic_, (len(model.authors_), n_topics))
    if isinstance(model, DMR):
        assert np.isfinite(model.coef_).all()
