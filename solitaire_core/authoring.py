"""All that a game and its presentation need. Our own two games import nothing else of the core."""

from solitaire_core.cards import JOKER_NAME, SUIT_WORDS, card_name, card_words, read_deck
from solitaire_core.deals import begin_shuffle, bring_up, shuffle_seed, shuffle_up, swap_up
from solitaire_core.drawing.canvas import GOLD, INK, PALE, PAPER, Canvas, suit_colour
from solitaire_core.drawing.markup import card_html, cards_html, piece_attributes, pile_html, suit_html
from solitaire_core.engine.rows import views_of_move
from solitaire_core.env import SolitaireEnv
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole
from solitaire_core.game import (
    Bits,
    Button,
    Chance,
    Flag,
    Game,
    GameState,
    Int8,
    Int16,
    View,
    finish,
    state_dtype,
    verdict_words,
)
from solitaire_core.intrinsics import (
    count_bits,
    find,
    lowest_bit,
    remove_at,
    scratch_copy,
    write_bits,
    write_counts,
    write_scaled,
)
from solitaire_core.jit import kernel, routine, rule
from solitaire_core.layout import Field, Layout, block_writer, scaled, thermometer, whole
from solitaire_core.registry import register_game
from solitaire_core.types import Array, Options, Record
from solitaire_core.vector_env import SolitaireVectorEnv
from solitaire_core.views import ViewReader, require

__all__ = [
    "GOLD",
    "INK",
    "JOKER_NAME",
    "PALE",
    "PAPER",
    "SUIT_WORDS",
    "Array",
    "Bits",
    "Button",
    "Canvas",
    "Chance",
    "Field",
    "Flag",
    "Game",
    "GameState",
    "InputError",
    "Int8",
    "Int16",
    "Layout",
    "Options",
    "Record",
    "SolitaireEnv",
    "SolitaireVectorEnv",
    "View",
    "ViewReader",
    "begin_shuffle",
    "block_writer",
    "bring_up",
    "card_html",
    "card_name",
    "card_words",
    "cards_html",
    "check_choice",
    "check_flag",
    "check_whole",
    "count_bits",
    "find",
    "finish",
    "kernel",
    "lowest_bit",
    "piece_attributes",
    "pile_html",
    "read_deck",
    "register_game",
    "remove_at",
    "require",
    "routine",
    "rule",
    "scaled",
    "scratch_copy",
    "shuffle_seed",
    "shuffle_up",
    "state_dtype",
    "suit_colour",
    "suit_html",
    "swap_up",
    "thermometer",
    "verdict_words",
    "views_of_move",
    "whole",
    "write_bits",
    "write_counts",
    "write_scaled",
]
