"""Random numeric and mixed tables with a known DAG."""

import numpy as np
import pandas as pd


def simulate_table(
    seed, variable_count, row_count, categorical=(), effect=lambda x: x, noise=None, dag=None
):
    """Returns the table and the edges. Effects are positive, so that no two paths cancel."""
    rng, columns, edges = np.random.default_rng(seed), [], []
    for child in range(variable_count):
        parents = dag[child] if dag else rng.permutation(child)[:2].tolist()
        edges += [(f"v{parent}", f"v{child}") for parent in parents]
        terms = (rng.uniform(0.5, 0.8) * effect(columns[p]) for p in parents)
        mean = sum(terms, np.zeros(row_count))
        if child in categorical:
            values = (1.5 * mean + rng.logistic(size=row_count) > 0).astype(float)
        else:
            values = mean + 0.7 * (noise or np.random.Generator.normal)(rng, size=row_count)
        columns.append((values - values.mean()) / values.std())
    labelled = [np.where(x > 0, "a", "b") if v in categorical else x for v, x in enumerate(columns)]
    return pd.DataFrame({f"v{v}": values for v, values in enumerate(labelled)}), edges
