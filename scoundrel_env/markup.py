"""Scoundrel's table as HTML, from the public view alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scoundrel_env import wording
from scoundrel_env.render import (
    health_words,
    reach_words,
    role_of,
    room_notes,
    skipped_groups,
    value_of,
)
from scoundrel_env.state import BAREHANDED, DECK_SIZE, DRINK, EQUIP, ROOM_SIZE, SKIP, WITH_WEAPON
from scoundrel_env.view import house_rule, potion_is_spent
from solitaire_core.authoring import (
    Button,
    Options,
    View,
    card_html,
    card_words,
    cards_html,
    piece_attributes,
    pile_html,
)

STYLE = Path(__file__).with_suffix(".css")
CREDIT = "Scoundrel is by Zach Gage and Kurt Bieg (2011)."
TITLES = {
    "Scoundrel-v0": (
        "Scoundrel",
        "Get through a dungeon of 44 cards alive, with the weapons and potions that you find.",
    ),
    "ScoundrelClassic-v0": (
        "Classic Scoundrel",
        "By the 2011 rule sheet: health stops at 20, and weapons last longer.",
    ),
}
OPTIONS = wording.OPTIONS
RULES = wording.how_to_play
UNIQUE_CARDS = True
_MONSTER = {BAREHANDED: "Bare hands", WITH_WEAPON: "With weapon"}
_MOVES = {"C": _MONSTER, "S": _MONSTER, "D": {EQUIP: "Take it"}, "H": {DRINK: "Drink it"}}


def difficulties(usual: Options) -> dict[str, dict[str, Any]]:
    return {"easy": {"start_health": 30, "max_health": usual["max_health"] and 30}, "hard": {"start_health": 10}}


def chores(before: View | None, after: View) -> Iterator[str]:
    """What to do with real cards, since the last tap or at the start."""
    if before is None:
        yield "Take the jokers, the red faces and the red aces out of a deck, and shuffle the other 44."
    elif after["just_skipped"] and not before["just_skipped"]:
        room = before["room"]
        yield wording.skip_words(after).instruction.format(room=" ".join(room), last=card_words(room[-1]))


def chores_to_undo(later: View, earlier: View) -> Iterator[str]:
    if later["just_skipped"] and not earlier["just_skipped"]:
        is_inside = house_rule(later, "skipped") == "shuffled_in"
        yield (
            "Find the skipped cards in the deck, and shuffle the rest."
            if is_inside
            else "Take the skipped cards from under the deck."
        )
    if returned := [name for name in later["room"] if name in earlier["skipped"]]:
        yield f"Put {' '.join(returned)} back on top of the deck."
    if later["weapon"] != earlier["weapon"]:
        yield f"Your weapon is {earlier['weapon']}D again." if earlier["weapon"] else "You have no weapon again."
    if earlier["room"]:
        yield f"The room is {' '.join(earlier['room'])}."


def cards_played(view: View, action: int) -> list[str]:
    return [name for name in view["room"] if action - (value_of(name) - 2) in _MOVES[name[-1]]]


def tips(view: View, options: Options, cards: int = DECK_SIZE) -> Iterator[str]:
    suits = {name[-1] for name in view["room"]}
    if view["over"]:
        if view["won"] and view["score"] > view["health"]:
            bonus = view["score"] - view["health"]
            yield f"A win scores your health. You ended on a potion at full health, so its {bonus} is added."
            return
        yield "A win scores your health. A loss scores it less all the monsters that were left."
        return
    yield f"{wording.goal(options, cards)} Play three cards of this room, in any order. The fourth stays for the next."
    if view["just_skipped"]:
        yield f"A skipped room's cards {wording.skip_words(view).fate}. You may not skip two in a row."
    if view["last_slain"]:
        yield f"A used weapon is blunt: yours now {reach_words(view)}. So it can pay to fight a small one barehanded."
    if potion_is_spent(view) and "H" in suits:
        yield "Only the first potion in a room heals. One that you leave for the next room counts there."
    if suits & {"C", "S"}:
        yield "Black cards are monsters. Each costs its value in health, less your weapon's if you use it."
    if len(view["room"]) == ROOM_SIZE and not view["just_skipped"] and house_rule(view, "may_skip"):
        yield "Before you play a card of a room, you may skip it. Its cards return later."
    if not view["cards_in_dungeon"]:
        yield "This is the last room. Survive both cards to win, and your health is your score."


def board(view: View, button: Button) -> str:
    room = "".join(_in_room(view, place, button) for place in range(ROOM_SIZE))
    full = view["max_health"] or max(20, view["health"])
    groups = "".join(map(cards_html, skipped_groups(view)))
    skipped = (
        f'<h3>Skipped, {wording.skip_words(view).order}</h3><div class="groups">{groups}</div>'
        if view["skipped"]
        else ""
    )
    return f"""<div class="board scoundrel">
<div class="hero">
<div class="panel" {piece_attributes("health", view["health"])}><h3>Health</h3><strong>{health_words(view)}</strong>
<meter aria-hidden="true" max="{full}" value="{max(0, view["health"])}"></meter></div>
<div class="panel beside" {piece_attributes("weapon", view["weapon"], view["last_slain"])}>{_weapon(view)}</div>
<div class="panel beside">{pile_html(view["cards_in_dungeon"], "small")}
<div><h3>Dungeon</h3><p>{len(view["unseen"])} unseen</p></div></div>
</div>
<div class="room">{room}</div>
<div class="skip">{button(SKIP, "Skip the room") or f'<p class="note">{room_notes(view)}</p>'}</div>
<div class="tail">{skipped}</div></div>"""


def _in_room(view: View, place: int, button: Button) -> str:
    room = view["room"]
    if place >= len(room):
        return '<div class="slot"><span class="card empty"></span></div>'
    name = room[place]
    role = role_of(room[place])
    buttons = "".join(button(first + value_of(name) - 2, label) for first, label in _MOVES[name[-1]].items())
    twin = next((other for other in room[:place] if role_of(other) == role), None)
    if buttons and twin and view.get("at_table"):  # An action takes the first such card, so the two change places.
        buttons = buttons.replace("<button ", f'<button data-twin="{name}" ')
    elif buttons and twin:
        buttons = "<p>Its twin goes first</p>"
    return f'<div class="slot target">{card_html(name)}<p class="role">{role}</p>{buttons}</div>'


def _weapon(view: View) -> str:
    if view["weapon"] is None:
        return '<span class="card small empty"></span><div><h3>Weapon</h3><p>none</p></div>'
    return f"{card_html(str(view['weapon']) + 'D', 'small')}<div><h3>Weapon</h3><p>{reach_words(view)}</p></div>"
