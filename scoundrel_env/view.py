"""A Scoundrel position as plain values, and back."""

from collections import Counter
from typing import Any

import numpy as np

from scoundrel_env.observation import cards_are_due, counts_fit, most_health
from scoundrel_env.state import (
    CARD_BIT,
    CARD_NAMES,
    CARDS_BY_NAME,
    DECK_SIZE,
    FRESH,
    HOUSE_RULES,
    KINDS_OF_SKIP,
    MONSTER,
    NEW_DECK,
    NO_CAP,
    NO_CARD,
    NO_WEAPON,
    POTION,
    ROOM_SIZE,
    SHUFFLED,
    SHUFFLED_IN,
    STRONGEST,
    WEAPON,
)
from solitaire_core.authoring import Array, Record, View, ViewReader, require


def _names(cards: Array) -> list[str]:
    return [CARD_NAMES[card] for card in cards.tolist() if card != NO_CARD]


def house_rule(view: View, name: str) -> Any:
    return view.get("house_rules", {}).get(name, HOUSE_RULES[name])


def potion_is_spent(view: View) -> bool:
    """Whether a further potion in this room would do nothing."""
    return bool(view["potion_used"] and house_rule(view, "one_potion_a_room"))


def skipped_rooms(skipped: list[Any]) -> list[list[Any]]:
    """The first may have come up in part."""
    return [skipped[max(0, stop - ROOM_SIZE) : stop] for stop in range(len(skipped), 0, -ROOM_SIZE)][::-1]


def _house_rules(state: Record) -> View:
    """Only those that are changed, so that the usual games' views are as they were released."""
    rules = {name: bool(state[name]) for name in ("may_skip", "one_potion_a_room")}
    in_force = {"skipped": KINDS_OF_SKIP[state["kind_of_skip"]], **rules}
    changed = {name: value for name, value in in_force.items() if value != HOUSE_RULES[name]}
    return {"house_rules": changed} if changed else {}


def view(state: Record) -> View:
    last_slain = int(state["last_slain"])
    cap = int(state["max_health"])
    skipped = _names(state["tail"])
    unseen = _names(NEW_DECK[CARD_BIT[NEW_DECK] & state["unseen"] != 0])
    return {
        "health": int(state["health"]),
        "max_health": None if cap == NO_CAP else cap,
        "weapon": int(state["weapon"]) or None,
        "last_slain": None if last_slain in (NO_WEAPON, FRESH) else last_slain,
        "weapon_hits_equal": bool(state["weapon_hits_equal"]),
        "room": _names(state["room"]),
        "cards_in_dungeon": len(unseen) + len(skipped),
        "skipped": skipped,
        "unseen": unseen,
        "potion_used": bool(state["potion_used"]),
        "just_skipped": bool(state["just_skipped"]),
        "over": bool(state["over"]),
        "won": bool(state["won"]),
        "score": int(state["score"]),
        **_house_rules(state),
    }


def read_view(state: Record, seen: ViewReader) -> None:
    cards = NEW_DECK[CARD_BIT[NEW_DECK] & state["unplayed"] != 0]  # as the game starts
    over = seen.ending(state)
    room, skipped, unseen = (
        [CARDS_BY_NAME[name] for name in seen.cards(key, CARDS_BY_NAME)] for key in ("room", "skipped", "unseen")
    )
    left = room + skipped + unseen
    dungeon = len(skipped) + len(unseen)
    for card, count in Counter(left).items():
        require(count == 1, f"{CARD_NAMES[card]} is in room, skipped and unseen {count} times.")
        require(card in cards, f"{CARD_NAMES[card]} is not in this game's dungeon.")
    require(len(room) <= ROOM_SIZE, f"room has {len(room)} cards, and holds at most {ROOM_SIZE}.")
    require(len(skipped) <= len(state["tail"]), f"skipped has {len(skipped)} cards, more than play can put there.")

    highest = most_health(int(state["max_health"]), int(POTION[left].sum()))
    state["health"] = seen.whole("health", 1 - STRONGEST if over else 1, highest)
    weapon = state["weapon"] = seen.whole("weapon", 2, 10, if_none=0)
    slain = state["last_slain"] = seen.whole("last_slain", 2, STRONGEST, if_none=FRESH if weapon else NO_WEAPON)
    potion_used = state["potion_used"] = seen.flag("potion_used")
    just_skipped = state["just_skipped"] = seen.flag("just_skipped")
    due = state["dealing"] = cards_are_due(len(room), dungeon)
    require(weapon or not slain, "last_slain is set, but there is no weapon.")
    played = np.setdiff1d(cards, left).astype(int)
    require(not weapon or weapon in WEAPON[played], f"weapon is {weapon}, but {weapon}D has not been played.")
    require(slain in (NO_WEAPON, FRESH, *MONSTER[played]), f"last_slain is {slain}, but no such monster was fought.")
    is_shuffled_in = state["kind_of_skip"] == SHUFFLED_IN
    require(state["may_skip"] or not (skipped or just_skipped), "A room has been skipped, but may_skip is false.")
    require(not skipped or not is_shuffled_in, "skipped has cards, but under shuffled_in they belong in unseen.")
    if not over:
        untouched = len(room) == (ROOM_SIZE if dungeon else 2)
        require(not potion_used or not untouched, "potion_used is true, but no card of this room has been played.")
        require(not potion_used or POTION[played].any(), "potion_used is true, but every potion is left.")
        require(not just_skipped or due or len(room) == ROOM_SIZE, "just_skipped is true, but the room is not full.")
        require(
            not just_skipped or is_shuffled_in or len(skipped) >= min(ROOM_SIZE, dungeon),
            "just_skipped is true, but skipped lacks that room.",
        )
        require(
            not unseen or len(skipped) % ROOM_SIZE == 0,
            f"skipped has {len(skipped)} cards, but rooms are skipped whole.",
        )
        require(
            counts_fit(len(cards), len(room), dungeon, len(skipped), just_skipped, state["play_last_room"]),
            f"No play leaves {len(room)} cards in room, {len(skipped)} skipped and {len(unseen)} unseen.",
        )

    if state["kind_of_skip"] == SHUFFLED:
        rooms = skipped_rooms(skipped)
        skipped = [card for each in rooms for card in sorted(each, key=CARD_BIT.__getitem__)]
        state["skips"] = len(rooms)
    state["room"][: len(room)] = room
    state["room_size"] = len(room)
    state["tail"][: len(skipped)] = skipped
    state["tail_size"] = len(skipped)
    state["drawn"] = DECK_SIZE - len(unseen)
    state["deck"][state["drawn"] :] = sorted(unseen, key=CARD_BIT.__getitem__)
    state["in_room"], state["unseen"], state["unplayed"] = (CARD_BIT[cards].sum() for cards in (room, unseen, left))
    state["monsters_left"], state["weapons_left"], state["potions_left"] = (
        role[left].sum() for role in (MONSTER, WEAPON, POTION)
    )
