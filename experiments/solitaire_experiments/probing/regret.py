"""One agent's moves on the probe positions, and what they give up."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from solitaire_agents import Agent
from solitaire_agents.policies.agent import take_rows
from solitaire_agents.policies.text import TextAgent
from solitaire_core.deals import derive
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, Restrictions, restricted
from solitaire_core.errors import InputError
from solitaire_core.types import Array, Interval
from solitaire_experiments.probing.positions import STAGES, Probes
from solitaire_experiments.reports.stats import bounded_interval

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Regret:
    """The chance to win that an agent gives up on the probe positions, for each game that they come from."""

    agent: str
    """Its name, as it was given."""
    actions: Array
    """Its move in each position."""
    probes: Probes = field(repr=False)
    caveat: str | None = None
    """What a reader of these results should know."""

    @cached_property
    def by_position(self) -> Array:
        """What each of its moves gives up."""
        everything = np.nanmax(self.probes.action_values, axis=1)
        return np.where(self.actions < 0, everything, self._at_its_actions(self.probes.regrets))

    @property
    def by_game(self) -> Array:
        return np.bincount(self.probes.games, self.by_position, len(self.probes.deals))

    @property
    def regret(self) -> float:
        """A game, as a fraction. It can pass 1, since each position starts afresh."""
        return float(self.by_game.mean())

    @property
    def ci95(self) -> Interval:
        """Its 95% interval over the games."""
        return bounded_interval(self.by_game, 0, max(1.0, self.by_game.max()))

    @property
    def by_kind(self) -> dict[str, float]:
        """By kind of mistake, the costliest first. They add up to the regret."""
        names, table = self.probes.kinds
        codes = np.where(self.actions < 0, len(names) - 1, self._at_its_actions(table))
        return dict(sorted(self._shares(names, codes).items(), key=lambda pair: -pair[1]))

    @property
    def by_stage(self) -> dict[str, float]:
        """`early`, `middle` and `late`: thirds of a long game's moves. They add up to the regret."""
        return self._shares(list(STAGES), self.probes.stages)

    def _at_its_actions(self, table: Array) -> Array:
        return np.asarray(table[np.arange(len(table)), self.actions])

    def _shares(self, names: list[str], codes: Array) -> dict[str, float]:
        totals = np.bincount(codes, self.by_position, len(names)) / len(self.probes.deals)
        return dict(zip(names, totals.tolist(), strict=True))


def measure_regret(
    name: str, agent: Agent, probes: Probes, seed: int = 0, restrictions: Restrictions = NO_RESTRICTIONS
) -> Regret:
    """`probes` have the agent's own observation."""
    keys = derive(seed, probes.games, probes.moves)
    with restricted(restrictions):
        agent = agent.reload() if agent.reload else agent
        has_memory = agent.new_memory(1) is not None
    if isinstance(agent, TextAgent) and agent.observation == "table":
        raise InputError(f"{name} is told its own earlier turns under the table observation, and a probe has none.")
    if has_memory and not isinstance(agent, TextAgent):
        return Regret(name, _moves_with_history(agent, probes, keys, restrictions), probes, agent.caveat)
    actions = np.empty(len(probes), np.int64)
    with restricted(restrictions):
        for start in range(0, len(probes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            observations = probes.observations[rows].copy()  # The policy may write into them.
            memory = agent.new_memory(len(observations))
            actions[rows], _ = agent.step(observations, probes.masks[rows].copy(), keys[rows], memory)
    return Regret(name, actions, probes, agent.caveat)


def _moves_with_history(agent: Agent, probes: Probes, keys: Array, restrictions: Restrictions) -> Array:
    """The agent is led through each game by masks that allow only the move played, so that it remembers that move."""
    actions = np.empty(len(probes), np.int64)
    games = np.arange(len(probes.deals))
    with restricted(restrictions):
        memory = agent.new_memory(len(games))
    for step, turn in enumerate(probes.turns):
        memory = take_rows(memory, np.isin(games, turn.games))
        games = turn.games
        observations, masks = turn.states.observe()
        is_probe = turn.places >= 0
        places = turn.places[is_probe]
        only_played = np.arange(masks.shape[1]) == turn.actions[:, None]
        with restricted(restrictions):
            if len(places):
                asked = observations[is_probe], masks[is_probe], keys[places]
                actions[places], _ = agent.step(*asked, take_rows(memory, is_probe))
            _, memory = agent.step(observations, only_played, derive(0, games, step), memory)
    return actions
