"""Any function from a prompt to an answer, as an agent."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.names import describe_error
from solitaire_agents.policies import PolicyError
from solitaire_core.errors import InputError, quote
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_core.states import rebuild_states
from solitaire_core.text.answers import read_answer
from solitaire_core.text.prompts import PROMPT_VERSION, legal_moves, write_prompt

UNREADABLE = -2
DEFAULT_CALLS = 8


class TextAgent(Agent):
    """Its memory is each game's transcript, which the function never sees."""

    prompt_version = PROMPT_VERSION
    calls = DEFAULT_CALLS
    """How many calls run at once."""

    def __init__(self, variant: Variant, seed: int | None, function: Callable[[str], str], name: str) -> None:
        super().__init__(variant, seed)
        self.name, self._function = name, function

    def _choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        transcripts = self._first_memory(len(masks))
        actions, _ = self._play(observations, masks, keys, transcripts)
        for row in np.flatnonzero(actions == UNREADABLE)[:1]:
            raise InputError(
                f"{self.name} named no one legal move in row {row}: {quote(transcripts[row][0]['answer'])}."
            )
        return actions

    def _first_memory(self, count: int) -> Array:
        return np.fromiter(([] for _ in range(count)), object, count)

    def _play(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        states, live = rebuild_states(self._variant, observations, keys, masks.all(axis=1))
        game, actions, asked = self._variant.game, np.zeros(len(masks), np.int64), {}
        for row in np.flatnonzero(live):
            state = states[row : row + 1]
            moves = {action: words for action, words in legal_moves(game, state).items() if masks[row, action]}
            prompt = write_prompt(game, self._variant.options, state, moves)
            # After another game's error the evaluator asks again, and a call may be slow or cost money.
            if not memory[row] or memory[row][-1]["prompt"] != prompt:
                memory[row].append({"prompt": prompt})
            asked[row] = moves, memory[row][-1]
        turns = [turn for _, turn in asked.values() if len(turn) == 1]
        with ThreadPool(
            max(1, min(self.calls, len(turns)))
        ) as pool:  # Its threads do not hold up an exit after Ctrl-C.
            list(pool.imap(self._ask, turns) if self.calls > 1 else map(self._ask, turns))
        for row, (moves, turn) in asked.items():
            if "error" in turn:
                raise PolicyError(f"The policy {self.name} {turn['error']}")
            action = read_answer(game, turn["answer"], moves)
            actions[row], turn["move"] = (UNREADABLE, None) if action is None else (action, moves[action])
        return actions, memory

    def _ask(self, turn: dict[str, Any]) -> None:
        try:
            answer: object = self._function(turn["prompt"])
        except (Exception, SystemExit) as error:
            turn["error"] = f"raised {describe_error(error)}"
        else:
            turn |= (
                {"answer": answer}
                if isinstance(answer, str)
                else {"error": f"returned {quote(answer)}, which is not text."}
            )
