"""Time columns, lagged copies and the choice of the number of lags."""

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.data.lag_selection import build_autocorrelation_notes, resolve_lags
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.table import encode_table

DAYS = pd.date_range("2021-01-01", periods=120)


def make_walks(times=DAYS, name="date"):
    steps = np.random.default_rng(0).normal(size=(len(times), 2))
    return pd.DataFrame(steps.cumsum(axis=0), columns=["x", "y"]).assign(**{name: times})


def encode(frame, **options):
    return encode_table(frame, TableOptions(**options), numeric=True)


def list_pairs(table, name="x"):
    first = table.schema.numeric_indices[0]
    earlier, later = (table.values[table.schema.index(n) - first] for n in (f"{name}[t-1]", name))
    return sorted(zip(earlier.tolist(), later.tolist(), strict=True))


SPELLINGS = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y", "%d-%b-%y", "%Y/%m/%d")
TIMES = {
    **{spelling: DAYS.strftime(spelling) for spelling in SPELLINGS},
    "timestamps": DAYS,
    "date objects": DAYS.date,
    "compact": DAYS.strftime("%Y%m%d").astype(int),
    "daylight saving": DAYS.tz_localize("Europe/Berlin"),
    "business days": pd.bdate_range("2021", periods=120, tz="Asia/Tokyo"),
    "hours": pd.date_range("2021", periods=120, freq="h").strftime("%Y-%m-%d %H:%M"),
    "US hours": pd.date_range("2021-01-12", periods=120, freq="h").strftime("%m/%d/%Y %I:%M %p"),
    "month ends": pd.date_range("2001", periods=120, freq="ME"),
    "months": pd.period_range("2001", periods=120, freq="M").astype(str),
    "periods": pd.period_range("2001", periods=120, freq="Q"),
    "quarters": pd.period_range("2001", periods=120, freq="Q").astype(str),
    "years": np.arange(1900, 2020),
    "decimal years": np.round(2000 + np.arange(120) / 12, 3),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_usual_times_are_found_and_order_shuffled_rows(times):
    frame = make_walks(times)
    shuffled = frame.sample(frac=1, random_state=0)
    options, _ = resolve_lags(shuffled, TableOptions())
    assert options == {"lags": 1, "time": "date", "group": None}
    expected = sorted(zip(frame["x"][:-1], frame["x"][1:], strict=True))
    assert list_pairs(encode(shuffled, **options)) == expected


def test_lags_cross_no_group_and_no_gap():
    times = [*range(10), *range(11, 21), *range(21, 31)]
    frame = pd.DataFrame({"t": times, "unit": ["a"] * 20 + ["b"] * 10, "x": np.arange(30) + 0.5})
    table = encode(frame.assign(size=frame["unit"]), lags=1, time="t", group="unit")
    assert list_pairs(table) == [(i - 0.5, i + 0.5) for i in range(30) if i not in (0, 10, 20)]
    assert table.schema.names == ["size", "x", "x[t-1]"]
    assert table.schema.is_exogenous.tolist() == [True, False, True]
    assert len(list_pairs(encode(frame.drop(columns="t"), lags=1, group="unit"))) == 28


def test_a_copy_shares_the_encoding_of_its_column():
    schema = encode_table(make_walks(), TableOptions(lags=2, time="date")).schema
    original, copy = (schema.columns[schema.index(name)] for name in ("x", "x[t-2]"))
    assert (copy.states, copy.bins) == (original.states, original.bins)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (make_walks(DAYS.repeat(2)).assign(shop=["a", "b"] * 120), {}, "Rows 1 and 2.*'shop'"),
        (make_walks([f"01/{month:02}/2020" for month in range(1, 13)]), {}, "day first or month"),
        (make_walks([*DAYS.strftime("%Y-%m-%d"), "soon"]), {}, "has 'soon'"),
        (make_walks().assign(**{"x[t-1]": 1}), {}, "name of a lagged copy"),
        (make_walks(), {"lags": 200}, "No row has 200 earlier steps"),
        (make_walks(), {"lags": -1}, "whole number"),
        (make_walks(), {"time": "dat"}, "nearest is 'date'"),
        (make_walks(), {"group": "date"}, "in both"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(bm.InputError, match=message):
        encode(frame, **({"lags": 1, "time": "date"} | options))


def test_ambiguous_dates_get_a_note_under_auto():
    frame = make_walks(pd.date_range("2001", periods=60, freq="MS").strftime("%d/%m/%Y"))
    options, [note] = resolve_lags(frame, TableOptions())
    assert not options
    assert "day first or month first" in note.text


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_daily", [False, True])
def test_a_customer_table_is_no_series(seed, is_daily):
    rng = np.random.default_rng(seed)
    days = np.arange(600) if is_daily else rng.integers(400, size=600)
    frame = pd.DataFrame(
        {
            "customer": [f"c{number}" for number in range(600)],
            "signup": DAYS[0] + pd.to_timedelta(days, "D"),
            "tenure": 700.5 - days,
            "paid": (700 - days) * rng.uniform(20, 30, 600),
            "plan": rng.choice(["a", "b", "c"], 600),
            "city": rng.integers(90, size=600).astype(str),
        }
    )
    assert resolve_lags(frame, TableOptions()) == ({}, [])


def test_the_evidence_finds_a_lag_of_three_between_columns():
    frame = make_walks().assign(x=np.random.default_rng(1).normal(size=120))
    frame["y"] = frame["y"].diff() + frame["x"].shift(3)
    assert resolve_lags(frame, TableOptions())[0]["lags"] == 3
    assert resolve_lags(frame, TableOptions(lags=0)) == ({}, [])
    assert resolve_lags(frame, TableOptions(ignore=["date"])) == ({}, [])


def test_only_autocorrelated_rows_get_a_note():
    frame = make_walks().drop(columns="date")
    [note] = build_autocorrelation_notes(encode(frame))
    assert "lags=" in note.text
    assert not build_autocorrelation_notes(encode(frame.sample(frac=1, random_state=0)))
