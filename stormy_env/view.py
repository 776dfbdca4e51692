"""A Stormy position as plain values, and back."""

from collections import Counter
from typing import Any

from solitaire_core.authoring import Record, View, ViewReader, check_choice, check_whole, require, shuffle_seed
from stormy_env.observation import HELD
from stormy_env.rules import overflow, trades_paid_by
from stormy_env.state import (
    CARD_NAMES,
    DECK_SIZE,
    DRAW,
    JOKER,
    MAJOR_GAIN,
    MAJOR_SLOTS,
    MAX_TOKENS,
    MIDNIGHT,
    MINOR_GAIN,
    MINOR_SLOTS,
    NAMES,
    NO_CARD,
    ORDER,
    PHASES,
    PLACE,
    TAKERS,
    TEAM_SIZE,
    TRADE,
    VALUE,
)

_SHEET = {"hour": (1, MIDNIGHT), "major": (0, MAJOR_SLOTS), "minor": (0, MINOR_SLOTS), "battle_tokens": (0, MAX_TOKENS)}


def _members(bits: Any) -> list[int]:
    return [who for who in range(TEAM_SIZE) if int(bits) >> who & 1]


def view(state: Record) -> View:
    phase = "over" if state["over"] else PHASES[state["phase"]]
    card = None if state["card"] == NO_CARD else CARD_NAMES[state["card"]]
    held = [
        CARD_NAMES[HELD[who, state["held_major"][who], state["held_minor"][who]]]
        if who in _members(state["has_card"])
        else None
        for who in range(TEAM_SIZE)
    ]
    unseen = Counter(dict(zip(CARD_NAMES, state["in_deck"].tolist(), strict=True)))
    return {
        "round": int(state["round"]),
        "phase": phase,
        "card": card if phase == "place" else None,
        "dark": {
            "hour": int(state["dark_hour"]),
            "battle_tokens": int(state["dark_tokens"]),
            "awake": bool(state["awake"]),
        },
        "characters": [
            {name: int(state[name][who]) for name in ("hour", "major", "minor", "battle_tokens")}
            if who in _members(state["alive"])
            else None
            for who in range(TEAM_SIZE)
        ],
        "held": held,
        "discards": list((Counter(CARD_NAMES * 2) - unseen - Counter(filter(None, [card, *held]))).elements()),
        "dark_will_gain": int(state["discards"]),
        "unseen": list(unseen.elements()),
        "upkeep_due": _members(state["upkeep_due"]),
        "trader": int(state["trader"]) if phase == "trade" else None,
        "wake_at": int(state["wake_at"]),
        **({"ties": "dark_wins"} if state["dark_wins_ties"] else {}),
        "over": bool(state["over"]),
        "won": bool(state["won"]),
        "score": int(state["score"]),
    }


def read_view(state: Record, seen: ViewReader) -> None:
    over = seen.ending(state)
    state["phase"] = ORDER if over else PHASES.index(check_choice("phase", seen["phase"], PHASES))
    state["round"] = seen.whole("round", 1, 2**30)
    state["shuffle"] = shuffle_seed(state["deal"].reshape(1), state["round"])[0]
    _read_pieces(state, seen)
    _read_cards(state, seen)
    require(isinstance(seen["upkeep_due"], list | tuple), "upkeep_due must be a list of characters' numbers.")
    state["upkeep_due"] = sum({1 << check_whole("upkeep_due", who, 0, TEAM_SIZE - 1) for who in seen["upkeep_due"]})
    state["trader"] = seen.whole("trader", 0, TEAM_SIZE - 1) if state["phase"] == TRADE else 0
    if not over:
        _check_pieces(state)
        _check_phase(state)


def _read_pieces(state: Record, seen: ViewReader) -> None:
    dark = ViewReader(seen["dark"], "dark")
    state["dark_hour"] = dark.whole("hour", 1, MIDNIGHT)
    state["awake"] = dark.flag("awake")
    state["dark_tokens"] = dark.whole("battle_tokens", 0, MAX_TOKENS)
    for who, character in enumerate(seen.row("characters", TEAM_SIZE)):
        for name, limits in _SHEET.items():
            state[name][who] = 0 if character is None else ViewReader(character, NAMES[who]).whole(name, *limits)
        state["alive"] &= ~((character is None) << who)


def _read_cards(state: Record, seen: ViewReader) -> None:
    def read(key: str, names: Any = None) -> list[int]:
        return [CARD_NAMES.index(name) for name in seen.cards(key, CARD_NAMES, names)]

    held = {who: card for who, name in enumerate(seen.row("held", TEAM_SIZE)) if name for card in read("held", [name])}
    drawn = read("card", [seen["card"]] if seen["card"] else [])
    discards = read("discards")
    unseen = sorted(read("unseen"))
    require(len(drawn) == (state["phase"] == PLACE), "card must be set in the phase place, and only there.")
    copies = Counter([*held.values(), *drawn, *discards, *unseen])
    for card, name in enumerate(CARD_NAMES):
        require(copies[card] == 2, f"{name} is in card, held, discards and unseen {copies[card]} times, not twice.")
    for who, card in held.items():
        require(TAKERS[card] >> who & 1, f"In held, {NAMES[who]} has {CARD_NAMES[card]}, which is not of their suits.")
        state["held_major"][who] = MAJOR_GAIN[card, who]
        state["held_minor"][who] = MINOR_GAIN[card, who]
        state["has_card"] |= 1 << who
    state["card"] = drawn[0] if drawn else NO_CARD
    state["drawn"] = DECK_SIZE - len(unseen)
    state["deck"][state["drawn"] :] = unseen
    state["in_deck"] = [unseen.count(card) for card in range(len(CARD_NAMES))]
    state["discards"] = VALUE[discards].sum() if state["phase"] in (PLACE, DRAW) else 0
    if state["over"]:  # A forfeit may come before the Dark has fed.
        state["discards"] = seen.whole("dark_will_gain", 0, int(VALUE[discards].sum()))


def _check_pieces(state: Record) -> None:
    living = _members(state["alive"])
    hours = state["hour"].tolist()
    require(living, "All the characters are dead, but the game is not over.")
    require(state["awake"] or state["dark_hour"] == MIDNIGHT, "The Dark's hour is not 12, but it is not awake.")
    require(state["awake"] or len(living) == TEAM_SIZE, "A character is dead, but the Dark is not awake.")
    for who in living:
        require(hours[who] < state["dark_hour"], f"{NAMES[who]}'s hour is not before the Dark's.")
        require(hours[who] == 1 or hours.count(hours[who]) == 1, f"Two characters share hour {hours[who]}.")


def _check_phase(state: Record) -> None:
    due = _members(state["upkeep_due"])
    waiting = state["alive"] & ~state["has_card"]
    trader = state["trader"]
    require(not state["upkeep_due"] & ~state["alive"], "upkeep_due names a dead character.")
    if state["phase"] in (PLACE, DRAW):
        require(not due, "upkeep_due is not empty, but the placing is not over.")
        require(not state["has_card"] & ~state["alive"], "In held, a dead character has a card.")
        require(waiting, "In held, every living character has a card, so the placing is over.")
        require(state["in_deck"][JOKER], "unseen has no joker, so the placing is over.")
        return
    require(not waiting or not state["in_deck"][JOKER], "In held, someone has no card, so the placing is not over.")
    if state["phase"] == ORDER:
        lost = overflow(state["major"] + state["held_major"], state["minor"] + state["held_minor"])
        require(len(due) > 1 and lost[due].all(), "In the phase order, upkeep_due has two or more, who all overflow.")
    else:
        require(trader not in due, "The trader's upkeep is under way, so it cannot be in upkeep_due.")
        require(trades_paid_by(state["major"][trader], state["minor"][trader]), "The trader cannot pay for a trade.")
