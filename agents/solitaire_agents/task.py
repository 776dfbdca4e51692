"""What a learner is given: envs whose moves are counted against a budget, and a way to show its policy."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_agents.planning.symmetry import Symmetry
from solitaire_core import InputError, LoadedGame
from solitaire_core.deals import check_deal
from solitaire_core.engine.arguments import MAX_BATCH
from solitaire_core.engine.rows import Setup
from solitaire_core.errors import check_whole
from solitaire_core.game import View
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_core.vector_env import SolitaireVectorEnv

_FAR_FROM_THE_NAMED_SETS = np.uint64(2**62)


class BudgetSpent(BaseException):
    """Ends a run. It is no `Exception`, so that a learner's own handlers let it pass."""


class Task:
    """One run's game, seed and budget. A learner is a function that takes one, and returns a policy."""

    seed: int
    """This run's seed."""
    budget: int
    """The moves that it may play. A step that would pass this is not played, and ends the run."""

    def __init__(
        self,
        variant: Variant,
        seed: int,
        budget: int,
        gives_game: bool = True,
        on_report: Callable[[Any], object] = id,
        rule_sets: Sequence[Variant] = (),
    ) -> None:
        self.seed = seed
        self.budget = budget
        self._limit = budget
        self._steps = 0
        self._streams = itertools.count()
        self._variant = variant
        self._gives_game = gives_game
        self._on_report = on_report
        self._rule_sets = itertools.cycle(rule_sets or [variant])

    @property
    def steps(self) -> int:
        """The moves played so far. A step that only resets a game is no move."""
        return self._steps

    @property
    def game(self) -> LoadedGame:
        """The game to plan on. Only `train` and the `open` track give it."""
        if not self._gives_game:
            raise InputError(
                "This track gives a learner observations, masks and rewards alone. open also gives the game."
            )
        return LoadedGame(self._variant)

    @property
    def symmetry(self) -> Symmetry | None:
        """A relabelling of observations and actions that changes nothing, if the game has one for this observation."""
        return kit_of(self._variant.game).symmetry if self._variant.observation == "full" else None

    def make_envs(self, num_envs: int, **arguments: Any) -> SolitaireVectorEnv:
        """A native batch of the task's id, rules and observation, which never deals `dev` or `test`.

        It takes the other arguments of `gymnasium.make_vec`. On a track with several rule sets, each row has the next.
        """
        if fixed := {*self._variant.options, "observation", "show_hidden_order"} & arguments.keys():
            raise InputError(f"The task fixes {', '.join(sorted(fixed))}, so make_envs does not take it.")
        if arguments.pop("vectorization_mode", None) not in (None, "vector_entry_point"):
            raise InputError("A task's envs are always the native batch.")
        arguments.setdefault("max_episode_steps", self._variant.max_steps)
        rows = [next(self._rule_sets).options for _ in range(check_whole("num_envs", num_envs, 1, MAX_BATCH))]
        for name, value in rows[0].items():
            arguments[name] = value if all(row[name] == value for row in rows) else [row[name] for row in rows]
        return _CountedEnvs(self, self._variant, self._streams, num_envs, arguments)

    def make_sb3_envs(self, num_envs: int, **arguments: Any) -> Any:
        """The same as a Stable-Baselines3 `VecEnv`."""
        from solitaire_core.sb3 import BatchVecEnv

        return BatchVecEnv(self.make_envs, num_envs, arguments)

    def count_moves(self, moves: int) -> None:
        """Count moves that were played outside the task's envs, such as on the game's `States`."""
        if self._steps + check_whole("moves", moves, 0, 2**62) > self._limit:
            raise BudgetSpent
        self._steps += moves

    def report(self, policy: Any) -> None:
        """Offer the current policy. It is played on `dev` only when a point of the curve is due."""
        self._on_report(policy)


class _CountedEnvs(SolitaireVectorEnv):
    def __init__(
        self, task: Task, variant: Variant, streams: Iterator[int], num_envs: int, arguments: dict[str, Any]
    ) -> None:
        self.game = variant.env_class.game  # type: ignore[misc]
        self._task = task
        self._streams = streams
        self._shows_all = variant.shows_all
        super().__init__(num_envs, observation=variant.observation, **arguments)
        self._ended = np.zeros(self.num_envs, np.bool_)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        moves = self.num_envs - int(np.count_nonzero(self._ended))
        if self._task.steps + moves > self._task.budget:
            raise BudgetSpent
        result = super().step(actions)
        self._task.count_moves(moves)
        if not self._same_step:
            self._ended = result[2] | result[3]
        return result

    def deal_rows(
        self, chosen: Array, seed: Any, deal: int | None, setups: dict[int, Setup]
    ) -> tuple[Array, dict[str, Any]]:
        if deal is not None or setups:
            raise InputError("A task's envs choose their own deals, so reset takes no deal, deck or position.")
        result = super().deal_rows(chosen, seed, None, {})
        self._ended = self._ended & ~chosen
        return result

    def _seeded(self, seed: Any, deals: Array) -> Array:
        asked = super()._seeded(seed, deals.copy())
        for row in np.flatnonzero(asked != deals):
            deals[row] = self._deal_for(check_deal(asked[row]))
        return deals

    def _first_deals(self, count: int) -> Array:
        """Without a seed, each batch of a run has deals of its own, and a second run of that seed the same."""
        stream = next(self._streams)
        return np.array([self._deal_for(f"{stream} {row}") for row in range(count)], np.uint64)

    def _deal_for(self, seed: object) -> np.uint64:
        """A hash that cannot be run backwards, so that no seed leads to a chosen deal."""
        digest = hashlib.blake2b(f"{self._task.seed} {seed}".encode(), digest_size=8).digest()
        return np.uint64(int.from_bytes(digest)) | _FAR_FROM_THE_NAMED_SETS

    def view(self, row: int) -> View:
        if not self._shows_all:
            raise InputError("A view holds all that this task's observation leaves to the memory, so it gives none.")
        return super().view(row)

    def set_attr(self, name: str, values: Any) -> NoReturn:
        raise InputError(f"The task fixes the rules, so {name} cannot be set.")

    def __getstate__(self) -> NoReturn:
        raise InputError("A task's envs cannot be copied or stored, since a copy's moves would not be counted.")
