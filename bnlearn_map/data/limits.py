"""Size limits on input."""

from bnlearn_map.core.errors import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 2_000_000_000
MAX_STATES = 1_000
MAX_LAGS = 400
MAX_TOTAL_WEIGHT = 10**12
MAX_CELL_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 20
MAX_SHEET_CELLS = 100_000_000
MAX_EXPANSION = 200
"""The maximum compression ratio, beyond `EXPANSION_ALLOWANCE_BYTES`."""
EXPANSION_ALLOWANCE_BYTES = 64 << 20


def check_size(rows: int, columns: int, where: str) -> None:
    for size, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise InputError(f"{where} has more than {limit:,} {unit}, which is the limit.")


def check_expansion(packed: int, unpacked: int, where: str) -> None:
    if unpacked > EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION * packed:
        raise InputError(
            f"{where} unpacks to over {MAX_EXPANSION} times its size, like a decompression bomb. "
            "If you trust it, unpack it to a plain CSV file first."
        )
