"""Writing to the terminal. Users' text is never read as markup or as escape sequences."""

import re
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING

from bnlearn_map.core.progress import Progress
from bnlearn_map.data.options import format_flag, format_option
from bnlearn_map.options import Options

if TYPE_CHECKING:
    import rich.progress

PROGRESS_DELAY_SECONDS = 1.0
"""A run shorter than this shows no progress bar."""

# Control characters, line separators, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_UNWRAPPED = 1_000_000


def escape_control_characters(text: str) -> str:
    """`text` with each terminal control character escaped, as in `\\x1b`."""
    return _UNSAFE.sub(lambda result: result[0].encode("unicode_escape").decode(), text)


def replace_option_names(message: str) -> str:
    """Messages name an option for both kinds of user, as `bins= (--bins)`: keep the flag."""
    for name in ("target", *(field.name for field in fields(Options))):
        message = message.replace(format_option(name), format_flag(name))
    return message


def print_message(line: str) -> None:
    """Print a message to standard error."""
    print(escape_control_characters(replace_option_names(line)), file=sys.stderr, flush=True)


def print_lines(*lines: str) -> None:
    for line in lines:
        print(escape_control_characters(line))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = (0,)
) -> None:
    """Columns are aligned right, but for the `left` ones. Only a terminal wraps or styles them."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, padding=(0, 3, 0, 0))
    for index, title in enumerate(header):
        table.add_column(
            Text(escape_control_characters(title)),
            justify="left" if index in left else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    live = sys.stdout.isatty()
    console = Console(force_terminal=live, force_jupyter=False, width=None if live else _UNWRAPPED)
    with console.capture() as drawn:
        console.print(table)
    for line in drawn.get().splitlines():
        print(line.rstrip())


@contextmanager
def open_progress_bar() -> Iterator[Progress]:
    """A callback that draws on standard error, if that is a terminal and the run is long."""
    shown_from = time.monotonic() + PROGRESS_DELAY_SECONDS
    on_terminal = sys.stderr.isatty()
    lock = threading.Lock()
    bars: list[rich.progress.Progress] = []

    def report_progress(stage: str, fraction: float) -> None:
        if not on_terminal or time.monotonic() < shown_from:
            return
        with lock:
            if not bars:
                bars.append(stack.enter_context(_create_progress_bar()))
            bars[0].update(
                bars[0].task_ids[0],
                description=escape_control_characters(stage),
                completed=fraction,
            )

    with ExitStack() as stack:
        yield report_progress


def _create_progress_bar() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1.0)
    return bar
