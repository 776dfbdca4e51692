"""Bust, a whole game in one file. docs/guides/adding-a-game.md walks through it.

Draw from the cards 1 to 9. Stop with a total of 17 to `limit` to win; go over `limit` and you lose.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from solitaire_core.authoring import (
    Array,
    Chance,
    Field,
    Flag,
    Game,
    GameState,
    Int8,
    Layout,
    Record,
    SolitaireEnv,
    SolitaireVectorEnv,
    View,
    begin_shuffle,
    bring_up,
    check_whole,
    finish,
    register_game,
    rule,
    shuffle_up,
    whole,
)

DRAW, STOP = 0, 1
CARDS, GOAL = 9, 17


class State(GameState):
    deck: Annotated[Array, np.int8, CARDS]  # the cards drawn, then the rest
    drawn: Int8
    total: Int8
    due: Flag  # a card is to be turned
    limit: Int8  # the rule option


def configure(state: Record, options: Mapping[str, Any]) -> None:
    state["limit"] = check_whole("limit", options["limit"], GOAL, 25)


@rule
def start(state: State) -> None:
    begin_shuffle(state, 0)
    for place in range(CARDS):
        state.deck[place] = place + 1
    state.drawn, state.total, state.due = 0, 0, True


@rule
def legal_actions(state: State) -> int:
    actions = 1 << DRAW
    if state.total >= 10:
        actions |= 1 << STOP
    return actions


@rule
def move(state: State, action: int) -> None:
    if action == STOP:
        finish(state, state.total >= GOAL, state.total)
    else:
        state.due = True


@rule
def cards_due(state: State) -> bool:
    return state.due


@rule
def reveal(state: State) -> None:
    if state.due:
        add(state, shuffle_up(state, state.deck, state.drawn))


@rule
def add(state: State, card: int) -> None:
    state.total += card
    state.drawn += 1
    state.due = False
    if state.total > state.limit:
        finish(state, False, 0)


@rule
def count_next(state: State, copies: Array) -> None:
    for place in range(state.drawn, CARDS):
        copies[state.deck[place] - 1] = 1


@rule
def turn(state: State, index: int) -> None:
    bring_up(state, state.deck, state.drawn, index + 1)
    add(state, index + 1)


@rule
def nothing(state: State) -> int:
    return 0


LAYOUT = Layout(Field("total", 1, "the sum drawn", high=45, unit=16), Field("unseen", CARDS, "the card is in the deck"))


@rule
def observe(state: State, seen: Record) -> None:
    seen.total = state.total / 16
    for place in range(CARDS):
        seen.unseen[state.deck[place] - 1] = place >= state.drawn


@rule
def rebuild(state: State, seen: Record) -> bool:
    state.total, state.due = whole(seen.total, 16, 0, 45), False
    unseen_from, drawn_total = CARDS, 0
    for card in range(1, CARDS + 1):
        if seen.unseen[card - 1] > 0:
            unseen_from -= 1
            state.deck[unseen_from] = card
        else:
            state.deck[state.drawn] = card
            state.drawn += 1
            drawn_total += card
    return 0 < state.total == drawn_total <= state.limit


def view(state: Record) -> View:
    unseen = sorted(state["deck"][state["drawn"] :].tolist())
    return {"total": int(state["total"]), "unseen": unseen, "over": bool(state["over"])}


BUST = Game(
    name="Bust",
    state=State.dtype(),
    layout=LAYOUT,
    num_actions=2,
    default_options={"limit": 21},
    start=start,
    legal_actions=legal_actions,
    move=move,
    cards_due=cards_due,
    reveal=reveal,
    forfeit_score=nothing,
    progress=nothing,
    observe=observe,
    rebuild=rebuild,
    configure=configure,
    view=view,
    action_names=("draw", "stop"),
    chance=Chance(tuple("123456789"), count_next, turn),
)


class BustEnv(SolitaireEnv):
    game = BUST


class BustVectorEnv(SolitaireVectorEnv):
    game = BUST


register_game("Bust-v0", f"{__name__}:BustEnv", f"{__name__}:BustVectorEnv", max_episode_steps=100)
