"""Stormy's table as HTML, from the public view alone."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_core.authoring import (
    SUIT_WORDS,
    Button,
    Options,
    View,
    card_html,
    cards_html,
    piece_attributes,
    pile_html,
    suit_html,
)
from stormy_env import wording
from stormy_env.render import card_in_hand, dark_is_slain, dark_mood, sheet_rows, team_tokens
from stormy_env.state import DISCARD, GIVE, GO_NEXT, KEEP, MIDNIGHT, NAMES, TRADE_MAJOR, TRADE_MINOR

STYLE = Path(__file__).with_suffix(".css")
CREDIT = "Dark and Stormy Night comes from its designer's post on the Board Game Designers Forum."
TITLES = {
    "Stormy-v0": ("Dark and Stormy Night", "Turn four investigators' knowledge into strength before the Dark comes.")
}
OPTIONS = wording.OPTIONS
RULES = wording.how_to_play
REPEATED = (TRADE_MAJOR, TRADE_MINOR)
OWNERS = dict(enumerate(NAMES, GIVE)) | {DISCARD: "discarded"}
PASSES = (KEEP, *range(GO_NEXT, GO_NEXT + len(NAMES)))
ANSWERS = (*PASSES, TRADE_MAJOR, TRADE_MINOR)


def round_of(view: View) -> int:
    return int(view["round"])


def difficulties(usual: Options) -> dict[str, dict[str, Any]]:
    return {"easy": {"wake_at": 100}, "hard": {"dark_start_tokens": 15}}


def chores(before: View | None, after: View) -> Iterator[str]:
    """What to do with real cards and pawns, since the last tap or at the start."""
    if before is None:
        yield "Shuffle 34 cards: the ace to 4 of each suit from two decks, and two jokers."
        yield "Put the four characters' pawns at hour 1, and the Dark's at hour 12."
        return
    yield from _pawn_moves(before, after)
    if after["round"] != before["round"]:
        yield "Gather all 34 cards, and shuffle them."


def chores_to_undo(later: View, earlier: View) -> Iterator[str]:
    yield from _pawn_moves(later, earlier)
    if later["round"] != earlier["round"] and earlier["phase"] in ("place", "draw"):
        held = [f"{name} {card}" for name, card in zip(NAMES, earlier["held"], strict=True) if card]
        out = [*held, *filter(None, [earlier["card"]]), *earlier["discards"]]
        if out:
            yield f"Take out of the deck again: {', '.join(out)}."


def _pawn_moves(before: View, after: View) -> Iterator[str]:
    pawns = [[*view["characters"], view["dark"]] for view in (before, after)]
    moves = []
    for name, then, now in zip((*NAMES, "the Dark"), *pawns, strict=True):
        if then and not now:
            moves.append(f"{name} off the clock")
        elif now and not then:
            moves.append(f"{name} back on at {now['hour']}")
        elif then and then["hour"] != now["hour"]:
            moves.append(f"{name} from {then['hour']} to {now['hour']}")
    if moves:
        yield f"Move the pawn{'s' if len(moves) > 1 else ''}: {', '.join(moves)}."


def tips(view: View, options: Options) -> Iterator[str]:
    if view["over"]:
        yield "The score is your team's battle tokens less the Dark's. To win, a survivor must have one left."
        return
    yield (
        "To win, get more battle tokens than the Dark. Knowledge buys them: give each card to someone with its suit. "
        "A discard feeds the Dark."
    )
    if view["phase"] == "trade":
        yield "Three knowledge, of both suits, buy a battle token. To win, the team needs more of those than the Dark."
    if view["phase"] == "order" or any(each and each["hour"] > 1 for each in view["characters"]):
        yield "Knowledge with no free slot overflows: each point moves its owner an hour toward the Dark."
    if any(view["held"]) and view["phase"] == "place":
        yield "Each character takes one card a round. The round ends when all have one, or at the second joker."
    if view["dark"]["awake"]:
        yield "The Dark now comes an hour nearer each round. In a battle, the side with fewer tokens falls."
        tie = wording.TIES[options["ties"]]
        yield f"The winner of a battle loses as many tokens as the loser had. In a tie, {tie}."


def board(view: View, button: Button) -> str:
    drawn = card_html(view["card"], "small") if view["card"] else '<span class="card small empty"></span>'
    gain = f"Discards: {view['dark_will_gain']} for the Dark" if view["dark_will_gain"] else "Discards"
    discards = cards_html(view["discards"]) if view["phase"] in ("place", "draw") else ""
    return f"""<div class="board stormy"><h3>Round {view["round"]}</h3>
<div class="night">{_clock(view)}</div>
<div class="draw"><div class="beside">{pile_html(len(view["unseen"]), "small")}{drawn}</div>
<div class="discard target">{button(DISCARD, "Discard")}</div>
<div class="discards"><h3>{gain}</h3>{discards}</div></div>
<div class="sheets">{"".join(_sheet(view, who, button) for who in range(len(NAMES)))}</div></div>"""


def _on_clock(hour: float, radius: float) -> str:
    angle = math.tau * hour / MIDNIGHT
    return f'transform="translate({radius * math.sin(angle):.0f} {-radius * math.cos(angle):.0f})"'


def _clock(view: View) -> str:
    dark = view["dark"]
    marks = []
    for hour in range(1, MIDNIGHT + 1):
        marks.append(f'<text class="hour" {_on_clock(hour, 134)}>{hour}</text>')
        here = [who for who, character in enumerate(view["characters"]) if character and character["hour"] == hour]
        if hour == dark["hour"] and not here and not dark_is_slain(view):
            eyes = "M-8-3v7M8-3v7" if dark["awake"] else "M-12 1h8M4 1h8"
            spot = f"{piece_attributes('dark', hour)} {_on_clock(hour, 98)}"
            marks.append(f'<g class="dark" {spot}><circle r="20"/><path d="{eyes}"/></g>')
        for place, who in enumerate(here):
            shift = 0 if len(here) == 1 else 12.5
            spot = _on_clock(hour + shift / 55 * (2 * (place % 2) - 1), 98 + shift * (1 - 2 * (place // 2)))
            pawn = f'<circle r="{12 if shift else 17}"/><text>{NAMES[who][0]}</text>'
            marks.append(f'<g class="pawn seat{who}" {piece_attributes(f"pawn{who}", hour)} {spot}>{pawn}</g>')
    label = f"The Dark: hour {dark['hour']}, {dark['battle_tokens']} battle tokens, {dark_mood(view)}."
    label += f" The team has {team_tokens(view)}."
    return f"""<svg viewBox="-156 -156 312 312" role="img" aria-label="{label}"><circle class="face" r="152"/>
{"".join(marks)}<g class="dark"><circle r="69"/><text y="-44" class="name">The Dark</text>
<text y="-13" class="tokens" {piece_attributes("tokens", dark["battle_tokens"])}>{dark["battle_tokens"]}</text>
<text y="18">{dark_mood(view).replace("asleep until", "wakes at")}</text>
<text y="42" class="team">team: {team_tokens(view)}</text></g></svg>"""


def _sheet(view: View, who: int, button: Button) -> str:
    character = view["characters"][who]
    name = NAMES[who]
    if character is None:
        return f'<div class="sheet dead">{name} fell to the Dark</div>'
    tracks = "".join(
        f'<div role="img" aria-label="{character[row]} of {slots} {SUIT_WORDS[letter]}">{suit_html(letter)}'
        f"{'<u></u>' * character[row]}{'<s></s>' * (slots - character[row])}</div>"
        for row, letter, slots in sheet_rows(who)
    )
    buttons = button(GIVE + who, f"Give to {name}") + button(GO_NEXT + who, f"{name} next")
    if view["trader"] == who:
        major, minor = (suit_html(letter) for _, letter, _ in sheet_rows(who))
        buttons = button(TRADE_MAJOR, f"Trade 2{major} 1{minor}") + button(TRADE_MINOR, f"Trade 1{major} 2{minor}")
        buttons += button(KEEP, "Keep the rest")
    held = card_in_hand(view, who)
    tokens = character["battle_tokens"]
    hand = card_html(held, "tiny") if held else '<span class="card tiny empty"></span>'
    return f"""<div class="sheet target"><div class="who"><b class="seat{who}">{name[0]}</b><h3>{name}</h3>
<span>hour {character["hour"]}</span></div>
<div class="tracks" {piece_attributes(f"tracks{who}", character["major"], character["minor"])}>{tracks}</div>
<div class="battle"><b {piece_attributes(f"battle{who}", tokens)}>{tokens}</b>battle</div>
{hand}<div class="choices">{buttons}</div></div>"""
