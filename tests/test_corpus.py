import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from containers import CONTAINERS, CORRUPT
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.model_selection import train_test_split

from sktopic import Corpus
from sktopic._metadata import MetadataEncoding

COUNTS = np.array([[2, 0, 1, 0], [0, 0, 0, 0], [0, 3, 1, 7], [1, 1, 0, 0], [0, 0, 0, 5]])


def assert_canonical(dtm, dense):
    expected = sp.csr_array(dense)
    assert type(dtm) is sp.csr_array and dtm.shape == dense.shape
    assert dtm.dtype in (np.int32, np.int64, np.float32, np.float64)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(dtm, part), getattr(expected, part))
        assert getattr(dtm, part).flags.c_contiguous


@pytest.mark.parametrize("container", CONTAINERS)
@given(dense=arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)))
def test_every_container_gives_the_canonical_matrix_and_stays_as_it_was(container, dense):
    X = CONTAINERS[container](dense)
    before = pickle.dumps(X) if sp.issparse(X) else None
    assert_canonical(Corpus(X).dtm, dense)
    assert before is None or pickle.dumps(X) == before


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32])
def test_duplicates_are_summed_without_overflow(dtype):
    largest = int(np.iinfo(dtype).max)
    values = np.full(3, largest, dtype)
    for X in (
        sp.coo_array((values, ([0, 0, 0], [1, 1, 1])), shape=(1, 2)),
        sp.csr_array((values, [1, 1, 1], [0, 3]), shape=(1, 2)),
        sp.csc_array((values, [0, 0, 0], [0, 0, 3]), shape=(1, 2)),
    ):
        assert_canonical(Corpus(X).dtm, np.array([[0, 3 * largest]]))


def test_booleans_are_counts_of_one_even_when_repeated():
    X = sp.coo_array(([True, True, False], ([0, 0, 0], [1, 1, 0])), shape=(1, 2))
    assert_canonical(Corpus(X).dtm, np.array([[0, 1]]))
    assert_canonical(Corpus(COUNTS > 0).dtm, np.sign(COUNTS))


def test_duplicates_that_cancel_leave_no_entry():
    X = sp.coo_array(([2, -2, 1], ([0, 0, 0], [0, 0, 1])), shape=(1, 2))
    assert_canonical(Corpus(X).dtm, np.array([[0, 1]]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_fractions_keep_their_values(dtype):
    weights = (COUNTS / 7).astype(dtype)
    assert_canonical(Corpus(weights).dtm, weights.astype(np.float64))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_a_canonical_matrix_is_checked_without_a_copy(container, dtype):
    X = container(np.ones((500, 1000), dtype))
    tracemalloc.start()
    dtm = Corpus(X).dtm
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.shares_memory(dtm.data, X.data) and np.shares_memory(dtm.indices, X.indices)
    assert peak < X.nnz / 4


@pytest.mark.parametrize("fault", CORRUPT)
def test_a_corrupt_matrix_is_refused_wherever_it_is_given(fault):
    corrupt = CORRUPT[fault](COUNTS)
    with pytest.raises(ValueError, match="X is a corrupt sparse matrix"):
        Corpus(corrupt)
    for side in ("authors", "metadata"):
        with pytest.raises(ValueError, match=f"{side} is a corrupt sparse matrix"):
            Corpus(COUNTS, **{side: corrupt})


@pytest.mark.parametrize(
    "X",
    [
        "one text",
        ["one text", "another"],
        [None, "another"],
        [[], ["a", "list", "of", "tokens"]],
        np.array(["1", "2"]),
        np.array([["text"], ["text"]], dtype=object),
        pd.Series([None] * 20 + ["text"]),
        pl.Series(["text", None]),
        pd.DataFrame({"year": [1, 2], "speech": ["a", "b"]}),
        pl.DataFrame({"year": [1, 2], "speech": ["a", "b"]}),
    ],
)
def test_raw_text_is_pointed_to_the_vectorizer(X):
    with pytest.raises(ValueError, match="CountVectorizer.*CorpusVectorizer"):
        Corpus(X)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    "value, message",
    [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"), (1j, "Complex")],
)
def test_values_that_are_not_real_numbers_are_refused(container, value, message):
    with config_context(assume_finite=True), pytest.raises(ValueError, match=message):
        Corpus(container(np.array([[1, value]])))


@pytest.mark.parametrize("X", [np.ones(3), sp.coo_array(np.ones(3))])
def test_one_dimension_is_refused(X):
    with pytest.raises(ValueError, match="Reshape your data"):
        Corpus(X)


GROUPS = ["v", "w", "x", "y", "z"]


@pytest.mark.parametrize(
    "key",
    [[3, 0, 0], np.array([4, 1]), slice(1, 4), slice(None, None, -2), COUNTS[:, 0] > 0, -1, []],
)
@pytest.mark.parametrize(
    "metadata",
    [
        GROUPS,
        tuple(GROUPS),
        range(5),
        {"group": GROUPS},
        pd.Series(GROUPS, index=[4, 2, 2, 0, 1]),
        pd.Index(GROUPS),
        pd.Categorical(GROUPS),
        pd.DataFrame({"group": GROUPS}, index=[4, 3, 2, 1, 0]),
        pl.DataFrame({"group": GROUPS}),
        pl.Series(GROUPS),
        np.eye(5),
        sp.coo_matrix(np.eye(5)),
    ],
    ids=lambda metadata: type(metadata).__name__,
)
def test_rows_are_selected_together(metadata, key):
    corpus = Corpus(COUNTS, authors=GROUPS, metadata=metadata, vocabulary=list("abcd"))
    encoding = MetadataEncoding.learn(corpus)
    rows = np.atleast_1d(np.arange(5)[key])
    for part in (
        corpus[key],
        corpus[key, ...],
        corpus[key, :],
        pickle.loads(pickle.dumps(corpus[key])),
    ):
        assert part.shape == (len(rows), 4) and len(part) == len(rows)
        assert_canonical(part.dtm, COUNTS[rows])
        assert part.authors.tolist() == [(GROUPS[row],) for row in rows]
        assert part.vocabulary.tolist() == list("abcd")
        assert_array_equal(encoding.encode(part).toarray(), np.eye(5)[rows])
        assert_array_equal(encoding.encode_rows(part.metadata).toarray(), np.eye(5)[rows])


@pytest.mark.parametrize("key", [(slice(None), 0), (0, [1, 2]), [5], [[0, 1]], [True, False], "a"])
def test_other_indexing_is_refused(key):
    with pytest.raises(IndexError):
        Corpus(COUNTS)[key]


def test_train_test_split_keeps_rows_together():
    corpus = Corpus(COUNTS, authors=GROUPS)
    _, test, _, groups = train_test_split(corpus, GROUPS, test_size=3, random_state=0)
    assert test.authors.tolist() == [(group,) for group in groups]


def test_nothing_densifies_a_corpus():
    with pytest.raises(TypeError, match=r"\.dtm"):
        np.asarray(Corpus(COUNTS))


@pytest.mark.parametrize("side", ["authors", "metadata"])
@pytest.mark.parametrize("given", [["a", "b", "c"], np.eye(3), sp.eye(3)])
def test_a_wrong_length_gives_both_lengths(side, given):
    with pytest.raises(ValueError, match=f"{side} is 3, but there are 5 documents"):
        Corpus(COUNTS, **{side: given})


@pytest.mark.parametrize("side", ["authors", "metadata"])
@pytest.mark.parametrize("given", ["vwxyz", set(GROUPS), 3, iter(GROUPS)])
def test_side_data_without_an_order_of_rows_is_refused(side, given):
    with pytest.raises(TypeError, match=f"{side} must .* each document"):
        Corpus(COUNTS, **{side: given})


@pytest.mark.parametrize(
    "vocabulary",
    [
        list("bacd"),
        np.array(list("bacd")),
        pd.Index(list("bacd")),
        pl.Series(list("bacd")),
        {"a": 1, "b": 0, "d": 3, "c": 2},
        {1: "a", 0: "b", 3: "d", 2: "c"},
    ],
)
def test_vocabularies(vocabulary):
    assert Corpus(COUNTS, vocabulary=vocabulary).vocabulary.tolist() == list("bacd")


def test_a_frame_names_the_terms_only_with_strings():
    assert Corpus(pd.DataFrame(COUNTS, columns=list("abcd"))).vocabulary.tolist() == list("abcd")
    assert Corpus(pd.DataFrame(COUNTS)).vocabulary is None


@pytest.mark.parametrize(
    "vocabulary, error, message",
    [
        (["a", "b"], ValueError, "2 terms, but the counts have 4"),
        (set("abcd"), TypeError, "order"),
        ("abcd", TypeError, "order"),
        (dict.fromkeys("abcd", 9), ValueError, "map terms to the columns"),
    ],
)
def test_bad_vocabularies(vocabulary, error, message):
    with pytest.raises(error, match=message):
        Corpus(COUNTS, vocabulary=vocabulary)
