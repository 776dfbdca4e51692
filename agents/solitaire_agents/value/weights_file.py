"""The value network on disk: an `.npz` of float32 arrays, with a JSON note of what it is and what made it."""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.kit import Kit, kit_of
from solitaire_agents.value.network import WIDTHS, Network, new_network
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant, find_variant, read_variant

FORMAT, VERSION = "solitaire-gym-value", 2
MAX_BYTES = 64 * 2**20
_SHIPPED_NAME = re.compile(r"value(-v([0-9]{1,4}))?")


class ValueModel(NamedTuple):
    network: Network
    trained_for: Variant
    exact_endgame: bool
    made_by: dict[str, Any]
    version: int | None = None
    """Of a kit's own network."""


def _stored_arrays(network: Network) -> dict[str, Any]:
    """Views of each layer's weights and of its bias, by their names in the file."""
    views = {name: layer[:, 0] if name == "last" else layer for name, layer in network._asdict().items()}
    return {name: view[:-1] for name, view in views.items()} | {f"{name}_bias": views[name][-1, ...] for name in views}


def pack_model(model: ValueModel, **extras: Any) -> bytes:
    about = {
        "format": FORMAT,
        "version": VERSION,
        **model.trained_for.stored(),
        "exact_endgame": model.exact_endgame,
        **model.made_by,
    }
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
            if (version := about.pop("version")) not in (1, VERSION):
                raise InputError(f"it has format version {version}, and this release reads up to {VERSION}: upgrade")
            variant = read_variant(about)
            kit = kit_of(variant.game)
            features, (inputs, width) = kit.need(kit.features, "value network"), arrays["first"].shape
            if inputs not in (features.size, *features.earlier_sizes) or width not in WIDTHS:
                raise InputError("its first layer has the wrong shape")
            network = new_network(inputs, width)
            for name, view in _stored_arrays(network).items():
                layer = arrays[name]
                if layer.shape != view.shape or not np.isfinite(layer).all():
                    raise InputError(f"its layer {name!r} has the wrong shape or is not finite")
                view[...] = layer
    except InputError as error:
        raise InputError(f"Cannot use {path} as a value model: {error}.") from error
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        raise InputError(f"Cannot read {path}: it is cut off, damaged or not a value model ({error}).") from error
    return ValueModel(network, variant, about.get("exact_endgame") is True, about)


def shipped_versions(kit: Kit) -> dict[int, Path]:
    """The folders of a kit's networks, by version. A kit with one version may keep them in `weights` itself."""
    folders = {
        file.parent
        for pattern in ("*.npz", "v[0-9]*/*.npz")
        for file in (kit.weights.glob(pattern) if kit.weights else ())
    }
    return dict(sorted((0 if folder == kit.weights else int(folder.name[1:]), folder) for folder in folders))


def shipped_model(variant: Variant, version: int | None = None) -> ValueModel:
    """The kit's own network, by default the newest, for the id whose rules are nearest to these."""
    kit = kit_of(variant.game)
    folders = kit.need(shipped_versions(kit) or None, "trained value network")
    version = max(folders) if version is None else version
    if version not in folders:
        raise InputError(f"{kit.game.name}'s networks have the versions {list(folders)}, and not {version}.")

    def distance(file: Path) -> tuple[int, bool]:
        other = find_variant(file.stem).options
        return sum(other[name] != value for name, value in variant.options.items()), file.stem != variant.env_id

    return load_model(min(sorted(folders[version].glob("*.npz")), key=distance))._replace(version=version)


def find_model(name: str, variant: Variant) -> ValueModel:
    """The network of `value`, of `value-vN`, or in a file."""
    if match := _SHIPPED_NAME.fullmatch(name):
        return shipped_model(variant, int(match[2]) if match[2] else None)
    if not Path(name).is_file():
        raise InputError(f"There is no model file {name}.")
    model = load_model(Path(name))
    if model.trained_for.game.name != variant.game.name:
        raise InputError(f"{name} is a model for {model.trained_for.env_id}, another game than {variant.env_id}.")
    return model
