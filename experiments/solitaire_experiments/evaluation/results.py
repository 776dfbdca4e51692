"""What `evaluate` returns: each agent's games, their figures, and paired comparisons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_core.errors import check_choice, require_extra
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Interval, Json, StrPath
from solitaire_experiments.evaluation.deal_sets import DealSet, count_winnable
from solitaire_experiments.evaluation.games import Played
from solitaire_experiments.evaluation.optimum import optimum_of
from solitaire_experiments.reports import results as tables
from solitaire_experiments.reports.results import ResultRow
from solitaire_experiments.reports.stats import adjusted_interval, bounded_interval, paired_difference, wilson
from solitaire_experiments.reports.tables import write_csv

RESULTS_VERSION = 1
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def _column(name: str, dtype: Any = bool) -> Any:
    return property(lambda result: result.played.outcomes[name].astype(dtype))


@dataclass(frozen=True, eq=False)
class AgentResult:
    """One agent's games. The arrays have an entry for each deal, in the set's order."""

    agent: str
    """Its name, as it was given."""
    agent_id: str
    """Which agent that was, such as `value-v2` for `value`."""
    caveat: str | None
    """What a reader of these results should know."""
    judge: str | None
    """The network that measured the luck."""
    played: Played = field(repr=False)
    deal_set: DealSet = field(repr=False)
    setup: Json = field(repr=False)  # the keys of its summary that say how it was played
    usual_scores: tuple[int, int] = field(repr=False)

    won = _column("won")
    """Which games were won."""
    scores = _column("scores", np.int64)
    """Each game's score."""
    steps = _column("steps", np.int64)
    """Each game's number of moves."""
    illegal = _column("illegal")
    """Which games were lost by an illegal move."""
    truncated = _column("truncated")
    """Which games were stopped at the step limit."""
    errors = _column("errors")
    """Which games were lost because the policy raised an error."""
    unreadable = _column("unreadable")
    """Which games a text agent lost by an answer that could not be read."""
    retries = _column("retries", np.int64)
    """How often in each game a text agent was asked again, after an answer that could not be read."""

    @property
    def deals(self) -> Array:
        """The deal numbers."""
        return self.deal_set.array()

    @property
    def transcripts(self) -> list[list[dict[str, str]]]:
        """For a text agent: each game's prompts and answers."""
        return self.played.transcripts

    @property
    def luck(self) -> Array | None:
        """Each game's luck, if it was measured."""
        return None if self.judge is None else self.played.outcomes["luck"].astype(float)

    @property
    def win_rate(self) -> float:
        """The share of games won."""
        return float(self.won.mean())

    @property
    def ci95(self) -> Interval:
        """The Wilson 95% interval of the win rate."""
        return wilson(int(self.won.sum()), len(self.deal_set))

    @property
    def adjusted_win_rate(self) -> float | None:
        """The mean of each result less its luck. It is unbiased, so in a small run it may fall outside 0 to 1."""
        return None if self.luck is None else float(np.mean(self.won - self.luck))

    @property
    def adjusted_ci95(self) -> Interval | None:
        """Its 95% interval, which allows for rare games that the run may have missed."""
        return None if self.luck is None else adjusted_interval(self.won - self.luck)

    @property
    def mean_score(self) -> float:
        """The mean score."""
        return float(self.scores.mean())

    @property
    def score_ci95(self) -> Interval:
        """Its 95% interval, which allows for rare games that the run may have missed."""
        return bounded_interval(self.scores, *self.score_range)

    @property
    def score_range(self) -> tuple[int, int]:
        low, high = self.usual_scores
        return min(low, int(self.scores.min())), max(high, int(self.scores.max()))

    @property
    def score_quantiles(self) -> dict[float, float]:
        """The score's 5%, 25%, 50%, 75% and 95% quantiles."""
        return dict(zip(QUANTILES, np.quantile(self.scores, QUANTILES).tolist(), strict=True))


@dataclass(frozen=True)
class Comparison:
    """One agent less another, paired by deal."""

    difference: float
    """In win rate. If luck was measured, it is taken out."""
    ci95: Interval
    """Its 95% interval."""
    plain_difference: float
    """In win rate, with the luck left in."""
    plain_ci95: Interval
    """Its 95% interval, by Agresti and Min's method."""
    score_difference: float
    """In mean score."""
    score_ci95: Interval
    """Its 95% interval."""


class Results(Mapping[str, AgentResult]):
    """An `AgentResult` for each agent, by name. It prints as a table, and shows as one in a notebook."""

    def __init__(self, variant: Variant, deals: DealSet, results: list[AgentResult]) -> None:
        self._variant = variant
        self._deals = deals
        self._results = {each.agent: each for each in results}
        self._has_retries = any(each.played.outcomes["retries"].any() for each in results)

    def __getitem__(self, name: str) -> AgentResult:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def compare(self, first: str, second: str) -> Comparison:
        """The first agent less the second, on wins and on score."""
        one = self[check_choice("agent", first, self)]
        other = self[check_choice("agent", second, self)]
        differences = one.won.astype(float) - other.won
        scores = one.scores - other.scores
        plain = (
            float(differences.mean()),
            paired_difference(int((differences > 0).sum()), int((differences < 0).sum()), len(differences)),
        )
        adjusted = plain
        if one.luck is not None and other.luck is not None:
            differences += other.luck - one.luck
            adjusted = float(differences.mean()), bounded_interval(differences, -1, 1)
        reach = np.ptp([*one.score_range, *other.score_range]).item()
        return Comparison(*adjusted, *plain, float(scores.mean()), bounded_interval(scores, -reach, reach))

    def columns(self) -> dict[str, Array]:
        """Equally long arrays with a row for each agent and deal, as `pandas.DataFrame` takes them."""
        parts = [self._columns(name, np.arange(len(self._deals))) for name in self]
        return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}

    def _columns(self, name: str, places: Array) -> dict[str, Array]:
        result = self[name]
        outcomes = result.played.outcomes[places]
        fields = ["won", "scores", "steps", "illegal", "truncated", "errors", "unreadable"]
        if self._has_retries:
            fields.append("retries")
        if result.judge:
            fields.append("luck")
        singular = {"scores": "score", "errors": "error"}
        wide = {"b": bool, "i": np.int64, "f": float}
        return {
            "agent": np.full(len(places), name, object),
            "deal": self._deals.at(places),
            **{singular.get(each, each): outcomes[each].astype(wide[outcomes[each].dtype.kind]) for each in fields},
            "agent_id": np.full(len(places), result.agent_id, object),
        }

    def write_csv(self, path: StrPath) -> None:
        """Write `columns()` as a CSV file."""

        def rows() -> Iterator[list[Any]]:
            for name in self:
                for start, part in self._deals.parts(10_000):
                    columns = self._columns(name, start + np.arange(len(part))).values()
                    plain = ((each.astype(np.int8) if each.dtype == np.bool_ else each).tolist() for each in columns)
                    yield from ([*row, RESULTS_VERSION] for row in zip(*plain, strict=True))

        write_csv(Path(path), [*self._columns(next(iter(self)), np.arange(0)), "version"], rows())

    def summary(self) -> list[ResultRow]:
        """Each agent's figures as plain values, as `bench --json` prints them."""
        winnable = count_winnable(self._variant, self._deals)
        optimum = optimum_of(self._variant)
        games = len(self._deals)
        ceiling = optimum if winnable is None else winnable / games
        best = max(self, key=lambda name: (self[name].adjusted_win_rate or self[name].win_rate, self[name].mean_score))
        rows: list[ResultRow] = []
        for name, result in self.items():
            wins = int(result.won.sum())
            to_best = self.compare(name, best)
            if name == best:
                to_best = Comparison(0.0, (0.0, 0.0), 0.0, (0.0, 0.0), 0.0, (0.0, 0.0))
            row: ResultRow = {
                "agent": result.agent,
                "agent_id": result.agent_id,
                "games": games,
                "wins": wins,
                "win_rate": result.win_rate,
                "ci95": list(result.ci95),
                "mean_score": result.mean_score,
                "score_ci95": list(result.score_ci95),
                "score_quantiles": {f"{share:.0%}": score for share, score in result.score_quantiles.items()},
                "mean_steps": float(result.steps.mean()),
                "illegal_moves": int(result.illegal.sum()),
                "truncated": int(result.truncated.sum()),
                "errors": int(result.errors.sum()),
                "unreadable": int(result.unreadable.sum()),
                "retries": int(result.retries.sum()),
                "games_per_second": games / result.played.seconds,
                "best_agent": self[best].agent,
                "difference_to_best": to_best.difference,
                "difference_ci95": list(to_best.ci95),
                "score_difference_to_best": to_best.score_difference,
                "score_difference_ci95": list(to_best.score_ci95),
                "ceiling": ceiling,
                "share_of_winnable": wins / winnable if winnable else None,
                "caveat": result.caveat,
                "env": self._variant.env_id,
                "options": self._variant.stated_options,
                "deals": self._deals.name,
                "observation": result.setup["observation"],
                "seed": result.setup["seed"],
                "budget": result.setup["budget"],
                "version": RESULTS_VERSION,
            }
            if optimum is not None:
                row["gap_to_optimum"] = optimum - result.win_rate
            if "prompt_version" in result.setup:
                row["prompt_version"] = result.setup["prompt_version"]
            if result.judge and result.adjusted_ci95 and result.adjusted_win_rate is not None:
                row["adjusted_win_rate"] = result.adjusted_win_rate
                row["adjusted_ci95"] = list(result.adjusted_ci95)
                row["plain_difference_to_best"] = to_best.plain_difference
                row["plain_difference_ci95"] = list(to_best.plain_ci95)
                row["judge"] = result.judge

            rows.append(row)
        return rows

    def plot(self, path: StrPath | None = None) -> Any:
        """A Matplotlib figure of the score distributions, also written to `path`, as PNG, SVG or PDF."""
        require_extra("plot", "A plot", "matplotlib")
        from solitaire_experiments.reports.charts import draw_scores, save

        figure = draw_scores(self.title, {name: result.scores for name, result in self.items()})
        return save(figure, path)

    @property
    def title(self) -> str:
        return f"{self._variant}, deals {self._deals.name} ({len(self._deals):,} games)"

    def __repr__(self) -> str:
        return tables.as_text(self.title, self.summary())

    def _repr_html_(self) -> str:
        return tables.as_html(self.title, self.summary())
