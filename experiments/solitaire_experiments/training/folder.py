"""A run's folder: `run.json`, the copies of its files, its curve, and whether it has finished."""

import platform
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, TypedDict

import msgspec

from solitaire_agents.model_files.files import ModelFile, file_digest
from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.provenance.files import Files
from solitaire_experiments.provenance.spec import Spec
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import converted, move, read_json, write_atomically, write_json
from solitaire_experiments.training.curve import CurvePoint
from solitaire_experiments.training.recipe import Recipe

RUN_VERSION = 3
CHECKPOINT = "checkpoint.pkl"
TRACEBACK = "traceback.txt"
_SET_ASIDE = "set-aside"
_OURS = ("run.json", "sources", "metrics.csv", "tensorboard", TRACEBACK, ".progress", ".lock")
_PACKAGES = (
    *("solitaire-gym", "gymnasium", "numpy", "numba"),
    *("torch", "pytorch-optimizer", "stable-baselines3", "sb3-contrib"),
)


class _RunFile(TypedDict):
    """The keys that every version has."""

    env: str
    options: Json
    algo: str
    steps: int
    seed: int
    settings: Json


class _CurveFile(TypedDict):
    points: list[Json]


@dataclass(frozen=True)
class Run:
    """A finished training run."""

    steps: int
    """The moves that it played."""
    curve: list[CurvePoint]
    """Its evaluations on `dev`."""
    model: Path
    """Its last policy, as a file for `evaluate`."""


class Use(NamedTuple):
    """What a run has turned out to use."""

    device: str
    used_game: bool = False


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def read_spec(folder: Path, asked: Recipe | None = None) -> Spec:
    """`asked` helps to read what an earlier release stored as text."""
    file = folder / "run.json"
    run = read_json(file, "run", RUN_VERSION, _RunFile)
    return converted(migrations.upgrade_run(run, folder, asked.settings.arguments if asked else {}), Spec, file)


def used_game(folder: Path) -> bool:
    return read_json(folder / "run.json", "run", RUN_VERSION, _RunFile).get("used_game") is True


def write_run(folder: Path, spec: Spec, recipe: Recipe, use: Use) -> None:
    based_on = {key: value for key, value in recipe.variant.stored().items() if key == "based_on"}
    how = {"command": recipe.command, **use._asdict(), "versions": versions()}
    write_json(folder / "run.json", "run", RUN_VERSION, msgspec.to_builtins(spec) | based_on | how)


def write_copies(folder: Path, files: Files) -> None:
    """One that is there already is what the run began with."""
    for name, file in files.items():
        if file.content is not None and not (folder / "sources" / name).exists():
            write_atomically(folder / "sources" / name, file.content)


def has_work(folder: Path) -> bool:
    """Whether a run has anything to reuse."""
    return (folder / "run.json").exists() and (has_checkpoint(folder) or "model" in _read_curve(folder))


def has_checkpoint(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or migrations.first_checkpoint(folder) is not None


def is_finished(folder: Path) -> bool:
    return (folder / "run.json").exists() and "model" in _read_curve(folder)


def specs_of(folders: Iterable[Path], algo: str) -> list[Spec]:
    specs = [read_spec(folder) for folder in folders]
    return [spec for spec in specs if spec.algo == algo]


def _read_curve(folder: Path) -> Json:
    """A checkpoint holds the curve too, so only a finished run depends on this file."""
    file = folder / "curve.json"
    if not file.exists():
        return {}
    try:
        curve = read_json(file, "curve", RUN_VERSION, _CurveFile)
    except InputError:
        if (folder / CHECKPOINT).exists() or not any(folder.glob("model.*")):
            return {}
        raise
    return migrations.upgrade_curve(curve, folder)


def write_curve(folder: Path, spec: Spec, points: list[CurvePoint], model: ModelFile | None = None) -> None:
    """Naming the model marks the run as finished."""
    ending = {"model": f"model{model.suffix}", "model_digest": model.digest} if model else {}
    write_json(folder / "curve.json", "curve", RUN_VERSION, {"deals": spec.dev, "points": points, **ending})


def finished_run(folder: Path) -> Run | None:
    curve = _read_curve(folder)
    if "model" not in curve:
        return None
    model = folder / Path(curve["model"]).name
    digest = file_digest(model)
    if digest and digest == curve.get("model_digest", digest):
        return Run(curve["points"][-1]["steps"], migrations.upgrade_points(curve["points"]), model)
    tell(f"{model} is missing, or is not the file that the run wrote.")
    return None


def set_aside(folder: Path) -> Path | None:
    """A run that starts again must not find what it wrote before. Returns where that now is, if there was anything.

    TensorBoard's events stay, since it loses track of a file that goes. The new ones tell it to forget them.
    """
    kept = [each for each in folder.iterdir() if each.name not in (".lock", "tensorboard", "run.json")]
    kept = [each for each in kept if not each.name.startswith(f"{_SET_ASIDE}-")]
    if not kept:
        return None
    number = 1
    while (target := folder / f"{_SET_ASIDE}-{number}").exists():
        number += 1
    for each in kept:
        move(each, target / each.name)
    shutil.copy(folder / "run.json", target)  # The folder is never without one.
    return target


def has_left_nothing(folder: Path) -> bool:
    """Whether its run failed before it had a curve, a model or files of its learner's."""
    return all(each.name in _OURS or each.name.startswith(f"{_SET_ASIDE}-") for each in folder.iterdir())


def remove_run(folder: Path) -> None:
    """One that never began, as for a wrong setting."""
    if all(each.name in _OURS for each in folder.iterdir()):
        shutil.rmtree(folder, ignore_errors=True)
