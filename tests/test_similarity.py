import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline

import sktopic
from sktopic import LSA, Corpus, CorpusVectorizer
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import similar_documents, similar_terms

TEXTS = ["사과 배", "배 자두 자두", "강아지 비글", "비글 푸들", ""]
EMPTY_ROW, UNSEEN_TERM = 5, 7


@pytest.fixture(scope="module")
def planted():
    drawn, truth = make_topic_corpus(80, 60, 4, n_authors=12, n_groups=2, random_state=0)
    counts = drawn.dtm.toarray()
    counts[EMPTY_ROW] = counts[:, UNSEEN_TERM] = 0
    side = {"authors": drawn.authors, "metadata": drawn.metadata}
    return Corpus(counts, vocabulary=drawn.vocabulary, **side), truth


@pytest.fixture(scope="module", params=["LSA", "LDA", "AuthorTopic", "DMR"])
def model(request, planted):
    return getattr(sktopic, request.param)(4, random_state=0).fit(planted[0])


def assert_best_of(table, column, cosines, n):
    found = table["similarity"].reshape(-1, n)
    assert_allclose(found, -np.sort(-cosines)[:, :n], atol=1e-7)
    assert_allclose(found, np.take_along_axis(cosines, table[column].reshape(-1, n), 1), atol=1e-7)
    assert_array_equal(table["rank"][:n], np.arange(n))


@pytest.mark.parametrize("n", [3, 79])
def test_documents_match_all_pairs_cosines(model, planted, n):
    corpus, _ = planted
    vectors = model.transform(corpus)
    vectors[EMPTY_ROW] = 0
    cosines = cosine_similarity(vectors)
    assert_best_of(similar_documents(model, corpus, corpus[:8], n=n), "document", cosines[:8], n)
    np.fill_diagonal(cosines, -np.inf)
    assert_best_of(similar_documents(model, corpus, n=n), "document", cosines, n)
    chosen = similar_documents(model, corpus, document=[9, 2], n=n)
    assert_best_of(chosen, "document", cosines[[9, 2]], n)
    assert_array_equal(chosen["query"], np.repeat([9, 2], n))


def test_side_data_as_keywords(model, planted):
    corpus, _ = planted
    side = {"authors": corpus.authors, "metadata": corpus.metadata}
    found = similar_documents(model, corpus.dtm, document=0, **side)
    assert_array_equal(found["document"], similar_documents(model, corpus, document=0)["document"])


def test_terms_of_one_planted_topic_find_each_other(model, planted):
    corpus, truth = planted
    shares = truth.components / truth.components.sum(axis=0)
    typical = np.flatnonzero((shares.max(axis=0) > 0.9) & (corpus.dtm.sum(axis=0) > 100))
    assert len(typical) > 5
    table = similar_terms(model, corpus.vocabulary[typical], n=1)
    assert_array_equal(shares.argmax(axis=0)[table["term"]], shares.argmax(axis=0)[typical])
    assert_array_equal(table["query"], corpus.vocabulary[typical])
    assert_array_equal(table["word"], corpus.vocabulary[table["term"]])
    assert not similar_terms(model, UNSEEN_TERM)["similarity"].any()


def test_lsa_at_full_rank_compares_the_columns_themselves():
    X = np.random.default_rng(0).normal(size=(6, 9))
    cosines = cosine_similarity(X.T)
    np.fill_diagonal(cosines, -np.inf)
    table = similar_terms(LSA(6).fit(X), n=100)
    assert_best_of(table, "term", cosines, 8)
    assert "word" not in table


def test_a_text_query_finds_documents_without_its_word():
    pipe = make_pipeline(TfidfVectorizer(token_pattern=r"\w+"), LSA(2)).fit(TEXTS)
    assert set(similar_documents(pipe, TEXTS, "푸들", n=2)["document"]) == {2, 3}
    assert set(similar_terms(pipe, "사과", n=2)["word"]) == {"배", "자두"}
    assert not similar_documents(pipe, TEXTS, ["", "unknown"])["similarity"].any()


def test_a_pipeline_of_frames_takes_a_frame_or_plain_text():
    frame = pd.DataFrame({"text": TEXTS, "year": range(5)}, index=[9, 9, 3, 1, 0])
    pipe = make_pipeline(CorpusVectorizer(text="text", metadata="year"), LSA(2))
    pipe.set_output(transform="pandas").fit(frame)
    for query in ("푸들", ["푸들"], pd.DataFrame({"text": ["푸들"], "year": [1]})):
        assert set(similar_documents(pipe, frame, query, n=2)["document"]) == {2, 3}


def test_a_query_for_a_model_of_tokens_is_a_list_of_tokens():
    frame = pd.DataFrame({"tokens": [text.split() for text in TEXTS]})
    words = CorpusVectorizer(TfidfVectorizer(analyzer=list), text="tokens")
    pipe = make_pipeline(words, LSA(2)).fit(frame)
    assert set(similar_documents(pipe, frame, [["푸들"]], n=2)["document"]) == {2, 3}
    with pytest.raises(ValueError, match="query holds a text"):
        similar_documents(pipe, frame, "푸들")


@pytest.mark.parametrize("name", ["AuthorTopic", "DMR"])
def test_a_query_for_a_model_with_side_data_is_a_frame(name):
    frame = pd.DataFrame({"text": TEXTS, "by": list("AABBB")})
    words = CorpusVectorizer(text="text", authors="by", metadata="by")
    pipe = make_pipeline(words, getattr(sktopic, name)(2, random_state=0)).fit(frame)
    assert similar_documents(pipe, frame, frame[3:4], n=1)["document"] == [3]
    with pytest.raises(ValueError, match="query as a data frame"):
        similar_documents(pipe, frame, "푸들")


def test_what_lies_outside_the_space_resembles_nothing():
    X = np.zeros((301, 402))
    X[:300, :400] = make_topic_corpus(300, 400, random_state=0)[0].dtm.toarray()
    X[300, 400:] = 1
    model = LSA(10).fit(X)
    assert not similar_documents(model, X, document=300)["similarity"].any()
    assert not similar_terms(model, 400)["similarity"].any()


def test_duplicates_and_a_lone_document():
    model = LSA(1).fit(np.ones((30, 2)))
    table = similar_documents(model, np.ones((30, 2)), n=2)
    assert len(table["rank"]) == 60
    assert (table["query"] != table["document"]).all()
    assert len(similar_documents(model, [[1, 1]])["document"]) == 0


@pytest.mark.parametrize(
    ("look_up", "message"),
    [
        (lambda m, X: similar_documents(m, X, X, document=0), "not both"),
        (lambda m, X: similar_documents(m, X, 3), "document=3"),
        (lambda m, X: similar_documents(m, X, document=80), "0 to 79"),
        (lambda m, X: similar_documents(m, X, "text"), "vectorizer"),
        (lambda m, X: similar_documents(m, X, n=0), "n == 0"),
        (lambda m, X: similar_terms(m, "term1x"), "not in the vocabulary.*closest"),
        (lambda m, X: similar_terms(m, -1), "0 to 59"),
    ],
)
def test_bad_look_ups(planted, look_up, message):
    with pytest.raises(ValueError, match=message):
        look_up(LSA(2).fit(planted[0]), planted[0])
