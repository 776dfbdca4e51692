"""What the page is told of a game. All of it is public: no unseen card, and no deal number that is still secret."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from html import escape

from solitaire_app.web.app_game import AppGame
from solitaire_app.web.attempts import Attempts
from solitaire_app.web.fixing import waiting_words
from solitaire_app.web.players import Players
from solitaire_app.web.table import is_playing_card, tapped_cards, words_for
from solitaire_app.web.wording import changes_words, titles_of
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
_CARDS_TO_FIX = 48
_LONGEST_NAME = 30
_MARKS = {"used_hints": "hints", "used_undo": "undo"}


def heading(record: GameRecord, is_over: bool, is_aided: bool = False) -> Json:
    about = record.notes["web"]
    variant = record.variant
    secret = about.get("secret")
    parts = [record.deal_words] if is_over or not secret else []
    if secret:
        parts.append(str(secret))
    parts += changes_words(variant)
    if record.player:
        is_long = len(record.player) > _LONGEST_NAME
        parts.append(f"played by …{record.player[-_LONGEST_NAME:]}" if is_long else f"played by {record.player}")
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
    is_move_due = not game.is_over and not cards
    wants_advice = with_hint or mode in ("table", "watch")
    rater = players.judge(game.variant) if is_move_due and wants_advice else None
    values = rater.action_values(rater.observe(position)[0], derive(0, [0], played))[0] if rater else None
    if game.is_over:
        question = verdict_words({"won": position.won[0], "score": position.scores[0]})
    else:
        question = "Turn the next card, and tap it here." if cards else narrator.question(view)
    earlier = game.before_last_tap() if mode == "table" and game.can_undo else None
    plain_rules = f"<pre>{escape(narrator.RULES)}\n{escape(narrator.house_rules(view))}</pre>"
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
        "recorded": played,
        "newMoves": max(0, played - len(earlier.record.moves)) if earlier else min(1, played),
        "cards": _card_picker(game, cards) if cards else "",
        "instructions": _instructions(game, earlier) if mode == "table" else [],
        "tips": list(markup.tips(view, record.variant.options)) if mode != "watch" and not cards else [],
        "again": {
            "env": record.variant.env_id,
            "options": record.variant.options,
            "mode": mode,
            "agent": record.player,
            "deal": "winnable" if "solver" in str(game.about.get("secret")) else "random",
        },
        "canUndo": game.can_undo and mode != "opened",
        "canReview": players.judge(record.variant) is not None,
        "rules": markup.RULES(record.variant.options) if callable(markup.RULES) else markup.RULES or plain_rules,
    }


def _instructions(game: AppGame, earlier: AppGame | None) -> list[str]:
    """What to do with the real cards and pawns. That of an undo or a fix is saved, so that a reload repeats it."""
    match game.about.get("instructions"):
        case [game.revision, list(saved)]:
            return [str(each) for each in saved]
    if game.queue:
        return [waiting_words(game.queue)]
    if game.is_over:
        return []
    return list(game.variant.markup.chores(earlier.view if earlier else None, game.view))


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
    entered = []
    for number, (place, name, in_round, owner) in enumerate(tapped_cards(game), 1):
        notes = [escape(note) for note in (f"round {in_round}" if in_round else f"card {number}", owner) if note]
        label = ", ".join([f"Card {number}", escape(words_for(name)), *(notes if in_round else ())])
        entered.append(
            f'<button data-place="{place}" data-name="{escape(name)}" aria-label="{label}">'
            f"{_face(name)}<small>{'<br>'.join(notes)}</small></button>"
        )
    return {
        "entered": f'<div class="entered">{"".join(reversed(entered[-_CARDS_TO_FIX:]))}</div>',
        "all": _card_picker(game, game.card_names),
    }


def undo_instructions(game: AppGame) -> list[str] | None:
    if game.about["mode"] != "table" or not game.can_undo:
        return None
    earlier = game.before_last_tap()
    cards = game.record.cards or []
    if game.before_last_fix:
        taken = "that answer" if earlier.queue else "the fix"
    elif earlier.possible_cards:
        taken = f"the {words_for(cards[len(earlier.record.cards or ())])}"
    else:
        taken = game.told(len(earlier.record.actions) + 1)[0].partition(":")[0].rstrip(".")
    words = [f"Taken back: {taken}."]
    if earlier.queue:
        return [*words, waiting_words(earlier.queue)]
    if game.queue:  # The table was left as it stood before the fix.
        return words
    return [*words, *game.variant.markup.chores_to_undo(game.view, earlier.view)]


def review_screen(game: AppGame) -> Json:
    head = heading(game.record, game.is_over)
    (found,) = review_records([game.record]).games
    back = f'<a data-do="back">{"See the result" if game.is_over else "Back to the game"}</a>'
    controls = f'<button class="primary" data-do="play-on">Play on from here</button>{back}'
    notes = [f"This game: {head['about']}.", *_whose_chances(found.caveat)]
    html = game_section(found, head["title"], 0, controls, notes)
    return head | {"html": html, "over": game.is_over, "moves": len(game.record.moves), "revision": game.revision}


def list_screen(records: Mapping[str, GameRecord | InputError], attempts: Attempts) -> Json:
    games: list[Json] = []
    firsts = attempts.begun()
    for game_id, record in records.items():
        if isinstance(record, InputError):
            games.append({"id": game_id, "title": "A damaged file", "about": str(record), "marks": [], "status": ""})
            continue
        about = record.notes["web"]
        result = about["result"]
        head = heading(record, result["over"], attempts.is_aided(game_id, record))
        if attempts.was_played_meanwhile(record):
            head["marks"].append("seen before")
        status = verdict_words(result) if result["over"] else f"Move {len(record.actions) + 1}"
        started = about["started"] if isinstance(about.get("started"), str) else None
        games.append(head | {"id": game_id, "status": status, "over": result["over"], "started": started})
    rows = [
        [rules, _tally([each for each in firsts if each["rules"] == rules])]
        for rules in sorted({each["rules"] for each in firsts})
    ]
    return {"games": games, "results": rows}


def _tally(firsts: list[Json]) -> str:
    """An aided or unfinished attempt might have gone either way, so it makes the rate a range."""
    names = {True: "won", False: "lost", None: "unfinished"}
    counts = Counter("aided" if each["aided"] else names[each["won"]] for each in firsts)
    total = len(firsts)
    least = counts["won"]
    most = total - counts["lost"]
    rate = " to ".join(f"{wins / total:.0%}" for wins in sorted({least, most}))
    interval = f"{100 * wilson(least, total)[0]:.0f}-{100 * wilson(most, total)[1]:.0f}"
    others = ", ".join(f"{counts[name]} {name}" for name in ("lost", "aided", "unfinished"))
    return f"{least} of {total}: {rate} ({interval}). {others}"
