"""How well, and how fast, the learned model answers."""

from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from networks import load_network
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks import inputs
from benchmarks.clock import measure_time
from benchmarks.harness import Bench, Report, compute_geometric_mean
from benchmarks.peers import rename_states

NETWORKS = ["sachs", "child", "insurance", "alarm"]
TABLES = [
    *["zoo", "house-votes-84", "breast-cancer", "lymphography", "car", "tic-tac-toe"],
    *["soybean-large", "german-credit", "mushroom", "telco-churn", "heart-disease"],
]
# The WinMine networks of Rooshenas and Lowd (2014).
WINMINE = {
    **{"nltcs": -6.02, "msnbc": -6.04, "plants": -12.65, "baudio": -40.50, "jester": -53.85},
    **{"accidents": -26.32, "dna": -80.65, "kosarek": -10.83, "book": -36.41, "bbc": -257.86},
}
# ID-SPN, from the same paper.
ID_SPN = {
    **{"nltcs": -6.02, "msnbc": -6.04, "plants": -12.54, "baudio": -39.79, "jester": -52.86},
    **{"accidents": -26.98, "dna": -81.21, "kosarek": -10.60, "book": -34.14, "bbc": -248.93},
}


def _split_rows(bench: Bench, name: str) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """Training rows, test rows, and the true network's mean log likelihood of the latter."""
    if name in NETWORKS:
        network = load_network(name)
        frame = network.sample(3500, bench.seed)
        return (
            frame[: bench.scale_size(500)],
            frame[500:],
            network.log_likelihood(frame[500:]).mean(),
        )
    frame = inputs.read_categorical_table(bench, name)
    cut = min(2000, int(0.6 * len(frame)))
    return frame[:cut], frame[cut:], np.nan


def benchmark_held_out(bench: Bench, report: Report) -> None:
    """Nats a test row, beside R bnlearn's default and its best of 28 settings with hindsight."""
    for name in bench.select_names([*NETWORKS, *TABLES]):
        train, test, truth = _split_rows(bench, name)
        posterior = bench.learn(train)
        ours = posterior.log_likelihood(test)
        _, hindsight, *by_row = bench.peers.run_r("held_out", train, test)
        lead = ours - np.broadcast_to(by_row, len(ours))
        report.add_row(
            {"data": name, "ours": ours.mean(), "MAP": posterior.map.log_likelihood(test).mean()}
            | {"R default": np.mean(by_row), "R hindsight": hindsight, "true": truth}
            | {"lead on default, in s.e.": lead.mean() / lead.sem()}
            | {"gap ÷ default's": (truth - ours.mean()) / (truth - np.mean(by_row))}
        )
    report.print_summary(_count_wins)


def _count_wins(rows: pd.DataFrame) -> dict[str, object]:
    wins = {
        f"better than {other}": f"{(rows['ours'] > rows[other]).sum()} of {rows[other].count()}"
        for other in ("R default", "R hindsight", "MAP")
    }
    return wins | {
        "geometric mean of the gaps' ratio": compute_geometric_mean(rows["gap ÷ default's"])
    }


def benchmark_density(bench: Bench, report: Report) -> None:
    """Nats a test row on ten density-estimation tables, beside WinMine's and ID-SPN's."""
    binary = pd.CategoricalDtype([0, 1])
    for name in bench.select_names(WINMINE):
        train, test = (
            bench.read_table(f"density/{name}.{p}").astype(binary) for p in ("train", "test")
        )
        seconds, posterior = bench.measure_learn(train[: bench.scale_size(len(train))])
        ours = posterior.log_likelihood(test).mean()
        report.add_row(
            {"data": name, "ours": ours, "WinMine": WINMINE[name]}
            | {"ID-SPN": ID_SPN[name], "learning s": seconds}
        )
    report.print_summary(
        lambda rows: {
            f"better than {other}": f"{(rows['ours'] > rows[other]).sum()} of {len(rows)}"
            for other in ("WinMine", "ID-SPN")
        }
    )


def benchmark_inference(bench: Bench, report: Report) -> None:
    """Rows a second for the column with most edges, beside pyAgrum's LazyPropagation."""
    for name in bench.select_names(["alarm", "hepar2", "hailfinder", "andes"]):
        rows = bench.scale_size(5000)
        frame = rename_states(load_network(name).sample(2 * rows, bench.seed))
        posterior = bench.learn(frame[:rows])
        network = posterior.map
        target = Counter(end for edge in network.edges for end in edge).most_common(1)[0][0]
        for missing_fraction in (0.0, 0.3):
            test = inputs.mask_cells(frame[rows:], missing_fraction, bench.seed)
            few = test[: rows // 10]
            with TemporaryDirectory() as directory:
                network.save(bif := Path(directory) / "network.bif")
                peer, expected = bench.peers.run_pyagrum_prediction(bif, few, target)
            single, answers = measure_time(partial(network.predict_proba, test, target))
            mixture, _ = measure_time(partial(posterior.predict_proba, test, target))
            rate = len(few) / peer
            report.add_row(
                {
                    "data": name,
                    "blank": missing_fraction,
                    "pyAgrum": rate,
                    "one network": rows / single,
                }
                | {"speed-up": rows / single / rate, "mixture": rows / mixture}
                | {"mixture's speed-up": rows / mixture / rate}
                | {"largest difference": np.abs(answers.to_numpy()[: len(few)] - expected).max()}
            )


def _impute_one_hot(imputer: object, frame: pd.DataFrame) -> pd.DataFrame:
    """scikit-learn's imputers need numbers: give them indicators, and take the largest."""
    blocks = {
        name: pd.get_dummies(column, dtype=float).mask(column.isna(), axis=0)
        for name, column in frame.items()
    }
    wide = pd.concat(blocks, axis=1)
    filled = pd.DataFrame(imputer.fit_transform(wide.to_numpy()), wide.index, wide.columns)
    return pd.DataFrame({name: filled[name].idxmax(axis=1) for name in frame})


def _impute_codes(imputer: object, frame: pd.DataFrame) -> pd.DataFrame:
    """On indicators, an iterative imputer would only predict each from its own column's others."""
    codes = frame.apply(lambda column: column.cat.codes).mask(frame.isna())
    filled = imputer.fit_transform(codes).round().clip(0, codes.max().to_numpy()).astype(int).T
    return pd.DataFrame({c: frame[c].cat.categories[x] for c, x in zip(frame, filled, strict=True)})


def benchmark_imputation(bench: Bench, report: Report) -> None:
    """The fraction of masked cells (20%) imputed correctly, beside scikit-learn's imputers."""
    imputers = {
        "most frequent": SimpleImputer(),  # the largest mean of the indicators
        "KNN": KNNImputer(),
    }
    forest = RandomForestClassifier(bench.scale_size(50), n_jobs=-1, random_state=bench.seed)
    iterative = IterativeImputer(forest, max_iter=3, initial_strategy="most_frequent")
    for name in bench.select_names(["house-votes-84", "soybean-large", "mushroom"]):
        frame = inputs.read_categorical_table(bench, name)
        frame = frame.mask(frame.astype(str) == "?").apply(
            lambda column: column.cat.remove_unused_categories()
        )
        incomplete = inputs.mask_cells(frame, 0.2, bench.seed)
        hidden = (incomplete.isna() & frame.notna()).to_numpy()
        filled = {"ours": bench.learn(incomplete).impute(incomplete)}
        filled |= {
            label: _impute_one_hot(imputer, incomplete) for label, imputer in imputers.items()
        }
        filled["iterative"] = _impute_codes(IterativeImputer(), incomplete)
        filled["iterative, with forests"] = _impute_codes(iterative, incomplete)
        right = {k: (v.to_numpy() == frame.to_numpy())[hidden].mean() for k, v in filled.items()}
        report.add_row({"data": name} | right)


def benchmark_one_target(bench: Bench, report: Report) -> None:
    """Log loss from the raw table with default settings: 5 folds, repeated 10 times."""
    targets = {"titanic": "Survived", "telco-churn": "Churn"}
    repeats = 1 if bench.smoke else 10
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=bench.seed)
    for name in bench.select_names(targets):
        frame, target = bench.read_table(f"tables/{name}", na_values=" "), targets[name]
        losses = []
        for number, (train, test) in enumerate(folds.split(frame, frame[target])):
            posterior, rows = bench.learn(frame.iloc[train]), frame.iloc[test]
            for missing_fraction in (0.0, 0.3):
                shown = inputs.mask_cells(
                    rows.drop(columns=target), missing_fraction, bench.seed + number
                )
                answers = posterior.predict_proba(shown, target).sort_index(axis=1)
                losses.append(log_loss(rows[target], answers))
        report.add_row(
            {"data": name, "log loss": f"{np.mean(losses[::2]):.4f}"}
            | {"with 30% of inputs hidden": f"{np.mean(losses[1::2]):.4f}"}
        )


CASES = [
    benchmark_held_out,
    benchmark_density,
    benchmark_inference,
    benchmark_imputation,
    benchmark_one_target,
]
