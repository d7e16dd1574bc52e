"""What is particular to DMR."""

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samplers import SMALL, assert_sound, quick

from sktopic import DMR, LDA, Corpus
from sktopic.datasets import make_topic_corpus

CORPUS, TRUTH = make_topic_corpus(
    1000, 300, 6, document_length=50, alpha=0.2, n_groups=4, as_frame=True, random_state=0
)


@pytest.fixture(scope="module")
def model():
    return DMR(6, random_state=0).fit(CORPUS[:800])


def test_planted_effects_are_found_with_a_raw_year(model):
    order, distance = reference.match(model.components_, TRUTH.components)
    found, planted = np.log(model.topic_prior(CORPUS[800:])), np.log(TRUTH.document_prior[800:])
    assert distance < 0.06 and CORPUS.metadata["year"].min() >= 1950
    assert np.corrcoef(found[:, order].ravel(), planted.ravel())[0, 1] > 0.98
    assert model.metadata_names_.tolist() == [*(f"group_group {i}" for i in range(4)), "year"]
    assert_allclose(model.coef_[order, -1], TRUTH.coef[:, -1], atol=0.2)


def test_metadata_helps_to_predict(model):
    assert model.score(CORPUS[800:]) > LDA(6, random_state=0).fit(CORPUS[:800]).score(CORPUS[800:])


def test_the_draws_differ_and_average_to_the_estimates(model):
    assert model.coef_draws_.shape[1:] == (6, 5) and len(model.coef_draws_) >= 5
    assert model.coef_draws_.std(axis=0).min() > 0
    assert_allclose(model.coef_draws_.mean(axis=0), model.coef_)
    assert_allclose(np.exp(np.log(model.alpha_draws_).mean(axis=0)), model.alpha_)


def test_worked_example_of_priors():
    model = quick(DMR, 2, alpha=1).fit(SMALL.dtm, metadata=list("ABC") * 20)
    model.coef_ = np.array([[-1.074, 0.942, 0.196], [0.866, -1.118, 0.196]])
    expected = [[0.341, 2.565, 1.216], [2.377, 0.326, 1.216]]
    assert_allclose(model.topic_prior(list("ABC")).T, expected, atol=0.002)
    shares = model.transform(np.zeros((1, 50)), metadata=["A"])
    assert shares[0, 1] == pytest.approx(0.874, abs=0.002)


def test_an_unseen_label_gets_the_baseline():
    model = quick(DMR).fit(SMALL.dtm, metadata=list("ABC") * 20)
    assert_allclose(model.topic_prior(["D"])[0], model.alpha_)


@pytest.mark.parametrize("constant", [["A"] * 60, np.ones((60, 2)), np.full((60, 1), 1999.5)])
def test_constant_metadata_is_lda(constant):
    model, lda = quick(DMR).fit(SMALL.dtm, metadata=constant), quick(LDA).fit(SMALL.dtm)
    assert not model.coef_.any()
    assert_array_equal(model.components_, lda.components_)
    assert model.score(SMALL.dtm, metadata=constant) == pytest.approx(lda.score(SMALL.dtm))


def test_a_constant_column_among_others_gets_no_weight():
    model = quick(DMR).fit(SMALL.dtm, metadata=np.c_[SMALL.metadata, np.ones(60)])
    assert model.coef_[:, :-1].all() and not model.coef_[:, -1].any()


def test_without_metadata_it_warns_and_is_lda():
    with pytest.warns(UserWarning, match="no metadata, so it is LDA") as caught:
        model = quick(DMR).fit(SMALL.dtm)
    assert caught[0].filename == __file__
    assert_array_equal(model.transform(SMALL.dtm), quick(LDA).fit_transform(SMALL.dtm))
    assert model.coef_.shape == (4, 0)
    with pytest.raises(ValueError, match="fitted without metadata"):
        model.topic_prior(["A"])


def test_a_small_sigma_is_lda():
    model, lda = (
        each.fit(CORPUS[:400])
        for each in (DMR(6, sigma=1e-6, random_state=0), LDA(6, random_state=0))
    )
    order, distance = reference.match(model.components_, lda.components_)
    assert abs(model.coef_).max() < 1e-8 and distance < 0.02
    assert_allclose(model.alpha_[order], lda.alpha_, rtol=0.1)
    assert model.perplexity(CORPUS[400:]) == pytest.approx(lda.perplexity(CORPUS[400:]), rel=0.005)


def test_a_larger_sigma_spreads_the_priors_further():
    models = [quick(DMR, 6, sigma=s, max_iter=60).fit(CORPUS[:150]) for s in (0.01, 0.1, 0.3, 3)]
    spreads = [np.log(model.topic_prior(CORPUS)).std(axis=0).mean() for model in models]
    assert np.all(np.diff(np.log(spreads)) > 0.1)


def odd_metadata():
    rng, groups = np.random.default_rng(0), SMALL.metadata[:, :3]
    year = SMALL.metadata[:, 3:]
    return {
        "collinear": np.c_[groups, groups, 1 - groups, year, 2 * year],
        "multi-hot": rng.random((60, 8)) < 0.4,
        "thousands of columns": sp.csr_array(rng.random((60, 3000)) < 0.01),
        "a raw year, used as given": sp.csr_array(year),
        "huge, used as given": sp.csr_array(groups * 1e30),
        "an outlier": np.r_[year[1:], [[1e12]]],
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sigma", [1e-50, 1e-6, 1, 100, 1e50])
@pytest.mark.parametrize(("name", "metadata"), odd_metadata().items(), ids=list(odd_metadata()))
def test_nothing_overflows_at_any_sigma(name, metadata, sigma):
    corpus = Corpus(SMALL.dtm, metadata=metadata)
    assert_sound(quick(DMR, sigma=sigma).fit(corpus), corpus)


def test_a_value_far_outside_the_training_range_gives_a_finite_prior(model):
    far = Corpus(CORPUS.dtm[:2], metadata=CORPUS.metadata[:2].assign(year=[-1e15, 1e15]))
    assert np.all(np.isfinite(np.log(model.topic_prior(far))))
    assert_sound(model, far)


def test_copies_of_a_column_share_its_effect():
    column = (TRUTH.group[:300, None] == "group 0").astype(float)
    model = quick(DMR, 6).fit(CORPUS.dtm[:300], metadata=np.c_[column, column])
    assert abs(model.coef_).max() > 0.1
    assert_allclose(model.coef_[:, 0], model.coef_[:, 1], atol=1e-6)
