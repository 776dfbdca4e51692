"""A review in words, for the terminal."""

import shlex
import textwrap
from collections import Counter
from typing import Any

import numpy as np

from solitaire_core.game import verdict_words
from solitaire_core.types import Json
from solitaire_experiments.reports.stats import percent, wilson_percent
from solitaire_experiments.reports.terminal import plain, text_table
from solitaire_experiments.reviewing.findings import EXACT_JUDGE, Findings, GameReview
from solitaire_experiments.reviewing.narration import describe_move

_GRAPH_WIDTH = 72
_GRAPH_HEIGHT = 8


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(plain(text), 80, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def whose_chances(judge: str) -> str:
    if judge == EXACT_JUDGE:
        return "Chances are exact, for the best play from what the player could know."
    return f"Chances are estimates by the network {judge}, from what the player could know."


def title_of(game: GameReview) -> str:
    return (
        f"{game.record}, played by {game.record.player}".replace("\n", " ") if game.record.player else str(game.record)
    )


def verdict(game: GameReview) -> str:
    ending = verdict_words({"won": game.won, "score": game.score}) if game.over else "Not over"
    if game.record.ending:
        ending += f": the player {game.record.ending}"
    terms = [game.opening, game.opening_luck, game.luck.sum(), -game.given_up.sum(), game.revisions.sum()]
    opening, deal, cards, mistakes, revisions = _rounded_to_their_sum(terms)
    revised = "" if game.judge == EXACT_JUDGE else f", and the judge revised its own view by {revisions:+.1f}"
    return (
        f"{ending}. The chance to win began at {opening:.1f}%. The opening deal brought {deal:+.1f} points, and later "
        f"cards {cards:+.1f}. Mistakes gave up {abs(mistakes):.1f}{revised}. That makes {game.curve[-1]:.1%}."
    )


def _rounded_to_their_sum(chances: list[Any]) -> list[float]:
    """In points, to a tenth, by the largest remainder method."""
    tenths = np.round(1000 * np.array(chances), 6)
    rounded = np.floor(tenths)
    rounded[np.argsort(rounded - tenths)[: round(tenths.sum() - rounded.sum())]] += 1
    return list(rounded / 10 + 0.0)


def costliest(game: GameReview, count: int) -> list[int]:
    """The places of the moves that gave up half a point or more, the worst first."""
    return [int(place) for place in np.argsort(-game.given_up)[:count] if game.given_up[place] >= 0.005]


def short_review(game: GameReview, mistakes: int = 3) -> list[str]:
    lines = [wrap(verdict(game))]
    positions = list(game.record.positions())
    for place in costliest(game, mistakes):
        played, best = (
            describe_move(positions[place], int(each[place]), game.record.ending)
            for each in (game.actions, game.best_actions)
        )
        chances = f"{game.chances[place]:.1%} to {game.chances[place] - game.given_up[place]:.1%}"
        lines.append(
            wrap(f'  Move {place + 1}, {chances}: {game.kinds[place]}. Played "{played}". Best was "{best}".', "    ")
        )
    notes = [whose_chances(game.judge), game.caveat, game.hindsight and game.hindsight["words"]]
    return lines + [wrap(note) for note in notes if note]


def _graph(game: GameReview) -> list[str]:
    curve = game.curve
    blunders = set(game.blunders)
    columns = np.array_split(np.arange(len(curve)), min(len(curve), _GRAPH_WIDTH))
    heights = [round(_GRAPH_HEIGHT * curve[places[-1]]) for places in columns]
    labels = {_GRAPH_HEIGHT: "100%", _GRAPH_HEIGHT // 2: "50%", 0: "0%"}
    rows = [
        f"{labels.get(level, ''):>4} |" + "".join("*" if height == level else " " for height in heights).rstrip()
        for level in range(_GRAPH_HEIGHT, -1, -1)
    ]
    axis = "".join("!" if blunders & set(places.tolist()) else "-" for places in columns)
    return [f"The chance to win over {len(game.actions)} moves. A ! marks a blunder.", *rows, f"     +{axis}"]


def _moves_table(game: GameReview) -> str:
    def row(move: Json) -> list[str]:
        best, lost = (move["best"], f"{100 * move['given_up']:.1f}") if move["given_up"] >= 0.0005 else ("", "")
        shifts = (f"{100 * move[key]:+.1f}" if abs(move[key]) >= 0.0005 else "" for key in ("luck", "revision"))
        return [
            f"{move['move']}{'!' if move['blunder'] else ''}",
            move["played"],
            best,
            f"{move['chance']:.1%}",
            lost,
            *shifts,
        ]

    rows = map(row, game.summary()["moves"])
    return text_table(title_of(game), ["Move", "Played", "Best", "Chance", "Gave up", "Luck", "Revised"], rows, left=3)


def where(example: Json) -> str:
    deal = [] if example["deal"] is None else [f"deal {example['deal']}"]
    file = [shlex.quote(example["file"])] if example["file"] else []
    return " ".join([*file, *deal, f"move {example['move']}"])


def _tally(games: list[GameReview]) -> str:
    """An unfinished game is neither won nor lost."""
    finished = sum(game.over for game in games)
    wins = sum(game.won for game in games)
    words = f"{len(games):,} games"
    if finished < len(games):
        words += f", {len(games) - finished:,} of them unfinished"
    if finished:
        words += f", won {wilson_percent(wins, finished)}"
    return f"{words} of the rest" if 0 < finished < len(games) else words


def overview(review: Findings) -> tuple[str, list[str], list[list[str]], list[str]]:
    """The title, headers, rows and notes of the table of mistakes."""
    games = review.games
    variants = ", ".join(dict.fromkeys(str(game.record.variant) for game in games))
    rows = [
        [each.kind, percent(each.lost_per_game, each.ci95).replace("%", ""), f"{each.times_per_game:.2f}"]
        for each in review.mistakes
    ]
    notes = [
        f"In all, a game gives up {100 * review.lost_per_game:.1f} points of the chance to win.",
        whose_chances(review.judges),
    ]
    if len(players := dict.fromkeys(game.record.player for game in games)) > 1:
        notes.append(f"This pools {len(players)} players. Review one's own folder to see its mistakes alone.")
        notes += [
            f"{each or 'No name'}: {_tally([game for game in games if game.record.player == each])}."
            for each in players
        ]
    notes += list(dict.fromkeys(filter(None, (game.caveat for game in games))))
    if verdicts := Counter(game.hindsight["verdict"] for game in games if game.hindsight):
        share = f"{verdicts['winnable']:,} of the {verdicts.total():,} deals"
        notes.append(f"In hindsight the solver, which sees every card, can win {share} lost.")
    player = next(iter(players)) if len(players) == 1 else None
    subject = f"{player} on {variants}".replace("\n", " ") if player else variants
    return f"{subject}: {_tally(games)}", ["Kind of mistake", "Points lost a game", "Times a game"], rows, notes


def report(review: Findings) -> str:
    if len(review.games) == 1:
        (game,) = review.games
        return "\n".join([_moves_table(game), "", *_graph(game), "", *short_review(game)])
    title, headers, rows, notes = overview(review)
    examples = [
        wrap(f"  {each.kind}: {', '.join(map(where, each.examples))}", "    ")
        for each in review.mistakes
        if each.examples
    ]
    has_files = any(game.record.file for game in review.games)
    how = "review FILE --html PAGE.html" if has_files else "--html PAGE.html, or --records DIR"
    return "\n".join(
        [
            text_table(title, headers, rows),
            *map(wrap, notes),
            "",
            f"The costliest positions. Open them with {how}:",
            *examples,
        ]
    )
