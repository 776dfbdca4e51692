"""What a learner is given: envs whose moves count against a budget, and its run's log, checkpoint and curve."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol

from solitaire_agents.kit import kit_of
from solitaire_agents.learning.envs import BudgetSpent, CountedEnvs, EndedGames
from solitaire_agents.learning.wrappers import Wrappers
from solitaire_agents.planning.symmetry import Symmetry
from solitaire_core import InputError, LoadedGame, States
from solitaire_core.engine.arguments import MAX_BATCH
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, Restrictions, restricted
from solitaire_core.errors import check_whole, quote
from solitaire_core.registry import Variant
from solitaire_core.vector_env import SolitaireVectorEnv


class Range(NamedTuple):
    """The values that a learner's setting may take, both ends included: `Annotated[float, Range(0, 1)]`."""

    low: float
    high: float


class Recorder(Protocol):
    def note_moves(self) -> None: ...

    def log(self, scalars: Mapping[str, Any]) -> None: ...

    def checkpoint(self, state: Any) -> None: ...

    def report(self, policy: Any) -> float | None: ...


class _TasksGame(LoadedGame):
    def __init__(self, variant: Variant, restrictions: Restrictions) -> None:
        super().__init__(variant)
        self._restrictions = restrictions

    def deal(self, deals: Any, reveal: bool = True) -> States:
        with restricted(self._restrictions):
            return super().deal(deals, reveal)


@dataclass(eq=False, repr=False, kw_only=True)
class Task:
    """One run's game, seed and budget. A learner is a function that takes a task and returns a policy."""

    seed: int
    """This run's seed."""
    budget: int
    """The moves that it may play. A step that would pass the budget is not played, and ends the run."""
    folder: Path
    """This run's folder, for the learner's own files."""
    device: str = "cpu"
    """The device given as `--device`, which is known to be there."""
    workers: int = 1
    """The threads that the learner may use."""
    variant: Variant
    _recorder: Recorder
    _observations: Sequence[str] = ()
    _gives_game: bool = True
    _rule_sets: Sequence[Variant] = ()
    _steps: int = 0
    _named_deals: Restrictions = NO_RESTRICTIONS
    _restore: Callable[[], Any] = lambda: None
    wrappers: Wrappers = field(default_factory=lambda: Wrappers([]))
    ended_games: EndedGames = field(default_factory=EndedGames, init=False)
    uses_sb3: bool = field(default=False, init=False)
    has_given_game: bool = field(default=False, init=False)
    has_restored_sb3_model: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._process = os.getpid()
        self._streams = itertools.count()
        self._next_rules = itertools.cycle(self._rule_sets or [self.variant])
        # A resumed run meets new deals.
        self._salt = f"{self.seed} from {self._steps}" if self._steps else str(self.seed)

    @property
    def env_id(self) -> str:
        """The environment's id."""
        return self.variant.env_id

    @property
    def steps(self) -> int:
        """The moves played so far. A step that only resets a game is no move."""
        return self._steps

    @cached_property
    def restored(self) -> Any:
        """The last state that `checkpoint` wrote, if the run was interrupted. It is `None` in a fresh run."""
        return self._restore()

    @property
    def observations(self) -> tuple[str, ...]:
        """The observations that `make_envs` may choose from. The first is the default.

        If the user has named one, it is the only one.
        """
        return tuple(self._observations or [self.variant.observation])

    @property
    def slices(self) -> dict[str, slice]:
        """Where each field lies in the observation that `make_envs` last chose."""
        return dict(self.variant.game.layout.slices)

    @property
    def game(self) -> LoadedGame:
        """The game to plan on, which deals neither `dev` nor `test`. Of the tracks, only `open` gives it."""
        if not self._gives_game:
            raise InputError("This track gives no game. A learner that plans with the rules enters the track open.")
        self.has_given_game = True
        return _TasksGame(self.variant, self._named_deals)

    @property
    def symmetry(self) -> Symmetry | None:
        """The game's symmetry, as permutations of the chosen observation and of the actions, if it has one."""
        symmetry = kit_of(self.variant.game).symmetry
        return symmetry.for_observation(self.variant.observation) if symmetry else None

    def make_envs(self, num_envs: int, *, observation: str | None = None, **arguments: Any) -> SolitaireVectorEnv:
        """A vector env with the task's id and rules, which never deals `dev` or `test`.

        It takes the arguments of `gymnasium.make_vec`. The policy is evaluated on the `observation` last named here.
        On a track with several rule sets, each row gets the next.
        """
        if fixed := {*self.variant.options, "show_hidden_order"} & arguments.keys():
            raise InputError(f"The task fixes {', '.join(sorted(fixed))}, so make_envs does not take it.")
        if observation not in (None, *self.observations):
            raise InputError(f"This task's observation is {' or '.join(self.observations)}, not {quote(observation)}.")
        if arguments.pop("vectorization_mode", None) not in (None, "vector_entry_point"):
            raise InputError("A task's envs are always the native batch.")
        self.variant = replace(self.variant, observation=observation or self.variant.observation)
        arguments.setdefault("max_episode_steps", self.variant.max_steps)
        rows = [next(self._next_rules).options for _ in range(check_whole("num_envs", num_envs, 1, MAX_BATCH))]
        for name, value in rows[0].items():
            arguments[name] = value if all(row[name] == value for row in rows) else [row[name] for row in rows]
        return CountedEnvs(self, self._salt, next(self._streams), self.wrappers.new_chain(), num_envs, arguments)

    def make_sb3_envs(self, num_envs: int, **arguments: Any) -> Any:
        """The same as a Stable-Baselines3 `VecEnv`."""
        from solitaire_core.sb3 import BatchVecEnv

        self.uses_sb3 = True
        return BatchVecEnv(self.make_envs, num_envs, arguments)

    def sb3_callback(self) -> Any:
        """A Stable-Baselines3 callback that reports, logs, checkpoints, resumes, and stops at the budget."""
        from solitaire_agents.learning.sb3_callback import TaskCallback

        return TaskCallback(self)

    def count_moves(self, moves: int) -> None:
        """Count moves that were played outside the task's envs, such as on the game's `States`."""
        if os.getpid() != self._process:
            raise InputError("A forked process cannot count its moves. Step the task's envs in the learner's own.")
        if self._steps + check_whole("moves", moves, 0, 2**62) > self.budget:
            raise BudgetSpent
        self._steps += moves
        self._recorder.note_moves()

    def log(self, scalars: Mapping[str, Any]) -> None:
        """Add numbers at the current step to the run's `metrics.csv`, and to TensorBoard if that is installed."""
        self._recorder.log(scalars)

    def checkpoint(self, state: Any) -> None:
        """Offer whatever the learner needs to go on. It is pickled only every `checkpoint_seconds`."""
        self._recorder.checkpoint(state)

    def report(self, policy: Any) -> float | None:
        """Offer the current policy. If a point of the curve is due, a copy plays `dev`, and its win rate comes back."""
        return self._recorder.report(policy)

    def __getstate__(self) -> NoReturn:
        raise InputError("A task cannot be copied or stored, since a copy's moves would not be counted.")
