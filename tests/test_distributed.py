"""Fits, transforms and searches on a cluster of two worker processes on loopback."""

import gc
import logging
import os
import pickle
import signal
import sys
import time
import tracemalloc
from contextlib import contextmanager
from importlib import import_module

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask import delayed
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import normalize

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus
from sktopic._sampling.merging import with_spares
from sktopic.datasets import make_topic_corpus
from sktopic.distributed import fit, transform
from sktopic.distributed._changes import Changes

MODELS = [LDA, AuthorTopic, DMR]
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # or its HTTP server takes port 8787
}
COUNTS = np.array([[9, 6, 0, 0], [8, 7, 0, 0], [0, 0, 4, 6], [3, 2, 2, 3]])


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, **LOOPBACK) as client:
        yield client


@pytest.fixture(scope="module")
def corpus():
    """It has authors, a label, a number and a vocabulary."""
    return make_topic_corpus(800, 200, 5, n_authors=20, n_groups=3, as_frame=True, random_state=0)[
        0
    ]


def cut(corpus, n_blocks):
    parts = np.array_split(np.arange(corpus.shape[0]), n_blocks)
    return [delayed(corpus[rows]) for rows in parts]


def quick(model_class, n_topics=5, **parameters):
    return model_class(n_topics, **{"max_iter": 10, "random_state": 0, **parameters})


def term_totals(model):
    """The counts behind the topics, summed over topics."""
    sizes = model.topic_counts_ + model.n_features_in_ * model.beta_
    return sizes @ model.components_ - len(sizes) * model.beta_


def error_in_terms(found, model, planted, truth):
    """How far the terms that rows expect are from the truth; 1 if all rows expect the same."""
    found = normalize(found, "l1") @ model.components_
    planted = normalize(planted, "l1") @ truth.components
    return abs(found - planted).mean() / abs(planted.mean(axis=0) - planted).mean()


def assert_same_fit(one, other):
    assert vars(one).keys() == vars(other).keys()
    for name, value in vars(one).items():
        np.testing.assert_equal(getattr(other, name), value, err_msg=name)


@contextmanager
def after_each_sweep(action):
    logger, handler = logging.getLogger("sktopic.distributed"), logging.Handler()
    handler.emit = action
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


# Quality


@pytest.mark.parametrize("n_blocks", [4, 32])
@pytest.mark.parametrize("model_class", MODELS)
def test_perplexity_is_within_three_percent_of_one_machine(client, corpus, model_class, n_blocks):
    train, test, model = corpus[:640], corpus[640:], quick(model_class, max_iter=60)
    local, spread = clone(model).fit(train), fit(model, cut(train, n_blocks))
    assert spread.perplexity(test) == pytest.approx(local.perplexity(test), rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("n_blocks", [4, 32])
def test_so_it_is_on_real_text(client, real_corpus, n_blocks):
    counts = real_corpus("poliblog5k")[0]
    held_out = np.arange(counts.shape[0]) % 10 == 0
    train, test, model = counts[~held_out], counts[held_out], quick(LDA, 16, max_iter=100)
    local, spread = clone(model).fit(train), fit(model, cut(train, n_blocks))
    assert spread.perplexity(test) == pytest.approx(local.perplexity(test), rel=0.03)


@pytest.mark.parametrize(("model_class", "n_authors"), [(LDA, 0), (AuthorTopic, 150)])
def test_planted_priors_are_learnt_from_all_blocks(client, model_class, n_authors):
    corpus, _ = make_topic_corpus(
        600, 400, 4, alpha=0.3, beta=0.1, n_authors=n_authors, random_state=0
    )
    whole, parts = (fit(quick(model_class, 4, max_iter=120), cut(corpus, n)) for n in (1, 6))
    assert parts.alpha_.mean() == pytest.approx(0.3, rel=0.25)
    # Stale counts blur the topics and raise beta by about a fifth. One block has none.
    assert whole.beta_ == pytest.approx(0.1, rel=0.2)
    assert parts.beta_ == pytest.approx(1.2 * whole.beta_, rel=0.2)


def test_planted_effects_are_found_though_no_block_has_them_all(client):
    corpus, truth = make_topic_corpus(1500, 200, 4, n_groups=3, as_frame=True, random_state=1)
    in_order = corpus[np.lexsort([truth.year, truth.group])]
    model = fit(quick(DMR, 4, max_iter=60), cut(in_order, 6))
    assert error_in_terms(model.topic_prior(corpus), model, truth.document_prior, truth) < 0.2


def test_planted_authors_are_found_across_blocks(client):
    corpus, truth = make_topic_corpus(600, 200, 4, n_authors=30, random_state=1)
    model = fit(quick(AuthorTopic, 4, max_iter=60), cut(corpus, 6))
    assert model.authors_.tolist() == truth.authors
    assert error_in_terms(model.author_topic_, model, truth.author_topic, truth) < 0.2


# The result


@pytest.mark.parametrize("model_class", MODELS)
def test_the_result_is_an_ordinary_estimator_that_counts_each_token_once(
    client, corpus, model_class
):
    model, local = quick(model_class), quick(model_class).fit(corpus)
    assert fit(model, cut(corpus, 3)) is model
    assert {name: np.shape(value) for name, value in vars(model).items()} == {
        name: np.shape(value) for name, value in vars(local).items()
    }
    for name in "vocabulary_", "n_documents_", "term_counts_", "authors_", "metadata_names_":
        assert_array_equal(getattr(model, name, None), getattr(local, name, None))
    assert_allclose(term_totals(model), corpus.dtm.sum(axis=0), atol=0.01)
    assert b"distributed" not in pickle.dumps(model)
    assert model.partial_fit(corpus[:50]).n_documents_ == 850


@pytest.mark.parametrize("model_class", MODELS)
def test_the_result_depends_on_the_seed_and_not_on_the_workers(client, corpus, model_class):
    blocks = [delayed(corpus[rows]) for rows in np.split(np.arange(800), [500, 600, 700])]
    on_two_workers = fit(quick(model_class), blocks)
    with Client(n_workers=1, threads_per_worker=2, processes=False, **LOOPBACK):
        assert_same_fit(fit(quick(model_class), blocks), on_two_workers)
    reseeded = fit(quick(model_class, random_state=1), blocks)
    assert not np.array_equal(reseeded.components_, on_two_workers.components_)


def test_every_form_of_the_same_blocks_gives_the_same_model(client, corpus):
    dtm = corpus.dtm
    dense = da.from_array(dtm.toarray(), chunks=(400, -1))
    expected = fit(quick(LDA), cut(dtm, 2))
    for X in [
        client.scatter([dtm[:400], dtm[400:]], hash=False),
        dense,
        dense.map_blocks(sp.csr_array),
        dense.rechunk((400, 70)).map_blocks(sp.csr_matrix),
    ]:
        assert_same_fit(fit(quick(LDA), X), expected)


def test_weights_are_scaled_over_all_blocks(client, corpus):
    weights = TfidfTransformer().fit_transform(corpus.dtm)
    model = fit(quick(LDA), cut(weights, 3))
    assert model.weight_scale_ == pytest.approx(1 / weights.data.mean())
    expected = np.ravel(weights.sum(axis=0)) * model.weight_scale_
    assert_allclose(term_totals(model), expected, 1e-3, 1e-3)


@pytest.mark.parametrize("model_class", MODELS)
def test_a_warm_start_keeps_the_topics_and_drops_the_old_counts(client, corpus, model_class):
    model = quick(model_class, max_iter=60, warm_start=True).fit(corpus[:400])
    before = model.components_
    fit(model.set_params(max_iter=10), cut(corpus[400:], 3))
    assert abs(model.components_ - before).sum(axis=1).max() < 0.4
    assert_allclose(term_totals(model), corpus[400:].dtm.sum(axis=0), atol=0.01)


@pytest.mark.parametrize("model_class", MODELS)
def test_blocks_may_lack_documents_or_tokens(client, model_class):
    counts = np.r_[np.zeros((2, 4)), COUNTS]
    corpus = Corpus(counts, authors=list("ZZAABB"), metadata=list("zzaabb"))
    blocks = [corpus[:0], corpus[:2], corpus[2:3], corpus[3:]]
    model, local = fit(quick(model_class, 2), blocks), quick(model_class, 2).fit(corpus)
    assert model.n_documents_ == 6
    assert_allclose(term_totals(model), COUNTS.sum(axis=0), atol=0.01)
    for name in "authors_", "metadata_names_":
        assert_array_equal(getattr(model, name, None), getattr(local, name, None))
    assert_array_equal(transform(model, blocks), model.transform(corpus))


# Side data


def test_authors_are_shared_between_blocks_and_unsigned_documents_are_not(client):
    blocks = [
        Corpus(COUNTS, authors=["B", "C", [], "B"]),
        Corpus(COUNTS, authors=[[], [], [], []]),
        Corpus(COUNTS, authors=["A", "A", "B", None]),
    ]
    model = fit(quick(AuthorTopic, 2), blocks)
    assert model.authors_.tolist() == ["A", "B", "C"]
    assert_allclose(model.author_counts_, [30, 35, 15], rtol=1e-5)
    assert_allclose(term_totals(model), 3 * COUNTS.sum(axis=0), rtol=1e-5)


def test_metadata_is_encoded_as_if_in_one_table(client, corpus):
    """Each block is one year, in which no country speaks twice."""
    frame = pd.DataFrame({"country": [f"c{i}" for i in range(100)] * 3})
    frame["year"] = np.repeat([1990, 1991, 1995], 100)
    speeches = Corpus(corpus.dtm[:300], metadata=frame)
    model, local = fit(quick(DMR), cut(speeches, 3)), quick(DMR).fit(speeches)
    ours, theirs = (each.metadata_encoding_.encode(speeches).toarray() for each in (model, local))
    assert_allclose(ours, theirs)
    with pytest.raises(ValueError, match="'country' has a different label in every row"):
        fit(quick(DMR), cut(speeches[:100], 2))


def test_a_warm_start_appends_new_authors_and_labels(client):
    old = Corpus(COUNTS, authors=list("BBCC"), metadata=list("bbcc"))
    new = Corpus(COUNTS, authors=list("DCAA"), metadata=list("dcaa"))
    authored, regressed = (
        fit(quick(model_class, 2, warm_start=True).fit(old), cut(new, 2))
        for model_class in (AuthorTopic, DMR)
    )
    assert authored.authors_.tolist() == list("BCAD")
    assert regressed.metadata_names_.tolist() == [f"x0_{label}" for label in "bcad"]


def test_constant_metadata_has_no_effect(client):
    model = fit(quick(DMR, 2), cut(Corpus(COUNTS, metadata=list("aaaa")), 2))
    assert_array_equal(model.components_, fit(quick(LDA, 2), cut(COUNTS, 2)).components_)


@pytest.mark.parametrize("model_class", [AuthorTopic, DMR])
def test_without_side_data_a_model_warns_that_it_is_lda(client, model_class):
    with pytest.warns(UserWarning, match="so it is LDA"):
        model = fit(quick(model_class, 2), cut(COUNTS, 2))
    assert_array_equal(model.components_, fit(quick(LDA, 2), cut(COUNTS, 2)).components_)


# What travels


@pytest.mark.parametrize("model_class", MODELS)
def test_the_client_never_holds_the_corpus(client, model_class):
    """Nor does the scheduler, which runs in this process and passes every message on."""
    settings = {"document_length": 1500, "beta": 1, "n_authors": 9, "n_groups": 3}
    seed, n_copies = make_topic_corpus(50, 1000, 5, random_state=0, **settings)[0], 15
    blocks = [delayed(seed)[np.tile(np.arange(50), n_copies)]] * 4
    fit(quick(model_class, max_iter=1), [seed])  # loads the compiled code
    tracemalloc.start()
    try:
        model = fit(quick(model_class, max_iter=2), blocks)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.term_counts_.sum() == 4 * n_copies * seed.dtm.sum()
    assert peak < n_copies * sys.getsizeof(seed) / 2  # half of one block


def test_traffic_is_bounded_by_the_table_and_not_by_the_tokens(client, corpus):
    traffic = []
    with after_each_sweep(lambda record: traffic.append(sum(record.args))):
        fit(quick(LDA), cut(corpus, 8))
    assert len(traffic) == 11
    n_cells = 200 * with_spares(5)
    assert 0 < min(traffic) <= max(traffic) <= 2 * 2 * n_cells * 3  # ways, workers, cells, bytes


@given(
    st.dictionaries(
        st.integers(0, 70_000) | st.integers(0, 300),
        st.integers(-(2**16) + 1, 2**16 - 1) | st.sampled_from([-129, -128, 127, 128, 2**15]),
    ),
    st.integers(0, 15),
)
def test_packed_changes_lose_nothing(amounts, shift):
    cells = np.zeros(70_001, np.int32)
    cells[list(amounts)] = [amount << shift for amount in amounts.values()]
    expected, table = cells - 1, np.full_like(cells, -1)
    pickle.loads(pickle.dumps(Changes.take(cells))).add_to(table)
    assert_array_equal(table, expected)
    assert not cells.any()


# Transform and search


@pytest.mark.parametrize("model_class", [*MODELS, LSA])
def test_transform_equals_the_models_own(client, corpus, model_class):
    model = (LSA(5) if model_class is LSA else quick(model_class)).fit(corpus)
    assert_array_equal(transform(model, cut(corpus, 3)), model.transform(corpus))


def test_transform_keeps_the_chunks_and_the_model_as_it_was_called(client, corpus):
    model = quick(LDA).fit(corpus)
    X = da.from_array(corpus.dtm.toarray(), chunks=(300, -1)).map_blocks(sp.csr_array)
    shares, expected = transform(model, X), model.transform(corpus)
    model.partial_fit(corpus[:100])
    assert shares.chunks == ((300, 300, 200), (5,))
    assert_array_equal(shares, expected)


def test_transform_computes_only_the_blocks_that_are_asked_for(client):
    model = quick(LDA, 2).fit(COUNTS)
    shares = transform(model, [delayed(COUNTS), delayed(-COUNTS)])
    assert_array_equal(shares.blocks[0], model.transform(COUNTS))
    with pytest.raises(ValueError, match="(?s)Negative.*block 1 "):
        shares.compute()


@pytest.mark.parametrize("model_class", [AuthorTopic, DMR])
def test_a_search_on_the_cluster_equals_a_local_one(client, corpus, model_class):
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(quick(model_class), {"n_components": [2, 5]}, cv=folds)
    local = clone(search).fit(corpus)
    here = os.getpid()

    def score_elsewhere(model, X):
        assert os.getpid() != here
        return model.score(X)

    with joblib.parallel_config(backend="dask"):
        search.set_params(scoring=score_elsewhere, error_score="raise", n_jobs=-1).fit(corpus)
    for name in "split0_test_score", "split1_test_score":
        assert_array_equal(search.cv_results_[name], local.cv_results_[name])
    assert_same_fit(search.best_estimator_, local.best_estimator_)


# Errors

LABELLED = Corpus(COUNTS, metadata={"x": list("aabb")})
WORDS = Corpus(COUNTS, vocabulary=list("abcd"))


@pytest.mark.filterwarnings("ignore:DMR was given no metadata")
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "empty list"),
        (da.ones(4), "two dimensions"),
        ([0 * COUNTS, COUNTS[:0]], "Every document is empty"),
        ([COUNTS, -COUNTS], "Negative.*block 1 "),
        ([COUNTS[:0], COUNTS, COUNTS * np.nan], "NaN.*block 2 "),
        ([COUNTS, COUNTS[:, :3]], "3 features.*block 1 "),
        ([COUNTS, ["some text"]], "holds text.*block 1 "),
        ([WORDS, Corpus(COUNTS, vocabulary=list("abdc"))], "vocabulary differs.*block 1 "),
        ([LABELLED, COUNTS], "blocks 0 and 1, only one has metadata"),
        ([LABELLED, Corpus(COUNTS, metadata={"y": list("aabb")})], "columns differ"),
        ([LABELLED, Corpus(COUNTS, metadata={"x": [0.5] * 4})], "'x' holds labels in one block"),
        ([COUNTS, COUNTS * 1e300], "A block holds.*block 1 "),
        ([[[1e9, 1]]] * 3, "One term or author has 3e\\+09 tokens"),
    ],
)
def test_bad_blocks_are_named_and_leave_the_model_as_it_was(client, X, message):
    model = quick(DMR, 2).fit(LABELLED)
    before = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match=f"(?s){message}"):
        fit(model, X)
    assert_same_fit(model, before)


def test_other_arguments_are_refused():
    with pytest.raises(TypeError, match="LDA, AuthorTopic or DMR; got LSA"):
        fit(LSA(), [COUNTS])
    with pytest.raises(TypeError, match="got Corpus. For data in memory"):
        fit(LDA(), LABELLED)
    with pytest.raises(ValueError, match="n_components"):
        fit(LDA(0), [COUNTS])
    with pytest.raises(TypeError, match="got TfidfTransformer"):
        transform(TfidfTransformer(), [COUNTS])
    with pytest.raises(NotFittedError):
        transform(LDA(), [COUNTS])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "sktopic.distributed")
    with pytest.raises(ModuleNotFoundError, match=r"\[dask\]"):
        import_module("sktopic.distributed")


def test_a_scattered_block_that_is_gone_is_named(client):
    blocks = client.scatter([COUNTS, COUNTS], hash=False)
    client.cancel(blocks[1])
    with pytest.raises(RuntimeError, match="no longer on the cluster"):
        fit(quick(LDA, 2), blocks)


def test_an_interrupted_fit_frees_the_workers(client, corpus):
    def interrupt(record):
        raise KeyboardInterrupt

    model = quick(LDA)
    with after_each_sweep(interrupt), pytest.raises(KeyboardInterrupt):
        fit(model, cut(corpus, 4))
    assert vars(model) == vars(quick(LDA))
    gc.collect()
    deadline = time.monotonic() + 60
    while any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_killed_worker_gives_an_error_and_then_the_same_model(client, corpus):
    blocks = cut(corpus, 4)
    model = fit(quick(LDA), blocks)
    before, sweeps = pickle.loads(pickle.dumps(model)), []
    victim = min(client.run(os.getpid).values())

    def kill_in_the_fifth(record):
        sweeps.append(record)
        if len(sweeps) == 5:
            os.kill(victim, signal.SIGKILL)

    with after_each_sweep(kill_in_the_fifth), pytest.raises(RuntimeError, match="worker was lost"):
        fit(model, blocks)
    assert_same_fit(model, before)
    assert_same_fit(fit(clone(model), blocks), before)
