"""A run's folder: what it records of the run, and the checks that keep one run from passing for another."""

import platform
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_agents.loading.model_files import ModelFile, file_digest, naming
from solitaire_agents.loading.pickles import Pickler, pickle_by_value, read_header, unpickle, with_header
from solitaire_agents.loading.sources import Sources, check_sources, digest_of_source
from solitaire_agents.loading.trust import read_trusted, sign
from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import read_json, remove, write_atomically, write_json
from solitaire_experiments.training.learners import Recipe

RUN_VERSION = 2
CHECKPOINT = "checkpoint.pkl"
_CHECKPOINT_VERSION = 1
_PACKAGES = ("solitaire-gym", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")
_KEYS = {"env": str, "options": dict, "algo": str, "steps": int, "seed": int, "settings": dict}


@dataclass(frozen=True)
class Run:
    """A finished training run."""

    steps: int
    """The moves that it played."""
    curve: list[Json]
    """Its evaluations on `dev`: dicts with `steps`, `cpu_seconds`, `win_rate` and `ci95`."""
    model: Path
    """Its last policy, as a file for `evaluate`."""


class Checkpoint(NamedTuple):
    """A run at one moment. The defaults are its start."""

    state: Any = None
    steps: int = 0
    cpu_seconds: float = 0.0
    curve: Any = ()
    metrics_bytes: int = 0
    reported: Any = None


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def read_run(folder: Path) -> Json:
    return migrations.upgrade_run(read_json(folder / "run.json", "run", RUN_VERSION, _KEYS))


def write_run(recipe: Recipe, folder: Path) -> None:
    about = {**recipe.as_json(), "command": recipe.command, "device": recipe.device, "versions": versions()}
    write_json(folder / "run.json", "run", RUN_VERSION, about)
    remove(folder / "curve.json")
    shutil.rmtree(folder / "sources", ignore_errors=True)
    write_sources(folder, recipe.learner.sources)


def write_sources(folder: Path, sources: Sources) -> None:
    for name, source in sources.items():
        if not (folder / "sources" / name).exists():
            write_atomically(folder / "sources" / name, source.text)


def stored_sources(folder: Path) -> dict[str, str]:
    """Their digests, by name."""
    root = folder / "sources"
    return {
        file.relative_to(root).as_posix(): digest_of_source(file.read_bytes()) for file in sorted(root.rglob("*.py"))
    }


def has_work(folder: Path) -> bool:
    """Whether a run has anything to reuse."""
    return (folder / "run.json").exists() and bool(
        (folder / CHECKPOINT).exists() or migrations.first_checkpoint(folder) or "model" in _read_curve(folder)
    )


def as_stored(recipe: Recipe, folder: Path) -> Recipe:
    """The recipe of the run in `folder`, which must be the one that is asked for."""
    run = read_run(folder)
    reuses = has_work(folder)
    if reuses:
        check_sources(recipe.learner.sources, stored_sources(folder), folder)
        recipe = replace(recipe.with_stored(run["settings"]), dev=run["dev"])
    was, now = ({"observation": "full", **each, **each["options"]} for each in (run, recipe.as_json()))
    pairs = [(name, was.get(name), now[name]) for name in now if name not in ("options", "settings", "dev")]
    pairs += [(name, was[name], now.get(name)) for name in run["options"]]
    compared = recipe.named if recipe.learner.is_ours else run["settings"].keys() | now["settings"].keys()
    pairs += [(name, run["settings"].get(name), now["settings"].get(name)) for name in sorted(compared)]
    if differences := [f"{name} is {old} there, not {new}" for name, old, new in pairs if str(old) != str(new)]:
        raise InputError(f"{folder} holds another run: {'; '.join(list(dict.fromkeys(differences))[:4])}.")
    return recipe


def _read_curve(folder: Path) -> Json:
    file = folder / "curve.json"
    return (
        migrations.upgrade_curve(read_json(file, "curve", RUN_VERSION, {"points": list}), folder, read_run(folder))
        if file.exists()
        else {}
    )


def write_curve(folder: Path, recipe: Recipe, points: list[Json], model: ModelFile | None = None) -> None:
    """Naming the model marks the run as finished."""
    ending = {"model": f"model{model.suffix}", "model_digest": model.digest} if model else {}
    write_json(folder / "curve.json", "curve", RUN_VERSION, {"deals": recipe.dev, "points": points, **ending})


def finished_run(folder: Path) -> Run | None:
    curve = _read_curve(folder)
    if "model" not in curve:
        return None
    model = folder / Path(curve["model"]).name
    if file_digest(model) == curve.get("model_digest", file_digest(model)):
        return Run(curve["points"][-1]["steps"], [{"cpu_seconds": None, **each} for each in curve["points"]], model)
    tell(f"{model} is missing, or is not the file that the run wrote.")
    if model.exists():
        model.replace(model.with_stem("changed-model"))
    return None


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    pickled = pickle_by_value(checkpoint._asdict(), "The state given to task.checkpoint", Pickler)
    content = with_header("checkpoint", _CHECKPOINT_VERSION, {"steps": checkpoint.steps}, pickled)
    write_atomically(folder / CHECKPOINT, sign(content))


def read_checkpoint(folder: Path) -> Checkpoint | None:
    if (file := folder / CHECKPOINT).exists():
        content = read_trusted(file)
        with naming(file):
            return Checkpoint(**unpickle(read_header(content, "checkpoint", _CHECKPOINT_VERSION)[1]))
    first = migrations.first_checkpoint(folder)
    return Checkpoint(**migrations.upgrade_checkpoint(first)) if first else None
