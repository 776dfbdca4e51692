"""A policy as the content of a file, in each of its four formats, and the way back."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from solitaire_agents.model_files import npz, onnx, onnx_limits
from solitaire_agents.model_files.migrations import MigratingUnpickler
from solitaire_agents.model_files.pickles import PolicyPickler, pickle_by_value, read_header, unpickle, with_header
from solitaire_agents.model_files.stored import StoredPolicy
from solitaire_agents.model_files.trust import is_own, read_trusted, sign, unsigned
from solitaire_agents.policies.preprocessing import Preprocessing, read_preprocessing
from solitaire_core.errors import InputError, require_extra
from solitaire_core.registry import Variant, read_variant

POLICY_VERSION = 3
_MAX_BYTES = {".npz": npz.MAX_BYTES, ".onnx": onnx_limits.MAX_BYTES}  # The other two are pickles.


class ModelFile(NamedTuple):
    suffix: str
    content: bytes
    is_foreign: bool = False
    """A pickle that someone else made. Trusting it once does not make it the user's own."""

    @property
    def digest(self) -> str:
        """A signature plays no part, since each user has their own."""
        return hashlib.sha256(unsigned(self.content)).hexdigest()

    def signed(self) -> bytes:
        if self.suffix in _MAX_BYTES or self.is_foreign:
            return self.content
        return sign(unsigned(self.content))


def file_digest(path: Path) -> str | None:
    return ModelFile(path.suffix, path.read_bytes()).digest if os.path.isfile(path) else None  # noqa: PTH113


def read_model_file(path: Path) -> ModelFile:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a long text)
        raise InputError(f"There is no model file {path}.")
    suffix = path.suffix.lower()
    if suffix not in _MAX_BYTES:
        content = read_trusted(path)
        return ModelFile(suffix, content, is_foreign=not is_own(content))
    if path.stat().st_size > _MAX_BYTES[suffix]:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES[suffix] >> 20} MiB.")
    return ModelFile(suffix, path.read_bytes())


@contextmanager
def naming(file: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {file}: {str(error).removesuffix('.')}.") from error


def pack_pickle(policy: Any, variant: Variant, preprocessing: Preprocessing, modules: Iterable[str]) -> ModelFile:
    """A `.policy` file, which holds the code of the user's modules and of these."""
    pickled = pickle_by_value(policy, "The policy", PolicyPickler, modules)
    about = variant.stored() | {"preprocessing": msgspec.to_builtins(preprocessing)}
    return ModelFile(".policy", with_header("policy", POLICY_VERSION, about, pickled))


def unpack_policy(model: ModelFile, variant: Variant, to_cpu: bool = False) -> StoredPolicy:
    """The policy in any file but an `.npz`."""
    if model.suffix == ".onnx":
        network = onnx.OnnxNetwork(model.content)
        return StoredPolicy(network.policy_for(as_trained(variant, network.trained_for)), network.trained_for)
    if model.suffix == ".zip":
        require_extra("train", "A .zip model", "stable_baselines3")
        from solitaire_agents.model_files.sb3_zip import load_sb3
        from solitaire_agents.policies.sb3 import check_spaces

        policy, stored = load_sb3(model.content)
        check_spaces(policy, stored.preprocessing, as_trained(variant, stored.trained_for))
        return stored
    about, pickled = read_header(model.content, "policy", POLICY_VERSION)
    policy = unpickle(MigratingUnpickler(io.BytesIO(pickled), to_cpu=to_cpu))
    return StoredPolicy(policy, read_variant(about), read_preprocessing(about.get("preprocessing", ())))


def as_trained(variant: Variant, trained_for: Variant | None) -> Variant:
    """A model gets the observation that it was trained on."""
    if trained_for is None:
        return variant
    if not trained_for.game.has_rules_of(variant.game):
        raise InputError(f"it is a model for {trained_for.env_id}, another game than {variant.env_id}")
    return replace(variant, observation=trained_for.observation)
