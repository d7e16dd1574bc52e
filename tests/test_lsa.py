import copy
import io
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import svds
from sklearn import config_context
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sktopic import LSA, Corpus, _lanczos, _lsa
from sktopic.datasets import make_topic_corpus

WORKED_EXAMPLE = [
    [0, 0, 0, 1, 0, 1, 1, 0, 0],
    [0, 0, 0, 1, 1, 0, 1, 0, 0],
    [0, 1, 1, 0, 2, 0, 0, 0, 0],
    [1, 0, 0, 0, 0, 0, 0, 1, 1],
]
ALGORITHMS = ["auto", "arpack", "randomized"]


def counts(n_documents=300, n_terms=400):
    return make_topic_corpus(n_documents, n_terms, beta=0.2, random_state=0)[0].dtm


def low_rank(n_documents, n_terms, rank, noise=0.0):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(n_documents, rank)) @ rng.normal(size=(rank, n_terms))
    return signal + noise * rng.normal(size=signal.shape)


def in_batches(X, n_components, n_batches):
    model = LSA(n_components)
    for rows in np.array_split(np.arange(X.shape[0]), n_batches):
        model.partial_fit(X[rows])
    return model


def assert_is_the_svd(model, X):
    """Check the definition, which holds also where the vectors are not unique."""
    X = sp.csr_array(X).toarray().astype(float)
    k, vectors = model.n_components, model.components_.T
    values = np.linalg.svd(X, compute_uv=False)
    assert_allclose(model.singular_values_, values[:k], rtol=1e-8, atol=1e-10 * values[0])
    assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-9)
    assert_allclose(X.T @ (X @ vectors), vectors * values[:k] ** 2, atol=1e-7 * values[0] ** 2)


def assert_same_state(found, expected):
    assert vars(found).keys() == vars(expected).keys()
    for name, value in vars(expected).items():
        assert_array_equal(getattr(found, name), value)


@parametrize_with_checks([LSA(algorithm=algorithm) for algorithm in ALGORITHMS])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_worked_example():
    assert_allclose(
        LSA(4).fit(WORKED_EXAMPLE).singular_values_, [2.69, 2.05, 1.73, 0.77], atol=0.01
    )
    model = LSA(2)
    expected = [
        [0, -0.17, -0.17, 1.08, 0.12, 0.62, 1.08, 0, 0],
        [0, 0.2, 0.2, 0.91, 0.86, 0.45, 0.91, 0, 0],
        [0, 0.93, 0.93, 0.03, 2.05, -0.17, 0.03, 0, 0],
        [0] * 9,
    ]
    coordinates = model.fit_transform(WORKED_EXAMPLE)
    assert_allclose(model.inverse_transform(coordinates), expected, atol=0.01)


@pytest.mark.parametrize("shape", [(40, 60), (60, 40), (500, 700), (700, 500)])
@pytest.mark.parametrize("k", [1, 8, 40])
def test_documents_and_terms_match_a_dense_svd(shape, k):
    X = counts(*shape)
    model = LSA(k).fit(X)
    assert_is_the_svd(model, X)
    left, values, right = np.linalg.svd(X.toarray(), full_matrices=False)
    signs = np.sign(right[np.arange(k), np.abs(right[:k]).argmax(axis=1)])
    assert_allclose(model.transform(X), left[:, :k] * values[:k] * signs, atol=1e-5)
    assert_allclose(model.term_vectors_, right[:k].T * values[:k] * signs, atol=1e-5)


@given(arrays(np.int8, array_shapes(min_dims=2, max_dims=2, max_side=7)).filter(np.any), st.data())
def test_any_small_matrix_and_any_k(X, data):
    k = data.draw(st.integers(1, min(X.shape)))
    assert_is_the_svd(LSA(k).fit(X), X)
    assert_is_the_svd(in_batches(X[np.argsort(~X.any(axis=1))], k, len(X)), X)


def test_batches_add_no_direction_to_a_matrix_of_low_rank():
    rng = np.random.default_rng(0)
    for _ in range(30):
        X = rng.normal(size=(8, 3)) @ rng.normal(size=(3, 7))
        assert_is_the_svd(in_batches(X, 5, 8), X)


HARD_MATRICES = {
    "rank 3": lambda: low_rank(400, 500, 3),
    "rank 1": lambda: np.ones((400, 500)),
    "one entry": lambda: sp.coo_array(([2.0], ([7], [9])), shape=(400, 500)),
    "identity": lambda: sp.eye_array(400, 500),
    "flat spectrum": lambda: np.random.default_rng(0).normal(size=(700, 800)),
    "repeated value": lambda: sp.diags_array(np.r_[[3.0] * 15, np.linspace(2, 0, 600)]),
    "million tokens": lambda: counts(400, 500) + sp.coo_array(([1e6], ([0], [0])), (400, 500)),
    "tiny entries": lambda: counts(400, 500) * 1e-40,
    "huge entries": lambda: counts(400, 500) * 1e40,
}


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name", HARD_MATRICES)
def test_hard_matrices(name, transpose):
    X = HARD_MATRICES[name]()
    X = X.T if transpose else X
    model = LSA(20).fit(X)
    assert_is_the_svd(model, X)
    assert np.isfinite([model.score(X), *model.explained_variance_ratio_]).all()


def test_running_out_of_restarts_warns(monkeypatch):
    monkeypatch.setattr(_lanczos, "_MAX_RESTARTS", 1)
    with pytest.warns(UserWarning, match="not converged"):
        LSA(5).fit(HARD_MATRICES["flat spectrum"]())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("k", [5, 30])
def test_every_algorithm_matches_truncated_svd(algorithm, k):
    X = counts(30, 50).astype(float)
    model = LSA(k, algorithm=algorithm, n_iter=30, random_state=0).fit(X)
    peer = TruncatedSVD(k, n_oversamples=30, random_state=0).fit(X)
    for name in ["components", "singular_values", "explained_variance", "explained_variance_ratio"]:
        assert_allclose(getattr(model, f"{name}_"), getattr(peer, f"{name}_"), atol=1e-7)


def test_n_iter_reaches_the_randomized_solver():
    X = counts()
    exact = LSA(20).fit(X).singular_values_
    rough = LSA(20, algorithm="randomized", n_iter=0, random_state=0).fit(X).singular_values_
    assert rough[-1] < 0.9 * exact[-1]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_tied_loadings_take_the_sign_of_the_first(algorithm):
    X = [[3, -3, 0], [1, -1, 0], [0, 0, 1]]
    for seed in range(5):
        model = LSA(1, algorithm=algorithm, random_state=seed).fit(X)
        assert_allclose(model.components_, [[0.5**0.5, -(0.5**0.5), 0]], atol=1e-12)


def test_the_same_bits_for_any_dtype_seed_and_thread():
    X = counts()
    expected = LSA(5).fit(X)
    forms = [X.astype(np.float32), X.astype(np.uint8).tocsc(), X.toarray(), Corpus(X)]
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(lambda form: LSA(5).fit(form), forms):
            assert_same_state(model, expected)
    assert_array_equal(LSA(5, random_state=7).fit(X).components_, expected.components_)


def test_rows_are_transformed_alone_and_an_empty_one_is_zero():
    X = counts(20, 30).toarray()
    X[3] = 0
    model = LSA(4).fit(X)
    together = model.transform(X)
    assert_array_equal(model.transform(X[::-1])[::-1], together)
    assert_array_equal(np.vstack([model.transform([row]) for row in X]), together)
    assert not together[3].any()
    assert model.score(X[[3]]) == 0


def test_a_large_sparse_matrix_stays_sparse():
    size = 30_000
    X = sp.diags_array(1 / np.arange(1.0, size + 1))
    tracemalloc.start()
    model = LSA(3).fit(X).partial_fit(X.tocsr()[-10:])
    model.score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(model.singular_values_, [1, 1 / 2, 1 / 3])
    assert peak < 8 * size**2 / 50


def test_top_words_of_either_pole():
    model = LSA(1).fit(Corpus([[5, -3, 1, -1]], vocabulary=["사과", "개", "배", "강아지"]))
    assert model.top_words(2) == [["사과", "배"]]
    assert model.top_words(2, pole="negative") == [["개", "강아지"]]
    with pytest.raises(ValueError, match="pole"):
        model.top_words(pole="north")
    with pytest.raises(ValueError, match="relevance"):
        model.top_words(relevance=0.6)


@pytest.mark.parametrize("k", [3, 20, 30])
def test_score_matches_plain_least_squares(k, monkeypatch):
    monkeypatch.setattr(_lsa, "_COORDINATES_PER_BLOCK", 100)
    X = low_rank(120, 30, 4, noise=0.5)
    model, test = LSA(k).fit(X[:70]), X[70:]
    seen = _lsa._seen_terms(30)
    assert seen.sum() == 15
    places = np.linalg.lstsq(model.components_[:, seen].T, test[:, seen].T, rcond=None)[0].T
    errors = ((test[:, ~seen] - places @ model.components_[:, ~seen]) ** 2).sum(axis=1)
    weights = np.arange(50)
    assert model.score(test) == pytest.approx(-errors.mean())
    assert model.score(test, sample_weight=weights) == pytest.approx(
        -np.average(errors, weights=weights)
    )


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("rank", [3, 6])
def test_a_search_picks_the_planted_rank(rank, routing):
    search = GridSearchCV(
        make_pipeline(LSA()),
        {"lsa__n_components": [1, 2, 3, 4, 5, 6, 7, 12, 40, 80]},
        cv=KFold(3, shuffle=True, random_state=0),
        error_score="raise",
    )
    with config_context(enable_metadata_routing=routing):
        search.fit(low_rank(200, 80, rank, noise=1))
    assert search.best_params_ == {"lsa__n_components": rank}


@pytest.mark.parametrize("n_batches", [1, 3, 50])
def test_updates_are_exact_while_the_spares_hold_the_rank(n_batches):
    X = low_rank(150, 400, 30) + 1
    whole, updated = LSA(5).fit(X), in_batches(X, 5, n_batches)
    for name in ["components", "singular_values", "explained_variance_ratio", "term_counts"]:
        assert_allclose(getattr(updated, f"{name}_"), getattr(whole, f"{name}_"), atol=1e-7)


@pytest.mark.parametrize("shape", [(2000, 800), (2000, 300)])
def test_ten_batches_come_close_to_one_fit_in_constant_memory(shape):
    X = counts(*shape)
    exact = LSA(20).fit(X).singular_values_
    model = in_batches(X, 20, 10)
    shortfall = 1 - model.singular_values_ / exact
    assert shortfall.min() > -1e-12
    assert shortfall[:8].max() < 0.001  # the planted topics
    assert shortfall[8:].max() < 0.015  # noise, whose flat spectrum no sketch can hold
    size = len(pickle.dumps(model))
    assert len(pickle.dumps(model.partial_fit(X))) == size


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_partial_fit_continues_a_fit(algorithm):
    X = counts(600, 400)
    model = LSA(8, algorithm=algorithm, random_state=0).fit(X[:300]).partial_fit(X[300:])
    assert_allclose(model.singular_values_, LSA(8).fit(X).singular_values_, rtol=0.01)
    assert_same_state(model.fit(X), LSA(**model.get_params()).fit(X))


def test_the_spares_of_a_fit_promote_a_minor_direction():
    X = sp.diags_array(np.r_[5.0, 4, 3, np.linspace(1, 0, 400)]).tocsr()
    model = LSA(2).fit(X).partial_fit(2 * X[[2]])
    assert_allclose(model.singular_values_, [45**0.5, 5])


def test_a_first_batch_of_one_document_and_then_an_empty_one():
    model = LSA(3).partial_fit([[3, 0, 4, 0]]).partial_fit([[0, 0, 0, 0]])
    assert_allclose(model.singular_values_, [5, 0, 0], atol=1e-12)
    assert_allclose(model.components_ @ model.components_.T, np.eye(3), atol=1e-12)
    assert model.n_documents_seen_ == 2


@pytest.mark.parametrize("weigh", [lambda X: X * 1.0, TfidfTransformer().fit_transform])
def test_real_text_is_exact_in_one_fit_and_close_in_ten(real_corpus, weigh):
    X = weigh(real_corpus("poliblog5k")[0])
    X = X[np.random.default_rng(0).permutation(X.shape[0])]
    exact = np.sort(svds(X, 20, random_state=0, return_singular_vectors=False))[::-1]
    assert_allclose(LSA(20).fit(X).singular_values_, exact, rtol=1e-10)
    assert_allclose(in_batches(X, 20, 10).singular_values_, exact, rtol=0.01)


@pytest.mark.parametrize(
    ("method", "X", "message"),
    [
        ("fit", np.ones((2, 9)), "exceeds the smaller side.*at most 2"),
        ("fit", np.ones((9, 2)), "exceeds the smaller side.*at most 2"),
        ("fit", np.zeros((9, 9)), "empty"),
        ("fit", np.full((9, 9), np.nan), "NaN"),
        ("fit", np.full((9, 9), 1e-200), "Rescale"),
        ("partial_fit", np.full((9, 9), 1e200), "Rescale"),
        ("partial_fit", np.full((9, 9), np.inf), "infinity"),
        ("partial_fit", np.ones((9, 8)), "8 features"),
        ("transform", np.ones((9, 8)), "8 features"),
        ("score", np.ones((9, 8)), "8 features"),
        ("inverse_transform", np.ones((9, 2)), "3 components"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(method, X, message):
    model = LSA(3).fit(WORKED_EXAMPLE)
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(X)
    assert_same_state(model, before)


def test_partial_fit_refuses_a_changed_or_impossible_k():
    with pytest.raises(ValueError, match="changed from 2 to 3"):
        LSA(2).fit(WORKED_EXAMPLE).set_params(n_components=3).partial_fit(WORKED_EXAMPLE)
    with pytest.raises(ValueError, match="n_features=9"):
        LSA(10).partial_fit(WORKED_EXAMPLE)


@pytest.mark.parametrize("bad", [{"n_components": 0}, {"algorithm": "qr"}, {"n_iter": -1}])
def test_bad_parameters(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        LSA(**bad).fit(WORKED_EXAMPLE)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_interrupted_fit_leaves_the_model_whole(method, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    model = LSA(3).fit(counts())
    before = copy.deepcopy(model)
    monkeypatch.setattr(_lanczos, "_largest", interrupt)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(counts(50))
    assert_same_state(model, before)


def through_memory_map(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


@pytest.mark.parametrize(
    "reload",
    [
        lambda model, _: pickle.load(io.BytesIO(pickle.dumps(model))),
        lambda model, _: copy.deepcopy(model),
        lambda model, _: skops.io.loads(skops.io.dumps(model), trusted=[LSA]),
        through_memory_map,
    ],
)
def test_a_stored_model_keeps_its_results_and_can_be_updated(reload, tmp_path):
    corpus, _ = make_topic_corpus(60, 80, random_state=0)
    model = LSA(4).fit(corpus)
    loaded = reload(model, tmp_path / "model")
    assert loaded.top_words() == model.top_words()
    assert loaded.score(corpus) == model.score(corpus)
    assert_array_equal(loaded.transform(corpus), model.transform(corpus))
    assert_same_state(loaded.partial_fit(corpus), model.partial_fit(corpus))


def test_pandas_output_keeps_the_index():
    frame = pd.DataFrame(WORKED_EXAMPLE, index=list("wxyz"), columns=list("abcdefghi"))
    result = LSA(2).set_output(transform="pandas").fit_transform(frame)
    assert list(result.columns) == ["lsa0", "lsa1"]
    assert list(result.index) == list("wxyz")
