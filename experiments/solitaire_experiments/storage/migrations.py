"""What earlier releases stored, turned into today's form as it is read. No other code knows that it was old.

Model and policy files have theirs beside their loaders, in `solitaire_agents.model_files.migrations`.
"""

import hashlib
import io
import json
import shlex
import zipfile
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.model_files import npz
from solitaire_agents.model_files.archives import open_archive
from solitaire_agents.model_files.trust import read_trusted
from solitaire_core.errors import InputError
from solitaire_core.types import Array, Json, Options
from solitaire_experiments.provenance.data import as_data, fields_of, is_dataclass_instance

FIRST_DEV = "0:10000"
_FIRST_DEV_DIGEST = hashlib.sha256(b"range(0, 10000)").hexdigest()[:16]
_UNKNOWN_CODE = {"release": "2.0.0 or earlier", "files": {}}
_CHOSE_ONE_HOT = ("torch-ppo", "pqn", "gru-ppo", "alphazero")
_FIRST_TD_SETTINGS = {
    "n_epochs": 1,
    "score_scale": 0,
    "draws": 1,
    "rival_weight": 0,
    "exact_endgame": False,
    "search_targets": False,
    "width": 256,
    "start_from": None,
    "across_rules": False,
}


def deals_as_stored(name: str, stored_digests: Iterable[object]) -> str:
    """A folder that was made before `dev` moved keeps the deals that it had."""
    return FIRST_DEV if name == "dev" and _FIRST_DEV_DIGEST in stored_digests else name


def upgrade_settings(algo: str, settings: Options, arguments: Options) -> Json:
    """Our learners' settings that came later get the values that they had in effect.

    `arguments` are those of the call that would go on. Where one has the text that was stored, it stands for that text.
    """
    later: dict[str, Options] = {
        "td": _FIRST_TD_SETTINGS,
        "ppo": {"vf_coef": 0.5, "max_grad_norm": 0.5, "activation": "relu", "augment": False, "optimizer": "adam"},
        "gru-ppo": {"activation": "relu", "final_entropy_weight": settings.get("entropy_weight")},
    }
    upgraded = dict(later.get(algo, {}))
    for name, value in settings.items():
        if algo == "alphazero" and value is None:  # It meant the learner's own number of epochs.
            continue
        if name in arguments and _was_stored_as(value, arguments[name]):
            upgraded |= _as_stored_today(name, arguments[name])
        else:
            upgraded[name] = value
    return upgraded


def _was_stored_as(stored: Any, value: Any) -> bool:
    """A closure's name never said which one it was."""
    text = json.dumps(value, default=lambda each: getattr(each, "__qualname__", None) or str(each), skipkeys=True)
    return stored == json.loads(text) and not getattr(value, "__closure__", None)


def _as_stored_today(name: str, value: Any) -> Json:
    if not is_dataclass_instance(value):
        return {name: as_data(value)}
    fields = [_as_stored_today(f"{name}.{field}", each) for field, each in fields_of(value).items()]
    return {leaf: data for field in fields for leaf, data in field.items()}


def upgrade_grid(grid: Json) -> Json:
    """A sweep file could name its learners as `algo` in the table `train`."""
    train = grid.get("train")
    if not isinstance(train, dict) or "algo" not in train:
        return grid
    agents = [*_as_list(grid.get("agent", [])), *_as_list(train["algo"])]
    return grid | {"agent": agents, "train": {name: value for name, value in train.items() if name != "algo"}}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def spec_of_cell(settings: Json, named_in_plan: Iterable[tuple[str, Any]], arguments: Options) -> Json:
    """For a trained cell with no run folder. A value counts as the user's if today's plan still names it."""
    train = dict(settings["train"])
    steps = train.pop("steps")
    resolved = upgrade_settings(settings["agent"], train, arguments)
    named = [name for name, value in named_in_plan if name in resolved and resolved[name] == value]
    if "observation" in settings:
        named.append("observation")
    return {
        "env": settings["env"],
        "options": settings["options"],
        "observation": settings.get("observation", "full"),
        "seed": settings["seed"],
        "steps": steps,
        "settings": resolved,
        "named": named,
    }


def upgrade_entry(about: Json) -> Json:
    return {"name": None, "captured": None} | about


def upgrade_entry_settings(about: Json, settings: Options, arguments: Options) -> Options:
    """They are digested as they were stored, so they are upgraded only to be compared."""
    return settings if about["version"] > 2 else upgrade_settings(about["learner"], settings, arguments)


def upgrade_seed_run(about: Json) -> Json:
    return {"files": about.get("sources", {}), "suite_code": [_UNKNOWN_CODE]} | about


def upgrade_record(record: Json) -> None:
    """A deck whose skips shuffle had the seed 0, and a text agent's ending was kept only in its transcript."""
    options = record.get("options")
    if (
        record.get("deck")
        and record.get("deal") is None
        and isinstance(options, dict)
        and options.get("skipped") == "shuffled"
    ):
        record["deal"] = 0
    turns = record.get("transcript")
    last = turns[-1] if isinstance(turns, list) and turns else None
    if isinstance(last, dict) and "prompt" in last and not last.get("move"):
        record.setdefault("ended_by", "error" if "error" in last else "unreadable")


def upgrade_cell_result(agent: str, result: Json) -> Json:
    result.pop("won", None)
    if "curve" in result:
        result.setdefault("code", _UNKNOWN_CODE["release"])
    if agent in ("value", "search"):
        result.setdefault("agent_id", f"{agent}-v0")
    return result


def upgrade_track(track: Json, version: int) -> Json:
    first = {"version": 1, "envs": ["Scoundrel-v0", "Stormy-v0"], "dev": FIRST_DEV, "other_observations": []}
    return track | first if version == 1 else track


def upgrade_run(run: Json, folder: Path, arguments: Options) -> Json:
    """Before version 3, only the command said what the user had named, and only `sources/` which files were used."""
    if run["version"] > 2:
        return run
    words = shlex.split(run.get("command", ""))
    assigned = [word.partition("=")[0] for flag, word in pairwise(words) if flag == "--set"]
    settings = upgrade_settings(run["algo"], run["settings"], arguments)
    named = [name for name in settings if name.partition(".")[0] in assigned]
    observation = run.get("observation")
    if run["version"] == 2 and run["algo"] in _CHOSE_ONE_HOT and observation != "table":
        observation = "one_hot"  # whatever the user had named
    elif "--observation" in words:
        named.append("observation")
    sources = folder / "sources"
    files = {each.relative_to(sources).as_posix(): each.read_bytes() for each in sorted(sources.rglob("*.py"))}
    return run | {
        "dev": run["dev"] if run["version"] == 2 else FIRST_DEV,
        "settings": settings,
        "named": named,
        "observation": observation,
        "files": {name: hashlib.sha256(text).hexdigest() for name, text in files.items()},
        "suite_code": [_UNKNOWN_CODE],
    }


def upgrade_points(points: list[Any]) -> list[Any]:
    return [{"cpu_seconds": None} | point for point in points]


def upgrade_curve(curve: Json, folder: Path) -> Json:
    """Version 1 did not say whether its run had finished. `td` and `ppo` wrote their model on the way."""
    model = next(filter(Path.exists, (folder / f"model.{each}" for each in ("policy", "npz", "zip"))), None)
    if curve["version"] > 1 or model is None:
        return curve
    run = json.loads((folder / "run.json").read_bytes())
    if run["algo"] in ("td", "ppo") and curve["points"][-1]["steps"] < run["steps"]:
        if (checkpoint := first_checkpoint(folder)) is None:
            raise InputError(
                f"{folder} has no checkpoint to go on from, and starting again would overwrite {model.name}."
            )
        notes = _first_notes(checkpoint)
        if not notes.get("finished") or len(notes["curve"]) > len(curve["points"]):
            return curve
    return curve | {"model": model.name}


def first_checkpoint(folder: Path) -> Path | None:
    """`td` and `ppo` had formats of their own."""
    for algo, name in {"td": "checkpoint.npz", "ppo": "checkpoint.zip"}.items():
        if (folder / name).exists() and json.loads((folder / "run.json").read_bytes())["algo"] == algo:
            return folder / name
    return None


def _first_notes(checkpoint: Path) -> Json:
    if checkpoint.suffix == ".npz":
        return npz.load_model(checkpoint).made_by
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return dict(json.loads(archive.read("solitaire-gym.json")))
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {checkpoint}: it is cut off or damaged ({error}).") from error


def upgrade_checkpoint(fields: Json, version: int, algo: str) -> Json:
    """Stable-Baselines3's callback kept the normalizers itself, and `alphazero` had other names for its layers."""
    state = fields["state"]
    if version > 1 or not isinstance(state, dict):
        return fields
    if state.keys() == {"parameters", "statistics"}:
        resumed = {"parameters": state["parameters"], "counters": {"num_timesteps": fields["steps"]}}
        return fields | {"state": resumed, "statistics": [state["statistics"]]}
    if algo == "alphazero":
        return fields | {"state": state | {"network": _as_equivariant_mlp(state["network"])}}
    return fields


def _as_equivariant_mlp(weights: Json) -> Json:
    last = max(int(name.split(".")[1]) for name in weights if name.startswith("layers."))
    renamed = {name.replace(f"layers.{last}.", "head.").replace("layers.", "trunk."): weights[name] for name in weights}
    return renamed | {"unrotate": weights["unrotate"].flatten()}


def read_first_checkpoint(checkpoint: Path) -> Json:
    notes = _first_notes(checkpoint)
    if checkpoint.suffix == ".npz":
        state = _td_state(checkpoint)
    else:
        from stable_baselines3.common.save_util import load_from_zip_file

        parameters = load_from_zip_file(io.BytesIO(read_trusted(checkpoint)), load_data=False, device="cpu")[1]
        state = {"parameters": parameters, "statistics": {}}
    return {
        "state": state,
        "steps": notes["steps"],
        "curve": notes["curve"],
        "cpu_seconds": notes.get("cpu_seconds", 0),
    }


def _td_state(checkpoint: Path) -> Json:
    network = npz.load_model(checkpoint).network
    with open_archive(checkpoint, "value", npz.VERSION) as (_, arrays):
        optimizers = [
            {name.partition("_")[2]: arrays[name] for name in arrays if name.startswith(f"layer{depth}_")}
            for depth in range(len(network))
        ]
        first = optimizers[0]
        # The features that came later get rows before the bias's, as in the network.
        new = [len(first["mean"]) - 1] * (len(network.first) - len(first["mean"]))
        player = [arrays.get(f"player_{name}", layer) for name, layer in network._asdict().items()]
    if len(player[0]) < len(network.first):
        player[0] = np.insert(player[0], new, 0, axis=0)
    for name, value in {"mean": 0, "square": 0.01, "input_spread": 0, "input_axes": 0}.items():
        first[name] = np.insert(first[name], new, value, axis=0) if new else first[name]
        first[name] = np.insert(first[name], new, 0, axis=1) if new and name.startswith("input") else first[name]
    for row in range(len(network.first) - 1 - len(new), len(network.first) - 1):
        first["input_axes"][row, row] = 1
    return {"network": list(network), "player": player, "optimizers": optimizers}


def upgrade_evaluation(about: Json, arrays: Any, agent: Agent, identities: Json) -> tuple[Json, Mapping[str, Array]]:
    """`identities` are those of today's agent and judge."""
    if about["version"] > 2:
        return about, arrays
    if about["version"] == 1:
        about["known_as"] = _known_by_name(about["settings"], agent, identities["agent"], identities["luck"])
    for each in about["known_as"]["agent"]:
        each["kind"] = each["kind"].replace("ppo", "policy")
    if any(each and each["name"].endswith(("-v0", "-v1")) for each in about["known_as"]["luck"]):
        about["known_as"]["luck"].append(None)  # That judge is no longer shipped, so it may go on without one.
    outcomes = arrays["outcomes"]
    unknown = {"sources": {}, "statistics": {}, "cpu_seconds": about["seconds"], "records_in": None}
    return unknown | about, {name: outcomes[name] for name in outcomes.dtype.names}


def _known_by_name(settings: Json, player: Agent, agent: Any, judge: Any) -> dict[str, list[Any]]:
    """Version 1 told agents apart by their names, and files by their digests."""
    (given, name), budget, judged = map(settings.pop, ("agent", "budget", "luck"))
    is_same_agent = name == agent["name"] and given in (agent["digest"], player.description.given)
    is_same_agent &= budget == agent["budget"] or "budget" in given
    if judged and not (
        judge and judged[1] == judge["name"] and (not judged[0] or judged[0].startswith(judge["digest"]))
    ):
        judge = {"name": judged[1]}
    return {"agent": [agent] if is_same_agent else [], "luck": [judge if judged else None]}
