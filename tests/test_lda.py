"""LDA recovers what was planted."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from samplers import SMALL, assert_sound, quick
from sklearn.model_selection import GridSearchCV, KFold

from sktopic import LDA
from sktopic._sampling import starting
from sktopic._sampling.chain import Chain
from sktopic.datasets import make_topic_corpus


@pytest.mark.parametrize("alpha", [0.05, 0.5])
def test_a_search_without_scoring_picks_the_planted_k_and_alpha(alpha):
    corpus, _ = make_topic_corpus(450, 400, 8, document_length=60, alpha=alpha, random_state=0)
    grid = {"n_components": [2, 4, 8, 32], "alpha": [0.005, 0.05, 0.5, 5]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(LDA(random_state=0), grid, cv=folds, refit=False).fit(corpus.dtm)
    assert search.best_params_ == {"n_components": 8, "alpha": alpha}


@pytest.mark.parametrize("seed", range(6))
def test_no_planted_topic_is_lost_to_a_poor_optimum(seed):
    corpus, truth = make_topic_corpus(300, 500, 15, random_state=seed)
    found = LDA(15, max_iter=100, random_state=seed).fit(corpus).components_
    order, _ = reference.match(found, truth.components)
    assert abs(found[order] - truth.components).sum(axis=1).max() / 2 < 0.2


def test_many_topics_fit_through_the_sparse_kernel_as_through_the_dense(monkeypatch):
    corpus, _ = make_topic_corpus(500, 400, 8, random_state=0)

    def mean_perplexity():
        """One seed's differs from another's by about 1%."""
        models = [LDA(starting.SPARSE_FROM, max_iter=40, random_state=seed) for seed in range(5)]
        found = [model.fit(corpus[:400]).perplexity(corpus[400:]) for model in models]
        assert_sound(models[0], corpus)
        return np.mean(found)

    sparse = mean_perplexity()
    monkeypatch.setattr(starting, "Chain", lambda *given, sparse, **side: Chain(*given, **side))
    dense = mean_perplexity()
    assert sparse != dense and sparse == pytest.approx(dense, rel=0.02)


def test_an_asymmetric_alpha_and_beta_are_learnt():
    alpha = [0.05, 0.1, 0.2, 0.4, 0.8]
    corpus, truth = make_topic_corpus(1500, 500, 5, alpha=alpha, beta=0.05, random_state=0)
    model = LDA(5, random_state=0).fit(corpus)
    order, distance = reference.match(model.components_, truth.components)
    assert distance < 0.05
    assert_allclose(model.alpha_[order], alpha, rtol=0.15)
    assert model.beta_ == pytest.approx(0.05, rel=0.15)


def test_the_history_is_the_joint_probability_of_terms_and_topics():
    """Two topics with no term in common leave no doubt about any token's topic."""
    by_document = np.random.default_rng(0).multinomial(30, [0.5, 0.5], size=100)
    by_document[:45, 0] = by_document[55:, 1] = 0
    model = LDA(2, alpha=0.2, beta=1e-4, random_state=0).fit(by_document)
    by_topic = np.diag(by_document.sum(axis=0))
    expected = reference.log_evidence(by_topic, 1e-4) + reference.log_evidence(by_document, 0.2)
    assert model.history_["log_likelihood"][-1] == pytest.approx(expected / by_topic.sum(), 1e-3)


def test_a_fixed_beta_is_in_force_when_topics_are_averaged():
    """Only the early sweeps may use a higher one. One topic has a closed form."""
    model, counts = quick(LDA, 1, beta=2).fit(SMALL), SMALL.dtm.sum(axis=0)[None]
    assert_allclose(model.components_, reference.normalised(counts + 2), rtol=1e-6)
    expected = reference.log_evidence(counts, 2) / counts.sum()
    assert model.history_["log_likelihood"][-1] == pytest.approx(expected, rel=1e-4)


def test_the_topics_of_a_tiny_corpus_are_the_enumerated_posterior_mean():
    alpha, beta, terms = np.array([0.4, 2.0]), 0.5, [0, 0, 1, 1, 2]
    exact = reference.exact_posterior(
        terms, [[0], [0], [0], [1], [1]], np.tile(alpha, (2, 1)), beta, 3
    )
    expected = np.zeros((2, 3))
    for state, probability in exact.items():
        np.add.at(expected, ([topic for _, topic in state], terms), probability)
    found = []
    for seed in range(60):
        model = LDA(2, alpha=alpha, beta=beta, max_iter=200, random_state=seed)
        model.fit([[2, 1, 0], [0, 1, 1]])
        found.append(model.components_ * (model.topic_counts_[:, None] + 3 * beta) - beta)
    assert_allclose(np.mean(found, axis=0), expected, atol=0.06)


def test_an_empty_row_gets_the_prior():
    model = quick(LDA).fit(SMALL)
    assert_allclose(model.transform(np.zeros((1, 50)))[0], model.alpha_ / model.alpha_.sum(), 1e-6)
