"""Stored samplers keep every result."""

import copy
import pickle

import joblib
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal, assert_equal
from samplers import SAMPLERS, assert_same_model, quick
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sktopic import DMR, CorpusVectorizer
from sktopic._topic_model import FORMAT_VERSION
from sktopic.datasets import make_topic_corpus

CORPUS, _ = make_topic_corpus(
    60, 50, 4, document_length=30, n_authors=6, n_groups=3, as_frame=True, random_state=0
)


def through_joblib(model, path, **options):
    joblib.dump(model, path)
    return joblib.load(path, **options)


def through_skops(model, path):
    skops.io.dump(model, path)
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


STORES = {
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
    "joblib": through_joblib,
    "memory map": lambda model, path: through_joblib(model, path, mmap_mode="r"),
    "skops": through_skops,
}


@pytest.fixture(params=STORES)
def reload(request, tmp_path):
    return lambda model: STORES[request.param](model, tmp_path / "model")


@pytest.fixture(params=SAMPLERS)
def model(request):
    return quick(request.param, max_iter=10).fit(CORPUS)


def results(model):
    methods = "transform", "score", "perplexity", "author_log_likelihood", "topic_prior"
    found = [getattr(model, name)(CORPUS) for name in methods if hasattr(model, name)]
    return [*found, model.top_words(relevance=0.5), model.get_feature_names_out()]


def test_a_stored_model_keeps_every_result(model, reload):
    loaded = reload(model)
    assert_same_model(loaded, model)
    assert_equal(results(loaded), results(model))
    assert_equal(results(clone(loaded).fit(CORPUS)), results(model))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_stored_model_goes_on_as_the_original_does(model, reload, method):
    loaded = reload(model.set_params(warm_start=True))
    assert_same_model(getattr(loaded, method)(CORPUS[:30]), getattr(model, method)(CORPUS[:30]))


def test_a_newer_format_is_refused(model, reload):
    assert model.format_version_ == FORMAT_VERSION
    model.format_version_ += 1
    with pytest.raises(ValueError, match="format 2 by a newer sktopic"):
        reload(model)


def test_skops_needs_trust_in_sktopics_own_classes_alone(model):
    untrusted = skops.io.get_untrusted_types(data=skops.io.dumps(model))
    assert {name.split(".")[0] for name in untrusted} == {"sktopic"}


def test_a_stored_pipeline_keeps_its_results_and_none_of_its_texts(reload):
    texts = ["물 불 물", "fire and water", None, "earth and fire and air"]
    dates = pd.date_range("2020-01-01", periods=4)
    frame = pd.DataFrame({"text": texts, "kind": ["a", None, "b", "a"], "day": dates})
    words = CorpusVectorizer(text="text", metadata=["kind", "day"])
    pipeline = make_pipeline(words, quick(DMR, 2)).fit(frame)
    assert_array_equal(reload(pipeline).transform(frame), pipeline.transform(frame))
    assert b"and fire" not in pickle.dumps(pipeline)
