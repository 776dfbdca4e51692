"""The value network on disk: an `.npz` of float32 arrays, with a JSON note of what it is and what made it."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.games import module_for
from solitaire_agents.network import one_record, weights_dtype
from solitaire_core.errors import InputError
from solitaire_core.jit import Array
from solitaire_core.registry import Rules, find_rules

FORMAT, VERSION = "solitaire-gym-value", 1
MAX_BYTES = 64 * 2**20
SHIPPED = Path(__file__).parent / "weights"


class ValueModel(NamedTuple):
    weights: Array
    trained_for: Rules
    made_by: dict[str, Any]


def pack_model(model: ValueModel, **extras: Any) -> bytes:
    rules = model.trained_for
    about = {
        "format": FORMAT,
        "version": VERSION,
        "env": rules.env_id,
        "options": rules.options,
        **model.made_by,
    }
    layers: dict[str, Any] = {name: model.weights[name][0] for name in model.weights.dtype.names or ()}
    buffer = io.BytesIO()
    np.savez(buffer, about=np.array(json.dumps(about)), **(layers | extras))
    return buffer.getvalue()


def load_model(path: Path) -> ValueModel:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_BYTES >> 20} MiB")
        with np.load(path, allow_pickle=False) as arrays:
            about = json.loads(str(arrays["about"]))
            if about.pop("format") != FORMAT:
                raise InputError("it is some other kind of file")
            if (version := about.pop("version")) != VERSION:
                raise InputError(f"it has format version {version}, and this release reads {VERSION}: upgrade")
            # A model may come from anyone, so it does not get to name a package to import.
            rules = find_rules(about.pop("env").rpartition(":")[2], about.pop("options"))
            weights = one_record(weights_dtype(module_for(rules, "features").LOOKAHEAD.num_features))
            for name in weights.dtype.names or ():
                layer = arrays[name]
                if layer.shape != weights[name][0].shape or not np.isfinite(layer).all():
                    raise InputError(f"its layer {name!r} has the wrong shape or is not finite")
                weights[name] = layer
    except InputError as error:
        raise InputError(f"Cannot use {path} as a value model: {error}.") from error
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        raise InputError(f"Cannot read {path}: it is cut off, damaged or not a value model ({error}).") from error
    return ValueModel(weights, rules, about)


def shipped_model(rules: Rules) -> ValueModel:
    """Our own weights for the id whose rules are nearest to these."""
    module_for(rules, "features")
    candidates = [find_rules(path.stem) for path in sorted(SHIPPED.glob("*.npz"))]

    def distance(other: Rules) -> tuple[int, bool]:
        return sum(other.options[name] != value for name, value in rules.options.items()), other.env_id != rules.env_id

    nearest = min((each for each in candidates if each.package == rules.package), key=distance)
    return load_model(SHIPPED / f"{nearest.env_id}.npz")
