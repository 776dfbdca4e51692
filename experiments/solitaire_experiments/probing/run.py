"""`probe`: agents' regrets on the same positions, and where they differ."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from solitaire_agents import UntrainedRulesWarning
from solitaire_agents.model_files.trust import trusting
from solitaire_core.deals import check_deal
from solitaire_core.errors import check_choice
from solitaire_core.registry import find_variant
from solitaire_core.types import Interval, Options, StrPath
from solitaire_experiments.evaluation.run import agents_by_name
from solitaire_experiments.parallel.packing import pack_agent
from solitaire_experiments.probing.page import differences_page
from solitaire_experiments.probing.positions import STAGES, probes_of
from solitaire_experiments.probing.regret import Regret, measure_regret
from solitaire_experiments.reports.stats import bounded_interval
from solitaire_experiments.reports.terminal import text_table
from solitaire_experiments.reviewing.report import whose_chances
from solitaire_experiments.storage.files import write_atomically

RESULTS_VERSION = 1


@dataclass(frozen=True)
class RegretDifference:
    """One agent's regret less another's, paired by position."""

    difference: float
    """A game, as a fraction. Under zero, the first plays better."""
    ci95: Interval
    """Its 95% interval over the games."""
    by_kind: dict[str, float]
    """By kind of mistake, the largest first."""


class RegretRow(TypedDict):
    """One agent's figures as plain values. Each of `differences` is this agent's regret less that one's."""

    agent: str
    regret: float
    ci95: list[float]
    by_kind: dict[str, float]
    by_stage: dict[str, float]
    differences: dict[str, dict[str, Any]]
    caveat: str | None
    env: str
    options: dict[str, object]
    judge: str
    positions: int
    games: int
    probes_version: int
    version: int


class ProbeResults(Mapping[str, Regret]):
    """A `Regret` for each agent, by name. It prints as a table."""

    def __init__(self, regrets: list[Regret]) -> None:
        self._regrets = {each.agent: each for each in regrets}
        self._probes = regrets[0].probes

    def __getitem__(self, name: str) -> Regret:
        return self._regrets[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._regrets)

    def __len__(self) -> int:
        return len(self._regrets)

    def compare(self, first: str, second: str) -> RegretDifference:
        """The first agent's regret less the second's."""
        one = self[check_choice("agent", first, self)]
        other = self[check_choice("agent", second, self)]
        by_game = one.by_game - other.by_game
        reach = max(1.0, np.abs(by_game).max())
        theirs = other.by_kind
        by_kind = {kind: regret - theirs[kind] for kind, regret in one.by_kind.items()}
        largest_first = dict(sorted(by_kind.items(), key=lambda pair: -abs(pair[1])))
        return RegretDifference(float(by_game.mean()), bounded_interval(by_game, -reach, reach), largest_first)

    def summary(self) -> list[RegretRow]:
        """Each agent's figures, as `probe --json` prints them."""
        probes = self._probes
        return [
            RegretRow(
                agent=name,
                regret=each.regret,
                ci95=list(each.ci95),
                by_kind=each.by_kind,
                by_stage=each.by_stage,
                differences={other: self._difference(name, other) for other in self if other != name},
                caveat=each.caveat,
                env=probes.variant.env_id,
                options=probes.variant.stated_options,
                judge=probes.judge,
                positions=len(probes),
                games=len(probes.deals),
                probes_version=probes.version,
                version=RESULTS_VERSION,
            )
            for name, each in self.items()
        ]

    def _difference(self, first: str, second: str) -> dict[str, Any]:
        found = self.compare(first, second)
        return {"difference": found.difference, "ci95": list(found.ci95)}

    def write_html(self, path: StrPath) -> None:
        """Write a page of the positions where the agents differ most, or with one agent, where it errs most."""
        write_atomically(Path(path), differences_page(list(self.values()), *self._table()))

    def _table(self) -> tuple[str, list[str], list[list[str]], list[str]]:
        """Its title, headers, rows and notes."""
        probes = self._probes
        title = (
            f"{probes.variant}: regret in points a game, on {len(probes):,} positions of {len(probes.deals):,} games"
        )
        rows = [["In all (95% CI)", *(_points(each.regret, each.ci95) for each in self.values())]]
        by_stage = [each.by_stage for each in self.values()]
        rows += [[f"In the {stage} game", *(f"{100 * each[stage]:.1f}" for each in by_stage)] for stage in STAGES]
        by_kind = [each.by_kind for each in self.values()]
        for kind in sorted(by_kind[0], key=lambda kind: -max(each[kind] for each in by_kind)):
            if any(each[kind] >= 0.0005 for each in by_kind):
                rows.append([kind, *(f"{100 * each[kind]:.1f}" for each in by_kind)])
        notes = []
        for first, second in combinations(self, 2):
            found = self.compare(first, second)
            notes.append(f"{first} less {second}: {_points(found.difference, found.ci95, '+')}.")
        caveats = dict.fromkeys(filter(None, [probes.caveat, *(each.caveat for each in self.values())]))
        return title, ["Regret", *self], rows, [*notes, whose_chances(probes.judge), *caveats]

    def __repr__(self) -> str:
        title, headers, rows, notes = self._table()
        return text_table(title, headers, rows, notes=notes)


def _points(value: float, interval: Interval, sign: str = "") -> str:
    low, high = interval
    return f"{100 * value:{sign}.1f} ({100 * low:{sign}.1f} to {100 * high:{sign}.1f})"


def probe(
    agents: Mapping[str, Any] | Iterable[Any] | Any,
    env_id: str,
    options: Options | None = None,
    seed: int = 0,
    *,
    observation: str | None = None,
    judge: StrPath | None = None,
    trust_code: bool = False,
) -> ProbeResults:
    """Score every agent on the same positions, by the chance to win that its moves give up.

    `judge` is as for `review`, and the other arguments as for `evaluate`. Each of our ids has a fixed set of positions.
    For other rules, another game or another judge, a smaller set is made on first use.
    """
    variant = find_variant(env_id, options, observation)
    seed = check_deal(seed, "seed")
    with trusting(trust_code), redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
        players = {name: pack_agent(each, name, variant, seed).agent for name, each in agents_by_name(agents).items()}
        regrets = []
        for name, agent in players.items():
            if agent.caveat:
                warnings.warn(agent.caveat, UntrainedRulesWarning, stacklevel=2)
            observed = replace(variant, observation=agent.variant.observation)
            regrets.append(measure_regret(name, agent, probes_of(observed, str(judge) if judge else None), seed))
    return ProbeResults(regrets)
