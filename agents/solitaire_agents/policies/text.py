"""Any function from a prompt to an answer, as an agent."""

import asyncio
import hashlib
import inspect
import json
import os
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.description import Description
from solitaire_agents.policies.agent import PolicyAgent, PolicyError
from solitaire_agents.users_code.errors import describe_error
from solitaire_core.engine.threads import Threads
from solitaire_core.errors import InputError, first_row, quote
from solitaire_core.positions.states import rebuild_states
from solitaire_core.registry import Variant
from solitaire_core.text.answers import Unreadable, read_answer
from solitaire_core.text.prompts import Prompter, ask_again, legal_moves
from solitaire_core.types import Array, Json

UNREADABLE = -2
DEFAULT_CALLS = 8


@dataclass
class Conversation:
    """One game's prompts and answers."""

    prompter: Prompter
    turns: list[Json] = field(default_factory=list)
    retries: int = 0
    settled: tuple[int, int] | None = None
    """The last position's key and action. After another game's error, the evaluator asks for it again."""
    file: Path | None = None
    kept: dict[str, str] = field(default_factory=dict)

    def keep_in(self, file: Path) -> None:
        """Write each answer there as it comes, and ask for none that it already holds."""
        self.file = file
        for line in file.read_bytes().splitlines() if file.exists() else []:
            with suppress(ValueError):  # A kill may have cut it short.
                self.kept.update(json.loads(line))

    def answer_to(self, prompt: str, ask: Callable[[str], str]) -> str:
        key = f"{len(self.turns)} {hashlib.sha256(prompt.encode()).hexdigest()[:16]}"
        self.turns.append({"prompt": prompt})
        if key not in self.kept:
            self.kept[key] = ask(prompt)
            if self.file:
                with self.file.open("a") as file:
                    file.write("\n" + json.dumps({key: self.kept[key]}))
        self.turns[-1] |= {"answer": self.kept[key], "move": None}
        return self.kept[key]


class TextAgent(PolicyAgent):
    """It rebuilds each position from the full observation, and the function sees only the prompt."""

    calls = DEFAULT_CALLS
    retries = 0

    def __init__(self, variant: Variant, seed: int | None, description: Description, name: str, policy: Any) -> None:
        super().__init__(replace(variant, observation="full"), seed, replace(description, kind="text"), name, policy)
        self.observation = "table" if variant.observation == "table" else "full"

    def _act(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions, talks = self.step(observations, masks, keys, self.new_memory(len(masks)))
        if (row := first_row(actions == UNREADABLE)) is not None:
            raise InputError(
                f"{self.name} named no one legal move in row {row}: {quote(talks[row].turns[-1]['answer'])}."
            )
        return actions

    def new_memory(self, count: int) -> Array:
        prompters = (Prompter(self.variant.game, self.variant.options, self.observation) for _ in range(count))
        return np.fromiter(map(Conversation, prompters), object, count)

    def step(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        states, live = rebuild_states(self.variant, observations, keys, masks.all(axis=1))
        actions = np.zeros(len(masks), np.int64)
        turns = []
        for row in np.flatnonzero(live):
            state = states[row : row + 1]
            moves = {
                action: words for action, words in legal_moves(self.variant.game, state).items() if masks[row, action]
            }
            turns.append(partial(self._take_turn, memory[row], int(keys[row]), state, moves))
        # A notebook's thread has an event loop running, beside which a model could not start its own.
        with closing(Threads(self.calls, caller_works=not _is_in_event_loop())) as threads:
            actions[live] = threads.run(turns)
        for talk in memory[live]:
            if "error" in talk.turns[-1]:
                raise PolicyError(f"The policy {self.name} {talk.turns[-1]['error']}")
        return actions, memory

    def _take_turn(self, talk: Conversation, key: int, state: Array, moves: Mapping[int, str]) -> int:
        if talk.settled is None or talk.settled[0] != key:
            try:
                talk.settled = key, self._ask_for_move(talk, state, moves)
            except PolicyError as error:
                talk.settled = (key, UNREADABLE)
                talk.turns[-1]["error"] = str(error)
        return talk.settled[1]

    def _ask_for_move(self, talk: Conversation, state: Array, moves: Mapping[int, str]) -> int:
        prompt = asked = talk.prompter.write(state, moves)
        for attempt in range(1 + self.retries):
            talk.retries += attempt > 0
            try:
                action = read_answer(self.variant.game, talk.answer_to(asked, self._ask), moves)
            except Unreadable as fault:
                asked = ask_again(prompt, fault)
            else:
                talk.turns[-1]["move"] = moves[action]
                talk.prompter.note_move(state, moves[action])
                return action
        return UNREADABLE

    def _ask(self, prompt: str) -> str:
        try:
            answer = self._function(prompt)
            if inspect.isawaitable(answer):
                with _starting:
                    loop = _event_loop(os.getpid())
                answer = asyncio.run_coroutine_threadsafe(_awaited(answer), loop).result()
        except (Exception, SystemExit) as error:
            raise PolicyError(f"raised {describe_error(error)}") from error
        if not isinstance(answer, str):
            raise PolicyError(f"returned {quote(answer)}, which is not text.")
        return answer


async def _awaited(answer: Awaitable[Any]) -> Any:
    return await answer


_starting = threading.Lock()


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for all calls, since a client's connections belong to the loop that opened them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _is_in_event_loop() -> bool:
    with suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False
