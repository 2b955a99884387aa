"""Choosing the prior's strength by cross-validation."""

from functools import partial

import numpy as np
import pandas as pd
from networks import load_network

import bnlearn_map as bm
from benchmarks import inputs
from benchmarks.clock import measure_time
from benchmarks.harness import MAP_ONLY, Bench, Report


def benchmark_study_quality(bench: Bench, report: Report) -> None:
    """The study of 300 rows of alarm under "max", checked on 10,000 fresh rows; and of noise."""
    frame = load_network("alarm").sample(10_300, bench.seed)
    train, fresh = frame[: bench.scale_size(300)], frame[300 : 300 + bench.scale_size(10_000)]
    study = bm.compare_priors(train, likelihoods=["max"], seed=bench.seed)
    for cell in study.table.itertuples():
        options = {**study.best, "prior_strength": cell.strength, "seed": bench.seed}
        report.add_row(
            {"strength": cell.strength, "edges": cell.edges, "training": cell.train_map}
            | {"held out": cell.heldout_average, "s.e.": cell.heldout_average_se}
            | {"fresh": bm.learn(train, **options).log_likelihood(fresh).mean()}
        )
    noise = pd.DataFrame(np.random.default_rng(bench.seed).integers(3, size=(300, 10)))
    on_noise = bm.learn(noise, **bm.compare_priors(noise, seed=bench.seed).best)

    def summarise_rows(rows: pd.DataFrame) -> dict[str, object]:
        chosen = rows.set_index("strength").loc[study.best["prior_strength"]]
        return {
            "training likelihood falls": rows["training"].is_monotonic_decreasing,
            "held-out likelihood peaks inside": 0 < rows["held out"].argmax() < len(rows) - 1,
            "recommended strength": study.best["prior_strength"],
            "its loss on fresh rows, in s.e.": (rows["fresh"].max() - chosen["fresh"])
            / chosen["s.e."],
            "edges recommended on pure noise": len(on_noise.map.edges),
        }

    report.print_summary(summarise_rows)


def benchmark_study_speed(bench: Bench, report: Report) -> None:
    """Studies of 5,000 rows of alarm, beside R bnlearn's bn.cv of 9 strengths and 5 folds."""
    frame, _ = inputs.sample_network(bench, "alarm-5000")
    strengths = [2.0**power for power in range(-4, 5)]
    peer = bench.peers.run_r("cross_validate", frame, numbers=strengths)[0]
    same = {"strengths": strengths, "likelihoods": ["max"], "search": "hill-climb"}
    jobs = {"same": {**same, "max_parents": 4, **MAP_ONLY}, "default": {}}
    for name in bench.select_names(jobs):
        seconds, _ = measure_time(partial(bm.compare_priors, frame, seed=bench.seed, **jobs[name]))
        report.add_row({"study": name, "ours s": seconds, "R s": peer, "speed-up": peer / seconds})


CASES = [benchmark_study_quality, benchmark_study_speed]
