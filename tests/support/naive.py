"""Naive references for scoring, enumeration and equivalence. They use nothing from the package.

A graph is a frozenset of (parent, child), and a table is a DataFrame of Categoricals.
"""

import math
from collections import Counter
from functools import cache
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd

LIKELIHOODS = ["marginal", "max", "bdeu", "bds", "k2", "bdj", "qnml"]
PRIORS = ["edges", "parameters", "fair", "uniform"]


def random_table(seed, n_columns, n_rows, max_states=3, noise=0.5):
    """Columns that each depend on up to two earlier ones. Some declared states never occur."""
    return _generate_table(
        tuple(np.ravel(seed).tolist()), n_columns, n_rows, max_states, noise
    ).copy()


@cache
def _generate_table(seed, n_columns, n_rows, max_states, noise):
    rng = np.random.default_rng(seed)
    codes, columns = [], {}
    for name in rng.permutation([f"c{number:02}" for number in range(n_columns)]):
        n_states = rng.integers(2, max_states + 1)
        key = np.zeros(n_rows, int)
        for parent in rng.permutation(len(codes))[: rng.integers(3)]:
            key = key * max_states + codes[parent]
        cumulative = rng.dirichlet(np.full(n_states, noise), max_states**2).cumsum(axis=1)
        codes.append((rng.random((n_rows, 1)) > cumulative[key, :-1]).sum(axis=1))
        columns[str(name)] = pd.Categorical.from_codes(
            codes[-1], [f"s{k}" for k in range(n_states)]
        )
    return pd.DataFrame(columns)


def regret(n_rows, n_cells):
    """Kontkanen and Myllymäki's recurrence; past 100 cells, the approximation that R uses."""
    if n_cells > 100:
        a = n_cells / n_rows
        c = 0.5 + 0.5 * math.sqrt(1 + 4 / a)
        return n_rows * (math.log(a) + (a + 2) * math.log(c) - 1 / c) - math.log(c + 2 / a) / 2
    n = n_rows
    sums = [1, sum(math.comb(n, h) * (h / n) ** h * (1 - h / n) ** (n - h) for h in range(n + 1))]
    for k in range(3, n_cells + 1):
        sums.append(sums[-1] + n / (k - 2) * sums[-2])
    return math.log(sums[n_cells - 1])


class Score:
    def __init__(self, table, likelihood="marginal", prior=None, prior_strength=1.0, **options):
        self.names = sorted(table)
        self.codes = {name: table[name].cat.codes.tolist() for name in table}
        self.states = {name: len(table[name].cat.categories) for name in table}
        self.n_rows, self.likelihood, self.strength = len(table), likelihood, prior_strength
        self.prior = prior or ("parameters" if likelihood == "max" else "edges")
        self.ess = options.get("ess") or (10 if likelihood == "marginal" else 1)
        self.max_parents = options.get("max_parents", math.inf)
        self.intervened = options.get("intervened", {})
        knowledge = options.get("knowledge")
        self.required = set(knowledge.required if knowledge else ())
        self.forbidden = set(knowledge.forbidden if knowledge else ())
        self.beliefs = knowledge.beliefs if knowledge else {}
        self.family, self.shares = cache(self._family), cache(self._shares)

    def _counts(self, child, parents):
        counts = {}
        for row in set(range(self.n_rows)) - self.intervened.get(child, set()):
            given = tuple(self.codes[parent][row] for parent in parents)
            counts.setdefault(given, Counter())[self.codes[child][row]] += 1
        return counts

    def _shares(self, name):
        powers = [(self.codes[name].count(k) + 1) ** 0.5 for k in range(self.states[name])]
        return [power / math.fsum(powers) for power in powers]

    def pseudo_counts(self, child, parents, given, n_observed):
        r, q = self.states[child], math.prod(self.states[parent] for parent in parents)
        if self.likelihood == "marginal":
            share = math.prod(self.shares(p)[k] for p, k in zip(parents, given, strict=True))
            return [self.ess * share * own for own in self.shares(child)]
        others = {"k2": 1, "bdj": 0.5, "qnml": 0.5, "bds": self.ess / (r * n_observed)}
        return [others.get(self.likelihood, self.ess / (r * q))] * r

    def _family(self, child, parents):
        counts, total = self._counts(child, parents), 0.0
        for given, seen in counts.items():
            size = seen.total()
            if self.likelihood in ("max", "qnml"):
                total += sum(count * math.log(count / size) for count in seen.values())
                continue
            alphas = self.pseudo_counts(child, parents, given, len(counts))
            total += math.lgamma(sum(alphas)) - math.lgamma(sum(alphas) + size)
            total += sum(
                math.lgamma(alphas[k] + n) - math.lgamma(alphas[k]) for k, n in seen.items()
            )
        if self.likelihood == "qnml":
            n, q = sum(map(Counter.total, counts.values())), self._configurations(parents)
            total -= regret(n, q * self.states[child]) - regret(n, q)
        if self.likelihood == "marginal":
            total -= self._compute_charge([child, *parents]) - self._compute_charge(parents)
        return total

    def _compute_charge(self, names):
        terms = [self._describe_marginal(name) for name in names]
        total = sum(entropy for entropy, _ in terms)
        saturation = min(total, 0.75 + total / 4)
        return sum(c * (saturation - entropy) / (1 - entropy) for entropy, c in terms)

    def _describe_marginal(self, name):
        """Its entropy over ln N, and how much better the base measure fits than a root does."""
        counts, n, ess = Counter(self.codes[name]), self.n_rows, self.ess
        entropy = sum(count / n * math.log(n / count) for count in counts.values())
        advantage = math.lgamma(ess + n) - math.lgamma(ess)
        for state, count in counts.items():
            base = self.shares(name)[state]
            advantage += count * math.log(base) - math.lgamma(ess * base + count)
            advantage += math.lgamma(ess * base)
        return min(entropy / math.log(max(n, 2)), 0.999), max(advantage, 0)

    def _configurations(self, parents):
        return math.prod(self.states[parent] for parent in parents)

    def families(self, edges):
        return [(c, tuple(sorted(p for p, child in edges if child == c))) for c in self.names]

    def log_likelihood(self, edges):
        return sum(self.family(*family) for family in self.families(edges))

    def penalty(self, edges):
        n, families = len(self.names), self.families(edges)
        sizes = [len(parents) for _, parents in families]
        if self.required - set(edges) or self.forbidden & {*edges} or max(sizes) > self.max_parents:
            return math.inf
        free = sum(self._configurations(p) * (self.states[c] - 1) for c, p in families)
        cost = {
            "edges": math.log(n) * len([edge for edge in edges if edge not in self.beliefs]),
            "parameters": math.log(self.n_rows) / 2 * free,
            "fair": sum(math.log(math.comb(n - 1, size)) for size in sizes),
            "uniform": 0,
        }[self.prior]
        odds = [p / (1 - p) for edge, p in self.beliefs.items() if edge in edges]
        return self.strength * cost - sum(map(math.log, odds))

    def total(self, edges):
        return self.log_likelihood(edges) - self.penalty(edges)

    def probability(self, edges, row):
        """Of a complete row of codes, under the posterior mean tables."""
        result = 1.0
        for child, parents in self.families(edges):
            counts, given = self._counts(child, parents), tuple(row[name] for name in parents)
            alphas = self.pseudo_counts(child, parents, given, len(counts))
            seen = counts.get(given, Counter())
            result *= (seen[row[child]] + alphas[row[child]]) / (seen.total() + sum(alphas))
        return result

    def may_reverse(self, parent, child):
        both = {(parent, child), (child, parent)}
        return (
            self.likelihood not in ("k2", "bdj", "bds")
            and not both & (self.required | self.forbidden)
            and len({self.beliefs.get(edge) for edge in both}) == 1
            and self.intervened.get(parent) == self.intervened.get(child)
        )


@cache
def all_dags(names):
    pairs = list(combinations(names, 2))
    graphs = (
        frozenset(pair[::way] for pair, way in zip(pairs, ways, strict=True) if way)
        for ways in product((0, 1, -1), repeat=len(pairs))
    )
    return [edges for edges in graphs if is_acyclic(edges)]


def is_acyclic(edges):
    while edges:
        parents = {parent for parent, _ in edges}
        rest = {edge for edge in edges if edge[1] in parents}
        if len(rest) == len(edges):
            return False
        edges = rest
    return True


def members(edges, may_reverse=lambda parent, child: True):
    """The DAGs that reversals of covered edges reach."""
    found, waiting = {frozenset(edges)}, [frozenset(edges)]
    while waiting:
        dag = waiting.pop()
        for parent, child in dag:
            covered = {p for p, c in dag if c == child} == {p for p, c in dag if c == parent} | {
                parent
            }
            other = dag - {(parent, child)} | {(child, parent)}
            if covered and may_reverse(parent, child) and other not in found:
                found.add(other)
                waiting.append(other)
    return frozenset(found)


class Posterior:
    def __init__(self, score):
        penalties = {dag: score.penalty(dag) for dag in all_dags(tuple(score.names))}
        dags = [dag for dag, penalty in penalties.items() if penalty < math.inf]
        totals = np.array([score.log_likelihood(dag) - penalties[dag] for dag in dags])
        self.best, log_sum = totals.max(), np.logaddexp.reduce(totals)
        self.log_z = np.logaddexp.reduce([-penalties[dag] for dag in dags])
        self.log_evidence = log_sum - self.log_z
        self.of = dict(zip(dags, np.exp(totals - log_sum), strict=True))
        self.build_pdag, self.edges, self.compelled = {}, Counter(), Counter()
        for dag, probability in self.of.items():
            if dag not in self.build_pdag:
                structure = members(dag, score.may_reverse)
                self.build_pdag |= dict.fromkeys(structure, structure)
            self.edges.update(dict.fromkeys(dag, probability))
            forced = frozenset.intersection(*self.build_pdag[dag])
            self.compelled.update(dict.fromkeys(forced, probability))


def single_moves(edges, names):
    """Every DAG one addition, removal or reversal away."""
    edges = frozenset(edges)
    for edge in product(names, repeat=2):
        changed = (
            [edges - {edge}, edges - {edge} | {edge[::-1]}] if edge in edges else [edges | {edge}]
        )
        yield from (dag for dag in changed if nx.is_directed_acyclic_graph(nx.DiGraph(list(dag))))


def by_edge(posterior, column="probability"):
    edges = posterior.edges
    pairs = zip(edges["source"], edges["target"], strict=True)
    return Counter(dict(zip(pairs, edges[column], strict=True)))


def largest_gap(one, other):
    return max(abs(one[edge] - other[edge]) for edge in {*one, *other})
