"""What is particular to AuthorTopic."""

import tracemalloc
import warnings

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samplers import LARGE, SMALL, assert_same_model, assert_sound, quick
from scipy.special import logsumexp

from sktopic import LDA, AuthorTopic, Corpus, _author_topic
from sktopic._sampling import entries, layout, tables
from sktopic.datasets import make_topic_corpus

CORPUS, TRUTH = make_topic_corpus(600, 300, 6, alpha=0.3, n_authors=25, random_state=0)


@pytest.fixture(scope="module")
def model():
    return AuthorTopic(6, random_state=0).fit(CORPUS[:500])


def test_planted_authors_are_found(model):
    order, distance = reference.match(model.components_, TRUTH.components)
    assert model.authors_.tolist() == TRUTH.authors
    assert abs(model.author_topic_[:, order] - TRUTH.author_topic).sum(axis=1).max() / 2 < 0.12
    assert model.alpha_.mean() == pytest.approx(0.3, rel=0.3)
    signs = np.array([np.isin(model.authors_, byline) for byline in CORPUS[:500].authors])
    # So few tokens leave some error even to the textbook sampler that starts from the truth.
    problem = CORPUS[:500].dtm, sp.csr_array(signs), np.full((25, 6), 0.3), TRUTH.beta
    best = reference.gibbs(*problem, TRUTH.components, 100, 0)
    assert distance < 1.15 * reference.match(best, TRUTH.components)[1] < 0.075
    expected = CORPUS[:500].dtm.sum(axis=1) @ reference.normalised(signs)
    assert_allclose(model.author_counts_, expected, rtol=0.1)
    assert model.author_counts_.sum() == pytest.approx(expected.sum())


def test_authors_help_to_predict(model):
    assert model.score(CORPUS[500:]) > LDA(6, random_state=0).fit(CORPUS[:500]).score(CORPUS[500:])


@pytest.mark.parametrize("corpus", [SMALL, LARGE], ids=["small", "large"])
def test_one_author_to_each_document_is_lda(corpus):
    """The two kernels round differently, so long chains part; the first sweeps must agree."""
    own = Corpus(corpus.dtm, authors=np.arange(len(corpus)))
    model, lda = quick(AuthorTopic, max_iter=2).fit(own), quick(LDA, max_iter=2).fit(corpus.dtm)
    assert_allclose(model.components_, lda.components_, atol=1e-3)
    assert_allclose(model.alpha_, lda.alpha_, rtol=0.01)
    assert model.perplexity(corpus.dtm, authors=[[]] * len(corpus)) == pytest.approx(
        lda.perplexity(corpus.dtm), rel=1e-3
    )


def test_without_authors_it_warns_and_is_lda():
    with pytest.warns(UserWarning, match="no authors, so it is LDA") as caught:
        model = quick(AuthorTopic).fit(SMALL.dtm)
    assert caught[0].filename == __file__
    lda = quick(LDA).fit(SMALL.dtm)
    assert_array_equal(model.components_, lda.components_)
    assert_array_equal(model.transform(SMALL.dtm), lda.transform(SMALL.dtm))
    assert model.score(SMALL.dtm) == lda.score(SMALL.dtm)
    with pytest.raises(ValueError, match="fitted without authors"):
        model.author_log_likelihood(SMALL.dtm)


def test_order_and_repeats_in_a_byline_change_nothing():
    jumbled = [[*byline[::-1], byline[0]] for byline in SMALL.authors]
    expected = quick(AuthorTopic).fit(SMALL.dtm, authors=SMALL.authors)
    assert_same_model(quick(AuthorTopic).fit(SMALL.dtm, authors=jumbled), expected)


def test_an_empty_row_gets_the_mean_of_its_authors_and_strangers_get_alpha(model):
    (first, second), baseline = model.author_topic_[:2], model.alpha_ / model.alpha_.sum()
    a, b = model.authors_[:2]
    shares = model.transform(np.zeros((5, 300)), authors=[a, [a, b], [a, "new"], "new", []])
    expected = [first, (first + second) / 2, (first + baseline) / 2, baseline, baseline]
    assert_allclose(shares, expected, rtol=1e-5)


def test_unsigned_documents_share_no_author():
    counts = [[30, 0, 0], [0, 30, 0], [0, 0, 30]] * 4
    model = quick(AuthorTopic, 3, max_iter=100).fit(counts, authors=[[], [], "A"] * 4)
    assert model.authors_.tolist() == ["A"] and model.author_counts_ == pytest.approx([120])
    assert model.components_.max(axis=1).min() > 0.99


def test_an_author_without_tokens_has_the_prior():
    counts = np.r_[SMALL.dtm.toarray(), np.zeros((1, 50))]
    model = quick(AuthorTopic).fit(counts, authors=[*SMALL.authors, "silent"])
    assert model.authors_[-1] == "silent" and model.author_counts_[-1] == 0
    assert_allclose(model.author_topic_[-1], model.alpha_ / model.alpha_.sum())


def test_a_document_with_500_authors():
    crowd = [f"member {number}" for number in range(500)]
    corpus = Corpus(SMALL.dtm * 20, authors=[crowd, *SMALL.authors[1:]])
    model = quick(AuthorTopic).fit(corpus)
    assert_sound(model, corpus)
    counts = model.author_counts_[np.isin(model.authors_, crowd)]
    assert counts.sum() == pytest.approx(corpus.dtm[[0]].sum())
    assert counts[:250].sum() == pytest.approx(counts[250:].sum(), rel=0.2)


def test_author_log_likelihood_is_the_sum_over_tokens(model, monkeypatch):
    counts = CORPUS.dtm[500:520].toarray() * (np.arange(20) > 0)[:, None]
    logs = np.log(model.author_topic_)[:, :, None] + np.log(model.components_)
    expected = counts @ logsumexp(logs, axis=1).T
    monkeypatch.setattr(_author_topic, "_CELLS_PER_BLOCK", 2000)
    assert_allclose(model.author_log_likelihood(counts), expected)
    assert_allclose(
        model.author_log_likelihood(counts, model.authors_[[7, 2]]), expected[:, [7, 2]]
    )
    assert_allclose(model.author_log_likelihood(counts, model.authors_[3]), expected[:, [3]])
    assert_array_equal(model.author_log_likelihood(counts[:1]), np.zeros((1, 25)))
    with pytest.raises(ValueError, match="'nobody' is not in the model's authors_"):
        model.author_log_likelihood(counts, ["nobody"])


def test_a_candidate_may_be_one_numpy_integer():
    model = quick(AuthorTopic).fit(SMALL.dtm, authors=np.arange(60) % 3)
    expected = model.author_log_likelihood(SMALL.dtm)[:, [2]]
    assert_allclose(model.author_log_likelihood(SMALL.dtm, np.int64(2)), expected)


def test_the_author_of_a_new_text_is_named(model):
    alone = CORPUS[500 + np.flatnonzero([len(byline) == 1 for byline in CORPUS[500:].authors])]
    named = model.authors_[model.author_log_likelihood(alone.dtm).argmax(axis=1)]
    assert np.mean(named == [name for (name,) in alone.authors]) > 0.75  # chance is 0.04


def test_memory_is_linear_in_documents_and_authors(monkeypatch):
    for module in entries, layout, tables:  # tracemalloc does not see mapped memory
        monkeypatch.setattr(module, "mapped_zeros", np.zeros)

    def peak(size):
        counts = sp.csr_array((np.full(size, 2), np.arange(size) % 50, np.arange(size + 1)))
        corpus = Corpus(counts, authors=[[i, (7 * i) % size] for i in range(size)])
        tracemalloc.start()
        quick(AuthorTopic, max_iter=1).fit(corpus).score(corpus)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    quick(AuthorTopic).fit(SMALL).score(SMALL)  # compiles
    assert peak(10_000) < 5 * peak(2_500) < 20e6


@pytest.mark.parametrize(
    ("byline", "separator"),
    [("C;D", ";"), ("C | D", "|"), ("A, B", ","), ("A and B", " and "), ("A, C", ""), (7, "")],
)
def test_a_byline_that_was_not_split_is_pointed_out(byline, separator):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        AuthorTopic(2, max_iter=1).fit(np.eye(3), authors=["A", "B", byline])
    assert len(caught) == bool(separator)
    for warning in caught:
        assert f"author_separator={separator!r}" in str(warning.message)
        assert warning.filename == __file__
