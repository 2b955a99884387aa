"""The most probable hypothesis (MAP) is not always the one that fits best (ML)."""

from fractions import Fraction
from functools import reduce
from pathlib import Path

import pandas as pd

import bnlearn_map as bm

print("Three hypotheses")
three = bm.Hypotheses({"h1": 0.7, "h2": 0.2, "h3": 0.1}).update({"h1": 0.1, "h2": 0.5, "h3": 0.8})
print(f"  ML {three.ml}, MAP {three.map}")


def is_consistent(threshold, example):
    score, passed = example
    return (score >= threshold) == passed


print('Rules "score >= t"')
examples = [(8, True), (2, False), (6, True), (4, False)]
priors = {
    "even prior": dict.fromkeys(range(11), 1),
    "small t favoured": {t: Fraction(1, 2**t) for t in range(11)},
}
for name, prior in priors.items():
    rules = reduce(bm.Hypotheses.update, examples, bm.Hypotheses(prior, is_consistent))
    passes = rules.predict(lambda t: t <= 5)
    print(f"  {name}: version space {rules.version_space}, MAP {rules.map}, P(5 passes) {passes}")

try:
    rules.update((9, False))
except bm.InputError as error:
    print(f"  {error}")

print("Networks from 100 rows (log likelihood a row)")
asia = pd.read_csv(Path(__file__).parent.parent / "datasets" / "asia.csv", dtype="category")
train, held_out = asia[:100], asia[100:]
for name, prior in [("ML", "uniform"), ("MAP", "parameters")]:
    network = bm.learn(train, likelihood="max", prior=prior, smoothing="prior", top=1, draws=0).map
    print(
        f"  {name}: {len(network.edges)} edges, "
        f"training {network.score.log_likelihood / len(train):.3f}, "
        f"held out {network.log_likelihood(held_out).mean():.3f}"
    )
