"""A policy as the content of a file, in each of its four formats, and the way back."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_agents.loading import onnx_files
from solitaire_agents.loading.description import describe
from solitaire_agents.loading.migrations import FirstUnpickler
from solitaire_agents.loading.networks import is_scoring_module
from solitaire_agents.loading.pickles import (
    CpuPickler,
    PolicyPickler,
    Unpickler,
    pickle_by_value,
    read_header,
    unpickle,
    with_header,
)
from solitaire_agents.loading.policies import is_sb3_model, make_policy
from solitaire_agents.loading.trust import read_trusted, sign, unsigned
from solitaire_agents.loading.users_code import import_target
from solitaire_agents.value import weights_file
from solitaire_agents.value.agent import ValueAgent
from solitaire_core.errors import InputError, require_extra
from solitaire_core.registry import Variant, read_variant
from solitaire_core.types import Json

POLICY_VERSION = 2
_MAX_BYTES = {".npz": weights_file.MAX_BYTES, ".onnx": onnx_files.MAX_BYTES}  # The other two are pickles.


class ModelFile(NamedTuple):
    suffix: str
    content: bytes

    @property
    def digest(self) -> str:
        """A signature plays no part, since each user has their own."""
        return hashlib.sha256(unsigned(self.content)).hexdigest()

    def signed(self) -> bytes:
        return self.content if self.suffix in _MAX_BYTES else sign(unsigned(self.content))


def file_digest(path: Path) -> str | None:
    return ModelFile(path.suffix, path.read_bytes()).digest if os.path.isfile(path) else None  # noqa: PTH113


def read_model_file(path: Path) -> ModelFile:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a long text)
        raise InputError(f"There is no model file {path}.")
    suffix = path.suffix.lower()
    if suffix not in _MAX_BYTES:
        return ModelFile(suffix, read_trusted(path))
    if path.stat().st_size > _MAX_BYTES[suffix]:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES[suffix] >> 20} MiB.")
    return ModelFile(suffix, path.read_bytes())


@contextmanager
def naming(file: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {file}: {str(error).removesuffix('.')}.") from error


def pack_policy(policy: Any, variant: Variant, notes: Json, modules: list[str]) -> ModelFile:
    """Whatever a learner reports, as it is at this moment. A pickle holds the code of `modules` too."""
    if isinstance(policy, str | os.PathLike):
        named = describe(policy := str(policy))
        if named.file:
            return read_model_file(Path(named.file))
        if named.target:
            policy = make_policy(import_target(named.target), named.given, variant, named.arguments, 0)
    if type(policy) is ValueAgent:
        return ModelFile(".npz", weights_file.pack_model(policy.model._replace(made_by=policy.model.made_by or notes)))
    if is_sb3_model(policy):
        from solitaire_agents.loading.sb3_models import pack_sb3

        return ModelFile(".zip", pack_sb3(policy, variant, notes))
    pickled = pickle_by_value(policy, "The policy", CpuPickler if is_scoring_module(policy) else PolicyPickler, modules)
    return ModelFile(".policy", with_header("policy", POLICY_VERSION, variant.stored(), pickled))


def unpack_policy(model: ModelFile, variant: Variant) -> tuple[Any, Variant | None]:
    """The policy in any file but an `.npz`, and what it was trained for, if the file says."""
    if model.suffix == ".onnx":
        network = onnx_files.OnnxNetwork(model.content)
        return network.policy_for(as_trained(variant, network.trained_for)), network.trained_for
    if model.suffix == ".zip":
        require_extra("train", "A .zip model", "stable_baselines3")
        from solitaire_agents.loading.sb3_models import load_sb3, sb3_policy

        policy, normalization, trained_for = load_sb3(model.content)
        return sb3_policy(policy, normalization, as_trained(variant, trained_for)), trained_for
    about, pickled = read_header(model.content, "policy", POLICY_VERSION)
    return unpickle(pickled, FirstUnpickler if about["version"] == 1 else Unpickler), read_variant(about)


def as_trained(variant: Variant, trained_for: Variant | None) -> Variant:
    """A model gets the observation that it was trained on."""
    if trained_for is None:
        return variant
    if not trained_for.game.has_rules_of(variant.game):
        raise InputError(f"it is a model for {trained_for.env_id}, another game than {variant.env_id}")
    return replace(variant, observation=trained_for.observation)
