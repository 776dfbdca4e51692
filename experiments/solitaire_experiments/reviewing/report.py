"""A review in words, for the terminal."""

import shlex
import textwrap
from collections import Counter
from typing import Any

import numpy as np

from solitaire_experiments.narration import describe_move
from solitaire_experiments.reports.terminal import plain, text_table
from solitaire_experiments.reviewing.findings import Findings, GameReview
from solitaire_experiments.stats import percent, wilson

_GRAPH_WIDTH, _GRAPH_HEIGHT = 72, 8


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(plain(text), 80, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def whose_estimates(judge: str) -> str:
    return f"Chances are estimates by the network {judge}, from what the player could know."


def title_of(game: GameReview) -> str:
    return (
        f"{game.record}, played by {game.record.player}".replace("\n", " ") if game.record.player else str(game.record)
    )


def verdict(game: GameReview) -> str:
    ending = f"{'Won' if game.won else 'Lost'}, score {game.score}" if game.over else "Not over"
    lost, luck = 100 * game.given_up.sum(), 100 * game.total_luck
    return f"{ending}. Mistakes gave up {lost:.1f} points of the chance to win, and luck brought {luck:+.1f}."


def costliest(game: GameReview, count: int) -> list[int]:
    """The places of the worst moves that gave up half a point or more, in the order played."""
    return sorted(int(place) for place in np.argsort(-game.given_up)[:count] if game.given_up[place] >= 0.005)


def short_review(game: GameReview, mistakes: int = 3) -> list[str]:
    lines, positions = [wrap(verdict(game))], list(game.record.positions())
    for place in costliest(game, mistakes):
        played, best = (describe_move(positions[place], int(each[place])) for each in (game.actions, game.best_actions))
        chances = f"{game.chances[place]:.1%} to {game.chances[place] - game.given_up[place]:.1%}"
        lines.append(
            wrap(f'  Move {place + 1}, {chances}: {game.kinds[place]}. Played "{played}". Best was "{best}".', "    ")
        )
    notes = [whose_estimates(game.judge), game.caveat, game.hindsight and game.hindsight["words"]]
    return lines + [wrap(note) for note in notes if note]


def _graph(game: GameReview) -> list[str]:
    curve, blunders = game.curve, set(game.blunders)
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
    def row(move: dict[str, Any]) -> list[str]:
        best, lost = (move["best"], f"{100 * move['given_up']:.1f}") if move["given_up"] >= 0.0005 else ("", "")
        luck = f"{100 * move['luck']:+.1f}" if abs(move["luck"]) >= 0.0005 else ""
        return [
            f"{move['move']}{'!' if move['blunder'] else ''}",
            move["played"],
            best,
            f"{move['chance']:.1%}",
            lost,
            luck,
        ]

    rows = map(row, game.summary()["moves"])
    return text_table(title_of(game), ["Move", "Played", "Best", "Chance", "Gave up", "Luck"], rows, left=3)


def where(example: dict[str, Any]) -> str:
    return (
        f"{shlex.quote(example['file']) if example['file'] else 'deal ' + str(example['deal'])} move {example['move']}"
    )


def overview(review: Findings) -> tuple[str, list[str], list[list[str]], list[str]]:
    """The title, headers, rows and notes of the table of mistakes."""
    games, wins = review.games, sum(game.won for game in review.games)
    variants = ", ".join(dict.fromkeys(str(game.record.variant) for game in games))
    title = f"{variants}: {len(games):,} games, won {percent(wins / len(games), wilson(wins, len(games)))}"
    rows = [
        [
            each.kind,
            f"{100 * each.lost_per_game:.1f} ±{50 * (each.ci95[1] - each.ci95[0]):.1f}",
            f"{each.times_per_game:.2f}",
        ]
        for each in review.mistakes
    ]
    notes = [
        f"In all, a game gives up {100 * review.lost_per_game:.1f} points of the chance to win.",
        whose_estimates(review.judges),
    ]
    notes += list(dict.fromkeys(filter(None, (game.caveat for game in games))))
    if verdicts := Counter(game.hindsight["verdict"] for game in games if game.hindsight):
        share = f"{verdicts['winnable']:,} of the {verdicts.total():,} deals"
        notes.append(f"In hindsight the solver, which sees every card, can win {share} lost.")
    return title, ["Kind of mistake", "Points lost a game", "Times a game"], rows, notes


def report(review: Findings) -> str:
    if len(review.games) == 1:
        (game,) = review.games
        return "\n".join([_moves_table(game), "", *_graph(game), "", *short_review(game)])
    title, headers, rows, notes = overview(review)
    examples = [wrap(f"  {each.kind}: {', '.join(map(where, each.examples))}", "    ") for each in review.mistakes]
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
