"""From a path or standard input to an uncompressed regular file of a known format."""

import bz2
import gzip
import lzma
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal, NamedTuple

import pyarrow as pa

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.limits import check_expansion

BLOCK_BYTES = 2 << 20

_BZIP2_MAGIC = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))
_READ_ERRORS = (
    OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError,
    pa.ArrowException,
)  # fmt: skip


class Source(NamedTuple):
    name: str
    kind: Literal["text", "workbook", "parquet"]
    path: Path


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Identify a file by its content; "-" is standard input.

    Pipes and compressed files are copied to a temporary file, which can be read twice.
    """
    name = "standard input" if path == "-" else os.fsdecode(path)
    if "\0" in name or (path == "-" and sys.stdin is None):
        raise InputError(f"Cannot read {name!r}.")
    try:
        with ExitStack() as stack:
            yield _identify_source(name, path == "-", stack)
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}.") from error


def read_blocks(stream: IO[Any] | gzip.GzipFile) -> Iterator[Any]:
    while block := stream.read(BLOCK_BYTES):
        yield block


def _identify_source(name: str, is_stdin: bool, stack: ExitStack) -> Source:
    def write_temporary_file(blocks: Iterable[bytes], packed_size: int | None = None) -> Path:
        copy = Path(stack.enter_context(TemporaryDirectory())) / "table"
        with copy.open("wb") as file:
            for block in blocks:
                file.write(block)
                check_expansion(packed_size or file.tell(), file.tell(), name)
        return copy

    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on ~typo)
    if is_stdin or not path.is_file():
        pipe = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
        path = write_temporary_file(read_blocks(pipe))
    packed_size = path.stat().st_size
    for _ in range(3):  # at most a compressed archive of one file
        file = stack.enter_context(path.open("rb"))
        magic = file.peek(512)
        if magic.startswith((b"PAR1\x15", b"PAR1\0", b"\xd0\xcf\x11\xe0")):
            return Source(name, "parquet" if magic.startswith(b"PAR1") else "workbook", path)
        if magic.startswith(b"PK\x03\x04"):
            member = _open_zip_member(file, packed_size, name)
            if member is None:
                return Source(name, "workbook", path)
            blocks = read_blocks(member)
        elif magic[257:263] in (b"ustar\0", b"ustar "):
            archive = stack.enter_context(tarfile.TarFile(fileobj=file))
            member_name = _select_member([m.name for m in archive if m.isfile()], name)
            blocks = read_blocks(archive.extractfile(member_name))  # type: ignore[arg-type]
        elif magic.startswith(b"\x1f\x8b"):
            blocks = read_blocks(gzip.GzipFile(fileobj=file))
        elif magic.startswith(b"\x28\xb5\x2f\xfd"):
            blocks = read_blocks(pa.CompressedInputStream(file, "zstd"))
        elif magic.startswith((b"\xfd7zXZ\0", *_BZIP2_MAGIC)):
            blocks = _decompress_streams(file.read())
        else:
            return Source(name, "text", path)
        path = write_temporary_file(blocks, packed_size)
    raise InputError(f"{name} holds nested archives. Unpack it first.")


def _decompress_streams(data: bytes) -> Iterator[bytes]:
    """Every xz or bzip2 stream. `lzma.open` and `bz2.open` stop silently at padding or damage."""
    while data := data.lstrip(b"\0"):
        decompressor = bz2.BZ2Decompressor() if data.startswith(b"BZ") else lzma.LZMADecompressor()
        yield decompressor.decompress(data, BLOCK_BYTES)
        while not decompressor.eof:
            if decompressor.needs_input:
                raise EOFError("the compressed data is truncated")
            yield decompressor.decompress(b"", BLOCK_BYTES)
        data = decompressor.unused_data


def _open_zip_member(file: IO[bytes], packed_size: int, name: str) -> IO[bytes] | None:
    """The archive's only file, or None for a workbook."""
    try:
        archive = zipfile.ZipFile(file)
        check_expansion(packed_size, sum(member.file_size for member in archive.filelist), name)
        if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            return None
        return archive.open(_select_member(archive.namelist(), name))
    except (RuntimeError, UnicodeError) as error:  # a password, or an unknown compression method
        raise InputError(f"Cannot unpack {name}: {error}.") from error


def _select_member(names: list[str], archive_name: str) -> str:
    names = [
        name
        for name in names
        if not (name.endswith(("/", ".DS_Store")) or "__MACOSX" in name or "/._" in f"/{name}")
    ]
    if len(names) != 1:
        raise InputError(f"{archive_name} holds {len(names)} files. Unpack the one to read.")
    return names[0]
