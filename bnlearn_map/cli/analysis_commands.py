"""The commands that put one question to a saved model."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bnlearn_map.api.learned import Learned
from bnlearn_map.api.loading import load
from bnlearn_map.cli import parsing
from bnlearn_map.cli.compiling import announce_compiling
from bnlearn_map.cli.guards import check_outputs
from bnlearn_map.cli.screens import print_query
from bnlearn_map.cli.terminal import print_lines, print_table
from bnlearn_map.core.errors import InputError
from bnlearn_map.formats.json_text import format_compact_json, to_json_value
from bnlearn_map.report.summary import format_number, format_percent


def query(
    path: str, target: str, texts: Sequence[str], settings: Sequence[str], level: float, json: bool
) -> None:
    model = _load_model(path)
    schema = model._model.schema
    targets = parsing.split_list([target], _list_names(model))
    given, do = parsing.parse_conditions(texts, schema), parsing.parse_conditions(settings, schema)
    for name in targets:
        if schema.index(name) in map(schema.index, given):
            raise InputError(f"{name!r} is the target, so it cannot also be given.")
    with announce_compiling():
        if len(targets) != 1 or any(isinstance(value, list | tuple) for value in given.values()):
            joint = model.query(targets, given, do)
            answer, notes = joint.to_frame(), joint.attrs.get("notes", [])
        else:
            answer = model.query_interval(targets[0], given, level, do=do)
            notes = answer.attrs.get("notes", [])
    if json:
        names = list(answer.index.names)
        states = answer.set_axis(answer.index.to_flat_index()).rename_axis("state").reset_index()
        _print_json(
            target=names if len(names) > 1 else names[0],
            given=parsing.parse_evidence(texts, _list_names(model)),
            level=level,
            states=states,
            **({"do": do, "notes": notes} if do else {}),
        )
    else:
        print_query(answer, level)
        print_lines(*notes)


def estimate_effect(
    path: str,
    treatment: str,
    outcome: str,
    texts: Sequence[str],
    values: Sequence[str],
    level: float,
    json: bool,
) -> None:
    model = _load_model(path)
    schema = model._model.schema
    given = parsing.parse_conditions(texts, schema)
    states = {str(state) for state in schema.columns[schema.index(treatment)].states}
    arms = parsing.split_list(values, states) if values else None
    with announce_compiling():
        effect = model.estimate_effect(treatment, outcome, arms, given, level)
    notes, is_numeric = effect.attrs["notes"], isinstance(effect, pd.Series)
    table = pd.DataFrame([effect.to_dict()], ["mean"]) if is_numeric else pd.DataFrame(effect)
    if json:
        rows = effect.to_dict() if is_numeric else table.rename_axis("state").reset_index()
        _print_json(treatment=treatment, outcome=outcome, level=level, effect=rows, notes=notes)
        return
    format_change = _format_change if is_numeric else _format_points
    print_lines(notes[0], "")
    print_table(
        [outcome, "Effect", f"{level * 100:g}% credible interval"],
        [
            (str(state), format_change(mean), f"{format_change(lower)} to {format_change(upper)}")
            for state, mean, lower, upper, _ in table.itertuples()
        ],
    )
    probability = format_percent(table["path_probability"].iloc[0])
    path_sentence = f"A directed path from {treatment} to {outcome} has probability {probability}."
    print_lines("", path_sentence, *notes[1:])


def explain_prediction(
    path: str, target: str, texts: Sequence[str], state: str | None, json: bool
) -> None:
    model = _load_model(path)
    schema = model._model.schema
    row = parsing.parse_evidence(texts, _list_names(model))
    for name, value in row.items():  # unlike in a file's rows, a misspelling is refused
        schema.columns[schema.index(name)].encode_value(value)
    with announce_compiling():
        shares = model.explain_prediction(row, target, state)
    baseline, prediction = shares.attrs["baseline"], shares.attrs["prediction"]
    if json:
        rows = shares.rename("contribution").rename_axis("column").reset_index()
        _print_json(measure=shares.name, baseline=baseline, prediction=prediction, cells=rows)
        return
    is_mean = state is None and schema.columns[schema.index(target)].is_numeric
    format_level = format_number if is_mean else "{:.1%}".format
    format_change = _format_change if is_mean else _format_points
    cells = {schema.names[schema.index(name)]: value for name, value in row.items()}
    print_table(
        ["Evidence", str(shares.name)],
        [
            ("none", format_level(baseline)),
            *((f"{name}={cells[name]}", format_change(share)) for name, share in shares.items()),
            ("all", format_level(prediction)),
        ],
    )


def _load_model(path: str) -> Learned:
    check_outputs([path])
    return load(path)


def _list_names(model: Learned) -> set[str]:
    return {str(name) for name in model.columns}


def _print_json(**fields: Any) -> None:
    print(format_compact_json(to_json_value(fields)))


def _format_change(change: float) -> str:
    return f"{'+' * (change > 0)}{format_number(change)}"


def _format_points(change: float) -> str:
    """A change of probability, in percentage points."""
    return f"{100 * change:+z.1f} points"
