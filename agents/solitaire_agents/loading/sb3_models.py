"""Stable-Baselines3's models as policies, and as its `.zip` files. Each plays deterministically."""

import importlib
import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file
from torch import Tensor, nn

from solitaire_agents.loading.trust import SIGNATURE_BYTES
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant, read_variant
from solitaire_core.types import Array, Json

ABOUT_ENTRY = "solitaire-gym.json"
FORMAT = "solitaire-gym-ppo"
VERSION = 2


class _Normalizer(nn.Module):
    """What `VecNormalize` does to an observation."""

    def __init__(self, mean: Any = 0, scale: Any = 1, clip: float = np.inf) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(mean, dtype=torch.float32))
        self.scale = nn.Buffer(torch.tensor(scale, dtype=torch.float32))
        self.clip = clip

    def forward(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.scale).clamp(-self.clip, self.clip)


class MlpScores(nn.Module):
    """An actor's logits, or DQN's Q-values."""

    def __init__(self, policy: Any, normalizer: _Normalizer) -> None:
        super().__init__()
        self.takes_masks = "action_masks" in signature(policy.predict).parameters
        self.layers = nn.Sequential(normalizer.to(policy.device))
        if hasattr(policy, "q_net"):
            self.layers.append(policy.q_net)
        else:
            self.layers.extend([policy.pi_features_extractor, policy.mlp_extractor.policy_net, policy.action_net])

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        scores: Tensor = self.layers(observations)
        if self.takes_masks:
            return scores
        # A model that never had masks gets no help from them: NaN forfeits, as its illegal move would.
        return torch.where(masks.gather(1, scores.argmax(1, keepdim=True)), scores, torch.nan)


@dataclass
class _Predictor:
    """Any other policy, through its `predict`."""

    policy: Any
    normalizer: _Normalizer

    def initial_memory(self, count: int) -> Array:
        lstm = getattr(self.policy, "lstm_actor", None)
        return np.zeros((count, 2, lstm.num_layers, lstm.hidden_size) if lstm else count, np.float32)

    def act_with_memory(self, observations: Array, masks: Array, memory: Array) -> tuple[Array, Array]:
        more = {"action_masks": masks} if "action_masks" in signature(self.policy.predict).parameters else {}
        state = tuple(memory.transpose(1, 2, 0, 3).copy()) if memory.ndim > 1 else None
        inputs = self.normalizer(torch.tensor(observations)).numpy()
        actions, state = self.policy.predict(inputs, state, deterministic=True, **more)
        return actions, np.array(state).transpose(2, 0, 1, 3) if state else memory


def normalization_of(model: Any) -> Json:
    envs = model.get_vec_normalize_env()
    if envs is None or not envs.norm_obs:
        return {}
    scale = np.sqrt(envs.obs_rms.var + envs.epsilon)
    return {"mean": envs.obs_rms.mean.tolist(), "scale": scale.tolist(), "clip": envs.clip_obs}


def sb3_policy(policy: Any, normalization: Json, variant: Variant) -> Any:
    takes = policy.observation_space.shape
    gives = getattr(policy.action_space, "n", None)
    if (takes, gives) != ((variant.game.layout.size,), variant.game.num_actions):
        raise InputError(
            f"The model is for another game than {variant.env_id}, or another observation than "
            f"{variant.observation!r}: it takes observations of shape {takes} and has {gives} actions."
        )
    is_mlp = type(policy).__name__ in ("ActorCriticPolicy", "MaskableActorCriticPolicy", "DQNPolicy")
    return (MlpScores if is_mlp else _Predictor)(policy, _Normalizer(**normalization))


def pack_sb3(model: Any, variant: Variant, notes: Json) -> bytes:
    """The archive lacks only its comment, where the signature goes."""
    buffer = io.BytesIO()
    model.save(buffer, exclude=["_last_obs", "_last_original_obs", "_last_episode_starts"])
    about = {"format": FORMAT, "version": VERSION, **variant.stored(), "env": variant.qualified_id, **notes}
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(ABOUT_ENTRY, json.dumps(about | {"normalization": normalization_of(model)}, indent=2))
        archive.comment = bytes(SIGNATURE_BYTES)
    return buffer.getvalue()[:-SIGNATURE_BYTES]


def load_sb3(content: bytes) -> tuple[Any, Json, Variant | None]:
    """The policy, its normalization, and what it was trained for if it comes from a run. It unpickles."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            about = json.loads(archive.read(ABOUT_ENTRY)) if ABOUT_ENTRY in archive.namelist() else {}
        if about.get("version", VERSION) > VERSION:
            raise InputError(f"it has format version {about['version']}, and this release reads {VERSION}: upgrade")
        loaded: Any = load_from_zip_file(io.BytesIO(content), device="cpu")
        data, parameters, _ = loaded
        policy = data["policy_class"](data["observation_space"], data["action_space"], float, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except InputError:
        raise
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        needs_numpy = "numpy._core" in str(error) or "BitGenerator" in str(error)
        hint = f". A model made under NumPy 2 needs NumPy 2, and this is {np.__version__}" if needs_numpy else ""
        raise InputError(f"it is cut off, damaged or no Stable-Baselines3 model ({error}){hint}") from error
    with suppress(ImportError, ValueError):  # Unlike our other files, a pickle may run code anyway.
        importlib.import_module(about.get("env", "").rpartition(":")[0])
    return policy, about.get("normalization", {}), read_variant(about) if about else None
