"""Scoundrel's table as HTML, from the public view alone."""

from pathlib import Path

from scoundrel_env.render import health_words, reach_words, role_of, room_notes, value_of
from scoundrel_env.state import BAREHANDED, DRINK, EQUIP, ROOM_SIZE, SKIP, WITH_WEAPON
from solitaire_core.drawing.markup import card, cards, pile
from solitaire_core.game import Button, View

STYLE = Path(__file__).with_suffix(".css")
_MONSTER = {BAREHANDED: "Bare hands", WITH_WEAPON: "With weapon"}
_MOVES = {"C": _MONSTER, "S": _MONSTER, "D": {EQUIP: "Take it"}, "H": {DRINK: "Drink it"}}


def board(view: View, button: Button) -> str:
    room = "".join(_in_room(view["room"], place, button) for place in range(ROOM_SIZE))
    full = view["max_health"] or max(20, view["health"])
    skipped = f"<h3>Skipped, in the order they return</h3>{cards(view['skipped'])}" if view["skipped"] else ""
    return f"""<div class="board scoundrel">
<div class="hero">
<div class="panel"><h3>Health</h3><strong>{health_words(view)}</strong>
<meter aria-hidden="true" max="{full}" value="{max(0, view["health"])}"></meter></div>
<div class="panel beside">{_weapon(view)}</div>
<div class="panel beside target">{pile(view["cards_in_dungeon"], "small")}
<div><h3>Dungeon</h3><p>{len(view["unseen"])} unseen</p></div>{button(SKIP, "Skip the room")}</div>
</div>
<h3>Room <small>{room_notes(view)}</small></h3><div class="room">{room}</div>{skipped}</div>"""


def _in_room(room: list[str], place: int, button: Button) -> str:
    if place >= len(room):
        return '<div class="slot"><span class="card empty"></span></div>'
    name, role = room[place], role_of(room[place])
    buttons = "".join(button(first + value_of(name) - 2, label) for first, label in _MOVES[name[-1]].items())
    if buttons and role in map(role_of, room[:place]):  # An action names a value, and takes the first such card.
        buttons = "<p>Its twin goes first</p>"
    return f'<div class="slot target">{card(name)}<p class="role">{role}</p>{buttons}</div>'


def _weapon(view: View) -> str:
    if view["weapon"] is None:
        return '<span class="card small empty"></span><div><h3>Weapon</h3><p>none</p></div>'
    return f"{card(str(view['weapon']) + 'D', 'small')}<div><h3>Weapon</h3><p>{reach_words(view)}</p></div>"
