"""Checking where output goes, and writing it so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from bnlearn_map.core.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

PICTURE_EXTENSIONS = (".svg", ".png")
STUDY_EXTENSIONS = (".json", ".html", *PICTURE_EXTENSIONS, ".csv")
MODEL_EXTENSIONS = (*STUDY_EXTENSIONS, ".dot", ".graphml", ".bif", ".xmlbif", ".bifxml", ".net")


def to_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"Expected the path of a file, not {path!r}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for an unknown user)


def check_output(path: FilePath, extensions: Sequence[str] = MODEL_EXTENSIONS) -> str:
    """The extension of `path` in lower case. Rejects a path that could not be written."""
    extension = to_path(path).suffix.lower()
    if extension not in extensions:
        raise InputError(f"Cannot write {path}: the name must end in {', '.join(extensions)}.")
    _resolve_writable_path(path)
    return extension


def write_atomically(path: FilePath, content: bytes) -> None:
    """Replace `path` in one step: it holds either what it held before or all of `content`."""
    target = _resolve_writable_path(path)
    temporary_path = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _resolve_writable_path(path: FilePath) -> Path:
    """The resolved path, so that a symbolic link is written through."""
    target = Path(os.path.realpath(to_path(path)))
    try:
        reason = _find_write_error(target)
    except OSError as error:
        reason = error.strerror
    if reason:
        raise InputError(f"Cannot write {path}: {reason}.")
    return target


def _find_write_error(target: Path) -> str | None:
    if not target.parent.is_dir():
        return "its directory does not exist"
    if not os.access(target.parent, os.W_OK):
        return "its directory is read-only"
    if target.exists() and not target.is_file():
        return "it is not a regular file"
    if target.exists() and not os.access(target, os.W_OK):
        return "it is read-only"
    return None
