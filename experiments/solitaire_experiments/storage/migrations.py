"""What earlier releases stored, turned into today's form as it is read. No other code knows that it was old.

Model and policy files have theirs beside their loaders, in `solitaire_agents.loading.migrations`.
"""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.loading.archives import open_archive
from solitaire_agents.loading.trust import read_trusted
from solitaire_agents.value import weights_file
from solitaire_core.errors import InputError
from solitaire_core.types import Array, Json, Options
from solitaire_experiments.evaluation.deal_sets import DealSet

FIRST_DEV = DealSet("0:10000", range(10_000))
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


def deals_as_stored(deals: DealSet, stored_digests: Iterable[object]) -> DealSet:
    """A folder that was made before `dev` moved keeps the deals that it had."""
    return FIRST_DEV if deals.name == "dev" and FIRST_DEV.digest in stored_digests else deals


def upgrade_settings(algo: str, settings: Options) -> Json:
    """A stored run of `td` does not name the settings that came after it. To `alphazero`, null meant its own epochs."""
    if algo == "alphazero":
        return {name: value for name, value in settings.items() if value is not None}
    return {**(_FIRST_TD_SETTINGS if algo == "td" else {}), **settings}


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
    if agent in ("value", "search"):
        result.setdefault("agent_id", f"{agent}-v0")
    return result


def upgrade_track(track: Json, version: int) -> Json:
    first = {"version": 1, "envs": ["Scoundrel-v0", "Stormy-v0"], "dev": FIRST_DEV.name, "other_observations": []}
    return track | first if version == 1 else track


def upgrade_run(run: Json) -> Json:
    if run["version"] > 1:
        return run
    return run | {"dev": FIRST_DEV.name, "settings": upgrade_settings(run["algo"], run["settings"])}


def upgrade_curve(curve: Json, folder: Path, run: Json) -> Json:
    """Version 1 did not say whether its run had finished. `td` and `ppo` wrote their model on the way."""
    model = next(filter(Path.exists, (folder / f"model.{each}" for each in ("policy", "npz", "zip"))), None)
    if curve["version"] > 1 or model is None:
        return curve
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
    is_first = json.loads((folder / "run.json").read_bytes())["version"] == 1
    return next(filter(Path.exists, (folder / f"checkpoint.{each}" for each in ("npz", "zip") if is_first)), None)


def _first_notes(checkpoint: Path) -> Json:
    if checkpoint.suffix == ".npz":
        return weights_file.load_model(checkpoint).made_by
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return dict(json.loads(archive.read("solitaire-gym.json")))
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {checkpoint}: it is cut off or damaged ({error}).") from error


def upgrade_checkpoint(checkpoint: Path) -> Json:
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
    network = weights_file.load_model(checkpoint).network
    with open_archive(checkpoint, "value", weights_file.VERSION) as (_, arrays):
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
