"""A task's envs: their moves count against its budget, and their deals are none of the named sets'."""

import hashlib
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

import numpy as np

from solitaire_agents.learning.wrappers import WrapperChain
from solitaire_core import InputError
from solitaire_core.deals import check_deal
from solitaire_core.engine.rows import Setup
from solitaire_core.game import View
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Info
from solitaire_core.vector_env import SolitaireVectorEnv

_FAR_FROM_THE_NAMED_SETS = np.uint64(2**62)


class BudgetSpent(BaseException):
    """Ends a run. It is no `Exception`, so that a learner's own handlers let it pass."""


@dataclass
class EndedGames:
    """Totals over the games that have ended in a task's envs."""

    games: int = 0
    wins: int = 0
    scores: int = 0
    moves: int = 0

    def take_means(self) -> dict[str, float]:
        """As metrics, if any game has ended since the last call."""
        if not self.games:
            return {}
        totals = {"train/win_rate": self.wins, "train/mean_score": self.scores, "train/episode_length": self.moves}
        means = {name: total / self.games for name, total in totals.items()}
        self.games = self.wins = self.scores = self.moves = 0
        return means


class _Budget(Protocol):
    """What the envs need of their task."""

    budget: int
    variant: Variant
    ended_games: EndedGames

    @property
    def steps(self) -> int: ...

    def count_moves(self, moves: int) -> None: ...


class CountedEnvs(SolitaireVectorEnv):
    def __init__(
        self, task: _Budget, salt: str, stream: int, wrappers: WrapperChain, num_envs: int, arguments: Info
    ) -> None:
        self.game = task.variant.env_class.game  # type: ignore[misc]
        self._task = task
        self._salt = salt
        self._stream = stream
        self._wrappers = wrappers
        self._hides_views = not task.variant.shows_all
        super().__init__(num_envs, observation=task.variant.observation, **arguments)
        self._awaits_reset = np.zeros(self.num_envs, bool)
        self._lengths = np.zeros(self.num_envs, np.int64)
        for name in ("action_space", "single_action_space"):
            getattr(self, name).seed(int(self._deal_for(f"{stream} {name}")))

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        moves = self.num_envs - int(np.count_nonzero(self._awaits_reset))
        if self._task.steps + moves > self._task.budget:
            raise BudgetSpent
        result = observations, _, terminated, truncated, info = self._play(actions)
        self._lengths += ~self._awaits_reset
        ended = terminated | truncated
        if ended.any():
            self._note_endings(ended, info["final_info"] if self._same_step else info)
        if not self._same_step:
            self._awaits_reset = ended
        self._wrappers.note_step(observations, moves)
        self._task.count_moves(moves)
        return result

    def _note_endings(self, ended: Array, info: Info) -> None:
        totals = self._task.ended_games
        totals.games += int(np.count_nonzero(ended))
        totals.wins += int(np.count_nonzero(info["is_success"][ended]))
        totals.scores += int(info["score"][ended].sum())
        totals.moves += int(self._lengths[ended].sum())
        self._lengths[ended] = 0

    def deal_rows(self, chosen: Array, seed: Any, deal: int | None, setups: dict[int, Setup]) -> tuple[Array, Info]:
        if deal is not None or setups:
            raise InputError("A task's envs choose their own deals, so reset takes no deal, deck or position.")
        observations, info = super().deal_rows(chosen, seed, None, {})
        self._awaits_reset = self._awaits_reset & ~chosen
        self._lengths[chosen] = 0
        self._wrappers.note_reset(observations)
        return observations, info

    def _seeded(self, seed: Any, deals: Array) -> Array:
        asked = super()._seeded(seed, deals.copy())
        for row in np.flatnonzero(asked != deals):
            deals[row] = self._deal_for(check_deal(asked[row]))
        return deals

    def _first_deals(self, count: int) -> Array:
        """Without a seed, each batch of a run has deals of its own, and a second run of that seed the same."""
        return np.array([self._deal_for(f"{self._stream} {row}") for row in range(count)], np.uint64)

    def _deal_for(self, seed: object) -> np.uint64:
        """A hash that cannot be run backwards, so that no seed leads to a chosen deal."""
        digest = hashlib.blake2b(f"{self._salt} {seed}".encode(), digest_size=8).digest()
        return np.uint64(int.from_bytes(digest)) | _FAR_FROM_THE_NAMED_SETS

    def view(self, row: int) -> View:
        if self._hides_views:
            raise InputError("A view holds all that this task's observation leaves to the memory, so it gives none.")
        return super().view(row)

    def set_attr(self, name: str, values: Any) -> NoReturn:
        raise InputError(f"The task fixes the rules, so {name} cannot be set.")

    def __getstate__(self) -> NoReturn:
        raise InputError("A task's envs cannot be copied or stored, since a copy's moves would not be counted.")
