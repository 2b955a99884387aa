"""Checks that no output, a file or standard output, overwrites an input."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TextIO

from bnlearn_map.core.errors import InputError
from bnlearn_map.formats.files import check_output, to_path


def check_outputs(
    inputs: Iterable[str | None], outputs: Iterable[str] = (), extensions: Sequence[str] = ()
) -> None:
    """Run before any work. Files are compared by inode, which also detects links."""
    sources = {
        _get_file_identity(sys.stdin if name == "-" else name): name for name in inputs if name
    }
    sources.pop(None, None)
    if source := sources.get(_get_file_identity(sys.stdout)):
        raise InputError(f"Standard output goes to the input {source}. Send it to another file.")
    for output in outputs:
        if _get_file_identity(output) in sources:
            raise InputError(f"Cannot write {output}: it is an input. Choose another name.")
        check_output(output, extensions)


def _get_file_identity(file: str | TextIO) -> tuple[int, int] | None:
    """None for all but a regular file that exists."""
    with suppress(OSError, ValueError):
        status = to_path(file).stat() if isinstance(file, str) else os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
