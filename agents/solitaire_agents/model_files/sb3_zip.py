"""A Stable-Baselines3 model as that library's own `.zip` file, with one more entry that says how it plays."""

import base64
import importlib
import io
import json
import zipfile
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import torch

from solitaire_agents.model_files.migrations import upgrade_zip
from solitaire_agents.model_files.pickles import Unpickler, by_value
from solitaire_agents.model_files.stored import StoredPolicy
from solitaire_agents.model_files.trust import SIGNATURE_BYTES
from solitaire_agents.policies.preprocessing import Preprocessing, read_preprocessing
from solitaire_agents.policies.sb3 import stored_policy
from solitaire_agents.users_code.signatures import mask_parameter, parameters_of
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant, read_variant
from solitaire_core.types import Json

ABOUT_ENTRY = "solitaire-gym.json"
FORMAT = "solitaire-gym-ppo"
VERSION = 3


def pack_sb3(model: Any, variant: Variant, preprocessing: Preprocessing, notes: Json) -> bytes:
    """The archive lacks only its comment, where the signature goes."""
    buffer = io.BytesIO()
    with by_value("The model"):
        model.save(buffer, exclude=["_last_obs", "_last_original_obs", "_last_episode_starts"])
    about = {"format": FORMAT, "version": VERSION, **variant.stored(), "env": variant.qualified_id, **notes}
    about["preprocessing"] = msgspec.to_builtins(preprocessing)
    about["takes_masks"] = mask_parameter(model.predict) is not None
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(ABOUT_ENTRY, json.dumps(about, indent=2))
        archive.comment = bytes(SIGNATURE_BYTES)
    return buffer.getvalue()[:-SIGNATURE_BYTES]


def load_sb3(content: bytes) -> tuple[Any, StoredPolicy]:
    """The library's policy, and how it plays. It unpickles."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            about = json.loads(archive.read(ABOUT_ENTRY)) if ABOUT_ENTRY in archive.namelist() else {}
            if about.get("version", VERSION) > VERSION:
                raise InputError(f"it has format version {about['version']}, and this release reads {VERSION}: upgrade")
            policy = _read_policy(archive)
    except InputError:
        raise
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        needs_numpy = "numpy._core" in str(error) or "BitGenerator" in str(error)
        hint = f". A model made under NumPy 2 needs NumPy 2, and this is {np.__version__}" if needs_numpy else ""
        raise InputError(f"it is cut off, damaged or no Stable-Baselines3 model ({error}){hint}") from error
    with suppress(ImportError, ValueError):  # Unlike our other files, a pickle may run code anyway.
        importlib.import_module(about.get("env", "").rpartition(":")[0])
    trained_for = read_variant(about) if about else None
    about = upgrade_zip(about)
    takes_masks = about.get("takes_masks") or mask_parameter(policy.predict) is not None
    preprocessing = read_preprocessing(about.get("preprocessing", ()))
    return policy, StoredPolicy(stored_policy(policy, takes_masks), trained_for, preprocessing)


def _read_policy(archive: zipfile.ZipFile) -> Any:
    """The library's own loader would also load the schedules, and overwrite the user's classes that are in use."""
    data = json.loads(archive.read("data"))

    def read(key: str) -> Any:
        value = data[key]
        if isinstance(value, dict) and ":serialized:" in value:
            return Unpickler(io.BytesIO(base64.b64decode(value[":serialized:"]))).load()
        return value

    policy_class = read("policy_class")
    spaces = read("observation_space"), read("action_space")
    # ARS has no optimizer, and so no schedule.
    takes_schedule = {"lr_schedule", "args"} & parameters_of(policy_class).keys()
    policy = policy_class(*spaces, *([float] if takes_schedule else []), **read("policy_kwargs"))
    policy.load_state_dict(torch.load(io.BytesIO(archive.read("policy.pth")), "cpu", weights_only=True))
    return policy
