"""The agents that can be watched, and the network that advises. The page names them only by their place in a list."""

from collections.abc import Sequence

import numpy as np

from solitaire_agents import Agent
from solitaire_agents.factory import build_agent
from solitaire_agents.kit import kit_of
from solitaire_agents.value.agent import ValueAgent, make_judge
from solitaire_core import InputError
from solitaire_core.deals import derive
from solitaire_core.engine.rows import observe_games
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_core.states import States, state_array
from solitaire_experiments.web.open_game import OpenGame

_KEPT = 16


class Players:
    def __init__(self, own_agents: Sequence[str]) -> None:
        self._own, self._built = list(own_agents), dict[tuple[str, str], Agent]()

    def names(self, variant: Variant) -> list[str]:
        kit = kit_of(variant.game)
        searches = kit.search is not None and "value" in kit.baselines
        return list(dict.fromkeys([*self._own, *reversed(kit.baselines), *["search"] * searches]))

    def agent(self, name: object, variant: Variant) -> Agent:
        if name not in self.names(variant):
            raise InputError("That agent is not on offer. To watch one of your own, name it with --agent.")
        return self._kept(str(name), variant)

    def judge(self, variant: Variant) -> Agent | None:
        return self._kept("", variant) if "value" in kit_of(variant.game).baselines else None

    def _kept(self, name: str, variant: Variant) -> Agent:
        key = name, repr(variant)
        agent = self._built.pop(key, None) or (build_agent(name, variant, 0) if name else make_judge(variant))
        self._built = dict([*self._built.items(), (key, agent)][-_KEPT:])
        return agent

    def next_move(self, game: OpenGame) -> tuple[int, Array | None, Agent | None]:
        """What the watched agent will play, the values of its moves, and whose values those are."""
        agent, moves = self.agent(game.record.player, game.record.variant), len(game.record.actions)
        memory = agent._first_memory(1)
        # A memory is rebuilt from the start, so that it survives a restart. The keys are those of bench's first game.
        for step in range(0 if getattr(agent, "_has_memory", False) else moves, moves + 1):
            keys = derive(0, [0], step)
            actions, memory = agent._play(*seen_by(agent, game.turns[step].position), keys, memory)
        if actions[0] < 0:
            raise InputError(f"{agent.name} named no one legal move.")
        rater = agent if isinstance(agent, ValueAgent) else self.judge(game.record.variant)
        return int(actions[0]), rater.action_values(seen_by(rater, game.position)[0], keys)[0] if rater else None, rater


def seen_by(agent: Agent, position: States) -> tuple[Array, Array]:
    observations, masks = observe_games(agent._variant.game, state_array(position))
    return observations, masks.view(np.bool_)
