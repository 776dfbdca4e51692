"""`review`: every move of some games, judged by the value network on what the player could know."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.factory import make_review_judge
from solitaire_agents.model_files.trust import trusting
from solitaire_agents.value.agent import ValueAgent
from solitaire_core.deals import derive
from solitaire_core.types import Array, Options, StrPath
from solitaire_experiments.evaluation.luck import expected_values
from solitaire_experiments.evaluation.optimum import optimum_of
from solitaire_experiments.parallel.execution import Execution
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reviewing.findings import EXACT_JUDGE, Findings, GameReview
from solitaire_experiments.reviewing.kinds import ILLEGAL_MOVE, kinds_of_mistakes
from solitaire_experiments.reviewing.page import whole_page
from solitaire_experiments.reviewing.report import report
from solitaire_experiments.reviewing.sources import batches, find_games
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.storage.records import GameRecord, Step, replay

_GAMES_AT_ONCE = 10  # With more, the search's table would forget an endgame between one move and the next.
_DOUBTFUL_GAP = 0.04
_MORE_DRAWS = 512


class Review(Findings):
    """Some games, reviewed. It prints as a short report."""

    def write_html(self, path: StrPath) -> None:
        """Write one page that needs no other file. Of many games it has the mistakes, and their examples' games."""
        write_atomically(Path(path), whole_page(self))

    def __repr__(self) -> str:
        return report(self)


def review(
    source: Any,
    env_id: str | None = None,
    deals: StrPath | Iterable[int] | None = None,
    options: Options | None = None,
    seed: int = 0,
    *,
    judge: StrPath | None = None,
    observation: str | None = None,
    workers: int | None = 1,
    trust_code: bool = False,
) -> Review:
    """The mistakes and the luck in some games, as a judge sees them.

    `source` is a record, a folder of them, or a list of those. With `env_id` it is instead an agent, as `evaluate`
    takes, which plays `deals` (by default the first 1,000 of `dev`). `judge` is a network's name or file. By default
    it is `value`, or `optimal` in a game that is solved. `observation` is what the agent sees. `workers` and
    `trust_code` are as for `evaluate`.
    """
    with trusting(trust_code):
        games = find_games(source, env_id, deals, options, seed, observation)
    return review_records(games, os.fspath(judge) if judge else None, Execution(workers))


def review_records(records: list[GameRecord], judge: str | None = None, execution: Execution | None = None) -> Review:
    reviews: dict[int, GameReview] = {}
    parts = list(batches(records, _GAMES_AT_ONCE))
    tasks = ([records[place] for place in places] for places in parts)
    with progress("Reviewing", len(records)) as advance, (execution or Execution()).pool() as pool:
        for places, reviewed in zip(parts, pool.run(_review_task, judge, tasks, len(parts)), strict=True):
            reviews.update(zip(places, reviewed, strict=True))
            advance(len(places))
    return Review([reviews[place] for place in range(len(records))])


def _review_task(judge: str | None, records: list[GameRecord]) -> list[GameReview]:
    return _review_batch(records, make_review_judge(records[0].variant, judge))


def _review_batch(records: list[GameRecord], judge: ValueAgent) -> list[GameReview]:
    variant = judge.variant
    steps = [
        _judge_step(step, number, judge)
        for number, step in enumerate(replay([replace(each, variant=variant) for each in records]))
    ]
    columns = {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}
    order = np.argsort(columns.pop("games"), kind="stable")
    by_game = np.split(order, np.cumsum([1 + len(record.moves) for record in records])[:-1])
    return [
        GameReview(record, judge.name, judge.caveat, {name: column[rows] for name, column in columns.items()})
        for record, rows in zip(records, by_game, strict=True)
    ]


def _judge_step(step: Step, number: int, judge: ValueAgent) -> dict[str, Array]:
    game = judge.variant.game
    count = len(step.games)
    values = np.full((count, game.num_actions), np.nan)
    kinds = np.full(count, "", object)
    if step.before is not None:
        observations, masks = step.before.observe()
        values = judge.action_values(observations)
        is_legal = masks[np.arange(count), step.actions]
        kinds[:] = kinds_of_mistakes(judge.variant, observations, np.maximum(step.actions, 0), values)
        kinds[~is_legal] = ILLEGAL_MOVE

    # At a real table, the last cards may not all have been turned yet.
    settled = np.flatnonzero(step.dealt.observe()[1].any(axis=1))
    chances = np.full(count, np.nan)
    luck = np.zeros(count)
    chances[settled] = judge.position_values(step.dealt[settled]).clip(0, 1)
    if game.chance:
        if step.before is None:  # The opening is worth the mean of those that may still come.
            unsettled = np.setdiff1d(np.arange(count), settled)
            chances[unsettled] = expected_values(step.dealt[unsettled], judge, derive(number, np.zeros(len(unsettled))))
            settled = np.arange(count)
        due = settled[step.afterstates[settled].next_cards().any(axis=1)]
        if step.before is not None:
            exact = due[judge.is_exact(step.before[due])]  # There the move's own value is the mean over the cards.
            luck[exact] = chances[exact] - values[exact, step.actions[exact]]
            due = np.setdiff1d(due, exact)
        elif judge.name == EXACT_JUDGE:  # Before any card is turned, the chance is the optimum.
            luck[due] = chances[due] - optimum_of(judge.variant)
            due = due[:0]
        keys = derive(number, np.zeros(len(due)))  # A game's review does not depend on what it is reviewed with.
        luck[due] = chances[due] - expected_values(step.afterstates[due], judge, keys)
        if step.before is not None:  # A mean far from the move's own value may be the sample's fault.
            again = np.abs(chances[due] - luck[due] - values[due, step.actions[due]]) > _DOUBTFUL_GAP
            means = expected_values(step.afterstates[due[again]], judge, keys[again], _MORE_DRAWS)
            luck[due[again]] = chances[due[again]] - means
    ending = {"over": step.dealt.over, "won": step.dealt.won, "score": step.dealt.scores}
    return {"games": step.games, "values": values, "kinds": kinds, "chances": chances, "luck": luck, **ending}
