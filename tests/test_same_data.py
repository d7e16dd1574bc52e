"""However the data is held, every method of every model gives the same bits, or a clear error."""

import pickle
from datetime import date, timedelta

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from containers import CONTAINERS, CORRUPT
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus, CorpusVectorizer

pytestmark = pytest.mark.filterwarnings("error", "ignore::scipy.sparse.SparseEfficiencyWarning")

COUNTS = np.random.default_rng(0).poisson(0.8, (12, 9))
COUNTS[3], COUNTS[:, 4] = 0, 0
WORDS = [f"word{j}" for j in range(9)]
SAMPLERS = [LDA, AuthorTopic, DMR]
MODELS = [LSA, *SAMPLERS]


def new(model, n_components=3):
    return model(n_components, random_state=0, **({} if model is LSA else {"max_iter": 20}))


def with_side_data(model, X, n_documents=12, **side):
    """Return the X and the keywords that `model` is called with."""
    groups = ["a", "b", "c"] * n_documents
    default = {AuthorTopic: "authors", DMR: "metadata"}.get(model)
    return X, side or ({default: groups[:n_documents]} if default else {})


def answers(model, X, n_documents=12, n_components=3, **side):
    """Everything that the methods of `model` make of X."""
    X, side = with_side_data(model, X, n_documents, **side)
    fitted = new(model, n_components)
    found = {"fit_transform": fitted.fit_transform(X, **side), "components": fitted.components_}
    for method in ("transform", "score", "perplexity", "author_log_likelihood"):
        if hasattr(fitted, method):
            keywords = {} if method == "author_log_likelihood" else side
            found[method] = getattr(fitted, method)(X, **keywords)
    if model is DMR:
        found["topic_prior"] = fitted.topic_prior(side["metadata"])
    found["partial_fit"] = fitted.partial_fit(X, **side).components_
    return found


def assert_same(found, expected):
    for method in expected:
        assert_array_equal(found[method], expected[method], err_msg=method)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def expected(model):
    return answers(model, sp.csr_array(COUNTS))


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_of_counts(model, expected, container):
    X = CONTAINERS[container](COUNTS)
    before = pickle.dumps(X) if sp.issparse(X) else np.array(X)
    assert_same(answers(model, X), expected)
    assert np.array_equal(pickle.dumps(X) if sp.issparse(X) else np.array(X), before)


@pytest.mark.parametrize("container", [np.array, sp.csr_array, sp.csc_matrix, Corpus])
def test_memory_mapped_counts(model, expected, container, tmp_path):
    joblib.dump(container(COUNTS), tmp_path / "counts")
    assert_same(answers(model, joblib.load(tmp_path / "counts", mmap_mode="r")), expected)


@pytest.mark.parametrize("container", [np.array, sp.coo_array, pd.DataFrame])
def test_booleans(model, container):
    assert_same(answers(model, container(COUNTS > 0)), answers(model, np.sign(COUNTS)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("divisor", [0.7, 7])
def test_fractions_in_a_narrow_float(model, dtype, divisor):
    weights = (COUNTS / divisor).astype(dtype)
    assert_same(answers(model, weights), answers(model, weights.astype(np.float64)))


def test_narrow_integers_whose_totals_exceed_their_type(model):
    counts = np.minimum(COUNTS * 100, 255)
    assert_same(answers(model, sp.csr_array(counts.astype(np.uint8))), answers(model, counts))


@given(
    counts=arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 5)),
    container=st.sampled_from(sorted(CONTAINERS)),
    n_components=st.integers(1, 9),
    sampler=st.sampled_from(SAMPLERS),
)
def test_any_shape_in_any_container(counts, container, n_components, sampler):
    counts[0, 0] += 2  # something to fit and to score
    found = answers(sampler, CONTAINERS[container](counts), len(counts), n_components)
    assert_same(found, answers(sampler, counts, len(counts), n_components))
    assert found["transform"].shape == (len(counts), n_components)
    assert found["transform"].min() >= 0 and np.isfinite(found["score"])
    assert_allclose(found["transform"].sum(axis=1), 1)


@given(
    counts=arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 5)),
    container=st.sampled_from(sorted(CONTAINERS)),
)
def test_lsa_of_any_shape_in_any_container(counts, container):
    assume(counts.any() and counts.shape[1] > 1)
    found = answers(LSA, CONTAINERS[container](counts), n_components=1)
    assert_same(found, answers(LSA, counts, n_components=1))
    assert np.isfinite(found["transform"]).all()


NUMBERED = [[0], [1, 2], [], [2], [0, 1, 2], [1]] * 2
NAMED = [[f"author {number}" for number in byline] for byline in NUMBERED]
INDICATOR = np.array([[number in byline for number in range(3)] for byline in NUMBERED])
AUTHORS = {
    "integers": NUMBERED,
    "tuples": tuple(tuple(byline[::-1] * 2) for byline in NAMED),
    "sets": list(map(set, NAMED)),
    "arrays": list(map(np.array, NAMED)),
    "bare names": [byline[0] if len(byline) == 1 else byline or None for byline in NAMED],
    "pandas": pd.Series(NAMED, index=[1, 0] * 6),
    "polars": pl.Series(NAMED),
    "indicator": INDICATOR,
    "sparse indicator": sp.coo_matrix(INDICATOR * 1.0),
    "indicator frame": pd.DataFrame(INDICATOR, columns=list("abc")),
}


@pytest.mark.parametrize("form", AUTHORS)
def test_every_form_of_authors(form):
    assert_same(
        answers(AuthorTopic, COUNTS, authors=AUTHORS[form]),
        answers(AuthorTopic, COUNTS, authors=NAMED),
    )


COLUMNS = {
    "party": ["x", "y", None] * 4,
    "war": [True, False] * 6,
    "day": [0, 3, 9, 10, 11, 40, 41, 42, 70, 71, 90, 99],
}
DATES = [date(1970, 1, 1) + timedelta(days) for days in COLUMNS["day"]]
FRAME = pd.DataFrame(COLUMNS)
MATRIX = np.c_[np.eye(3)[[0, 1, 2] * 4], COLUMNS["war"], COLUMNS["day"]]
METADATA = {
    "shuffled index": FRAME.set_axis(np.random.default_rng(0).permutation(12)),
    "repeated index": FRAME.set_axis([0] * 12),
    "categorical": FRAME.astype({"party": pd.CategoricalDtype(["y", "unused", "x"])}),
    "nullable": FRAME.convert_dtypes(),
    "objects": FRAME.astype(object),
    "pandas dates": FRAME.assign(day=pd.to_datetime(DATES)),
    "polars": pl.DataFrame(COLUMNS),
    "polars dates": pl.DataFrame({**COLUMNS, "day": DATES}).cast({"party": pl.Categorical}),
    "dict": COLUMNS,
    "array": MATRIX,
    "float32": MATRIX.astype(np.float32),
}


@pytest.mark.parametrize("form", METADATA)
def test_every_form_of_metadata(form):
    assert_same(answers(DMR, COUNTS, metadata=METADATA[form]), answers(DMR, COUNTS, metadata=FRAME))


@pytest.mark.parametrize("container", [np.array, sp.csr_array, sp.coo_matrix, pd.DataFrame])
def test_one_hot_metadata_equals_labels(container):
    one_hot = answers(DMR, COUNTS, metadata=container(MATRIX[:, :3]))
    assert_same(one_hot, answers(DMR, COUNTS, metadata=COLUMNS["party"]))


def test_metadata_columns_in_another_order_and_another_library():
    fitted = new(DMR).fit(COUNTS, metadata=FRAME)
    reordered = pl.DataFrame(COLUMNS).select("day", "party", "war")
    assert_array_equal(
        fitted.transform(COUNTS, metadata=reordered), fitted.transform(COUNTS, metadata=FRAME)
    )
    with pytest.raises(ValueError, match="Missing: 'war'"):
        fitted.transform(COUNTS, metadata=reordered.drop("war"))


def test_a_corpus_equals_keywords(model, expected):
    corpus = Corpus(COUNTS, **with_side_data(model, COUNTS)[1])
    assert_array_equal(new(model).fit_transform(corpus), expected["fit_transform"])


def test_a_missing_text_is_an_empty_row(model):
    texts = ["물 불 물", "불 흙", None, "", "흙 물", "낯선 말"]
    frame = pd.DataFrame({"text": texts, "group": list("abaaba")})
    words = CorpusVectorizer(CountVectorizer(), text="text", authors="group", metadata="group")
    pipeline = make_pipeline(words, new(model, 2)).fit(frame[:5])
    rows = pipeline.transform(frame)
    assert rows.shape == (6, 2) and np.isfinite(rows).all()
    assert_array_equal(rows[[2, 2]], rows[[3, 5]])
    assert set(pipeline[-1].top_words()[0]) == {"물", "불", "흙"}


def changed(value):
    counts = COUNTS.astype(float)
    counts[5, 5] = value
    return counts


REFUSED = {
    **{name: (corrupt(COUNTS), "corrupt sparse matrix") for name, corrupt in CORRUPT.items()},
    "texts": (["a raw text"] * 12, "CountVectorizer"),
    "frame of texts": (pd.DataFrame({"text": ["a raw text"] * 12}), "CorpusVectorizer"),
    "nan": (changed(np.nan), "NaN"),
    "sparse infinity": (sp.coo_array(changed(np.inf)), "infinity"),
    "negative": (sp.csr_array(changed(-1)), "Negative"),
    "no documents": (COUNTS[:0], "0 sample"),
}
LATER_METHODS = ("transform", "score", "perplexity", "author_log_likelihood", "partial_fit")


def assert_refused(fitted, methods, X, side, message):
    before = pickle.dumps(fitted)
    for method in filter(lambda name: hasattr(fitted, name), methods):
        with pytest.raises(ValueError, match=message):
            getattr(fitted, method)(X, **({} if method == "author_log_likelihood" else side))
        assert pickle.dumps(fitted) == before, method


@pytest.mark.parametrize("fault", REFUSED)
def test_bad_counts_are_refused_by_every_method_and_change_nothing(model, fault):
    X, message = REFUSED[fault]
    side = with_side_data(model, X)[1]
    fitted = new(model).fit(COUNTS, **side)
    if model is LSA and fault == "negative":
        assert np.isfinite(fitted.fit_transform(X)).all()
        return
    side = with_side_data(model, X, 0)[1] if fault == "no documents" else side
    assert_refused(fitted, ("fit", "fit_transform", *LATER_METHODS), X, side, message)


def test_a_corpus_corrupted_after_it_was_built(model):
    corpus, side = with_side_data(model, Corpus(COUNTS))
    fitted = new(model).fit(corpus, **side)
    corpus.dtm.indices[0] = 10**6
    assert_refused(fitted, ("fit", *LATER_METHODS), corpus, side, "corrupt")


def test_an_empty_matrix_cannot_be_fitted(model):
    empty, side = with_side_data(model, sp.csr_array((12, 5)))
    assert_refused(new(model).fit(COUNTS, **side), ["fit"], empty, side, "Every document is empty")


def as_frame(counts, words):
    return pd.DataFrame(counts, columns=words)


def as_corpus(counts, words):
    return Corpus(counts, vocabulary=words)


@pytest.mark.parametrize("later", [as_frame, as_corpus])
@pytest.mark.parametrize("first", [as_frame, as_corpus])
def test_terms_are_matched_between_frames_and_corpora(model, expected, first, later):
    side = with_side_data(model, COUNTS)[1]
    fitted = new(model).fit(first(COUNTS, WORDS), **side)
    assert_array_equal(fitted.transform(later(COUNTS, WORDS), **side), expected["transform"])
    assert_refused(fitted, LATER_METHODS, later(COUNTS, WORDS[::-1]), side, "vocabulary|same order")
    narrow = later(COUNTS[:, :8], WORDS[:8])
    assert_refused(fitted, LATER_METHODS, narrow, side, "has 8 features|now missing")


def test_a_wrong_width(model):
    side = with_side_data(model, COUNTS)[1]
    fitted = new(model).fit(COUNTS, **side)
    assert_refused(fitted, LATER_METHODS, COUNTS[:, :8], side, "8 features, but .* expecting 9")


def test_an_id_among_the_metadata_is_refused_in_fit_alone():
    counts = np.tile(COUNTS, (10, 1))
    ids = {"metadata": pd.DataFrame({"id": [f"document {row}" for row in range(120)]})}
    assert_refused(new(DMR), ["fit", "partial_fit"], counts, ids, "'id' has a different label")
    fitted = new(DMR).fit(counts[:99], metadata=ids["metadata"][:99])
    assert np.isfinite(fitted.score(counts, **ids))
