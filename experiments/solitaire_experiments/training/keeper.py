"""Keeps a copy of the policy that a run's learner reports, and at the end writes it as the run's model."""

import sys
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents import Agent, Task
from solitaire_agents.description import BUILT_IN, describe
from solitaire_agents.model_files.files import ModelFile
from solitaire_agents.planning.planner import Planner
from solitaire_agents.policies.agent import is_sb3_model
from solitaire_agents.policies.preprocessing import Normalize, Preprocessing
from solitaire_agents.storing import NotTheSamePolicy, Storer
from solitaire_agents.users_code.digests import objects_in
from solitaire_agents.users_code.signatures import defining, is_module, parameters_of
from solitaire_core.errors import InputError
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.training.recipe import Recipe


class PolicyKeeper:
    def __init__(self, recipe: Recipe, task: Task, reported: ModelFile | None) -> None:
        self.reported = reported
        self.has_checked = False
        self._recipe = recipe
        self._task = task
        self._may_export = True
        self._normalizes_itself = False
        # A baseline's classes are stored with its policy too, since a later release may change them.
        home = defining(recipe.learner.function).__module__
        modules = [name for name in list(sys.modules) if name == home or name.startswith("solitaire_agents.baselines.")]
        self._storer = Storer(f"of {recipe.learner.name}", modules, recipe.restrictions)

    def keep(self, policy: Any, cpu_seconds: float) -> None:
        self.reported = self._storer.pack(
            policy, self._task.variant, self._preprocessing(policy), self._notes(cpu_seconds)
        )

    def keep_checked(self, policy: Any, cpu_seconds: float, is_final: bool) -> None:
        """A fault should show at the first report, and not only at the end."""
        self._check_track(policy)
        self._normalizes_itself = self._holds_statistics(policy)
        if self._normalizes_itself and not self.has_checked:
            tell("The policy holds its wrapper's statistics, so it is taken to normalize its observations itself.")
        variant = self._task.variant
        notes = self._notes(cpu_seconds)
        model = self._storer.pack_checked(policy, variant, self._preprocessing(policy), notes, is_final)
        if model.suffix == ".npz":
            self._check_may_plan()
        self.reported = model
        self.has_checked = True
        if not is_final:
            self._exported()

    def agent(self, model: ModelFile | None = None) -> Agent:
        model = model or self.reported
        assert model is not None
        return self._storer.agent(model, self._task.variant)

    def save(self, folder: Path) -> tuple[ModelFile, Path]:
        """Write the last policy kept."""
        model, weights = self._exported()
        if weights:
            write_atomically(folder / "weights.pt", weights)
        file = folder / f"model{model.suffix}"
        write_atomically(file, model.signed())
        return model, file

    def _exported(self) -> tuple[ModelFile, bytes | None]:
        """A PyTorch module is saved as ONNX if it can be. In an entry, so is a Stable-Baselines3 model."""
        model = self.reported
        assert model is not None
        is_in_entry = self._recipe.is_in_plan and self._recipe.track is not None
        if not self._may_export or (model.suffix == ".zip" and not is_in_entry):
            return model, None
        try:
            return self._storer.to_onnx(model, self._task.variant) or (model, None)
        except NotTheSamePolicy as error:
            self._may_export = False
            tell(f"The policy does not export to ONNX, so it will be saved as a pickle. The reason: {error}")
            return model, None

    def _notes(self, cpu_seconds: float) -> dict[str, Any]:
        spec = self._recipe.spec
        notes = {"command": self._recipe.command, "seed": spec.seed, "settings": spec.settings}
        return notes | {"steps": self._task.steps, "cpu_seconds": round(cpu_seconds, 2)}

    def _preprocessing(self, policy: Any) -> Preprocessing:
        if is_sb3_model(policy):
            from solitaire_agents.policies.sb3 import own_preprocessing

            if own := own_preprocessing(policy):
                return own
        steps = self._task.wrappers.preprocessing()
        return tuple(step for step in steps if not (self._normalizes_itself and isinstance(step, Normalize)))

    def _holds_statistics(self, policy: Any) -> bool:
        """They would be applied twice. They may be the wrapper's own, or a copy in an array or a tensor."""
        means = [np.array(step.mean) for step in self._task.wrappers.preprocessing() if isinstance(step, Normalize)]
        means = [mean for mean in means if mean.any()]
        if not means or is_sb3_model(policy):
            return False
        arrays = [each for each in objects_in(policy) if isinstance(each, np.ndarray) and each.dtype.kind == "f"]
        return any(
            array.size == mean.size and np.allclose(array.ravel(), mean, rtol=1e-4)
            for array in arrays
            for mean in means
        )

    def _check_track(self, policy: Any) -> None:
        is_built_in = isinstance(policy, str) and describe(policy).kind in BUILT_IN
        if is_built_in or isinstance(policy, Planner) or "game" in parameters_of(policy):
            self._check_may_plan()

    def _check_may_plan(self) -> None:
        if self._recipe.restrictions.is_model_free:
            raise InputError("This track gives no game, so its policy may not take one, or be one of our planners.")


def device_of(policy: Any) -> str | None:
    """Where its weights lie, if it is a network."""
    if is_sb3_model(policy):
        return str(policy.device)
    if is_module(policy):
        return next((str(each.device) for each in chain(policy.parameters(), policy.buffers())), None)
    return None
