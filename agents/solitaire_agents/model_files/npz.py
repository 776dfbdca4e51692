"""The value network on disk: an `.npz` of float32 arrays, with a JSON note of what it is and what made it."""

from pathlib import Path

import numpy as np

from solitaire_agents.kit import Kit, kit_of
from solitaire_agents.model_files.archives import open_archive, pack_archive
from solitaire_agents.model_files.migrations import upgrade_model
from solitaire_agents.value.network import WIDTHS, Network, ValueModel, new_network
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant, read_variant
from solitaire_core.types import Json

VERSION = 2
MAX_BYTES = 64 * 2**20


def _stored_arrays(network: Network) -> Json:
    """Views of each layer's weights and of its bias, by their names in the file."""
    views = {name: layer[:, 0] if name == "last" else layer for name, layer in network._asdict().items()}
    return {name: view[:-1] for name, view in views.items()} | {f"{name}_bias": views[name][-1, ...] for name in views}


def pack_model(model: ValueModel) -> bytes:
    about = {**model.made_by, **model.trained_for.stored(), "exact_endgame": model.exact_endgame, "version": VERSION}
    return pack_archive("value", VERSION, about, **_stored_arrays(model.network))


def load_model(path: Path, content: bytes | None = None) -> ValueModel:
    with open_archive(path, "value", VERSION, MAX_BYTES, content) as (about, arrays):
        variant = read_variant(about)
        inputs, width = arrays["first"].shape
        if inputs > kit_of(variant.game).network_features.size or width not in WIDTHS:
            raise InputError("its first layer has the wrong shape")
        network = new_network(inputs, width)
        for name, view in _stored_arrays(network).items():
            layer = arrays[name]
            if layer.shape != view.shape or not np.isfinite(layer).all():
                raise InputError(f"its layer {name!r} has the wrong shape or is not finite")
            view[...] = layer
    return upgrade_model(network, variant, about.get("exact_endgame") is True, about)


def shipped_versions(kit: Kit) -> dict[int, Path]:
    """The folders of a kit's networks, by version. A kit with one version may keep them in `weights` itself."""
    files = [*kit.weights.glob("*.npz"), *kit.weights.glob("v[0-9]*/*.npz")] if kit.weights else []
    folders = {file.parent for file in files}
    return dict(sorted((0 if folder == kit.weights else int(folder.name[1:]), folder) for folder in folders))


def shipped_model(variant: Variant, version: int | None = None) -> ValueModel:
    """The kit's own network, by default the newest: the one named for this id, or else the game's first."""
    kit = kit_of(variant.game)
    folders = kit.need(shipped_versions(kit) or None, "trained value network")
    version = max(folders) if version is None else version
    if version not in folders:
        raise InputError(
            f"{kit.game.name} ships no network of version {version}. Use value or search, which have version "
            f"{max(folders)}, or give an older network's .npz file. CHANGELOG.md says where to find ours."
        )
    file = min(folders[version].glob("*.npz"), key=lambda each: (each.stem != variant.env_id, each.stem))
    return load_model(file)._replace(version=version)
