import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sktopic._authors import as_authors, encode_authors

BYLINES = [["bc"], ["a", "d"], [], ["d"]]
INDICATOR = np.array([[0, 1, 0], [1, 0, 1], [0, 0, 0], [0, 0, 1]])


def encode(authors, known=(), **options):
    names, bylines = encode_authors(as_authors(authors), known, **options)
    assert bylines.has_canonical_format
    assert all(type(name) in (str, int) for name in names)
    return names, bylines.toarray()


@pytest.mark.parametrize(
    "authors",
    [
        BYLINES,
        tuple(map(tuple, BYLINES)),
        list(map(set, BYLINES)),
        list(map(np.array, BYLINES)),
        ["bc", ["d", "a", "d"], None, "d"],
        [np.str_("bc"), ("d", None, "a"), np.nan, b"d"],
        ["bc", frozenset("ad"), "", ["d", ""]],
        pd.Series(["bc", ["a", "d"], pd.NA, "d"], index=[3, 3, 0, 1]),
        pd.DataFrame({"by": BYLINES}),
        pl.Series([["bc"], ["a", "d"], None, ["d"]]),
        pl.Series(BYLINES).to_pandas(),
        pl.Series(BYLINES).to_pandas(use_pyarrow_extension_array=True),
        np.array([["bc", ""], ["a", "d"], ["", ""], ["", "d"]]),
        pd.DataFrame({"first": ["bc", "d", None, "d"], "second": [None, "a", None, None]}),
        pd.DataFrame(INDICATOR, columns=["a", "bc", "d"]).iloc[:, ::-1],
        pd.DataFrame(INDICATOR, columns=["a", "bc", "d"]).astype({"a": bool, "d": "boolean"}),
        pl.DataFrame(INDICATOR, schema=["a", "bc", "d"]),
    ],
)
def test_named_authors(authors):
    names, bylines = encode(authors)
    assert names == ["a", "bc", "d"]
    assert_array_equal(bylines, INDICATOR)


@pytest.mark.parametrize(
    "authors",
    [
        [1, [2, 0], [], np.int8(2)],
        [1.0, np.array([0, 2]), np.nan, 2.0],
        INDICATOR,
        INDICATOR.astype(bool),
        INDICATOR.astype(np.float32),
        INDICATOR.tolist(),
        INDICATOR * [1, 1, 2],
        sp.coo_array(INDICATOR * [1, 1, 2]),
        sp.csc_matrix(INDICATOR),
        np.array([[1, np.nan], [2, 0], [np.nan, np.nan], [2, 2]]),
    ],
)
def test_numbered_authors(authors):
    names, bylines = encode(authors)
    assert names == [0, 1, 2]
    assert_array_equal(bylines, INDICATOR)


@pytest.mark.parametrize(
    "authors",
    [
        [1, 0, 1],
        np.array([1, 0, 1]),
        np.array([[1], [0], [1]]),
        pd.Series([1, 0, 1], dtype="Int64"),
        pd.Series([1, 0, 1], dtype="category"),
        pd.Categorical([1, 0, 1]),
        [[1, 1], [0, 0], [1, 1]],
    ],
)
def test_zero_and_one_can_be_names(authors):
    assert_array_equal(encode(authors)[1], [[0, 1], [1, 0], [0, 1]])


NAMES = st.integers(2, 6) | st.sampled_from(["a", "ab", "가", "B"])


@given(st.lists(st.lists(NAMES, max_size=4), min_size=1), st.lists(NAMES, unique=True))
def test_known_names_keep_their_columns_and_each_row_holds_its_byline(authors, known):
    names, bylines = encode(authors, known)
    assert names[: len(known)] == known and len(set(names)) == len(names)
    assert [{names[j] for j in np.flatnonzero(row)} for row in bylines] == list(map(set, authors))
    assert bylines.max(initial=1) == 1
    assert encode([byline[::-1] for byline in authors[::-1]], known)[0] == names


def test_an_indicator_matrix_follows_the_fitted_names():
    names, bylines = encode(INDICATOR, np.array(["z", "y", "x"], dtype=object))
    assert names == ["z", "y", "x"]
    assert_array_equal(bylines, INDICATOR)


@pytest.mark.parametrize("known", [[0, 1], [0, 1, 2, 3], ["a", "b"]])
def test_an_indicator_matrix_of_another_width_is_refused(known):
    with pytest.raises(ValueError, match=f"3 columns, but .* {len(known)} authors"):
        encode(INDICATOR, known)


def test_an_indicator_matrix_may_grow_between_batches():
    assert encode(INDICATOR, [0, 1], growing=True)[0] == [0, 1, 2]


@pytest.mark.parametrize("authors, known", [(["7"], [7]), ([7], ["7"])])
def test_a_known_name_of_another_type_is_not_a_stranger(authors, known):
    with pytest.raises(ValueError, match="where fit saw"):
        encode(authors, known)


@pytest.mark.parametrize(
    "authors", [[0.5, 1], [[["a"]]], INDICATOR / 2, sp.csr_array(-INDICATOR), sp.eye(3) * np.nan]
)
def test_weights_and_nested_lists_are_refused(authors):
    with pytest.raises(ValueError, match="0 and 1"):
        encode(authors)
