"""Stormy as text and as a picture, from the public view alone."""

import math
import textwrap

from solitaire_core.authoring import (
    GOLD,
    INK,
    PALE,
    PAPER,
    SUIT_WORDS,
    Array,
    Canvas,
    View,
    card_words,
    suit_colour,
    verdict_words,
)
from stormy_env.state import MAJOR_SLOTS, MAJOR_SUITS, MIDNIGHT, MINOR_SLOTS, MINOR_SUITS, NAMES

_NIGHT = "#1b2033"
_PANEL = "#272e48"
_CHALK = "#5d678f"
_DARK = "#0b0710"
_GLOW = "#b07cf0"
_COLOURS = ("#d1495b", "#2a9d6f", "#2f7fc1", "#d9822b")
_CLOCK_X = 178
_CLOCK_Y = 212
_CLOCK_RADIUS = 152


def sheet_rows(who: int) -> tuple[tuple[str, str, int], ...]:
    return ("major", MAJOR_SUITS[who], MAJOR_SLOTS), ("minor", MINOR_SUITS[who], MINOR_SLOTS)


def team_tokens(view: View) -> int:
    return sum(character["battle_tokens"] for character in view["characters"] if character)


def dark_is_slain(view: View) -> bool:
    if not view["over"] or not view["dark"]["awake"] or view["dark"]["battle_tokens"]:
        return False
    # With nobody left, the last battle was a tie.
    return any(view["characters"]) or view.get("ties") != "dark_wins"


def dark_mood(view: View) -> str:
    if dark_is_slain(view):
        return "slain"
    return "awake" if view["dark"]["awake"] else f"asleep until {view['wake_at']}"


def phase_words(view: View) -> str:
    if view["phase"] == "trade":
        return f"{NAMES[view['trader']]} may trade"
    return {
        "place": "place the card",
        "order": "choose whose upkeep is next",
        "draw": "a card is due",
        "over": "the end",
    }[view["phase"]]


def card_in_hand(view: View, who: int) -> str | None:
    """This round's card, until it has been turned into tokens."""
    waiting = view["phase"] in ("place", "draw") or who in view["upkeep_due"]
    return view["held"][who] if waiting and view["characters"][who] else None


def text(view: View, remembers: bool = True) -> str:
    dark = view["dark"]
    pawns = [""] * (MIDNIGHT + 1)
    lines = [f"{'':9}Hour  {'Knowledge (o), by suit':34}Battle tokens  Card"]
    for who, character in enumerate(view["characters"]):
        if character is None:
            lines.append(f"{NAMES[who]:9}dead")
            continue
        pawns[character["hour"]] += NAMES[who][0]
        sheet = "  ".join(
            f"{SUIT_WORDS[suit]:>8} {'o' * character[row]:.<{slots}}" for row, suit, slots in sheet_rows(who)
        )
        tokens = character["battle_tokens"]
        card = card_in_hand(view, who) or "-"
        lines.append(f"{NAMES[who]:9}{character['hour']:4}  {sheet:34}{tokens:13}  {card}")
    pawns[dark["hour"]] = pawns[dark["hour"]] or "Dark"
    lines.append(
        f"{'The Dark':9}{dark['hour']:4}  {dark_mood(view):34}{dark['battle_tokens']:13}  (team: {team_tokens(view)})"
    )

    clock = ["Hour " + "".join(f"{hour:^6}" for hour in range(1, MIDNIGHT + 1))]
    clock.append("     " + "".join(f"{pawn or '.':^6}" for pawn in pawns[1:]))
    if view["phase"] == "place":
        if not remembers:
            lines.append(f"The Dark will gain {view['dark_will_gain']} from the discards")
        elif view["discards"]:
            discards = f"Discards: {' '.join(view['discards'])} (the Dark will gain {view['dark_will_gain']})"
            lines += textwrap.wrap(discards, 80, subsequent_indent=" " * 10)
        lines.append(f"Drawn: the {card_words(view['card'])}")
    whole = [f"Round {view['round']}: {phase_words(view)}", *clock, *lines]
    if view["over"]:
        whole.append(verdict_words(view))
    return "\n".join(line.rstrip() for line in whole)


def picture(view: View) -> Array:
    canvas = Canvas(_NIGHT)
    canvas.write(24, 29, "Dark and Stormy Night", 22, GOLD, bold=True)
    canvas.write(356, 30, f"Round {view['round']}: {phase_words(view)}", 18)
    canvas.verdict(view)
    _draw_clock(canvas, view)
    for who in range(len(NAMES)):
        _draw_sheet(canvas, view, who, 356, 58 + 79 * who)

    canvas.write(24, 390, "Deck", 15, PALE)
    canvas.pile(24, 404, 64, len(view["unseen"]), _CHALK)
    canvas.write(112, 390, "Drawn", 15, PALE)
    canvas.box(112, 404, 66, 94, None, _CHALK, 2)
    if view["card"]:
        canvas.card(112, 404, 66, view["card"])
    gain = f": the Dark will gain {view['dark_will_gain']}" if view["dark_will_gain"] else ""
    canvas.write(204, 390, f"Discards{gain}", 15, PALE)
    canvas.box(204, 404, 572, 94, _PANEL)
    for place, card in enumerate(view["discards"]):
        row, column = divmod(place, 17)
        canvas.card(211 + 33 * column, 408 + 45 * row, 29, card)
    return canvas.pixels()


def _on_clock(hour: float, radius: float) -> tuple[float, float]:
    angle = math.tau * hour / MIDNIGHT
    return _CLOCK_X + radius * math.sin(angle), _CLOCK_Y - radius * math.cos(angle)


def _draw_pawn(canvas: Canvas, x: float, y: float, radius: float, who: int) -> None:
    canvas.disc(x, y, radius, _COLOURS[who], "#ffffff")
    canvas.write(x, y, NAMES[who][0], 1.2 * radius, anchor="mm", bold=True)


def _draw_clock(canvas: Canvas, view: View) -> None:
    dark = view["dark"]
    canvas.disc(_CLOCK_X, _CLOCK_Y, _CLOCK_RADIUS, "#e9e2cf", "#8d7b4f", 4)
    for hour in range(1, MIDNIGHT + 1):
        canvas.write(*_on_clock(hour, 134), hour, 16, INK, "mm", True)
        canvas.disc(*_on_clock(hour, 98), 3, "#b3a888")
        here = [who for who, character in enumerate(view["characters"]) if character and character["hour"] == hour]
        if hour == dark["hour"] and not here and not dark_is_slain(view):
            x, y = _on_clock(hour, 98)
            canvas.disc(x, y, 21, _DARK, _GLOW if dark["awake"] else _CHALK, 3)
            for side in (-7, 7):
                canvas.box(x + side - 4, y - 5, 8, 8 if dark["awake"] else 2, _GLOW if dark["awake"] else PALE)
        for place, who in enumerate(here):
            shift = 0 if len(here) == 1 else 12.5
            x, y = _on_clock(hour + shift / 55 * (2 * (place % 2) - 1), 98 + shift * (1 - 2 * (place // 2)))
            _draw_pawn(canvas, x, y, 12 if shift else 17, who)

    canvas.disc(_CLOCK_X, _CLOCK_Y, 68, _DARK, _GLOW if dark["awake"] else _CHALK, 2)
    canvas.write(_CLOCK_X, _CLOCK_Y - 42, "The Dark", 15, _GLOW, "mm", True)
    canvas.write(_CLOCK_X, _CLOCK_Y - 12, dark["battle_tokens"], 36, anchor="mm", bold=True)
    canvas.write(_CLOCK_X, _CLOCK_Y + 19, dark_mood(view), 14, PALE, "mm")
    canvas.write(_CLOCK_X, _CLOCK_Y + 41, f"team: {team_tokens(view)}", 14, "#f2c14e", "mm")


def _draw_sheet(canvas: Canvas, view: View, who: int, x: float, y: float) -> None:
    character = view["characters"][who]
    if character is None:
        canvas.box(x, y, 420, 72, _PANEL)
        canvas.write(x + 16, y + 36, f"{NAMES[who]} fell to the Dark", 17, "#9aa3c7")
        return
    to_act = view["trader"] == who or (view["phase"] == "order" and who in view["upkeep_due"])
    canvas.box(x, y, 420, 72, PAPER, GOLD if to_act else None, 4)
    _draw_pawn(canvas, x + 24, y + 24, 13, who)
    canvas.write(x + 43, y + 24, NAMES[who], 17, INK, bold=True)
    canvas.write(x + 43, y + 50, f"hour {character['hour']}", 15, "#55555c")
    for line, (row, suit, slots) in enumerate(sheet_rows(who)):
        canvas.suit(x + 124, y + 22 + 28 * line, 9, suit)
        for slot in range(slots):
            token = suit_colour(suit) if slot < character[row] else None
            canvas.disc(x + 150 + 22 * slot, y + 22 + 28 * line, 9, token, token or "#9a9588")
    canvas.disc(x + 328, y + 28, 20, GOLD, "#a9801f", 2)
    canvas.write(x + 328, y + 28, character["battle_tokens"], 19, INK, "mm", True)
    canvas.write(x + 328, y + 58, "battle", 13, "#55555c", "mm")
    canvas.box(x + 368, y + 8, 39, 56, None, "#c9c3b4")
    if card := card_in_hand(view, who):
        canvas.card(x + 368, y + 8, 39, card)
