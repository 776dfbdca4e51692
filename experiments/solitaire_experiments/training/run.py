"""A training run and its folder: settings, checkpoints, evaluations on `dev`, and the best model so far."""

import json
import platform
import shlex
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from statistics import fmean
from typing import Any

from solitaire_agents.learner import Learner, Recipe
from solitaire_agents.value.td import TDLearner
from solitaire_core.errors import InputError, require_extra
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.files import exists, is_unused, read_json, sole_use_of, write_atomically, write_json
from solitaire_experiments.reports.progress import no_progress, progress
from solitaire_experiments.training.settings import SETTINGS, SUFFIXES, make_recipe

RUN_VERSION = 1
CHECKPOINT_SECONDS = 30
_PACKAGES = ("solitaire-gym", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")

Curve = list[dict[str, Any]]


def learner_class(algo: str) -> Callable[[Recipe, Path, int], Learner]:
    if algo == "td":
        return TDLearner
    require_extra("train", "Training with PPO", "sb3_contrib", "tensorboard", "matplotlib")
    from solitaire_agents.ppo.learner import PPOLearner

    return PPOLearner


def command_of(recipe: Recipe) -> str:
    """A command that makes this run again."""
    defaults = make_recipe(recipe.variant, recipe.algo, 1, 0, {}).as_json()["settings"]
    words = ["solitaire-gym", "train", "--algo", recipe.algo, "--env", recipe.variant.env_id]
    if recipe.variant.observation != "full":
        words += ["--observation", recipe.variant.observation]
    words += ["--steps", str(recipe.steps), "--seed", str(recipe.seed)]
    changed = {name: value for name, value in asdict(recipe.settings).items() if value != defaults[name]}
    for flag, values in (("--option", recipe.variant.changes), ("--set", changed)):
        for name, value in values.items():
            words += [flag, f"{name}={json.dumps(value)}"]
    return shlex.join([*words, "--out", "DIR"])


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def read_run(folder: Path) -> dict[str, Any]:
    run = read_json(folder / "run.json", "run", RUN_VERSION)
    for key, kind in {"env": str, "options": dict, "algo": str, "steps": int, "seed": int, "settings": dict}.items():
        if not isinstance(run.get(key), kind):
            raise InputError(f'{folder / "run.json"} is damaged: its "{key}" is missing or of the wrong type.')
    return run


def stored_settings(folder: Path, algo: str) -> dict[str, Any]:
    """The settings of the run in `folder`, if any. A resumed run keeps them, whatever the defaults are now."""
    run = read_run(folder) if exists(folder / "run.json") else {}
    return {**SETTINGS[algo].implied(), **run["settings"]} if run.get("algo") == algo else {}


def _check_folder(recipe: Recipe, folder: Path, resume: bool, suffix: str) -> None:
    if is_unused(folder):
        return
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} is in use, and holds no run. Choose a new or empty folder.")
    if not resume:
        raise InputError(f"{folder} already holds a run. Go on with it by --resume, or choose another folder.")
    run, asked = {"observation": "full", **read_run(folder)}, {"observation": "full", **recipe.as_json()}
    run["settings"] = {**recipe.settings.implied(), **run["settings"]}
    was, now = ({**each, **each["options"], **each["settings"]} for each in (run, asked))
    names = [name for name in now if name not in ("options", "settings") and was.get(name) != now[name]]
    if names:
        differences = "; ".join(f"{name} is {was.get(name)} there, not {now[name]}" for name in names[:4])
        raise InputError(f"{folder} holds another run: {differences}.")
    for name in (f"model{suffix}", "curve.json"):
        if (folder / name).exists() and not (folder / f"checkpoint{suffix}").exists():
            raise InputError(
                f"{folder} has no checkpoint{suffix} to go on from, and starting again would overwrite its {name}."
            )


def train(recipe: Recipe, folder: Path, resume: bool = False, threads: int = 1) -> tuple[Path, Curve]:
    """Train to the end. Returns the file of the best model, and the evaluations on `dev`."""
    make_learner, suffix = learner_class(recipe.algo), SUFFIXES[recipe.algo]
    _check_folder(recipe, folder, resume, suffix)
    # The learner comes first, so that one which refuses the recipe leaves nothing behind.
    with closing(make_learner(recipe, folder, threads)) as learner, sole_use_of(folder):
        if not (folder / "run.json").exists():
            about = {**recipe.as_json(), "command": command_of(recipe), "versions": versions()}
            write_json(folder / "run.json", "run", RUN_VERSION, about)
        return folder / f"model{suffix}", _Run(recipe, folder, learner, threads).finish()


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, learner: Learner, threads: int) -> None:
        self._recipe, self._folder, self._learner = recipe, folder, learner
        self._threads = threads if recipe.algo == "td" else 1
        self._checkpoint = folder / f"checkpoint{SUFFIXES[recipe.algo]}"
        notes = learner.restore(self._checkpoint) if self._checkpoint.exists() else {}
        self._curve: Curve = notes.get("curve", [])
        stored = read_json(folder / "curve.json", "curve", RUN_VERSION) if (folder / "curve.json").exists() else {}
        if len(stored.get("points", ())) > len(self._curve):
            raise InputError(f"{self._checkpoint} is older than the run's results, and could overwrite a better model.")
        self._clock_offset = notes.get("cpu_seconds", 0) - time.process_time()
        self._deals = find_deals("dev").part(0, recipe.settings.eval_deals)

    def finish(self) -> Curve:
        learner, total = self._learner, self._recipe.steps
        if self._curve and self._curve[-1]["steps"] == learner.steps:
            self._publish()  # The last process may have died between the checkpoint and these files.
        saved_at = time.monotonic()
        win_rates = deque[float](maxlen=10)  # One round may hold only a few dozen games.
        with progress(f"Training on {self._recipe.variant}", total, learner.steps) as advance:
            while (before := learner.steps) < total:
                win_rates.append(learner.learn_a_little())
                evaluates = self._stage(learner.steps) > self._stage(before)
                if evaluates:
                    self._evaluate()
                if evaluates or time.monotonic() > saved_at + CHECKPOINT_SECONDS:
                    write_atomically(self._checkpoint, learner.pack({**self._notes(), "curve": self._curve}, True))
                    saved_at = time.monotonic()
                if evaluates:
                    self._publish()
                advance(learner.steps - before, f"winning about {fmean(win_rates):.0%} of its games")
        return self._curve

    def _stage(self, steps: int) -> int:
        return min(steps, self._recipe.steps) * self._recipe.settings.evaluations // self._recipe.steps

    def _notes(self) -> dict[str, Any]:
        recipe = self._recipe
        return {
            "command": command_of(recipe),
            "seed": recipe.seed,
            "settings": asdict(recipe.settings),
            "steps": self._learner.steps,
            "cpu_seconds": round(self._clock_offset + time.process_time(), 1),
        }

    def _evaluate(self) -> None:
        with no_progress():
            result = evaluate_here(self._learner.agent(), self._recipe.variant, self._deals, threads=self._threads)
        point = {"steps": self._learner.steps, "games": len(self._deals), "wins": int(result.won.sum())}
        self._curve.append({**point, "win_rate": result.win_rate, "ci95": result.ci95, "mean_score": result.mean_score})

    def _publish(self) -> None:
        if best_point(self._curve) is self._curve[-1]:
            write_atomically(self._folder / f"model{self._checkpoint.suffix}", self._learner.pack(self._notes(), False))
        write_json(self._folder / "curve.json", "curve", RUN_VERSION, {"deals": "dev", "points": self._curve})


def best_point(curve: Curve) -> dict[str, Any]:
    """The evaluation with the most wins, and of those the latest."""
    return max(reversed(curve), key=lambda point: point["wins"])
