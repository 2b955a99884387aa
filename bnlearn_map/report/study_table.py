"""A study's table as text, for the terminal and the page."""

from typing import Any

import pandas as pd

from bnlearn_map.model import StudyResult

LEGEND = (
    "Log likelihood in nats a row: of the MAP network on training and held-out rows,",
    "and of the averaged networks on held-out rows, with its standard error.",
)

# Column of the study's table: its heading and its format.
_COLUMNS = {
    "rows": ("Rows", ",.0f"),
    "likelihood": ("Likelihood", ""),
    "strength": ("Strength", ".4g"),
    "edges": ("Edges", ".1f"),
    "parameters": ("Parameters", ",.0f"),
    "train_map": ("Train", ".3f"),
    "heldout_map": ("Held out", ".3f"),
    "heldout_average": ("Averaged", ".3f"),
    "log_loss": ("Log loss", ".4f"),
    "rmse": ("RMSE", ".4g"),
    "accuracy": ("Accuracy", ".1%"),
    "shd": ("SHD", ".1f"),
}
_WITH_ERROR = ("heldout_average", "log_loss")


def format_table(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows. The number of training rows is shown only if it varies."""
    shown = [name for name in _COLUMNS if name in table]
    shown = [name for name in shown if name != "rows" or table[name].nunique() > 1]
    rows = [[_format_cell(row, name) for name in shown] for row in table.to_dict("records")]
    return [_COLUMNS[name][0] for name in shown], rows


def flag_best_rows(study: StudyResult) -> list[bool]:
    """For each row of the table, whether it is the recommended one."""
    best = study.best.get("likelihood"), study.best.get("prior_strength")
    cells = zip(study.table["likelihood"], study.table["strength"], strict=True)
    return [cell == best for cell in cells]


def _format_cell(row: dict[Any, Any], name: str) -> str:
    style, error = _COLUMNS[name][1], row.get(f"{name}_se") if name in _WITH_ERROR else None
    if pd.isna(row[name]):
        return "–"
    return format(row[name], style) + ("" if pd.isna(error) else f" ± {error:{style}}")
