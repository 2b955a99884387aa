"""The picture of a study: fit against prior strength, and against training size."""

import io
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bnlearn_map.model import StudyResult
from bnlearn_map.report.picture import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY, _GREEN, _RED = "#1f66b3", "#d9822b", "#6b7785", "#1d8a5b", "#b8383b"
_CURVES = {
    "train_map": ("training rows, MAP network", _GREY, "--"),
    "heldout_map": ("held-out rows, MAP network", _ORANGE, "-"),
    "heldout_average": ("held-out rows, averaged", _BLUE, "-"),
}
_FIT = "log likelihood (nats a row)"


def plot_study(result: StudyResult) -> Picture:
    """A column of panels for each likelihood."""
    return Picture(partial(_render_svg, result), partial(_build_figure, result))


def _render_svg(result: StudyResult) -> str:
    import matplotlib

    stream = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "study"}):  # else ids differ from run to run
        metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        _build_figure(result).savefig(stream, format="svg", metadata=metadata)
    text = stream.getvalue()
    return text[text.index("<svg") :]


def _build_figure(result: StudyResult) -> "Figure":
    from matplotlib.figure import Figure

    panels = [(_plot_fit, 3.2)]
    if "log_loss" in result.table:
        panels.append((_plot_loss, 2.0))
    panels.append((_plot_edges, 1.6))
    if result.sizes is not None:
        panels.append((_plot_sizes, 2.8))
    likelihoods = list(result.table["likelihood"].unique())
    heights = [height for _, height in panels]
    figure = Figure(
        figsize=(1.8 + 4.2 * len(likelihoods), 0.4 + sum(heights)), layout="constrained"
    )
    grid = figure.subplots(
        len(panels), len(likelihoods), squeeze=False, sharey="row", height_ratios=heights
    )
    for (panel, _), row in zip(panels, grid, strict=True):
        for likelihood, axes in zip(likelihoods, row, strict=True):
            panel(axes, result, likelihood)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", color="#e6eaef")
            axes.set_axisbelow(True)
        for axes in row[1:]:
            axes.set_ylabel("")
    handles, labels = grid[0, 0].get_legend_handles_labels()
    columns = 2 if len(likelihoods) == 1 else 3
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def _select_rows(table: pd.DataFrame, likelihood: str) -> pd.DataFrame:
    return table[table["likelihood"] == likelihood].sort_values("strength", kind="stable")


def _plot_curve(
    axes: "Axes", x: Any, rows: pd.DataFrame, name: str, style: tuple[str, ...]
) -> None:
    """One column of `rows`, with a band of one standard error where that is known."""
    label, colour, dashes = style
    axes.plot(x, rows[name], dashes, color=colour, marker="o", markersize=3.5, label=label)
    if f"{name}_se" in rows:
        low, high = rows[name] - rows[f"{name}_se"], rows[name] + rows[f"{name}_se"]
        axes.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)


def _draw_strength_axis(axes: "Axes", result: StudyResult, likelihood: str) -> pd.DataFrame:
    """Strengths are evenly spaced, since the grid runs from 0 through several decades."""
    rows = _select_rows(result.table, likelihood).reset_index(drop=True)
    ticks = rows.iloc[:: math.ceil(len(rows) / 10)]["strength"]
    axes.set_xticks(ticks.index, [f"{float(f'{strength:.2g}'):g}" for strength in ticks], size=9)
    axes.set_xlabel("prior strength")
    for index in _find_best_indices(result, rows):
        axes.axvline(index, color=_GREEN, linewidth=1.2, zorder=1)
    return rows


def _find_best_indices(result: StudyResult, rows: pd.DataFrame) -> list[int]:
    same = rows["likelihood"] == result.best.get("likelihood")
    return list(rows.index[same & (rows["strength"] == result.best.get("prior_strength"))])


def _plot_fit(axes: "Axes", result: StudyResult, likelihood: str) -> None:
    rows = _draw_strength_axis(axes, result, likelihood)
    for name, style in _CURVES.items():
        if rows[name].notna().any():
            _plot_curve(axes, rows.index, rows, name, style)
    axes.set_title(f"likelihood: {likelihood}", parse_math=False, pad=10, y=1)
    axes.set_ylabel(_FIT)
    axes.margins(y=0.12)
    for index in _find_best_indices(result, rows):
        _annotate_strength(
            axes, index, f"best: {rows['strength'][index]:.3g}", _GREEN, index > len(rows) / 2
        )
    for index in rows.index[rows["strength"] == 0]:
        axes.axvline(index, color=_RED, linewidth=1, linestyle=":", zorder=1)
        _annotate_strength(axes, index, _label_zero_strength(likelihood), _RED, False, height=0.02)


def _label_zero_strength(likelihood: str) -> str:
    return "ML" if likelihood == "max" else "uniform prior"


def _annotate_strength(
    axes: "Axes", x: int, text: str, colour: str, left: bool, height: float = 0.94
) -> None:
    axes.annotate(
        text,
        (x, height),
        xycoords=("data", "axes fraction"),
        xytext=(-4 if left else 4, 0),
        textcoords="offset points",
        ha="right" if left else "left",
        color=colour,
        fontweight="bold",
    )


def _plot_loss(axes: "Axes", result: StudyResult, likelihood: str) -> None:
    rows = _draw_strength_axis(axes, result, likelihood)
    _plot_curve(axes, rows.index, rows, "log_loss", ("", _BLUE, "-"))
    axes.set_ylabel("target's log loss")


def _plot_edges(axes: "Axes", result: StudyResult, likelihood: str) -> None:
    rows = _draw_strength_axis(axes, result, likelihood)
    _plot_curve(axes, rows.index, rows, "edges", ("edges", _ORANGE, "-"))
    axes.set_ylabel("edges")
    if "shd" in rows:
        _plot_curve(axes, rows.index, rows, "shd", ("distance from the true graph", _RED, "--"))
        axes.legend(frameon=False, fontsize=9)


def _plot_sizes(axes: "Axes", result: StudyResult, likelihood: str) -> None:
    """The weakest prior against the best one: they converge as the row count grows."""
    assert result.sizes is not None
    rows = _select_rows(result.sizes, likelihood).dropna(subset="heldout_map")
    if rows.empty:
        return
    weakest = rows[rows["strength"] == rows["strength"].min()].sort_values("rows")
    best = rows.sort_values(["rows", "heldout_map"]).drop_duplicates("rows", keep="last")
    strength = weakest["strength"].iloc[0]
    name = f"strength {strength:.3g}" if strength else _label_zero_strength(likelihood)
    _plot_curve(axes, best["rows"], best, "heldout_map", ("MAP, best strength", _ORANGE, "-"))
    _plot_curve(axes, weakest["rows"], weakest, "heldout_map", (name, _RED, ":"))
    axes.set(xscale="log", xlabel="training rows", ylabel="held-out nats a row")
    axes.set_xticks(best["rows"], [f"{size:,.0f}" for size in best["rows"]], size=9)
    axes.minorticks_off()
    axes.legend(frameon=False, fontsize=9)
