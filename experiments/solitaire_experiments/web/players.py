"""The agents that can be watched, and the network that advises. The page names them only by their place in a list."""

from collections.abc import Sequence
from functools import lru_cache

from solitaire_agents import Agent
from solitaire_agents.description import describe
from solitaire_agents.factory import build_agent, make_judge
from solitaire_agents.kit import kit_of
from solitaire_agents.value.agent import ValueAgent
from solitaire_core import InputError
from solitaire_core.deals import derive
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_experiments.web.app_game import AppGame


@lru_cache(16)
def _built(name: str | None, variant: Variant) -> Agent:
    return make_judge(variant) if name is None else build_agent(describe(name), variant, 0)


class Players:
    def __init__(self, own_agents: Sequence[str]) -> None:
        self._own = list(own_agents)

    def names(self, variant: Variant) -> list[str]:
        kit = kit_of(variant.game)
        names = [*self._own, *reversed(kit.baselines)]
        if "value" in names and kit.network_versions[-1].search:
            names.append("search")
        return list(dict.fromkeys(names))

    def agent(self, name: object, variant: Variant) -> Agent:
        if name not in self.names(variant):
            raise InputError("That agent is not on offer. To watch one of your own, name it with --agent.")
        return _built(name, variant)

    def judge(self, variant: Variant) -> Agent | None:
        return _built(None, variant) if "value" in kit_of(variant.game).baselines else None

    def next_move(self, game: AppGame) -> tuple[int, Array | None, Agent | None]:
        """What the watched agent will play, the values of its moves, and whose values those are."""
        agent, moves = self.agent(game.record.player, game.record.variant), len(game.record.actions)
        memory = agent.new_memory(1)
        # A memory is rebuilt from the start, so that it survives a restart. The keys are those of bench's first game.
        for step in range(moves if memory is None or agent.description.kind == "text" else 0, moves + 1):
            keys = derive(0, [0], step)
            actions, memory = agent.step(*agent.observe(game.turns[step].position), keys, memory)
        if actions[0] < 0:
            raise InputError(f"{agent.name} named no one legal move.")
        rater = agent if isinstance(agent, ValueAgent) else self.judge(game.record.variant)
        return int(actions[0]), rater.action_values(rater.observe(game.position)[0], keys)[0] if rater else None, rater
