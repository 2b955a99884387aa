"""The estimators inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bnlearn_map as bm
from bnlearn_map.estimators import (
    BeliefNetwork,
    BeliefNetworkClassifier,
    BeliefNetworkImputer,
    BeliefNetworkRegressor,
)

QUICK = {"top": 1, "draws": 0, "search": "hill-climb", "effort": 0.1}
ESTIMATORS = [BeliefNetworkClassifier, BeliefNetworkImputer, BeliefNetwork]


@pytest.mark.filterwarnings("ignore:Cells with a value not seen", "ignore:invalid value")
@parametrize_with_checks(
    [estimator(**QUICK) for estimator in [*ESTIMATORS, BeliefNetworkRegressor]]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def generate_animals(n_rows=300, missing_fraction=0.0):
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 3, n_rows)
    noisy = np.where(rng.random((2, n_rows)) < 0.9, kind, rng.integers(0, 3, (2, n_rows)))
    X = pd.DataFrame(
        {
            "coat": np.array(["fur", "feathers", "scales"])[noisy[0]],
            "legs": np.array([4, 2, 0])[noisy[1]],
            "weight": rng.normal(10 - 3 * kind),
        },
        index=rng.permutation(n_rows),
    )
    y = pd.Series(np.array(["mammal", "bird", "fish"])[kind], X.index, name="kind")
    return X.mask(rng.random(X.shape) < missing_fraction), y


def test_a_pipeline_takes_strings_and_missing_values():
    X, y = generate_animals(missing_fraction=0.1)
    steps = make_pipeline(BeliefNetworkImputer(**QUICK), BeliefNetworkClassifier(**QUICK))
    assert cross_val_score(steps, X, y, cv=3).min() > 0.85
    assert cross_val_score(BeliefNetworkClassifier(**QUICK), X.to_numpy(), y, cv=3).min() > 0.85


def test_a_grid_search_sets_options():
    search = GridSearchCV(BeliefNetwork(**QUICK), {"prior_strength": [1e6, 1.0]}, cv=3)
    search.fit(generate_animals()[0])
    assert search.best_params_ == {"prior_strength": 1.0}
    assert search.best_estimator_.sample(5).columns.tolist() == ["coat", "legs", "weight"]


def test_the_classifier_is_the_posterior_of_the_joined_table():
    X, y = generate_animals()
    knowledge = bm.Knowledge(first=["kind"])
    classifier = clone(BeliefNetworkClassifier(knowledge=knowledge)).fit(X, y)
    expected = bm.learn(X.assign(kind=y), knowledge=knowledge).predict_proba(X, "kind")
    assert classifier.classes_.tolist() == ["bird", "fish", "mammal"]
    assert np.allclose(classifier.predict_proba(X), expected[classifier.classes_])


def test_many_integer_classes_are_states():
    y = np.arange(26 * 20) % 26 * 3
    X = pd.DataFrame({"target": [f"letter {value}" for value in y]})
    assert BeliefNetworkClassifier(**QUICK).fit(X, y).score(X, y) == 1


def test_sample_weights_are_counts():
    X, y = generate_animals(80)
    counts = np.random.default_rng(1).integers(0, 4, 80)
    rows = np.repeat(np.arange(80), counts)
    weighted = BeliefNetworkClassifier().fit(X, y, sample_weight=counts)
    expanded = BeliefNetworkClassifier().fit(X.iloc[rows], y.iloc[rows])
    assert np.allclose(weighted.predict_proba(X), expanded.predict_proba(X))
    with pytest.raises(bm.InputError, match="must be whole"):
        BeliefNetwork().fit(X, sample_weight=counts / 2)


def test_the_imputer_keeps_the_kind_of_its_input():
    X, _ = generate_animals(missing_fraction=0.2)
    filled = BeliefNetworkImputer(**QUICK).fit_transform(X)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(X.isna()), X)
    numbers = BeliefNetworkImputer(**QUICK).fit_transform(X[["legs", "weight"]].to_numpy())
    assert numbers.dtype == np.float64 and np.isfinite(numbers).all()


@pytest.mark.filterwarnings("ignore:name was excluded")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_pickle_holds_no_rows(estimator):
    X, y = generate_animals(20_000)
    fitted = estimator(**QUICK).fit(X.assign(name=[f"secret {n}" for n in range(len(X))]), y)
    saved = pickle.dumps(fitted)
    assert len(saved) < len(X) and b"secret" not in saved
    assert pickle.loads(saved).posterior_.query("coat").equals(fitted.posterior_.query("coat"))
