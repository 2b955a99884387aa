"""Upgrading the `model` member of files in older format versions."""

from typing import Any


def migrate_model(model: Any, version: int) -> Any:
    """The model in the current version."""
    return _migrate_version_1(model) if version == 1 else model


def _migrate_version_1(model: dict[str, Any]) -> dict[str, Any]:
    """Every CPD was a table, and a note named its option in its text only."""
    networks = [
        {"cpds" if key == "tables" else key: value for key, value in network.items()}
        for network in model["networks"]
    ]
    notes = [
        note | {"option_name": "categorical" if "--categorical" in note["text"] else None}
        for note in model["notes"]
    ]
    study = model["study"]
    return model | {
        "networks": networks,
        "notes": notes,
        "features": None,
        "regressions": [],
        "settings": {"cpd": "table"} | model["settings"],
        "study": study and study | {"settings": {"cpd": "table"} | study["settings"]},
    }
