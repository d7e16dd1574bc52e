import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer

from sktopic import Corpus, CorpusVectorizer
from sktopic._metadata import MetadataEncoding

COLUMNS = {
    "speech": ["War and peace", None, "peace, peace", "tax and war"],
    "by": ["A; B", "B", None, " C ;"],
    "party": ["x", "y", "x", None],
    "year": [1990, 1994, 1990, 2000],
}
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS, index=[9, 3, 3, 0]),
    "objects": pd.DataFrame(COLUMNS).astype(object),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "categorical": pd.DataFrame(COLUMNS).astype(dict.fromkeys(["speech", "by"], "category")),
    "polars": pl.DataFrame(COLUMNS),
}
FRAME = FRAMES["pandas"]


def words(texts, vectorizer=None):
    step = CorpusVectorizer(vectorizer, text="text").fit(pd.DataFrame({"text": texts}))
    return set(step.get_feature_names_out())


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_becomes_a_corpus(frame):
    frame = FRAMES[frame]
    step = CorpusVectorizer(
        text="speech", authors="by", author_separator=";", metadata=["year", "party"]
    )
    fitted = step.fit_transform(frame)
    reordered = pickle.loads(pickle.dumps(step)).transform(frame[list(COLUMNS)[::-1]])
    for corpus in (fitted, reordered):
        assert corpus.vocabulary.tolist() == ["and", "peace", "tax", "war"]
        assert_array_equal(
            corpus.dtm.toarray(), [[1, 1, 0, 1], [0] * 4, [0, 2, 0, 0], [1, 0, 1, 1]]
        )
        assert corpus.authors.tolist() == [("A", "B"), ("B",), (), ("C",)]
        assert type(corpus.metadata) is type(frame)
        names = MetadataEncoding.learn(corpus).names
        assert names == ["year", "party_x", "party_y", "party_<missing>"]


def test_without_a_separator_a_string_is_one_name():
    corpus = CorpusVectorizer(text="speech", authors="by").fit_transform(FRAME)
    assert corpus.authors[0] == ("A; B",)


def test_columns_named_by_integers():
    frame = FRAME.set_axis([3, 2, 1, 0], axis=1)
    corpus = CorpusVectorizer(text=3, metadata=[0], categorical=0).fit_transform(frame)
    assert MetadataEncoding.learn(corpus).names == ["0_1990", "0_1994", "0_2000"]


@pytest.mark.parametrize("library", [pd, pl])
def test_categorical_numbers_may_be_missing(library):
    frame = library.DataFrame({"text": ["aa", "bb", "cc"], "district": [10, None, 2]})
    step = CorpusVectorizer(text="text", metadata="district", categorical=["district"])
    names = MetadataEncoding.learn(step.fit_transform(frame)).names
    assert names == ["district_2", "district_10", "district_<missing>"]


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_an_encoders_output_is_used_as_given(output):
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["party"]),
        (SplineTransformer(n_knots=2, degree=1), ["year"]),
        ("passthrough", ["year"]),
    ).set_output(transform=output)
    step = CorpusVectorizer(text="speech", metadata=["party", "year"], metadata_encoder=encoder)
    encoding = MetadataEncoding.learn(step.fit_transform(FRAME))
    assert not hasattr(encoder, "transformers_")
    assert_allclose(
        encoding.encode(step.transform(FRAME[2:])).toarray(), encoder.fit_transform(FRAME)[2:]
    )
    assert encoding.names == encoder.get_feature_names_out().tolist()


def test_an_encoder_without_feature_names():
    step = CorpusVectorizer(
        text="speech", metadata="year", metadata_encoder=FunctionTransformer(np.log, validate=True)
    )
    corpus = step.fit_transform(FRAME)
    assert_allclose(MetadataEncoding.learn(corpus).encode(corpus).data, np.log(COLUMNS["year"]))


WORDS = {
    "Korean": "물 집 강아지",
    "Chinese": "我 爱 北京 𠮷",
    "Japanese": "猫 が 好き",
    "Hindi": "हिन्दी किताब में न है",
    "Thai": "น้ำ ที่ กิน ข้าว ณ",
    "Tamil": "தமிழ் மொழி",
    "Arabic": "كِتَاب عَرَبِيّ",
    "Persian": "می\u200cخواهم کتاب",
    "decomposed": "cafe\u0301 vie\u0323\u0302t",
}


@pytest.mark.parametrize("language", WORDS)
@pytest.mark.parametrize(
    "vectorizer",
    [
        None,
        CountVectorizer(min_df=5),
        TfidfVectorizer(),
        make_pipeline(CountVectorizer(), TfidfTransformer()),
    ],
)
def test_words_of_every_script_stay_whole(vectorizer, language):
    expected = WORDS[language].split()
    assert words([f"({', '.join(expected)})।"] * 5, vectorizer) == set(expected)


@given(st.text("abéЖ1_ -'.\n"))
def test_a_given_vectorizer_reads_alphabets_as_scikit_learn_does(text):
    texts = [text, "some words"]
    assert words(texts, CountVectorizer()) == set(CountVectorizer().fit(texts).vocabulary_)


def test_only_the_default_vectorizer_keeps_single_letters():
    assert words(["vitamin c"]) == {"vitamin", "c"}


def test_a_chosen_pattern_and_the_users_own_object_are_left_alone():
    assert words(["물 강아지"], CountVectorizer(token_pattern=r"\w\w+")) == {"강아지"}
    vectorizer = CountVectorizer()
    words(["some words"], vectorizer)
    assert vars(vectorizer) == vars(CountVectorizer())


@pytest.mark.parametrize(
    "text", ["主题模型可以从大量文本中发现主题。", "แบบจำลองหัวข้อช่วยค้นหาประเด็นในเอกสารจำนวนมาก"]
)
def test_text_without_spaces_asks_for_a_segmenter(text, recwarn):
    words([text], CountVectorizer(analyzer="char"))
    words([text], CountVectorizer(tokenizer=list, token_pattern=None))
    words(list(WORDS.values()))
    assert not recwarn
    with pytest.warns(UserWarning, match="segmenter"):
        words([text])


def test_lists_of_tokens():
    tokens = [["New York", "물"], None, []]
    assert words(tokens, CountVectorizer(analyzer=list)) == {"New York", "물"}
    with pytest.raises(ValueError, match="list in row 0.*analyzer=list"):
        words(tokens)


def test_what_is_no_list_of_tokens_is_not_counted_as_one():
    with pytest.raises(ValueError, match="text in row 1.*characters"):
        words([["물"], "['New York', '물']"], CountVectorizer(analyzer=list))
    with pytest.raises(TypeError, match="type object in row 1.*as a string"):
        words([[], [object(), object()]], CountVectorizer(analyzer=list))


def test_a_number_among_the_texts_is_a_text():
    assert words(["orwell", 1984, np.nan]) == {"orwell", "1984"}


def test_a_vectorizer_without_a_vocabulary():
    step = CorpusVectorizer(HashingVectorizer(n_features=8), text="speech")
    assert step.fit_transform(FRAME).vocabulary is None
    assert not hasattr(step, "get_feature_names_out")


def test_pandas_output_leaves_the_corpus():
    step = clone(CorpusVectorizer(text="speech").set_output(transform="pandas"))
    with config_context(transform_output="pandas"):
        assert isinstance(step.fit_transform(FRAME), Corpus)


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"text": "body"}, "text= names 'body', which the frame lacks. Its columns are 'speech'"),
        ({"authors": "who"}, "authors= names 'who'"),
        ({"metadata": ["party", "age"]}, "metadata= names 'age'"),
        ({"metadata": "party", "categorical": "year"}, "categorical names 'year'"),
        ({"author_separator": ";"}, "needs authors"),
        ({"metadata_encoder": OneHotEncoder()}, "needs its columns"),
        ({"metadata": "year", "categorical": "year", "metadata_encoder": OneHotEncoder()}, "Leave"),
        ({"vectorizer": "words"}, "'vectorizer' parameter"),
        ({"text": ["speech"]}, "'text' parameter"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        CorpusVectorizer(**{"text": "speech", **parameters}).fit(FRAME)


@pytest.mark.parametrize("X", [["a text"], FRAME["speech"], FRAMES["polars"].lazy()])
def test_only_frames_are_taken(X):
    with pytest.raises(TypeError, match="DataFrame with the column 'speech'"):
        CorpusVectorizer(text="speech").fit(X)


def test_a_failed_refit_leaves_the_earlier_fit():
    step = CorpusVectorizer(text="speech", metadata="year")
    with pytest.raises(NotFittedError):
        step.transform(FRAME)
    before = step.fit_transform(FRAME)
    with pytest.raises(ValueError, match="'year' has a missing number"):
        step.fit(pd.DataFrame({"speech": ["other", "words"], "year": [1, None]}))
    assert_array_equal(step.transform(FRAME).dtm.toarray(), before.dtm.toarray())
