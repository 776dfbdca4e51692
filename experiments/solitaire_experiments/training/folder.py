"""A run's folder: what it records of the run, and the checks that keep one run from overwriting another."""

import json
import platform
import shlex
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from solitaire_agents.learner import Recipe
from solitaire_agents.loading.policies import parameters_of
from solitaire_agents.settings import Settings
from solitaire_core.errors import InputError
from solitaire_experiments.storage.files import exists, is_unused, read_json, write_json
from solitaire_experiments.training.curve import Point
from solitaire_experiments.training.learners import RESUMABLE, make_recipe

RUN_VERSION = 1
_PACKAGES = ("solitaire-gym", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")


def command_of(recipe: Recipe) -> str:
    """A command that makes this run again."""
    settings = recipe.settings.as_json()
    if recipe.learn is None:
        defaults = make_recipe(recipe.variant, recipe.algo, 1, 0, {}).settings.as_json()
    else:
        defaults = {name: each.default for name, each in parameters_of(recipe.learn).items()} | Settings().as_json()
    words = ["solitaire-gym", "train", "--algo", recipe.algo, "--env", recipe.variant.env_id]
    if recipe.variant.observation != "full":
        words += ["--observation", recipe.variant.observation]
    words += ["--steps", str(recipe.steps), "--seed", str(recipe.seed)]
    changed = {name: value for name, value in settings.items() if str(value) != str(defaults.get(name))}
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
    return {**RESUMABLE[algo].implied(), **run["settings"]} if run.get("algo") == algo and algo in RESUMABLE else {}


def check_folder(recipe: Recipe, folder: Path, resume: bool) -> None:
    if is_unused(folder):
        return
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} is in use, and holds no run. Choose a new or empty folder.")
    if not resume:
        raise InputError(f"{folder} already holds a run. Go on with it by --resume, or choose another folder.")
    run = {"observation": "full", **read_run(folder)}
    asked = {"observation": "full", **recipe.as_json()}
    run["settings"] = {**recipe.settings.implied(), **run["settings"]}
    was, now = ({**each, **each["options"], **each["settings"]} for each in (run, asked))
    names = [name for name in now if name not in ("options", "settings") and was.get(name) != now[name]]
    if names:
        differences = "; ".join(f"{name} is {was.get(name)} there, not {now[name]}" for name in names[:4])
        raise InputError(f"{folder} holds another run: {differences}.")
    kept = [*folder.glob("model.*"), *folder.glob("curve.json")]
    if kept and recipe.learn is None and not any(folder.glob("checkpoint.*")):
        raise InputError(
            f"{folder} has no checkpoint to go on from, and starting again would overwrite its {kept[0].name}."
        )


def write_run(recipe: Recipe, folder: Path) -> None:
    if not (folder / "run.json").exists():
        about = {**recipe.as_json(), "command": command_of(recipe), "versions": versions()}
        write_json(folder / "run.json", "run", RUN_VERSION, about)


def read_curve(folder: Path) -> list[Point]:
    file = folder / "curve.json"
    return list(read_json(file, "curve", RUN_VERSION).get("points", ())) if file.exists() else []


def write_curve(folder: Path, points: list[Point]) -> None:
    # A point from an earlier release stays as it was stored.
    stored = [{key: value for key, value in point.items() if value is not None} for point in points]
    write_json(folder / "curve.json", "curve", RUN_VERSION, {"deals": "dev", "points": stored})
