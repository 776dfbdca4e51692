"""The value network on disk: an `.npz` of float32 arrays, with a JSON note of what it is and what made it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.archives import open_archive, pack_archive
from solitaire_agents.description import Description
from solitaire_agents.kit import Kit, NetworkVersion, kit_of
from solitaire_agents.value.network import WIDTHS, Network, new_network
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant, find_variant, read_variant

VERSION = 2
MAX_BYTES = 64 * 2**20


class ValueModel(NamedTuple):
    network: Network
    trained_for: Variant
    exact_endgame: bool
    made_by: dict[str, Any]
    network_version: int
    """Its row in the kit's table."""
    version: int | None = None
    """Of a kit's own weights."""

    @property
    def row(self) -> NetworkVersion:
        return kit_of(self.trained_for.game).network_versions[self.network_version]

    @property
    def knows_all_rules(self) -> bool:
        settings = self.made_by.get("settings")
        return isinstance(settings, dict) and settings.get("across_rules") is True


def _stored_arrays(network: Network) -> dict[str, Any]:
    """Views of each layer's weights and of its bias, by their names in the file."""
    views = {name: layer[:, 0] if name == "last" else layer for name, layer in network._asdict().items()}
    return {name: view[:-1] for name, view in views.items()} | {f"{name}_bias": views[name][-1, ...] for name in views}


def pack_model(model: ValueModel, **extras: Any) -> bytes:
    about = {**model.trained_for.stored(), "exact_endgame": model.exact_endgame, **model.made_by}
    if kit_of(model.trained_for.game).networks:  # Another kit may add sizes, which would renumber its rows.
        about["network_version"] = model.network_version
    return pack_archive("value", VERSION, about, **_stored_arrays(model.network), **extras)


def load_model(path: Path) -> ValueModel:
    with open_archive(path, "value", VERSION, MAX_BYTES) as (about, arrays):
        variant, (inputs, width) = read_variant(about), arrays["first"].shape
        # A file that names no row has the newest of its size.
        rows = [place for place, row in enumerate(kit_of(variant.game).network_versions) if row.features.size == inputs]
        if not rows or about.get("network_version", rows[-1]) not in rows or width not in WIDTHS:
            raise InputError("its first layer has the wrong shape")
        network = new_network(inputs, width)
        for name, view in _stored_arrays(network).items():
            layer = arrays[name]
            if layer.shape != view.shape or not np.isfinite(layer).all():
                raise InputError(f"its layer {name!r} has the wrong shape or is not finite")
            view[...] = layer
    return ValueModel(
        network, variant, about.get("exact_endgame") is True, about, about.get("network_version", rows[-1])
    )


def shipped_versions(kit: Kit) -> dict[int, Path]:
    """The folders of a kit's networks, by version. A kit with one version may keep them in `weights` itself."""
    files = [*kit.weights.glob("*.npz"), *kit.weights.glob("v[0-9]*/*.npz")] if kit.weights else []
    folders = {file.parent for file in files}
    return dict(sorted((0 if folder == kit.weights else int(folder.name[1:]), folder) for folder in folders))


def shipped_model(variant: Variant, version: int | None = None) -> ValueModel:
    """The kit's own network, by default the newest: the one for the id whose rules are nearest to these."""
    kit = kit_of(variant.game)
    folders = kit.need(shipped_versions(kit) or None, "trained value network")
    version = max(folders) if version is None else version
    if version not in folders:
        raise InputError(f"{kit.game.name}'s networks have the versions {list(folders)}, and not {version}.")

    def distance(file: Path) -> tuple[int, bool]:
        other = find_variant(file.stem).options
        return sum(other[name] != value for name, value in variant.options.items()), file.stem != variant.env_id

    return load_model(min(sorted(folders[version].glob("*.npz")), key=distance))._replace(version=version)


def find_model(description: Description, variant: Variant) -> ValueModel:
    if description.file is None:
        return shipped_model(variant, description.version)
    if not Path(description.file).is_file():
        raise InputError(f"There is no model file {description.file}.")
    model = load_model(Path(description.file))
    if not model.trained_for.game.has_rules_of(variant.game):
        raise InputError(
            f"{description.file} is a model for {model.trained_for.env_id}, another game than {variant.env_id}."
        )
    return model
