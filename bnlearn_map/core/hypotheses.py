"""Bayes' rule on a finite set of hypotheses: P(h | D) is proportional to P(D | h) P(h)."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, Generic, NamedTuple, Self, TypeVar

from bnlearn_map.core.errors import InputError

Hypothesis = TypeVar("Hypothesis", bound=Hashable)

TIE_TOLERANCE = 1e-12
"""Log weights, and so scores, that differ by less than this fraction of their size are equal."""


def normalize_log_weights(log_weights: Sequence[float]) -> list[float]:
    """Probabilities in proportion to exp(log weight). At least one must be finite.

    >>> normalize_log_weights([-5000.0, -5000.0, -math.inf])
    [0.5, 0.5, 0.0]
    """
    peak = max(log_weights)
    weights = [math.exp(log_weight - peak) for log_weight in log_weights]
    total = math.fsum(weights)
    return [weight / total for weight in weights]


class _Weight(NamedTuple):
    """A product of factors. Rational ones stay exact; floats go by logarithm, against underflow."""

    rational: Fraction = Fraction(1)
    log_of_floats: float = 0.0
    exact: bool = True

    @classmethod
    def from_number(cls, number: Any, what: str) -> Self:
        number = number.item() if hasattr(number, "item") else number  # numpy's scalars
        if not (isinstance(number, Real) and 0 <= number < math.inf):  # type: ignore[operator]
            raise InputError(f"{what} must be a finite number of at least 0, not {number!r}.")
        if isinstance(number, Rational):
            return cls(Fraction(number))
        return cls(Fraction(number != 0), math.log(number or 1), exact=False)

    def multiply_by(self, other: "_Weight") -> "_Weight":
        return _Weight(
            self.rational * other.rational,
            self.log_of_floats + other.log_of_floats,
            self.exact and other.exact,
        )

    @property
    def log(self) -> float:
        if not self.rational:
            return -math.inf
        numerator, denominator = self.rational.as_integer_ratio()
        return math.log(numerator) - math.log(denominator) + self.log_of_floats


def _find_maximisers(weights: Mapping[Hypothesis, _Weight]) -> list[Hypothesis]:
    if all(weight.exact for weight in weights.values()):
        most = max(weight.rational for weight in weights.values())
        return [h for h, weight in weights.items() if weight.rational == most]
    peak = max(weight.log for weight in weights.values())
    return [
        h
        for h, w in weights.items()
        if math.isclose(w.log, peak, rel_tol=TIE_TOLERANCE, abs_tol=TIE_TOLERANCE)
    ]


def _look_up(hypothesis: Hashable, observation: object) -> object:
    if not isinstance(observation, Mapping) or hypothesis not in observation:
        raise InputError(
            "With no likelihood function, an observation maps each hypothesis to its likelihood. "
            f"This one has none for {hypothesis!r}."
        )
    return observation[hypothesis]


class Hypotheses(Generic[Hypothesis]):
    """A prior over hypotheses, and what observations have made of it.

    Results are exact Fractions while every number given is a Fraction, an integer or a boolean.

    Args:
        prior: The weight of each hypothesis. The weights need not add up to 1.
        likelihood: `likelihood(h, observation)` is P(observation | h). Without it, each
            observation is itself a mapping from hypothesis to likelihood.

    >>> seen = Hypotheses({"fair": 9, "bent": 1}).update({"fair": 0.5, "bent": 0.9})
    >>> seen.map, seen.ml
    (['fair'], ['bent'])
    """

    def __init__(
        self,
        prior: Mapping[Hypothesis, Any],
        likelihood: Callable[[Hypothesis, Any], Any] | None = None,
    ) -> None:
        if not isinstance(prior, Mapping):
            raise InputError("prior must map each hypothesis to its weight.")
        if likelihood is not None and not callable(likelihood):
            raise InputError("likelihood must be a function of a hypothesis and an observation.")
        self._prior = {
            h: _Weight.from_number(weight, f"The prior of {h!r}") for h, weight in prior.items()
        }
        if not any(weight.rational for weight in self._prior.values()):
            raise InputError("prior must give some hypothesis a weight above 0.")
        self._likelihood = likelihood or _look_up
        self._fit = dict.fromkeys(prior, _Weight())

    def update(self, observation: Any) -> Self:
        """The set after one more observation. This one is left as it was."""
        updated = copy(self)
        updated._fit = {
            h: fit.multiply_by(
                _Weight.from_number(self._likelihood(h, observation), f"The likelihood of {h!r}")
            )
            for h, fit in self._fit.items()
        }
        if not any(self._prior[h].rational for h in updated.version_space):
            raise InputError(f"No hypothesis that is still possible explains {observation!r}.")
        return updated

    @property
    def posterior(self) -> dict[Hypothesis, Fraction | float]:
        """P(h | D) for every hypothesis."""
        joint = self._compute_joint()
        if all(weight.exact for weight in joint.values()):
            evidence = sum(weight.rational for weight in joint.values())
            return {h: weight.rational / evidence for h, weight in joint.items()}
        return dict(zip(joint, normalize_log_weights([w.log for w in joint.values()]), strict=True))

    @property
    def version_space(self) -> list[Hypothesis]:
        """The hypotheses that no observation contradicts, whatever their prior."""
        return [h for h, fit in self._fit.items() if fit.rational]

    @property
    def map(self) -> list[Hypothesis]:
        """All the hypotheses that maximise P(D | h) P(h)."""
        return _find_maximisers(self._compute_joint())

    @property
    def ml(self) -> list[Hypothesis]:
        """All the hypotheses that maximise P(D | h)."""
        return _find_maximisers(self._fit)

    def predict(self, f: Callable[[Hypothesis], Any]) -> Any:
        """Σ P(h | D) f(h): where f(h) is an event's probability under h, the event's given D."""
        return sum(probability * f(h) for h, probability in self.posterior.items() if probability)

    def __repr__(self) -> str:
        return f"<Hypotheses: {len(self.version_space)} of {len(self._fit)} fit; MAP {self.map!r}>"

    def _compute_joint(self) -> dict[Hypothesis, _Weight]:
        return {h: prior.multiply_by(self._fit[h]) for h, prior in self._prior.items()}
