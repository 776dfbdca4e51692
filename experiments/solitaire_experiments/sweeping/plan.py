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

from solitaire_agents.description import BUILT_IN, Description, describe
from solitaire_agents.kit import kit_of
from solitaire_agents.model_files.files import file_digest
from solitaire_agents.solver import DEFAULT_MAX_NODES, check_solvable
from solitaire_agents.users_code.errors import CodeError
from solitaire_agents.users_code.importing import import_target
from solitaire_agents.users_code.signatures import Role, parameters_of, role_of
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.registry import find_variant
from solitaire_core.types import Json
from solitaire_experiments.evaluation.deal_sets import NAMES, DealSet, find_deals
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.parallel.execution import Execution
from solitaire_experiments.provenance.code import import_afresh
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import read_text
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.training.learners import LEARNERS, Learner, find_learner
from solitaire_experiments.training.recipe import make_recipe
from solitaire_experiments.training.setting_types import Setting
from solitaire_experiments.training.settings import Settings

MAX_CELLS = 10_000
SOLVER = "solver"
_GRID_KEYS = ("env", "agent", "deals", "seed", "budget", "max_nodes", "habits", "luck", "observation")
_DEFAULTS = {"deals": "dev", "seed": 0, "max_nodes": DEFAULT_MAX_NODES, "habits": False, "luck": False}
_TABLES = ("options", "arguments", "train")

Axes: TypeAlias = dict[tuple[str, str], list[Any]]
"""A grid's choices, by table and name. The table of its plain keys is ""."""


Player: TypeAlias = Learner | Description | None
"""The solver is None."""


class _Grid(NamedTuple):
    axes: Axes
    players: dict[str, Player]


class Plan(NamedTuple):
    title: str
    cells: list[Cell]


def read_plan(path: Path, execution: Execution | None = None) -> Plan:
    """`execution` is that of each run."""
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
        names = _Names(path.parent)
        read = [_read_grid(migrations.upgrade_grid(_merged(content, grid)), names) for grid in grids]
        if (count := sum(math.prod(map(len, grid.axes.values())) for grid in read)) > MAX_CELLS:
            raise InputError(f"It has up to {count:,} cells, and the limit is {MAX_CELLS:,}.")
        # An axis that does not apply to an agent gives the same cell again.
        cells = {cell.key: cell for grid in read for cell in _cells_of(grid, names, execution or Execution())}
    except CodeError:
        raise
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


def _choices(name: str, value: Any, depth: int = 0) -> list[Any]:
    """A list is a list of choices, unless one value is itself a list of that `depth`. TOML's null is "none"."""
    values = value if _depth_of(value) > depth else [value]
    if not values:
        raise InputError(f"{name} is an empty list.")
    return [None if isinstance(each, str) and each.lower() in ("none", "null") else each for each in values]


def _depth_of(value: Any) -> int:
    return 1 + max(map(_depth_of, value), default=0) if isinstance(value, list) else 0


def _read_grid(grid: Json, names: "_Names") -> _Grid:
    for key in grid:
        check_choice("key", key, (*_GRID_KEYS, *_TABLES))
    axes = {("", key): _choices(key, grid[key]) for key in _GRID_KEYS if key in grid}
    for key in ("env", "agent"):
        if ("", key) not in axes:
            raise InputError(f"A grid needs {key}.")
    for key in ("env", "agent", "deals"):
        for value in axes.get(("", key), ()):
            if not isinstance(value, str):
                raise InputError(f"{key} must be text in quotes, not {quote(value)}.")
    for table in _TABLES:
        if not isinstance(grid.get(table, {}), dict):
            raise InputError(f"{table} must be a table, such as [{table}].")
    agents = axes["", "agent"]
    trains = bool(grid.get("train")) and not set(LEARNERS) & set(agents)
    players = {agent: names.player(agent, trains) for agent in agents}
    learners = [each.settings for each in players.values() if isinstance(each, Learner)]
    for name, value in grid.get("options", {}).items():
        axes["options", name] = _choices(name, value)
    for name, value in grid.get("arguments", {}).items():
        axes["arguments", name] = _choices(name, value, _depth_of_argument(name, players))
    for name, value in _flattened(grid.get("train", {}), learners).items():
        settings = [found for each in learners if (found := each.find(name))]
        if learners and not settings:
            check_choice("training setting", name, ["steps", *(key for each in learners for key in each.known)])
        axes["train", name] = _choices(name, value, max((each.depth for each in settings), default=0))
    return _Grid(axes, players)


def _flattened(table: Json, learners: list[Settings], prefix: str = "") -> Json:
    """Without quotes around it, TOML reads `config.n_step` as a table in a table."""
    flat: Json = {}
    for key, value in table.items():
        name = prefix + key
        if isinstance(value, dict) and any(each.has_parts(name) for each in learners):
            flat |= _flattened(value, learners, f"{name}.")
        else:
            flat[name] = value
    return flat


def _depth_of_argument(name: str, players: dict[str, Player]) -> int:
    targets = [each.target for each in players.values() if isinstance(each, Description) and each.target]
    parameters = [parameters_of(import_target(target)).get(name) for target in targets]
    return max((Setting(each.default, each.annotation).depth for each in parameters if each), default=0)


class _Names:
    """A path is taken from the sweep file's folder if it is there, and otherwise from the current one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.player = cache(self._player)
        self.deals = cache(lambda name: DealSet(name, find_deals(self._path(name)).numbers))

    def _path(self, name: str) -> str:
        return str(self._folder / name) if name not in NAMES and os.path.isfile(self._folder / name) else name  # noqa: PTH113

    def _player(self, agent: str, trains: bool) -> Player:
        """A user's function is a learner if it takes a `task` first, or one argument in a grid that `trains`."""
        if re.fullmatch(r"[a-z]+", agent):
            check_choice("agent", agent, (*BUILT_IN, *LEARNERS, SOLVER))
        if agent in LEARNERS or agent == SOLVER:
            return None if agent == SOLVER else find_learner(agent)
        named = describe(agent)
        if not named.target:
            return describe(self._path(agent)) if named.file else named
        source, _, attribute = named.target.rpartition(":")
        target = f"{self._path(source)}:{attribute}"
        role = role_of(import_afresh(target), named.arguments, may_train=True)
        if role is Role.LEARNER or (trains and role is Role.LANGUAGE_MODEL and not named.arguments):
            return find_learner(target)
        return replace(named, target=target)


def _cells_of(grid: _Grid, names: _Names, execution: Execution) -> Iterator[Cell]:
    axes, players = grid
    agents = list(players)
    given = {table or name for table, name in axes}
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
        point: Json = _DEFAULTS | tables.pop("")
        yield _cell(point, tables, players[point["agent"]], names.deals(point["deals"]), execution)


def _cell(point: Json, tables: dict[str, Json], player: Player, deals: DealSet, execution: Execution) -> Cell:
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
        train = dict(tables["train"])
        steps = train.pop("steps")
        known = player.settings
        given = {name: value for name, value in train.items() if known.find(name)}
        is_named = point.get("observation") is not None
        recipe = make_recipe(
            variant, player, steps, seed, given, execution, names_observation=is_named, is_in_plan=True
        )
        settings["train"] = {"steps": recipe.budget, **recipe.spec.settings}
        if is_named:
            settings["observation"] = variant.observation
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
