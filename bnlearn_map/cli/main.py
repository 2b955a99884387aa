"""The entry point, and the exit status for each outcome."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from bnlearn_map.cli.terminal import print_message
from bnlearn_map.core.errors import InputError

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `learn-structure`, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        _run_with_warnings(sys.argv[1:] if arguments is None else arguments)
    except InputError as error:
        print_message(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        print_message("Interrupted.")
        return INTERRUPTED
    except MemoryError:
        print_message("error: Out of memory.")
        return FAILED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        print_message(f"error: {error}")
        _discard_output()
        return FAILED
    return 0


def _run_with_warnings(arguments: Sequence[str]) -> None:
    from bnlearn_map.cli.commands import (
        run_command,
    )  # here, so that Ctrl-C is caught while it loads

    reported: set[str] = set()

    def warn_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in reported:
            reported.add(str(message))
            print_message(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = warn_once
        run_command(arguments)
    sys.stdout.flush()


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
