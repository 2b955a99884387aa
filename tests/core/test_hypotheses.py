"""Bayes' rule on finite sets, against textbook answers."""

import doctest
import math
import re
import runpy
from fractions import Fraction
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import bnlearn_map as bm
from bnlearn_map.core import hypotheses

EXAMPLES = [(8, True), (2, False), (6, True), (4, False)]


def build_threshold_rules(prior):
    rules = bm.Hypotheses(prior, lambda t, example: (example[0] >= t) == example[1])
    return reduce(bm.Hypotheses.update, EXAMPLES, rules)


@pytest.mark.parametrize("number", [float, Fraction])
def test_map_and_ml_differ(number):
    prior = {"h1": number("0.7"), "h2": number("0.2"), "h3": number("0.1")}
    seen = bm.Hypotheses(prior).update(
        {"h1": number("0.1"), "h2": number("0.5"), "h3": number("0.8")}
    )
    assert (seen.ml, seen.map) == (["h3"], ["h2"])
    expected = {"h1": Fraction(7, 25), "h2": Fraction(10, 25), "h3": Fraction(8, 25)}
    assert seen.posterior == (expected if number is Fraction else pytest.approx(expected))
    assert all(type(probability) is number for probability in seen.posterior.values())


def test_consistent_rules_share_a_uniform_prior():
    rules = build_threshold_rules(dict.fromkeys(range(11), 1))
    assert rules.version_space == rules.map == rules.ml == [5, 6]
    assert rules.posterior == {t: Fraction(t in (5, 6), 2) for t in range(11)}
    assert rules.predict(lambda t: t <= 5) == Fraction(1, 2)


def test_a_prior_moves_the_map_but_not_the_version_space():
    rules = build_threshold_rules({t: Fraction(1, 2**t) for t in range(11)})
    assert (rules.map, rules.version_space, rules.ml) == ([5], [5, 6], [5, 6])
    assert rules.posterior[5] == Fraction(2, 3)


def test_an_unexplained_example_is_rejected_and_leaves_the_set_usable():
    rules = build_threshold_rules(dict.fromkeys(range(11), 1))
    with pytest.raises(bm.InputError, match=r"No hypothesis.*\(9, False\)"):
        rules.update((9, False))
    assert rules.update((5, True)).map == [5]
    assert rules.map == [5, 6]


def test_a_hypothesis_with_no_prior_cannot_explain_the_data():
    with pytest.raises(bm.InputError, match="No hypothesis"):
        bm.Hypotheses({"a": 1, "b": 0}).update({"a": 0, "b": 1})


def test_thousands_of_observations_do_not_underflow():
    coins = bm.Hypotheses({0.3: 1, 0.7: 1, 0.9: 1}, lambda p, heads: p if heads else 1 - p)
    coins = reduce(bm.Hypotheses.update, [True] * 3000 + [False] * 3000, coins)
    assert coins.map == [0.3, 0.7]
    assert coins.version_space == [0.3, 0.7, 0.9]
    assert coins.update(True).posterior == pytest.approx({0.3: 0.3, 0.7: 0.7, 0.9: 0})


def test_fractions_beyond_the_range_of_floats_mix_with_floats():
    tiny = Fraction(1, 10**400)
    seen = bm.Hypotheses({"a": tiny, "b": 3 * tiny}).update({"a": 0.5, "b": np.True_})
    assert seen.posterior == pytest.approx({"a": 1 / 7, "b": 6 / 7})


@pytest.mark.parametrize(
    "prior", [{}, {"a": 0}, {"a": -1}, {"a": math.nan}, {"a": math.inf}, {"a": "1"}, ["a"]]
)
def test_a_bad_prior_is_rejected(prior):
    with pytest.raises(bm.InputError, match="prior"):
        bm.Hypotheses(prior)


@pytest.mark.parametrize("observation", [{"a": 0.5}, {"a": 0.5, "b": -0.1}, 0.5])
def test_a_bad_likelihood_is_rejected(observation):
    with pytest.raises(bm.InputError, match="likelihood"):
        bm.Hypotheses({"a": 1, "b": 1}).update(observation)


def test_the_docstring_examples():
    assert doctest.testmod(hypotheses) == (0, 3)


def test_the_example_shows_ml_overfitting(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "map_vs_ml.py"))
    printed = capsys.readouterr().out
    assert "ML ['h3'], MAP ['h2']" in printed
    ml, best = np.array(re.findall(r"training (\S+), held out (\S+)", printed), dtype=float)
    assert ml[0] > best[0]
    assert ml[1] < best[1]
