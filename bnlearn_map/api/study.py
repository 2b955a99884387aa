"""Comparing prior strengths on held-out rows."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bnlearn_map.core.checks import check_integer, to_list
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.progress import Monitor, Progress
from bnlearn_map.data.lag_selection import resolve_lags
from bnlearn_map.formats.files import FilePath
from bnlearn_map.formats.json_text import to_json_value
from bnlearn_map.graphs.knowledge import parse_edges
from bnlearn_map.model import StudyResult
from bnlearn_map.options import Likelihood, Options
from bnlearn_map.readers.loading import Data, get_source_path, load_frame
from bnlearn_map.report.picture import Picture
from bnlearn_map.report.reproduce import Invocation, omit_defaults, to_plain_edges
from bnlearn_map.study.folds import assign_folds
from bnlearn_map.study.sweep import Design, resolve_study_options, run_study


class Study:
    """How held-out fit changes with the prior's strength.

    Attributes:
        table: A row for each likelihood and strength, with means over the folds.
        sizes: The same for several numbers of training `rows`, if they were asked for.
        best: The options to pass to `learn`.
        summary: Where overfitting ends, where underfitting starts, and what to use.
        settings: The other options with which `learn` reproduces a cell on a `split`.
    """

    def __init__(
        self,
        result: StudyResult,
        frame: pd.DataFrame | None,
        n_folds: int,
        options: Options,
        invocation: Invocation,
    ) -> None:
        self._result, self._frame, self._n_folds, self._options = result, frame, n_folds, options
        self._invocation = invocation
        self.table, self.sizes, self.best = result.table, result.sizes, result.best
        self.summary = result.summary
        self.settings = result.settings | {"knowledge": options.knowledge}

    def split(self, fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training rows and the held-out rows of a fold, counted from 0."""
        if self._frame is None:
            raise InputError("split needs the rows, which a pickled or copied Study does not hold.")
        check_integer("fold", fold, 0, self._n_folds - 1)
        folds, weights = (
            assign_folds(self._frame, self._n_folds, self._options),
            self._options.weights,
        )
        parts = []
        for counts in (folds.get_training_counts(fold), folds.counts[fold]):
            copies = counts if weights is None else counts.clip(0, 1)
            parts.append(self._frame.take(np.repeat(folds.rows, copies)).reset_index(drop=True))
            if weights is not None:
                parts[-1][weights] = counts[counts > 0]
        return parts[0], parts[1]

    def plot(self) -> Picture:
        """The training and held-out curves, with the best strength and ML marked."""
        from bnlearn_map.report.study_plot import plot_study

        return plot_study(self._result)

    def save(self, path: FilePath) -> None:
        """Write .html, .svg, .png, .csv or .json."""
        from bnlearn_map.report.saving import save_study

        save_study(self._result, path, invocation=self._invocation)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_frame": None}

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='{:.4g}'.format)}\n{self.summary}"


def compare_priors(
    data: Data,
    strengths: Iterable[float] | None = None,
    likelihoods: Iterable[Likelihood] = ("max", "marginal"),
    target: Hashable | None = None,
    folds: int = 5,
    *,
    truth: Iterable[Sequence[Hashable]] | None = None,
    sizes: Iterable[int] | bool | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Study:
    """Cross-validate prior strengths, from 0 (maximum likelihood) to the empty graph.

    Args:
        data: A DataFrame, or the path of a file.
        strengths: The strengths to try; by default nine, fitted to the table.
        likelihoods: The likelihoods to try. The option `likelihood` narrows them to one.
        target: A column whose log loss chooses the strength, instead of the whole row's.
        folds: The number of folds.
        truth: The true graph's edges, for a column of structural Hamming distances.
        sizes: Smaller numbers of training rows to repeat the study on, or True for a few.
        progress: Called with the name of a stage and the fraction of it that is done.
        **options: Those of `learn`. Here `effort`, `top` and `draws` are lower by default,
            and `prior_strength` is passed over.
    """
    settings = resolve_study_options(options)
    design = Design(
        list(dict.fromkeys(to_list(options.get("likelihood", likelihoods)))),
        None if strengths is None else np.ravel(np.array(to_list(strengths), object)).tolist(),
        target,
        folds,
        None if truth is None else parse_edges(truth, "truth"),
        sizes if isinstance(sizes, bool | None) else to_list(sizes),
    )
    monitor = Monitor(progress, settings.time_limit)
    frame, _ = load_frame(data, settings, settings.n_jobs)
    series_options, _ = resolve_lags(frame, settings, settings.named_columns, target)
    settings, options = replace(settings, **series_options), options | series_options
    result = run_study(frame, design, options, monitor)
    invocation = Invocation(
        "compare_priors", get_source_path(data), _list_keywords(design, options, result)
    )
    return Study(result, frame, folds, settings, invocation)


def _list_keywords(design: Design, options: dict[str, Any], result: StudyResult) -> dict[str, Any]:
    """The arguments of `compare_priors` that give `result` again."""
    keywords = {
        "strengths": design.strengths,
        "likelihoods": design.likelihoods,
        "folds": int(design.folds),
        "truth": design.truth and to_plain_edges(design.truth),
        "sizes": design.sizes or None,
    }
    # These bear on the study even at their default values.
    priors = {name: options.get(name) for name in ("likelihood", "prior", "ess")}
    given = {
        k: to_json_value(value) for k, value in (keywords | priors).items() if value is not None
    }
    return given | omit_defaults(result.settings, resolve_study_options({}))
