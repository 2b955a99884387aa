"""A column's Markov blanket, and how the column changes with each member of it.

All columns share one sample from the model, so the cost of a profile is a few counts.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.data.variable import Variable
from bnlearn_map.formats.links import DEFAULT_THRESHOLD, Link, rank_links
from bnlearn_map.graphs.dag import sort_topologically
from bnlearn_map.model import Model
from bnlearn_map.predictor.evidence import get_cuts
from bnlearn_map.predictor.resampling import resample_indices
from bnlearn_map.report.summary import format_number, format_percent, format_strength

_SAMPLE_CELLS = 4_000_000
_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 4000, 200_000
_SAMPLED_NETWORKS = 8
_MAX_BARS = 8
_MAX_NEIGHBOURS = 8
_MIN_BAR_ROWS = 50
_MIN_CHANGE = 0.05
"""In standard deviations of the column. A smaller range over the bars is described as none."""


class Bar(NamedTuple):
    label: str
    text: str
    length: float
    """From 0 to 1."""


class Neighbour(NamedTuple):
    """A member of the Markov blanket, as text."""

    name: str
    strength: str
    support: str
    via: str
    """The shared child, for a column that has no link of its own; else empty."""
    sentence: str
    measure: str
    bars: list[Bar]


class Profile(NamedTuple):
    name: str
    overview: str
    neighbours: list[Neighbour]
    omitted_count: int


class _Member(NamedTuple):
    variable: int
    link: Link
    via: int | None = None


class Profiler:
    def __init__(self, model: Model) -> None:
        self._schema = model.schema
        self._codes, self._values = _simulate_rows(model)
        self._links: dict[int, dict[int, Link]] = defaultdict(dict)
        for link in rank_links(model, DEFAULT_THRESHOLD):
            self._links[link.source][link.target] = self._links[link.target][link.source] = link

    def build_profile(self, target: int) -> Profile:
        column, members = self._schema.columns[target], self._list_blanket(target)
        if column.is_numeric:
            overview = f"The mean of {column.name} is {format_number(self._values[target].mean())}."
        else:
            shares = np.bincount(self._codes[target], minlength=len(column.states))
            state = 1 if len(shares) == 2 else int(shares.argmax())
            percent = format_percent(shares[state] / shares.sum())
            overview = f"Overall, {format_condition(column, state)} has probability {percent}."
        if not members:
            overview += " No link to it is more likely than not."
        neighbours = [self._build_neighbour(target, member) for member in members[:_MAX_NEIGHBOURS]]
        return Profile(str(column.name), overview, neighbours, len(members) - len(neighbours))

    def _list_blanket(self, target: int) -> list[_Member]:
        """Strongest first. A child's other parent has the product of the two links' strengths."""
        members = {other: _Member(other, link) for other, link in self._links[target].items()}
        spouses = [
            _Member(
                other.source,
                other._replace(
                    strength=link.strength * other.strength,
                    support=min(link.support, other.support),
                    sign=0,
                ),
                child,
            )
            for child, link in self._links[target].items()
            for other in self._links[child].values()
            if link.decided and other.decided and link.target == other.target == child
        ]
        for spouse in sorted(spouses, key=lambda member: -member.link.strength):
            if spouse.variable != target:
                members.setdefault(spouse.variable, spouse)
        return sorted(members.values(), key=lambda member: -member.link.strength)

    def _build_neighbour(self, target: int, member: _Member) -> Neighbour:
        column, other = self._schema.columns[target], self._schema.columns[member.variable]
        groups = self._codes[member.variable]
        sizes = np.bincount(groups)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_BARS])
        shown = shown[sizes[shown] >= min(_MIN_BAR_ROWS, sizes.max())]
        if column.is_numeric:
            values, measure = self._values[target], f"mean of {column.name}"
        else:
            state = _select_state(self._codes[target], groups, len(column.states))
            values = (self._codes[target] == state).astype(np.float64)
            measure = f"probability of {format_condition(column, state)}"
        means = np.bincount(groups, values)[shown] / sizes[shown]
        texts = [*map(format_number if column.is_numeric else format_percent, means)]
        low, high = np.quantile(values, [0.02, 0.98]) if column.is_numeric else (0, 1)
        lengths = ((means - low) / (high - low or 1)).clip(0, 1).round(3).tolist()
        if np.ptp(means) <= _MIN_CHANGE * values.std():
            sentence = f"The {measure} hardly changes with {other.name} alone."
        else:
            highest, lowest = (
                f"{format_condition(other, shown[index])} ({texts[index]})"
                for index in (means.argmax(), means.argmin())
            )
            sentence = f"The {measure} is highest for {highest} and lowest for {lowest}."
        labels = [str(other.states[state]) for state in shown]
        return Neighbour(
            name=str(other.name),
            strength=format_strength(member.link),
            support=format_percent(member.link.support),
            via="" if member.via is None else str(self._schema.names[member.via]),
            sentence=sentence,
            measure=measure,
            bars=[*map(Bar, labels, texts, lengths)],
        )


def get_target(model: Model) -> int | None:
    name = model.settings.get("target")
    return None if name is None else model.schema.find(name)


def describe_heldout(model: Model, target: int) -> str:
    """Empty for a model that was loaded, or has too few rows."""
    if not (heldout := model.heldout and model.heldout()):
        return ""
    if model.schema.columns[target].is_numeric:
        score, baseline = map(format_number, heldout[:2])
        result = f"Held-out error (RMSE) is {score}, against {baseline} for the mean."
    else:
        score, baseline = map(format_percent, heldout[:2])
        result = f"Held-out accuracy is {score}, against {baseline} for the most frequent state."
    return (
        f"{result} Each of {heldout.row_count:,} rows was held out of the best network's "
        "parameters; its structure was learned from all rows."
    )


def format_condition(column: Variable, state: int) -> str:
    """An interval such as <5 or [5, 9) reads as a condition without an equals sign."""
    label = str(column.states[state])
    if column.is_binned and label[:1] in "<>≤≥[(":
        return f"{column.name} {'in ' * (label[:1] in '[(')}{label}"
    return f"{column.name} = {label}"


def _select_state(states: Ints, groups: Ints, state_count: int) -> int:
    """The second of two states; otherwise the state whose probability varies most by group."""
    if state_count == 2:
        return 1
    cells, counts = np.unique(groups.astype(np.int64) * state_count + states, return_counts=True)
    squares = np.bincount(
        cells % state_count, counts**2 / np.bincount(groups)[cells // state_count]
    )
    return int((squares - np.bincount(states) ** 2 / len(states)).argmax())


def _simulate_rows(model: Model) -> tuple[list[Ints], dict[int, Floats]]:
    """Each variable's states or bins, and each numeric variable's values."""
    from bnlearn_map.predictor.causal.simulation import Simulator  # it alone needs scipy

    schema, simulator = model.schema, Simulator(model.get_cpds(), seed=0)
    row_count = np.clip(_SAMPLE_CELLS // schema.n_states.sum(), _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS)
    chosen = resample_indices(np.array([m.weight for m in model.components]), _SAMPLED_NETWORKS)
    numeric = set(schema.numeric_indices.tolist())
    parts: list[list[Floats]] = [[] for _ in schema.columns]
    for index, count in Counter(chosen.tolist()).items():
        dag = model.components[index].dag
        families = [(child, dag[child]) for child in sort_topologically(dag)]
        point_count = count * row_count // _SAMPLED_NETWORKS
        result = simulator.simulate_network(families, numeric, point_count)
        for variable, column in enumerate(schema.columns):
            cells = result.outputs if column.is_numeric else result.positions
            parts[variable].append(cells[variable].ravel())
    codes, values = [], {}
    for variable, column in enumerate(schema.columns):
        own = np.concatenate(parts[variable])
        if column.bins is not None and column.is_numeric:
            values[variable] = own
            recorded = np.rint(own) if column.bins.is_integer else own
            codes.append(np.searchsorted(get_cuts(column), recorded, side="right"))
        else:
            codes.append(own.astype(np.int64))
    return codes, values
