"""The parameters of a query on incomplete rows, and its output arrays."""

from bnlearn_map.core.arrays import Codes, Floats, Ints, UInt32s
from bnlearn_map.jit.structs import struct

AVERAGE, DRAW_MISSING, DRAW_TABLES = range(3)
"""The modes: average over all networks; or, in one network, draw the missing variables that
are not barren, or answer under tables drawn from their posterior."""


@struct
class Task:
    """The query parameters that all rows share."""

    mode: int
    n_states: Ints
    networks: UInt32s
    """(networks, columns): each network's families in topological order."""
    query_offsets: Ints
    """The offset of a column's distribution in an answer, or -1 if it is not queried."""
    max_cells: int
    """A component whose cliques need more is sampled."""
    particles: Ints
    """The particle count: for each network when averaging, else one number."""
    seed: int


@struct
class Block:
    """Some rows. The fields from `imputed` on are written."""

    codes: Codes
    positions: Ints
    """With the seed, these fix the rows' draws."""
    network_indices: Ints
    """The network of each row, unless averaging."""
    imputed: Codes
    """The rows with their missing values drawn; an input under DRAW_TABLES."""
    logs: Floats
    """(networks, rows): log weights, to which averaging adds the components' logs."""
    answers: Floats
    """(rows, queried states): the queried variables' distributions."""
    variances: Floats
    """One over a row's effective number of particles; 0 if it is exact."""
