import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sktopic import Corpus
from sktopic._metadata import MetadataEncoding
from sktopic._metadata_table import as_metadata

PARTY = ["Whig", "Democrat", "Whig", "Federalist"]
YEAR = [1841, 1829, 1850, 1797]
WAR = [False, True, True, False]
COLUMNS = {"party": PARTY, "year": YEAR, "war": WAR}
ONE_HOT = OneHotEncoder().fit_transform(np.c_[PARTY]).toarray()
STANDARD = StandardScaler().fit_transform(np.c_[YEAR])
FEATURES = np.c_[ONE_HOT, STANDARD, WAR]


def corpus_of(metadata):
    return Corpus(np.ones((len(as_metadata(metadata)), 1)), metadata=metadata)


def learn(metadata):
    return MetadataEncoding.learn(corpus_of(metadata))


def features(metadata, later=None):
    encoded = learn(metadata).encode(corpus_of(metadata if later is None else later))
    assert encoded.dtype == np.float64 and encoded.has_canonical_format and encoded.data.all()
    return encoded.toarray()


TABLES = {
    "dict": COLUMNS,
    "pandas": pd.DataFrame(COLUMNS, index=[2, 0, 2, 1]),
    "objects": pd.DataFrame(COLUMNS).astype(object),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow-backed": pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "categorical": pd.DataFrame(COLUMNS).astype(
        {"party": pd.CategoricalDtype(["Whig", "unused", "Federalist", "Democrat"])}
    ),
    "sparse columns": pd.DataFrame(COLUMNS).astype({"year": "Sparse[int]", "war": "Sparse[bool]"}),
    "polars": pl.DataFrame(COLUMNS),
    "polars enum": pl.DataFrame(COLUMNS).cast(
        {
            "party": pl.Enum(["Whig", "Federalist", "Democrat"]),
            "year": pl.Decimal(9, 2),
            "war": pl.UInt8,
        }
    ),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"party": pl.Categorical, "year": pl.Float32}),
    "arrow": pa.table(COLUMNS),
    "rows": list(zip(PARTY, YEAR, WAR, strict=True)),
    "object array": pd.DataFrame(COLUMNS).to_numpy(),
}


@pytest.mark.parametrize("table", TABLES)
def test_tables_agree_with_scikit_learns_encoders(table):
    assert_allclose(features(TABLES[table]), FEATURES)
    assert_array_equal(features(TABLES[table]), features(COLUMNS, TABLES[table]))


def test_names_and_descriptions():
    encoding = learn(COLUMNS)
    assert encoding.names == ["party_Democrat", "party_Federalist", "party_Whig", "year", "war"]
    assert [column.kind for column in encoding.columns] == ["label", "number", "indicator"]
    year = encoding.columns[1]
    assert_allclose([year.mean, year.scale], [np.mean(YEAR), np.std(YEAR)])
    assert (year.low, year.high) == (1797, 1850)
    assert learn(pd.Series(PARTY, name="party")).names == encoding.names[:3]
    assert learn(np.eye(2)).names == ["x0", "x1"]


@pytest.mark.parametrize(
    "labels",
    [
        PARTY,
        np.array(PARTY),
        np.array(PARTY, dtype="S"),
        np.c_[PARTY],
        [30, 4, 30, 10],
        np.array([30, 4, 30, 10], np.uint8),
        pd.Series([30, 4, 30, 10]),
        pd.Series([30, 4, 30, 10], dtype=object),
        pl.Series([30, 4, 30, 10]),
        pd.Categorical([3.5, 1.5, 3.5, 2.5]),
        pd.DataFrame({"group": pd.Categorical([30, 4, 30, 10])}),
        pd.cut(pd.Series([3, 1, 3, 2]), 3),
        ONE_HOT,
        ONE_HOT.astype(bool),
        ONE_HOT.tolist(),
        sp.coo_matrix(ONE_HOT),
        pd.get_dummies(PARTY),
        [None, "a", np.nan, "b"],
        [pd.NA, 1, None, 2],
        pd.Series([None, "a", None, "b"], dtype="string"),
        pd.Series([None, "a", None, "b"], dtype="category"),
        pd.Series([None, 1, None, 2], dtype="Int64"),
        pd.DataFrame({"flag": pd.array([None, False, None, True], dtype="boolean")}),
        pl.DataFrame({"flag": [None, False, None, True]}),
        pl.Series([None, "a", None, "b"]),
    ],
)
def test_labels_are_one_hot_with_missing_as_the_last_level(labels):
    assert_array_equal(features(labels), ONE_HOT)


DAYS = [date(2000, 1, 1) + timedelta(days=year) for year in YEAR]


@pytest.mark.parametrize(
    "numbers",
    [
        np.c_[YEAR],
        np.array(YEAR, float),
        np.c_[YEAR].astype(np.float16),
        np.c_[YEAR] * 1e200,
        np.c_[YEAR] * 1e-200,
        np.c_[YEAR] - 1829,
        [Decimal(year) for year in YEAR],
        DAYS,
        np.array(DAYS, "datetime64[D]"),
        pd.to_datetime(DAYS),
        pd.DataFrame({"day": pd.to_datetime(DAYS).as_unit("ns").tz_localize("Asia/Seoul")}),
        pd.Series(DAYS, dtype="date32[pyarrow]"),
        pd.Series(pd.to_datetime(DAYS).to_period("D")),
        pl.DataFrame({"day": DAYS}),
        pd.Series(pd.to_timedelta(YEAR, unit="h")),
        [timedelta(hours=year) for year in YEAR],
    ],
)
def test_numbers_dates_and_durations_are_standardised(numbers):
    assert_allclose(features(numbers), STANDARD)


def test_dates_mean_the_same_in_every_unit_and_zone():
    expected = features({"day": DAYS})
    moments = [datetime(day.year, day.month, day.day, tzinfo=UTC) for day in DAYS]
    for later in (
        pd.DataFrame({"day": pd.to_datetime(DAYS).as_unit("ns")}),
        pd.DataFrame({"day": pd.to_datetime(moments).tz_convert("Asia/Seoul")}),
        pl.DataFrame({"day": moments}).cast(pl.Datetime("ms", "Asia/Seoul")),
        {"day": [moment.astimezone(timezone(timedelta(hours=9))) for moment in moments]},
    ):
        assert_array_equal(features({"day": DAYS}, later), expected)


def test_a_sparse_matrix_is_used_as_given():
    assert_array_equal(features(sp.csr_array(FEATURES * 3)), FEATURES * 3)


def test_later_rows_are_encoded_as_in_training():
    later = {"war": [True], "year": [1900], "party": ["Republican"]}
    assert_allclose(features(COLUMNS, later), [[0, 0, 0, (1900 - np.mean(YEAR)) / np.std(YEAR), 1]])
    assert_allclose(features(np.c_[YEAR], sp.csr_array(np.c_[YEAR])), STANDARD)


def test_a_slice_learns_only_its_own_labels():
    encoding = MetadataEncoding.learn(corpus_of(PARTY)[:3])
    assert encoding.names == ["x0_Democrat", "x0_Whig"]


@pytest.mark.parametrize(
    "fitted, later, expected",
    [
        (["a", "b"], [np.nan], [[0, 0]]),
        (["a", None], [np.nan], [[0, 1]]),
        ([True, False], [None, True], [[0], [1]]),
        ([True, False, None], [True], [[0, 1, 0]]),
        (pd.Categorical([7, 8]), [8.0, 9.0], [[0, 1], [0, 0]]),
    ],
)
def test_a_batch_whose_dtype_was_inferred_differently(fitted, later, expected):
    assert_array_equal(features({"x": fitted}, pd.DataFrame({"x": later})), expected)


@pytest.mark.parametrize("constant", ["a", None, 0, 1, 0.1, True, DAYS[0]])
def test_constant_columns_encode_to_zero(constant):
    other = {str: "b", date: DAYS[1], type(None): "b"}.get(type(constant), 5)
    assert not features({"x": [constant] * 3}, {"x": [constant, other]}).any()
    assert not features(sp.csr_array(np.full((3, 2), 2.0))).any()


@pytest.mark.parametrize(
    "year",
    [
        [1.0, np.nan],
        [1, None],
        [1.0, np.inf],
        [np.nan, np.nan],
        pd.array([1, None], dtype="Int64"),
        [DAYS[0], None],
        pd.to_datetime([DAYS[0], None]),
    ],
)
def test_a_missing_number_names_its_column(year):
    frame = pd.DataFrame({"party": ["a", "b"], "year": year})
    with pytest.raises(ValueError, match="'year' has (a missing number|infinity)"):
        learn(frame)
    with pytest.raises(ValueError, match="'year' has (a missing number|infinity)"):
        learn({"party": ["a", "b"], "year": [3, 4]}).encode_rows(frame)


def test_a_missing_number_is_found_before_any_fold_is_cut():
    with pytest.raises(ValueError, match="'year' has a missing number .* row 2"):
        Corpus(np.eye(3), metadata=pl.DataFrame({"year": [1, 2, None]}))


@pytest.mark.parametrize(
    "later, message",
    [
        ({"party": PARTY, "war": WAR}, "Missing: 'year'. New: none"),
        ({**COLUMNS, "age": YEAR}, "Missing: none. New: 'age'"),
        (FEATURES, "there are 5, but fit saw 3"),
        ({**COLUMNS, "year": PARTY}, "'year' held numbers in fit, but now holds labels"),
        ({**COLUMNS, "year": DAYS}, "'year' held numbers in fit, but now holds dates"),
        ({**COLUMNS, "party": YEAR}, "'party' held labels in fit, but now holds numbers"),
        ({**COLUMNS, "party": [["a"], [], [], []]}, "'party' must hold one label"),
        ({**COLUMNS, "party": "Whig"}, "one value for each document"),
        ({**COLUMNS, "party": ["Whig"]}, "one value for each document"),
        (pd.DataFrame(index=range(4)), "no columns"),
    ],
)
def test_columns_that_differ_from_training(later, message):
    with pytest.raises(ValueError, match=message):
        features(COLUMNS, later)


def test_a_known_label_of_another_type_is_not_unseen():
    with pytest.raises(ValueError, match="has '7' where fit saw 7"):
        features([7, 8], ["7", "8"])


def test_an_id_column_is_refused_from_100_rows():
    ids = [f"document {row}" for row in range(100)]
    assert len(learn({"id": ids[:99]}).names) == len(learn({"id": ids[:99] + ids[:1]}).names) == 99
    assert learn({"position": range(100)}).names == ["position"]
    with pytest.raises(ValueError, match="'id' has a different label in every row"):
        learn({"group": ["a", "b"] * 50, "id": ids})


ROWS = st.lists(
    st.tuples(st.sampled_from(["a", "b", "c", None]), st.integers(0, 3), st.booleans()), min_size=1
)


@given(st.lists(ROWS, min_size=1, max_size=3))
def test_merging_blocks_equals_learning_from_all_rows(blocks):
    rows = sum(blocks, [])
    merged = MetadataEncoding.merge([learn(block) for block in blocks])
    assert merged.names == learn(rows).names
    assert_allclose(merged.encode_rows(rows).toarray(), features(rows), atol=1e-12)


@given(ROWS, ROWS)
def test_extending_keeps_every_feature_in_use_and_wakes_those_that_now_vary(first, second):
    old = learn(first)
    new = old.extended(corpus_of(second))
    assert new.names[: len(old.names)] == old.names
    assert sorted(new.names) == sorted(learn(first + second).names)
    before, after = (each.encode_rows(first + second).toarray() for each in (old, new))
    in_use = np.flatnonzero(before.any(axis=0))
    assert_array_equal(after[:, in_use], before[:, in_use])
    assert after.any(axis=0).sum() == features(first + second).any(axis=0).sum()


def test_an_encoding_survives_pickle_and_skops():
    table = {**COLUMNS, "day": DAYS, "flag": [True, None, False, True]}
    encoding = learn(table)
    saved = skops.io.dumps(encoding)
    trusted = skops.io.get_untrusted_types(data=saved)
    assert trusted == ["sktopic._metadata.Column", "sktopic._metadata.MetadataEncoding"]
    assert (
        skops.io.loads(saved, trusted=trusted) == encoding == pickle.loads(pickle.dumps(encoding))
    )
