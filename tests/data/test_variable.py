"""Numeric and ordered variables, sentinels, durations and intervals."""

import json

import numpy as np
import pandas as pd
import pytest

from bnlearn_map.core.arrays import MISSING, UNSEEN
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.table import encode_table

rng = np.random.default_rng(0)
MASS = rng.lognormal(3, 0.5, 400).round(2)
PRICE = rng.lognormal(6, 0.5, 400).astype(np.int64)
DURATION = pd.to_timedelta(rng.integers(1, 10**4, 400), "s")


def encode_columns(columns, numeric=False, target=None, **options):
    frame = pd.DataFrame(columns)
    return encode_table(frame, TableOptions(**options), target=target, numeric=numeric)


def encode_variable(values, **options):
    return encode_columns({"x": values}, **options).schema.columns[0]


def reload_schema(schema):
    return Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))


def get_note(table, kind):
    (note,) = (note for note in table.notes if note.kind == kind)
    return note


def test_numeric_variables_have_values_and_default_bins():
    mass = np.r_[np.nan, np.inf, MASS[2:]]
    columns = {"price": PRICE, "mass": mass, "is_heavy": MASS > 25}
    table = encode_columns(columns, numeric=True)
    schema = reload_schema(table.schema)
    assert schema == table.schema
    assert [schema.names[index] for index in schema.numeric_indices] == ["mass", "price"]
    np.testing.assert_array_equal(table.values, [np.r_[np.nan, np.nan, MASS[2:]], PRICE])
    np.testing.assert_array_equal(schema.encode_values(pd.DataFrame(columns)), table.values)
    np.testing.assert_array_equal(schema.encode(pd.DataFrame(columns)), table.codes)
    np.testing.assert_array_equal(table.codes[1:] == MISSING, np.isnan(table.values))
    assert schema.columns[1].bins == encode_variable(mass).bins
    assert "binned" not in {note.kind for note in table.notes}
    assert encode_columns(columns).values.shape == (0, 400)
    assert "is_numeric" not in encode_columns(columns).schema.to_json()["columns"][1]


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (MASS, {"bins": 4}),
        (MASS, {"bins": {"x": [20]}}),
        (PRICE, {"categorical": ["x"]}),
        ([*MASS, "n.d."], {}),
        ([*MASS, None], {"missing": "state"}),
        (PRICE % 5, {}),
        (np.arange(520) % 26, {"target": "x"}),
        (rng.integers(0, 26, 300), {"target": "x"}),
        (pd.Categorical(PRICE), {"target": "x"}),
    ],
)
def test_other_columns_are_encoded_as_without_numeric(values, options):
    variable = encode_variable(values, numeric=True, **options)
    assert not variable.is_numeric
    assert variable == encode_variable(values, **options)


@pytest.mark.parametrize("values", [PRICE, rng.binomial(60, 0.5, 400), rng.poisson(5, 400)])
def test_an_integer_target_that_is_a_measurement_is_numeric(values):
    assert encode_variable(values, numeric=True, target="x").is_numeric


def test_values_of_new_rows_follow_the_training_format():
    table = encode_columns({"a": MASS, "b": MASS}, numeric=True, decimal=",", blanks=["-1", "?"])
    label = table.schema.columns[0].states[0]
    rows = pd.DataFrame({"A": ["4.500", "3.5", 2, "?", -1, "-1,0", label, "inf", None]})
    expected = [[4500, 3.5, 2, *[np.nan] * 6], [np.nan] * 9]
    np.testing.assert_array_equal(reload_schema(table.schema).encode_values(rows), expected)


def test_decoded_values_have_the_training_dtype():
    price, duration = (encode_variable(x, numeric=True) for x in (PRICE, DURATION))
    assert price.decode_values([1.6, 7.2]).tolist() == [2, 7]
    assert price.decode_values([1.6]).dtype == np.int64
    np.testing.assert_array_equal(price.decode_values([np.nan, 3.0]), [np.nan, 3])
    small = encode_variable((PRICE % 100).astype(np.uint8), numeric=True)
    assert small.decode_values([-2.0, 300.0]).tolist() == [-2, 300]
    assert duration.parse_value(pd.Timedelta(minutes=2)) == duration.parse_value("00:02:00") == 120
    decoded = duration.decode_values([120.0, np.nan])
    assert decoded.dtype == DURATION.dtype
    assert decoded[0] == pd.Timedelta(minutes=2) and pd.isna(decoded[1])


@pytest.mark.parametrize("dtype", [None, "category"])
def test_the_ordered_option_fixes_the_order_of_states(dtype):
    labels = pd.Series(["high", "low", "mid"] * 5, dtype=dtype)
    table = encode_columns({"x": labels}, ordered={"x": ["low", "mid", "high", "top"]})
    (variable,) = reload_schema(table.schema).columns
    assert variable.states == ("low", "mid", "high", "top") and variable.is_ordered
    assert table.codes[0, :3].tolist() == [2, 0, 1]
    with pytest.raises(InputError, match=r"label 'mid', which ordered="):
        encode_columns({"x": labels}, ordered={"x": ["low", "high"]})
    assert encode_variable([1, 2, 3], ordered={"x": ["3", "1", "2"]}).states == (3, 1, 2)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([1, 2, 5], {}, True),
        (MASS, {}, True),
        (pd.Categorical(list("abc"), ordered=True), {}, True),
        ([1, 2], {}, False),
        (list("abc"), {}, False),
        (pd.Categorical([1, 2, 5]), {}, False),
        ([*MASS, "n.d."], {}, False),
        ([1, 2, 5, None], {"missing": "state"}, False),
    ],
)
def test_is_ordered(values, options, expected):
    assert encode_variable(values, **options).is_ordered == expected


@pytest.mark.parametrize("numeric", [False, True])
def test_a_sentinel_is_missing_in_its_own_column_only(numeric):
    is_sentinel = np.arange(400) % 20 == 0
    balance = np.r_[-999, rng.normal(0, 2000, 399)]
    columns = {"x": np.where(is_sentinel, -999, MASS), "balance": balance, "y": MASS > 22}
    table = encode_columns(columns, numeric)
    schema = reload_schema(table.schema)
    np.testing.assert_array_equal(table.codes[schema.index("x")] == MISSING, is_sentinel)
    np.testing.assert_array_equal(schema.encode(pd.DataFrame(columns)), table.codes)
    assert table.codes[schema.index("balance")].min() == 0
    assert get_note(table, "sentinel").option_name == "blanks"
    assert not encode_columns(columns, numeric, blanks=[]).has_missing


def test_infinite_values_get_a_note():
    assert get_note(encode_columns({"x": [*MASS, np.inf, -np.inf]}), "infinite").brief == "2"


def test_a_duration_is_binned_in_seconds():
    table = encode_columns({"x": DURATION})
    np.testing.assert_array_equal(
        table.codes, encode_columns({"x": DURATION.total_seconds()}).codes
    )
    (variable,) = reload_schema(table.schema).columns
    for cells in (DURATION, DURATION.astype(str), DURATION[:3]):
        np.testing.assert_array_equal(variable.encode(cells.array), table.codes[0, : len(cells)])
    assert variable.decode_codes([0, -1]).dtype == DURATION.dtype


@pytest.mark.parametrize("pattern", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_compact_timestamps_are_dates(pattern):
    times = (pd.Timestamp("2023-07-29") + DURATION * 1000).strftime(pattern).astype(np.int64)
    assert encode_columns({"time": times, "x": MASS}).schema.excluded == {"time": "dates"}


def test_a_number_falls_in_its_pandas_interval():
    schema = reload_schema(encode_columns({"x": pd.cut(MASS, [0, 2, 20, 500])}).schema)
    assert [schema.columns[0].encode_value(x) for x in (2.0, "2.5", 400, "(2, 20]")] == [0, 1, 2, 1]
    rows = pd.DataFrame({"x": [2.0, 21, 900]})
    assert schema.encode(rows, warn=False).tolist() == [[0, 2, UNSEEN]]


def test_a_name_alone_excludes_no_column():
    columns = {"air_quality_index": rng.integers(0, 500, 400), "get_sort_key": PRICE}
    assert not encode_columns(columns).schema.excluded


@pytest.mark.parametrize("dtype", [object, "str"])
def test_samples_hold_no_pooled_label(dtype):
    labels = pd.Series(["a", "b"] * 200 + [f"name {n}" for n in range(50)], dtype=dtype)
    values = encode_variable(labels).decode_codes([0, 1, 2, 2], np.random.default_rng(0))
    assert list(values) == ["a", "b", "(other)", "(other)"]
