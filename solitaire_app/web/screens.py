"""What the page is told of a game. All of it is public: no unseen card, and no deal number that is still secret."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from html import escape

from solitaire_app.web.app_game import AppGame
from solitaire_app.web.attempts import Attempts
from solitaire_app.web.players import Players
from solitaire_app.web.table import cards_to_fix, is_playing_card, words_for
from solitaire_app.web.wording import changes_words, rules_words, titles_of
from solitaire_core import InputError
from solitaire_core.deals import derive
from solitaire_core.drawing.markup import card_html
from solitaire_core.game import verdict_words
from solitaire_core.types import Json
from solitaire_experiments.reports.stats import wilson
from solitaire_experiments.reviewing.board import board
from solitaire_experiments.reviewing.page import game_section
from solitaire_experiments.reviewing.run import review_records
from solitaire_experiments.storage.records import GameRecord

_MOVES_TOLD = 5
_MARKS = {"used_hints": "hints", "used_undo": "undo"}


def heading(record: GameRecord, is_over: bool, is_aided: bool = False) -> Json:
    about = record.notes["web"]
    variant = record.variant
    number = record.deal_words
    secret = about.get("secret")
    parts = [number] if not secret else [str(secret), number] if is_over else [str(secret)]
    parts = [*reversed(parts), *changes_words(variant)]
    if record.player:
        parts.append(f"played by {record.player}")
    marks = [mark for key, mark in _MARKS.items() if record.notes.get(key)]
    if about.get("replayed"):
        marks.append("seen before")
    if is_aided and not marks and about["mode"] == "play" and "solver" not in str(secret):
        marks.append("seen in another game")
    return {"title": titles_of(variant)[0], "about": ", ".join(parts), "mode": about.get("mode"), "marks": marks}


def game_screen(
    game: AppGame, players: Players, with_hint: bool = False, coming: int | None = None, is_aided: bool = False
) -> Json:
    record = game.record
    position = game.position
    cards = game.possible_cards
    mode = game.about["mode"]
    markup = record.variant.markup
    narrator = record.variant.narrator
    view = game.view
    played = len(record.moves)
    values = None
    rater = None
    if (
        not game.is_over
        and not cards
        and (with_hint or mode in ("table", "watch"))
        and (rater := players.judge(game.variant))
    ):
        values = rater.action_values(rater.observe(position)[0], derive(0, [0], played))[0]
    if game.is_over:
        question = verdict_words({"won": position.won[0], "score": position.scores[0]})
    else:
        question = "Turn the next card, and tap it here." if cards else narrator.question(view)
    earlier = game.before_last_tap() if mode == "table" and game.can_undo else None
    plain_rules = f"<pre>{escape(narrator.RULES)}\n{escape(narrator.house_rules(view))}</pre>"
    has_instructions = mode == "table" and not game.is_over
    return heading(record, game.is_over, is_aided) | {
        "revision": game.revision,
        "board": board(
            position, values, coming, mode in ("play", "table"), played_mark="next", at_table=mode == "table"
        ),
        "question": question,
        "over": game.is_over,
        "won": bool(position.won[0]),
        "note": " ".join(_whose_chances(rater.caveat)) if rater else "",
        "log": [game.told(number) for number in range(played, max(0, played - _MOVES_TOLD), -1)],
        "moves": played,
        "newMoves": max(0, played - len(earlier.record.moves)) if earlier else min(1, played),
        "cards": _card_picker(game, cards) if cards else "",
        "instructions": list(markup.chores(earlier.view if earlier else None, view)) if has_instructions else [],
        "tips": list(markup.tips(view, record.variant.options)) if mode != "watch" and not cards else [],
        "again": {
            "env": record.variant.env_id,
            "options": record.variant.options,
            "mode": mode,
            "agent": record.player,
        },
        "canUndo": game.can_undo and mode != "opened",
        "canReview": players.judge(record.variant) is not None,
        "rules": markup.RULES(record.variant.options) if callable(markup.RULES) else markup.RULES or plain_rules,
    }


def _whose_chances(caveat: str | None) -> list[str]:
    note = "Chances to win are a network's estimates, from what the player could know."
    return [note, "It learned under other rules than these, so they are rough."] if caveat else [note]


def _face(name: str) -> str:
    return card_html(name, "tiny") if is_playing_card(name) else escape(name)


def _card_picker(game: AppGame, possible: Collection[str]) -> str:
    """A block for each suit. Cards that cannot come keep their places, and say where they are when tapped."""
    suits = defaultdict[str, str](str)
    for name in game.card_names:
        words, kind = (words_for(name), "") if name in possible else (f"{words_for(name)}, used", ' class="used"')
        button = f'<button data-card="{escape(name)}"{kind} aria-label="{escape(words)}">{_face(name)}</button>'
        suits[name[-1] if is_playing_card(name) else ""] += button
    return "".join(f"<div>{buttons}</div>" for buttons in suits.values())


def fixing_screen(game: AppGame) -> dict[str, str]:
    if game.record.cards is None:
        raise InputError("Only a game at a real table has cards to fix.")
    entered = (
        f'<button data-place="{place}" aria-label="Card {number}, {escape(words_for(name))}">'
        f"{_face(name)}<small>{number}</small></button>"
        for place, number, name in cards_to_fix(game)
    )
    return {
        "entered": f"<div>{''.join(entered)}</div>",
        "all": _card_picker(game, game.card_names),
    }


def undo_instructions(game: AppGame) -> list[str] | None:
    if game.about["mode"] != "table" or not game.can_undo:
        return None
    earlier = game.before_last_tap()
    cards = game.record.cards or []
    if game.before_last_fix:
        taken = "the fix"
    elif earlier.possible_cards:
        taken = f"the {words_for(cards[len(earlier.record.cards or ())])}"
    else:
        taken = game.told(len(earlier.record.actions) + 1)[0].partition(":")[0].rstrip(".")
    views = game.view, earlier.view
    return [f"Taken back: {taken}.", *game.variant.markup.chores_to_undo(*views)]


def review_screen(game: AppGame) -> Json:
    head = heading(game.record, game.is_over)
    (found,) = review_records([game.record]).games
    back = f'<a data-do="back">{"See the result" if game.is_over else "Back to the game"}</a>'
    controls = f'<button class="primary" data-do="play-on">Play on from here</button>{back}'
    html = game_section(found, f"{head['title']}: {head['about']}", 0, controls, _whose_chances(found.caveat))
    return head | {"html": html, "over": game.is_over, "moves": len(game.record.moves), "revision": game.revision}


def list_screen(records: Mapping[str, GameRecord | InputError], attempts: Attempts) -> Json:
    games: list[Json] = []
    firsts = attempts.begun()
    played = {first["game"]: (first["rules"], bool(first["won"])) for first in firsts}
    for game_id, record in records.items():
        if isinstance(record, InputError):
            games.append({"id": game_id, "title": "A damaged file", "about": str(record), "marks": [], "status": ""})
            continue
        about = record.notes["web"]
        result = about["result"]
        head = heading(record, result["over"], attempts.is_aided(game_id, record))
        status = verdict_words(result) if result["over"] else f"Move {len(record.actions) + 1}"
        started = about["started"] if isinstance(about.get("started"), str) else None
        games.append(head | {"id": game_id, "status": status, "over": result["over"], "started": started})
        if record.moves and head["mode"] in ("play", "table") and not about.get("taken_over"):
            played[game_id] = rules_words(record.variant), result["won"] or played.get(game_id, ("", False))[1]
    rows = []
    for rules in sorted({rules for rules, _ in played.values()}):
        wins = [won for own, won in played.values() if own == rules]
        rows.append([rules, _tally([each for each in firsts if each["rules"] == rules]), f"{sum(wins)} of {len(wins)}"])
    return {"games": games, "results": rows}


def _tally(firsts: list[Json]) -> str:
    """An aided or unfinished attempt might have gone either way, so it makes the rate a range."""
    if not firsts:
        return "none"
    names = {True: "won", False: "lost", None: "unfinished"}
    counts = Counter("aided" if each["aided"] else names[each["won"]] for each in firsts)
    total = len(firsts)
    least = counts["won"]
    most = total - counts["lost"]
    rate = " to ".join(f"{wins / total:.0%}" for wins in sorted({least, most}))
    interval = f"{100 * wilson(least, total)[0]:.0f}-{100 * wilson(most, total)[1]:.0f}"
    others = ", ".join(f"{counts[name]} {name}" for name in ("lost", "aided", "unfinished"))
    return f"{least} of {total}: {rate} ({interval}). {others}"
