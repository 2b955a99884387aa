from functools import cache

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.dag import build_dag
from bnlearn_map.graphs.packed import pack_parents, unpack_parents
from bnlearn_map.learner.diagnostics import build_diagnostics
from bnlearn_map.scoring.cache import publish_entries
from bnlearn_map.scoring.local_score import ALL_CHANGES
from bnlearn_map.scoring.worker import score_families
from bnlearn_map.search.context import SearchContext
from bnlearn_map.search.mcmc.candidates import build_candidates
from bnlearn_map.search.mcmc.chain import Chain, MoveSchedule
from bnlearn_map.search.mcmc.sampler import Sampler
from bnlearn_map.search.mcmc.tempering import run_replicas, temper_candidates
from tests.learner.test_averaging import SETTINGS
from tests.scoring.test_scoring import scored_order, scorer_for
from tests.support import naive


@pytest.mark.parametrize(
    "schedule", [MoveSchedule(9, 0, 0), MoveSchedule(0, 9, 0), MoveSchedule(0, 0, 2)]
)
@pytest.mark.parametrize("options", SETTINGS)
def test_each_move_leaves_the_posterior_unchanged(schedule, options):
    """DAGs drawn from the exact posterior are still so distributed after a few moves."""
    table, rng = naive.random_table(11, 4, 40), np.random.default_rng(0)
    names, plain = scored_order(table), naive.Posterior(naive.Score(table, **options))
    dags = [build_dag([map(names.index, edge) for edge in edges], 4) for edges in plain.of]
    probabilities = np.array(list(plain.of.values()))
    scorer = scorer_for(table, **options)
    worker = scorer.create_workers(4, 1000)[0]
    families = sorted({family for dag in dags for family in enumerate(dag)})
    score_families(
        worker, *scorer.pack_families(families[::2]), ALL_CHANGES, np.empty((len(families[::2]), 3))
    )  # some families are left out of the candidates
    publish_entries(worker.cache)
    candidates = build_candidates(worker, scorer.score_variables(dags[0]), np.ones((4, 4)))
    n_draws, after, moved = 6000, np.zeros(len(dags)), 0
    number = {dag: index for index, dag in enumerate(dags)}
    packed = [pack_parents(dag, scorer.max_parents) for dag in dags]
    initial = cache(lambda i: Chain(worker, packed[i], scorer.score_variables(dags[i]), 2, rng))
    chain = Chain(worker, packed[0], scorer.score_variables(dags[0]), 2, rng)
    for start in rng.choice(len(dags), n_draws, p=probabilities):
        for field in ("dag", "children", "scores", "entries"):  # a new chain takes far longer
            getattr(chain.state, field)[:] = getattr(initial(start).state, field)
        chain.run_round(candidates, schedule, max_steps=1)
        end = number[unpack_parents(chain.state.dag)]
        after[end] += 1
        moved += end != start
    assert moved > n_draws / 20
    expected = n_draws * probabilities
    common = expected > 10
    statistic = ((after - expected)[common] ** 2 / expected[common]).sum()
    assert statistic < common.sum() + 4 * np.sqrt(2 * common.sum())
    assert after[~common].sum() <= expected[~common].sum() + 4 * np.sqrt(expected[~common].sum())


@pytest.mark.parametrize("schedule", [MoveSchedule(4, 0, 0), MoveSchedule(2, 2, 1)])
def test_each_replica_samples_its_tempered_posterior(schedule):
    table, rng, inverse_temperatures = (
        naive.random_table(11, 4, 40),
        np.random.default_rng(0),
        [1.0, 0.4],
    )
    names, plain = scored_order(table), naive.Posterior(naive.Score(table))
    scorer, empty = scorer_for(table), ((),) * 4
    worker = scorer.create_workers(1, 1000)[0]
    packed, scores = pack_parents(empty, scorer.max_parents), scorer.score_variables(empty)
    score_families(
        worker,
        *scorer.pack_families(list(enumerate(empty))),
        ALL_CHANGES,
        np.empty((len(list(enumerate(empty))), 3)),
    )
    candidate_sets = temper_candidates(
        build_candidates(worker, scores, np.ones((4, 4))), inverse_temperatures
    )
    replicas = [
        Chain(worker, packed, scores, 2, rng, inverse_temperature)
        for inverse_temperature in inverse_temperatures
    ]
    run_replicas(replicas, candidate_sets, schedule, cost=3e8)
    for chain, inverse_temperature in zip(replicas, inverse_temperatures, strict=True):
        expected, total = np.zeros((4, 4)), sum(p**inverse_temperature for p in plain.of.values())
        for edges, probability in plain.of.items():
            for parent, child in edges:
                expected[names.index(child), names.index(parent)] += (
                    probability**inverse_temperature / total
                )
        assert chain.compute_edge_frequencies() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("options", SETTINGS)
def test_the_sampler_agrees_with_the_exact_posterior(options):
    table = naive.random_table(len(options), 10, 200, noise=0.2)
    sampled, exact = (bm.learn(table, search=s, **options) for s in ("order", "exact"))
    for column in ("probability", "compelled"):
        assert naive.largest_gap(*(naive.by_edge(p, column) for p in (sampled, exact))) < 0.04
    assert sampled.diagnostics["top_mass"] == pytest.approx(exact.diagnostics["top_mass"], abs=0.04)
    assert (sampled.diagnostics["posterior"], sampled.log_evidence) == ("sampled", None)
    assert sampled.diagnostics["warnings"] == []


def sample_from(table, starts, **options):
    scorer = scorer_for(table, **options)
    run = SearchContext(scorer, 4, 1000, np.random.default_rng(0), Monitor(), n_jobs=1)
    dags = [build_dag(edges, table.shape[1]) for edges in starts]
    return Sampler(run, dags, effort=0.02).sample_posterior(10)


def chain_with_two_modes(odds):
    """A long chain of noisy copies, which can only turn round by a step that beliefs all but ban.

    With one parent a column, its DAGs differ in their root. Beliefs favour the two ends over the
    middle by hundreds of nats, and the first end over the last by `odds`.
    """
    n = 41
    table = pd.DataFrame(np.cumsum(np.random.default_rng(0).random((4000, n)) < 0.1, axis=1) % 2)
    forwards = [(column, column + 1) for column in range(n - 1)]
    backwards = [edge[::-1] for edge in forwards]
    beliefs = dict.fromkeys(forwards + backwards, 0.5)
    beliefs |= dict.fromkeys(backwards[:20] + forwards[20:], 1e-4)
    beliefs[backwards[-1]] = 1 / (1 + odds)
    options = {"max_parents": 1, "knowledge": bm.Knowledge(beliefs=beliefs)}
    return table, [forwards, backwards], options


def test_chains_in_two_equal_modes_are_reported_to_disagree():
    table, starts, options = chain_with_two_modes(odds=1)
    belief = sample_from(table, starts, **options)
    assert belief.chains.disagreement > 0.9
    assert belief.edges[1, 0] == pytest.approx(0.5, abs=0.05)
    assert "effort" in build_diagnostics("order", False, belief, 0.0, False)["warnings"][0]


def test_chains_in_a_worse_mode_are_restarted_and_not_pooled():
    table, starts, options = chain_with_two_modes(odds=1e12)
    belief = sample_from(table, starts, **options)
    assert belief.chains.restarted == 2
    assert belief.edges[20, 19] > 0.99
    assert belief.chains.disagreement < 0.2
