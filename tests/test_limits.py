"""Jobs past a limit are refused before they take memory or time, and those at a limit run."""

import subprocess
import sys
import textwrap
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from samplers import SMALL, assert_same_model, assert_sound, every_sampler, quick, with_side_data

from sktopic import DMR, AuthorTopic, Corpus, _limits

MOST = _limits.MAX_TOPICS


def one_token(n_documents, n_terms):
    return sp.coo_array(([1], ([0], [0])), shape=(n_documents, n_terms))


def assert_refused_cheaply(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


PAST_A_LIMIT = {
    "tokens": ([[1e9, 1e9], [1, 0]], 2, "tokens, and the limit"),
    "tokens that wrap around in int32": (np.full((2, 2), 2**30, np.int32), 2, "tokens"),
    "tokens that wrap around in int64": (np.full((2, 2), 2**62), 2, "tokens"),
    "tokens past float32": (np.full((2, 2), 3e38, np.float32), 2, "tokens"),
    "tokens past float64": (np.full((2, 2), 1e308), 2, "tokens"),
    "tokens once rounded up": ([[2e9 - 128, *[0.01] * 200]], 2, "tokens"),
    "documents": (one_token(70_000, 2), MOST, "70,000 documents x 65,535 topics"),
    "terms": (one_token(2, 70_000), MOST, "70,000 terms x 65,535 topics"),
    "topics": ([[1]], MOST + 1, "n_components.*65535"),
}


@every_sampler
@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_fit_past_a_limit(sampler, name):
    counts, n_topics, message = PAST_A_LIMIT[name]
    model, corpus = quick(sampler).fit(SMALL), with_side_data(counts)
    assert_refused_cheaply(lambda: model.set_params(n_components=n_topics).fit(corpus), message)
    assert_same_model(model, quick(sampler).fit(SMALL))


@pytest.mark.parametrize(
    ("model", "side", "message"),
    [
        (AuthorTopic(2), {"authors": [range(2**16), []]}, "65,536 authors, and the limit"),
        (
            AuthorTopic(MOST),
            {"authors": [range(35_000), range(35_000, 70_000)]},
            "70,000 authors x",
        ),
        (DMR(MOST), {"metadata": one_token(2, 70_000)}, "70,000 features x"),
    ],
)
def test_side_data_past_a_limit(model, side, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(2), **side)


@every_sampler
@pytest.mark.parametrize("method", ["transform", "score"])
def test_new_documents_past_a_limit(sampler, method):
    call = getattr(quick(sampler, 5000, max_iter=1).fit(with_side_data(np.eye(2))), method)
    assert_refused_cheaply(lambda: call(with_side_data([[1, 1e30]])), "stands for 1e.30 tokens")
    many = with_side_data(one_token(3, 2))[np.zeros(800_001, int)]
    assert_refused_cheaply(lambda: call(many), "800,001 documents x 5,000 topics")


def test_too_many_documents_and_candidates():
    model = quick(AuthorTopic, 2, max_iter=1).fit(np.eye(2), authors=[range(50_000), []])
    many = one_token(100_000, 2)
    assert_refused_cheaply(lambda: model.author_log_likelihood(many), "50,000 candidates")


def test_the_longest_byline_shares_its_tokens_to_the_last_author():
    corpus = Corpus([[400, 400]], authors=[range(_limits.MAX_AUTHORS_PER_DOCUMENT)])
    model = quick(AuthorTopic, 2, max_iter=1).fit(corpus)
    thirds = model.author_counts_.reshape(3, -1).sum(axis=1)
    assert thirds == pytest.approx(800 / 3, rel=0.25)


@pytest.mark.slow
@every_sampler
def test_the_most_topics_are_all_in_reach(sampler):
    corpus = with_side_data(np.full((4, 5), 150))
    model = quick(sampler, MOST, alpha=np.linspace(1, 1.001, MOST), max_iter=1).fit(corpus)
    assert_sound(model, corpus)
    assert model.topic_counts_.reshape(3, -1).sum(axis=1) == pytest.approx(1000, rel=0.2)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
def test_under_a_cap_on_memory_and_time():
    """Twenty million tokens fit in 400 MB. Two billion do not, and the model stays as it was."""
    code = """
        import pickle, resource
        import numpy as np, pytest
        from sktopic import DMR, LDA, AuthorTopic, Corpus

        def corpus(count):
            return Corpus(np.full((100, 100), count), authors=["a", "b"] * 50, metadata=[0, 1] * 50)

        models = [each(2, max_iter=1).fit(corpus(4)) for each in (LDA, AuthorTopic, DMR)]
        with open("/proc/self/statm") as file:
            cap = int(file.read().split()[0]) * resource.getpagesize() + 400_000_000
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for model in models:
            assert model.fit(corpus(2000)).topic_counts_.sum() == pytest.approx(2e7)
            before = pickle.dumps(model)
            with pytest.raises(MemoryError):
                model.fit(corpus(200_000))
            with pytest.raises(ValueError, match="limit"):
                model.fit(corpus(200_001))
            assert pickle.dumps(model) == before
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True, timeout=600)
