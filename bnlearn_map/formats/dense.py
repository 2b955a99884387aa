"""The best network's tables in full, as other programs and DataFrames hold them."""

import warnings
from collections.abc import Sequence

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.errors import InputError
from bnlearn_map.graphs.dag import Family
from bnlearn_map.model import Model
from bnlearn_map.predictor.cpds.fitting import fit_tables
from bnlearn_map.predictor.cpds.regression import Regression, SoftmaxCpd
from bnlearn_map.predictor.cpds.tables import ConditionalTable, compute_dense_probabilities
from bnlearn_map.predictor.evidence import get_cuts
from bnlearn_map.predictor.predictor import create_predictor
from bnlearn_map.scoring.dataset import build_dataset

MAX_DENSE_CELLS = 10_000_000
_MAX_REGRESSION_CELLS = 2**18
_SIMULATED_ROWS = 50_000


def get_map_tables(model: Model) -> list[ConditionalTable]:
    """The table of each column in the first network of the mixture; over bins, for numbers."""
    families, tables = list(enumerate(model.components[0].dag)), dict(model.tables())
    if absent := [family for family in families if family not in tables]:
        tables |= _simulate_tables(model, absent)
    for family in families:
        cpd = model.regressions().get(family)
        if isinstance(cpd, SoftmaxCpd) and cpd.features.scales.keys().isdisjoint(cpd.parents):
            tables[family] = cpd.to_table(tables[family])
    return [tables[family] for family in families]


def get_export_tables(model: Model, children: Sequence[int]) -> list[ConditionalTable]:
    """The tables of `children`, with the weakest parents of a large regression summed out.

    A learned regression affords more parents than a dense table does. Given edges all stay.
    """
    tables, names = get_map_tables(model), model.schema.names
    regressions = {} if model.diagnostics["search"] == "given" else model.regressions()
    cpds = {t.child: cpd for t in tables if (cpd := regressions.get((t.child, t.parents)))}
    limit = _MAX_REGRESSION_CELLS
    available = MAX_DENSE_CELLS - sum(t.n_cells for t in tables if t.child not in cpds)
    while 0 < available < sum(min(tables[child].n_cells, limit) for child in cpds):
        limit //= 2
    large = [cpds[child] for child in children if child in cpds and tables[child].n_cells > limit]
    if families := [_select_strong_parents(cpd, model.schema.n_states, limit) for cpd in large]:
        for (child, _), table in _simulate_tables(model, families).items():
            tables[child] = table
        listed = ", ".join(repr(names[child]) for child, _ in families[:5])
        warnings.warn(
            f"With all parents, the table of {listed}{', …' * (len(families) > 5)} would exceed "
            f"{limit:,} cells, so the weakest parents were summed out. The .json format and "
            "get_cpd keep every parent.",
            stacklevel=3,
        )
    return [tables[child] for child in children]


def _select_strong_parents(cpd: Regression, n_states: Ints, max_cells: int) -> Family:
    """Parents are taken by the variance of their effect, as long as the table fits."""
    selected, cell_count = [], int(n_states[cpd.child])
    for index in np.argsort(-cpd.compute_effect_variances(), kind="stable"):
        if cell_count * n_states[parent := cpd.parents[index]] <= max_cells:
            selected.append(parent)
            cell_count *= int(n_states[parent])
    return cpd.child, tuple(sorted(selected))


def _simulate_tables(model: Model, families: Sequence[Family]) -> dict[Family, ConditionalTable]:
    """A model keeps counts over bins for its MAP network only. Others are counted on a sample."""
    schema = model.schema
    network = create_predictor(schema.n_states, [model.components[0].dag], [1.0], model.get_cpds())
    codes, values, _ = network.sample(_SIMULATED_ROWS, seed=0)
    for index, own in zip(schema.numeric_indices, values, strict=True):
        codes[index] = np.searchsorted(get_cuts(schema.columns[index]), own, side="right")
    rows = build_dataset(np.ascontiguousarray(codes), schema.n_states, None, None)
    return fit_tables(rows, families, None)


def compute_dense_tables(model: Model, tables: list[ConditionalTable]) -> list[Floats]:
    """Each table, shaped (parent configurations, states); the last parent varies fastest."""
    cells = sum(table.n_cells for table in tables)
    if cells > MAX_DENSE_CELLS:
        largest = max(tables, key=lambda table: table.n_cells)
        raise InputError(
            f"Written in full, the table of {model.schema.names[largest.child]!r} would have "
            f"{largest.n_cells:,} cells ({cells:,} in all, {cells * 8 // 10**6:,} MB); the limit "
            f"is {MAX_DENSE_CELLS:,}. Save as .json, which holds only what was observed, or learn "
            "with a lower max_parents."
        )
    variables = {variable for table in tables for variable in (table.child, *table.parents)}
    if numeric := sorted(variables.intersection(model.schema.numeric_indices.tolist())):
        listed = ", ".join(repr(model.schema.names[variable]) for variable in numeric[:5])
        warnings.warn(
            f"A table cannot hold numbers, so these columns were discretised into bins: {listed}"
            f"{', …' * (len(numeric) > 5)}. The .json format and get_cpd keep their regressions.",
            stacklevel=3,
        )
    return [dense.reshape(-1, dense.shape[-1]) for dense in compute_dense_probabilities(tables)]
