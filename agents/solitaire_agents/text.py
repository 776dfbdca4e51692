"""Any function from a prompt to an answer, as an agent."""

from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.policies import PolicyAgent, PolicyError
from solitaire_agents.users_code import describe_error
from solitaire_core.engine.threads import Threads
from solitaire_core.errors import InputError, first_row, quote
from solitaire_core.jit import Array
from solitaire_core.positions.states import rebuild_states
from solitaire_core.text.answers import read_answer
from solitaire_core.text.prompts import legal_moves, write_prompt

UNREADABLE = -2
DEFAULT_CALLS = 8


class TextAgent(PolicyAgent):
    """Its memory is each game's transcript, which the function never sees."""

    calls = DEFAULT_CALLS
    """How many calls run at once."""

    def _act(self, observations: Array, masks: Array, keys: Array) -> Array:
        transcripts = self.new_memory(len(masks))
        actions, _ = self.step(observations, masks, keys, transcripts)
        if (row := first_row(actions == UNREADABLE)) is not None:
            raise InputError(
                f"{self.name} named no one legal move in row {row}: {quote(transcripts[row][0]['answer'])}."
            )
        return actions

    def new_memory(self, count: int) -> Array:
        return np.fromiter(([] for _ in range(count)), object, count)

    def step(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        states, live = rebuild_states(self.variant, observations, keys, masks.all(axis=1))
        game, actions, asked = self.variant.game, np.zeros(len(masks), np.int64), {}
        for row in np.flatnonzero(live):
            state = states[row : row + 1]
            moves = {action: words for action, words in legal_moves(game, state).items() if masks[row, action]}
            prompt = write_prompt(game, self.variant.options, state, moves)
            # After another game's error the evaluator asks again, and a call may be slow or cost money.
            if not memory[row] or memory[row][-1]["prompt"] != prompt:
                memory[row].append({"prompt": prompt})
            asked[row] = moves, memory[row][-1]
        turns = [turn for _, turn in asked.values() if len(turn) == 1]
        with closing(Threads(self.calls)) as threads:
            threads.run(partial(self._ask, turn) for turn in turns)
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
