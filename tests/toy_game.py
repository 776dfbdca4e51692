"""Bust, a third game, made with no change to the core. docs/adding-a-game.md walks through it.

Draw from the cards 1 to 9. Stop with a total of 17 to `limit` to win; go over `limit` and you lose.
"""

import numpy as np

from solitaire_core.deals import begin_shuffle, bring_up, shuffle_up
from solitaire_core.env import SolitaireEnv
from solitaire_core.errors import check_whole
from solitaire_core.game import Chance, Game, finish, state_dtype
from solitaire_core.intrinsics import scratch_copy
from solitaire_core.jit import rule
from solitaire_core.layout import Field, Layout, whole
from solitaire_core.registry import register_game
from solitaire_core.vector_env import SolitaireVectorEnv

DRAW, STOP = 0, 1
CARDS, GOAL = 9, 17

STATE = state_dtype(
    ("deck", np.int8, (CARDS,)), ("drawn", np.int8), ("total", np.int8), ("due", np.bool_), ("limit", np.int8)
)
LAYOUT = Layout(Field("total", 1, "the sum drawn", high=45, unit=16), Field("unseen", CARDS, "the card is in the deck"))


@rule
def start(state):
    begin_shuffle(state, 0)
    for place in range(CARDS):
        state.deck[place] = place + 1
    state.drawn, state.total, state.due = 0, 0, True


@rule
def legal_actions(state):
    return 1 << DRAW | (state.total >= 10) << STOP


@rule
def move(state, action):
    if action == STOP:
        finish(state, state.total >= GOAL, state.total)
    else:
        state.due = True


@rule
def cards_due(state):
    return state.due


@rule
def reveal(state):
    if state.due:
        add(state, shuffle_up(state, state.deck, state.drawn))


@rule
def add(state, card):
    state.total += card
    state.drawn += 1
    state.due = False
    if state.total > state.limit:
        finish(state, False, 0)


@rule
def count_next(state, copies):
    for place in range(state.drawn, CARDS):
        copies[state.deck[place] - 1] = 1


@rule
def turn(state, index):
    bring_up(state, state.deck, state.drawn, index + 1)
    add(state, index + 1)


@rule
def nothing(state):
    return 0


@rule
def observe(state, seen):
    seen.total = state.total / 16
    for place in range(CARDS):
        seen.unseen[state.deck[place] - 1] = place >= state.drawn


@rule
def observe_next_card(state, seen):
    future = scratch_copy(state)
    seen.next_card = shuffle_up(future, future.deck, state.drawn)


@rule
def rebuild(state, seen):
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


def configure(state, options):
    state["limit"] = check_whole("limit", options["limit"], GOAL, 25)


def view(state):
    unseen = sorted(state["deck"][state["drawn"] :].tolist())
    return {"total": int(state["total"]), "unseen": unseen, "over": bool(state["over"])}


def text(view):
    return f"Total {view['total']}"


def picture(view):
    image = np.zeros((16, 48, 3), np.uint8)
    image[:, : view["total"]] = 255
    return image


BUST = Game(
    name="Bust",
    state=STATE,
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
    hidden_order=Field("next_card", 1, "the top of the deck", high=CARDS),
    observe_hidden_order=observe_next_card,
    configure=configure,
    view=view,
    renderer_module=__name__,
    action_names=("draw", "stop"),
    chance=Chance(tuple("123456789"), count_next, turn),
)


class BustEnv(SolitaireEnv):
    game = BUST


class BustVectorEnv(SolitaireVectorEnv):
    game = BUST


register_game("Bust-v0", f"{__name__}:BustEnv", f"{__name__}:BustVectorEnv", max_episode_steps=100)
