"""`partial_fit` of the samplers."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samplers import SMALL, assert_same_model, assert_sound, every_sampler, quick, recounted

from sktopic import DMR, LDA, AuthorTopic, Corpus
from sktopic.datasets import make_topic_corpus


def planted(sampler):
    side = {LDA: {}, AuthorTopic: {"n_authors": 60}, DMR: {"n_groups": 4, "as_frame": True}}
    return make_topic_corpus(1200, 400, 6, document_length=50, **side[sampler], random_state=0)


def streamed(model, corpus, n_batches):
    for rows in np.array_split(np.arange(len(corpus)), n_batches):
        model.partial_fit(corpus[rows])
    return model


@every_sampler
def test_ten_batches_come_close_to_one_fit(sampler):
    corpus, truth = planted(sampler)
    train, test = corpus[:1000], corpus[1000:]
    model = streamed(quick(sampler, 6, max_iter=150), train, 10)
    whole = quick(sampler, 6, max_iter=150).fit(train)
    assert_sound(model, test)
    assert model.perplexity(test) < 1.02 * whole.perplexity(test)
    assert model.n_documents_ == 1000
    assert_array_equal(model.term_counts_, whole.term_counts_)
    order, distance = reference.match(model.components_, truth.components)
    assert distance < 0.08
    if sampler is AuthorTopic:
        rows = np.argsort(model.authors_)
        assert abs(model.author_topic_[rows][:, order] - truth.author_topic).mean() < 0.03
        assert model.author_counts_.sum() == pytest.approx(train.dtm.sum(), rel=1e-4)
    if sampler is DMR:
        found, expected = model.topic_prior(test)[:, order], truth.document_prior[1000:]
        assert np.corrcoef(np.log(found).ravel(), np.log(expected).ravel())[0, 1] > 0.95


@every_sampler
def test_a_first_batch_is_a_fit_and_a_fit_starts_afresh(sampler):
    expected = quick(sampler).fit(SMALL)
    assert_same_model(quick(sampler).partial_fit(SMALL), expected)
    assert_same_model(streamed(quick(sampler), SMALL, 3).fit(SMALL), expected)


@every_sampler
def test_topics_keep_their_numbers_when_the_smallest_outgrows_the_rest(sampler):
    corpus, _ = planted(sampler)
    model = quick(sampler, 6, max_iter=150).fit(corpus[:400])
    before, batch = model.components_, corpus[np.argsort(-model.transform(corpus)[:, -1])[:150]]
    assert model.partial_fit(batch).topic_counts_.argmax() == 5
    assert abs(model.components_ - before).sum(axis=1).max() / 2 < 0.1


@every_sampler
def test_the_counts_of_all_batches_add_up(sampler):
    model = streamed(quick(sampler), SMALL, 60)
    counts = model.components_ * (model.topic_counts_[:, None] + 50 * model.beta_) - model.beta_
    assert_allclose(counts.sum(axis=0), SMALL.dtm.sum(axis=0), rtol=1e-3, atol=1e-2)


@every_sampler
def test_later_batches_keep_the_scale_of_the_first(sampler):
    model = quick(sampler).fit(recounted(SMALL, SMALL.dtm / 100))
    scale, tokens = model.weight_scale_, model.topic_counts_.sum()
    model.partial_fit(recounted(SMALL, SMALL.dtm / 200))
    assert model.weight_scale_ == scale
    assert model.topic_counts_.sum() == pytest.approx(1.5 * tokens, rel=1e-3)


@every_sampler
def test_a_stream_of_more_tokens_than_one_fit_takes(sampler):
    corpus, _ = planted(sampler)
    model = quick(sampler, 6, max_iter=100).fit(corpus[:400])
    model.topic_counts_ = model.topic_counts_ * 1e8
    before = model.components_
    model.partial_fit(corpus[400:500])
    assert_allclose(model.components_, before, atol=1e-6)


@every_sampler
def test_memory_does_not_grow_with_the_documents_seen(sampler):
    model = streamed(quick(sampler, max_iter=3), SMALL, 2)
    size, peaks = len(pickle.dumps(model)), []
    for _ in range(20):
        tracemalloc.start()
        model.partial_fit(SMALL)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(pickle.dumps(model)) == pytest.approx(size, abs=32)
    assert min(peaks[-5:]) < 1.05 * min(peaks[:5])


FRUIT, PETS = [9, 7, 0, 0], [0, 0, 8, 6]


def test_new_authors_are_appended_and_absent_ones_keep_their_counts():
    model = quick(AuthorTopic, 2, max_iter=100).fit([FRUIT, PETS] * 5, authors=["X", "Y"] * 5)
    model.partial_fit([PETS, FRUIT, FRUIT] * 2, authors=["A", "X", []] * 2)
    assert model.authors_.tolist() == ["X", "Y", "A"]
    assert_allclose(model.author_counts_, [7 * 16, 5 * 14, 2 * 14], rtol=1e-4)
    assert_allclose(model.author_topic_, [[1, 0], [0, 1], [0, 1]], atol=0.03)


def test_new_labels_are_appended_and_absent_ones_keep_their_effects():
    model = quick(DMR, 2, max_iter=100).fit([FRUIT, PETS] * 20, metadata=["x", "y"] * 20)
    before = model.coef_
    model.partial_fit([PETS, FRUIT] * 20, metadata=["a", "x"] * 20)
    assert [name[-1] for name in model.metadata_names_] == ["x", "y", "a"]
    assert_allclose(model.coef_[:, 1], before[:, 1], atol=0.05)
    assert reference.normalised(model.topic_prior(list("xya"))).round().tolist() == [
        [1, 0],
        [0, 1],
        [0, 1],
    ]


@pytest.mark.parametrize(("column", "n_sampled"), [("group", 0), ("year", 200)])
def test_a_stream_in_the_order_of_its_metadata(column, n_sampled):
    """The first years may lack a topic, so that stream begins with a random sample."""
    corpus, _ = planted(DMR)
    rest, test, model = corpus[n_sampled:1000], corpus[1000:], quick(DMR, 6, max_iter=150)
    order = np.argsort(rest.metadata[column].to_numpy(), kind="stable")
    streamed(model.fit(corpus[:n_sampled]) if n_sampled else model, rest[order], 10)
    whole = quick(DMR, 6, max_iter=150).fit(corpus[:1000])
    assert model.perplexity(test) < 1.04 * whole.perplexity(test)


def test_a_batch_has_three_times_its_share_in_dividing_a_term():
    model = quick(LDA, 2, alpha=0.01, beta=0.01, max_iter=100)
    model.fit([[40, 0, 2, 1], [0, 40, 1, 0]] * 10 + [[40, 0, 0, 0]])
    before = model.components_ * (model.topic_counts_[:, None] + 0.04) - 0.01
    model.partial_fit([[0, 40, 1, 0]] * 10)
    after = model.components_ * (model.topic_counts_[:, None] + 0.04) - 0.01
    assert_allclose(before[:, 2], [20, 10], atol=0.1)
    assert_allclose(after[:, 2], 40 * reference.normalised(np.array([[20, 10 + 3 * 10]]))[0], 0.01)
    assert_allclose(after[:, 3], before[:, 3], atol=1e-9)  # absent from the batch


@every_sampler
def test_a_bad_batch_raises_and_leaves_the_model_as_it_was(sampler):
    model = quick(sampler).fit(SMALL)
    before, counts = copy.deepcopy(model), SMALL.dtm.toarray()
    batches = {
        "Negative": recounted(SMALL, -counts),
        "empty": recounted(SMALL, 0 * counts),
        "tokens": recounted(SMALL, 1e9 * counts),
        "49 features": recounted(SMALL, counts[:, 1:]),
    }
    if sampler is not LDA:
        batches["needs (it|them) here too"] = counts
    if sampler is DMR:
        batches["columns differ"] = Corpus(counts, metadata=SMALL.metadata[:, 1:])
    for message, batch in batches.items():
        with pytest.raises(ValueError, match=message):
            model.partial_fit(batch)
        assert_same_model(model, before)
    assert_same_model(model.partial_fit(SMALL), before.partial_fit(SMALL))
