"""A trained MaskablePPO model as an agent."""

import importlib
import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.loading.description import Description
from solitaire_core.errors import InputError, require_extra
from solitaire_core.jit import Array
from solitaire_core.registry import Variant, read_variant

ABOUT_ENTRY = "solitaire-gym.json"
"""The entry that `train` adds to Stable-Baselines3's zip file."""
FORMAT = "solitaire-gym-ppo"
VERSION = 1

# A matrix product's rounding depends on its shape, so the network always sees this many rows at once.
_ROWS = 256


def read_trained_variant(path: Path) -> Variant | None:
    """The rules that a model was trained for, or None if it does not come from `train`. Unpickles nothing."""
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo("policy.pth")
            if ABOUT_ENTRY not in archive.namelist():
                return None
            about = json.loads(archive.read(ABOUT_ENTRY))
            version = about["version"]
            package = about["env"].rpartition(":")[0]
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        raise InputError(f"Cannot read {path}: it is cut off, damaged or not a PPO model ({error}).") from error
    if version != VERSION:
        raise InputError(f"{path} has format version {version}, and this release reads {VERSION}: upgrade.")
    with suppress(ImportError, ValueError):  # Unlike our other files, a pickle may run code anyway.
        importlib.import_module(package)
    return read_variant(about)


def load_ppo(path: Path, **arguments: Any) -> Any:
    require_extra("train", "A .zip model", "sb3_contrib")
    from sb3_contrib import MaskablePPO

    try:
        with path.open("rb") as file:
            return MaskablePPO.load(file, device="cpu", **arguments)
    except Exception as error:
        needs_numpy = "numpy._core" in str(error) or "BitGenerator" in str(error)
        hint = f" A model made under NumPy 2 needs NumPy 2, and this is {np.__version__}." if needs_numpy else ""
        raise InputError(f"Cannot load {path} as a MaskablePPO model: {error}.{hint}") from error


class PPOAgent(Agent):
    """Plays the policy's most likely legal action."""

    def __init__(
        self,
        variant: Variant,
        seed: int | None,
        description: Description,
        policy: Any,
        trained_for: Variant | None = None,
    ) -> None:
        super().__init__(variant, seed, description, description.given)
        takes = policy.observation_space.shape
        gives = getattr(policy.action_space, "n", None)
        if (takes, gives) != ((variant.game.layout.size,), self._num_actions):
            raise InputError(
                f"{self.name} is a model for another game than {variant.env_id}, or another observation: "
                f"it takes observations of shape {takes} and has {gives} actions."
            )
        if trained_for is not None:
            self.note_training(trained_for)
        self._policy = policy

    def step(self, observations: Array, masks: Array, keys: Array, memory: None) -> tuple[Array, None]:
        import torch

        policy = self._policy
        policy.set_training_mode(False)
        padded = torch.from_numpy(np.pad(observations, ((0, -len(observations) % _ROWS), (0, 0))))
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.no_grad():
                features = (policy.pi_features_extractor(rows) for rows in torch.split(padded, _ROWS))
                logits = torch.cat([policy.action_net(policy.mlp_extractor.forward_actor(each)) for each in features])
        finally:
            torch.set_num_threads(threads)
        return np.where(masks, logits.numpy()[: len(masks)], -np.inf).argmax(axis=1), None


def load_ppo_agent(description: Description, variant: Variant, seed: int | None) -> PPOAgent:
    """A model from `train` takes the observation that it was trained on."""
    path = Path(description.given)
    if (trained_for := read_trained_variant(path)) is not None:
        if not trained_for.game.has_rules_of(variant.game):
            raise InputError(f"{path} is a model for {trained_for.env_id}, another game than {variant.env_id}.")
        variant = replace(variant, observation=trained_for.observation)
    return PPOAgent(variant, seed, description, load_ppo(path).policy, trained_for)
