"""What `review` returns: each game's moves, and the kinds of mistake over all the games."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from solitaire_core.types import Array, Interval, Json
from solitaire_experiments.reports.stats import bounded_interval
from solitaire_experiments.reviewing.hindsight import hindsight
from solitaire_experiments.storage.records import NO_MOVE, GameRecord

REVIEW_VERSION = 1
BLUNDER = 0.03
EXAMPLES = 3
EXACT_JUDGE = "optimal"
_NOTICEABLE = 1e-6
_WORTH_SHOWING = 0.0005  # Less prints as 0.0 points.


class GameReview:
    """One game. The arrays have an entry for each move, and the chances are its judge's."""

    chances: Array
    """The chance to win before each move."""
    action_values: Array
    """The chance to win after each action, as `(moves, A)`, and NaN where it is illegal."""
    actions: Array
    """The actions played. A last -1 stands for an error, an unreadable answer or the step limit."""
    best_actions: Array
    """The actions with the best chance."""
    given_up: Array
    """The chance that each move gave up against the best."""
    luck: Array
    """What the cards turned after each move added to the chance."""
    revisions: Array
    """How far the judge then changed its own mind, as when values turn exact. No player and no card caused that."""
    opening: float
    """The chance to win before any card was turned."""
    opening_luck: float
    """What the opening deal added. With all the luck, less the mistakes, plus the revisions, that is the result."""
    kinds: list[str | None]
    """Each move's kind of mistake, if it gave anything up."""
    won: bool
    """Whether the game was won."""

    def __init__(self, record: GameRecord, judge: str, caveat: str | None, steps: dict[str, Array]) -> None:
        self.record = record
        self.judge = judge
        self.caveat = caveat
        self.actions = np.array(record.moves, np.int64)
        self.action_values = steps["values"][1:]
        self.over, self.won, self.score = (steps[name][-1].item() for name in ("over", "won", "score"))
        values = np.nan_to_num(self.action_values, nan=-1e-9)
        self.chances = values.max(axis=1)
        own = np.where(self.actions == NO_MOVE, -1e-9, values[np.arange(len(values)), self.actions])
        self.best_actions = np.where(own == self.chances, self.actions, values.argmax(axis=1))
        self.given_up = self.chances - own.clip(0)
        self.luck = steps["luck"][1:]
        self.opening_luck = float(steps["luck"][0])
        kinds = np.where(self.actions == NO_MOVE, str(record.ending), steps["kinds"][1:])
        self.kinds = [
            str(kind) if lost > _NOTICEABLE else None for kind, lost in zip(kinds, self.given_up, strict=True)
        ]
        # At a real table the last cards may still be due, and then the last move's own value stands.
        last = steps["chances"][-1] if steps["chances"][-1] >= 0 else own[-1:].clip(0).sum()
        self.curve = np.append(self.chances, last)
        self.opening = float(self.curve[0] - self.opening_luck)
        self.revisions = np.diff(self.curve) + self.given_up - self.luck

    @property
    def blunders(self) -> list[int]:
        """The numbers, from 1, of the moves that gave up 3 points or more."""
        return [int(place) + 1 for place in np.flatnonzero(self.given_up >= BLUNDER)]

    @cached_property
    def hindsight(self) -> Json | None:
        """For a lost game that has a solver, which sees every card: whether it could be won, and until which move."""
        return hindsight(self.record) if self.over and not self.won else None

    @property
    def total_luck(self) -> float:
        return self.opening_luck + float(self.luck.sum())

    def summary(self) -> Json:
        """The game and each of its moves as plain values."""
        record = self.record
        names = [*self.record.variant.game.names_of_actions, "no move"]
        moves = [
            {
                "move": place + 1,
                "action": action,
                "played": names[action],
                "chance": float(self.chances[place]),
                "best_action": best,
                "best": names[best],
                "given_up": float(self.given_up[place]),
                "luck": float(self.luck[place]),
                "revision": float(self.revisions[place]),
                "kind": self.kinds[place],
                "blunder": bool(self.given_up[place] >= BLUNDER),
            }
            for place, (action, best) in enumerate(zip(self.actions.tolist(), self.best_actions.tolist(), strict=True))
        ]
        return {
            "file": record.file and str(record.file),
            **record.variant.stored(),
            "deal": record.deal,
            "player": record.player,
            "over": self.over,
            "won": self.won,
            "score": self.score,
            "ended_by": record.notes["ended_by"] if record.ending else None,
            "judge": self.judge,
            "caveat": self.caveat,
            "opening": self.opening,
            "given_up": float(self.given_up.sum()),
            "luck": self.total_luck,
            "opening_luck": self.opening_luck,
            "revisions": float(self.revisions.sum()),
            "solver_hindsight": self.hindsight,
            "moves": moves,
        }


@dataclass(frozen=True)
class Mistake:
    """One kind of mistake, over all the games."""

    kind: str
    """In words, from the game's kit."""
    lost_per_game: float
    """The chance to win that it gives up in a game, on average."""
    ci95: Interval
    """Its 95% interval over games."""
    times_per_game: float
    """How often it happens."""
    examples: list[Json]
    """The costliest cases: the `game`'s place, its `file` and `deal`, the `move` from 1, and what was `given_up`."""


@dataclass(eq=False)
class Findings:
    """The figures of a review."""

    games: list[GameReview]
    """In the order given."""

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """By kind, the costliest first."""
        cases = defaultdict(list)
        for place, game in enumerate(self.games):
            for move, (kind, lost) in enumerate(zip(game.kinds, game.given_up.tolist(), strict=True), 1):
                if kind:
                    cases[kind].append((lost, place, move))
        return sorted(
            (self._mistake(kind, found) for kind, found in cases.items()), key=lambda each: -each.lost_per_game
        )

    def _mistake(self, kind: str, cases: list[tuple[float, int, int]]) -> Mistake:
        losses, places, _ = zip(*cases, strict=True)
        by_game = np.bincount(places, losses, len(self.games))
        examples = []
        for lost, place, move in sorted(cases, key=lambda case: -case[0])[:EXAMPLES]:
            if lost < _WORTH_SHOWING:
                break
            record = self.games[place].record
            file = record.file and str(record.file)
            examples.append({"game": place, "file": file, "deal": record.deal, "move": move, "given_up": lost})
        return Mistake(
            kind,
            float(by_game.mean()),
            bounded_interval(by_game, 0, max(1.0, by_game.max())),
            len(cases) / len(self.games),
            examples,
        )

    @property
    def lost_per_game(self) -> float:
        """The chance given up in a game, on average."""
        return float(np.mean([game.given_up.sum() for game in self.games]))

    @property
    def lost_per_move(self) -> float:
        """The chance given up by a move, on average."""
        return self.lost_per_game * len(self.games) / max(1, sum(len(game.actions) for game in self.games))

    def summary(self) -> Json:
        """Everything as plain values, as `review --json` prints it."""
        whose = "exact" if self.judges == EXACT_JUDGE else "the network's estimates"
        return {
            "version": REVIEW_VERSION,
            "judge": self.judges,
            "note": f"Chances are {whose}. Only solver_hindsight sees every card.",
            "lost_per_game": self.lost_per_game,
            "lost_per_move": self.lost_per_move,
            "mistakes": [asdict(mistake) for mistake in self.mistakes],
            "games": [game.summary() for game in self.games],
        }

    @property
    def judges(self) -> str:
        return ", ".join(dict.fromkeys(game.judge for game in self.games))
