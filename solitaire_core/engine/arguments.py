"""Checks of what callers give to the single env, the batch and `States`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from solitaire_core.deals import check_deal
from solitaire_core.engine.rows import Setup
from solitaire_core.engine.steps import ILLEGAL_POLICIES, NEXT_STEP, REWARDS, SETTINGS
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.game import Game
from solitaire_core.types import Array, Options

RENDER_MODES = ("ansi", "rgb_array", "human")
ENV_ARGUMENTS = ("reward", "on_illegal", "render_mode", "show_hidden_order", "observation")
MAX_BATCH = 2**22
NO_STEP_LIMIT = 2**31 - 1
_INT64 = np.dtype(np.int64)


def make_settings(
    reward: object = "win",
    on_illegal: object = "forfeit",
    autoreset: int = NEXT_STEP,
    max_steps: object = None,
) -> Array:
    paid = REWARDS.index(check_choice("reward", reward, REWARDS))
    policy = ILLEGAL_POLICIES.index(check_choice("on_illegal", on_illegal, ILLEGAL_POLICIES))
    unlimited = max_steps is None or max_steps == -1
    limit = NO_STEP_LIMIT if unlimited else check_whole("max_episode_steps", max_steps, 1, NO_STEP_LIMIT)
    return np.array([(paid, policy, autoreset, limit)], SETTINGS)


def plain_value(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    return value.item() if isinstance(value, np.generic) else value


def check_arguments(game: Game, render_mode: object, options: Options, *others: str) -> None:
    """Check the names of an env's arguments."""
    if render_mode is not None:
        check_choice("render_mode", render_mode, RENDER_MODES)
    for name in options:
        check_choice(f"{game.name} option", name, [*game.default_options, *ENV_ARGUMENTS, *others])


def observed_game(game: Game, observation: object, show_hidden_order: object) -> Game:
    observed = game.observed_as(observation)
    return observed.with_hidden_order if check_flag("show_hidden_order", show_hidden_order) else observed


def check_reset_options(options: object, *others: str) -> tuple[int | None, Setup | None]:
    """The deal, and the deck or position, that `reset` was asked for."""
    if options is None:
        return None, None
    if not isinstance(options, Mapping):
        raise InputError(f"The options of reset must be a dict such as {{'deal': 7}}, not {quote(options)}.")
    for name in options.keys() - {"minari_autoseed"}:  # Minari passes its own option on to the env.
        check_choice("reset option", name, ("deal", "deck", "position", *others))
    deal, deck, position = map(options.get, ("deal", "deck", "position"))
    if deck is not None and (deal is not None or position is not None):
        raise InputError(f"Give reset a {'deal' if position is None else 'position'} or a deck, not both.")
    if isinstance(position, Mapping) and position.get("over") is True:
        raise InputError("The position is that of a game that is over, so there is nothing to play.")
    setup = Setup("deck", deck) if deck is not None else Setup("position", position) if position is not None else None
    return None if deal is None else check_deal(deal), setup


def check_actions(actions: Any, count: int, what: str = "actions") -> Array:
    """A batch of actions as contiguous int64. Their range is still to be checked."""
    if type(actions) is np.ndarray and actions.dtype is _INT64 and actions.shape == (count,):
        return np.ascontiguousarray(actions)
    try:
        array = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError) as error:
        if (device := str(getattr(actions, "device", "cpu"))) != "cpu":
            raise InputError(f"The {what} are on the device {device}. Move them to the CPU, by .cpu().") from error
        raise InputError(f"Expected {count} {what} in a flat array, not {quote(actions)}.") from error
    if array.shape != (count,):
        raise InputError(f"Expected {what} of shape ({count},), one a game, not shape {array.shape}.")
    if array.dtype.kind not in "iu" and count:
        raise InputError(f"{what.capitalize()} must be integers, not {array.dtype}.")
    if isinstance(actions, Sequence) and any(isinstance(each, bool | np.bool_) for each in actions):
        raise InputError(f"{what.capitalize()} must be integers, not bool.")
    return np.ascontiguousarray(array, dtype=np.int64)


def out_of_range(game: Game, action: object, row: int) -> InputError:
    return InputError(f"Action {action} in row {row} is outside the action space, 0 to {game.num_actions - 1}.")


def illegal_action(action: int, mask: Array, where: str = "") -> InputError:
    legal = ", ".join(map(str, np.flatnonzero(mask)))
    return InputError(f"Action {action}{where} is illegal now. The legal actions are {legal}.")
