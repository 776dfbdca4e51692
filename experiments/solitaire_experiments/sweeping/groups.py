"""A sweep's cells that differ only in their seeds, and their means."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from solitaire_agents.model_files.archives import open_archive
from solitaire_core.types import Array, Interval, Json
from solitaire_experiments.evaluation import checkpoint
from solitaire_experiments.provenance.data import setting_words
from solitaire_experiments.reports.stats import mean_interval, wilson, win_rate_interval
from solitaire_experiments.sweeping.cell import GAMES, Cell
from solitaire_experiments.sweeping.plan import SOLVER

_ALWAYS_SHOWN = r"budget|observation|argument\..*"
_SHOWN_IF_VARIED = r"deals|max_nodes|luck|habits|train\..*"


def flat_settings(settings: Json) -> Json:
    flat = {name: value for name, value in settings.items() if not isinstance(value, dict)}
    for table in ("options", "train", "arguments"):
        flat |= {f"{table.removesuffix('s')}.{name}": value for name, value in settings.get(table, {}).items()}
    return flat


def cell_labels(cells: list[Cell], results: dict[str, Json]) -> dict[str, str]:
    """For each cell, what tells it from the others on its id, apart from its seed."""
    rivals = defaultdict(list)
    for cell in cells:
        rivals[cell.variant.env_id, cell.settings["agent"]].append(
            flat_settings(cell.settings) | _code_of(cell, results)
        )
    varied = {key: _varied(all_settings) for key, all_settings in rivals.items()}
    deals_vary = len({cell.deals.name for cell in cells}) > 1
    labels = {}
    for cell in cells:
        agent = cell.settings["agent"]
        words = [f"{agent} (sees every card)" if agent == SOLVER else agent]
        words += [f"{name}={value}" for name, value in cell.variant.changes.items()]
        for name, value in (flat_settings(cell.settings) | _code_of(cell, results)).items():
            varies = deals_vary if name == "deals" else name in varied[cell.variant.env_id, agent]
            if re.fullmatch(_ALWAYS_SHOWN, name) or (varies and re.fullmatch(_SHOWN_IF_VARIED, name)):
                words.append(f"{name.partition('.')[2] or name}={setting_words(value)}")
        labels[cell.key] = ", ".join(words)
    return labels


def _varied(all_settings: list[Json]) -> set[str]:
    names = {name for settings in all_settings for name in settings}
    return {name for name in names if len({str(settings.get(name)) for settings in all_settings}) > 1}


def _code_of(cell: Cell, results: dict[str, Json]) -> Json:
    """A change to the user's own code is refused. Ours changes with a release, and its runs then share no mean."""
    if cell.recipe is None or not cell.recipe.learner.code.is_ours:
        return {}
    return {"train.code": results.get(cell.key, {}).get("code", str(cell.recipe.learner.code.suite_code))}


@dataclass(eq=False)
class Group:
    label: str
    cells: list[Cell]
    results: list[Json]
    folder: Path

    @property
    def first(self) -> Cell:
        return self.cells[0]

    def mean(self, name: str) -> float | None:
        """None unless every seed has that figure."""
        if any(result.get(name) is None for result in self.results):
            return None
        return fmean(result[name] for result in self.results)

    @property
    def win_rate(self) -> float:
        return fmean(result["win_rate"] for result in self.results)

    @cached_property
    def ci95(self) -> Interval:
        """Over both seeds and deals, as an entry's. One seed has Wilson's."""
        if len(self.cells) == 1:
            low, high = self.results[0]["ci95"]
            return low, high
        files = [self.folder / cell.folder / GAMES for cell in self.cells]
        if all(file.exists() for file in files):
            return win_rate_interval(np.array([_wins_in(file) for file in files], float))
        # Without the results by deal, the seeds must be taken to share all their luck.
        games = self.results[0]["games"]
        by_deals = wilson(round(self.win_rate * games), games)
        by_seeds = mean_interval([result["win_rate"] for result in self.results])
        below, above = np.hypot(np.subtract(by_deals, self.win_rate), np.subtract(by_seeds, self.win_rate))
        return max(0.0, self.win_rate - below), min(1.0, self.win_rate + above)


def _wins_in(file: Path) -> Array:
    with open_archive(file, "evaluation", checkpoint.VERSION) as (_, arrays):
        return np.array(arrays["won"])


def groups_of(cells: list[Cell], labels: dict[str, str], results: dict[str, Json], folder: Path) -> list[Group]:
    by_name = defaultdict(list)
    for cell in cells:
        by_name[cell.variant.env_id, labels[cell.key]].append(cell)
    return [Group(label, seeds, [results[cell.key] for cell in seeds], folder) for (_, label), seeds in by_name.items()]
