"""Scoundrel as text and as a picture, from the public view alone."""

import textwrap

from scoundrel_env.state import CARDS_BY_NAME
from scoundrel_env.view import house_rule, potion_is_spent, skipped_rooms
from scoundrel_env.wording import skip_words
from solitaire_core.authoring import GOLD, INK, PALE, PAPER, Array, Canvas, View, verdict_words

_ROLES = {"C": "monster", "S": "monster", "D": "weapon", "H": "potion"}
_FELT = "#1f5c42"
_DARK_FELT = "#17452f"
_CHALK = "#5f917b"


def value_of(card: str) -> int:
    return abs(CARDS_BY_NAME[card]) // 2


def role_of(card: str) -> str:
    return f"{_ROLES[card[-1]]} {value_of(card)}"


def reach_words(view: View) -> str:
    if view["last_slain"] is None:
        return "takes any monster"
    return f"takes monsters {'up to' if view['weapon_hits_equal'] else 'under'} {view['last_slain']}"


def health_words(view: View) -> str:
    return str(view["health"]) + ("" if view["max_health"] is None else f" of {view['max_health']}")


def room_notes(view: View) -> str:
    notes = {"a potion was drunk here": potion_is_spent(view), "just skipped, so no skip": view["just_skipped"]}
    return "" if view["over"] else ", ".join(note for note, holds in notes.items() if holds)


def skipped_groups(view: View) -> list[list[str]]:
    """The skipped cards as one group in their order, or as rooms whose own order is unknown."""
    return skipped_rooms(view["skipped"]) if house_rule(view, "skipped") == "shuffled" else [view["skipped"]]


def text(view: View, remembers: bool = True) -> str:
    room = view["room"]
    notes = room_notes(view)
    condition = "fresh" if view["last_slain"] is None else f"last slew a {view['last_slain']}"
    weapon = "none" if view["weapon"] is None else f"{view['weapon']}, {condition}: {reach_words(view)}"
    lines = [f"Health   {health_words(view)}", f"Weapon   {weapon}"]
    if room:
        edge = " " * 9 + " ".join(["+------------+"] * len(room))
        names, roles = (" ".join(f"|{each:^12}|" for each in row) for row in (room, map(role_of, room)))
        lines += [edge, f"Room     {names}", " " * 9 + roles, edge]
    if notes:
        lines.append(f"         ({notes})")
    lines.append(
        f"Dungeon  {view['cards_in_dungeon']} left" + (f", {len(view['unseen'])} of them unseen" if remembers else "")
    )
    if view["skipped"] and remembers:
        order = skip_words(view).order if house_rule(view, "skipped") == "shuffled" else "in order"
        skipped = f"then, {order}: {' | '.join(map(' '.join, skipped_groups(view)))}"
        lines += textwrap.wrap(skipped, 80, initial_indent=" " * 9, subsequent_indent=" " * 9)
    return "\n".join([*lines, verdict_words(view)] if view["over"] else lines)


def picture(view: View) -> Array:
    canvas = Canvas(_FELT)
    canvas.write(24, 29, "Scoundrel", 24, GOLD, bold=True)
    canvas.verdict(view)
    canvas.write(24, 68, "Dungeon", 16, PALE)
    canvas.pile(24, 84, 124, view["cards_in_dungeon"], _CHALK)
    canvas.write(86, 282, f"{len(view['unseen'])} unseen", 17, PALE, "mm")

    notes = room_notes(view)
    canvas.write(226, 68, f"Room ({notes})" if notes else "Room", 16, PALE)
    for place in range(4):
        x = 226 + 142 * place
        canvas.box(x, 84, 124, 176, None, _CHALK, 2)
        for card in view["room"][place : place + 1]:
            canvas.card(x, 84, 124, card)
            canvas.write(x + 62, 282, role_of(card), 17, anchor="mm")

    _draw_hero(canvas, view)
    heading = f"Skipped cards, {skip_words(view).order}" if view["skipped"] else "No skipped cards"
    canvas.write(24, 444, heading, 15, PALE)
    groups = skipped_groups(view)
    step = 31.4 if len(groups) == 1 else 29.6
    gap = 9
    place = 0
    for number, group in enumerate(groups):
        for card in group:
            canvas.card(24 + step * place + gap * number, 459, 29, card)
            place += 1
    return canvas.pixels()


def _draw_hero(canvas: Canvas, view: View) -> None:
    canvas.box(24, 306, 326, 116, _DARK_FELT)
    canvas.suit(72, 352, 25, "H", "#e5484d")
    canvas.write(114, 330, "Health", 16, PALE)
    canvas.write(114, 361, health_words(view), 34, bold=True)
    full = view["max_health"] or max(20, view["health"])
    canvas.meter(44, 394, 286, view["health"] / full, "#e5484d", _FELT)

    canvas.box(368, 306, 408, 116, _DARK_FELT)
    canvas.box(384, 318, 65, 92, None, _CHALK, 2)
    canvas.write(544, 330, "Weapon", 16, PALE)
    if view["weapon"] is None:
        canvas.write(544, 361, "Bare hands", 22, bold=True)
        return
    canvas.card(384, 318, 65, f"{view['weapon']}D")
    canvas.write(544, 361, f"Strength {view['weapon']}", 22, bold=True)
    canvas.write(544, 393, reach_words(view), 17)
    if view["last_slain"] is not None:
        # The rules remember only the victim's value, so it has no suit here.
        canvas.box(458, 318, 65, 92, PAPER, "#55555c")
        canvas.write(490.5, 348, view["last_slain"], 34, INK, "mm", True)
        canvas.write(490.5, 380, "last", 15, INK, "mm")
        canvas.write(490.5, 396, "slain", 15, INK, "mm")
