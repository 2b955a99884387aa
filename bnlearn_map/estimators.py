"""scikit-learn estimators. Their parameters are the options of `learn`, except the file options."""

import warnings
from collections.abc import Hashable
from dataclasses import field, fields, make_dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    DensityMixin,
    OneToOneFeatureMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bnlearn_map.api.learning import learn
from bnlearn_map.api.posterior import Posterior
from bnlearn_map.api.queries import compute_tail_levels
from bnlearn_map.core.arrays import Floats
from bnlearn_map.core.errors import InputError
from bnlearn_map.data.options import FILE_OPTIONS
from bnlearn_map.data.variable import Variable
from bnlearn_map.options import Options
from bnlearn_map.predictor.mixture import find_most_probable_state

_DEFAULTS = {"lags": 0}
"""scikit-learn shuffles and splits rows, so a row's prediction must not depend on the others."""

# scikit-learn reads parameters from the signature of __init__, so one is generated.
_Parameters: Any = make_dataclass(
    "_Parameters",
    [
        (option.name, option.type, field(default=_DEFAULTS.get(option.name, option.default)))
        for option in fields(Options)
        if option.name not in FILE_OPTIONS
    ],
    bases=(BaseEstimator,),
    kw_only=True,
    repr=False,
    eq=False,
)


class _Estimator(_Parameters):  # type: ignore[misc]
    posterior_: Posterior

    def _prepare_training_frame(self, X: Any) -> pd.DataFrame:
        frame = _convert_to_frame(X, self)
        validate_data(self, X, skip_check_array=True)
        self._columns = frame.columns
        return frame

    def _learn_posterior(self, frame: pd.DataFrame, sample_weight: Any, **roles: Any) -> None:
        options = self.get_params(deep=False) | roles | {"n_jobs": self._threads}
        if sample_weight is not None:
            if self.weights is not None:
                raise InputError("Give sample_weight or a weights column, not both.")
            options["weights"] = _make_unique_name("sample_weight", frame)
            frame = _append_column(
                frame, options["weights"], _convert_to_counts(sample_weight, len(frame))
            )
        self.posterior_ = learn(frame, **options)
        for note in self.posterior_._model.notes:
            if note.kind == "excluded" and note.brief != "ignored":
                warnings.warn(note.text, stacklevel=3)

    def _prepare_new_rows(self, X: Any) -> pd.DataFrame:
        """`X` under the training columns' names."""
        self._update_n_jobs()
        frame = _convert_to_frame(X, self)
        validate_data(self, X, skip_check_array=True, reset=False)
        named = isinstance(X, pd.DataFrame) and set(frame.columns) == set(self._columns)
        return frame if named else frame.set_axis(self._columns, axis=1)

    @property
    def _threads(self) -> int:
        """In scikit-learn, None is one thread."""
        return 1 if self.n_jobs is None else self.n_jobs

    def _update_n_jobs(self) -> None:
        """`n_jobs` may be set anew after fitting."""
        check_is_fitted(self, "posterior_")
        self.posterior_.n_jobs = self._threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class _SupervisedEstimator(_Estimator):
    def _prepare_target(self, frame: pd.DataFrame, y: Any) -> Any:
        """`y` as an array. It also sets `target_`."""
        if y is None:
            raise InputError("The estimator requires y to be passed, but the target y is None.")
        values = column_or_1d(y, warn=True)
        if pd.isna(values).any():
            raise InputError("y has missing values (NaN). Leave those rows out, or fill them in.")
        check_consistent_length(frame, values)
        name = getattr(y, "name", None)
        self.target_ = _make_unique_name(name if isinstance(name, str) else "target", frame)
        return values


class BeliefNetworkClassifier(ClassifierMixin, _SupervisedEstimator):  # type: ignore[misc]
    """Predicts `y` from the posterior over networks on the columns of `X` and `y`.

    Attributes:
        posterior_: The `Posterior`.
        classes_: The values of `y`, sorted.
        target_: The name of `y` in the posterior and in `knowledge`: its own, else "target".
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = self._prepare_training_frame(X)
        labels = self._prepare_target(frame, y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        target = pd.Categorical.from_codes(codes, pd.Index(self.classes_.tolist()))
        self._learn_posterior(
            _append_column(frame, self.target_, target), sample_weight, target=self.target_
        )
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A row for each row of `X`, and a column for each of `classes_`."""
        rows = self._prepare_new_rows(X)
        return self.posterior_.predict_proba(rows, self.target_).to_numpy(copy=True)

    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        best = find_most_probable_state(self.predict_proba(X))
        return self.classes_[best]


class BeliefNetworkRegressor(RegressorMixin, _SupervisedEstimator):  # type: ignore[misc]
    """Predicts the mean of `y` from the posterior over networks on the columns of `X` and `y`.

    Attributes:
        posterior_: The `Posterior`.
        target_: The name of `y` in the posterior and in `knowledge`: its own, else "target".
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = self._prepare_training_frame(X)
        values = check_array(
            self._prepare_target(frame, y), ensure_2d=False, dtype=np.float64, input_name="y"
        )
        self._learn_posterior(
            _append_column(frame, self.target_, values), sample_weight, target=self.target_
        )
        return self

    def predict(self, X: Any) -> Floats:
        rows = self._prepare_new_rows(X)
        if self._variable.is_numeric:
            return self.posterior_.predict(rows, self.target_).to_numpy(np.float64, copy=True)
        probabilities, values = self._predict_distribution(rows)
        return np.asarray((probabilities * values).sum(axis=1))

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """A row for each row of `X`: the lower and upper ends of its central interval."""
        rows = self._prepare_new_rows(X)
        if self._variable.is_numeric:
            return self.posterior_.predict_interval(rows, self.target_, level).to_numpy(copy=True)
        probabilities, values = self._predict_distribution(rows)
        is_below = probabilities.cumsum(axis=1)[:, :-1, None] < compute_tail_levels(level)
        return np.asarray(values[is_below.sum(axis=1)])

    @property
    def _variable(self) -> Variable:
        schema = self.posterior_._model.schema
        return schema.columns[schema.index(self.target_)]

    def _predict_distribution(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """Of a target that is binned or has few values: its probabilities, and sorted values."""
        probabilities = self.posterior_.predict_proba(rows, self.target_).to_numpy()
        values = np.asarray(self._variable.decode_codes(range(probabilities.shape[1])), np.float64)
        return probabilities[:, np.argsort(values)], np.sort(values)


class BeliefNetworkImputer(OneToOneFeatureMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """Sets each missing value to its most probable state, or its mean, given the rest of its row.

    Attributes:
        posterior_: The `Posterior`.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._learn_posterior(self._prepare_training_frame(X), sample_weight)
        return self

    def transform(self, X: Any) -> Any:
        """A DataFrame for a DataFrame, else an array. Excluded columns are unchanged."""
        rows = self._prepare_new_rows(X)
        filled = self.posterior_.impute(rows)
        return filled if isinstance(X, pd.DataFrame) else filled.to_numpy(copy=True)


class BeliefNetwork(DensityMixin, _Estimator):  # type: ignore[misc]
    """The joint distribution of the columns of `X`.

    Attributes:
        posterior_: The `Posterior`.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._learn_posterior(self._prepare_training_frame(X), sample_weight)
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log likelihood of each row."""
        rows = self._prepare_new_rows(X)
        return np.array(self.posterior_.log_likelihood(rows), np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log likelihood of a row."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        """New rows. Without `random_state`, the estimator's `seed` fixes them."""
        self._update_n_jobs()
        if random_state is None:
            return self.posterior_.sample(n_samples, self.seed)
        return self.posterior_.sample(
            n_samples, check_random_state(random_state).randint(2**31 - 1)
        )


def _convert_to_frame(X: Any, estimator: object) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, list | tuple):
        X = np.array(X, object)  # or numbers beside strings would become strings
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator)
    return pd.DataFrame(array, columns=getattr(X, "columns", None)).infer_objects()


def _convert_to_counts(sample_weight: Any, n_rows: int) -> Floats:
    counts = np.asarray(sample_weight, np.float64)
    if counts.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight is shaped {counts.shape}, but X has {n_rows} rows.")
    if not counts.any():
        raise InputError("Every sample_weight is zero, so there are no rows to learn from.")
    return np.broadcast_to(counts, n_rows)


def _make_unique_name(name: str, frame: pd.DataFrame) -> str:
    while name in frame.columns:
        name += "_"
    return name


def _append_column(frame: pd.DataFrame, name: Hashable, values: Any) -> pd.DataFrame:
    added = pd.DataFrame({name: values})
    return pd.concat([frame.reset_index(drop=True), added], axis=1)
