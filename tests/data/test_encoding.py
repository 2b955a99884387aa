"""From a DataFrame to states and codes, and back."""

import datetime
import json
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from bnlearn_map.core.arrays import MISSING, UNSEEN
from bnlearn_map.core.errors import InputError
from bnlearn_map.data import limits
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.schema import Schema
from bnlearn_map.data.table import encode_table
from bnlearn_map.readers.loading import load_frame


def encode_columns(columns, keep=(), target=None, counts=None, **options):
    frame = pd.DataFrame(columns)
    return encode_table(frame, TableOptions(**options), keep=keep, target=target, counts=counts)


def encode_variable(values, **options):
    return encode_columns({"x": values}, **options).schema.columns[0]


def get_briefs(table, kind):
    return {note.column: note.brief for note in table.notes if note.kind == kind}


def reload_schema(schema):
    return Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))


def generate_passengers(n=400, seed=0):
    rng = np.random.default_rng(seed)
    towns = ["Cork"] * 5 + ["Bern"] * 5 + ["Oslo"] * 4
    return pd.DataFrame(
        {
            "serial": np.arange(n) + 1,
            "name": [f"Person {number}" for number in range(n)],
            "class": rng.integers(1, 4, n),
            "age": np.where(rng.random(n) < 0.2, np.nan, rng.integers(1, 80, n)),
            "fare": np.where(rng.random(n) < 0.4, 0, rng.lognormal(3, 1, n)),
            "income": rng.integers(0, 10**6, n),
            "town": [rng.choice(towns) if row % 8 else f"hamlet {row}" for row in range(n)],
            "saved": rng.random(n) < 0.4,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 40, n), "D"),
            "ship": "Hope",
            "empty": None,
        }
    )


def test_each_kind_of_column_is_handled_and_named():
    table = encode_columns(generate_passengers())
    assert sorted(table.schema.names) == ["age", "class", "fare", "income", "saved", "ship", "town"]
    in_file_order = [table.schema.names[column] for column in table.schema.file_order]
    assert in_file_order == ["class", "age", "fare", "income", "town", "saved", "ship"]
    assert table.schema.n_source_columns == 11
    assert get_briefs(table, "excluded") == {
        "serial": "all different",
        "name": "all different",
        "day": "dates",
        "empty": "all missing",
    }
    assert set(get_briefs(table, "binned")) == {"age", "fare", "income"}
    assert get_briefs(table, "constant") == {"ship": "Hope"}
    assert get_briefs(table, "pooled") == {"town": "50 rare labels"}
    assert get_briefs(table, "missing") == {"age": str(generate_passengers()["age"].isna().sum())}
    assert table.has_missing
    with pytest.raises(InputError, match=r"'name' was excluded \(all different\)"):
        table.schema.index("name")
    with pytest.raises(InputError, match="nearest is 'fare'"):
        table.schema.index("faer")


def test_codes_equal_a_cell_by_cell_lookup():
    frame = generate_passengers()
    table = encode_columns(frame)
    for column, codes in zip(table.schema.columns, table.codes, strict=True):
        for cell, code in zip(frame[column.name], codes, strict=True):
            if pd.isna(cell):
                assert code == MISSING
            elif column.is_binned:
                assert code == sum(cut <= cell for cut in column.bins.cuts)
            else:
                assert column.states[code] == ("(other)" if cell in column.pooled else cell)
    assert (table.schema.encode(frame) == table.codes).all()
    assert (table.schema.encode(frame[:3]) == table.codes[:, :3]).all()


def test_row_and_column_order_change_nothing():
    frame = generate_passengers()
    order = np.random.default_rng(1).permutation(len(frame))
    table, shuffled = encode_columns(frame), encode_columns(frame.iloc[order, ::-1])
    assert shuffled.schema.columns == table.schema.columns
    assert (shuffled.codes == table.codes[:, order]).all()


@pytest.mark.parametrize("max_count", [2, 4])
def test_a_weighted_table_equals_its_expansion(max_count):
    frame = generate_passengers()
    frame["grade"] = pd.Categorical(frame["name"])
    counts = np.random.default_rng(2).integers(0, max_count, len(frame))
    expanded = encode_columns(frame.loc[frame.index.repeat(counts)])
    for table in (
        encode_columns(frame.assign(n=counts), weights="n"),
        encode_columns(frame, counts=counts),
    ):
        assert table.schema.columns == expanded.schema.columns
        assert table.notes == expanded.notes
        assert table.rows == expanded.rows
        repeats = 1 if table.weights is None else table.weights
        assert (np.repeat(table.codes, repeats, axis=1) == expanded.codes).all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "row 2 .* -2: a count cannot be negative"),
        ([1.5, 1], "row 1 .* must be whole"),
        ([1, None], "missing"),
        ([1, "many"], "many"),
        ([0, 0], "no rows with a weight"),
        ([10**13, 1], "limit"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        encode_columns({"x": ["a", "b"], "n": weights}, weights="n")


def test_interventions_name_one_or_several_columns():
    done = [None, "a", "a; b c", ["b c"], "none", "a,gone", "", "a"]
    columns = {"a": [0, 1] * 4, "b c": [0, 1] * 4, "gone": 1, "do": done}
    counts = np.array([1] * 7 + [0])
    table = encode_columns(columns, interventions="do", ignore="gone", counts=counts)
    assert table.intervened.tolist() == [[0, 1, 1, 0, 0, 1, 0], [0, 0, 1, 1, 0, 0, 0]]
    assert encode_columns({"a": [0, 1], "do": None}, interventions="do").intervened is None
    with pytest.raises(InputError, match=r"'Rafe'.*nearest is 'Raf'"):
        encode_columns({"Raf": [0, 1], "do": ["Rafe", None]}, interventions="do")


def test_integers_are_states_when_few_or_asked_for():
    letters = np.arange(520) % 26
    assert encode_variable(letters % 3).states == (0, 1, 2)
    assert encode_variable(letters, target="x").states == tuple(range(26))
    assert encode_variable(letters, categorical=["x"]).states == tuple(range(26))
    (note,) = encode_columns({"x": letters}).notes
    assert note.kind == "binned"
    assert "--categorical" in note.text


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_many_states_and_odd_names_stay_as_they_are(dtype):
    rng = np.random.default_rng(0)
    fractions = 1 / np.arange(1, 101) ** 1.5
    for labels in (rng.choice(100, 5000, p=fractions / fractions.sum()), rng.choice(15, 25_000)):
        texts = pd.Series(labels.astype(str), dtype=dtype)
        assert encode_variable(texts).states == tuple(sorted(set(texts)))
    words = ["007", "7", "NA", "None", "True", "null", "true"]
    assert encode_variable(pd.Series(words * 3, dtype=dtype)).states == tuple(words)


def test_text_in_a_frame_is_missing_only_when_empty_or_listed():
    cells = ["y", "?", "", " ", None, "n"]
    table = encode_columns({"x": cells})
    assert table.schema.columns[0].states == ("?", "n", "y")
    assert get_briefs(table, "text kept") == {"x": "'?'"}
    assert encode_variable(cells, blanks=["?"]).states == ("n", "y")
    assert encode_variable(pd.Categorical(["y", "?"], ["y", "?", "n"]), blanks="?").states == (
        "y",
        "n",
    )
    assert encode_variable([1.5, -999, 2.5], blanks=[-999]).states == (1.5, 2.5)


def test_numbers_that_a_marker_left_as_text_are_binned():
    numbers = np.random.default_rng(0).normal(50, 9, 200).round(2)
    as_text = encode_columns({"x": [*map(str, numbers), " ", "?"]})
    assert (as_text.codes == encode_columns({"x": [*numbers, None, None]}).codes).all()


def test_words_among_numbers_are_states_of_their_own():
    column = encode_variable([*np.linspace(0, 1, 50), "below limit"], bins=2)
    assert column.states[2:] == ("below limit",)
    assert column.decode_codes([2, 0])[0] == "below limit"


def test_a_categorical_keeps_its_declared_states_unless_it_is_an_identifier():
    declared = pd.Categorical(["low", "high"] * 20, ["low", "mid", "high"], ordered=True)
    table = encode_columns({"level": declared, "who": pd.Categorical(map(str, range(40)))})
    (column,) = table.schema.columns
    assert column.states == ("low", "mid", "high")
    assert column.decode_codes([1]).dtype == declared.dtype
    assert get_briefs(table, "excluded") == {"who": "all different"}


def test_a_unique_measurement_is_binned_but_a_serial_number_is_not():
    rng = np.random.default_rng(0)
    columns = {
        "mass": rng.random(200),
        "people": rng.choice(10**6, 200, replace=False),
        "row": rng.permutation(250)[:200],
        "user_id": rng.choice(10**6, 200, replace=False),
    }
    assert encode_columns(columns).schema.names == ["mass", "people"]


def test_a_column_that_is_asked_for_is_kept_or_refused():
    frame = generate_passengers()
    assert {"name", "serial"} <= set(encode_columns(frame, keep=["name", "serial"]).schema.names)
    assert "day" in encode_columns(frame, target="day").schema.names
    with pytest.raises(InputError, match=r"'empty'.*all missing"):
        encode_columns(frame, keep=["empty"])
    with pytest.raises(InputError, match=r"'age' is in target=.*ignored"):
        encode_columns(frame, target="age", ignore=["age"])
    with pytest.raises(InputError, match=r"'clas'.*nearest is 'class'"):
        encode_columns(frame, keep=["clas"])


def test_bins_hold_equal_fractions_whatever_the_unit():
    numbers = np.random.default_rng(0).normal(15, 8, 1000)
    table = encode_columns({"x": numbers}, bins=4)
    assert np.bincount(table.codes[0]).tolist() == [250] * 4
    for other_unit in (numbers * 1.8 + 32, numbers * 1e-300, np.exp(numbers)):
        assert (encode_columns({"x": other_unit}, bins=4).codes == table.codes).all()


@pytest.mark.parametrize("tie", [0.0, 40.0, 100.0])
def test_a_point_mass_gets_a_bin_of_its_own(tie):
    numbers = np.r_[np.random.default_rng(0).uniform(1, 99, 850), [tie] * 150]
    table = encode_columns({"x": numbers}, bins=5)
    (column,) = table.schema.columns
    assert len(column.states) == 5
    assert ((table.codes[0] == column.encode_value(tie)) == (numbers == tie)).all()
    assert column.states[column.encode_value(tie)] == f"{tie:g}"


def test_given_cuts_raw_numbers_and_labels():
    column = encode_variable([5, 30, 40, 50], bins={"x": [65, 18]})
    assert column.states == ("<18", "[18, 65)", ">=65")
    asked = [-3, "8", 18, "[18, 65)", 64.9, 1e9, np.inf, None]
    assert [column.encode_value(value) for value in asked] == [0, 0, 1, 1, 1, 2, 2, MISSING]
    assert column.decode_codes([0, 1, 2]).tolist() == [5, 40, 65]


def test_values_come_back_with_their_types_and_inside_their_bins():
    frame = generate_passengers().astype({"class": "Int8"})
    table = encode_columns(frame)
    for column, codes in zip(table.schema.columns, table.codes, strict=True):
        for rng in (None, np.random.default_rng(0)):
            values = pd.Series(column.decode_codes(codes, rng))
            assert values.dtype == frame[column.name].dtype
            assert (column.encode(values.array) == codes).all()


def test_typed_text_finds_its_state_and_a_misspelling_the_nearest():
    columns = {"a": [True, False], "b": [1, 2], "c": ["007", "male"], "d": ["mW", "kW"]}
    flag, number, label, unit = encode_columns(columns).schema.columns
    assert flag.encode_value("true") == number.encode_value("2") == number.encode_value("2.0") == 1
    assert label.encode_value(7) == 0
    with pytest.raises(InputError, match=r"'mael'.*nearest is 'male'"):
        label.encode_value("mael")
    with pytest.raises(InputError, match="'MW'"):
        unit.encode_value("MW")


@pytest.mark.parametrize("copies", [1, 20])
def test_new_rows_are_matched_by_name_with_one_warning(copies):
    schema = encode_columns({"a": ["x", "y"], "b": [1, 2], "c": [1, 2]}).schema
    rows = pd.DataFrame({"extra": 0, "b": [2, 3, None] * copies, "a": ["new", "?", "x"] * copies})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        codes = schema.encode(rows)
    assert codes[:, :3].tolist() == [[UNSEEN, MISSING, 0], [1, UNSEEN, MISSING], [MISSING] * 3]
    (warning,) = caught
    assert f"{copies} in 'a', {copies} in 'b'" in str(warning.message)


def test_a_missing_value_can_be_a_state():
    table = encode_columns({"a": ["x", None, "y"], "b": [1, 2, 1]}, missing="state")
    assert not table.has_missing
    assert table.schema.columns[-1].states == ("x", "y", "(blank)")
    assert pd.isna(table.schema.columns[-1].decode_codes([2])[0])
    assert table.schema.encode(pd.DataFrame({"a": [None], "b": [None]})).tolist() == [
        [MISSING],
        [2],
    ]
    assert table.schema.encode(pd.DataFrame({"b": [1]})).tolist() == [[0], [MISSING]]


def test_the_schema_keeps_value_types_through_json():
    frame = pd.DataFrame(
        {
            0: [True, False],
            ("a", 1): [1.0, np.inf],
            "mixed": ["1", 1],
            "when": pd.to_datetime(["2020-01-01", "2021-06-01"]).tz_localize("Europe/Paris"),
            "date": [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
            "wait": pd.to_timedelta([1, 2], "h"),
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "cut": pd.cut([1, 9], [0, 5, 10]),
            "price": [Decimal("1.10"), Decimal("2.20")],
            "lists": [[1], [2]],
        }
    )
    for rows in (frame, generate_passengers()):
        table = encode_columns(rows)
        loaded = reload_schema(table.schema)
        assert loaded == table.schema
        assert (loaded.encode(rows) == table.codes).all()
        for ours, theirs in zip(loaded.columns, table.schema.columns, strict=True):
            assert list(map(type, ours.states)) == list(map(type, theirs.states))
            assert ours.decode_codes([0])[0] == theirs.decode_codes([0])[0]


def test_a_damaged_schema_is_refused_or_usable():
    good = json.dumps(encode_columns(generate_passengers()).schema.to_json())
    wrong = [None, "x", -1, [], [[]], {}, {"tuple": 1}, [1, 1]]
    age, town = map(encode_columns(generate_passengers()).schema.index, ["age", "town"])
    paths = [(), ("spelling",), ("columns", age), ("columns", age, "bins"), ("columns", town)]
    refused = 0
    for index in paths:
        for value in wrong:
            for key in range(6):
                part = data = json.loads(good)
                for step in index:
                    part = part[step]
                part[list(part)[key % len(part)]] = value
                try:
                    schema = Schema.from_json(data)
                except InputError:
                    refused += 1
                else:
                    assert all(len(column.decode_codes([0])) == 1 for column in schema.columns)
    assert refused > 150


def test_small_and_odd_tables():
    assert encode_columns({"a": [1], "b": ["x"]}).schema.n_states.tolist() == [1, 1]
    with pytest.raises(InputError, match="no rows"):
        encode_columns({"a": []})
    with pytest.raises(InputError, match="Two columns are named 'a'"):
        encode_columns(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(InputError, match=r"no usable column.*all missing"):
        encode_columns({"a": [None]})
    with pytest.raises(InputError, match="or a path, not list"):
        load_frame([[1]], TableOptions())


def test_limits_on_states_and_columns():
    labels = [f"v{number}" for number in range(limits.MAX_STATES + 1)]
    assert len(encode_variable(labels[1:] * 5).states) == limits.MAX_STATES
    with pytest.raises(InputError, match="limit is 1,000 states"):
        encode_variable(labels * 5, categorical="x")
    assert len(encode_variable(labels * 5 + labels[:3] * 3000).states) == 4
    with pytest.raises(InputError, match="20,000 columns"):
        encode_columns(np.zeros((1, limits.MAX_COLUMNS + 1)))


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 1},
        {"bins": {"x": ["a"]}},
        {"bins": {"x": 2}},
        {"missing": "drop"},
        {"separator": "ab"},
        {"encoding": "klingon"},
        {"skip_rows": -1},
        {"part": 0},
        {"ignore": ["y"]},
        {"weights": "y"},
    ],
)
def test_a_bad_option_is_named_for_python_and_for_the_command(options):
    (name,) = options
    with pytest.raises(InputError, match=rf"{name}= \(--{name.replace('_', '-')}\)"):
        encode_columns({"x": ["a", "b"]}, **options)
