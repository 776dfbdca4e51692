"""What the core needs to know of a game. docs/guides/adding-a-game.md walks through it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Annotated, Any, TypeAlias, get_type_hints

import numpy as np

from solitaire_core.errors import InputError, check_choice, check_whole
from solitaire_core.jit import PLAIN_PYTHON, record_dtype, rule
from solitaire_core.layout import Field, Layout
from solitaire_core.types import Array, Options, Record

View: TypeAlias = dict[str, Any]
"""All that a player knows of a position, as plain JSON values."""
Button: TypeAlias = Callable[[int, str], str]
"""From an action and a label in HTML: that move's button, or nothing if it is not legal."""
Int8: TypeAlias = Annotated[int, np.int8]
"""A state's field from -128 to 127."""
Int16: TypeAlias = Annotated[int, np.int16]
"""A state's field from -32,768 to 32,767."""
Bits: TypeAlias = Annotated[int, np.int64]
"""A state's field that holds a set of up to 63 things."""
Flag: TypeAlias = Annotated[bool, np.bool_]
"""A state's field that is true or false."""

MAX_ACTIONS = 63  # The legal actions are the bits of an int64.


def state_dtype(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """The record type of a game: the fields that every game has, then its own."""
    if PLAIN_PYTHON:  # Compiled code widens small integers before it computes with them, and NumPy does not.
        fields = tuple(
            (name, np.int64 if np.dtype(kind).kind == "i" else kind, *shape) for name, kind, *shape in fields
        )
    return record_dtype([*_fields_of(GameState), *fields])


class GameState:
    """The fields that every game has. A game's subclass declares its own, and types its rules.

    Annotate each with its NumPy type, and a length if it is an array: `deck: Annotated[Array, np.int8, 52]`.
    """

    deal: Annotated[Any, np.uint64]
    shuffle: Annotated[Any, np.uint64]  # the generator of the shuffle in progress
    legal: Bits  # the legal actions as last observed, so that the batch works them out only once
    steps: Annotated[int, np.int32]  # counted by the batch, for truncation
    score: Int16
    over: Flag
    won: Flag

    @classmethod
    def dtype(cls) -> np.dtype[Any]:
        """The record type, for `Game.state`."""
        return state_dtype(*_fields_of(cls)[len(_fields_of(GameState)) :])


def _fields_of(state: type[GameState]) -> list[tuple[Any, ...]]:
    return [(name, *hint.__metadata__) for name, hint in get_type_hints(state, include_extras=True).items()]


@rule
def finish(state: GameState, won: bool, score: int) -> None:
    """End the game."""
    state.over = True
    state.won = won
    state.score = score


def verdict_words(view: View) -> str:
    """The result of a finished game, such as "Won, score 8"."""
    return f"{'Won' if view['won'] else 'Lost'}, score {view['score']}"


def _no_options(state: Record, options: Options) -> None:
    pass


def _no_view(state: Record) -> View:
    raise InputError("This game has no view, which it needs to be shown or put into words.")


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
    default_options: Options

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
    hidden_order: Field | None = None
    """For the env's `show_hidden_order`: the further field, which `observe_hidden_order` fills."""
    observe_hidden_order: Callable[[Record, Record], None] | None = None

    # Plain Python.
    configure: Callable[[Record, Options], None] = _no_options
    """Check a full set of options and write them into a blank state."""
    view: Callable[[Record], View] = _no_view
    """What a player knows of a state."""
    renderer_module: str | None = None
    """A module with `text(view)` and `picture(view)`. Without them, the view is shown as it is."""
    narrator_module: str | None = None
    """For `play`, `replay` and prompts: a module that puts the game into words."""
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
    is_coherent: Callable[[dict[str, Array]], Any] | None = None
    """From any observation's named fields, which rows agree with themselves. Scaled or clipped ones should not."""
    usual_scores: tuple[int, int] = (0, 0)
    """The range that scores seldom leave. A mean score's interval allows for unseen ones at its ends."""
    later_options: tuple[str, ...] = ()
    """Options added since the game's release. Files and prompts name them only where they are changed.

    The observation `with_options` has no place for them, and refuses a change.
    """
    deck_shuffled_by: Callable[[Record], str | None] = lambda _: None
    """The option in a state, if any, by which play shuffles a user's deck. Such a deck needs a seed too."""

    def __post_init__(self) -> None:
        check_whole("num_actions", self.num_actions, 2, MAX_ACTIONS)

    @property
    def names_of_actions(self) -> tuple[str, ...]:
        return self.action_names or tuple(f"action {action}" for action in range(self.num_actions))

    def has_rules_of(self, other: "Game") -> bool:
        """Whether the two play alike, however they are observed or shown."""
        parts = ("state", "num_actions", "start", "legal_actions", "move", "cards_due", "reveal", "chance")
        return all(getattr(self, part) == getattr(other, part) for part in parts)

    @cached_property
    def with_hidden_order(self) -> "Game":
        """The same game, with an observation that also shows what no player could see."""
        observe_public = self.observe
        observe_hidden_order = self.observe_hidden_order
        if self.hidden_order is None or observe_hidden_order is None:
            raise InputError(f"{self.name} has no hidden order to show.")

        @rule
        def observe(state: Record, observation: Record) -> None:
            observe_public(state, observation)
            observe_hidden_order(state, observation)

        return replace(self, layout=Layout(*self.layout.fields, self.hidden_order), observe=observe)

    def observed_as(self, observation: object) -> "Game":
        """The same game with one of its other observations."""
        return _observed_as(self, check_choice("observation", observation, ["full", *self.other_observations]))

    def later_changes(self, options: Options) -> list[str]:
        """Which of `later_options` are not at their defaults."""
        return [name for name in self.later_options if name in options and options[name] != self.default_options[name]]

    def blank_states(self, options: Options, count: int = 1) -> Array:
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

    def configure(state: Record, options: Options) -> None:
        game.configure(state, options)
        if observation == "with_options" and (changed := game.later_changes(options)):
            raise InputError(f"The observation with_options cannot show {' or '.join(changed)}. with_rules does.")

    return replace(game, layout=layout, observe=observe, configure=configure)
