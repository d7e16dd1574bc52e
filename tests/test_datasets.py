import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sktopic.datasets import _prose, load_docstrings, make_topic_corpus


@pytest.fixture(scope="module")
def docstrings():
    return load_docstrings(as_frame=True, as_corpus=True)


def test_docstrings_are_distinct_labelled_and_aligned(docstrings):
    assert len(set(docstrings.text)) == len(docstrings.text) > 1500
    row = docstrings.frame.set_index("name").loc["sklearn.cluster.KMeans"]
    assert (row.subpackage, row.library, row.kind) == ("sklearn.cluster", "sklearn", "class")
    assert row.text.startswith("K-Means clustering.")
    counts = docstrings.corpus.dtm[[docstrings.name.index("sklearn.cluster.KMeans")]].toarray()[0]
    assert counts[list(docstrings.corpus.vocabulary).index("centroids")] > 0
    assert len(docstrings.corpus) == len(docstrings.frame)


@pytest.mark.filterwarnings("error")
def test_docstrings_are_the_same_on_every_call(docstrings):
    again = load_docstrings()
    assert again.text == docstrings.text
    assert set(again) == {"text", "name", "subpackage", "library", "kind"}


def test_prose_drops_examples_types_and_markup():
    docstring = """Add ``x`` to **things** [1]_

    .. versionadded:: 1.0
        Some history.

    More on :math:`a^2` sums.

    Parameters
    ----------
    x : array_like, optional
        The addend.

    Examples
    --------
    Like this:

    >>> add(1)
    """
    assert _prose(docstring) == "Add to things More on sums. The addend."


@pytest.mark.parametrize("side", [{}, {"n_authors": 5}, {"n_groups": 3}])
def test_counts_follow_the_planted_distributions(side):
    corpus, truth = make_topic_corpus(20, 30, 4, document_length=20_000, random_state=0, **side)
    counts = corpus.dtm.toarray()
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    assert_allclose(frequencies, truth.document_topic @ truth.components, atol=0.02)


def test_shares_have_the_moments_of_their_prior():
    alpha = np.array([0.2, 0.5, 1.3])
    _, truth = make_topic_corpus(5000, 10, 3, alpha=alpha, document_length=1, random_state=0)
    mean = alpha / alpha.sum()
    assert_allclose(truth.document_topic.mean(axis=0), mean, atol=0.015)
    assert_allclose(truth.document_topic.var(axis=0), mean * (1 - mean) / 3, rtol=0.1)


def test_a_document_mixes_its_authors_equally():
    corpus, truth = make_topic_corpus(50, n_authors=12, random_state=0)
    shares = dict(zip(truth.authors, truth.author_topic, strict=True))
    expected = [np.mean([shares[name] for name in names], axis=0) for names in corpus.authors]
    assert_allclose(truth.document_topic, expected)
    assert {len(names) for names in corpus.authors} == {1, 2, 3}


def test_metadata_shifts_the_prior_by_the_planted_effects():
    corpus, truth = make_topic_corpus(2000, alpha=5, n_groups=3, random_state=0)
    features = np.array(corpus.metadata, dtype=float)
    assert_array_equal(features[:, -1], truth.year)
    features[:, -1] = (truth.year - truth.year.mean()) / truth.year.std()
    prior = 5 * np.exp(features @ truth.coef.T)
    assert_allclose(truth.document_prior, prior)
    expected = prior / prior.sum(axis=1, keepdims=True)
    assert np.corrcoef(expected.ravel(), truth.document_topic.ravel())[0, 1] > 0.9


def test_a_frame_of_metadata_comes_with_the_same_draw():
    plain, truth = make_topic_corpus(n_groups=3, random_state=0)
    framed, _ = make_topic_corpus(n_groups=3, as_frame=True, random_state=0)
    assert_array_equal(plain.dtm.toarray(), framed.dtm.toarray())
    assert list(framed.metadata["group"]) == list(truth.group)


@given(*[st.integers(1, 6)] * 3, *[st.integers(0, 4)] * 2, st.sampled_from([1e-6, 0.1, 10]))
def test_any_size_and_prior_gives_no_empty_document(
    documents, terms, topics, authors, groups, prior
):
    corpus, truth = make_topic_corpus(
        documents,
        terms,
        topics,
        alpha=prior,
        beta=prior,
        n_authors=authors,
        n_groups=groups,
        document_length=2,
        random_state=0,
    )
    assert corpus.shape == (documents, terms)
    assert corpus.dtm.sum(axis=1).min() >= 1
    assert_allclose(truth.document_topic.sum(axis=1), 1)


@pytest.mark.parametrize(
    "bad", [{"n_topics": 0}, {"alpha": 0}, {"alpha": [1, 2]}, {"beta": np.nan}, {"n_groups": -1}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_topic_corpus(**bad)
