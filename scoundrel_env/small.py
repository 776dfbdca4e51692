"""`ScoundrelSmall-v0`: the same rules over 11 cards, which is few enough to solve. The other 33 count as played."""

from dataclasses import replace
from typing import Any

import numpy as np

from scoundrel_env import rules
from scoundrel_env.env import SCOUNDREL
from scoundrel_env.state import CARD_BIT, CARDS_BY_NAME, DECK_SIZE, MONSTER, NO_CARD, POTION, WEAPON, State
from solitaire_core.authoring import Record, SolitaireEnv, SolitaireVectorEnv, read_deck, rule

NAMES = ("4C", "6C", "8C", "QC", "4S", "8S", "QS", "5D", "9D", "4H", "8H")
START_HEALTH = 8
_CARDS = np.array([CARDS_BY_NAME[name] for name in NAMES], np.int8)
_SET = int(CARD_BIT[_CARDS].sum())
_PLAYED = DECK_SIZE - len(NAMES)
_MONSTERS = int(MONSTER[_CARDS].sum())
_WEAPONS = int(WEAPON[_CARDS].sum())
_POTIONS = int(POTION[_CARDS].sum())


@rule
def start(state: State) -> None:
    rules.start(state)
    state.deck[:] = NO_CARD
    rules.lay_out(_SET, state.deck, _PLAYED)
    state.drawn = _PLAYED
    state.unseen = state.unplayed = _SET
    state.monsters_left = _MONSTERS
    state.weapons_left = _WEAPONS
    state.potions_left = _POTIONS


@rule
def progress(state: State) -> float:
    return (_MONSTERS - state.monsters_left) / _MONSTERS


def stack_deck(state: Record, deck: Any) -> None:
    state["deck"][_PLAYED:] = [CARDS_BY_NAME[name] for name in read_deck(deck, list(NAMES))]
    state["stacked"] = True


SCOUNDREL_SMALL = replace(
    SCOUNDREL,
    default_options={**SCOUNDREL.default_options, "start_health": START_HEALTH},
    start=start,
    progress=progress,
    stack_deck=stack_deck,
    usual_scores=(-_MONSTERS, START_HEALTH + _POTIONS),
    narrator_module="scoundrel_env.small_narration",
    markup_module="scoundrel_env.small_markup",
)


class ScoundrelSmallEnv(SolitaireEnv):
    game = SCOUNDREL_SMALL


class ScoundrelSmallVectorEnv(SolitaireVectorEnv):
    game = SCOUNDREL_SMALL
