"""`train`: any learner on a task, with its curve on `dev`, its saved policy and its CPU time."""

import inspect
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from solitaire_agents.learner import Learner, Recipe
from solitaire_agents.loading.description import BUILT_IN, describe
from solitaire_agents.loading.policies import make_policy, parameters_of
from solitaire_agents.loading.policy_files import pack_policy
from solitaire_agents.loading.users_code import describe_error, import_target
from solitaire_agents.task import BudgetSpent, Task
from solitaire_agents.value.td import TDLearner
from solitaire_core.errors import InputError, check_whole, require_extra
from solitaire_core.registry import Variant, find_variant
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.storage.files import sole_use_of, write_atomically
from solitaire_experiments.training.curve import Curve, Point, best_point
from solitaire_experiments.training.folder import (
    check_folder,
    command_of,
    read_curve,
    stored_settings,
    write_curve,
    write_run,
)
from solitaire_experiments.training.learners import FunctionSettings, make_recipe

CHECKPOINT_SECONDS = 30
_SUFFIXES = {"ppo": ".zip", "td": ".npz"}


@dataclass(frozen=True)
class Run:
    """A finished training run."""

    steps: int
    """The moves that it played."""
    curve: list[Point]
    """Its evaluations on `dev`: dicts with `steps`, `cpu_seconds`, `win_rate` and `ci95`."""
    model: Path
    """A file for `evaluate`: the policy that the learner returned, or for `td` and `ppo` their best on `dev`."""


def train(
    learner: str | Callable[..., Any],
    env_id: str,
    steps: int = 3_000_000,
    seed: int = 0,
    *,
    out: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    observation: str | None = None,
    resume: bool = False,
    workers: int = 1,
) -> Run:
    """Run a learner for at most `steps` moves, and keep the run in the folder `out`.

    `learner` is a function of a `Task`, its name as `module:function` or `file.py:function`, or one of `td`, `ppo`,
    `torch-ppo`, `pqn`, `gru-ppo` and `alphazero`. With `resume`, a finished run is not repeated, `td` and `ppo` go on
    from their checkpoints, and any other learner starts again. `workers` is the number of threads for `td`.
    """
    folder = Path(out)
    variant = find_variant(env_id, options, observation)
    if resume and isinstance(learner, str):
        settings = stored_settings(folder, learner) | dict(settings or {})
    recipe = make_recipe(variant, learner, steps, seed, settings or {})
    return run_recipe(recipe, folder, resume, check_whole("workers", workers, 1, 256))


def run_recipe(
    recipe: Recipe,
    folder: Path,
    resume: bool = False,
    threads: int = 1,
    on_track: bool = False,
    gives_game: bool = True,
) -> Run:
    """`on_track`, the model is always the one that the learner ends with."""
    check_folder(recipe, folder, resume)
    with redirect_stdout(sys.stderr):  # A learner that prints must not spoil the results.
        if recipe.learn:
            with sole_use_of(folder), _torch_as_it_was():
                return _FunctionRun(recipe, folder, gives_game).finish(recipe.learn)
        task = Task(recipe.variant, recipe.seed, recipe.steps, rule_sets=recipe.rule_sets)
        # The learner comes first, so that one which refuses the recipe leaves nothing behind.
        with closing(learner_class(recipe.algo)(recipe, task, folder, threads)) as learner, sole_use_of(folder):
            return _ResumableRun(
                recipe, folder, task, learner, threads if recipe.algo == "td" else 1, on_track
            ).finish()


@contextmanager
def _torch_as_it_was() -> Iterator[None]:
    """Our baselines use one thread, which is a setting of the whole process."""
    torch = sys.modules.get("torch")
    threads = torch and torch.get_num_threads()
    try:
        yield
    finally:
        if torch:
            torch.set_num_threads(threads)


def learner_class(algo: str) -> Callable[[Recipe, Task, Path, int], Learner]:
    if algo == "td":
        return TDLearner
    require_extra("train", "Training with PPO", "sb3_contrib", "tensorboard", "matplotlib")
    from solitaire_agents.ppo.learner import PPOLearner

    return PPOLearner


class _FunctionRun:
    def __init__(self, recipe: Recipe, folder: Path, gives_game: bool) -> None:
        self._recipe = recipe
        self._folder = folder
        self._gives_game = gives_game
        self._policy = None
        self._curve = Curve(recipe)
        self._task = Task(recipe.variant, recipe.seed, recipe.steps, gives_game, self._report, recipe.rule_sets)

    def finish(self, learn: Callable[..., Any]) -> Run:
        if model := next(self._folder.glob("model.*"), None):  # It is written last.
            points = read_curve(self._folder)
            return Run(points[-1]["steps"], points, model)
        write_run(self._recipe, self._folder)
        assert isinstance(self._recipe.settings, FunctionSettings)
        name = self._recipe.algo
        self._shown = 0
        with progress(f"Training on {self._recipe.variant}", self._recipe.steps) as self._advance:
            try:
                policy = learn(self._task, **self._recipe.settings.own)
            except BudgetSpent:
                if (policy := self._policy) is None:
                    raise InputError(f"The learner {name} used up its budget before it reported any policy.") from None
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, InputError) else describe_error(error)
                raise InputError(f"The learner {name} failed after {self._task.steps:,} moves: {cause}") from error
        if policy is None:
            raise InputError(f"The learner {name} returned no policy. End it with: return policy")
        self._add_point(policy)
        suffix, content = _as_file(policy, self._recipe.variant, inspect.unwrap(learn).__module__)
        write_atomically(model := self._folder / f"model{suffix}", content)
        return Run(self._task.steps, self._curve.points, model)

    def _report(self, policy: Any) -> None:
        self._policy = policy
        steps = self._task.steps
        if self._curve.is_due(steps) and steps < self._recipe.steps:
            self._add_point(policy)
        note = f"won {self._curve.points[-1]['win_rate']:.0%} of dev" if self._curve.points else ""
        if steps > self._shown:
            self._advance(steps - self._shown, note)
        self._shown = steps

    def _add_point(self, policy: Any) -> None:
        if not self._gives_game and (
            (isinstance(policy, str | os.PathLike) and describe(str(policy)).kind in BUILT_IN)
            or "game" in parameters_of(policy)
        ):
            raise InputError("This track gives no game, so its policy may not take one, or be one of our planners.")
        self._curve.add(self._task.steps, policy)
        write_curve(self._folder, self._curve.points)


def _as_file(policy: Any, variant: Variant, learners_module: str) -> tuple[str, bytes]:
    if isinstance(policy, str | os.PathLike):
        named = describe(policy := str(policy))
        if named.file:
            return Path(named.file).suffix.lower(), Path(named.file).read_bytes()
        if named.target:
            policy = make_policy(import_target(named.target), named.given, variant, named.arguments, 0)
    return ".policy", pack_policy(policy, variant, learners_module)


class _ResumableRun:
    def __init__(
        self, recipe: Recipe, folder: Path, task: Task, learner: Learner, threads: int, keeps_last: bool
    ) -> None:
        self._recipe = recipe
        self._folder = folder
        self._task = task
        self._learner = learner
        self._keeps_last = keeps_last
        self._checkpoint, self._model = (folder / f"{name}{_SUFFIXES[recipe.algo]}" for name in ("checkpoint", "model"))
        write_run(recipe, folder)
        notes = learner.restore(self._checkpoint) if self._checkpoint.exists() else {}
        self._curve = Curve(recipe, threads, notes.get("curve", ()), notes.get("cpu_seconds", 0))
        self._is_finished = notes.get("finished") or task.steps == task.budget
        if len(read_curve(folder)) > len(self._curve.points):
            raise InputError(f"{self._checkpoint} is older than the run's results, and could overwrite a better model.")

    def finish(self) -> Run:
        task = self._task
        curve = self._curve
        if curve.points and curve.points[-1]["steps"] >= task.steps:
            self._publish()  # The last process may have died between the checkpoint and these files.
        saved_at, win_rates = time.monotonic(), deque[float](maxlen=10)  # A round may hold only a few dozen games.
        with progress(f"Training on {self._recipe.variant}", task.budget, task.steps) as advance:
            while not self._is_finished:
                before = task.steps
                self._is_finished = True
                with suppress(BudgetSpent):
                    win_rates.append(self._learner.learn_a_little())
                    self._is_finished = task.steps == task.budget
                evaluates = self._is_finished or curve.is_due(task.steps)
                if evaluates:
                    curve.add(task.steps, self._learner.agent())
                if evaluates or time.monotonic() > saved_at + CHECKPOINT_SECONDS:
                    notes = {**self._notes(), "curve": curve.points, "finished": self._is_finished}
                    write_atomically(self._checkpoint, self._learner.pack(notes, True))
                    saved_at = time.monotonic()
                if evaluates:
                    self._publish()
                advance(task.steps - before, f"winning about {fmean(win_rates or [0]):.0%} of its games")
        return Run(task.steps, curve.points, self._model)

    def _notes(self) -> dict[str, Any]:
        recipe = self._recipe
        about = {"command": command_of(recipe), "seed": recipe.seed, "settings": recipe.settings.as_json()}
        return about | {"steps": self._task.steps, "cpu_seconds": self._curve.cpu_seconds}

    def _publish(self) -> None:
        if self._keeps_last or best_point(self._curve.points) is self._curve.points[-1]:
            write_atomically(self._model, self._learner.pack(self._notes(), False))
        write_curve(self._folder, self._curve.points)
