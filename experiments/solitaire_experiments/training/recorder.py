"""What a run does with its learner's logs, checkpoints and reports. None of it may change what is learned."""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.loading.description import BUILT_IN, Description, describe
from solitaire_agents.loading.factory import stored_agent
from solitaire_agents.loading.model_files import ModelFile, pack_policy, unpack_policy
from solitaire_agents.loading.networks import is_scoring_module
from solitaire_agents.loading.policies import parameters_of
from solitaire_agents.loading.sources import defining, files_of
from solitaire_agents.loading.users_code import own_modules
from solitaire_agents.planning.planner import Planner
from solitaire_agents.task import Task
from solitaire_core.engine.budget import budget_enforced
from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.results import Results
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.reports.progress import no_progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import remove, write_atomically
from solitaire_experiments.training.folder import CHECKPOINT, Checkpoint, write_checkpoint, write_curve, write_sources
from solitaire_experiments.training.learners import Recipe
from solitaire_experiments.training.metrics import Metrics

# Every reported policy is copied while that takes less than this. Otherwise some are passed over, but not the last.
_FREE_SECONDS = 1.0
_SHARE_OF_TIME = 0.02
_FIGURES = ("games", "wins", "win_rate", "ci95", "mean_score", "illegal_moves")


class Recorder:
    def __init__(self, recipe: Recipe, folder: Path, start: Checkpoint, show: Callable[[int, str], None]) -> None:
        self._recipe = recipe
        self._folder = folder
        self._show = show
        self.points: list[Json] = list(start.curve)
        self.reported = ModelFile(*start.reported) if start.reported else None
        self.metrics = Metrics(folder, start.metrics_bytes)
        self._imported = set(own_modules())
        self._cpu_offset = start.cpu_seconds - cpu_clock()
        self._began = self._saved_at = time.monotonic()
        self._copying_seconds = 0.0
        self._reported_at = start.steps
        self._longest_gap = 0
        self._exports: bool | None = None
        track = recipe.track
        choices = track.other_observations if track else ["one_hot"] * recipe.variant.shows_all
        known = [name for name in choices if name in recipe.variant.game.other_observations]
        self.task = Task(
            seed=recipe.seed,
            budget=recipe.steps,
            folder=folder,
            device=recipe.device,
            workers=recipe.workers,
            restored=start.state,
            variant=recipe.variant,
            _recorder=self,
            _observations=list(dict.fromkeys([recipe.variant.observation, *known])),
            _gives_game=track is None or track.gives_game,
            _rule_sets=track.variants(recipe.variant.env_id, track.training_rules) if track else (),
            _steps=min(start.steps, recipe.steps),
        )

    def log(self, scalars: Mapping[str, Any]) -> None:
        self.metrics.add(self.task.steps, scalars)
        self._show_progress()

    def checkpoint(self, state: Any) -> None:
        if time.monotonic() < self._saved_at + self._recipe.settings["checkpoint_seconds"]:
            return
        with self._aside() as cpu_seconds:
            self._keep_sources()
            reported = self.reported and tuple(self.reported)
            now = Checkpoint(state, self.task.steps, cpu_seconds, self.points, self.metrics.size, reported)
            write_checkpoint(self._folder, now)
        self._saved_at = time.monotonic()

    def report(self, policy: Any) -> float | None:
        steps = self.task.steps
        budget = self._recipe.steps
        stages = self._recipe.settings["evaluations"]
        last_point = self.points[-1]["steps"] if self.points else 0
        is_due = steps < budget and steps * stages // budget > last_point * stages // budget
        self._longest_gap = max(self._longest_gap, steps - self._reported_at)
        self._reported_at = steps
        may_be_last = budget - steps <= 2 * self._longest_gap
        has_time = self._copying_seconds < _FREE_SECONDS + _SHARE_OF_TIME * (time.monotonic() - self._began)
        if is_due or may_be_last or has_time:
            with self._aside() as cpu_seconds:
                began = time.monotonic()
                model = self._copy(policy, cpu_seconds)
                self._copying_seconds += time.monotonic() - began
                if self._exports is None:  # A fault should show at the first report, and not at the end.
                    self._agent(self._exported(model))
                self.reported = model
                if is_due:
                    self._add_point(model, cpu_seconds)
        self._show_progress()
        return self.points[-1]["win_rate"] if is_due else None

    def finish(self, policy: Any) -> Path:
        """Save this policy, or else the last one reported, and end the curve with it."""
        with self._aside() as cpu_seconds:
            model = self.reported if policy is None else self._copy(policy, cpu_seconds)
            assert model is not None
            model = self._exported(model)
            self._add_point(model, cpu_seconds)
            file = self._save(model)
        write_curve(self._folder, self._recipe, self.points, model)
        remove(self._folder / CHECKPOINT)
        return file

    def save_last_reported(self) -> Path | None:
        with self._aside():
            return self._save(self._exported(self.reported)) if self.reported else None

    def _save(self, model: ModelFile) -> Path:
        self._keep_sources()
        write_atomically(file := self._folder / f"model{model.suffix}", model.signed())
        return file

    def _keep_sources(self) -> None:
        write_sources(
            self._folder, files_of(each for name, each in own_modules().items() if name not in self._imported)
        )

    @contextmanager
    def _aside(self) -> Iterator[float]:
        """Stop the CPU clock, and put the global generators back afterwards. Yields the time so far."""
        cpu_seconds = self._cpu_offset + cpu_clock()
        with ExitStack() as stack:
            stack.enter_context(budget_enforced(False))
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            if torch := sys.modules.get("torch"):
                stack.enter_context(
                    torch.random.fork_rng(range(torch.cuda.is_initialized() * torch.cuda.device_count()))
                )
            yield cpu_seconds
        self._cpu_offset = cpu_seconds - cpu_clock()

    def _copy(self, policy: Any, cpu_seconds: float) -> ModelFile:
        recipe = self._recipe
        notes = {"command": recipe.command, "seed": recipe.seed, "settings": recipe.stored_settings}
        notes |= {"steps": self.task.steps, "cpu_seconds": round(cpu_seconds, 2)}
        # A baseline's classes are stored with its policy too, since a later release may change them.
        own = defining(recipe.learner.function).__module__
        modules = [name for name in list(sys.modules) if name == own or name.startswith("solitaire_agents.baselines.")]
        model = pack_policy(policy, self.task.variant, notes, modules)
        is_built_in = isinstance(policy, str) and describe(policy).kind in BUILT_IN
        plans = is_built_in or model.suffix == ".npz" or isinstance(policy, Planner) or "game" in parameters_of(policy)
        if plans and recipe.track and not recipe.track.gives_game:
            raise InputError("This track gives no game, so its policy may not take one, or be one of our planners.")
        return model

    def _exported(self, model: ModelFile) -> ModelFile:
        """A PyTorch module is saved as ONNX if it can be. In an entry, so is a Stable-Baselines3 model."""
        self._exports = self._exports is not False
        is_in_entry = self._recipe.is_in_plan and self._recipe.track
        if not self._exports or model.suffix not in (".policy", ".zip" if is_in_entry else ""):
            return model
        module, trained_for = unpack_policy(model, self.task.variant)
        if not is_scoring_module(module):
            return model
        from solitaire_agents.loading.onnx_export import export_onnx

        try:
            return ModelFile(".onnx", export_onnx(module, trained_for or self.task.variant))
        except Exception as error:
            self._exports = False
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            tell(f"The policy does not export to ONNX, so it will be saved as a pickle. The reason: {reason}")
            return model

    def _agent(self, model: ModelFile) -> Agent:
        description = Description("value" if model.suffix == ".npz" else "policy", f"of {self._recipe.learner.name}")
        return stored_agent(description, model, self.task.variant, 0)

    def _add_point(self, model: ModelFile, cpu_seconds: float) -> None:
        """A point takes the place of any other at these steps."""
        agent = self._agent(model)
        deals = find_deals(self._recipe.dev).part(0, self._recipe.settings["eval_deals"])
        with no_progress():
            result = evaluate_here(agent, agent.variant, deals)
        (row,) = Results(agent.variant, deals, [result]).summary()
        point = {
            "steps": self.task.steps,
            "cpu_seconds": round(cpu_seconds, 2),
            **{name: row[name] for name in _FIGURES},
        }
        self.points = [*(each for each in self.points if each["steps"] < point["steps"]), point]
        self.log({f"dev/{name}": point[name] for name in ("win_rate", "mean_score", "illegal_moves")})
        write_curve(self._folder, self._recipe, self.points)
        if point["illegal_moves"]:
            lost = f"{point['illegal_moves']:,} of {point['games']:,} games on dev"
            tell(f"At {point['steps']:,} moves, the policy lost {lost} by illegal moves. Are its weights NaN?")

    def _show_progress(self) -> None:
        self._show(self.task.steps, f"won {self.points[-1]['win_rate']:.0%} of dev" if self.points else "")


def cpu_clock() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
