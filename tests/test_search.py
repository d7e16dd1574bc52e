"""Side data on its way through scikit-learn's pipelines and searches."""

import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import CORPORA
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    cross_val_score,
    validation_curve,
)
from sklearn.pipeline import Pipeline

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus, CorpusVectorizer
from sktopic.datasets import make_topic_corpus
from sktopic.metrics import neg_perplexity_scorer

FOLDS = KFold(2, shuffle=True, random_state=0)
BOTH_FIXES = r"(?s)Corpus\(dtm.*enable_metadata_routing=True"
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")


def as_texts(dtm):
    words = np.array([f"word{j:03}" for j in range(dtm.shape[1])])
    return [" ".join(np.repeat(words, counts)) for counts in dtm.toarray()]


class Case:
    """One planted corpus, held in each of the ways that a search can take."""

    def __init__(self, model, side, **planted):
        corpus, truth = make_topic_corpus(
            240, 100, 4, document_length=20, random_state=0, **planted
        )
        self.model, self.side = model(4, max_iter=60, random_state=0), side
        self.dtm = corpus.dtm[:, np.flatnonzero(corpus.dtm.sum(axis=0))]
        self.target = truth.document_topic.argmax(axis=1)
        if side == "authors":
            self.data = [list(byline) for byline in corpus.authors]
            columns = {"by": [";".join(byline) for byline in self.data]}
            self.columns = {"authors": "by", "author_separator": ";"}
            self.groups = [byline[0] for byline in self.data]
            self.grid = {"n_components": [1, 4], "alpha": [0.1, 50.0]}
        else:
            columns = {"group": list(truth.group), "year": truth.year}
            self.data = pd.DataFrame(columns, index=np.arange(240)[::-1] // 2)
            self.columns = {"metadata": ["group", "year"]}
            self.groups = truth.group
            self.grid = {"n_components": [1, 4], "sigma": [1e-3, 1.0]}
        self.keywords = {side: self.data}
        self.corpus = Corpus(self.dtm, **self.keywords)
        self.frame = pd.DataFrame({"text": as_texts(self.dtm), **columns}, index=[5] * 240)

    def pipeline(self, *later):
        # A fixed vocabulary gives every fold the columns of `dtm`.
        counter = CountVectorizer(vocabulary=[f"word{j:03}" for j in range(self.dtm.shape[1])])
        words = CorpusVectorizer(counter, text="text", **self.columns)
        return Pipeline([("words", words), ("topics", clone(self.model)), *later])

    def side_rows(self, rows):
        if self.side == "authors":
            return {"authors": [self.data[row] for row in rows]}
        return {"metadata": self.data.iloc[rows]}

    def scores_by_hand(self, folds=FOLDS, groups=None):
        return [
            clone(self.model)
            .fit(self.dtm[train], **self.side_rows(train))
            .score(self.dtm[test], **self.side_rows(test))
            for train, test in folds.split(self.dtm, groups=groups)
        ]


@pytest.fixture(scope="module", params=["AuthorTopic", "DMR"])
def case(request):
    if request.param == "AuthorTopic":
        return Case(AuthorTopic, "authors", n_authors=12, max_authors_per_document=2)
    return Case(DMR, "metadata", n_groups=4, effect_size=2.0)


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def in_step(grid):
    return {f"topics__{name}": values for name, values in grid.items()}


def test_cross_validation_of_a_frame_or_a_corpus_equals_slicing_by_hand(case):
    expected = case.scores_by_hand()
    polars_frame = pl.DataFrame(case.frame.to_dict("list"))
    assert_array_equal(cross_val_score(case.model, case.corpus, cv=FOLDS), expected)
    assert_array_equal(cross_val_score(case.pipeline(), case.frame, cv=FOLDS), expected)
    assert_array_equal(cross_val_score(case.pipeline(), polars_frame, cv=FOLDS), expected)
    perplexities = cross_val_score(
        case.pipeline(), case.frame, cv=FOLDS, scoring=neg_perplexity_scorer
    )
    assert_allclose(perplexities, -np.exp(np.negative(expected)))


@pytest.mark.filterwarnings("ignore:authors= or metadata=")
def test_keywords_that_are_routed_to_fit_alone_stop_the_search(case, routing):
    model = clone(case.model).set_score_request(authors=False, metadata=False)
    with pytest.raises(ValueError, match=r"(?s)not to score.*Corpus\(dtm"):
        cross_val_score(model, case.dtm, cv=FOLDS, params=case.keywords)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_cross_validation_with_routed_keywords_equals_slicing_by_hand(case, routing, in_pipeline):
    model = Pipeline([("topics", case.model)]) if in_pipeline else case.model
    expected = case.scores_by_hand()
    assert_array_equal(cross_val_score(model, case.dtm, cv=FOLDS, params=case.keywords), expected)
    perplexities = cross_val_score(
        model, case.dtm, cv=FOLDS, params=case.keywords, scoring=neg_perplexity_scorer
    )
    assert_allclose(perplexities, -np.exp(np.negative(expected)))


def test_a_frame_needs_no_requests_under_routing(case, routing):
    assert_array_equal(
        cross_val_score(case.pipeline(), case.frame, cv=FOLDS), case.scores_by_hand()
    )


def test_grid_searches_in_two_processes_agree_and_find_the_planted_settings(case):
    by_corpus = GridSearchCV(case.model, case.grid, cv=FOLDS).fit(case.corpus)
    by_frame = GridSearchCV(case.pipeline(), in_step(case.grid), cv=FOLDS, n_jobs=2).fit(case.frame)
    with config_context(enable_metadata_routing=True):
        by_keyword = GridSearchCV(case.model, case.grid, cv=FOLDS, n_jobs=2)
        by_keyword.fit(case.dtm, **case.keywords)
        routed_shares = by_keyword.best_estimator_.transform
        assert by_keyword.score(case.dtm, **case.keywords) == by_corpus.score(case.corpus)

    planted = {"alpha": 0.1} if case.side == "authors" else {"sigma": 1.0}
    assert by_corpus.best_params_ == {"n_components": 4, **planted}
    for search in (by_frame, by_keyword):
        assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (search, by_corpus)))
    assert_array_equal(by_frame.transform(case.frame), by_corpus.transform(case.corpus))
    assert_array_equal(routed_shares(case.dtm, **case.keywords), by_corpus.transform(case.corpus))


@pytest.mark.parametrize("held_as", ["frame", "corpus", "keywords"])
def test_successive_halving(case, held_as):
    model, grid, X, keywords = {
        "frame": (case.pipeline(), in_step(case.grid), case.frame, {}),
        "corpus": (case.model, case.grid, case.corpus, {}),
        "keywords": (case.model, case.grid, case.dtm, case.keywords),
    }[held_as]
    with config_context(enable_metadata_routing=bool(keywords)):
        search = HalvingGridSearchCV(model, grid, cv=FOLDS, factor=2, random_state=0)
        search.fit(X, **keywords)
    assert search.n_iterations_ > 1 and np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert 4 in search.best_params_.values()


def test_a_classifier_after_the_topics(case):
    classifier = ("classify", LogisticRegression(alpha=0.01))
    bare = Pipeline([("topics", case.model), classifier])
    by_frame = cross_val_score(case.pipeline(classifier), case.frame, case.target, cv=FOLDS)
    assert by_frame.min() > 0.8
    by_corpus = cross_val_score(bare, case.corpus, case.target, cv=FOLDS, scoring="accuracy")
    assert_array_equal(by_corpus, by_frame)
    with config_context(enable_metadata_routing=True):
        by_keyword = cross_val_score(bare, case.dtm, case.target, cv=FOLDS, params=case.keywords)
        assert_array_equal(by_keyword, by_frame)


def test_folds_of_unseen_authors_or_labels_score_finitely_and_lower(case):
    folds = GroupKFold(2)
    unseen = cross_val_score(case.pipeline(), case.frame, cv=folds, groups=case.groups)
    assert_array_equal(unseen, case.scores_by_hand(folds, case.groups))
    assert np.isfinite(unseen).all() and unseen.mean() < np.mean(case.scores_by_hand())


def test_shuffling_the_side_data_of_test_documents_worsens_the_score(case):
    train, test = next(FOLDS.split(case.dtm))
    model = clone(case.model).fit(case.corpus[train])
    for seed in range(3):
        shuffled = case.side_rows(np.random.default_rng(seed).permutation(test))
        assert model.score(case.dtm[test], **shuffled) < model.score(case.corpus[test]) - 0.01


@pytest.mark.parametrize("model", [LSA(), LDA(max_iter=20, random_state=0)], ids=["LSA", "LDA"])
def test_models_without_side_data_ignore_it(case, model):
    plain = cross_val_score(model, case.dtm, cv=FOLDS)
    assert_allclose(cross_val_score(model, case.corpus, cv=FOLDS), plain)


def test_frames_come_out_of_a_pipeline_with_the_row_index(case):
    frame = case.frame.set_axis([f"document {row}" for row in range(240)])
    pipeline = case.pipeline().set_output(transform="pandas")
    assert pipeline.fit_transform(frame).index.equals(frame.index)
    shares = pipeline.transform(frame[::-3])
    assert shares.index.equals(frame.index[::-3])
    assert list(shares) == list(pipeline.get_feature_names_out())
    as_polars = pipeline.set_output(transform="polars").transform(frame[::-3])
    assert_array_equal(as_polars.to_numpy(), shares)


@pytest.mark.filterwarnings("ignore:authors= or metadata=")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_keywords_without_routing_stop_a_search_and_show_both_fixes(case, in_pipeline, n_jobs):
    model, grid, keywords = case.model, case.grid, case.keywords
    if in_pipeline:
        model = Pipeline([("topics", model), ("classify", LogisticRegression())])
        grid, keywords = in_step(grid), in_step(keywords)
    for search in (GridSearchCV, HalvingGridSearchCV):
        with pytest.raises(ValueError, match=BOTH_FIXES):
            search(model, grid, cv=FOLDS, n_jobs=n_jobs).fit(case.dtm, case.target, **keywords)
    with pytest.raises(ValueError, match=BOTH_FIXES):
        cross_val_score(model, case.dtm, case.target, cv=FOLDS, params=keywords, n_jobs=n_jobs)


def test_a_validation_curve_which_swallows_errors_still_shows_the_fixes(case):
    with pytest.warns(UserWarning, match=BOTH_FIXES):
        validation_curve(
            case.model,
            case.dtm,
            None,
            param_name="n_components",
            param_range=[2],
            cv=FOLDS,
            params=case.keywords,
        )


@pytest.mark.filterwarnings("ignore:scikit-learn's own scorers")
@pytest.mark.parametrize("scoring", ["accuracy", ["accuracy", "f1_macro"]])
def test_a_scorer_that_cannot_pass_routed_keywords_stops_the_search(case, routing, scoring):
    model = Pipeline([("topics", case.model), ("classify", LogisticRegression())])
    search = GridSearchCV(model, in_step(case.grid), cv=FOLDS, scoring=scoring, refit=False)
    with pytest.raises(ValueError, match=r"(?s)call predict without.*Corpus\(dtm"):
        search.fit(case.dtm, case.target, **case.keywords)


class OwnKeywords(BaseEstimator):
    """A user's wrapper that finds the metadata in the last column."""

    def fit(self, X, y=None):
        self.model_ = DMR(2, max_iter=5).fit(X[:, :-1], metadata=X[:, -1])
        return self

    def score(self, X, y=None):
        return self.model_.score(X[:, :-1], metadata=X[:, -1])


def test_a_wrapper_that_makes_its_own_keywords_is_not_stopped():
    X = np.random.default_rng(0).integers(1, 4, (20, 6))
    assert np.isfinite(cross_val_score(OwnKeywords(), X, cv=FOLDS)).all()


@pytest.mark.parametrize("method", ["transform", "score", "perplexity"])
def test_side_data_forgotten_doubled_or_of_the_wrong_length(case, method):
    call = getattr(clone(case.model).fit(case.corpus), method)
    with pytest.raises(ValueError, match=f"{case.side}="):
        call(case.dtm)
    with pytest.raises(ValueError, match="both in the Corpus and as a keyword"):
        call(case.corpus, **case.keywords)
    with pytest.raises(ValueError, match="is 240, but there are 7 documents"):
        call(case.dtm[:7], **case.keywords)


@pytest.fixture(scope="module")
def sotu(real_corpus):
    _, _, columns = real_corpus("sotu")
    with gzip.open(CORPORA / "sotu" / "texts.jsonl.gz", "rt", encoding="utf-8") as lines:
        speech = [json.loads(line)["text"] for line in lines]
    return pd.DataFrame({**columns, "speech": speech}).astype({"year": int})[::10]


@pytest.mark.parametrize(
    "model, grid",
    [
        (AuthorTopic, {"n_components": [1, 8], "alpha": [0.1, "auto"]}),
        (DMR, {"n_components": [1, 8], "sigma": [0.1, 1]}),
    ],
)
def test_state_of_the_union_from_raw_text(sotu, model, grid):
    counter = CountVectorizer(min_df=5, stop_words="english")
    words = CorpusVectorizer(counter, text="speech", authors="authors", metadata=["party", "year"])
    pipeline = Pipeline([("words", words), ("topics", model(max_iter=100, random_state=0))])
    train, test = sotu[::2], sotu[1::2]
    search = GridSearchCV(pipeline, in_step(grid), cv=FOLDS, n_jobs=2).fit(train)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_["topics__n_components"] == 8

    shuffled = test.sample(frac=1, random_state=0).assign(speech=test["speech"].to_numpy())
    assert search.score(shuffled) < search.score(test)

    classifier = Pipeline([*search.best_estimator_.steps, ("classify", LogisticRegression())])
    classifier.set_params(words__metadata="party")
    assert classifier.fit(train, train["year"] > 1920).score(test, test["year"] > 1920) > 0.8
