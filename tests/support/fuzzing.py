"""Loading saved models that are damaged but have a valid checksum."""

import copy
import random
from contextlib import suppress

import bnlearn_map as bm
from bnlearn_map.formats.saved import encode_with_checksum

_INVALID_VALUES = [None, True, -1, 0, 1, 3, 70_000, 10**30, 0.5, 1e308, "", "x", [], [[]], [9], {}]


def walk_json(data):
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        yield data, key
        yield from walk_json(data[key])


def load_damaged_models(content, path, attempt_count, select_part):
    """Those that load, each with one value changed or deleted in `select_part(model, rng)`."""
    rng, models = random.Random(0), []
    for _ in range(attempt_count):
        changed = copy.deepcopy({key: part for key, part in content.items() if key != "checksum"})
        container, key = rng.choice(list(walk_json(select_part(changed["model"], rng))))
        if rng.random() < 0.2:
            del container[key]
        else:
            container[key] = rng.choice(_INVALID_VALUES)
        path.write_bytes(encode_with_checksum(changed))
        with suppress(bm.InputError):
            models.append(bm.load(path))
    assert 0 < len(models) < 0.67 * attempt_count
    return models
