"""What the core needs to know of a game. docs/adding-a-game.md walks through it."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Protocol, TypeAlias, cast

import numpy as np

from solitaire_core.errors import InputError, check_choice, check_whole
from solitaire_core.jit import PLAIN_PYTHON, Array, Record, record_dtype, rule
from solitaire_core.layout import Field, Layout

View: TypeAlias = dict[str, Any]
Button: TypeAlias = Callable[[int, str], str]
"""From an action and a label in HTML: that move's button, or nothing if it is not legal."""

MAX_ACTIONS = 63  # The legal actions are the bits of an int64.


def state_dtype(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """The record type of a game: the fields that every game has, then its own."""
    common = [
        ("deal", np.uint64),
        ("shuffle", np.uint64),  # the generator of the shuffle in progress
        ("legal", np.int64),  # the legal actions as last observed, so that the batch works them out only once
        ("steps", np.int32),  # counted by the batch, for truncation
        ("score", np.int16),
        ("over", np.bool_),
        ("won", np.bool_),
    ]
    if PLAIN_PYTHON:  # Compiled code widens small integers before it computes with them, and NumPy does not.
        fields = tuple(
            (name, np.int64 if np.dtype(kind).kind == "i" else kind, *shape) for name, kind, *shape in fields
        )
    return record_dtype([*common, *fields])


@rule
def finish(state: Record, won: bool, score: int) -> None:
    """End the game."""
    state.over = True
    state.won = won
    state.score = score


def verdict_words(view: View) -> str:
    return f"{'Won' if view['won'] else 'Lost'}, score {view['score']}"


class Narrator(Protocol):
    """A module that puts a game into words, for `play` and `replay`. It learns what a move does by playing it.

    It may also have `remembered(view)`, for prompts, and `SYNONYMS`, patterns to replace in an answer.
    """

    RULES: str

    def question(self, view: View) -> str:
        """What the player is to decide."""

    def describe(self, state: Array, action: int) -> str:
        """A legal move and its sure effect, from an array of one state. It gives away no unseen card."""

    def narrate(self, state: Array, action: int, cards: list[int] | None = None) -> list[str]:
        """All that followed from the move. A game with `chance` may get `cards`, turned in place of its own."""


class Renderer(Protocol):
    """A module that shows a game. It gets only the public view, so it cannot give anything away."""

    def text(self, view: View) -> str: ...

    def picture(self, view: View) -> Array: ...


@dataclass(frozen=True)
class Chance:
    """A game's chance nodes, one card at a time. A game that has them needs an exact `cards_due`."""

    card_names: tuple[str, ...]
    """The outcomes of turning a card."""
    count_next: Callable[[Record, Array], None]
    """A rule: where a card is due, fill a row of zeros with the copies of each that the player knows may come."""
    turn: Callable[[Record, int], None]
    """A rule: turn that one card, which is due and may come. `bring_up` takes it out of the shuffle."""


@dataclass(frozen=True, eq=False)
class Game:
    """All that the core knows of a game: its rules, and how it is observed and shown."""

    name: str
    state: np.dtype[Any]
    layout: Layout
    num_actions: int
    default_options: Mapping[str, Any]

    # Compiled rules, each of one state record.
    start: Callable[[Record], None]
    """Set up deal `state.deal`, up to the first `reveal`. Fields that hold options are left alone."""
    legal_actions: Callable[[Record], int]
    """The set of legal actions, as bits. Never empty before the end."""
    move: Callable[[Record, int], None]
    """Play a legal action, up to the point where cards would be turned: the afterstate."""
    cards_due: Callable[[Record], bool]
    """A quick test that holds whenever `reveal` has anything to do."""
    reveal: Callable[[Record], None]
    """Turn the cards that are due, if any. Either this or `move` calls `finish` at the end."""
    forfeit_score: Callable[[Record], int]
    """No higher than any score that playing on could bring."""
    progress: Callable[[Record], float]
    """The shaped reward pays the change in this. Playing on may not end lower than a forfeit does."""
    observe: Callable[[Record, Record], None]
    """Fill every field of an observation record."""
    rebuild: Callable[[Record, Record], bool]
    """Set a state from an observation, with the unseen cards left to `state.deal`. False if none fits."""
    hidden_order: Field
    observe_hidden_order: Callable[[Record, Record], None]

    # Plain Python.
    configure: Callable[[Record, Mapping[str, Any]], None]
    """Check a full set of options and write them into a blank state."""
    view: Callable[[Record], View]
    renderer_module: str
    narrator_module: str | None = None
    stack_deck: Callable[[Record, Any], None] | None = None
    """Check a user's deck and put it in a started state, if the game takes one."""
    shows_ending: Callable[[Array], Array] | None = None
    """For an array of observation records, which may be of finished games. Without it, any that fits no state may."""
    chance: Chance | None = None
    """For `next_cards` and `turn`, luck-adjusted win rates and OpenSpiel."""
    markup_module: str | None = None
    """For the browser: a module with `board(view, button)`, which returns HTML, and the path of its `STYLE`."""
    action_names: tuple[str, ...] | None = None
    """For reviews, prompts and bridges."""
    read_view: Callable[[Record, Any], None] | None = None
    """The inverse of `view`: set a started state from a `solitaire_core.views.ViewReader`, or raise `InputError`."""
    other_observations: Mapping[str, tuple[Layout, Callable[[Record, Record], None]]] = field(default_factory=dict)
    """The layout and the `observe` for each value of the env's `observation` but "full"."""

    def __post_init__(self) -> None:
        check_whole("num_actions", self.num_actions, 2, MAX_ACTIONS)

    @property
    def names_of_actions(self) -> tuple[str, ...]:
        return self.action_names or tuple(f"action {action}" for action in range(self.num_actions))

    @property
    def renderer(self) -> Renderer:
        return cast(Renderer, importlib.import_module(self.renderer_module))

    @property
    def narrator(self) -> Narrator:
        if self.narrator_module is None:
            raise InputError(f"{self.name} has no narration, so it cannot be played or told in words.")
        return cast(Narrator, importlib.import_module(self.narrator_module))

    @cached_property
    def with_hidden_order(self) -> "Game":
        """The same game, with an observation that also shows what no player could see."""
        observe_public, observe_hidden_order = self.observe, self.observe_hidden_order

        @rule
        def observe(state: Record, observation: Record) -> None:
            observe_public(state, observation)
            observe_hidden_order(state, observation)

        return replace(self, layout=Layout(*self.layout.fields, self.hidden_order), observe=observe)

    def observed_as(self, observation: object) -> "Game":
        """The same game with one of its other observations."""
        return _observed_as(self, check_choice("observation", observation, ["full", *self.other_observations]))

    def blank_states(self, options: Mapping[str, Any], count: int = 1) -> Array:
        """States that hold checked rule options and no game yet."""
        for name in options:
            check_choice(f"{self.name} option", name, self.default_options)
        blank = np.zeros(1, self.state)
        self.configure(blank[0], {**self.default_options, **options})
        return np.tile(blank.view(np.uint8), count).view(self.state)


@cache
def _observed_as(game: Game, observation: str) -> Game:
    if observation == "full":
        return game
    layout, observe = game.other_observations[observation]
    return replace(game, layout=layout, observe=observe)
