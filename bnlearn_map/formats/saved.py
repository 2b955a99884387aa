"""The saved file: a model's JSON inside an envelope with a version and a checksum."""

import hashlib
import json
from typing import Any, Literal, TypeAlias

import msgspec

from bnlearn_map import __version__
from bnlearn_map.core.checks import check_condition
from bnlearn_map.core.errors import InputError
from bnlearn_map.formats.files import FilePath, to_path
from bnlearn_map.formats.json_text import format_compact_json
from bnlearn_map.formats.migration import migrate_model
from bnlearn_map.formats.model_json import decode_model, encode_model
from bnlearn_map.model import Model

Kind: TypeAlias = Literal["network", "posterior"]

FORMAT = "bnlearn_map"
VERSION = 2
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def encode_saved_model(model: Model, kind: Kind) -> bytes:
    envelope = {"format": FORMAT, "version": VERSION, "written_by": __version__, "kind": kind}
    return encode_with_checksum(envelope | {"model": encode_model(model)})


def encode_with_checksum(content: dict[str, Any]) -> bytes:
    """`content` as JSON, with its checksum as the last member."""
    text = format_compact_json(content)
    return f'{text[:-1]},"checksum":"{_compute_checksum(text)}"}}\n'.encode()


def read_saved(path: FilePath) -> tuple[Model, Kind]:
    content = _read_envelope(path)
    try:
        is_intact = content.pop("checksum", None) == _compute_checksum(format_compact_json(content))
        check_condition(is_intact, "it has been changed since it was saved, as its checksum shows")
        model = decode_model(migrate_model(content.get("model"), content["version"]))
        kind = msgspec.convert(content.get("kind"), Kind)
        check_condition(
            kind == "posterior" or len(model.components) == 1, "a network has several components"
        )
    except (msgspec.ValidationError, *_MALFORMED) as error:
        reason = str(error.args[0] if error.args else error).rstrip(".")
        raise InputError(f"{path} is damaged: {reason}.") from error
    return model, kind


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _read_envelope(path: FilePath) -> dict[str, Any]:
    try:
        with to_path(path).open("rb") as file:
            start = file.read(256)
            # A table given by mistake may be huge, so it is rejected without being read.
            content = start + file.read() if f'"{FORMAT}"'.encode() in start else b"null"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        envelope = json.loads(content)
    except _MALFORMED as error:
        raise InputError(f"{path} is damaged: it is truncated or is not valid JSON.") from error
    if not isinstance(envelope, dict) or envelope.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved model. Saving one as .json makes such a file.")
    version = envelope.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: it names no format version.")
    if version > VERSION:
        raise InputError(
            f"{path} is in format version {version}, newer than the version {VERSION} that "
            f"bnlearn_map {__version__} reads. Upgrade bnlearn_map to load it."
        )
    return envelope
