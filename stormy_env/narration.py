"""Stormy's moves in words, from the events that the rules report and the views around a move."""

import numpy as np

from solitaire_core.authoring import SUIT_WORDS, Array, View, card_words, kernel
from stormy_env import events, wording
from stormy_env.env import STORMY
from stormy_env.render import text
from stormy_env.rules import move_and_report, pending_sheet, place, reveal_and_report, trade, turn_and_report
from stormy_env.state import DISCARD, GO_NEXT, KEEP, MAJOR_SUITS, MINOR_SUITS, NAMES, TRADE_MAJOR
from stormy_env.view import view

GAME = STORMY
RULES = wording.RULES
SYNONYMS = {
    r"\b([12]) (major|minor|club|spade|diamond|heart)s?\b": r"\1_\2",
    r"\b(throw away|throw it away)\b": "discard",
    r"\b(don't trade|do not trade|no trade)\b": "keep",
    r"\b(token|knowledge|battle|goes)\b": "",
}


@kernel
def _play_and_report(states: Array, action: int, by_hand: bool, cards: Array, log: Array) -> None:
    move_and_report(states[0], action, log)
    for card in cards:
        turn_and_report(states[0], card, log)
    if not by_hand:
        reveal_and_report(states[0], log)


@kernel
def _sheet_after(states: Array, action: int, who: int) -> tuple[int, int, int]:
    """A character's tokens and overflow once the move's card has been added, or its trade made."""
    if action <= DISCARD:
        place(states[0], action)
    elif action >= TRADE_MAJOR:
        trade(states[0], action)
    return pending_sheet(states[0], who)


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"


def _knowledge(who: int, major: int, minor: int) -> str:
    amounts = ((major, MAJOR_SUITS[who]), (minor, MINOR_SUITS[who]))
    return " and ".join(_count(amount, SUIT_WORDS[suit][:-1]) for amount, suit in amounts if amount)


def remembered(seen: View) -> str:
    deck = " ".join(seen["unseen"])
    return f"In this round's deck, in no known order: {deck}\nThe second joker ends the placing."


def on_table(seen: View) -> str:
    return text(seen, remembers=False).partition("\n")[2].lstrip("\n")  # The first line names the round.


def glance(seen: View) -> str:
    return f"Round {seen['round']}. "


def question(seen: View) -> str:
    if seen["phase"] == "place":
        return f"What becomes of the {card_words(seen['card'])}?"
    if seen["phase"] == "order":
        return "Several characters will overflow and move. Who goes next?"
    return f"Does {NAMES[seen['trader']]} trade?"


def describe(state: Array, action: int) -> str:
    before = view(state[0])
    if action == KEEP:
        return f"Keep the rest of {NAMES[before['trader']]}'s knowledge"
    if action == DISCARD:
        after = state.copy()
        _sheet_after(after, action, 0)
        gain = view(after[0])["dark_will_gain"] - before["dark_will_gain"]
        return f"Discard the {card_words(before['card'])}: the Dark gains {gain or 'nothing'}"

    who = action if action < DISCARD else action - GO_NEXT if action < TRADE_MAJOR else before["trader"]
    major, minor, lost = _sheet_after(state.copy(), action, who)
    major = major - before["characters"][who]["major"]
    minor = minor - before["characters"][who]["minor"]
    if action >= TRADE_MAJOR:
        return f"Trade {_knowledge(who, -major, -minor)} of {NAMES[who]}'s for a battle token"
    effects = [f"gains {_knowledge(who, major, minor)}"] if major or minor else []
    if lost:
        effects.append(f"overflows by {lost} and moves")
    opening = (
        f"Give the {card_words(before['card'])} to {NAMES[who]}" if action < DISCARD else f"{NAMES[who]} goes next"
    )
    return f"{opening}: {', '.join(effects) or 'gains nothing, but has a card'}"


def narrate(state: Array, action: int, cards: list[int] | None = None) -> list[str]:
    after = state.copy()
    log = events.new_log()
    _play_and_report(after, action, cards is not None, np.array(cards or [], np.int64), log)
    lines = [_event_words(*event) for event in log[1 : 1 + log[0, 0]].tolist()]
    if after["round"][0] != state["round"][0]:
        lines.append(f"Round {after['round'][0]} begins.")
    return [line for line in lines if line]


def _event_words(event: int, who: int, first: int, second: int) -> str:
    name = NAMES[who]
    if event == events.LEARNS:
        return f"{name} gains {_knowledge(who, first, second)}." if first or second else ""
    if event == events.DARK_FEEDS:
        return f"The Dark feeds on the discards: it gains {first}, and has {second}." if first else ""
    return {
        events.SECOND_JOKER: "The second joker is drawn, which ends the placing.",
        events.OVERFLOWS: f"{name} has no slot for {first} more, and moves to hour {second}.",
        events.BUMPED: f"That hour is taken: {name} is bumped to hour {first}.",
        events.DARK_WAKES: "The Dark wakes.",
        events.DARK_MOVES: f"The Dark moves to hour {first}.",
        events.BATTLE: f"Battle! {name} has {_count(first, 'token')}, and the Dark has {second}.",
        events.FALLS: f"{name} falls.",
        events.DARK_FALLS: "The Dark falls.",
    }[event]
