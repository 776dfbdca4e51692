"""A solitaire env whose observations are prompts and whose actions are answers."""

import copy
import string
from typing import Any, NoReturn, cast

import gymnasium
import numpy as np
from gymnasium.error import CustomSpaceError, ResetNeeded
from gymnasium.spaces import Text
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector.utils import create_shared_memory

from solitaire_core.engine.rows import observe_games
from solitaire_core.env import NO_MOVE, SolitaireEnv
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.text.answers import Unreadable, read_answer
from solitaire_core.text.prompts import MAX_RETRIES, PROMPT_VERSION, Prompter, ask_again, legal_moves
from solitaire_core.types import Info

_LONGEST = 20_000
_LONGEST_TURN = 200


class PromptSpace(Text):
    """Gymnasium reads a `Text` out of shared memory only once, so `AsyncVectorEnv` would return padding ever after."""


@create_shared_memory.register(PromptSpace)
def _refuse_shared_memory(space: PromptSpace, *arguments: Any, **keywords: Any) -> NoReturn:
    raise CustomSpaceError("Prompts cannot go through shared memory. Give AsyncVectorEnv shared_memory=False.")


class TextEnv(gymnasium.Wrapper[str, str, Any, Any], RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env[Any, Any], judge: Any = None, retries: int = 0) -> None:
        if not isinstance(getattr(env, "unwrapped", None), SolitaireEnv):
            raise InputError(f"as_text takes a single solitaire env, not {quote(env)}.")
        if judge is not None and not hasattr(judge, "action_values"):
            raise InputError(f"The judge must have action_values, as make_agent('value', ...) has, not {quote(judge)}.")
        RecordConstructorArgs.__init__(self, judge=judge, retries=retries, _disable_deepcopy=True)
        gymnasium.Wrapper.__init__(self, env)
        turns = (env.spec and env.spec.max_episode_steps) or 10_000 if self._inner.observation == "table" else 0
        self.observation_space = PromptSpace(_LONGEST + turns * _LONGEST_TURN, charset=string.printable)
        self.action_space = Text(_LONGEST, min_length=0, charset=string.printable)
        self._judge = judge
        self._moves = dict[int, str]()
        self._retries = check_whole("retries", retries, 0, MAX_RETRIES)
        self._asked_again = 0
        self._retries_left = 0

    @property
    def _inner(self) -> SolitaireEnv:
        return self.unwrapped  # type: ignore[return-value]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        _, info = self.env.reset(seed=seed, options=options)
        self._prompter = Prompter(self._inner.game, self._inner.rule_options, self._inner.observation)
        self._asked_again = 0
        self._move_on(info)
        return self._prompt, self._told(unreadable=False)

    def step(self, answer: str) -> tuple[str, Any, bool, bool, Info]:
        if not isinstance(answer, str):
            raise InputError(f"An answer is text, such as '1', not {quote(answer)}.")
        if not self._moves:
            raise ResetNeeded("No game is in progress. Call reset() before step().")
        game = self._inner.game
        state = self._inner.copy_of_state()
        try:
            action = read_answer(game, answer, self._moves)
        except Unreadable as fault:
            if self._retries_left:
                self._retries_left = self._retries_left - 1
                self._asked_again = self._asked_again + 1
                return ask_again(self._prompt, fault), 0.0, False, False, self._told(unreadable=True)
            if self._inner.on_illegal == "raise":
                advice = f"Give a number from 1 to {len(self._moves)}."
                raise InputError(f"Cannot read one legal move in {quote(answer)}: {fault}. {advice}") from None
            action = NO_MOVE
        _, reward, terminated, truncated, info = self.env.step(cast(Any, action))
        if action is not NO_MOVE:
            self._prompter.note_move(state, self._moves[action])
        if self._judge:
            (values,) = self._judge.action_values(observe_games(game, state)[0])
            reward = float((0 if action is NO_MOVE else values[action]) - np.nanmax(values))
        self._move_on({**info, "illegal_action": False}, truncated and not terminated)
        return self._prompt, reward, terminated, truncated, self._told(unreadable=action is NO_MOVE)

    def _move_on(self, info: Info, is_cut_short: bool = False) -> None:
        state = self._inner.copy_of_state()
        self._info = info
        self._retries_left = self._retries
        self._moves = {} if is_cut_short else legal_moves(self._inner.game, state)
        self._prompt = self._prompter.write(state, self._moves, is_cut_short)

    def _told(self, unreadable: bool) -> Info:
        more = {"legal_moves": list(self._moves.values()), "unreadable": unreadable, "retries": self._asked_again}
        return copy.deepcopy(self._info) | more | {"prompt_version": PROMPT_VERSION}
