import copy
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sktopic import LDA, LSA, AuthorTopic, Corpus, CorpusVectorizer
from sktopic._ranking import largest
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import (
    _lookups,
    author_topics,
    similar_authors,
    top_authors,
    top_documents,
    top_words,
    word_topics,
)


@pytest.fixture(scope="module")
def corpus():
    return make_topic_corpus(120, 80, 4, document_length=30, n_authors=12, random_state=0)[0]


@pytest.fixture(scope="module")
def model(corpus):
    return AuthorTopic(4, random_state=0).fit(corpus)


@pytest.fixture(scope="module")
def texts(corpus):
    return [" ".join(corpus.vocabulary.repeat(row)) for row in corpus.dtm.toarray()]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_lookups, "_SHARES_PER_BLOCK", 28)


def best_first(scores, n):
    return sorted(range(len(scores)), key=lambda i: -scores[i])[:n]


@given(st.lists(st.integers(-3, 3)), st.integers(1, 12))
def test_largest_is_a_stable_sort(scores, n):
    assert largest(np.array(scores), n).tolist() == best_first(scores, n)


@pytest.mark.parametrize("weight", [0, 0.6, 1])
def test_relevance_follows_its_definition_and_the_estimator(model, weight):
    seen = model.term_counts_ > 0
    probabilities = model.components_[:, seen]
    lift = probabilities / (model.term_counts_[seen] / model.term_counts_.sum())
    relevance = weight * np.log(probabilities) + (1 - weight) * np.log(lift)
    table = top_words(model, n=5, by="relevance", weight=weight)
    np.testing.assert_allclose(np.log(table["score"]), -np.sort(-relevance)[:, :5].ravel())
    assert table["word"].reshape(4, 5).tolist() == model.top_words(5, relevance=weight)


def test_frex_by_hand():
    model = LDA(2, random_state=0).fit([[1, 2, 3, 4]])
    model.components_ = np.array([[0.4, 0.3, 0.2, 0.1], [0.8, 0.02, 0.1, 0.08]])
    table = top_words(model, 0, by="frex", weight=0.7, vocabulary=list("abcd"))
    frequent, exclusive = np.array([3, 2, 1, 4]) / 4, np.array([4, 3, 2, 1]) / 4
    assert table["word"].tolist() == list("bcda")
    expected = 1 / (0.7 / exclusive + 0.3 / frequent)
    np.testing.assert_allclose(table["score"], expected)


def test_words_come_from_a_pipeline(texts):
    prepare = FunctionTransformer(list)
    pipe = make_pipeline(prepare, CountVectorizer(), TfidfTransformer(), LSA(2)).fit(texts)
    expected = pipe[-1].top_words(3, vocabulary=pipe[1].get_feature_names_out())
    assert top_words(pipe, n=3)["word"].reshape(2, 3).tolist() == expected
    with pytest.raises(ValueError, match="vocabulary="):
        top_words(pipe[-1])
    with pytest.raises(ValueError, match="LSA does not give"):
        top_words(pipe, by="frex")
    with pytest.raises(ValueError, match="LSA does not give"):
        word_topics(pipe, texts)
    found = top_documents(pipe, texts, 1, n=3)["document"]
    assert found.tolist() == best_first(pipe.transform(texts)[:, 1], 3)


def test_top_documents_in_blocks_equal_a_full_sort(model, corpus, small_blocks):
    shares = model.transform(corpus)
    table = top_documents(model, corpus, [3, 1], n=9)
    assert table["document"].tolist() == best_first(shares[:, 3], 9) + best_first(shares[:, 1], 9)
    np.testing.assert_array_equal(table["share"], shares[table["document"], table["topic"]])
    assert table["rank"].tolist() == list(range(9)) * 2
    by_keyword = top_documents(model, corpus.dtm.tocoo(), [3, 1], n=9, authors=corpus.authors)
    np.testing.assert_equal(by_keyword, table)


def test_top_documents_skips_empty_and_short_ones(model, corpus, small_blocks):
    counts = corpus.dtm.toarray()
    counts[:20] = 0
    thinned = Corpus(counts, authors=corpus.authors)
    assert sorted(top_documents(model, thinned, 0, n=500)["document"]) == list(range(20, 120))
    found = top_documents(model, thinned, 0, n=500, min_tokens=33)["document"]
    assert sorted(found) == np.flatnonzero(counts.sum(axis=1) >= 33).tolist()
    assert pd.DataFrame(top_documents(model, thinned, min_tokens=1e6)).empty


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_documents_are_positions_in_any_frame(texts, library, small_blocks):
    frame = pd.DataFrame({"text": texts}, index=np.arange(len(texts))[::-1] // 2)
    frame = frame if library == "pandas" else pl.from_pandas(frame)
    pipe = make_pipeline(CorpusVectorizer(text="text"), LDA(4, random_state=0))
    shares = pipe.set_output(transform=library).fit_transform(frame).to_numpy()
    assert top_documents(pipe, frame, 2)["document"].tolist() == best_first(shares[:, 2], 10)
    assert set(word_topics(pipe, frame, 7)["word"]) == set(texts[7].split())


def test_top_documents_never_holds_all_shares(monkeypatch):
    monkeypatch.setattr(_lookups, "_SHARES_PER_BLOCK", 2**15)
    counts = sp.csr_array(sp.eye_array(50).tocsr()[np.arange(40_000) % 50])
    model = LDA(40, max_iter=10, random_state=0).fit(counts[:200])
    top_documents(model, counts[:5])
    tracemalloc.start()
    top_documents(model, counts)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40_000 * 40 * 8 / 4


def test_a_word_takes_its_topic_from_the_document():
    words = ["river", "water", "bank", "loan", "money"]
    counts = [[5, 5, 4, 0, 0], [0, 0, 4, 5, 5]] * 20
    model = LDA(2, random_state=0).fit(Corpus(counts, vocabulary=words))
    for document, neighbour in enumerate([0, 4]):
        table = pd.DataFrame(word_topics(model, counts, document)).set_index("word")
        assert table.loc["bank", "topic"] == model.components_[:, neighbour].argmax()
        assert table.loc["bank", "count"] == 4
    both = pd.DataFrame(word_topics(model, counts, n=5))
    np.testing.assert_allclose(both.groupby("word")["probability"].sum(), 1)
    assert pd.DataFrame(word_topics(model, [[0] * 5])).empty


def test_top_authors(model):
    names, shares, tokens = np.array(model.authors_), model.author_topic_, model.author_counts_
    assert list(top_authors(model, 1, n=3)["author"]) == list(names[best_first(shares[:, 1], 3)])
    by_tokens = top_authors(model, 1, n=3, by="tokens")["author"]
    assert list(by_tokens) == list(names[best_first(shares[:, 1] * tokens, 3)])
    prolific = top_authors(model, 1, n=99, min_tokens=np.median(tokens))["author"]
    assert set(prolific) == set(names[tokens >= np.median(tokens)])


def test_author_topics(model):
    table = pd.DataFrame(author_topics(model, ["author 07", "author 02"], n=3))
    assert table["author"].tolist() == ["author 07"] * 3 + ["author 02"] * 3
    assert table["rank"].tolist() == [0, 1, 2] * 2
    for row, (_, own) in zip([7, 2], table.groupby("author", sort=False), strict=True):
        assert own["topic"].tolist() == list(best_first(model.author_topic_[row], 3))
        assert own["share"].tolist() == sorted(model.author_topic_[row], reverse=True)[:3]
        assert set(own["tokens"]) == {model.author_counts_[row]}
    assert pl.DataFrame(author_topics(model, n=99)).shape == (12 * 4, 5)
    assert len(author_topics(model, "author 07", n=1)["topic"]) == 1
    with pytest.raises(ValueError, match="closest are.*author 07"):
        author_topics(model, "author 7")


def test_similar_authors(model, small_blocks):
    roots = np.sqrt(model.author_topic_)
    distances = np.linalg.norm(roots - roots[5], axis=1) / np.sqrt(2)
    table = similar_authors(model, model.authors_[5], n=99)
    assert list(table["author"]) == list(np.array(model.authors_)[np.argsort(distances)[1:]])
    np.testing.assert_allclose(table["distance"], np.sort(distances)[1:], atol=1e-6)


def test_an_author_is_not_their_own_neighbour_when_a_twin_exists(model):
    twins = copy.copy(model)
    twins.author_topic_ = model.author_topic_[[3, *range(1, 12)]]
    assert similar_authors(twins, model.authors_[3], n=1)["author"] == [model.authors_[0]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_every_table_makes_a_frame(model, corpus, frame):
    assert frame(top_words(model)).shape == (40, 6)
    assert frame(top_documents(model, corpus)).shape == (40, 4)
    assert frame(top_authors(model)).shape == (40, 5)
    assert frame(similar_authors(model, "author 03")).shape == (10, 4)
    assert frame(word_topics(model, corpus, 3)).shape == (corpus[3].dtm.nnz, 6)


def test_bad_arguments(model, corpus):
    for topic in (4, -1, 1.0, [], "0", True):
        with pytest.raises(ValueError, match="from 0 to 3"):
            top_words(model, topic)
    with pytest.raises(ValueError, match="by must be"):
        top_words(model, by="lift")
    with pytest.raises(ValueError, match="weight applies only"):
        top_words(model, weight=0.5)
    with pytest.raises(ValueError, match="document == 120"):
        word_topics(model, corpus, 120)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        top_documents(model, corpus.dtm, authors=["A"] * 121)
    with pytest.raises(ValueError, match="closest are .*'author 03'"):
        similar_authors(model, "autor 03")
    with pytest.raises(ValueError, match="knows no authors"):
        top_authors(LSA(2).fit(corpus))
