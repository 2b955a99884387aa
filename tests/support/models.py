"""Models with chosen graphs and supports, for testing what is done with a result."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

from bnlearn_map.core.lazy import Lazy
from bnlearn_map.data.table import encode_table
from bnlearn_map.graphs.dag import build_dag
from bnlearn_map.model import Component, EdgeSupport, Model, StudyResult, TopStructure
from bnlearn_map.options import Options
from bnlearn_map.predictor.cpds.fitting import fit_tables
from bnlearn_map.scoring.dataset import build_dataset

SPECIAL_NAMES = [
    "<script>", "</script><img src=x onerror=alert(1)>", "<b>", "a b", "a_b", "A_B", "a  b",
    "a:b", "é", "年齢", 'say "hi"', "back\\", "\\N", "&amp;", "$x^$", "=1+1", "%5", "table",
    "defaulted", "lymph node", "line\nbreak", "a//b", "1.5", 7,
]  # fmt: skip
SPECIAL_STATES = ["(0, 5]", "[0, 5)", "-1.5", "1.5", "<5", ">5", "table", "é", "a;b", "007", "x y"]


def make_special_character_frame(rows=200):
    rng = np.random.default_rng(0)
    states = [np.roll(SPECIAL_STATES, 2 * index)[: 2 + index % 3] for index in range(24)]
    columns = [rng.choice(choices, rows) for choices in states]
    frame = pd.DataFrame(dict(zip(SPECIAL_NAMES, columns, strict=True)))
    return frame.assign(constant="same", alone=rng.choice([True, False], rows))


def make_special_character_model():
    chain = pairwise(SPECIAL_NAMES)
    skip_edges = pairwise(SPECIAL_NAMES[::2])
    edges = [*chain, *skip_edges]
    return build_model(make_special_character_frame(), [(edges, 0.8), (edges[2:], 0.2)])


def build_model(frame, graphs, undecided=(), support=None, **options):
    """`graphs` are (edges, weight). `support` maps an edge to (probability, compelled).

    By default the supports are the graphs' own shares; with one graph there is no posterior.
    """
    options = Options(**options)
    table = encode_table(frame, options)
    schema = table.schema

    def index_edges(edges):
        return [(schema.index(parent), schema.index(child)) for parent, child in edges]

    members = [
        Component(
            build_dag(index_edges(edges), len(schema.names)),
            weight,
            Lazy.from_value((-100.0 - rank, len(edges) / 2)),
        )
        for rank, (edges, weight) in enumerate(graphs)
    ]
    has_posterior = len(graphs) > 1 or support is not None
    if support is None:
        probabilities = Counter()
        for edges, weight in graphs:
            probabilities.update(dict.fromkeys(edges, weight if has_posterior else math.nan))
        support = {edge: (p, p * (edge not in undecided)) for edge, p in probabilities.items()}
    source, target = np.array(index_edges(support), np.int64).reshape(-1, 2).T
    probability, compelled = np.array(list(support.values())).reshape(-1, 2).T
    linked = probability + [support.get(edge[::-1], (0, 0))[0] for edge in support]
    rows = build_dataset(table.codes, schema.n_states, None, None)
    families = [family for member in members for family in enumerate(member.dag)]
    return Model(
        schema=schema,
        rows=len(frame),
        settings={"likelihood": "marginal", "prior": "edges", "prior_strength": 1.0, "seed": 0},
        notes=table.notes,
        components=members,
        top=[
            TopStructure(
                2 ** len(undecided),
                False,
                0.5 * weight if has_posterior else math.nan,
                frozenset(index_edges(set(undecided) & set(edges))),
            )
            for edges, weight in graphs
        ],
        edges=EdgeSupport(source, target, probability, linked, compelled),
        log_evidence=-99.0 if has_posterior else None,
        diagnostics={
            "search": "exact",
            "proven": True,
            "posterior": "exact" if has_posterior else "none",
            "top_mass": 0.5 if has_posterior else math.nan,
            "chains": 0,
            "chains_restarted": 0,
            "disagreement": math.nan,
            "timed_out": False,
            "warnings": [],
        },
        tables=Lazy(lambda: fit_tables(rows, families, None)),
        log_normaliser=Lazy(lambda: 1.5),
    )


def make_binary_frame(names="abcd", rows=60):
    rng = np.random.default_rng(1)
    return pd.DataFrame({name: rng.choice(["no", "yes"], rows) for name in names})


def make_study_result():
    def make_table(rows):
        strength = np.array([0, 0.25, 0.5, 1, 2, 4, 8] * 2)
        train = -10 - np.log1p(strength)
        heldout = train - 600 / rows / (1 + 8 * strength)
        return pd.DataFrame(
            {
                "likelihood": ["max"] * 7 + ["marginal"] * 7,
                "strength": strength,
                "train_map": train,
                "heldout_map": heldout,
                "heldout_map_se": 0.1,
                "heldout_average": heldout + 0.2,
                "heldout_average_se": 0.1,
                "edges": 40 / (1 + strength),
                "parameters": 200 / (1 + strength),
                "log_loss": -heldout / 25,
                "accuracy": np.nan,
                "shd": 10 + abs(strength - 1),
                "rows": rows,
            }
        )

    return StudyResult(
        table=make_table(300),
        sizes=pd.concat([make_table(75), make_table(150), make_table(300)], ignore_index=True),
        best={"likelihood": "marginal", "prior_strength": 0.5},
        summary="Use <b>0.5</b>.",
        settings={"effort": 0.25},
    )
