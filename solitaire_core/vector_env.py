"""Many games as one Gymnasium vector environment: one state array, and one compiled call a step."""

import copy as copying
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from solitaire_core.base_env import BaseEnv
from solitaire_core.deals import check_deal, next_deal
from solitaire_core.engine.arguments import (
    MAX_BATCH,
    check_actions,
    check_arguments,
    check_reset_options,
    illegal_action,
    make_settings,
    observed_game,
    out_of_range,
)
from solitaire_core.engine.batch import Upcoming, batch_kernels_of
from solitaire_core.engine.buffers import batch_info, fresh_info, outputs_maker, same_step_info
from solitaire_core.engine.restrictions import InForce, rules_withheld
from solitaire_core.engine.row_options import RowOptions
from solitaire_core.engine.rows import Setup, deal_games, observe_games
from solitaire_core.engine.steps import DISABLED, NEXT_STEP, SAME_STEP
from solitaire_core.engine.threads import SoleUse, Threads
from solitaire_core.env import SolitaireEnv
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote, unknown_name
from solitaire_core.game import View
from solitaire_core.jit import bind
from solitaire_core.types import Array, Info

MAX_THREADS = 256
MIN_ROWS_PER_THREAD = 4096  # Waking a thread takes about as long as stepping this many games.
_AUTORESETS = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: DISABLED,
}


class SolitaireVectorEnv(BaseEnv, VectorEnv[Array, Array, Array]):
    """A game's batch is a subclass that sets `game`. docs/start/environments.md describes the arguments."""

    metadata = SolitaireEnv.metadata

    def __init__(
        self,
        num_envs: int = 1,
        *,
        reward: str = "win",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        show_hidden_order: bool = False,
        observation: str = "full",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        num_threads: int = 1,
        copy: bool = True,
        **options: Any,
    ) -> None:
        check_arguments(self.game, render_mode, options, "autoreset_mode", "max_episode_steps", "num_threads", "copy")
        game = observed_game(self.game, observation, show_hidden_order)
        self.num_envs = check_whole("num_envs", num_envs, 1, MAX_BATCH)
        self.num_threads = check_whole("num_threads", num_threads, 1, MAX_THREADS)
        self.copy = check_flag("copy", copy)
        if not isinstance(autoreset_mode, AutoresetMode):
            names = [mode.value for mode in AutoresetMode]
            autoreset_mode = AutoresetMode(check_choice("autoreset_mode", autoreset_mode, names))
        self.autoreset_mode = autoreset_mode
        self._settings = make_settings(reward, on_illegal, _AUTORESETS[autoreset_mode], max_episode_steps)
        self._options = RowOptions(game, self.num_envs, options)
        self._states = self._options.blank_states(game)
        self._upcoming = Upcoming(self._states[:0], np.zeros(0, np.uint64), np.zeros(0, bool))
        self._observed_as = observation, show_hidden_order
        self._same_step = autoreset_mode is AutoresetMode.SAME_STEP

        self._set_up_deals: dict[int, int] = {}

        self.metadata = {**self.metadata, "autoreset_mode": autoreset_mode}
        self.render_mode = render_mode
        self.single_observation_space = game.layout.space()
        self.single_action_space = Discrete(game.num_actions)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = _batch_box(game.layout.space(), self.num_envs)
        self._attach()

    def _attach(self) -> None:

        super()._attach()
        game = self._observed_game
        kernels = batch_kernels_of(game)
        self._upcoming = Upcoming(*(each.copy() for each in self._upcoming))
        self._in_use = SoleUse()
        threads = max(1, min(self.num_threads, self.num_envs // MIN_ROWS_PER_THREAD))
        self._threads = Threads(threads)
        self._shares = list(itertools.pairwise(self.num_envs * place // threads for place in range(threads + 1)))
        self._new_outputs = outputs_maker(game, self.num_envs, self._same_step, self.copy)
        given = self._states, np.zeros(1, np.int64), self._settings
        self._check = bind(kernels.check, *given)
        self._step = bind(kernels.step, *given, self._upcoming, outputs_maker(game, 1, False, True)(), 0, 0)

    def reset(
        self, *, seed: int | Sequence[int | None] | Array | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        deal, setup = check_reset_options(options, "reset_mask")
        chosen = self._check_reset_mask((options or {}).get("reset_mask"))
        setups = {}
        if setup is not None:
            unseeded = {row for row, each in enumerate(seed) if each is None} if isinstance(seed, Sequence) else ()
            for row in np.flatnonzero(chosen).tolist():
                setups[row] = setup._replace(is_seeded=seed is not None and row not in unseeded)
        result = self.deal_rows(chosen, seed, deal, setups)
        if isinstance(seed, int | np.integer):
            self._seed_generator(int(seed))
        return result

    def deal_rows(self, chosen: Array, seed: Any, deal: int | None, setups: dict[int, Setup]) -> tuple[Array, Info]:
        # Some rows may start from decks or positions. If anything is refused, nothing changes.
        with self._in_use:
            if not self._started and not len(self._upcoming.deals):
                self._restart_streams()
            rules, drawn, is_drawn = self._upcoming
            deals = next_deal(self._states["deal"])
            # A deck has no number, so the row's stream of deals goes on from the last one that had.
            decks = [row for row, setup in setups.items() if setup.kind == "deck"]
            deals[decks] = self._states["deal"][decks]
            deals = self._seeded(seed, np.where(is_drawn, drawn, deals) if len(drawn) else deals)
            if deal is not None:
                deals[:] = deal
            rows = np.flatnonzero(chosen)
            dealt = (rules if len(rules) else self._states).take(rows)
            deal_games(self.game, dealt, deals[rows], {int(rows.searchsorted(row)): setups[row] for row in setups})

            self._states.put(rows, dealt)
            if len(drawn):
                still_drawn = is_drawn & ~chosen
                self._upcoming = Upcoming(
                    rules, *(each if still_drawn.any() else each[:0].copy() for each in (drawn, still_drawn))
                )
            self._set_up_deals = {row: number for row, number in self._set_up_deals.items() if not chosen[row]}
            self._set_up_deals.update((row, int(deals[row])) for row in setups)
            self._started = True
            observations, masks = observe_games(self._observed_game, self._states)
        if self.render_mode == "human":
            self.render()
        info = fresh_info(masks, chosen)
        info["_action_mask"][:] = True
        return observations, info

    def _restart_streams(self) -> None:
        self._upcoming = Upcoming(self._upcoming.rules, self._first_deals(self.num_envs), np.ones(self.num_envs, bool))

    def _check_reset_mask(self, mask: object) -> Array:
        if mask is None:
            return np.ones(self.num_envs, bool)
        if not isinstance(mask, np.ndarray) or mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be a NumPy bool array of shape ({self.num_envs},), not {quote(mask)}.")
        if not self._started and not mask.all():
            raise ResetNeeded("Reset every game once before resetting only some.")
        return mask

    def _seeded(self, seed: Any, deals: Array) -> Array:
        """`deals`, replaced wherever `seed` names one."""
        if seed is None:
            return deals
        if isinstance(seed, str | bytes) or not (isinstance(seed, Sequence) or np.ndim(seed)):
            return np.uint64(check_deal(seed, "seed")) + np.arange(self.num_envs, dtype=np.uint64)
        if len(seed) != self.num_envs:
            raise InputError(f"Expected {self.num_envs} seeds, one a game, not {len(seed)}.")
        for row, each in enumerate(seed):
            if each is not None:
                deals[row] = check_deal(each, f"seed[{row}]")
        return deals

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        if InForce.is_model_free:
            raise rules_withheld()
        return self._play(actions)

    def _play(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        self._check_started("step")
        checked = check_actions(actions, self.num_envs)
        with self._in_use:
            if (refused := self._check(self._states, checked, self._settings)) < 0:
                out = self._new_outputs()
                given = self._states, checked, self._settings, self._upcoming, out
                if len(self._shares) == 1:
                    self._step(*given, 0, self.num_envs)
                else:
                    self._threads.run(partial(self._step, *given, *share) for share in self._shares)
        if refused >= 0:
            raise self._refusal(refused, int(np.asarray(actions)[refused]))
        if self.render_mode == "human":
            self.render()
        info = same_step_info(out) if self._same_step else batch_info(out.masks, out.won, out.scores, out.illegal, True)
        return out.observations, out.rewards, out.terminated, out.truncated, info

    def _refusal(self, row: int, action: int) -> Exception:
        if not 0 <= action < self.game.num_actions:
            return out_of_range(self.game, action, row)
        state = self._states[row]
        if state["over"] or state["steps"] >= self._settings["max_steps"][0]:
            return ResetNeeded(
                f"The game in row {row} has ended, and autoreset is disabled. "
                "Call reset(options={'reset_mask': ...}) before the next step()."
            )
        return illegal_action(action, self.action_masks()[row], f" in row {row}")

    def action_masks(self) -> Array:
        """The legal actions as bools, one row a game."""
        self._check_started("action_masks")
        with self._in_use:
            return observe_games(self._observed_game, self._states)[1].view(bool)

    def view(self, row: int) -> View:
        """The whole public state of one game, as plain JSON values."""
        self._check_started("view")
        return self.game.view(self._states[check_whole("row", row, 0, self.num_envs - 1)])

    @property
    def deals(self) -> tuple[int | None, ...]:
        """The deal in each row: None before the first reset, and for a given deck or position."""
        if not self._started:
            return (None,) * self.num_envs
        deals = self._states["deal"].tolist()
        return tuple(None if self._set_up_deals.get(row) == deal else deal for row, deal in enumerate(deals))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """What each game's own env would give for `name`, as in `SyncVectorEnv.call`."""
        if name == "action_masks":
            return tuple(self.action_masks(*args, **kwargs))
        if name == "view":
            return tuple(self.view(row, *args, **kwargs) for row in range(self.num_envs))
        if name == "deal":
            return self.deals
        if name == "render":
            return self.render(*args, **kwargs)
        if name in self.game.default_options:
            return self._options.get(name)
        if name in ("observation_space", "action_space"):
            return (getattr(self, f"single_{name}"),) * self.num_envs
        if name in ("render_mode", "metadata", "spec", "game", "slices", "action_names"):
            return (getattr(self, name),) * self.num_envs
        raise AttributeError(f"The games in a batch have no attribute {name!r}.")

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call`. For a rule option, the values of each row's next game."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set a rule option, to one value or to one for each row. It holds from each row's next game."""
        if name not in self.game.default_options:
            raise AttributeError(str(unknown_name("rule option", name, self.game.default_options)))
        options = copying.copy(self._options)
        options.set(name, values)
        with self._in_use:
            self._upcoming = self._upcoming._replace(rules=options.blank_states(self.game))
            self._options = options

    def render(self) -> tuple[Any, ...]:
        """One frame a game. In `human` mode only the first game is shown."""
        if self.render_mode in ("human", None):
            return (self._display.render(self.view(0)),) * self.num_envs
        return tuple(self._display.render(view) for view in self.call("view"))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_display"):  # Old Gymnasium versions also close an env whose arguments were refused.
            self._threads.close()
            self._display.close()


def _batch_box(single: Box, count: int) -> Box:
    """`batch_space(single, count)`, with bounds that are views: as copies they would dwarf the states."""
    batched = Box(single.low, single.high, dtype=np.float32)
    shape = batched._shape = (count, *single.shape)  # noqa: SLF001 (it has no setter)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batched, name, np.broadcast_to(getattr(single, name), shape))
    return batched
