"""`transform` and `score` against plain CVB0."""

from itertools import product

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from conftest import CORPORA
from numpy.testing import assert_allclose, assert_array_equal
from samplers import LARGE, every_sampler, quick, recounted

from sktopic import DMR, LDA, AuthorTopic, Corpus
from sktopic._sampling import fold_in
from sktopic._sampling.entries import Entries, Rows
from sktopic._sampling.schedule import Threads


def folded(function, counts, topics, priors, n_threads=1):
    """Every document has all the rows of `priors`."""
    rows = Rows.of(sp.csr_array(np.ones((len(counts), len(priors)))))
    with Threads(n_threads) as threads:
        return function(Entries.of(sp.csr_array(counts)), topics, priors, rows, threads)


@pytest.mark.parametrize("n_topics", [1, 3, 16, 37])
@pytest.mark.parametrize("n_priors", [1, 3])
@pytest.mark.parametrize("divisor", [1, 2.5])
def test_shares_match_plain_cvb0(n_topics, n_priors, divisor):
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(150, 0.1), n_topics)
    priors = rng.uniform(0.1, 1, (n_priors, n_topics)) * 10.0 ** np.arange(n_priors)[:, None]
    words = rng.dirichlet(np.full(n_topics, 0.3)) @ topics
    counts = rng.multinomial([0, 1, 2, 10, 60, 300], words) / divisor
    expected = [reference.fold_in(row, topics, priors) for row in counts]
    errors = abs(folded(fold_in.topic_shares, counts, topics, priors) - expected).sum(axis=1) / 2
    assert errors.max() < 5 * fold_in.TOLERANCE <= 0.02  # it stops before the fixed point


@pytest.mark.parametrize("function", [fold_in.topic_shares, fold_in.completion_scores])
def test_any_number_of_threads_and_jobs_gives_the_same_bits(function, monkeypatch):
    topics = np.random.default_rng(0).dirichlet(np.full(300, 0.1), 20)
    problem = LARGE.dtm[:200].toarray(), topics, np.full((1, 20), 0.1)
    expected = folded(function, *problem)
    monkeypatch.setattr(fold_in, "_CELLS_PER_JOB", 10_000)
    for n_threads in (1, 2, 3, 8):
        assert_array_equal(folded(function, *problem, n_threads), expected)


def plain_priors(model, document):
    """The priors that the definitions give one document, in `transform` and in `score`."""
    if isinstance(model, DMR):
        return [model.topic_prior(document)] * 2
    if isinstance(model, LDA):
        return [model.alpha_] * 2
    rows, total = np.isin(model.authors_, document.authors[0]), model.alpha_.sum()
    shares = model.author_topic_[rows]
    return shares.mean(axis=0) * total, shares * (model.author_counts_[rows, None] + total)


@every_sampler
def test_transform_is_cvb0_under_the_models_own_prior(sampler):
    model = quick(sampler, 6).fit(LARGE[:300])
    test = recounted(LARGE[300:310], LARGE.dtm[300:310].toarray() * (np.arange(300) < 40))
    for i, shares in enumerate(model.transform(test)):
        prior, _ = plain_priors(model, test[[i]])
        expected = reference.fold_in(test.dtm.toarray()[i], model.components_, prior)
        assert_allclose(shares, expected, atol=0.01)


@every_sampler
@pytest.mark.parametrize("values", [[1], [1, 1], [2, 1], [1.5, 0.4], [1, 1, 1]], ids=str)
def test_a_score_is_that_of_some_split_into_whole_tokens(sampler, values):
    """Whichever way the coins fall, each half must be predicted from the other alone."""
    model = quick(sampler, 6).fit(LARGE[:40])
    topics, n_tokens = model.components_, np.ceil(values).astype(int)
    for i in range(4):
        row, terms = np.zeros(300), np.argsort(-topics[i])[: len(values)]
        row[terms] = values
        document, possible = recounted(LARGE[[i]], row[None]), []
        _, priors = plain_priors(model, document)
        for heads in product(*map(range, n_tokens + 1)):
            half = np.zeros(300)
            half[terms] = row[terms] * heads / n_tokens
            shares = [reference.fold_in(seen, topics, priors, 10) for seen in (half, row - half)]
            possible.append(np.sum([row - half, half] * np.log(shares @ topics)) / row.sum())
        assert abs(np.array(possible) - model.score(document)).min() < 2e-3


@every_sampler
def test_more_topics_cannot_predict_noise(sampler):
    """A score that leaked would fall below the perplexity of the source."""
    noise = np.random.default_rng(0).multinomial(20, np.full(300, 1 / 300), 600)
    corpus = recounted(LARGE[:600], noise)
    assert quick(sampler, 40, alpha=0.1).fit(corpus[:400]).perplexity(corpus[400:]) > 300


@pytest.mark.parametrize("sampler", [LDA, DMR])
def test_perplexity_matches_plain_completion(sampler):
    model, test = quick(sampler, 6).fit(LARGE[:400]), LARGE[400:]
    priors = model.topic_prior(test) if sampler is DMR else model.alpha_
    expected = reference.perplexity(test.dtm, model.components_, priors)
    assert model.perplexity(test) == pytest.approx(expected, rel=0.03)


def test_an_unknown_author_is_scored_like_a_document_of_lda():
    model, test = quick(AuthorTopic, 6).fit(LARGE[:400]), LARGE.dtm[400:]
    found = model.perplexity(Corpus(test, authors=["unknown"] * 1000))
    assert found == pytest.approx(reference.perplexity(test, model.components_, model.alpha_), 0.03)


@pytest.mark.parametrize("name", ["poliblog5k", "korean-nsmc"])
def test_perplexity_of_real_text_matches_the_neutral_judge(real_corpus, monkeypatch, name):
    counts = real_corpus(name)[0]
    monkeypatch.syspath_prepend(CORPORA.parent)
    judge = pytest.importorskip("judge")
    train, test = judge.split(counts.shape[0])
    model = quick(LDA, 20, max_iter=40).fit(counts[train])
    expected = judge.perplexity(model.components_, counts[test], model.alpha_)
    assert model.perplexity(counts[test]) == pytest.approx(expected, rel=0.03)
