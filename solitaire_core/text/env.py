"""A solitaire env whose observations are prompts and whose actions are answers."""

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Text
from gymnasium.utils import RecordConstructorArgs

from solitaire_core.engine.rows import observe_games
from solitaire_core.env import NO_MOVE, SolitaireEnv
from solitaire_core.errors import InputError, quote
from solitaire_core.text.answers import read_answer
from solitaire_core.text.prompts import PROMPT_VERSION, legal_moves, write_prompt

_LONGEST = 20_000


class TextEnv(gymnasium.Wrapper[str, str, Any, Any], RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env[Any, Any], judge: Any = None) -> None:
        if not isinstance(getattr(env, "unwrapped", None), SolitaireEnv):
            raise InputError(f"as_text takes a single solitaire env, not {quote(env)}.")
        if judge is not None and not hasattr(judge, "action_values"):
            raise InputError(f"The judge must have action_values, as make_agent('value', ...) has, not {quote(judge)}.")
        RecordConstructorArgs.__init__(self, judge=judge, _disable_deepcopy=True)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space = Text(_LONGEST, charset=string.printable)
        self.action_space = Text(_LONGEST, min_length=0, charset=string.printable)
        self._judge, self._moves, self._options = judge, dict[int, str](), self._inner.rule_options

    @property
    def _inner(self) -> SolitaireEnv:
        return self.unwrapped  # type: ignore[return-value]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._options = self._inner.rule_options
        return self._told(info, unreadable=False)

    def step(self, answer: str) -> tuple[str, Any, bool, bool, dict[str, Any]]:
        if not isinstance(answer, str):
            raise InputError(f"An answer is text, such as '1', not {quote(answer)}.")
        inner = self._inner
        action = read_answer(inner.game, answer, self._moves)
        if action is None and self._moves and inner.on_illegal == "raise":
            raise InputError(
                f"Cannot read one legal move in {quote(answer)}. Give a number from 1 to {len(self._moves)}."
            )
        values = (
            self._judge.action_values(observe_games(inner.game, inner.copy_of_state())[0])[0]
            if self._judge and self._moves
            else None
        )
        move: Any = NO_MOVE if action is None else action
        _, reward, terminated, truncated, info = self.env.step(move)
        if values is not None:
            reward = float((0 if action is None else values[action]) - np.nanmax(values))
        prompt, info = self._told({**info, "illegal_action": False}, unreadable=action is None)
        return prompt, reward, terminated, truncated, info

    def _told(self, info: dict[str, Any], unreadable: bool) -> tuple[str, dict[str, Any]]:
        game, state = self._inner.game, self._inner.copy_of_state()
        self._moves = legal_moves(game, state)
        more = {"legal_moves": list(self._moves.values()), "unreadable": unreadable, "prompt_version": PROMPT_VERSION}
        return write_prompt(game, self._options, state, self._moves), info | more
