"""The types and ranges of a saved model's JSON. Field names are the keys of the file."""

from sys import float_info
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

TOLERANCE = 1e-6
"""The rounding error allowed in a probability."""

Index: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Finite: TypeAlias = Annotated[float, Meta(ge=-float_info.max, le=float_info.max)]
Probability: TypeAlias = Annotated[float, Meta(ge=-TOLERANCE, le=1 + TOLERANCE)]


class SavedNetwork(Struct):
    cpds: list[Index]
    """Indices in the model's tables, followed by its regressions."""
    weight: Annotated[float, Meta(ge=0)]
    log_likelihood: Finite
    penalty: Finite


class SavedStructure(Struct):
    dags: Annotated[str, Meta(pattern="^[1-9][0-9]*$")]
    dags_estimated: bool
    probability: Probability | None
    undecided: frozenset[tuple[Index, Index]]


class SavedEdges(Struct):
    source: list[Index]
    target: list[Index]
    probability: list[Probability | None]
    linked: list[Probability | None]
    compelled: list[Probability | None]


class SavedNote(Struct):
    column: Any
    kind: str
    text: str
    brief: str
    option_name: str | None


class SavedStudy(Struct):
    table: list[dict[str, Any]]
    sizes: list[dict[str, Any]] | None
    best: dict[str, Any]
    summary: str
    settings: dict[str, Any]


class SavedModel(Struct):
    """`Schema` and the CPDs' decoders validate their own JSON."""

    schema: dict[str, Any]
    rows: Index
    settings: dict[str, Any]
    notes: list[SavedNote]
    tables: list[dict[str, Any]]
    features: dict[str, Any] | None
    regressions: list[dict[str, Any]]
    networks: list[SavedNetwork]
    top: list[SavedStructure]
    edges: SavedEdges
    log_evidence: Finite | None
    log_normaliser: Finite | None
    diagnostics: dict[str, Any]
    study: SavedStudy | None
