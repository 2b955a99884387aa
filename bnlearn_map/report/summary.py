"""The model summary for both the terminal and the report, as plain data and sentences."""

import math
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from bnlearn_map.formats.json_text import to_json_value
from bnlearn_map.formats.labelled import (
    Score,
    build_edge_frame,
    build_top_frame,
    get_column_names,
    name_edges,
)
from bnlearn_map.formats.links import (
    DEFAULT_THRESHOLD,
    Link,
    get_structure_links,
    list_links,
    rank_links,
)
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.model import Model


class LinkRow(NamedTuple):
    """A line of the table of links, as text."""

    link: str
    strength: str
    support: str
    direction: str


LINK_HEADINGS = LinkRow("Link", "Strength", "Support", "Arrow certainty")


class TopRow(NamedTuple):
    """A line of the table of top structures, as text."""

    rank: str
    probability: str
    weight: str
    dags: str
    log_likelihood: str
    log_prior: str
    differences: str


def format_percent(fraction: float) -> str:
    """NaN, a probability that was not computed, is a dash."""
    if math.isnan(fraction):
        return "–"
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def format_strength(link: Link) -> str:
    """With the link's sign in front, if it has one."""
    return f"{('', '+', '−')[link.sign]}{link.strength:.2f}"


def format_number(number: float) -> str:
    """Four significant digits, and no exponent for an ordinary large number."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:z.4g}"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten_text(text: str, max_length: int) -> str:
    """The middle is cut, since long names often differ only at the end."""
    half = (max_length - 1) // 2
    return text if len(text) <= max_length else f"{text[:half]}…{text[-half:]}"


def format_link(link: Link, names: Sequence[Hashable]) -> str:
    return f"{names[link.source]} {'→' if link.decided else '—'} {names[link.target]}"


def build_link_row(link: Link, names: Sequence[Hashable]) -> LinkRow:
    direction = "decided" if math.isnan(link.compelled) else format_percent(link.compelled)
    return LinkRow(
        format_link(link, names),
        format_strength(link),
        format_percent(link.support),
        direction if link.decided else "undecided",
    )


def build_link_rows(model: Model, min_support: float = 0.0) -> list[LinkRow]:
    """The links with this much support, strongest first."""
    return [build_link_row(link, model.schema.names) for link in rank_links(model, min_support)]


def describe_differences(model: Model, position: int) -> list[str]:
    """How a top structure differs from the best: links added (+), dropped (−) and reversed (~)."""
    names = model.schema.names
    best, other = get_structure_links(model), get_structure_links(model, position)
    changed = [
        link
        for pair, link in other.items()
        if pair in best and (link.source, link.decided) != (best[pair].source, best[pair].decided)
    ]
    return [
        *(f"+ {format_link(link, names)}" for pair, link in other.items() if pair not in best),
        *(f"− {format_link(link, names)}" for pair, link in best.items() if pair not in other),
        *(f"~ {format_link(link, names)}" for link in changed),
    ]


def build_top_rows(model: Model, max_rows: int, max_differences: int = 3) -> list[TopRow]:
    """The first `max_rows` top structures. This computes the prior's normaliser."""
    rows = []
    for position, structure in enumerate(model.top[:max_rows]):
        member = model.components[position]
        changes = describe_differences(model, position)
        if len(changes) > max_differences:
            changes[max_differences:] = [f"{len(changes) - max_differences} more"]
        dags = f"{structure.dags:,}" if structure.dags < 10**9 else f"{Decimal(structure.dags):.1e}"
        rows.append(
            TopRow(
                rank=str(position + 1),
                probability=format_percent(structure.probability),
                weight=format_percent(member.weight),
                dags=f"about {dags}" if structure.dags_estimated else dags,
                log_likelihood=f"{member.log_likelihood:.1f}",
                log_prior=f"{Score(model, member).log_prior:.1f}",
                differences=", ".join(changes),
            )
        )
    return rows


def format_size(model: Model) -> str:
    """Such as "891 rows, 8 of 12 columns"."""
    used, given = int((model.schema.lags == 0).sum()), model.schema.n_source_columns
    part = f"{used:,} of " if used < given else ""
    rows = f"{format_count(model.rows, 'row')}, " if model.rows else ""
    return f"{rows}{part}{format_count(given, 'column')}"


def describe_top_mass(model: Model) -> str:
    """How much of the posterior the top structures hold, and what represents the rest."""
    mass, top_count = model.diagnostics["top_mass"], len(model.top)
    if model.diagnostics["posterior"] == "none" or math.isnan(mass):
        return "No posterior was computed, so the support of each link is not known."
    subject = "The best structure holds" if top_count == 1 else f"The top {top_count:,} hold"
    fraction = "under 1%" if mass < 0.005 else format_percent(mass)
    if model.diagnostics["posterior"] == "exact":
        clause = f"{subject} {fraction} of the posterior (exact)"
    else:
        clause = (
            f"{subject} {'' if mass < 0.005 else 'about '}{fraction} of the posterior (estimated)"
        )
    if draws := len(model.components) - top_count:
        verb = "stands" if draws == 1 else "stand"
        return f"{clause}; {format_count(draws, 'sampled network')} {verb} for the rest."
    return f"{clause}." if mass >= 0.995 else f"{clause}; predictions leave out the rest."


def build_summary_sentences(model: Model) -> list[str]:
    """The input size, the findings and their certainty."""
    likely = list_links(model, DEFAULT_THRESHOLD)
    edges = format_count(sum(map(len, model.components[0].dag)), "edge")
    if not model.rows:
        return [f"This network of {format_size(model)} and {edges} was read from a file."]
    decided = sum(link.decided for link in likely)
    if model.diagnostics["posterior"] == "none":
        finding = f"The network has {edges}; the structure decides the direction of {decided:,}."
    elif likely:
        finding = (
            f"It finds {format_count(len(likely), 'link')} more likely than not: "
            f"{sum(link.support >= 0.95 for link in likely):,} with support of 95% or more, "
            f"and {decided:,} with a decided direction."
        )
    else:
        finding = "No link is more likely than not."
    verb = "fitted to" if model.diagnostics["search"] == "given" else "learned from"
    return [
        f"This model was {verb} {format_size(model).replace(', ', ' and ')}.",
        explain_empty_graph(model) or finding,
        describe_top_mass(model),
    ]


def explain_empty_graph(model: Model) -> str | None:
    """Why the best network has no edges; None if it has some."""
    if any(model.components[0].dag):
        return None
    settings = model.settings
    if model.diagnostics["search"] == "given":
        reason = "none was given"
    elif (model.schema.n_states > 1).sum() < 2:
        reason = "an edge needs two columns that vary"
    elif settings.get("max_parents") == 0:
        reason = "no column is allowed a parent"
    elif model.diagnostics["timed_out"]:
        reason = "the time limit came before any was found"
    else:
        edge = "edge that the knowledge allows" if settings.get("knowledge") else "edge"
        weaker = settings.get("prior") != "uniform" and settings.get("prior_strength") != 0
        reason = (
            f"on {format_count(model.rows, 'row')}, no {edge} improves the fit by more than it "
            f"costs. More rows{' or a lower prior strength' if weaker else ''} may show weak links"
        )
    return f"The best network has no edges: {reason}."


def encode_summary(model: Model) -> dict[str, Any]:
    """The result as strict JSON data, with null for a probability that was not computed."""
    best = model.components[0]
    return dict(
        to_json_value(
            {
                "columns": get_column_names(model),
                "rows": model.rows,
                "notes": [note.text for note in model.notes],
                "settings": model.settings,
                "map": {
                    "edges": name_edges(model, list_edges(best.dag)),
                    "score": Score(model, best).to_dict(),
                },
                "top": build_top_frame(model),
                "edges": build_edge_frame(model),
                "log_evidence": model.log_evidence,
                "diagnostics": model.diagnostics,
            }
        )
    )
