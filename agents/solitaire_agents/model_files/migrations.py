"""Model and policy files of earlier releases, turned into today's form as they are read."""

import importlib
from typing import Any

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_agents.model_files.pickles import Unpickler
from solitaire_agents.policies.agent import PolicyAgent
from solitaire_agents.value.network import Network, ValueModel, copy_of_network
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Json

_MOVED = {
    "archives": "model_files.archives",
    "choice_list": "planning.choice_list",
    "description": "description",
    "digests": "users_code.digests",
    "factory": "factory",
    "heuristic": "planning.heuristic",
    "model_files": "model_files.files",
    "networks": "policies.networks",
    "onnx_files": "model_files.onnx",
    "policies": "policies.agent",
    "sb3_models": "policies.sb3",
    "symmetry": "planning.symmetry",
    "text": "policies.text",
    "users_code": "users_code.importing",
}
"""Where the modules are now that lay at the package's top in release 5b40ba8, or in `loading` in 7984f6d."""


def upgrade_model(network: Network, variant: Variant, exact_endgame: bool, made_by: Json) -> ValueModel:
    """A network from before its kit had all of today's features gets zero weights for the rest."""
    kit = kit_of(variant.game)
    inputs = len(network.first) - 1
    missing = kit.network_features.size - inputs
    if missing and not (kit.first_features and inputs == kit.first_features.size):
        network = copy_of_network([np.insert(network.first, [inputs] * missing, 0, axis=0), *network[1:]])
    return ValueModel(network, variant, exact_endgame, made_by, averages_symmetry=not missing)


def upgrade_zip(about: Json) -> Json:
    """Version 2 could carry `VecNormalize` alone."""
    if not (normalization := about.get("normalization")):
        return about
    return about | {"preprocessing": [{"type": "normalize", **normalization}]}


class _FirstValueModel:
    def __new__(cls, *fields: Any) -> Any:
        return upgrade_model(*fields[:4])._replace(version=fields[5])


class _FirstPPOAgent(PolicyAgent):
    def __setstate__(self, state: Json) -> None:
        from solitaire_agents.policies.sb3 import stored_policy

        policy = stored_policy(state["_policy"], takes_masks=True)
        PolicyAgent.__init__(self, state["variant"], 0, state["description"], state["name"], policy)


class _SecondPredictor:
    """It held its own normalizer, and had a memory whether or not its policy did."""

    policy: Any
    normalizer: Any

    def initial_memory(self, count: int) -> Array:
        lstm = getattr(self.policy, "lstm_actor", None)
        return np.zeros((count, 2, lstm.num_layers, lstm.hidden_size) if lstm else count, np.float32)

    def act_with_memory(self, observations: Array, masks: Array, memory: Array) -> tuple[Array, Array]:
        import torch

        from solitaire_agents.policies.sb3 import Predictor, RecurrentPredictor

        inputs = self.normalizer(torch.tensor(observations)).numpy()
        if memory.ndim == 1:
            return Predictor(self.policy).act(inputs, masks), memory
        return RecurrentPredictor(self.policy).act_with_memory(inputs, masks, memory)


class MigratingUnpickler(Unpickler):
    """A pickle names our modules and classes as its own release had them."""

    def find_class(self, module: str, name: str) -> Any:
        replaced: dict[str, type] = {
            "solitaire_agents.value.weights_file.ValueModel": _FirstValueModel,
            "solitaire_agents.ppo.agent.PPOAgent": _FirstPPOAgent,
            "solitaire_agents.loading.sb3_models._Predictor": _SecondPredictor,
        }
        if found := replaced.get(f"{module}.{name}"):
            return found
        if name == "_Normalizer" and module == "solitaire_agents.loading.sb3_models":
            return importlib.import_module("solitaire_agents.model_files.onnx_export").Normalizer
        package, _, last = module.rpartition(".")
        if package in ("solitaire_agents", "solitaire_agents.loading") and last in _MOVED:
            module = f"solitaire_agents.{_MOVED[last]}"
        return super().find_class(module, name)
