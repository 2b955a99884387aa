import pickle
import re
import time
from pathlib import Path

import distributed
import joblib
import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.learner.problem import Problem
from tests.support import naive

DATASETS = Path(__file__).parents[2] / "datasets"
QUICK = {"strengths": [0, 1, 30], "folds": 3}


def test_the_study_shows_overfitting_and_finds_its_end():
    alarm = pd.read_csv(DATASETS / "alarm.csv", dtype="category", keep_default_na=False)
    train, fresh = alarm[:300], alarm[300:]
    options = {"likelihood": "max", "search": "hill-climb", "top": 1, "draws": 0}
    study = bm.compare_priors(train, truth=pd.read_csv(DATASETS / "alarm.edges.csv"), **options)
    table = study.table
    assert table["strength"].iloc[0] == table["edges"].iloc[-1] == 0
    assert table["train_map"][1:].is_monotonic_decreasing
    assert 0 < table["heldout_map"].argmax() < len(table) - 1
    assert 0 < table["shd"].argmin() < len(table) - 1
    on_fresh = {
        strength: bm.learn(train, prior_strength=strength, **options).log_likelihood(fresh).mean()
        for strength in table["strength"]
    }
    assert on_fresh[study.best["prior_strength"]] > max(on_fresh.values()) - 0.15
    ranges = re.search(r"up to (\S+) overfit and underfitting starts at (\S+):", study.summary)
    overfitting, underfitting = map(float, ranges.groups())
    assert overfitting < study.best["prior_strength"] < underfitting
    assert max(on_fresh[overfitting], on_fresh[underfitting]) < max(on_fresh.values())


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_the_empty_graph(seed):
    noise = pd.DataFrame(np.random.default_rng(seed).integers(3, size=(200, 6)))
    study = bm.compare_priors(noise)
    assert bm.learn(noise, **study.best).map.edges == []
    assert "empty graph" in study.summary


@pytest.mark.parametrize("search", ["auto", "order"])
def test_learn_reproduces_a_cell_from_the_training_rows_alone(search):
    rng = np.random.default_rng(0)
    table = naive.random_table(0, 5, 240).mask(rng.random((240, 5)) < 0.05)
    table["number"] = rng.normal(table["c00"].cat.codes)
    study = bm.compare_priors(table, target="c01", search=search, **QUICK)
    cell = study.table.iloc[-2]
    options = {"likelihood": cell["likelihood"], "prior_strength": cell["strength"]}
    measured = []
    for train, test in map(study.split, range(3)):
        posterior = bm.learn(train, **options, **study.settings)
        known = test.dropna(subset="c01")
        predicted = posterior.predict_proba(known, "c01").to_numpy()
        measured.append(
            {
                "train_map": posterior.map.log_likelihood(train).mean(),
                "heldout_average": posterior.log_likelihood(test).mean(),
                "log_loss": -np.log(predicted[range(len(known)), known["c01"].cat.codes]).mean(),
            }
        )
    means = pd.DataFrame(measured).mean()
    assert cell[means.index].tolist() == pytest.approx(means.tolist(), rel=1e-9)


def generate_line(row_count=150):
    x, noise = np.random.default_rng(0).normal(size=(2, row_count))
    return pd.DataFrame({"x": x, "y": 10 * x + 2 * noise})


def test_a_numeric_target_gets_its_rmse_and_the_log_loss_of_its_density():
    study = bm.compare_priors(generate_line(), [1, 1e4], ["marginal"], target="y", folds=3)
    assert study.table["rmse"].tolist() == pytest.approx([2, 10], rel=0.15)
    entropy = np.log(2 * np.sqrt(2 * np.pi * np.e))
    assert study.table["log_loss"][0] == pytest.approx(entropy, abs=0.2)
    assert study.best == {"likelihood": "marginal", "prior_strength": 1}


def test_a_likelihood_for_tables_makes_the_whole_study_bin_numbers():
    study = bm.compare_priors(generate_line(), [1], ["marginal", "bdeu"], target="y", folds=3)
    assert "rmse" not in study.table and study.settings["cpd"] == "table"
    assert bm.learn(generate_line(), **study.best).map.get_cpd("y").type == "table"


def test_folds_ignore_order_and_weights():
    table = naive.random_table(0, 4, 300)
    weighted = table.value_counts().reset_index(name="n").iloc[::-1, ::-1]
    expected = bm.compare_priors(table, **QUICK).table
    pd.testing.assert_frame_equal(bm.compare_priors(weighted, weights="n", **QUICK).table, expected)


def test_intervened_cells_are_not_predicted():
    table = pd.DataFrame({"a": [0, 1] * 100, "b": [0, 1] * 100, "set": "a"})
    study = bm.compare_priors(table, interventions="set", likelihoods=["bdeu"], strengths=[1])
    assert study.table["heldout_average"][0] == pytest.approx(0, abs=0.05)


def test_more_rows_dominate_the_prior():
    table = naive.random_table(1, 5, 6000)
    study = bm.compare_priors(table, [0, 1], ["max"], sizes=[40, 400])
    heldout = study.sizes.pivot_table("heldout_map", "rows", "strength")
    gaps = (heldout[1] - heldout[0]).abs()
    assert gaps.index.tolist() == [40, 400, 4800]
    assert gaps[4800] < gaps[40] / 4


def test_auto_strength_is_the_choice_of_the_study():
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(200, 6)))
    best = bm.compare_priors(table, likelihoods=["marginal"]).best
    assert best["prior_strength"] != 1  # else the default would pass
    assert (
        bm.learn(table, prior_strength="auto").settings["prior_strength"] == best["prior_strength"]
    )


@pytest.mark.parametrize(
    "bad",
    [{"folds": 1}, {"folds": 50}, {"strengths": [-1]}, {"prior": "uniform"}, {"target": "c9"}],
)
def test_a_bad_design_is_rejected(bad):
    with pytest.raises(bm.InputError):
        bm.compare_priors(naive.random_table(0, 3, 20), **bad)


def test_a_dask_cluster_gives_the_same_table():
    table = naive.random_table(0, 5, 200)
    expected = bm.compare_priors(table, **QUICK).table
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        spread = bm.compare_priors(table, **QUICK).table
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    pd.testing.assert_frame_equal(spread, expected, check_exact=True)


def test_the_multiprocessing_backend_gives_the_same_table():
    table = naive.random_table(0, 4, 100)
    expected = bm.compare_priors(table, **QUICK).table
    with joblib.parallel_config(backend="multiprocessing"):
        actual = bm.compare_priors(table, n_jobs=2, **QUICK).table
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_a_pickled_study_holds_no_rows():
    table = naive.random_table(0, 3, 60).assign(name=[f"secret {row}" for row in range(60)])
    study = bm.compare_priors(table, **QUICK)
    pickled = pickle.dumps(study)
    assert b"secret" not in pickled
    assert pickle.loads(pickled).table.equals(study.table)
    with pytest.raises(bm.InputError, match="pickled"):
        pickle.loads(pickled).split(0)
    assert len(study.split(0)[1]) == 20


@pytest.fixture
def fitted_strengths(monkeypatch):
    """The prior strength of each fit so far. A fake clock advances 1 s for each."""
    strengths, learn = [], Problem.learn

    def record_fit(problem, options, monitor):
        strengths.append(options.prior_strength)
        return learn(problem, options, monitor)

    monkeypatch.setattr(Problem, "learn", record_fit)
    for clock in ("time", "monotonic"):
        monkeypatch.setattr(time, clock, lambda: float(len(strengths)))
    return strengths


@pytest.mark.parametrize("time_limit", [0.5, 3, 12, 40])
def test_time_limit_is_one_deadline_for_a_study(time_limit, fitted_strengths):
    study = bm.compare_priors(naive.random_table(0, 4, 100), time_limit=time_limit, n_jobs=1)
    assert 0.8 * time_limit <= len(fitted_strengths) <= time_limit + 1
    assert "of 90 fits" in study.summary
    assert study.table["heldout_average"].notna().all()
    assert study.best["prior_strength"] in study.table["strength"].tolist()
    assert study.plot().svg.startswith("<svg")


def test_time_limit_is_one_deadline_for_auto_strength(fitted_strengths):
    table = naive.random_table(0, 4, 100)
    posterior = bm.learn(table, prior_strength="auto", time_limit=3, n_jobs=1)
    assert len(fitted_strengths) <= 4
    assert posterior.settings["prior_strength"] == 1
    assert posterior.diagnostics["timed_out"]


def test_a_sufficient_time_limit_changes_nothing(fitted_strengths):
    table = naive.random_table(0, 4, 100)
    limited = bm.compare_priors(table, time_limit=1000, n_jobs=1, **QUICK)
    assert repr(limited) == repr(bm.compare_priors(table, n_jobs=1, **QUICK))


def test_batched_evaluation_gives_the_same_study(monkeypatch):
    table, options = naive.random_table(5, 6, 200), {"strengths": [0, 1], "folds": 2}
    with monkeypatch.context() as patch:
        patch.setattr("bnlearn_map.study.evaluation._MAX_NETWORK_ROWS", 0)
        expected = bm.compare_priors(table, **options).table
    monkeypatch.setattr("bnlearn_map.study.evaluation._CELLS_PER_BATCH", 40)
    monkeypatch.setattr("bnlearn_map.study.evaluation._ROWS_PER_BLOCK", 16)
    pd.testing.assert_frame_equal(bm.compare_priors(table, **options).table, expected, rtol=1e-9)
