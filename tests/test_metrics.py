import copy
import pickle
from itertools import combinations
from math import log

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers, sampled_from
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus, CorpusVectorizer
from sktopic._cooccurrence import count_together
from sktopic.datasets import make_topic_corpus
from sktopic.metrics import (
    coherence,
    coherence_scorer,
    diversity,
    exclusivity,
    make_coherence_scorer,
    match_topics,
    neg_perplexity_scorer,
    stability,
)

FOLDS = KFold(2, shuffle=True, random_state=0)


def with_topics(components):
    components = np.array(components, dtype=float)
    model = LDA(len(components), max_iter=10, random_state=0).fit(np.ones_like(components))
    model.components_ = components / components.sum(axis=1, keepdims=True)
    return model


@pytest.fixture(scope="module")
def corpus():
    return make_topic_corpus(200, 100, 4, document_length=40, random_state=0)[0]


@pytest.fixture(scope="module")
def model(corpus):
    return LDA(4, random_state=0).fit(corpus)


@pytest.fixture(scope="module")
def texts(corpus):
    return [" ".join(corpus.vocabulary.repeat(row)) for row in corpus.dtm.toarray()]


def plain_coherence(top_terms, counts, measure):
    def chance(*terms):
        return sum(all(row[term] for term in terms) for row in counts) / len(counts)

    scores = []
    for first, second in combinations(top_terms, 2):
        p, q = (max(chance(term), 1 / len(counts)) for term in (first, second))
        joint = chance(first, second) + 1e-12
        if measure == "umass":
            scores.append(log(joint / p))
        else:
            scores.append(1 if joint > 1 else log(joint / (p * q)) / -log(joint))
    return np.mean(scores)


@given(arrays(int, (7, 6), elements=integers(0, 2)), sampled_from(["npmi", "umass"]))
def test_coherence_matches_counting_by_hand(counts, measure):
    model = with_topics([[6, 5, 4, 3, 2, 1], [1, 5, 2, 3, 6, 4]])
    expected = [plain_coherence(top, counts, measure) for top in ([0, 1, 2, 3], [4, 1, 5, 3])]
    found = coherence(model, counts, measure, n_words=4)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("n_documents", [63, 64, 65, 200])
def test_documents_are_counted_across_words_of_64_bits(n_documents):
    present = np.random.default_rng(0).random((n_documents, 9)) < np.linspace(0, 1, 9)
    groups = np.array([[8, 0, 3], [3, 7, 5]])
    expected = [np.triu(present[:, terms].T.astype(int) @ present[:, terms]) for terms in groups]
    np.testing.assert_array_equal(count_together(sp.csr_array(present), groups), expected)


def test_words_that_are_absent_are_not_coherent():
    counts = [[1, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0]]
    together, apart, absent = coherence(with_topics(np.eye(3).repeat(2, 1)), counts, n_words=2)
    assert together == pytest.approx(1)
    assert absent == apart < -0.9


@pytest.mark.parametrize("measure", ["npmi", "umass"])
def test_coherence_matches_gensim(model, corpus, texts, measure):
    gensim = pytest.importorskip("gensim")
    tokens = [text.split() for text in texts]
    peer = gensim.models.CoherenceModel(
        topics=model.top_words(10),
        texts=tokens,
        dictionary=gensim.corpora.Dictionary(tokens),
        coherence={"npmi": "c_npmi", "umass": "u_mass"}[measure],
        window_size=1000,
        processes=1,
    )
    np.testing.assert_allclose(coherence(model, corpus, measure), peer.get_coherence_per_topic())


def test_coherence_sees_only_presence_and_leaves_the_counts_alone(model, corpus):
    weights = sp.csr_array(corpus.dtm * 0.01)
    before = weights.data.copy()
    np.testing.assert_array_equal(coherence(model, weights), coherence(model, corpus.dtm.tocoo()))
    np.testing.assert_array_equal(weights.data, before)


def test_exclusivity_and_diversity_by_hand():
    model = with_topics([[6, 4, 0, 0], [0, 4, 5, 1]])
    np.testing.assert_allclose(exclusivity(model, 2), [0.75, 0.75])
    np.testing.assert_allclose(exclusivity(model, 1), [1, 1])
    assert (diversity(model, 1), diversity(model, 2), diversity(model, 99)) == (1, 0.75, 0.5)


def test_matching_is_best_overall_not_greedy():
    ours = with_topics([[5, 5, 0], [9, 1, 0]])
    partners, overlaps = match_topics(ours, with_topics([[6, 4, 0], [0, 8, 2]]))
    assert partners.tolist() == [1, 0]
    np.testing.assert_allclose(overlaps, [0.5, 0.7])
    partners, overlaps = match_topics(ours, with_topics([[9, 1, 0]]))
    assert (partners.tolist(), overlaps.tolist()) == ([-1, 0], [0, 1])


def test_matching_needs_one_vocabulary(model):
    other = copy.copy(model)
    other.vocabulary_ = model.vocabulary_[::-1]
    for stranger in (other, with_topics([[1, 2]])):
        with pytest.raises(ValueError, match="same vocabulary"):
            match_topics(model, stranger)


def test_planted_topics_are_stable_and_noise_is_not(model, corpus):
    before = model.components_.copy()
    assert stability(model, corpus, n_refits=2).min() > 0.9
    np.testing.assert_array_equal(model.components_, before)
    noise = np.random.default_rng(0).poisson(0.2, (100, 100))
    unstable = LDA(4, alpha=0.1, beta=0.01, max_iter=30, random_state=0).fit(noise)
    scores = stability(unstable, noise, n_refits=2)
    assert scores.max() < 0.7
    np.testing.assert_array_equal(scores, stability(unstable, noise, n_refits=2, n_jobs=2))


def test_measures_of_lsa(corpus):
    model = LSA(3).fit(corpus)
    assert np.isfinite(coherence(model, corpus)).all()
    assert np.all((exclusivity(model) > 0) & (exclusivity(model) <= 1))
    np.testing.assert_allclose(stability(model, corpus, n_refits=1), 1, atol=1e-3)
    with pytest.raises(TypeError, match="no perplexity"):
        neg_perplexity_scorer(model, corpus)


def test_bad_arguments(model, corpus):
    with pytest.raises(ValueError, match="measure must be"):
        make_coherence_scorer("c_v")
    with pytest.raises(ValueError, match="n_words"):
        coherence(model, corpus, n_words=1)
    with pytest.raises(ValueError, match="features"):
        coherence(model, corpus.dtm[:, :50])
    with pytest.raises(NotFittedError):
        diversity(make_pipeline(CountVectorizer(), LDA()))
    with pytest.raises(TypeError, match="CountVectorizer has no components_"):
        diversity(CountVectorizer().fit(["some text"]))


def test_perplexity_scorer_on_a_model_and_a_pipeline(model, corpus, texts):
    assert neg_perplexity_scorer(model, corpus) == pytest.approx(-model.perplexity(corpus))
    pipe = make_pipeline(CountVectorizer(), LDA(4, random_state=0)).fit(texts)
    expected = -pipe[-1].perplexity(pipe[0].transform(texts))
    assert pickle.loads(pickle.dumps(neg_perplexity_scorer))(pipe, texts) == pytest.approx(expected)
    weights = np.arange(len(texts)) < 50
    weighted = neg_perplexity_scorer(pipe, texts, sample_weight=weights)
    assert weighted == pytest.approx(neg_perplexity_scorer(pipe, texts[:50]))


@pytest.mark.parametrize("routing", [False, True])
def test_multi_metric_search_over_the_vectorizer(texts, routing):
    frame = pd.DataFrame({"text": texts})
    pipe = make_pipeline(CorpusVectorizer(CountVectorizer(), text="text"), LDA(random_state=0))
    grid = {"corpusvectorizer__vectorizer__min_df": [1, 3], "lda__n_components": [1, 4]}
    scoring = {"npmi": make_coherence_scorer(n_words=5), "perplexity": neg_perplexity_scorer}
    search = GridSearchCV(pipe, grid, scoring=scoring, refit="npmi", cv=FOLDS, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(frame)
    assert search.best_params_["lda__n_components"] == 4
    one, four = search.cv_results_["mean_test_perplexity"][:2]
    assert one < four < -1
    assert coherence_scorer(search, frame) == coherence(search.best_estimator_, frame).mean()
    assert neg_perplexity_scorer(search, frame) == neg_perplexity_scorer(
        search.best_estimator_, frame
    )


@pytest.mark.parametrize("scorer", [neg_perplexity_scorer, coherence_scorer], ids=repr)
@pytest.mark.parametrize(("estimator", "keyword"), [(AuthorTopic, "authors"), (DMR, "metadata")])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_routed_side_data_scores_as_a_corpus_does(corpus, scorer, estimator, keyword, in_pipeline):
    side = {keyword: corpus.dtm.argmax(axis=1).astype(str)}
    model = estimator(3, max_iter=25, random_state=0)
    model = make_pipeline("passthrough", model) if in_pipeline else model
    options = {"scoring": scorer, "cv": FOLDS, "error_score": "raise"}
    expected = cross_val_score(model, Corpus(corpus.dtm, **side), **options)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, corpus.dtm, params=side, **options)
    np.testing.assert_array_equal(routed, expected)
