"""Model and policy files of earlier releases, turned into today's form as they are read."""

from typing import Any

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_agents.loading.pickles import Unpickler
from solitaire_agents.loading.policies import PolicyAgent
from solitaire_agents.value.network import Network, ValueModel, copy_of_network
from solitaire_core.registry import Variant
from solitaire_core.types import Json

_MOVED_TO = {
    "loading": ("archives", "description", "digests", "factory", "policies", "text", "users_code"),
    "planning": ("heuristic", "choice_list", "symmetry"),
}
_MODULES = {
    f"solitaire_agents.{name}": f"solitaire_agents.{folder}.{name}"
    for folder, names in _MOVED_TO.items()
    for name in names
}


def upgrade_model(network: Network, variant: Variant, exact_endgame: bool, made_by: Json) -> ValueModel:
    """A network from before its kit had all of today's features gets zero weights for the rest."""
    kit = kit_of(variant.game)
    inputs = len(network.first) - 1
    missing = kit.network_features.size - inputs
    if missing and not (kit.first_features and inputs == kit.first_features.size):
        network = copy_of_network([np.insert(network.first, [inputs] * missing, 0, axis=0), *network[1:]])
    return ValueModel(network, variant, exact_endgame, made_by, averages_symmetry=not missing)


class _FirstValueModel:
    def __new__(cls, *fields: Any) -> Any:
        return upgrade_model(*fields[:4])._replace(version=fields[5])


class _FirstPPOAgent(PolicyAgent):
    def __setstate__(self, state: Json) -> None:
        from solitaire_agents.loading.sb3_models import sb3_policy

        policy = sb3_policy(state["_policy"], {}, state["variant"])
        PolicyAgent.__init__(self, state["variant"], 0, state["description"], state["name"], policy)


class FirstUnpickler(Unpickler):
    """Version 1 of a `.policy` file names our modules as release 5b40ba8 had them."""

    def find_class(self, module: str, name: str) -> Any:
        replaced = {
            "solitaire_agents.value.weights_file.ValueModel": _FirstValueModel,
            "solitaire_agents.ppo.agent.PPOAgent": _FirstPPOAgent,
        }
        return replaced.get(f"{module}.{name}") or super().find_class(_MODULES.get(module, module), name)
