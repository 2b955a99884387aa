"""Forecasts and conditional likelihoods of dynamic networks."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bnlearn_map as bm
from bnlearn_map.cli.main import main
from bnlearn_map.estimators import BeliefNetwork
from tests.api.test_dynamic_networks import PANEL, TRUE_EDGES

EDGES = [("x[t-1]", "x"), ("x[t-2]", "x"), ("x", "y")]
QUICK = {"top": 2, "draws": 10, "effort": 0.05}


def simulate_series(row_count, seed=0):
    """x is an AR(2) process with unit noise, and y is twice x plus unit noise."""
    rng, x = np.random.default_rng(seed), np.zeros(row_count)
    for step in range(2, row_count):
        x[step] = 0.5 * x[step - 1] + 0.3 * x[step - 2] + rng.normal()
    dates = pd.date_range("2020", periods=row_count)
    return pd.DataFrame({"date": dates, "x": x, "y": 2 * x + rng.normal(size=row_count)})


def build_history(x, y=np.nan):
    return pd.DataFrame({"date": pd.date_range("2030", periods=len(x)), "x": x, "y": y})


SERIES = simulate_series(5000)


@pytest.fixture(scope="module")
def network():
    return bm.fit(SERIES, EDGES, cpd="linear")


@pytest.fixture(scope="module")
def panel_network():
    return bm.fit(PANEL, TRUE_EDGES)


def test_a_forecast_matches_the_closed_form(network):
    forecast = network.forecast(build_history([1.0, 3.0], [2.0, 6.0]), 3, level=0.8)
    assert list(forecast) == ["step", "column", "mean", "lower", "upper"]
    assert forecast["step"].tolist() == [1, 1, 2, 2, 3, 3]
    means, variances = np.array([1.8, 1.8, 1.44]), np.cumsum([1, 0.5**2, 0.55**2])
    deviations = np.sqrt(np.column_stack([variances, 4 * variances + 1])).ravel()
    assert np.allclose(forecast["mean"], np.outer(means, [1, 2]).ravel(), rtol=0.07)
    assert np.allclose(forecast["upper"] - forecast["lower"], 2.563 * deviations, rtol=0.07)


def test_a_missing_last_value_is_inferred_from_the_other_cells(network):
    history = build_history([0, 0, 0, np.nan], [0, 0, 0, 5])
    assert network.forecast(history, 1)["mean"][0] == pytest.approx(0.5 * 2, abs=0.15)


def test_trailing_empty_rows_count_as_steps(network):
    skipped = network.forecast(build_history([4, 4, *[np.nan] * 4]), 1)
    expected = network.forecast(build_history([4.0, 4.0], 8.0), 5)[-2:]
    assert np.allclose(skipped["mean"], expected["mean"], rtol=0.25)


def test_few_rows_widen_the_interval_far_from_the_data():
    small = bm.fit(SERIES[:30], EDGES, cpd="linear", time="date", lags=2)
    near, far = (small.forecast(build_history([0.0, x], 0.0), 1).iloc[0] for x in (0, 20))
    assert far["upper"] - far["lower"] > 2 * (near["upper"] - near["lower"])


@pytest.mark.parametrize("rate", [0.02, -0.02])
def test_a_trend_leaves_the_training_range(rate):
    values = 100 * np.exp(np.random.default_rng(0).normal(rate, 0.005, 150).cumsum())
    frame = pd.DataFrame({"sales": values})
    forecast = bm.learn(frame, lags=1, **QUICK).forecast(frame, 40)
    assert forecast["mean"][4] == pytest.approx(values[-1] * np.exp(5 * rate), rel=0.05)
    assert forecast["mean"][39] == pytest.approx(values[-1] * np.exp(40 * rate), rel=0.4)


def test_a_categorical_panel_is_forecast_for_each_group(panel_network):
    rows = PANEL[:50]
    forecast = panel_network.forecast(rows, 2)
    assert forecast.equals(panel_network.forecast(rows.sample(frac=1, random_state=0), 2))
    first = forecast.query("step == 1 and column == 'b'").set_index("group")
    assert first["state"].to_dict() == rows.groupby("unit")["a"].last().to_dict()
    assert np.allclose(first["probability"], 0.85, atol=0.04)
    assert len(forecast) == 5 * 2 * 3
    assert forecast["mean"].isna().all()


def test_a_constant_of_a_group_is_carried_forward():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    size = rng.normal(size=60)[unit]
    frame = pd.DataFrame({"unit": unit, "size": size, "x": 3 * size + rng.normal(size=360)})
    frame["flag"] = (rng.random(360) < 0.3).astype(int)
    model = bm.fit(frame, [("size", "x")], lags=1, group="unit")
    means = model.forecast(frame, 2).query("step == 2").set_index(["column", "group"])["mean"]
    assert np.array_equal(means["size"], size[::6])
    assert np.corrcoef(means["x"], size[::6])[0, 1] > 0.98
    assert np.allclose(means["flag"], frame["flag"].mean(), atol=0.04)


@pytest.mark.parametrize(
    ("history", "arguments", "message"),
    [
        (SERIES, [0], "steps"),
        (SERIES, [1, 90], "level"),
        (SERIES[:0], [1], "empty"),
        (SERIES[["x", "y"]], [1], "time column 'date'"),
        (SERIES[:2].assign(date=pd.NaT), [1], "No row"),
    ],
)
def test_bad_input_is_refused(network, history, arguments, message):
    with pytest.raises(bm.InputError, match=message):
        network.forecast(history, *arguments)


def test_a_model_without_lags_is_refused():
    with pytest.raises(bm.InputError, match="lags"):
        bm.fit(SERIES[:50], [("x", "y")]).forecast(SERIES, 1)


def test_the_command_prints_the_same_forecast(network, tmp_path, capsys):
    network.save(model := tmp_path / "model.json")
    SERIES[-9:].to_csv(rows := tmp_path / "rows.csv", index=False)
    assert main(["forecast", str(model), str(rows), "--steps", "2", "--level", "0.5"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    pd.testing.assert_frame_equal(printed, network.forecast(SERIES, 2, 0.5), check_dtype=False)


def test_the_report_of_a_loaded_model_has_an_escaped_chart(tmp_path):
    frame = SERIES[:200].rename(columns={"x": "<b>"})
    frame["sign"] = np.where(frame["y"] > 0, "<i>", "<u>")
    bm.learn(frame, **QUICK).save(tmp_path / "model.json")
    bm.load(tmp_path / "model.json").save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    section = page.split('<section id="forecast">')[1].split("</section>")[0]
    assert section.count("<polygon") == 2
    assert "&lt;b&gt;" in section
    assert not any(text in section for text in ("<b>", "<i>", "<u>", "nan"))


@pytest.mark.parametrize("cells", [[[7.0], [0.0], [0.0]], [[0.0]], [[0.0], [], [0.0]]])
def test_damaged_recent_cells_are_refused(panel_network, tmp_path, cells):
    panel_network.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text("utf-8"))
    saved["model"]["schema"]["series"]["recent_cells"] = cells
    path.write_text(json.dumps(saved), "utf-8")
    with pytest.raises(bm.InputError, match="damaged"):
        bm.load(path)


def test_the_likelihood_is_conditional_on_the_lagged_cells(network):
    rows = simulate_series(200, seed=1)
    x, y = rows["x"], rows["y"]
    expected = norm.logpdf(x - 0.5 * x.shift(1) - 0.3 * x.shift(2)) + norm.logpdf(y - 2 * x)
    assert np.abs(network.log_likelihood(rows) - expected)[2:].mean() < 0.05


def test_a_mixtures_conditional_probabilities_use_its_own_weights():
    posterior = bm.learn(PANEL[:40], lags=1, time="year", group="unit", **QUICK)
    rows = PANEL[1:10].join(PANEL[list("abc")].shift().add_suffix("[t-1]"))
    expected = sum(weight * np.exp(n.log_likelihood(rows)) for n, weight in posterior.networks)
    assert np.allclose(np.exp(posterior.log_likelihood(rows)), expected)


def test_held_out_scores_are_conditional_on_the_lagged_cells():
    study = bm.compare_priors(SERIES[:600], [1], ["marginal"], folds=2, lags=2, time="date")
    assert study.table["heldout_average"][0] == pytest.approx(-2 * norm.entropy(), abs=0.15)


def test_estimators_treat_rows_as_independent_by_default():
    with pytest.warns(UserWarning, match="date was excluded"):
        estimator = BeliefNetwork(**QUICK).fit(SERIES[:200])
    assert estimator.posterior_.columns == ["x", "y"]


def test_an_anomaly_is_unlikely_given_the_earlier_steps(network):
    x = np.array([0, 0, 0, 9, 4.5, 4.95, 3.8])  # one shock, and then its expected decay
    rows = build_history(x, 2 * x)
    logs = network.find_anomalies(rows)["log_likelihood"]
    assert logs.sort_index().to_numpy() == pytest.approx(network.log_likelihood(rows).to_numpy())
    assert logs.index[0] == 3 and logs.iloc[1] > -4


def test_serial_dates_order_a_series():
    table = SERIES[:300].assign(date=45_000 + np.arange(300)).sample(frac=1, random_state=0)
    assert ("x[t-1]", "x") in bm.learn(table, **QUICK).map.edges
