"""The HTML report: one file that needs no network."""

import math
import re
from typing import Any

from bnlearn_map import __version__
from bnlearn_map.data.notes import Note
from bnlearn_map.formats.json_text import to_json_value
from bnlearn_map.formats.labelled import Score
from bnlearn_map.formats.links import DEFAULT_THRESHOLD, rank_links
from bnlearn_map.model import Model, StudyResult
from bnlearn_map.report import study_table, summary
from bnlearn_map.report.column_cards import build_column_cards
from bnlearn_map.report.drawing import build_drawing
from bnlearn_map.report.forecast_plot import build_forecast_chart
from bnlearn_map.report.graph_plot import render_graph_svg
from bnlearn_map.report.profiles import Profiler, describe_heldout, get_target
from bnlearn_map.report.reproduce import (
    DEFAULT_PATH,
    Invocation,
    build_model_invocation,
    omit_defaults,
)
from bnlearn_map.report.study_plot import plot_study
from bnlearn_map.report.study_ranges import build_range_chart
from bnlearn_map.report.summary import format_percent
from bnlearn_map.report.templating import render_template

MIN_SUPPORT = 0.05
_MAX_WEAK_LINKS = 2000
_MAX_TOP_STRUCTURES = 50
_PHONE_WIDTH = 400
_MAX_LISTED_COLUMNS = 100


def render_report(model: Model, study: StudyResult | None) -> bytes:
    """The model, then the `study` that chose its prior strength, if one did."""
    invocations = [("To reproduce this", build_model_invocation(model))] if model.rows else []
    return _render_page(model, study, invocations, is_study=False)


def render_study_report(
    study: StudyResult, model: Model | None, invocation: Invocation | None
) -> bytes:
    """The study, then the `model` at its best cell. `invocation` is the study's own."""
    path = invocation.path if invocation else None
    settings = omit_defaults(model.settings if model else study.settings | study.best)
    invocations = [("To use the recommended setting", Invocation("learn", path, settings))]
    invocations += [("To repeat the study", invocation)] if invocation else []
    return _render_page(model, study, invocations, is_study=True)


def _render_page(
    model: Model | None,
    study: StudyResult | None,
    invocations: list[tuple[str, Invocation]],
    is_study: bool,
) -> bytes:
    page = render_template(
        "page.html",
        version=__version__,
        is_study=is_study,
        model=None if model is None else _build_model_context(model),
        study=None if study is None else _build_study_context(study),
        invocations=invocations,
        default_path=DEFAULT_PATH,
    )
    return page.encode(errors="replace")


def _build_model_context(model: Model) -> dict[str, Any]:
    names = model.schema.names
    links = rank_links(model, MIN_SUPPORT)
    likely = [link for link in links if not link.support < DEFAULT_THRESHOLD]
    weak = [link for link in links if link.support < DEFAULT_THRESHOLD][:_MAX_WEAK_LINKS]
    drawing = build_drawing(model, likely, weak)
    is_listed = drawing.size.real > _PHONE_WIDTH and len(drawing.boxes) <= _MAX_LISTED_COLUMNS
    columns = [
        (index, model.schema.columns[index])
        for index in model.schema.file_order
        if not model.schema.lags[index]
    ]
    profiler, target = Profiler(model), get_target(model)
    return {
        "target": target,
        "profiles": {
            "columns": {index: profiler.build_profile(index) for index, _ in columns},
            "target": str(target),
            "heldout": "" if target is None else describe_heldout(model, target),
        },
        "size": summary.format_size(model),
        "sentences": summary.build_summary_sentences(model),
        "warnings": model.diagnostics["warnings"],
        "has_support": model.diagnostics["posterior"] != "none",
        "min_support": MIN_SUPPORT,
        "graph": render_graph_svg(drawing),
        "narrow_graph": is_listed and render_graph_svg(build_drawing(model, likely, weak, True)),
        "has_faint_lines": drawing.has_faint_lines,
        "has_lags": model.schema.lags.any(),
        "forecast": build_forecast_chart(model),
        "link_headings": summary.LINK_HEADINGS,
        "links": [(link, summary.build_link_row(link, names)) for link in [*likely, *weak]],
        "links_left_out": len(links) - len(likely) - len(weak),
        "cards": build_column_cards(model, [*likely, *weak]),
        "columns": columns,
        "sorted_columns": sorted(((i, str(v.name)) for i, v in columns), key=_get_natural_key),
        "notes": _redact_notes(model),
        "top": summary.build_top_rows(model, _MAX_TOP_STRUCTURES, max_differences=6),
        "n_top": len(model.top),
        "top_mass": summary.describe_top_mass(model),
        "diagnostics": _build_diagnostic_rows(model),
        "settings": to_json_value(model.settings),
    }


def _get_natural_key(column: tuple[int, str]) -> str:
    """Sorts x2 before x10, ignoring case."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), column[1].casefold())


def _redact_notes(model: Model) -> list[Note]:
    """The notes, less those that may quote an excluded column's values or a pooled label."""
    pooled_columns = {column.name for column in model.schema.columns if column.pooled}
    return [
        note._replace(text=f"{note.column} has similar labels, which were {note.kind}.")
        if note.column in pooled_columns and note.kind in ("merged", "kept apart")
        else note
        for note in model.notes
        if note.column not in model.schema.excluded or note.kind in ("excluded", "set aside")
    ]


def _build_diagnostic_rows(model: Model) -> list[tuple[str, str]]:
    if not model.rows:
        return [("Source", "a network file, without its data")]
    diagnostics, score = model.diagnostics, Score(model, model.components[0])
    optimum = "proven" if diagnostics["proven"] else "not proven"
    rows = [
        (
            "Search",
            diagnostics["search"] + (", cut short by the time limit" * diagnostics["timed_out"]),
        ),
        ("Optimum", "not sought" if diagnostics["search"] == "given" else optimum),
        ("Posterior", diagnostics["posterior"].replace("none", "not computed")),
    ]
    if diagnostics["chains"]:
        rows.append(
            (
                "Chains",
                f"{diagnostics['chains']}, of which {diagnostics['chains_restarted']} restarted",
            )
        )
    if diagnostics["chains"] and not math.isnan(diagnostics["disagreement"]):
        gap = format_percent(diagnostics["disagreement"])
        rows.append(("Disagreement", f"at most {gap} on any link, between halves of the chains"))
    rows += [
        ("Log likelihood", f"{score.log_likelihood:.2f}"),
        ("Log prior", f"{score.log_prior:.2f}{' (not normalised)' * (not score.normalised)}"),
    ]
    if model.log_evidence is not None:
        rows.append(("Log evidence", f"{model.log_evidence:.2f}"))
    return rows


def _build_study_context(study: StudyResult) -> dict[str, Any]:
    headings, rows = study_table.format_table(study.table)
    return {
        "summary": study.summary,
        "picture": plot_study(study).svg,
        "legend": " ".join(study_table.LEGEND),
        "headings": headings,
        "rows": list(zip(study_table.flag_best_rows(study), rows, strict=True)),
        "ranges": build_range_chart(study),
    }
