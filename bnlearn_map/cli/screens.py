"""What the commands show: the first screen, a study, the answer to a query."""

import math
from collections.abc import Sequence

import pandas as pd

from bnlearn_map.cli.terminal import print_lines, print_table, replace_option_names
from bnlearn_map.data.notes import Note
from bnlearn_map.model import Model, StudyResult
from bnlearn_map.report import study_table, summary
from bnlearn_map.report.profiles import Profiler, describe_heldout, get_target

BAR_WIDTH = 20
MAX_LABEL_LENGTH = 30
MIN_SUPPORT = 0.1
MAX_ADJACENCIES = 50
MAX_STRUCTURES = 5
MAX_NOTES = 12
"""Of each kind."""

_LISTED_BRIEFLY = ("excluded", "numeric", "binned", "pooled", "constant", "missing")


def print_summary(model: Model) -> None:
    if (target := get_target(model)) is not None:
        _print_profile(model, target)
    print_lines(summary.format_size(model), *format_notes(model.notes), "")
    if model.study is not None:
        print_lines(model.study.summary, "")
    if empty := summary.explain_empty_graph(model):
        print_lines(empty, "")
    _print_adjacencies(model)
    _print_top_structures(model)
    print_lines(summary.describe_top_mass(model), _describe_search(model))
    print_lines(
        *(f"Warning: {replace_option_names(text)}" for text in model.diagnostics["warnings"])
    )
    if any(model.components[0].dag) and not model.settings.get("knowledge"):
        print_lines(
            "Arrows are not causes. Add what you know with --first, --last, --require, --forbid."
        )


def format_notes(notes: Sequence[Note]) -> list[str]:
    by_kind: dict[str, list[Note]] = {}
    for note in notes:
        by_kind.setdefault(note.kind, []).append(note)
    lines = []
    for kind, group in by_kind.items():
        shown, rest = group[:MAX_NOTES], len(group) - MAX_NOTES
        briefly = kind in _LISTED_BRIEFLY and all(note.column is not None for note in group)
        texts = (
            [_format_briefs(shown)]
            if briefly
            else [replace_option_names(note.text) for note in shown]
        )
        texts += [f"and {rest:,} more; --json lists them all"] * (rest > 0)
        lines += [f"  {'' if index else kind:<10} {text}" for index, text in enumerate(texts)]
    if any(note.option_name == "categorical" for note in notes):
        lines.append("  To keep each of a column's values as a state: --categorical COLUMN")
    return lines


def _format_briefs(notes: Sequence[Note]) -> str:
    names: dict[str, list[str]] = {}
    for note in notes:
        names.setdefault(note.brief, []).append(str(note.column))
    return "; ".join(f"{', '.join(columns)} ({brief})" for brief, columns in names.items())


def _print_profile(model: Model, target: int) -> None:
    profile = Profiler(model).build_profile(target)
    print_lines(f"What goes with {profile.name}", profile.overview)
    print_lines(*filter(None, [describe_heldout(model, target)]), "")
    for neighbour in profile.neighbours:
        details = f"strength {neighbour.strength}, support {neighbour.support}"
        details += f", through {neighbour.via}" if neighbour.via else ""
        print_lines(f"{neighbour.name} ({details})", f"  {neighbour.sentence}")
        labels = [summary.shorten_text(bar.label, MAX_LABEL_LENGTH) for bar in neighbour.bars]
        for label, bar in zip(labels, neighbour.bars, strict=True):
            blocks = "█" * round(BAR_WIDTH * bar.length)
            print_lines(f"    {label:{max(map(len, labels))}}  {blocks:·<{BAR_WIDTH}}  {bar.text}")
    if profile.omitted_count:
        print_lines(f"and {summary.format_count(profile.omitted_count, 'weaker column')}")
    if profile.neighbours:
        print_lines("")


def _print_adjacencies(model: Model) -> None:
    rows = summary.build_link_rows(model, MIN_SUPPORT)
    if rows:
        print_table(summary.LINK_HEADINGS, rows[:MAX_ADJACENCIES])
        if len(rows) > MAX_ADJACENCIES:
            print_lines(
                f"and {len(rows) - MAX_ADJACENCIES:,} more; --output edges.csv lists them all"
            )
        print_lines("")


def _print_top_structures(model: Model) -> None:
    print_table(
        ["Top structures", "Posterior", "Log likelihood", "Log prior", "Differs from the best"],
        [
            (row.rank, row.probability, row.log_likelihood, row.log_prior, row.differences)
            for row in summary.build_top_rows(model, MAX_STRUCTURES)
        ],
        left=(0, 4),
    )
    if model.log_normaliser() is None:
        print_lines(
            "The log prior leaves out its normalising constant, which is out of reach here."
        )


def _describe_search(model: Model) -> str:
    diagnostics = model.diagnostics
    status = "proven to be the best" if diagnostics["proven"] else "the best found"
    sentence = f"The first is {status} ({diagnostics['search']} search)."
    if diagnostics["posterior"] == "sampled" and not math.isnan(diagnostics["disagreement"]):
        gap = summary.format_percent(diagnostics["disagreement"])
        sentence += f" Independent chains differ in a link's support by {gap} at most."
    return sentence


def print_study(study: StudyResult, notes: Sequence[Note], command: str) -> None:
    print_lines(*study_table.LEGEND, *format_notes(notes), "")
    headings, rows = study_table.format_table(study.table)
    marks = ["best" * is_best for is_best in study_table.flag_best_rows(study)]
    print_table([*headings, ""], [[*row, mark] for row, mark in zip(rows, marks, strict=True)])
    print_lines("")
    if study.sizes is not None:
        print_table(*study_table.format_table(study.sizes))
        print_lines("")
    print_lines(study.summary, f"  {command}")


def print_query(answer: pd.DataFrame, level: float) -> None:
    """`answer` has an index level for each target, and may lack `lower` and `upper`."""
    names = [*map(str, answer.index.names)]
    rows = [
        [
            *map(str, states if len(names) > 1 else [states]),
            _format_percent(probability),
            *([" to ".join(map(_format_percent, ends))] if ends else []),
        ]
        for states, probability, *ends in answer.itertuples()
    ]
    interval = [f"{level * 100:g}% credible interval"] * ("lower" in answer)
    print_table([*names, "Probability", *interval], rows, left=range(len(names)))


def _format_percent(fraction: float) -> str:
    """Rounding never makes a state look impossible or certain."""
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= fraction < 1 else f"{fraction:.1%}"
