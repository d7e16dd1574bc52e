import copy
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer

from sktopic import DMR, LDA, Corpus, CorpusVectorizer
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import UnidentifiedEffectWarning, _effects, effect_columns, topic_effects
from sktopic.inspection._information import CoefficientCovariance

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def corpus():
    options = {"document_length": 40, "n_groups": 3, "as_frame": True, "random_state": 0}
    return make_topic_corpus(240, 100, 3, **options)[0]


@pytest.fixture(scope="module")
def model(corpus):
    return DMR(3, random_state=0).fit(corpus)


def fitted(corpus, metadata, **parameters):
    corpus = Corpus(corpus.dtm, metadata=metadata)
    return DMR(3, max_iter=50, random_state=0, **parameters).fit(corpus), corpus


def mean_shares(model, metadata):
    priors = np.asarray(model.topic_prior(metadata))
    return (priors / priors.sum(axis=1, keepdims=True)).mean(axis=0)


def width(effects, name="difference"):
    return effects[f"{name}_high"] - effects[f"{name}_low"]


@pytest.mark.parametrize(
    ("column", "values", "reference"),
    [("group", ["group 2", "group 0"], "group 1"), ("year", [1960.5, 2030], 1999)],
)
def test_shares_are_averages_of_counterfactual_priors(model, corpus, column, values, reference):
    effects = topic_effects(model, corpus, column, values=values, reference=reference)
    shares = [mean_shares(model, corpus.metadata.assign(**{column: x})) for x in values]
    base = mean_shares(model, corpus.metadata.assign(**{column: reference}))
    assert effects["topic"].tolist() == [0, 0, 1, 1, 2, 2]
    assert effects["value"].tolist() == values * 3
    np.testing.assert_allclose(effects["share"], np.transpose(shares).ravel(), rtol=1e-6)
    np.testing.assert_allclose(effects["difference"], (shares - base).T.ravel(), atol=1e-6)
    assert effects["identified"].all()
    assert np.all((effects["share_low"] < effects["share"]) & (effects["share_high"] < 1))


def test_interval_is_the_delta_method_by_finite_differences(model, corpus):
    still = copy.copy(model)
    still.coef_draws_, still.alpha_draws_ = [model.coef_] * 2, [model.alpha_] * 2

    def difference(topic, feature, step):
        moved = copy.deepcopy(model)
        if feature == 0:
            moved.alpha_[topic] *= np.exp(step)
        else:
            moved.coef_[topic, feature - 1] += step
        late, early = (mean_shares(moved, corpus.metadata.assign(year=x)) for x in (2010, 1960))
        return late - early

    slopes = [
        [difference(k, f, 1e-4) - difference(k, f, -1e-4) for f in range(5)] for k in range(3)
    ]
    design = np.column_stack([np.ones(240), model.metadata_encoding_.encode(corpus).toarray()])
    covariance = CoefficientCovariance(
        sp.csr_array(design),
        np.array(model.topic_prior(corpus.metadata), dtype=float),
        corpus.dtm.sum(axis=1),
        np.column_stack([10 * model.alpha_, np.ones((3, 4))]),
    )
    variance = covariance.variance(np.transpose(slopes, (0, 2, 1)) / 2e-4, np.arange(5))
    effects = topic_effects(still, corpus, "year", values=[2010], reference=1960, level=0.8)
    np.testing.assert_allclose(width(effects), 2 * norm.ppf(0.9) * variance**0.5, rtol=1e-3)


def test_disagreement_between_samples_widens_intervals(model, corpus):
    shaky = copy.copy(model)
    shaky.coef_draws_ = model.coef_ + np.random.default_rng(0).normal(size=model.coef_draws_.shape)
    narrow, wide = (topic_effects(x, corpus, "group") for x in (model, shaky))
    assert np.all(width(wide, "share") > 2 * width(narrow, "share"))
    assert np.all(width(wide) >= 2 * width(narrow))


def test_correlated_samples_count_as_fewer(model, corpus):
    noise = np.random.default_rng(0).normal(size=(400, 50))
    chain = lfilter([1], [1, -0.6], noise, axis=0)
    assert _effects._effective_number(noise) == pytest.approx(400, rel=0.05)
    assert _effects._effective_number(chain) == pytest.approx(400 * 0.4 / 1.6, rel=0.05)

    drifting = copy.copy(model)
    drifting.coef_draws_ = np.sort(model.coef_draws_, axis=0)
    drifting.alpha_draws_ = np.sort(model.alpha_draws_, axis=0)
    order = np.random.default_rng(0).permutation(len(model.coef_draws_))
    mixing = copy.copy(model)
    mixing.coef_draws_, mixing.alpha_draws_ = (
        drifting.coef_draws_[order],
        drifting.alpha_draws_[order],
    )
    narrow, wide = (width(topic_effects(x, corpus, "group"), "share") for x in (mixing, drifting))
    assert np.all(wide > narrow)


def test_95_percent_intervals_cover_planted_effects():
    script = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "effect_coverage.py"))
    settings = {"n_documents": 300, "n_terms": 200, "n_topics": 4, "document_length": 40}
    runs = [script["planted_run"](settings, seed)[0] for seed in range(20)]
    for quantity in ("share", "difference"):
        covered, errors = np.concatenate([run[quantity] for run in runs]).T
        assert covered.mean() >= 0.9
        assert 1.96 * np.sqrt(np.mean(errors**2)) > 0.7  # and not by being too wide


def test_errors_from_a_sample_of_documents_leave_the_estimates_alone(model, corpus, monkeypatch):
    whole = topic_effects(model, corpus, "year")
    monkeypatch.setattr(_effects, "_MIN_SAMPLE", 120)
    sampled = topic_effects(model, corpus, "year")
    np.testing.assert_array_equal(sampled["share"], whole["share"])
    np.testing.assert_allclose(width(sampled), width(whole), rtol=0.25)


def test_defaults_and_a_choice_of_topics(model, corpus):
    assert effect_columns(model) == ["group", "year"]
    table = pd.DataFrame(topic_effects(model, corpus, "year"))
    years = table["value"].unique()
    assert len(years) == 40
    assert (years[0], years[-1]) == (corpus.metadata["year"].min(), corpus.metadata["year"].max())
    assert not width(table)[table["value"] == years[0]].any()
    one = topic_effects(model, corpus.dtm, "year", topic=2, metadata=corpus.metadata)
    pd.testing.assert_frame_equal(pd.DataFrame(one), table[80:].reset_index(drop=True))
    assert pl.DataFrame(topic_effects(model, corpus, "group"))["value"].dtype == pl.String


def test_a_column_that_another_determines_is_flagged(corpus):
    nested = corpus.metadata.assign(side=corpus.metadata["group"] == "group 0")
    model, corpus = fitted(corpus, nested)
    with pytest.warns(UnidentifiedEffectWarning, match="'group_group 0'.*'side'") as caught:
        assert not topic_effects(model, corpus, "side")["identified"].any()
    assert "year" not in str(caught[0].message)
    assert topic_effects(model, corpus, "year")["identified"].all()
    options = {"values": ["group 1", "group 2"], "by": "side", "by_values": [False]}
    assert topic_effects(model, corpus, "group", **options)["identified"].all()


def test_rating_is_fixed_by_blog(real_corpus):
    counts, _, columns = real_corpus("poliblog5k")
    corpus = Corpus(counts, metadata=pd.DataFrame(columns).astype({"day": int}))[::10]
    model = DMR(5, max_iter=25, random_state=0).fit(corpus)
    with pytest.warns(UnidentifiedEffectWarning, match="blog_"):
        assert not topic_effects(model, corpus, "rating")["identified"].any()
    assert topic_effects(model, corpus, "day")["identified"].all()


@pytest.mark.parametrize("as_matrix", [np.asarray, sp.csr_array])
def test_a_one_hot_matrix_is_a_label(corpus, as_matrix):
    labels = corpus.metadata["group"]
    expected = topic_effects(*fitted(corpus, labels.tolist()))
    effects = topic_effects(*fitted(corpus, as_matrix(pd.get_dummies(labels).to_numpy())))
    assert effects.pop("value").tolist() == ["x0", "x1", "x2"] * 3
    for name in effects:
        np.testing.assert_allclose(effects[name], expected[name], atol=1e-6)


@pytest.mark.parametrize("alpha", ["auto", 0.1])
def test_dummies_with_a_dropped_level(corpus, alpha):
    dummies = pd.get_dummies(corpus.metadata, drop_first=True, prefix="", prefix_sep="")
    model, corpus = fitted(corpus, dummies, alpha=alpha)
    effects = topic_effects(model, corpus, ["group 1", "group 2"], topic=[0])
    assert effects["value"].tolist() == [None, "group 1", "group 2"]
    neither = dummies.assign(**{"group 1": 0, "group 2": 0})
    assert effects["share"][0] == pytest.approx(mean_shares(model, neither)[0])


def test_dates_and_missing_labels(corpus):
    dates = pd.to_datetime(corpus.metadata["year"].astype(str) + "-03-01 12:30")
    frame = pd.DataFrame({"date": dates, "label": corpus.metadata["group"].where(dates.index > 9)})
    model, corpus = fitted(corpus, frame)
    assert topic_effects(model, corpus, "label")["value"][3] is None
    assert np.isin(topic_effects(model, corpus, "date")["value"], dates.to_numpy()).all()
    effects = topic_effects(model, corpus, "date", values=["2001-02-03"])
    expected = mean_shares(model, frame.assign(date=pd.Timestamp("2001-02-03")))
    np.testing.assert_allclose(effects["share"], expected, rtol=1e-6)
    with pytest.raises(ValueError, match="must be dates"):
        topic_effects(model, corpus, "date", values=[2001])


def test_empty_documents_change_nothing(model, corpus):
    counts = sp.vstack([corpus.dtm, sp.csr_array((50, 100), dtype=int)])
    padded = Corpus(counts, metadata=pd.concat([corpus.metadata, corpus.metadata[:50]]))
    np.testing.assert_equal(*(topic_effects(model, X, "group") for X in (padded, corpus)))


def test_one_topic_has_every_share(corpus):
    effects = topic_effects(DMR(1, random_state=0).fit(corpus), corpus, "group")
    np.testing.assert_allclose([effects["share_low"], effects["share_high"]], 1)
    np.testing.assert_allclose(width(effects), 0, atol=1e-9)


def crossing_trends(library):
    """Party A turns from war to trade and party B the other way; party C ends early."""
    rng = np.random.default_rng(0)
    party, year = rng.choice(list("ABC"), 600), rng.integers(1900, 2001, 600)
    year[party == "C"] = rng.integers(1900, 1921, np.sum(party == "C"))
    trade = 0.1 + 0.8 * np.where(party == "A", year - 1900, 2000 - year) / 100
    tokens = rng.binomial(20, rng.beta(2 * trade, 2 - 2 * trade))
    texts = ["tariff port " * n + "army navy " * (20 - n) for n in tokens]
    frame = pd.DataFrame({"text": texts, "party": party, "year": year}).astype(
        {"party": "category"}
    )
    return frame.set_axis(year) if library == "pandas" else pl.from_pandas(frame)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_party_by_splines_over_time_in_the_frames_own_columns(library):
    frame = crossing_trends(library)
    parts = [(OneHotEncoder(), ["party"]), (SplineTransformer(n_knots=3, degree=1), ["year"])]
    encoder = make_pipeline(make_column_transformer(*parts), PolynomialFeatures(2))
    vectorizer = CorpusVectorizer(text="text", metadata=["party", "year"], metadata_encoder=encoder)
    pipe = make_pipeline(vectorizer, DMR(2, random_state=0)).fit(frame)
    trade = pipe[-1].components_[:, pipe[0].vocabulary_ == "tariff"].argmax()
    assert effect_columns(pipe) == ["party", "year"]

    with pytest.warns(UnidentifiedEffectWarning):
        effects = topic_effects(pipe, frame, "year", values=[1910, 1990.5], by="party", topic=trade)
    assert effects["group"].tolist() == list("AABBCC")
    assert effects["identified"].tolist() == [True] * 5 + [False]
    np.testing.assert_allclose(effects["share"][:5], [0.18, 0.82, 0.82, 0.18, 0.82], atol=0.08)
    assert effects["difference_low"][1] > 0.4 > -0.4 > effects["difference_high"][3]

    effects = topic_effects(pipe, frame, "party", values=["A", "B"], topic=trade)
    years = np.asarray(frame["year"])
    everyone_b = pd.DataFrame({"text": "army", "party": "B", "year": years})
    expected = mean_shares(pipe[-1], pipe[0].transform(everyone_b))[trade]
    assert effects["share"][1] == pytest.approx(expected)


def test_other_documents_than_those_of_training_bring_a_warning(model, corpus):
    with pytest.warns(UserWarning, match="only if X is the training documents"):
        topic_effects(model, corpus[:100], "group")


def test_the_scale_of_weights_does_not_matter(corpus):
    present = corpus.dtm.sign()
    weighted = [Corpus(present * scale, metadata=corpus.metadata) for scale in (1, 0.125)]
    whole, small = (topic_effects(DMR(3, random_state=0).fit(X), X, "year") for X in weighted)
    pd.testing.assert_frame_equal(pd.DataFrame(whole), pd.DataFrame(small))


def test_one_sample_gives_no_intervals(corpus):
    with pytest.raises(ValueError, match="max_iter"):
        topic_effects(DMR(3, max_iter=3).fit(corpus), corpus, "group")


def test_too_many_features_are_refused(model, corpus, monkeypatch):
    monkeypatch.setattr(_effects, "_MAX_COVARIANCE_ENTRIES", 50)
    with pytest.raises(ValueError, match="3 topics and 4 features"):
        topic_effects(model, corpus, "group")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Name a single column"),
        ({"column": "party"}, "'party' is not among .* 'group', 'year'"),
        ({"column": "group", "reference": "group 9"}, "has no 'group 9'"),
        ({"column": "group", "values": "group 1"}, "must be a list"),
        ({"column": "year", "values": [np.nan]}, "finite numbers"),
        ({"column": "year", "values": ["late"]}, "finite numbers"),
        ({"column": "year", "by": "year"}, "another column"),
        ({"column": "year", "by_values": [1]}, "needs by="),
        ({"column": "year", "level": 95}, "level"),
    ],
)
def test_bad_arguments(model, corpus, arguments, message):
    with pytest.raises(ValueError, match=message):
        topic_effects(model, corpus, **arguments)


def test_models_without_effects(corpus):
    for model in (LDA(2, max_iter=25).fit(corpus.dtm), fitted(corpus, ["same"] * 240)[0]):
        assert effect_columns(model) == []
        with pytest.raises(ValueError, match="has no effects"):
            topic_effects(model, corpus)
