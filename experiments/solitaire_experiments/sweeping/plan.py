"""Reads a sweep file into cells, naming any mistake before work starts. docs/guides/sweeps.md gives the format."""

import itertools
import math
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from solitaire_agents.kit import kit_of
from solitaire_agents.loading.description import BUILT_IN, Description, describe
from solitaire_agents.loading.model_files import file_digest
from solitaire_agents.loading.policies import parameters_of, takes_text
from solitaire_agents.loading.sources import import_afresh
from solitaire_agents.solver import DEFAULT_MAX_NODES, check_solvable
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.registry import find_variant
from solitaire_core.types import Json
from solitaire_experiments.evaluation.deal_sets import NAMES, DealSet, find_deals
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.storage.files import read_text
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.training.learners import LEARNERS, Learner, find_learner, make_recipe

MAX_CELLS = 10_000
SOLVER = "solver"
_GRID_KEYS = ("env", "agent", "deals", "seed", "budget", "max_nodes", "habits", "luck", "observation")
_DEFAULTS = {"deals": "dev", "seed": 0, "max_nodes": DEFAULT_MAX_NODES, "habits": False, "luck": False}
_TABLES = ("options", "arguments", "train")

Axes: TypeAlias = dict[tuple[str, str], list[Any]]
"""A grid's choices, by table and name. The table of its plain keys is ""."""


class Plan(NamedTuple):
    title: str
    cells: list[Cell]


def read_plan(path: Path) -> Plan:
    text = read_text(path, 2**20)
    try:
        content = tomllib.loads(text)
        for key in content:
            check_choice("key", key, ("version", "title", "grid", *_GRID_KEYS, *_TABLES))
        if (version := check_whole("version", content.pop("version", SWEEP_VERSION), 1, 999)) != SWEEP_VERSION:
            raise InputError(f"It has format version {quote(version)}, and this release reads {SWEEP_VERSION}.")
        title = str(content.pop("title", path.stem))
        grids = content.pop("grid", [{}])
        grids = [grids] if isinstance(grids, dict) else grids
        if not isinstance(grids, list) or not grids or not all(isinstance(grid, dict) for grid in grids):
            raise InputError("Write each grid as a [[grid]] table.")
        all_axes = [_axes_of(_merged(content, grid)) for grid in grids]
        if (count := sum(math.prod(map(len, axes.values())) for axes in all_axes)) > MAX_CELLS:
            raise InputError(f"It has up to {count:,} cells, and the limit is {MAX_CELLS:,}.")
        names = _Names(path.parent)
        # An axis that does not apply to an agent gives the same cell again.
        cells = {cell.key: cell for axes in all_axes for cell in _cells_of(axes, names)}
    except (tomllib.TOMLDecodeError, InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    return Plan(title, list(cells.values()))


def _merged(top: Json, grid: Json) -> Json:
    """A grid's key replaces the one at the top of the file, and its table adds to the top one."""
    tables = {
        key: top[key] | grid[key]
        for key in _TABLES
        if isinstance(top.get(key), dict) and isinstance(grid.get(key), dict)
    }
    return top | grid | tables


def _choices(name: str, value: Any) -> list[Any]:
    """A list is a list of choices. TOML has no null, so it is written "none"."""
    is_flat = isinstance(value, list) and not any(isinstance(each, list) for each in value)
    is_one_network = name in ("net_arch", "widths") and is_flat
    values = value if isinstance(value, list) and not is_one_network else [value]
    if not values:
        raise InputError(f"{name} is an empty list.")
    return [None if isinstance(each, str) and each.lower() in ("none", "null") else each for each in values]


def _axes_of(grid: Json) -> Axes:
    for key in grid:
        check_choice("key", key, (*_GRID_KEYS, *_TABLES))
    axes = {("", key): _choices(key, grid[key]) if key in grid else [] for key in _GRID_KEYS}
    for table in _TABLES:
        if not isinstance(grid.get(table, {}), dict):
            raise InputError(f"{table} must be a table, such as [{table}].")
        axes |= {(table, name): _choices(name, value) for name, value in grid.get(table, {}).items()}
    axes["", "agent"] = axes["", "agent"] + axes.pop(("train", "algo"), [])
    for key in ("env", "agent"):
        if not axes["", key]:
            raise InputError(f"A grid needs {key}.")
    for key in ("env", "agent", "deals"):
        for value in axes["", key]:
            if not isinstance(value, str):
                raise InputError(f"{key} must be text in quotes, not {quote(value)}.")
    return {name: choices for name, choices in axes.items() if choices}


class _Names:
    """A path is taken from the sweep file's folder if it is there, and otherwise from the current one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.deals = cache(lambda name: DealSet(name, find_deals(self._path(name)).numbers))

    def _path(self, name: str) -> str:
        return str(self._folder / name) if name not in NAMES and os.path.isfile(self._folder / name) else name  # noqa: PTH113

    def player(self, agent: str, trains: bool) -> Learner | Description | None:
        """A user's function is a learner if it takes a `task` first, or if it `trains`. The solver is None."""
        if re.fullmatch(r"[a-z]+", agent):
            check_choice("agent", agent, (*BUILT_IN, *LEARNERS, SOLVER))
        if agent in LEARNERS or agent == SOLVER:
            return None if agent == SOLVER else find_learner(agent)
        named = describe(agent)
        if not named.target:
            return describe(self._path(agent)) if named.file else named
        source, _, attribute = named.target.rpartition(":")
        function = import_afresh(target := f"{self._path(source)}:{attribute}")
        is_learner = next(iter(parameters_of(function)), None) == "task" or (trains and takes_text(function))
        return find_learner(target) if is_learner and not named.arguments else replace(named, target=target)


def _cells_of(axes: Axes, names: _Names) -> Iterator[Cell]:
    agents = axes["", "agent"]
    given = {table or name for table, name in axes}
    players = {agent: names.player(agent, "train" in given and not set(LEARNERS) & set(agents)) for agent in agents}
    learners = [each for each in players.values() if isinstance(each, Learner)]
    described = [each for each in players.values() if isinstance(each, Description)]
    users = {
        "train": learners,
        "budget": any(each.takes_budget for each in described),
        "arguments": any(each.takes_arguments for each in described),
        "max_nodes": SOLVER in agents,
    }
    for key in given:
        if not users.get(key, True):
            raise InputError(f"{key} is set, but applies to none of the agents {', '.join(agents)}.")
    if learners and ("train", "steps") not in axes:
        raise InputError(f"{learners[0].name} needs steps, in a [train] table.")
    for values in itertools.product(*axes.values()):
        tables = defaultdict[str, Json](dict)
        for (table, name), value in zip(axes, values, strict=True):
            tables[table][name] = value
        for name in tables["train"]:
            check_choice("training setting", name, ["steps", *(key for each in learners for key in each.parameters)])
        point: Json = _DEFAULTS | tables.pop("")
        yield _cell(point, tables, players[point["agent"]], names.deals(point["deals"]))


def _cell(point: Json, tables: dict[str, Json], player: Learner | Description | None, deals: DealSet) -> Cell:
    variant = find_variant(point["env"], tables["options"], point.get("observation"))
    seed = check_deal(point["seed"], "seed")
    settings: Json = {
        "env": variant.env_id,
        "options": variant.stated_options,
        "agent": point["agent"],
        "seed": seed,
        "deals": deals.name,
        "deals_digest": deals.digest,
    }
    if variant.observation != "full":
        settings["observation"] = variant.observation
    if check_flag("luck", point["luck"]) and player:
        find_judge(True, variant)
        settings["luck"] = True
    if check_flag("habits", point["habits"]):
        kit = kit_of(variant.game)
        kit.need(kit.statistics, "play statistics for habits")
        settings["habits"] = True
    if player is None:
        check_solvable(variant.game, variant.env_id)
        max_nodes = check_whole("max_nodes", point["max_nodes"], 1, 2**62)
        return Cell({**settings, "seed": 0, "max_nodes": max_nodes}, variant, deals)
    if isinstance(player, Learner):
        changes = {name: value for name, value in tables["train"].items() if name in player.parameters}
        recipe = make_recipe(variant, player, tables["train"]["steps"], seed, changes, is_in_plan=True)
        settings["train"] = {"steps": recipe.steps, **recipe.stored_settings}
        return Cell(settings, variant, deals, recipe=recipe)
    if player.takes_arguments and tables["arguments"]:
        player = player.with_arguments(tables["arguments"])
        settings["arguments"] = tables["arguments"]
    if player.takes_budget and point.get("budget") is not None:
        player = player.with_budget(point["budget"])
        settings["budget"] = player.budget
    if player.file:
        settings["model_digest"] = str(file_digest(Path(player.file)))[:16]
    return Cell(settings, variant, deals, player)
