"""Every option of learning, declared once for Python and for the command line."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypeAlias, get_args

from bnlearn_map.core.checks import check_integer, check_number, to_plain_name
from bnlearn_map.core.errors import InputError, build_unknown_name_error
from bnlearn_map.data.options import TableOptions
from bnlearn_map.graphs.knowledge import Knowledge

Likelihood: TypeAlias = Literal["marginal", "max", "bdeu", "bds", "k2", "bdj", "qnml"]
Prior: TypeAlias = Literal["edges", "parameters", "fair", "uniform"]
Smoothing: TypeAlias = Literal["auto", "prior"]
Search: TypeAlias = Literal["auto", "enumerate", "exact", "hill-climb", "order"]

MAX_NETWORKS = 100_000
"""The limit on `top`, `draws` and `restarts`."""
_MIN_EFFORT = 1e-3

_CHOICES = {"likelihood": Likelihood, "prior": Prior, "smoothing": Smoothing, "search": Search}
_NUMBERS: dict[str, tuple[Any, ...]] = {
    "prior_strength": (check_number, 0, 1e9),
    "ess": (check_number, 1e-9, 1e9),
    "time_limit": (check_number, 1e-9),
    "effort": (check_number, _MIN_EFFORT, 1e6),
    "max_parents": (check_integer, 0),
    "top": (check_integer, 1, MAX_NETWORKS),
    "draws": (check_integer, 0, MAX_NETWORKS),
    "restarts": (check_integer, 0, MAX_NETWORKS),
    "workers": (check_integer, 2, 1024),
    "seed": (check_integer, 0),
    "n_jobs": (check_integer, -1024, 1024),
}


@dataclass(frozen=True, kw_only=True)
class Options(TableOptions):
    """How to score, search and average.

    Attributes:
        likelihood: How a structure's fit is scored. "marginal" integrates the tables out;
            "max" takes them at their maximum-likelihood values.
        prior: What the prior penalises. "edges" by default; "parameters" with "max".
        prior_strength: Multiplies the prior's penalty. 0 is the uniform prior; "auto"
            cross-validates.
        ess: Equivalent sample size of the tables' prior: 10 for "marginal", else 1.
        smoothing: "auto" tunes each table for prediction; "prior" uses the likelihood's own prior.
        search: "auto" is exact where that is quick, else "order".
        top: How many of the best structures to keep.
        draws: How many sampled networks stand for the rest of the posterior.
        max_parents: The most parents that a column may have.
        knowledge: Required and forbidden edges, tiers and beliefs.
        restarts: How often "hill-climb" perturbs its best graph and climbs again.
        effort: Multiplies the cost budget of searching and sampling.
        time_limit: Seconds after which the best result so far is returned.
        workers: The number of parallel searches and of chains. By default one for each core, and
            at least 4. Fix it to get the same result on machines with different numbers of cores.
        seed: Fixes every random choice.
        n_jobs: Threads to use; -1 is one for each core.
    """

    likelihood: Likelihood = "marginal"
    prior: Prior | None = None
    prior_strength: float | Literal["auto"] = 1.0
    ess: float | None = None
    smoothing: Smoothing = "auto"
    search: Search = "auto"
    top: int = 20
    draws: int = 200
    max_parents: int | None = None
    knowledge: Knowledge | None = None
    restarts: int = 0
    effort: float = 1.0
    time_limit: float | None = None
    workers: int | None = None
    seed: int = 0
    n_jobs: int = -1

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        names = [option.name for option in fields(cls)]
        for name in keywords:
            if name not in names:
                raise build_unknown_name_error("option", name, names)
        return cls(**keywords)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if self._is_set(name) and value not in get_args(choices):
                raise InputError(
                    f"{name} is one of {', '.join(get_args(choices))}; not {value!r}.", name
                )
        for name, (checked, *limits) in _NUMBERS.items():
            value = getattr(self, name)
            if self._is_set(name) and (name, value) != ("prior_strength", "auto"):
                object.__setattr__(self, name, checked(name, value, *limits))
        if self.n_jobs == 0:
            raise InputError(
                "n_jobs cannot be 0: use 1 for one thread, or -1 for all cores.", "n_jobs"
            )
        if not isinstance(self.knowledge, Knowledge | None):
            raise InputError(f"knowledge must be a Knowledge, not {self.knowledge!r}.")

    @property
    def resolved_prior(self) -> Prior:
        return self.prior or ("parameters" if self.likelihood == "max" else "edges")

    @property
    def resolved_ess(self) -> float:
        return self.ess or (10.0 if self.likelihood == "marginal" else 1.0)

    @property
    def uses_regression(self) -> bool:
        """False where all numbers are binned: the other likelihoods are defined for tables only."""
        return self.cpd != "table" and self.likelihood in ("marginal", "max")

    @property
    def needs_posterior(self) -> bool:
        return self.top > 1 or self.draws > 0

    @property
    def named_columns(self) -> list[Hashable]:
        return [] if self.knowledge is None else self.knowledge.columns

    def scale_effort(self, fraction: float) -> Self:
        effort = max(_MIN_EFFORT, self.effort * fraction)
        return self if effort == self.effort else replace(self, effort=effort)

    def to_settings(self) -> dict[str, Any]:
        """The options that bear on the result, resolved and as plain data."""
        settings = {option.name: getattr(self, option.name) for option in fields(self)}
        del settings["n_jobs"]
        bins = self.bins
        if isinstance(bins, Mapping):
            bins = {to_plain_name(name): rule for name, rule in bins.items()}
        return settings | {
            "prior": self.resolved_prior,
            "ess": self.resolved_ess,
            "knowledge": self.knowledge and self.knowledge.rename_columns(to_plain_name).to_lists(),
            "ignore": list(map(to_plain_name, self.ignore)),
            "categorical": list(map(to_plain_name, self.categorical)),
            "weights": to_plain_name(self.weights),
            "interventions": to_plain_name(self.interventions),
            "bins": bins,
            "ordered": self.ordered
            and {to_plain_name(k): list(map(to_plain_name, v)) for k, v in self.ordered.items()},
            "blanks": None if self.blanks is None else list(self.blanks),
        }

    def _is_set(self, name: str) -> bool:
        """None means "not set" only where it is the default."""
        return getattr(self, name) is not None or getattr(Options, name) is not None
