"""Reads a sweep file into cells, naming any mistake before work starts. docs/guides/sweeps.md gives the format."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from solitaire_agents.kit import kit_of
from solitaire_agents.loading.description import BUILT_IN, Description, describe
from solitaire_agents.loading.model_files import file_digest
from solitaire_agents.loading.policies import parameters_of, takes_text
from solitaire_agents.loading.sources import import_afresh
from solitaire_agents.solver import DEFAULT_MAX_NODES, check_solvable
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.registry import Variant, find_variant
from solitaire_experiments.evaluation.deal_sets import NAMES, DealSet, find_deals
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.storage.files import read_text
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.training.learners import LEARNERS, Learner, find_learner, make_recipe

MAX_CELLS = 10_000
SOLVER = "solver"
_GRID_KEYS = ("env", "agent", "deals", "seed", "budget", "max_nodes", "habits", "luck", "observation")
_DEFAULTS = {"deals": "dev", "seed": 0, "budget": None, "max_nodes": DEFAULT_MAX_NODES, "observation": None}
_DEFAULTS |= {"habits": False, "luck": False}
_TABLES = ("options", "train", "arguments")


@dataclass(frozen=True)
class Plan:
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
        grids = [_Grid(_merged(content, grid), path.parent) for grid in grids]
        if (count := sum(grid.size for grid in grids)) > MAX_CELLS:
            raise InputError(f"It has up to {count:,} cells, and the limit is {MAX_CELLS:,}.")
        cells = {cell.key: cell for grid in grids for cell in grid.cells()}
    except (tomllib.TOMLDecodeError, InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    return Plan(title, list(cells.values()))


def _merged(top: dict[str, Any], grid: dict[str, Any]) -> dict[str, Any]:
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


def _combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


class _Grid:
    def __init__(self, table: dict[str, Any], folder: Path) -> None:
        for key in table:
            check_choice("key", key, (*_GRID_KEYS, *_TABLES))
        if isinstance(table.get("train"), dict) and "algo" in table["train"]:
            settings = dict(table["train"])
            others = _choices("agent", table["agent"]) if "agent" in table else []
            table = {**table, "agent": [*others, *_choices("algo", settings.pop("algo"))], "train": settings}
        for key in ("env", "agent"):
            if key not in table:
                raise InputError(f"A grid needs {key}.")
        self._folder = folder
        self._given = set(table)
        self._options, self._train, self._arguments = (self._subtable(table, key) for key in _TABLES)
        plain = _DEFAULTS | table
        self._axes = {key: _choices(key, plain[key]) for key in _GRID_KEYS}
        self.size = math.prod(
            len(each) for axes in (self._axes, self._options, self._train, self._arguments) for each in axes.values()
        )
        self._find_deals = cache(self._read_deals)
        self._learner = cache(self._find_learner)
        for key in ("env", "agent", "deals"):
            for value in self._axes[key]:
                if not isinstance(value, str):
                    raise InputError(f"{key} must be text in quotes, not {quote(value)}.")

    @staticmethod
    def _subtable(table: dict[str, Any], key: str) -> dict[str, list[Any]]:
        if not isinstance(table.get(key, {}), dict):
            raise InputError(f"{key} must be a table, such as [{key}].")
        return {name: _choices(name, value) for name, value in table.get(key, {}).items()}

    def _beside_file(self, name: str) -> str:
        """A path is taken from the sweep file's folder if it is there, and otherwise from the current one."""
        return str(self._folder / name) if name not in NAMES and os.path.isfile(self._folder / name) else name  # noqa: PTH113

    def _find_learner(self, agent: str) -> Learner | None:
        """A user's function is a learner if it takes a `task` first, or if `[train]` is for no other."""
        if agent in LEARNERS or agent == SOLVER:
            return None if agent == SOLVER else find_learner(agent)
        named = self._describe(agent)
        function = named.target and import_afresh(named.target)
        if not function or named.arguments:
            return None
        is_for_this = bool(self._train) and not set(LEARNERS) & set(self._axes["agent"])
        takes_task = next(iter(parameters_of(function)), None) == "task"
        return find_learner(named.target) if takes_task or (is_for_this and takes_text(function)) else None

    def _describe(self, agent: str) -> Description:
        if re.fullmatch(r"[a-z]+", agent):
            check_choice("agent", agent, (*BUILT_IN, *LEARNERS, SOLVER))
        name = describe(agent)
        if name.target:
            source, _, attribute = name.target.rpartition(":")
            return replace(name, target=f"{self._beside_file(source)}:{attribute}")
        return describe(self._beside_file(agent)) if name.file else name

    def _read_deals(self, name: str) -> DealSet:
        return DealSet(name, find_deals(self._beside_file(name)).numbers)

    def cells(self) -> Iterator[Cell]:
        agents = self._axes["agent"]
        names = {agent: self._describe(agent) for agent in agents if agent != SOLVER and not self._learner(agent)}
        learners = list(filter(None, map(self._learner, agents)))
        users = {
            "train": learners,
            "budget": any(name.takes_budget for name in names.values()),
            "arguments": any(name.takes_arguments for name in names.values()),
            "max_nodes": SOLVER in agents,
        }
        for key in self._given & set(users):
            if not users[key]:
                raise InputError(f"{key} is set, but applies to none of the agents {', '.join(agents)}.")
        if learners and "steps" not in self._train:
            raise InputError(f"{learners[0].name} needs steps, in a [train] table.")
        for setting in self._train:
            known = ["steps", *(each for learner in learners for each in learner.parameters)]
            check_choice("training setting", setting, known)

        for point in _combinations(self._axes):
            for options in _combinations(self._options):
                variant = find_variant(point["env"], options, point["observation"])
                name = names.get(point["agent"])
                for arguments in _combinations(self._arguments if name and name.takes_arguments else {}):
                    yield from self._cells_at(point, variant, arguments)

    def _cells_at(self, point: dict[str, Any], variant: Variant, arguments: dict[str, Any]) -> Iterator[Cell]:
        agent = point["agent"]
        seed = check_deal(point["seed"], "seed")
        deals = self._find_deals(point["deals"])
        settings: dict[str, Any] = {
            "env": variant.env_id,
            "options": variant.stated_options,
            "agent": agent,
            "seed": seed,
            "deals": deals.name,
            "deals_digest": deals.digest,
        }
        settings |= {"arguments": arguments} if arguments else {}
        settings |= {"observation": variant.observation} if variant.observation != "full" else {}
        if check_flag("luck", point["luck"]) and agent != SOLVER:
            find_judge(True, variant)
            settings["luck"] = True
        if check_flag("habits", point["habits"]):
            kit = kit_of(variant.game)
            kit.need(kit.statistics, "play statistics for habits")
            settings["habits"] = True
        if agent == SOLVER:
            max_nodes = check_whole("max_nodes", point["max_nodes"], 1, 2**62)
            check_solvable(variant.game, variant.env_id)
            yield Cell({**settings, "seed": 0, "max_nodes": max_nodes}, variant, deals)
        elif learner := self._learner(agent):
            own = {name: values for name, values in self._train.items() if name in ("steps", *learner.parameters)}
            for changes in _combinations(own):
                recipe = make_recipe(variant, learner, changes.pop("steps"), seed, changes, is_in_plan=True)
                yield Cell(
                    {**settings, "train": {"steps": recipe.steps, **recipe.stored_settings}},
                    variant,
                    deals,
                    recipe=recipe,
                )
        else:
            name = self._describe(agent).with_arguments(arguments)
            if name.takes_budget and point["budget"] is not None:
                name = name.with_budget(point["budget"])
                settings["budget"] = name.budget
            if name.file:
                settings["model_digest"] = str(file_digest(Path(name.file)))[:16]
            yield Cell(settings, variant, deals, name)
