"""One contract for LDA, AuthorTopic and DMR."""

import copy
import pickle

import numba
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samplers import (
    LARGE,
    SAMPLERS,
    SMALL,
    assert_same_model,
    assert_sound,
    every_sampler,
    fitted_state,
    quick,
    recounted,
)
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sktopic import LDA, LSA, Corpus
from sktopic.datasets import make_topic_corpus

PLANTED, TRUTH = make_topic_corpus(400, 200, 5, n_authors=30, n_groups=3, random_state=1)


@pytest.fixture(scope="module", params=SAMPLERS)
def model(request):
    """Tests must leave it as it is."""
    return quick(request.param, 5, max_iter=150).fit(PLANTED)


@pytest.mark.filterwarnings("ignore:.*so it is LDA")
@parametrize_with_checks([sampler(max_iter=30) for sampler in SAMPLERS])
def test_estimator_checks(estimator, check):
    check(estimator)


@every_sampler
def test_no_estimator_inherits_from_another(sampler):
    assert set(sampler.__mro__) & {LSA, *SAMPLERS} == {sampler}


@every_sampler
def test_the_shared_parameters(sampler):
    defaults = {"n_components": 10, "alpha": "auto", "beta": "auto", "warm_start": False}
    assert sampler().get_params().items() >= {**defaults, "n_jobs": None, "verbose": 0}.items()
    assert sampler().max_iter == LDA().max_iter
    with pytest.raises(TypeError):
        sampler(3, 0.1)


def test_planted_topics_are_found_and_the_largest_comes_first(model):
    assert_sound(model, PLANTED)
    order, distance = reference.match(model.components_, TRUTH.components)
    assert distance < 0.06
    assert abs(model.transform(PLANTED)[:, order] - TRUTH.document_topic).sum(axis=1).mean() < 0.2
    assert np.all(np.diff(model.topic_counts_) <= 0)
    sizes = PLANTED.dtm.sum(axis=1) @ model.transform(PLANTED)
    assert_allclose(model.topic_counts_, sizes, rtol=0.05)


def test_the_topics_hold_every_token_once(model):
    totals = model.topic_counts_ + 200 * model.beta_
    counts = model.components_ * totals[:, None] - model.beta_
    assert_allclose(counts.sum(axis=0), PLANTED.dtm.sum(axis=0), rtol=1e-5, atol=1e-9)
    assert_array_equal(model.term_counts_, PLANTED.dtm.sum(axis=0))
    assert np.mean(abs(counts - np.rint(counts))[counts > 1]) > 0.1  # a mean, not one sample


def test_the_history_rises_to_the_last_sweep(model):
    sweeps, likelihoods = model.history_["sweep"], model.history_["log_likelihood"]
    assert model.n_iter_ == sweeps[-1] == 150 and len(sweeps) == len(likelihoods) > 5
    assert np.all(np.diff(sweeps) > 0) and likelihoods[0] < likelihoods[-1] < 0


def test_a_row_depends_on_no_other_row_and_on_no_seed(model):
    model, rows = copy.copy(model).set_params(random_state=None), PLANTED[:30]
    together = model.transform(rows)
    assert_array_equal(model.transform(rows[::-1])[::-1], together)
    assert_array_equal([model.transform(rows[[i]])[0] for i in range(30)], together)
    lengths = rows.dtm.sum(axis=1)
    scores = [model.score(rows[[i]]) for i in range(30)]
    assert model.score(rows[::-1]) == pytest.approx(np.average(scores, weights=lengths), rel=1e-7)


def test_a_sample_weight_repeats_its_document(model):
    weighted = model.score(PLANTED[:4], sample_weight=[2, 0, 1, 3])
    assert weighted == pytest.approx(model.score(PLANTED[[0, 0, 2, 3, 3, 3]]), rel=1e-12)
    assert model.perplexity(PLANTED[:4]) == np.exp(-model.score(PLANTED[:4]))


def test_results_leave_the_model_as_it_was(model):
    before = pickle.dumps(model)
    model.transform(PLANTED[:5])[:] = model.score(PLANTED[:5])
    assert pickle.dumps(model) == before


@every_sampler
def test_fit_transform_is_fit_then_transform(sampler):
    side = {"authors": SMALL.authors, "metadata": SMALL.metadata}
    expected = quick(sampler).fit(SMALL).transform(SMALL)
    assert_array_equal(quick(sampler).fit_transform(SMALL), expected)
    assert_array_equal(quick(sampler).fit_transform(SMALL.dtm, **side), expected)


@every_sampler
def test_a_seed_fixes_the_model_whatever_was_fitted_before(sampler):
    expected = quick(sampler).fit(SMALL)
    assert_same_model(quick(sampler).fit(PLANTED[:50]).fit(SMALL), expected)
    assert_same_model(clone(expected).fit(SMALL), expected)
    assert_same_model(quick(sampler, random_state=np.random.RandomState(0)).fit(SMALL), expected)
    for seed in (1, None):
        other = quick(sampler, random_state=seed).fit(SMALL)
        assert not np.array_equal(other.components_, expected.components_)


@every_sampler
def test_any_number_of_threads_gives_the_same_bits(sampler, monkeypatch):
    one = quick(sampler, 20, max_iter=10).fit(LARGE)
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "NUMBA_NUM_THREADS", 8)  # n_jobs is capped at the cores
        for n_jobs in (2, 3, 8, -1):
            model = quick(sampler, 20, max_iter=10, n_jobs=n_jobs).fit(LARGE)
            assert_same_model(model, one)
        shares = model.transform(LARGE)
    assert_array_equal(shares, one.transform(LARGE))


@every_sampler
@pytest.mark.parametrize("alpha", [0.3, [0.05, 2, 0.5, 1]], ids=str)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_given_priors_are_never_relearnt(sampler, alpha, method):
    model = quick(sampler, alpha=alpha, beta=0.2, warm_start=True).fit(SMALL)
    assert_array_equal(getattr(model, method)(SMALL).alpha_, np.broadcast_to(alpha, 4))
    assert model.beta_ == 0.2


@every_sampler
def test_tf_idf_weights_are_kept_whole_and_find_the_topics(sampler):
    weights = TfidfTransformer().fit_transform(PLANTED.dtm)
    corpus = recounted(PLANTED, weights)
    model = quick(sampler, 5, max_iter=150).fit(corpus)
    assert_sound(model, corpus)
    assert model.weight_scale_ == pytest.approx(1 / weights.data.mean())
    assert_allclose(model.term_counts_, np.ravel(weights.sum(axis=0)) * model.weight_scale_, 1e-6)
    order, _ = reference.match(model.components_, TRUTH.components)
    found = model.transform(corpus)[:, order]
    assert np.corrcoef(found.ravel(), TRUTH.document_topic.ravel())[0, 1] > 0.95


@every_sampler
def test_the_scale_of_small_weights_does_not_matter(sampler):
    large, tiny = (recounted(SMALL, SMALL.dtm * factor) for factor in (2.0**-5, 2.0**-60))
    one, other = quick(sampler).fit(large), quick(sampler).fit(tiny)
    assert_array_equal(one.components_, other.components_)
    assert_array_equal(one.transform(large), other.transform(tiny))
    assert one.score(large) == other.score(tiny)


def test_a_warm_start_goes_on_from_the_fitted_topics_and_keeps_their_numbers(model):
    order, _ = reference.match(model.components_, TRUTH.components)
    smallest = TRUTH.document_topic[:, order.argmax()]
    tilted = PLANTED[np.r_[np.arange(400), np.tile(np.argsort(-smallest)[:40], 6)]]
    warm = copy.deepcopy(model).set_params(warm_start=True, max_iter=2).fit(tilted)
    assert_sound(warm, tilted)
    assert warm.topic_counts_.argmax() == 4
    assert abs(warm.components_ - model.components_).sum(axis=1).max() < 0.2
    assert warm.topic_counts_.sum() == pytest.approx(tilted.dtm.sum())  # the old tokens are gone
    cold = clone(model).set_params(max_iter=2).fit(tilted)
    assert warm.perplexity(PLANTED) < 0.9 * cold.perplexity(PLANTED)


@every_sampler
def test_a_first_warm_start_is_an_ordinary_fit(sampler):
    assert_same_model(quick(sampler, warm_start=True).fit(SMALL), quick(sampler).fit(SMALL))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_going_on_with_another_k_or_vocabulary_is_refused(model, method):
    warm = copy.deepcopy(model).set_params(warm_start=True)
    go_on, side = getattr(warm, method), {"authors": PLANTED.authors, "metadata": PLANTED.metadata}
    with pytest.raises(ValueError, match="199 features.*200"):
        go_on(PLANTED.dtm[:, 1:], **side)
    with pytest.raises(ValueError, match="vocabulary differs"):
        go_on(Corpus(PLANTED.dtm, vocabulary=PLANTED.vocabulary[::-1], **side))
    warm.set_params(n_components=6)
    with pytest.raises(ValueError, match="n_components is 6.*5 topics"):
        go_on(PLANTED)
    assert_same_model(warm, model)


@every_sampler
def test_the_fitted_state_does_not_grow_with_the_corpus(sampler):
    small, large = (quick(sampler, max_iter=5).fit(LARGE[:n]) for n in (400, 1400))
    assert len(pickle.dumps(large)) == pytest.approx(len(pickle.dumps(small)), abs=16)
    for name, value in fitted_state(large).items():
        plain = isinstance(value, np.ndarray | dict | int | float)
        assert plain or name == "metadata_encoding_", name


@every_sampler
def test_progress_is_shown_only_on_request(sampler, capsys):
    quick(sampler).fit(SMALL)
    assert capsys.readouterr() == ("", "")
    quick(sampler, verbose=1).fit(SMALL)
    assert "20/20" in capsys.readouterr().err


def test_names_of_words_and_outputs(model):
    best = PLANTED.vocabulary[np.argsort(-model.components_, axis=1)[:, :3]]
    assert model.top_words(3) == best.tolist()
    frame = copy.deepcopy(model).set_output(transform="pandas").transform(PLANTED[:2])
    assert list(frame.columns) == [f"{type(model).__name__.lower()}{k}" for k in range(5)]


@every_sampler
def test_every_result_needs_a_fit(sampler):
    for name in ("transform", "score", "perplexity", "author_log_likelihood", "topic_prior"):
        if hasattr(sampler, name):
            with pytest.raises(NotFittedError):
                getattr(sampler(), name)(SMALL)


@pytest.mark.filterwarnings("ignore:.*so it is LDA")
@every_sampler
def test_three_korean_documents_give_fruit_puppies_and_a_mixture(sampler):
    texts = [
        "사과 바나나 포도 과일 사과 바나나 과일",
        "강아지 산책 꼬리 멍멍 강아지 산책 강아지",
        "강아지 사과 산책 바나나 과일 꼬리",
    ]
    words = sorted(set(" ".join(texts).split()))
    corpus = Corpus([[text.split().count(w) for w in words] for text in texts], vocabulary=words)
    for seed in range(30 if sampler is LDA else 2):
        model = sampler(2, random_state=seed).fit(corpus)
        shares, top = model.transform(corpus), model.top_words(3)
        fruit = shares[0].argmax()
        assert set(top[fruit]) == {"사과", "바나나", "과일"}
        assert set(top[1 - fruit]) == {"강아지", "산책", "꼬리"}
        assert_allclose(shares[:2, fruit], [1, 0], atol=0.1)
        assert 1 / 3 < shares[2, fruit] < 2 / 3  # three of its six words, give or take one
