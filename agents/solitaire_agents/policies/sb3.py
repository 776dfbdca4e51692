"""Stable-Baselines3's models as policies. Each plays deterministically."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.policies.preprocessing import Preprocessing, preprocessing_of, processed_size
from solitaire_agents.users_code.signatures import mask_parameter
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant
from solitaire_core.types import Array

_MLP_POLICIES = ("ActorCriticPolicy", "MaskableActorCriticPolicy", "DQNPolicy")


class MlpScores(nn.Module):
    """An actor's logits, or DQN's Q-values."""

    def __init__(self, policy: Any, takes_masks: bool) -> None:
        super().__init__()
        self.takes_masks = takes_masks
        if hasattr(policy, "q_net"):
            self.layers = nn.Sequential(policy.q_net)
        else:
            actor = policy.pi_features_extractor, policy.mlp_extractor.policy_net, policy.action_net
            self.layers = nn.Sequential(*actor)

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        scores: Tensor = self.layers(observations)
        if self.takes_masks:
            return scores
        # A model that never had masks gets no help from them: NaN forfeits, as its illegal move would.
        return torch.where(masks.gather(1, scores.argmax(1, keepdim=True)), scores, torch.nan)


@dataclass
class Predictor:
    """A model or its policy, through its own `predict`."""

    policy: Any

    def act(self, observations: Array, masks: Array) -> Array:
        return self._predict(observations, masks)[0]

    def _predict(self, observations: Array, masks: Array, **more: Any) -> tuple[Array, Any]:
        if name := mask_parameter(self.policy.predict):
            more[name] = masks
        actions, state = self.policy.predict(observations, deterministic=True, **more)
        return actions, state


class RecurrentPredictor(Predictor):
    """The library's state is by layer and then by game. A memory has the games first."""

    def initial_memory(self, count: int) -> Array:
        lstm = _lstm_of(self.policy)
        return np.zeros((count, 2, lstm.num_layers, lstm.hidden_size), np.float32)

    def act_with_memory(self, observations: Array, masks: Array, memory: Array) -> tuple[Array, Array]:
        actions, state = self._predict(observations, masks, state=tuple(memory.transpose(1, 2, 0, 3).copy()))
        return actions, np.array(state).transpose(2, 0, 1, 3)


def _lstm_of(model: Any) -> Any:
    return getattr(getattr(model, "policy", model), "lstm_actor", None)


def predictor_of(model: Any) -> Predictor:
    return RecurrentPredictor(model) if _lstm_of(model) else Predictor(model)


def stored_policy(policy: Any, takes_masks: bool) -> Any:
    """A model's policy alone. `takes_masks` says whether the model's own `predict` did."""
    if type(policy).__name__ in _MLP_POLICIES:
        return MlpScores(policy, takes_masks)
    return predictor_of(policy)


def wrappers_of(model: Any) -> list[Any]:
    """Those around its env, innermost first. A loaded model has no env."""
    wrappers: list[Any] = []
    envs = model.get_env()
    while hasattr(envs, "venv"):
        wrappers.insert(0, envs)
        envs = envs.venv
    return wrappers


def own_preprocessing(model: Any) -> Preprocessing:
    return preprocessing_of(wrappers_of(model))


def check_spaces(model: Any, preprocessing: Preprocessing, variant: Variant) -> None:
    takes = model.observation_space.shape
    gives = getattr(model.action_space, "n", None)
    size = processed_size(preprocessing, variant.game.layout.size)
    if takes != (size,) or gives != variant.game.num_actions:
        raise InputError(
            f"The model is for another game than {variant.env_id}, or another observation than "
            f"{variant.observation!r}: it takes observations of shape {takes} and has {gives} actions."
        )
