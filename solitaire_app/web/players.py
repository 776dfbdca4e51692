"""The agents that can be watched, and the network that advises. The page names them only by their place in a list."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from solitaire_agents import Agent
from solitaire_agents.description import describe
from solitaire_agents.factory import baselines_of, build_agent, make_review_judge
from solitaire_agents.kit import kit_of
from solitaire_app.web.app_game import AppGame
from solitaire_core import InputError
from solitaire_core.deals import derive
from solitaire_core.errors import check_whole
from solitaire_core.registry import Variant


@lru_cache(16)
def _built(name: str | None, variant: Variant) -> Agent:
    return make_review_judge(variant) if name is None else build_agent(describe(name), variant, 0)


class Players:
    def __init__(self, own_agents: Sequence[str]) -> None:
        self._own = list(own_agents)
        # A user's policy may not be safe on two threads.
        self._in_use = {name: threading.Lock() for name in own_agents}
        self._memories = lru_cache(16)(lambda game_id: dict[int, Any]())

    def names(self, variant: Variant) -> list[str]:
        kit = kit_of(variant.game)
        names = [*self._own, *reversed(baselines_of(variant))]
        if "value" in names and kit.search:
            names.append("search")
        return list(dict.fromkeys(names))

    def agent(self, name: object, variant: Variant) -> Agent:
        if name not in self.names(variant):
            raise InputError("That agent is not on offer. To watch one of your own, name it with --agent.")
        return _built(name, variant)

    def judge(self, variant: Variant) -> Agent | None:
        return _built(None, variant) if kit_of(variant.game).has_weights else None

    def next_move(self, game_id: str, game: AppGame) -> int:
        """The watched agent is asked once for each move. Its answers are kept in the record, as its `line`."""
        played = game.record.actions
        line = game.about.get("line")
        if not isinstance(line, list) or line[: len(played)] != played or not all(type(each) is int for each in line):
            line = game.about["line"] = [*played]
        if len(line) == len(played):
            line.append(self._ask(self._memories(game_id), game))
        return check_whole("The agent's move", line[len(played)], 0, game.variant.game.num_actions - 1)

    def _ask(self, memories: dict[int, Any], game: AppGame) -> int:
        agent = self.agent(game.record.player, game.variant)
        moves = len(game.record.actions)
        with self._in_use.get(str(game.record.player), nullcontext()):
            first, memory = (moves, memories.pop(moves)) if moves in memories else (0, agent.new_memory(1))
            # After a restart a memory is built again from the start. The keys are those of bench's first game.
            for step in range(moves if memory is None or agent.description.kind == "text" else first, moves + 1):
                actions, memory = agent.step(*agent.observe(game.turns[step].position), derive(0, [0], step), memory)
        if actions[0] < 0:
            raise InputError(f"{agent.name} named no one legal move.")
        memories[moves + 1] = memory
        return int(actions[0])
