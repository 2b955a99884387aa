"""Inference with numeric variables, against closed forms and brute-force sums."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import ks_2samp, multivariate_normal, norm

import bnlearn_map as bm
from bnlearn_map.predictor.cpds.interpolation import interpolate
from bnlearn_map.predictor.cpds.regression import GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.hybrid.mixture import MEAN_BUDGET, HybridMixture
from bnlearn_map.predictor.hybrid.thinning import thin_networks
from bnlearn_map.predictor.networks import index_networks
from bnlearn_map.predictor.predictor import create_predictor

QUICK = {"effort": 0.05, "n_jobs": 1}
LINEAR_EDGES = [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d"), ("d", "e")]
MIXED_EDGES = [("g", "x"), ("x", "y"), ("g", "y"), ("y", "k"), ("g", "h")]


def generate_linear_rows(row_count, seed=0):
    noise = np.random.default_rng(seed).normal(size=(5, row_count))
    a = 3 + 2 * noise[0]
    b, c = 2 * a + 0.3 * noise[1], 1 - a + noise[2]
    d = b + 3 * c + 0.1 * noise[3]
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": 100 * d + 20 * noise[4]})


def generate_mixed_rows(row_count, seed=0):
    rng = np.random.default_rng(seed)
    g = rng.integers(0, 3, row_count)
    x = rng.normal(g - 1.0)
    y = x**2 / 2 + g + 0.5 * rng.standard_t(4, row_count)
    return pd.DataFrame(
        {
            "g": np.array(["p", "q", "r"])[g],
            "h": np.where(rng.random(row_count) < 0.2 + 0.3 * g, "on", "off"),
            "k": np.where(rng.logistic(y - 2) > 0, "yes", "no"),
            "x": x,
            "y": y,
        }
    )


@pytest.fixture(scope="module")
def linear():
    return bm.fit(generate_linear_rows(500), LINEAR_EDGES, cpd="linear", n_jobs=1)


@pytest.fixture(scope="module")
def mixed():
    return bm.fit(generate_mixed_rows(800), MIXED_EDGES, n_jobs=1)


def compute_joint_gaussian(frame):
    """The mean and covariance of the least-squares network."""
    names, size = list(frame), frame.shape[1]
    slopes, intercepts, variances = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for index, name in enumerate(names):
        parents = [names.index(parent) for parent, child in LINEAR_EDGES if child == name]
        design = np.column_stack([np.ones(len(frame)), frame.to_numpy()[:, parents]])
        solution, squares, *_ = np.linalg.lstsq(design, frame[name], rcond=None)
        intercepts[index], slopes[index, parents] = solution[0], solution[1:]
        variances[index] = squares[0] / (len(frame) - design.shape[1])
    inverse = np.linalg.inv(np.eye(size) - slopes)
    covariance = inverse @ np.diag(variances) @ inverse.T
    return pd.Series(inverse @ intercepts, names), pd.DataFrame(covariance, names, names)


@pytest.mark.parametrize("known", ["bcde", "e", "be", "cd", "d"])
def test_a_linear_gaussian_network_has_the_closed_form(linear, known):
    mean, covariance = compute_joint_gaussian(generate_linear_rows(500))
    known = list(known)
    rows = generate_linear_rows(6, seed=1)[known]
    rows.iloc[0] = mean[known] + 12 * (rows.iloc[0] - mean[known])  # beyond the training range
    gain = np.linalg.solve(covariance.loc[known, known], covariance.loc[known, "a"])
    centres = mean["a"] + (rows - mean[known]) @ gain
    spread = np.sqrt(covariance.loc["a", "a"] - gain @ covariance.loc[known, "a"])
    expected = multivariate_normal(mean[known], covariance.loc[known, known]).logpdf(rows)
    assert linear.log_likelihood(rows).to_numpy() == pytest.approx(expected, rel=1e-4)
    assert np.allclose(linear.predict(rows, "a"), centres, atol=1e-3 * spread)
    upper = linear.predict_interval(rows, "a", 0.8)["upper"]
    assert np.allclose(upper, norm.ppf(0.9, centres, spread), atol=0.1 * spread)
    schema = linear._model.schema
    below = norm.cdf(schema.columns[schema.index("a")].bins.cuts, centres[1], spread)
    answer = linear.query("a", rows.iloc[1])
    assert answer.cumsum().to_numpy()[:-1] == pytest.approx(below, abs=0.006)


def test_a_cpd_prints_as_an_equation_in_the_users_units(linear, mixed):
    cpd = linear.get_cpd("d")
    assert cpd.coefficients["d"].tolist() == pytest.approx([0, 1, 3], abs=0.03)
    assert cpd.noise_deviation == pytest.approx(0.1, rel=0.1)
    assert repr(cpd).startswith("d = ") and "·b + " in repr(cpd)
    assert "f(x)" in repr(mixed.get_cpd("y"))
    assert repr(mixed.get_cpd("k")).startswith("ln P(k=yes) / P(k=no) = ")
    assert mixed.get_cpd("h").table.equals(mixed.table("h"))


def compute_naive_density(network, rows):
    """The product of the CPDs of complete rows, whose values lie in the training range."""
    model, density = network._model, 1.0
    schema, codes = model.schema, model.schema.encode(rows)
    for child, parents in enumerate(model.components[0].dag):
        cpd = model.get_cpds()[child, parents]
        if not isinstance(cpd, GaussianCpd | SoftmaxCpd):
            density = density * cpd.to_dense()[tuple(codes[[*parents, child]])]
            continue
        outputs, by_parent = np.tile(cpd.intercepts, (len(rows), 1)), {}
        for parent, effect in zip(parents, cpd.compute_effects(), strict=True):
            positions = codes[parent]
            if scale := cpd.features.scales.get(parent):
                positions = np.interp(rows[schema.names[parent]], scale.values, scale.positions)
            outputs += np.transpose([np.interp(positions, range(len(e)), e) for e in effect.T])
            by_parent[parent] = positions
        for term in range(len(cpd.interactions.states) if cpd.interactions else 0):
            holds = [
                ((lower < by_parent[variable]) & (by_parent[variable] < upper)) != is_negated
                for variable, lower, upper, is_negated in cpd.interactions.conditions[term]
            ]
            effect = np.all(holds, axis=0) * cpd.interactions.effects[term]
            outputs[:, cpd.interactions.states[term]] += effect
        if isinstance(cpd, SoftmaxCpd):
            density = density * softmax(outputs, axis=1)[np.arange(len(rows)), codes[child]]
            continue
        values, knots = rows[schema.names[child]], (cpd.scale.values, cpd.scale.latents)
        latents = np.interp(values, *knots)
        slopes = (np.interp(values + 1e-7, *knots) - latents) / 1e-7
        noise = sum(w * norm.pdf(latents - outputs[:, 0], m, s) for w, m, s in cpd.noise)
        density = density * slopes * noise
    return density


def test_complete_rows_have_the_product_of_their_cpds(mixed):
    rows = generate_mixed_rows(50, seed=1).query("abs(x) < 3 and -1 < y < 7")
    expected = np.log(compute_naive_density(mixed, rows))
    assert mixed.log_likelihood(rows).to_numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "given",
    [
        {"g": "q", "h": "on", "k": "no", "y": 2.5},
        {"y": 2.5, "h": "off"},
        {"k": "yes", "h": "on"},
        {"g": "p", "k": "no"},
    ],
)
def test_a_mixed_network_agrees_with_brute_force_quadrature(mixed, given):
    axes = {"g": "pqr", "h": ["on", "off"], "k": ["no", "yes"]}
    axes |= {"x": np.arange(-6, 6, 0.05) + 0.025, "y": np.arange(-5, 16, 0.05) + 0.025}
    axes |= {name: [value] for name, value in given.items()}
    grid = pd.DataFrame(product(*axes.values()), columns=list(axes))
    masses = np.exp(mixed.log_likelihood(grid)) * 0.05 ** len({"x", "y"} - set(given))
    weights = masses / masses.sum()
    assert mixed.log_likelihood(given).item() == pytest.approx(np.log(masses.sum()), abs=0.05)
    assert mixed.predict(given, "x").item() == pytest.approx(weights @ grid["x"], abs=0.06)
    if "g" not in given:
        expected = weights.groupby(grid["g"]).sum().to_numpy()
        assert mixed.query("g", given).to_numpy() == pytest.approx(expected, abs=0.01)


def test_a_bins_label_is_interval_evidence(mixed):
    prior = mixed.query("x")
    total = sum(share * mixed.query("g", {"x": label}) for label, share in prior.items())
    assert total.to_numpy() == pytest.approx(mixed.query("g").to_numpy(), abs=0.01)
    assert mixed.query("g", {"x": prior.index[0]})["p"] > 0.6


def test_a_mixture_weights_its_networks_by_the_row():
    posterior = bm.learn(generate_mixed_rows(120), top=4, draws=6, **QUICK)
    rows = generate_mixed_rows(8, seed=1).drop(columns="y")
    joint = np.array([w * np.exp(n.log_likelihood(rows)) for n, w in posterior.networks])
    means = np.array([network.predict(rows, "y") for network, _ in posterior.networks])
    assert np.allclose(posterior.log_likelihood(rows), np.log(joint.sum(axis=0)), atol=0.01)
    expected = (joint * means).sum(axis=0) / joint.sum(axis=0)
    assert np.allclose(posterior.predict(rows, "y"), expected, atol=0.02)


def test_an_answer_depends_on_neither_threads_nor_other_rows(mixed):
    rows = generate_mixed_rows(700, seed=1).mask(np.random.default_rng(0).random((700, 5)) < 0.3)
    threaded = pickle.loads(pickle.dumps(mixed))
    threaded.n_jobs = 2
    assert threaded.predict(rows, "y")[5:9].equals(mixed.predict(rows[5:9], "y"))
    assert threaded.predict_proba(rows, "g")[5:9].equals(mixed.predict_proba(rows[5:9], "g"))
    assert threaded.impute(rows)[5:9].equals(mixed.impute(rows[5:9]))


def test_intervals_cover_their_level(mixed):
    rows = generate_mixed_rows(1000, seed=2)
    for shown in (rows, rows[["g", "k"]]):
        interval = mixed.predict_interval(shown, "y")
        assert 0.86 < rows["y"].between(interval["lower"], interval["upper"]).mean() < 0.94
    with pytest.raises(bm.InputError, match="needs a numeric target"):
        mixed.predict_interval(rows, "g")


def test_credible_intervals_narrow_with_more_rows(mixed):
    small = bm.fit(generate_mixed_rows(60), MIXED_EDGES, n_jobs=1)
    answers = [n.query_interval("k", {"y": 2.0}, draws=100) for n in (small, mixed)]
    widths = [(answer["upper"] - answer["lower"])["yes"] for answer in answers]
    assert 0.02 < widths[1] < widths[0] / 2


def test_a_table_row_without_counts_has_a_wide_credible_interval():
    frame = generate_mixed_rows(900).query("g != 'p' or k == 'no'")
    network = bm.fit(frame, [("g", "h"), ("k", "h")], likelihood="max", n_jobs=1)
    empty, common = (
        network.query_interval("h", {"g": "p", "k": k}, draws=200).loc["on"] for k in ("yes", "no")
    )
    assert empty["upper"] - empty["lower"] > 0.5
    assert common["upper"] - common["lower"] < 0.15
    assert common["lower"] + 0.02 < common["probability"] < common["upper"] - 0.02


@pytest.mark.parametrize("name", ["y", "k"])
def test_drawn_coefficients_have_the_laplace_covariance(mixed, name):
    child, rng = mixed._model.schema.index(name), np.random.default_rng(0)
    cpd = mixed._model.get_cpds()[child, mixed._model.components[0].dag[child]]
    drawn = np.array([cpd.draw_parameters(rng).coefficients[:, -1] for _ in range(2000)])
    precision = cpd.information[-1] * cpd.features.build_covariance(cpd.parents)
    factor = np.linalg.cholesky(precision + np.diag(cpd.prior_precisions))
    whitened = (drawn - cpd.coefficients[:, -1]) @ factor
    assert whitened.T @ whitened / len(drawn) == pytest.approx(np.eye(len(factor)), abs=0.12)


def test_a_far_outlier_is_very_unlikely(mixed):
    row = {"g": "q", "x": 0.5, "y": 1.2}
    assert mixed.log_likelihood(row).item() > -5
    assert -np.inf < mixed.log_likelihood(row | {"y": 1200}).item() < -1000
    assert np.isfinite(mixed.predict(row | {"x": 1e300}, "y").item())


def generate_bounded_rows(row_count):
    rng = np.random.default_rng(0)
    latent, part = rng.normal(size=row_count), rng.exponential(size=row_count)
    other = rng.exponential(size=row_count)
    return pd.DataFrame(
        {
            "amount": np.exp(latent),
            "claim": np.maximum(latent + rng.normal(size=row_count) - 1, 0),
            "visits": rng.poisson(np.exp(2 + latent / 2)),
            "part": part,
            "other": other,
            "total": part + other,
        }
    )


@pytest.fixture(scope="module")
def bounded():
    return bm.learn(generate_bounded_rows(1500), top=1, draws=0, **QUICK)


def test_samples_match_each_column_and_its_support(bounded):
    frame, sample = generate_bounded_rows(1500), bounded.sample(5000)
    assert sample.dtypes.equals(frame.dtypes)
    assert (sample >= 0).all(axis=None) and (sample["amount"] > 0).all()
    assert (sample["claim"] == 0).mean() == pytest.approx((frame["claim"] == 0).mean(), abs=0.03)
    assert ((sample.mean() - frame.mean()).abs() < 0.1 * frame.std()).all()
    assert np.mean([ks_2samp(frame[name], sample[name]).statistic for name in frame]) < 0.05
    assert (sample["total"] - sample["part"] - sample["other"]).abs().median() < 0.01


def test_point_masses_and_integers_get_probabilities(bounded):
    share = (generate_bounded_rows(1500)["claim"] == 0).mean()
    assert np.exp(bounded.log_likelihood({"claim": 0.0}).item()) == pytest.approx(share, abs=0.03)
    counts = pd.DataFrame({"visits": range(200), "amount": 1.0})
    total = np.exp(bounded.log_likelihood(counts) - bounded.log_likelihood({"amount": 1.0}).item())
    assert total.sum() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("deviation", [0.4, 2, 5, 40])
def test_an_integer_has_the_normal_probability_of_its_interval(deviation):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 30, 600)
    frame = pd.DataFrame({"x": x, "n": np.rint(x + rng.normal(0, deviation, 600))})
    network = bm.fit(frame, [("x", "n")])
    rows = frame[:40].assign(n=lambda rows: rows["n"] + np.rint(deviation * np.linspace(-3, 3, 40)))
    cpd = network._model.get_cpds()[
        network._model.schema.index("n"), (network._model.schema.index("x"),)
    ]
    positions = cpd.features.scales[cpd.parents[0]].compute_positions(rows["x"].to_numpy())
    [effect] = cpd.compute_effects()
    means = cpd.intercepts + np.interp(positions, range(len(effect)), effect[:, 0])
    lower, upper, _ = cpd.scale.locate_values(rows["n"].to_numpy())
    masses = sum(
        w * (norm.cdf(upper, means + m, s) - norm.cdf(lower, means + m, s)) for w, m, s in cpd.noise
    )
    logs = network.log_likelihood(rows) - network.log_likelihood(rows[["x"]])
    assert logs.to_numpy() == pytest.approx(np.log(masses), abs=3e-3)


def test_imputed_numbers_follow_the_evidence_and_the_support(bounded):
    filled = bounded.impute(pd.DataFrame({"amount": [0.2, 9], "claim": np.nan, "visits": np.nan}))
    assert filled["claim"][0] == 0 < filled["claim"][1]
    assert filled["visits"][0] < 6 < 15 < filled["visits"][1]
    assert (filled["visits"] % 1 == 0).all()


def test_missing_numbers_do_not_weaken_a_learned_relation():
    frame = generate_linear_rows(400)[["a", "c"]]
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.25)
    network = bm.fit(frame, [("a", "c")], cpd="linear", n_jobs=1)
    assert network.get_cpd("c").coefficients["c"]["a"] == pytest.approx(-1, abs=0.08)


def test_a_softmax_fills_the_tables_of_a_categorical_network():
    rng = np.random.default_rng(0)
    causes = rng.integers(0, 2, (400, 6))
    frame = pd.DataFrame(causes, columns=list("abcdef"))
    frame["z"] = rng.logistic(1.5 * causes.sum(axis=1) - 4.5) > 0
    network = bm.fit(frame, [(name, "z") for name in "abcdef"], cpd="linear", n_jobs=1)
    slopes = network.get_cpd("z").coefficients.iloc[:, 0]
    expected = 1 / (1 + np.exp(-slopes["intercept"] - causes @ slopes[1:]))
    assert np.allclose(network.predict_proba(frame, "z")[True], expected)
    assert network.table("z")[True].iloc[-1] == pytest.approx(1 / (1 + np.exp(-slopes.sum())))
    model = network._model
    dag = model.components[0].dag
    sample = create_predictor(model.schema.n_states, [dag], [1], model.get_cpds()).sample(4000, 0)
    assert sample.codes[-1].mean() == pytest.approx(network.query("z")[True], abs=0.03)


def test_interpolation_extrapolates_and_takes_the_first_level_of_a_repeated_knot():
    knots, levels = np.array([0, 1, 1, 3.0]), np.array([0, 2, 5, 6.0])
    inside = np.random.default_rng(0).uniform(0, 3, (5, 7))
    assert interpolate(inside, knots, levels) == pytest.approx(np.interp(inside, knots, levels))
    results = interpolate(np.array([-1, 1, 5, np.nan]), knots, levels)
    assert results == pytest.approx([-2, 2, 7, np.nan], nan_ok=True)


def test_thinned_networks_keep_each_edges_probability():
    rng = np.random.default_rng(0)
    edges = np.tril(rng.random((200, 6, 6)) < rng.random((6, 6)), -1)
    dags = [tuple(tuple(np.flatnonzero(row).tolist()) for row in own) for own in edges]
    dags, weights, families, family_indices = index_networks(dags, rng.random(len(dags)))
    thinned = thin_networks(families, family_indices, weights, 16)
    assert thinned.sum() == 1 and np.count_nonzero(thinned) <= 16
    for parent, child in combinations(range(6), 2):
        has_edge = [parent in dag[child] for dag in dags]
        assert thinned @ has_edge == pytest.approx(weights @ has_edge, abs=0.08)


def test_a_large_mixture_predicts_incomplete_rows_as_all_its_networks_do():
    posterior = bm.learn(generate_mixed_rows(80), top=10, draws=60, **QUICK)
    rows = generate_mixed_rows(20, seed=1)[["h", "k"]]
    joint = np.array([w * np.exp(n.log_likelihood(rows)) for n, w in posterior.networks])
    means = np.array([network.predict(rows, "y") for network, _ in posterior.networks])
    assert len(joint) > 16
    expected = (joint * means).sum(axis=0) / joint.sum(axis=0)
    assert np.allclose(posterior.predict(rows, "y"), expected, atol=0.08)


def test_more_states_than_lanes_are_enumerated_and_sampled():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 21, 3000)
    frame = pd.DataFrame({"g": [f"s{code:02}" for code in codes], "x": rng.normal(codes, 3.0)})
    frame["k"] = np.where(rng.random(3000) < codes / 20, "yes", "no")
    network, states = bm.fit(frame, [("g", "x"), ("g", "k")]), sorted(set(frame["g"]))
    complete = pd.DataFrame({"g": states, "x": 17.0, "k": "yes"})
    expected = np.log(np.exp(network.log_likelihood(complete)).sum())
    assert network.log_likelihood({"x": 17.0, "k": "yes"}).item() == pytest.approx(expected, 1e-5)
    share = network.table("g").to_numpy().ravel() @ network.table("k")["yes"].to_numpy()
    assert np.exp(network.log_likelihood({"k": "yes"}).item()) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e12, -1e300])
def test_an_outlier_in_an_incomplete_row_gives_finite_answers(linear, bounded, outlier):
    for model, frame in (linear, generate_linear_rows(9)), (bounded, generate_bounded_rows(9)):
        rows = frame.astype(float).mask(np.random.default_rng(0).random(frame.shape) < 0.3)
        rows = rows.mask(np.eye(*frame.shape, dtype=bool), outlier)
        assert np.isfinite(model.log_likelihood(rows)).all()
        assert np.isfinite(model.impute(rows)).all(axis=None)


def test_a_thinned_quadrature_is_near_the_whole_mixtures(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 1)) + rng.normal(size=(100, 9))).add_prefix("x")
    posterior, rows = bm.learn(frame[:60], **QUICK), frame[60:]
    thinned = posterior.predict(rows, "x0")
    whole = (MEAN_BUDGET._replace(open_family_count=np.inf),)
    monkeypatch.setattr(HybridMixture.predict_mean, "__defaults__", whole)
    errors = thinned - posterior.predict(rows, "x0")
    assert 0 < np.sqrt(np.mean(errors**2)) < 0.1  # the target's noise is above 1
