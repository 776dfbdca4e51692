"""The value network on disk: an `.npz` of float32 arrays, with a JSON note of what it is and what made it."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_agents.value.network import Network, new_network
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant, find_variant, read_variant

FORMAT, VERSION = "solitaire-gym-value", 1
MAX_BYTES = 64 * 2**20


class ValueModel(NamedTuple):
    network: Network
    trained_for: Variant
    made_by: dict[str, Any]


def _stored_arrays(network: Network) -> dict[str, Any]:
    """Views of each layer's weights and of its bias, by their names in the file."""
    views = {name: layer[:, 0] if name == "last" else layer for name, layer in network._asdict().items()}
    return {name: view[:-1] for name, view in views.items()} | {f"{name}_bias": views[name][-1, ...] for name in views}


def pack_model(model: ValueModel, **extras: Any) -> bytes:
    about = {"format": FORMAT, "version": VERSION, **model.trained_for.stored(), **model.made_by}
    layers: dict[str, Any] = _stored_arrays(model.network)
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
            variant = read_variant(about)
            kit = kit_of(variant.game)
            network = new_network(kit.need(kit.features, "value network").size, 256)
            for name, view in _stored_arrays(network).items():
                layer = arrays[name]
                if layer.shape != view.shape or not np.isfinite(layer).all():
                    raise InputError(f"its layer {name!r} has the wrong shape or is not finite")
                view[...] = layer
    except InputError as error:
        raise InputError(f"Cannot use {path} as a value model: {error}.") from error
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        raise InputError(f"Cannot read {path}: it is cut off, damaged or not a value model ({error}).") from error
    return ValueModel(network, variant, about)


def shipped_model(variant: Variant) -> ValueModel:
    """The kit's own weights for the id whose rules are nearest to these."""
    kit = kit_of(variant.game)
    files = sorted(kit.weights.glob("*.npz")) if kit.weights else []

    def distance(file: Path) -> tuple[int, bool]:
        other = find_variant(file.stem).options
        return sum(other[name] != value for name, value in variant.options.items()), file.stem != variant.env_id

    return load_model(kit.need(min(files, key=distance, default=None), "trained value network"))
