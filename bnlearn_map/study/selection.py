"""Aggregating the folds' records, and selecting the best cell."""

import math
from typing import Any

import pandas as pd

from bnlearn_map.options import Likelihood

_CELL_KEYS = ["likelihood", "strength"]
_METRICS_WITH_ERRORS = ("heldout_map", "heldout_average", "log_loss", "rmse")
_TIE_TOLERANCE = 1e-6
"""Nats per row."""


def _pivot_objective(records: pd.DataFrame) -> pd.DataFrame:
    """The selection criterion: a row for each fold and a column for each cell."""
    name, sign = ("log_loss", -1) if "log_loss" in records else ("heldout_average", 1)
    n_folds = records["fold"].nunique()  # the records come fold after fold, in one order of cells
    cells = pd.MultiIndex.from_frame(records[_CELL_KEYS][: len(records) // n_folds])
    return pd.DataFrame(sign * records[name].to_numpy().reshape(n_folds, -1), columns=cells)


def _list_cells(by_fold: pd.DataFrame) -> list[Any]:
    return list(by_fold.columns)


def _compute_paired_error(by_fold: pd.DataFrame, cell: Any) -> "pd.Series[float]":
    return by_fold.sub(by_fold[cell], axis=0).sem().fillna(0)


def summarise_folds(records: pd.DataFrame) -> pd.DataFrame:
    """Means over the folds, with paired standard errors."""
    table = records.drop(columns=["fold", "timed_out"]).groupby(_CELL_KEYS, sort=False).mean()
    for name in filter(records.__contains__, _METRICS_WITH_ERRORS):
        by_fold = records[name].to_numpy().reshape(-1, len(table))
        others = (by_fold.sum(axis=1, keepdims=True) - by_fold) / max(len(table) - 1, 1)
        errors = pd.DataFrame(by_fold - others).sem().to_numpy()
        table.insert(list(table.columns).index(name) + 1, f"{name}_se", errors)
    return table.reset_index()


def select_best_cell(records: pd.DataFrame, n_columns: int) -> tuple[Likelihood, float]:
    """The best cell, with ties to the stronger prior.

    The empty graph ties with any cell that does not clearly beat it, since the best of many cells
    beats it a little even on noise.
    """
    by_fold = _pivot_objective(records)
    objective, edges = by_fold.mean(), records.groupby(_CELL_KEYS)["edges"].max()
    best: Any = objective.idxmax()
    deficit = objective[best] - objective
    noise_margin = (2 + 2 * math.log(n_columns)) / records["rows"].max()
    margin = (2 * _compute_paired_error(by_fold, best)).clip(lower=noise_margin)
    strongest = dict(sorted(objective.index))
    empty = [c for c in strongest.items() if edges[c] == 0 and deficit[c] <= margin[c]]
    tied = empty or list(deficit.index[deficit <= _TIE_TOLERANCE])
    likelihood, strength = max(tied, key=lambda cell: cell[1])
    return likelihood, float(strength)


def classify_cells(records: pd.DataFrame, likelihood: str, strength: float) -> list[str]:
    """Each cell's `fit` relative to the best one; empty for the other likelihoods."""
    by_fold, best_cell = _pivot_objective(records), (likelihood, strength)
    shortfall = by_fold[best_cell].mean() - by_fold.mean()
    margin = (2 * _compute_paired_error(by_fold, best_cell)).clip(lower=_TIE_TOLERANCE)
    fits = []
    for cell, is_worse in zip(_list_cells(by_fold), shortfall > margin, strict=True):
        fit = ("overfits" if cell < best_cell else "underfits") if is_worse else "ties"
        fits.append("best" if cell == best_cell else fit if cell[0] == likelihood else "")
    return fits


def format_summary(records: pd.DataFrame, likelihood: str, strength: float) -> str:
    """Where overfitting ends, where underfitting starts, and what to use."""
    best_cell, strengths = (likelihood, strength), _list_cells(_pivot_objective(records))
    fits = list(zip(strengths, classify_cells(records, *best_cell), strict=True))
    weak, strong = ([s for (_, s), f in fits if f == fit] for fit in ("overfits", "underfits"))
    over = f"strengths up to {max(weak):g} overfit" if weak else "no strength clearly overfits"
    if weak and max(weak) == 0:
        over = "only strength 0 clearly overfits"
    under = f"underfitting starts at {min(strong):g}" if strong else "none clearly underfits"
    use = f'use likelihood="{likelihood}" with prior_strength={strength:g}'
    if not records.set_index(_CELL_KEYS)["edges"].sort_index()[best_cell].any():
        use += ", which gives the empty graph"
    return f'Under "{likelihood}", {over} and {under}: {use}.'
