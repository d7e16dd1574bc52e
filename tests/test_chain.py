"""The Gibbs chain against enumeration, a recount and the textbook sampler."""

from collections import Counter

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.stats import chi2, entropy

from sktopic._authors import encode_authors
from sktopic._sampling import tables
from sktopic._sampling.chain import Chain, Counts, choose_unit, heaviest_row
from sktopic._sampling.entries import Entries, Margins
from sktopic._sampling.schedule import Threads
from sktopic.datasets import make_topic_corpus

KINDS = [("lda", False), ("dmr", False), ("authors", False), ("lda", True), ("dmr", True)]

every_model = pytest.mark.parametrize("model", ["lda", "dmr", "authors"])
every_kernel = pytest.mark.parametrize("model, sparse", KINDS)


def new_chain(dtm, n_topics, unit=None, n_threads=1, **options):
    entries = Entries.of(sp.csr_array(dtm))
    margins = Margins.of(entries, np.shape(dtm)[1])
    unit = unit or choose_unit(heaviest_row(margins, options.get("bylines")))
    with Threads(n_threads) as threads:
        return Chain(entries, margins, n_topics, unit, threads, **options)


def sweep(chain, priors, beta, n_sweeps, seed=0, n_threads=1):
    with Threads(n_threads) as threads:
        for each in np.random.default_rng(seed).integers(2**63, size=n_sweeps):
            chain.sweep(priors, beta, int(each), threads)
    return chain


def assignments(chain, bylines=None):
    """Each token's document, term, owner and topic."""
    tokens, used = chain.tokens, slice(chain.n_tokens)
    documents = owners = tokens.documents[used]
    if bylines is not None:
        owners = bylines.indices[bylines.indptr[documents] + chain.authors.places[used]]
    return documents, chain.row_terms[tokens.terms[used]], owners, tokens.topics[used]


def weights_of(table, n_rows, n_topics):
    sums = np.zeros((n_rows, -(-n_topics // 16) * 16), np.float32)
    table.add_to(sums, 1.0, Threads(1))
    assert not sums[:, n_topics:].any()
    return sums[:, :n_topics]


def term_topic(chain):
    counts = np.zeros((chain.n_terms, chain.n_topics))
    counts[chain.row_terms] = weights_of(chain.term_table, len(chain.row_terms), chain.n_topics)
    return counts / chain.unit


def side_data(model, n_documents, n_topics, rng):
    """The chain's keywords, and its table of priors."""
    priors = rng.uniform(0.05, 0.5, (min(3, n_documents) if model == "dmr" else 1, n_topics))
    if model == "dmr":
        return {"prior_rows": np.arange(n_documents) % 3}, priors
    if model == "lda":
        return {}, priors
    signs = rng.random((n_documents, 20)) < 0.05
    signs[np.arange(n_documents), rng.integers(20, size=n_documents)] = True
    return {"bylines": sp.csr_array(signs.astype(np.int32))}, priors


TINY = {
    "lda": ([[2, 1, 0], [0, 1, 1]], [[0.3, 0.8]], {}),
    "lda, three topics": ([[1, 1, 0], [0, 1, 0]], [[0.2, 0.5, 1.5]], {}),
    "dmr": (
        [[1, 1, 0], [0, 1, 1], [1, 0, 0]],
        [[0.2, 1.5], [2.0, 0.4]],
        {"prior_rows": np.array([1, 0, 1])},
    ),
    "co-authors": (
        [[1, 1], [1, 0], [0, 1]],
        [[0.2, 0.5]],
        {"bylines": sp.csr_array([[1, 1], [1, 0], [1, 0]])},
    ),
    "three co-authors": (
        [[1, 1], [1, 0]],
        [[0.15, 0.4]],
        {"bylines": sp.csr_array([[1, 1, 1], [0, 1, 0]])},
    ),
}


@pytest.mark.parametrize(
    "case, sparse",
    [(case, False) for case in TINY] + [(case, True) for case in TINY if "authors" not in case],
)
def test_long_run_frequencies_are_the_enumerated_posterior(case, sparse):
    (dtm, priors, side), beta, n_sweeps = TINY[case], 0.3, 20_000
    priors, bylines = np.array(priors), side.get("bylines")
    chain, visits = new_chain(dtm, priors.shape[1], sparse=sparse, **side), Counter()
    sweep(chain, priors, beta, 10)
    with Threads(1) as threads:
        for seed in np.random.default_rng(1).integers(2**63, size=n_sweeps).tolist():
            chain.sweep(priors, beta, seed, threads)
            documents, terms, owners, topics = assignments(chain, bylines)
            visits[tuple(zip(owners.tolist(), topics.tolist(), strict=True))] += 1

    signs = np.eye(len(dtm)) if bylines is None else bylines.toarray()
    owner_priors = priors[side.get("prior_rows", np.zeros(signs.shape[1], int))]
    choices = [np.flatnonzero(signs[document]).tolist() for document in documents]
    exact = reference.exact_posterior(terms, choices, owner_priors, beta, len(dtm[0]))
    distance = sum(abs(visits[state] / n_sweeps - p) for state, p in exact.items()) / 2
    # What independent draws would leave; neighbouring sweeps are correlated.
    noise = sum(np.sqrt(p / (2 * np.pi * n_sweeps)) for p in exact.values())
    assert set(visits) <= set(exact)
    assert distance < 2 * noise < 0.05


@pytest.mark.parametrize("n_topics", [2, 15, 16, 17, 50, 113, 300])
@pytest.mark.parametrize("model", ["lda", "dmr"])
def test_batched_draws_follow_the_conditional_in_every_lane_and_vector(model, n_topics):
    """Heavy earlier counts fix the topics, so that one-token documents are independent draws."""
    rng, n_documents = np.random.default_rng(n_topics), 36_000
    terms = np.arange(n_documents) % 2
    dtm = sp.csr_array((np.ones(n_documents), terms, np.arange(n_documents + 1)))
    side, priors = side_data(model, n_documents, n_topics, rng)
    earlier = rng.uniform(1, 4, (2, n_topics)) * 1e8 / n_topics
    chain = new_chain(dtm, n_topics, unit=1, **side)
    chain.add_counts(Counts(earlier))
    documents, terms, _, topics = assignments(sweep(chain, priors, 0.1, 2))

    rows = side.get("prior_rows", np.zeros(n_documents, int))[documents]
    seen = np.zeros((len(priors), 2, n_topics))
    np.add.at(seen, (rows, terms, topics), 1)
    expected = priors[:, None] * earlier / earlier.sum(axis=0)
    expected *= seen.sum(axis=2, keepdims=True) / expected.sum(axis=2, keepdims=True)
    statistic = np.sum((seen - expected) ** 2 / expected)
    assert chi2.sf(statistic, 2 * len(priors) * (n_topics - 1)) > 1e-4


@pytest.mark.parametrize("n_topics", [2, 17, 300, 700])
@pytest.mark.parametrize("model", ["lda", "dmr"])
def test_sparse_draws_follow_the_prior_in_every_block(model, n_topics):
    """Under a vast beta the terms say nothing, so one-token documents are independent draws."""
    rng, n_documents = np.random.default_rng(n_topics), 60_000
    side, priors = side_data(model, n_documents, n_topics, rng)
    chain = new_chain(np.ones((n_documents, 1)), n_topics, sparse=True, **side)
    documents, _, _, topics = assignments(sweep(chain, priors, 1e8, 2))
    seen = np.zeros(priors.shape)
    np.add.at(seen, (side.get("prior_rows", np.zeros(n_documents, int))[documents], topics), 1)
    expected = reference.normalised(priors) * seen.sum(axis=1, keepdims=True)
    assert chi2.sf(np.sum((seen - expected) ** 2 / expected), seen.size - len(seen)) > 1e-4


@pytest.mark.parametrize("n_topics", [2, 5, 40])
@pytest.mark.parametrize("sparse", [False, True])
def test_tokens_stay_put_less_often_and_keep_their_distribution(sparse, n_topics):
    """Under a vast beta, each one-token document is a chain of its own over the prior."""
    priors = np.r_[1.0, np.linspace(1, 2, n_topics - 1) / (n_topics - 1)][None]
    shares, n_documents = reference.normalised(priors)[0], 60_000
    chain = new_chain(np.ones((n_documents, 1)), n_topics, sparse=sparse)
    before = assignments(sweep(chain, priors, 1e8, 6))[-1].copy()
    after = assignments(sweep(chain, priors, 1e8, 1, seed=1))[-1]
    assert_allclose(np.bincount(after) / n_documents, shares, atol=0.006)
    if sparse:
        flows = np.outer(shares, shares) / (1 - np.minimum.outer(shares, shares))  # by Liu's rule
        assert np.mean(before != after) == pytest.approx(flows.sum() - flows.trace(), abs=0.006)
    else:
        assert np.mean(before == after) < 0.7 * shares @ shares  # the rate of independent draws


@pytest.mark.parametrize("shape", [(400, 100), (5000, 8)], ids=["by document", "by term"])
def test_long_lists_are_sampled_as_the_textbook_sampler_does(shape):
    (n_documents, length), n_topics, beta = shape, 300, 0.02
    dtm = make_topic_corpus(n_documents, 300, 20, document_length=length, random_state=0)[0].dtm
    priors = np.random.default_rng(0).uniform(0.01, 0.1, (1, n_topics))
    chain = sweep(new_chain(dtm, n_topics, sparse=True), priors * 1e10, 1e10, 1)
    ours = reference.normalised(term_topic(sweep(chain, priors, beta, 30, seed=1)).T + beta)
    bylines, flat = sp.eye_array(n_documents, format="csr"), np.ones((n_topics, 300))
    # The entropy is still rising, so the two must move their tokens by the same rule.
    plain = reference.gibbs(
        dtm, bylines, priors.repeat(n_documents, 0), beta, flat, 30, 0, liu=True
    )
    assert chain.grid.n_groups > 1
    assert entropy(ours, axis=1).mean() == pytest.approx(entropy(plain, axis=1).mean(), rel=0.02)
    found, expected = (reference.perplexity(dtm[:100], each, priors[0]) for each in (ours, plain))
    assert found == pytest.approx(expected, rel=0.03)


def assert_tables_are_a_recount(chain, dtm, bylines):
    documents, terms, owners, topics = assignments(chain, bylines)
    weights = np.resize(chain.tokens.weights, chain.n_tokens).astype(np.int64)

    def recount(rows, columns, shape, values=weights):
        return sp.coo_array((values, (rows, columns)), shape=shape).toarray()

    n_tokens = recount(documents, terms, dtm.shape, np.ones_like(weights))
    assert_array_equal(n_tokens, np.ceil(dtm))
    assert np.all(abs(recount(documents, terms, dtm.shape) - dtm * chain.unit) <= n_tokens)
    by_term = recount(terms, topics, (chain.n_terms, chain.n_topics))
    by_owner = recount(owners, topics, (chain.n_owners, chain.n_topics))
    assert_array_equal(term_topic(chain) * chain.unit, np.float32(by_term))
    assert_array_equal(weights_of(chain.owner_table, *by_owner.shape), np.float32(by_owner))
    assert_array_equal(chain.board.totals[: chain.n_topics], by_term.sum(axis=0))
    if bylines is not None:
        assert bylines.toarray()[documents, owners].all()
        rows = np.r_[np.arange(chain.n_owners), chain.authors.copied]
        assert_array_equal(chain.authors.totals, by_owner.sum(axis=1)[rows])
        copies = weights_of(chain.owner_table, len(rows), chain.n_topics)
        assert_array_equal(copies, np.float32(by_owner[rows]))


@every_kernel
@given(
    shape=st.tuples(st.integers(1, 150), st.integers(1, 90)),
    mean=st.sampled_from([0.02, 0.5, 4, 30]),
    divisor=st.sampled_from([1, 1, 3, 8]),
    n_topics=st.integers(1, 70),
    n_threads=st.integers(1, 3),
)
def test_count_tables_equal_a_recount(model, sparse, shape, mean, divisor, n_topics, n_threads):
    rng = np.random.default_rng(0)
    dtm = rng.poisson(mean * rng.exponential(size=shape)) / divisor
    dtm[-1, -1] += 1
    side, priors = side_data(model, shape[0], n_topics, rng)
    chain = new_chain(dtm, n_topics, n_threads=n_threads, sparse=sparse, **side)
    sweep(chain, priors, 0.05, 3, n_threads=n_threads)
    assert_tables_are_a_recount(chain, dtm, side.get("bylines"))
    if not sparse:
        labels, before = (
            rng.permutation(n_topics).astype(np.uint16) // 2,
            assignments(chain)[-1].copy(),
        )
        chain.merge_topics(labels)
        assert_array_equal(assignments(chain)[-1], labels[before])
        assert_tables_are_a_recount(chain, dtm, side.get("bylines"))


@every_kernel
def test_any_number_of_threads_gives_the_same_bits(model, sparse, monkeypatch):
    monkeypatch.setattr(tables, "_CELLS_PER_JOB", 150)  # so that even small tables are shared out
    rng = np.random.default_rng(0)
    dtm = rng.poisson(2.3 * rng.exponential(size=(600, 400)))
    side, priors = side_data(model, len(dtm), 20, rng)
    one, *others = (
        sweep(new_chain(dtm, 20, n_threads=n, sparse=sparse, **side), priors, 0.05, 4, n_threads=n)
        for n in (1, 2, 3, 8)
    )
    assert one.grid.n_groups >= 8
    for chain in others:
        assert_equal(assignments(chain, side.get("bylines")), assignments(one, side.get("bylines")))
    assert_tables_are_a_recount(others[-1], dtm, side.get("bylines"))


@every_kernel
def test_narrow_cells_give_the_same_chain(model, sparse):
    rng = np.random.default_rng(0)
    dtm = rng.poisson(rng.exponential(size=(300, 200)))
    side, priors = side_data(model, len(dtm), 40, rng)
    wide, narrow = (
        sweep(new_chain(dtm, 40, sparse=sparse, **side, **cells), priors, 0.05, 4)
        for cells in ({}, {"unit": 1, "narrow": True})
    )
    assert narrow.owner_table.counts.itemsize == narrow.term_table.counts.itemsize == 2
    assert_equal(assignments(narrow, side.get("bylines")), assignments(wide, side.get("bylines")))
    assert_tables_are_a_recount(narrow, dtm, side.get("bylines"))


@pytest.mark.parametrize("total", [2**16 - 1, 2**16])
@pytest.mark.parametrize("heavy", ["term", "document", "author"])
def test_cells_are_narrow_only_while_a_whole_row_fits_one(heavy, total):
    halves, side = np.array([total // 2, total - total // 2]), {}
    dtm = {"term": halves[:, None], "document": halves[None], "author": np.diag(halves)}[heavy]
    if heavy == "author":
        side = {"bylines": sp.csr_array([[1], [1]])}
    chain = sweep(new_chain(dtm, 1, unit=1, narrow=True, **side), np.ones((1, 1)), 0.1, 2)
    assert_tables_are_a_recount(chain, dtm, side.get("bylines"))


@pytest.mark.parametrize("size", [2**16, 2**16 + 1])
@pytest.mark.parametrize("model, sparse", [("authors", False), ("lda", True)])
def test_no_number_of_a_document_or_term_wraps_around(model, sparse, size):
    side, priors = side_data(model, size, 3, np.random.default_rng(0))
    chain = new_chain(sp.eye_array(size), 3, unit=1, narrow=True, sparse=sparse, **side)
    documents, terms, owners, topics = assignments(
        sweep(chain, priors, 0.1, 2), side.get("bylines")
    )
    assert_array_equal(np.sort(documents), np.arange(size))
    assert_array_equal(terms, documents)
    assert_array_equal(term_topic(chain)[terms], np.eye(3)[topics])
    by_owner = sp.coo_array((np.ones(size), (owners, topics)), shape=(chain.n_owners, 3))
    assert_array_equal(weights_of(chain.owner_table, chain.n_owners, 3), by_owner.toarray())


@pytest.mark.parametrize("value", [1, 1.00009])
def test_the_heaviest_cell_does_not_overflow(value):
    chain = sweep(new_chain(np.full((2**16 - 1, 1), value), 1), np.ones((1, 1)), 0.1, 2)
    assert_allclose(term_topic(chain), (2**16 - 1) * value, rtol=1e-3)


@every_model
def test_the_tiled_schedule_predicts_as_well_as_the_textbook_sampler(model):
    """Both start from the same rough topics, so that they do not differ by local optima."""
    side = {"lda": {}, "dmr": {"n_groups": 3}, "authors": {"n_authors": 150}}[model]
    corpus, truth = make_topic_corpus(2000, 2500, 8, document_length=75, **side, random_state=0)
    train, test, beta = corpus.dtm[:1800], corpus.dtm[1800:], 0.05
    keywords, bylines, priors = {}, sp.eye_array(1800, format="csr"), truth.alpha[None]
    if model == "dmr":
        keywords, priors = {"prior_rows": np.arange(1800)}, truth.document_prior[:1800]
    if model == "authors":
        keywords = {"bylines": (bylines := encode_authors(corpus[:1800].authors)[1])}
    owner_priors = np.broadcast_to(priors, (bylines.shape[1], 8)).copy()
    start = 0.2 * truth.components + 0.8 / 2500

    ours, plain = [], []
    for seed in range(3):
        chain, guide = new_chain(train, 8, unit=64, **keywords), Counts(1e6 * start.T)
        chain.add_counts(guide)
        sweep(chain, priors, beta, 1, seed + 10).add_counts(guide.times(-1))
        ours.append(reference.normalised(term_topic(sweep(chain, priors, beta, 30, seed)).T + beta))
        plain.append(reference.gibbs(train, bylines, owner_priors, beta, start, 30, seed))
    assert chain.grid.n_groups >= 4

    def mean_perplexity(fits):
        return np.mean([reference.perplexity(test, topics, truth.alpha) for topics in fits])

    assert mean_perplexity(ours) == pytest.approx(mean_perplexity(plain), rel=0.005)
    assert mean_perplexity(ours) < 0.7 * mean_perplexity([start])
