"""Scoundrel's rules in words, for prompts, the terminal and the browser. A change to a prompt needs a new version."""

from typing import NamedTuple

from scoundrel_env.state import DECK_SIZE
from scoundrel_env.view import house_rule
from solitaire_core.authoring import Options, View


def rules(first_line: str) -> str:
    return f"""{first_line}
A room shows four cards. Play three, and the fourth stays for the next room.
  Monsters (C, S)  cost their value in health, less your weapon's if you use it.
  Weapons (D)      replace the one you hold. Once used, a weapon takes only
                   monsters weaker than its last (classic rules: or equal).
  Potions (H)      heal by their value, but only the first one in each room.
You may skip a full room, but never two in a row. It goes under the dungeon."""


RULES = rules("Get through a dungeon of 44 cards alive. J is 11, Q 12, K 13 and A 14.")


class Skip(NamedTuple):
    """One value of the option `skipped`, in words."""

    fate: str
    order: str
    house_rule: str
    instruction: str


SKIPS = {
    "in_order": Skip(
        fate="go under the dungeon",
        order="in the order they return",
        house_rule="",
        instruction="Put {room} under the deck in that order, with the {last} at the very bottom.",
    ),
    "shuffled": Skip(
        fate="go under the dungeon, shuffled",
        order="by room, each shuffled",
        house_rule="A skipped room's four cards are shuffled before they go under the dungeon.",
        instruction="Shuffle {room} face down, and put them under the deck.",
    ),
    "shuffled_in": Skip(
        fate="are shuffled into the dungeon",
        order="",
        house_rule="A skipped room is shuffled into the dungeon, so its cards may come straight back.",
        instruction="Put {room} into the deck, and shuffle all of it.",
    ),
}
OPTIONS = {
    "weapon_hits_equal": ["A weapon also takes a monster equal to its last"],
    "max_health": ["Most health"],
    "start_health": ["Health at the start"],
    "play_last_room": ["The last two cards are played"],
    "may_skip": ["Rooms may be skipped"],
    "one_potion_a_room": ["Only a room's first potion heals"],
    "skipped": ["Skipped cards are", *SKIPS],
}
NO_SKIPS = "No room may be skipped."
EVERY_POTION = "Every potion heals, however many a room has."


def skip_words(view: View) -> Skip:
    return SKIPS[house_rule(view, "skipped")]


def house_rules(view: View) -> str:
    """Where the rules in force depart from `RULES`."""
    lines = [
        skip_words(view).house_rule if house_rule(view, "may_skip") else NO_SKIPS,
        "" if house_rule(view, "one_potion_a_room") else EVERY_POTION,
    ]
    return "\n".join(filter(None, lines))


def goal(options: Options, cards: int = DECK_SIZE) -> str:
    if options["play_last_room"]:
        return f"Get through all {cards} cards alive."
    return f"Get through {cards - 2} of the {cards} cards alive: the last two are not played."


def how_to_play(options: Options, cards: int = DECK_SIZE) -> str:
    """The rules in force, as HTML."""
    bonus = ""
    if options["max_health"] is not None:
        last = "its room's first potion" if options["one_potion_a_room"] else "a potion"
        bonus = f" If you end at {options['max_health']} and the last card was {last}, add its value."
    cap = "" if options["max_health"] is None else f", and can have at most {options['max_health']}"
    reach = "no stronger than" if options["weapon_hits_equal"] else "weaker than"
    potions = "Only the first in each room does." if options["one_potion_a_room"] else EVERY_POTION
    order = ", and return in order" if options["skipped"] == "in_order" else ""
    skips = f"You may <b>skip</b> a full room, but never two in a row. Its cards {SKIPS[options['skipped']].fate}"
    return f"""<p>{goal(options, cards)} You start with {options["start_health"]} health{cap}.
A jack is 11, a queen 12, a king 13 and an ace 14.</p>
<p>A room shows four cards. Play three, in any order. The fourth stays for the next room.</p><ul>
<li><b>Monsters</b> (clubs, spades) cost their value in health, less your weapon's if you use it.</li>
<li><b>Weapons</b> (diamonds) replace the one you hold. Once used, a weapon takes only monsters {reach} its last.
So it can pay to fight a small monster barehanded.</li>
<li><b>Potions</b> (hearts) heal by their value. {potions}</li></ul>
<p>{f"{skips}{order}." if options["may_skip"] else NO_SKIPS}</p>
<p>A win <b>scores</b> your health.{bonus} A loss scores your health less all the monsters that are left.</p>"""
