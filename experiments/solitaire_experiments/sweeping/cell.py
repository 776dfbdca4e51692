"""A cell of a sweep: one agent or learner, under one set of rules, on one set of deals."""

import hashlib
import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from solitaire_agents.description import Description, describe
from solitaire_agents.model_files.trust import trusting
from solitaire_core.registry import Variant
from solitaire_core.types import Json
from solitaire_experiments.evaluation import solving
from solitaire_experiments.evaluation.checkpoint import Checkpoint
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.evaluation.games import PlaySettings
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.evaluation.results import Results
from solitaire_experiments.evaluation.run import CHUNK, play_all
from solitaire_experiments.parallel.packing import Packed, pack_agent
from solitaire_experiments.parallel.pools import LocalPool
from solitaire_experiments.storage.files import write_atomically, write_json
from solitaire_experiments.storage.locks import sole_use_of
from solitaire_experiments.training.folder import read_spec, used_game, versions
from solitaire_experiments.training.recipe import Recipe
from solitaire_experiments.training.run import run_recipe

SWEEP_VERSION = 1
GAMES = "games.npz"
_FIGURES = ("games", "wins", "win_rate", "ci95", "mean_score", "mean_steps", "illegal_moves", "truncated", "ceiling")
_MORE_FIGURES = ("caveat", "agent_id", "score_ci95", "unreadable", "adjusted_win_rate", "adjusted_ci95", "judge")


@dataclass(frozen=True)
class Cell:
    """It has an agent, a recipe, or neither for the solver."""

    settings: Json
    """What the cell is, as plain values."""
    variant: Variant
    deals: DealSet
    agent: Description | None = None
    recipe: Recipe | None = None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        return Path("cells", self.key)

    @property
    def result(self) -> Path:
        return self.folder.with_suffix(".json")

    def __str__(self) -> str:
        return f"{self.settings['agent']} on {self.variant}, seed {self.settings['seed']}"

    def load_agent(self, is_remote: bool) -> Packed | None:
        if self.agent is None:
            return None
        return pack_agent(self.agent, self.settings["agent"], self.variant, self.settings["seed"], is_remote)

    def open_games(self, sweep: Path, player: Packed) -> Checkpoint:
        """It refuses games that another policy played."""
        how = PlaySettings(self.settings["seed"], counts_statistics="habits" in self.settings)
        judge = Packed(find_judge(True, self.variant)) if "luck" in self.settings else None
        return Checkpoint(sweep / self.folder / GAMES, player, judge, self.deals, how)

    def evaluate(self, player: Packed | None, sweep: Path, training: Json | None = None) -> None:
        with sole_use_of(sweep / self.folder):
            figures = self._bench(sweep, player) if player else self._solve()
            result = {**figures, **(training or {}), "versions": versions()}
            write_json(sweep / self.result, "cell", SWEEP_VERSION, {"settings": self.settings, "result": result})

    def train(self, recipe: Recipe, sweep: Path) -> None:
        folder = sweep / self.folder
        run = run_recipe(recipe, folder)
        training = {
            "agent_id": recipe.learner.name,
            "curve": run.curve,
            "regret": run.curve[-1].get("regret"),
            "training_cpu_seconds": run.curve[-1]["cpu_seconds"],
            "code": " then ".join(map(str, read_spec(folder).suite_code)),
            "used_game": used_game(folder),
        }
        write_atomically(folder.with_suffix(run.model.suffix), run.model.read_bytes())
        with trusting(recipe.execution.trust_code):
            player = pack_agent(describe(str(run.model)), recipe.learner.name, self.variant, recipe.spec.seed)
        replace(self, recipe=recipe).evaluate(player, sweep, training)

    def _bench(self, sweep: Path, player: Packed) -> Json:

        chunk = CHUNK if player.agent.description.kind == "policy" else None  # as bench plays it
        # A trained model sees the observation that its learner chose, which needs no caveat.
        variant = player.agent.variant if self.recipe and self.variant.shows_all else self.variant
        result = play_all(self.settings["agent"], self.open_games(sweep, player), variant, LocalPool(1), chunk)
        figures = dict(Results(variant, self.deals, [result]).summary()[0])
        return {
            **{name: figures[name] for name in _FIGURES + _MORE_FIGURES if name in figures},
            **{name: total / len(self.deals) for name, total in sorted(result.played.statistics.items())},
            "cpu_seconds": result.played.cpu_seconds,
        }

    def _solve(self) -> Json:
        began = time.process_time()
        solved = solving.solve_each(self.variant, self.deals, LocalPool(1), self.settings["max_nodes"])
        found = solving.winnability(Counter(solution.verdict for _, solution in solved))
        return {**found, "caveat": "The solver sees every card.", "cpu_seconds": time.process_time() - began}
