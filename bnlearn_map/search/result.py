"""What every way of getting at the posterior returns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Floats, UInt64s
from bnlearn_map.graphs.packed import DagSet
from bnlearn_map.graphs.pdag import classify_dags
from bnlearn_map.scoring.scorer import Scorer


class ChainSummary(NamedTuple):
    started: int = 0
    restarted: int = 0
    dropped: int = 0
    disagreement: float = math.nan


class DagPosterior(NamedTuple):
    """A posterior over DAGs. Matrices are indexed [child, parent]."""

    dags: DagSet
    """Weighted DAGs that stand for it: all of them, or draws."""
    weights: Floats
    scores: Floats
    keys: UInt64s
    """The equivalence class of each."""
    edges: Floats
    compelled: Floats
    log_total: float | None
    """The log of the sum of exp(score) over all DAGs, where it is exact."""
    chains: ChainSummary


def build_posterior(
    dags: DagSet,
    weights: Floats,
    scores: Floats,
    scorer: Scorer,
    edges: Floats | None = None,
    log_total: float | None = None,
) -> DagPosterior:
    """Given better `edges` than the DAGs yield, they only say how often each edge is compelled."""
    fixed_pairs, fixed_variables = scorer.fixed_pairs, scorer.find_fixed_variables(dags)
    keys, present, compelled = classify_dags(dags, weights, fixed_pairs, fixed_variables)
    edges = present.clip(0, 1) if edges is None else edges
    compelled_fraction = np.divide(
        compelled, present, out=fixed_pairs.astype(np.float64), where=present > 0
    )
    return DagPosterior(
        dags, weights, scores, keys, edges, edges * compelled_fraction, log_total, ChainSummary()
    )


def pool_posteriors(posteriors: Sequence[DagPosterior]) -> DagPosterior:
    """The even mixture of the posteriors of several completed tables. It is never exact."""
    sets = [posterior.dags for posterior in posteriors]
    width = max(dags.parent_sets.shape[1] for dags in sets)
    firsts = np.cumsum([0, *(len(dags.parent_sets) for dags in sets)], dtype=np.int32)
    dags = DagSet(
        np.concatenate([dags.choices + first for dags, first in zip(sets, firsts, strict=False)]),
        np.concatenate([np.pad(p, [(0, 0), (0, width - p.shape[1])]) for _, p in sets]),
    )
    counts, restarted, dropped, gaps = zip(
        *(posterior.chains for posterior in posteriors), strict=True
    )
    return DagPosterior(
        dags,
        np.concatenate([posterior.weights for posterior in posteriors]) / len(posteriors),
        np.concatenate([posterior.scores - posterior.scores.max() for posterior in posteriors]),
        np.concatenate([posterior.keys for posterior in posteriors]),
        np.mean([posterior.edges for posterior in posteriors], axis=0),
        np.mean([posterior.compelled for posterior in posteriors], axis=0),
        None,
        ChainSummary(
            sum(counts), sum(restarted), sum(dropped), math.hypot(*gaps) / len(posteriors)
        ),
    )
