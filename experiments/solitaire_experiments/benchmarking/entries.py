"""An entry: one learner's runs on one track, as a folder. docs/reference/formats.md gives the layout."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NotRequired, TypedDict

import numpy as np

from solitaire_agents.description import SUFFIXES
from solitaire_agents.model_files.archives import open_archive
from solitaire_core.errors import InputError, check_choice, quote, require_extra
from solitaire_core.types import Array, Interval, Json, StrPath
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.provenance.data import setting_words
from solitaire_experiments.reports.stats import difference_interval, difference_p_value, percent, win_rate_interval
from solitaire_experiments.reports.tables import latex_table
from solitaire_experiments.reports.terminal import text_table
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import read_json, write_atomically
from solitaire_experiments.storage.outcomes import pack_outcomes, unpack_outcomes
from solitaire_experiments.tracks import Track, find_track

ENTRY_VERSION = 3
SHIPPED = Path(__file__).parent / "entries"
_DIGESTED = ("track", "track_version", "learner", "budget", "settings", "source")


class _EntryFile(TypedDict):
    track: str
    track_version: int
    learner: str
    budget: int
    settings: Json
    source: dict[str, str]
    name: NotRequired[str | None]
    captured: NotRequired[dict[str, str] | None]


class CurveRow(TypedDict):
    """One point of one run's curve on `dev`. `regret` is None in an entry from before release 3.0."""

    env: str
    seed: int
    steps: int
    cpu_seconds: float
    win_rate: float
    mean_score: float
    regret: float | None


@dataclass(frozen=True)
class SeedRun:
    """One seed on one id."""

    env: str
    seed: int
    steps: int
    cpu_seconds: float
    curve: list[Json]
    policy: str
    """Its file's name."""
    policy_digest: str
    cpu: str
    versions: dict[str, str]
    outcomes: Array
    entry: str | None = None
    """The digest of the entry that it was made for."""
    sources: dict[str, str] = field(default_factory=dict)
    """The digests of the files that the entry keeps copies of."""
    files: dict[str, str] = field(default_factory=dict)
    """The digests of all the user's files that the run imported or read."""
    suite_code: list[Json] = field(default_factory=list)

    @property
    def won(self) -> Array:
        return self.outcomes["won"]

    @property
    def scores(self) -> Array:
        return self.outcomes["scores"]


def run_folder(env_id: str, seed: int) -> Path:
    return Path("runs", f"{env_id}-seed-{seed}")


def run_file(env_id: str, seed: int) -> Path:
    return Path(f"{run_folder(env_id, seed)}.npz")


def entry_digest(about: Mapping[str, Any]) -> str:
    """Its name is no part of it, so that it can be changed."""
    digested = {key: about[key] for key in _DIGESTED}
    if about.get("captured"):
        digested["captured"] = about["captured"]
    return hashlib.sha256(json.dumps(digested, sort_keys=True).encode()).hexdigest()


def _checksum(about: Json, outcomes: Array) -> str:
    results = outcomes["won"].tobytes() + outcomes["scores"].astype("<i2").tobytes()
    return hashlib.sha256(json.dumps(about, sort_keys=True).encode() + results).hexdigest()


def write_seed_run(folder: Path, run: SeedRun) -> None:
    about = {name: value for name, value in vars(run).items() if name != "outcomes"}
    about["checksum"] = _checksum(about, run.outcomes)
    content = pack_outcomes("benchmark-run", ENTRY_VERSION, about, run.outcomes, ("won", "scores", "illegal"))
    write_atomically(folder / run_file(run.env, run.seed), content)


def read_seed_run(file: Path, track: Track, entry: Mapping[str, Any]) -> SeedRun:
    with open_archive(file, "benchmark-run", ENTRY_VERSION, 2**24) as (about, arrays):
        del about["version"]
        outcomes = unpack_outcomes(arrays)
        if about.pop("checksum") != _checksum(about, outcomes):
            raise InputError("its results have been edited since the run")
        run = SeedRun(**migrations.upgrade_seed_run(about), outcomes=outcomes)
        if run.entry != entry_digest(entry) and (run.entry or entry["version"] > 1):
            raise InputError("it was made for another entry, or entry.json has been edited since")
        if run.env not in track.envs or file.name != run_file(run.env, run.seed).name:
            raise InputError(f"it holds seed {run.seed} on {quote(run.env)}, which does not belong there")
        if run.policy not in [run_folder(run.env, run.seed).name + suffix for suffix in SUFFIXES]:
            raise InputError(f"it names the policy {quote(run.policy)}, which is not this run's file in the entry")
        if len(outcomes) != len(find_deals(track.deals)):
            raise InputError(f"it does not have a result for each of the deals {track.deals}")
    return run


@dataclass(frozen=True)
class Difference:
    """One entry's mean win rate less another's."""

    difference: float
    """Paired by deal."""
    ci95: Interval
    """Its 95% interval over both seeds and deals."""
    p_value: float
    """Two-sided, by the same method. It is under 0.05 just when the interval leaves out zero."""


def read_about(folder: Path) -> Json:
    return migrations.upgrade_entry(read_json(folder / "entry.json", "entry", ENTRY_VERSION, _EntryFile))


class Entry:
    """One learner's runs on one track. It prints as a table."""

    learner: str
    """The learner's name."""
    track: str
    """The track's name."""
    budget: int
    """The moves that each run could play."""
    settings: Json
    """The learner's settings, by id if they differ."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.about = read_about(folder)
        self.learner = self.about["learner"]
        self.track = self.about["track"]
        self.budget = self.about["budget"]
        self.settings = self.about["settings"]
        self.terms = find_track(self.track, self.about["track_version"])
        runs = [read_seed_run(each, self.terms, self.about) for each in folder.glob("runs/[!.]*.npz")]
        self.runs = sorted(runs, key=lambda run: (self.terms.envs.index(run.env), run.seed))

    @property
    def label(self) -> str:
        """Its name in a table. Two shipped entries may have one learner."""
        if self.about["name"]:
            return str(self.about["name"])
        return self.folder.name if SHIPPED in self.folder.parents else short_label(self.learner)

    def settings_on(self, env_id: str) -> Json:
        is_by_id = self.settings.keys() == set(self.terms.envs)
        return dict(self.settings.get(env_id, {}) if is_by_id else self.settings)

    def runs_on(self, env_id: str) -> list[SeedRun]:
        return [run for run in self.runs if run.env == env_id]

    def wins(self) -> dict[str, Array]:
        return {run.env: np.array([each.won for each in self.runs_on(run.env)], float) for run in self.runs}

    @property
    def partial(self) -> bool:
        """Whether it lacks one of the track's seeds or games."""
        track = self.terms
        done = {(run.env, run.seed) for run in self.runs}
        return not done >= set(itertools.product(track.envs, range(track.seeds)))

    @property
    def win_rates(self) -> dict[str, list[float]]:
        """By id, each seed's win rate on the track's deals."""
        return {env_id: won.mean(axis=1).tolist() for env_id, won in self.wins().items()}

    @property
    def ci95(self) -> dict[str, Interval]:
        """By id, the 95% interval of their mean, over both seeds and deals. With one seed it is 0 to 1."""
        return {env_id: win_rate_interval(won) for env_id, won in self.wins().items()}

    def curves(self) -> list[CurveRow]:
        """A row for each point on `dev`, as `pandas.DataFrame` takes them."""
        return [
            CurveRow(
                env=run.env,
                seed=run.seed,
                steps=point["steps"],
                cpu_seconds=point["cpu_seconds"],
                win_rate=point["win_rate"],
                mean_score=point["mean_score"],
                regret=point.get("regret"),
            )
            for run in self.runs
            for point in run.curve
        ]

    def compare(self, other: "Entry") -> dict[str, Difference]:
        """This entry less another, for each id that both have."""
        if not isinstance(other, Entry):
            raise InputError(f"compare takes an entry, such as load_entry gives, not {quote(other)}.")
        if self.terms.scoring_rules != other.terms.scoring_rules:
            raise InputError(
                f"{self.track} and {other.track} are scored under different rules, so they cannot be compared."
            )
        theirs = other.wins()
        return {
            env_id: Difference(
                difference=float(won.mean() - theirs[env_id].mean()),
                ci95=difference_interval(won, theirs[env_id]),
                p_value=difference_p_value(won, theirs[env_id]),
            )
            for env_id, won in self.wins().items()
            if env_id in theirs
        }

    def plot(
        self,
        path: StrPath | None = None,
        beside: "Iterable[Entry] | None" = None,
        metric: str = "win_rate",
        x: str = "steps",
    ) -> Any:
        """A Matplotlib figure of its curves `beside` other entries', by default those shipped for its track.

        `metric` is `win_rate`, `mean_score` or `regret`, and `x` is `steps` or `cpu_seconds`. The figure is also
        written to `path`, as PNG, SVG or PDF.
        """
        require_extra("plot", "A plot", "matplotlib")
        from solitaire_experiments.benchmarking.players import baseline_levels
        from solitaire_experiments.reports.charts import METRICS, X_AXES, draw_curves, new_figure, save

        check_choice("metric", metric, METRICS)
        check_choice("x", x, X_AXES)
        if self.runs and all(metric not in point for run in self.runs for point in run.curve):
            raise InputError(f"The runs of {self.label} did not measure their {metric}.")
        entries = self.labelled(beside)
        envs = list(self.wins()) or self.terms.envs
        figure, all_axes = new_figure(5.5 * len(envs), 4.4 + 0.15 * len(entries), len(envs))
        for axes, env_id in zip(all_axes, envs, strict=True):
            curves = {name: [run.curve for run in entry.runs_on(env_id)] for name, entry in entries.items()}
            draw_curves(axes, f"{env_id}, {self.track}", curves, baseline_levels(env_id, metric), x, metric)
        return save(figure, path)

    def latex(self, beside: "Iterable[Entry] | None" = None) -> str:
        """A table of the same entries for LaTeX, with the booktabs package."""
        return latex_table(*table_of(self.labelled(beside)))

    def labelled(self, beside: "Iterable[Entry] | None") -> dict[str, "Entry"]:
        """Entries that share a label are told apart by their settings, or else by a number."""
        others = shipped_entries(self.track) if beside is None else list(beside)
        for each in others:
            if not isinstance(each, Entry):
                raise InputError(f"beside takes entries, such as load_entry gives, not {quote(each)}.")
        entries = [self, *(each for each in others if each.folder.resolve() != self.folder.resolve())]
        found: dict[str, Entry] = {}
        for entry in entries:
            namesakes = [each for each in entries if each.label == entry.label]
            label = ", ".join([entry.label, *_differing_settings(entry, namesakes)])
            found[f"{label} ({len(found) + 1})" if label in found else label] = entry
        return found

    def __repr__(self) -> str:
        return text_table(f"{self.track}, deals {self.terms.deals}", *table_of(self.labelled(())))


def _differing_settings(entry: Entry, namesakes: list[Entry]) -> list[str]:
    words = []
    for env_id in entry.terms.envs:
        others = [each.settings_on(env_id) for each in namesakes if env_id in each.terms.envs]
        for name, value in entry.settings_on(env_id).items():
            if any(other.get(name) != value for other in others):
                words.append(f"{name.rpartition('.')[2]}={setting_words(value)}")
    if any(each.budget != entry.budget for each in namesakes):
        words.append(f"steps={entry.budget:,}")
    return list(dict.fromkeys(words))


def short_label(learner: str) -> str:
    """`mine` for `./runs/mine.py:learn`."""
    source, _, function = learner.rpartition(":")
    return (Path(source).name.removesuffix(".py") if source and function == "learn" else function)[:24]


def table_of(entries: Mapping[str, Entry]) -> tuple[list[str], list[list[str]]]:
    runs = [run for entry in entries.values() for run in entry.runs]
    envs = list(dict.fromkeys(run.env for run in runs))
    columns = ["Worst seed", "Seeds", "CPU min"]
    if any(run.outcomes["illegal"].any() for run in runs):
        columns.append("Lost by illegal moves")
    rows = []
    for label, entry in entries.items():
        moves = max((run.steps for run in entry.runs), default=0)
        row = [
            f"{label} (partial)" if entry.partial else label,
            f"{moves / 1e6:.3g}M" if moves >= 1e5 else f"{moves:,}",
        ]
        for env_id in envs:
            width = 1 + len(columns)
            row += _cells(entry, env_id)[:width] if entry.runs_on(env_id) else [""] * width
        rows.append(row)
    return ["Learner", "Moves", *(each for env_id in envs for each in (env_id, *columns))], rows


def _cells(entry: Entry, env_id: str) -> list[str]:
    runs = entry.runs_on(env_id)
    rates = entry.win_rates[env_id]
    return [
        percent(fmean(rates), entry.ci95[env_id]) if len(runs) > 1 else f"{rates[0]:.1%} (no interval)",
        f"{min(rates):.1%}",
        str(len(runs)),
        f"{fmean(run.cpu_seconds for run in runs) / 60:.1f}",
        f"{sum(run.outcomes['illegal'].sum() for run in runs):,}",
    ]


def shipped_entries(track: str) -> list[Entry]:
    return [Entry(file.parent) for file in sorted((SHIPPED / track).glob("*/entry.json"))]


def load_entry(name: StrPath, track: str | None = None) -> Entry:
    """The entry in a folder, or with `track`, the shipped entry of that learner. It runs none of the entry's code."""
    if track is None:
        if not os.path.isfile(Path(name, "entry.json")):  # noqa: PTH113 (Path.is_file raises for a long text)
            raise InputError(f"{name} holds no entry. For a shipped one, give its track too.")
        return Entry(Path(name))
    shipped = [file.parent.name for file in sorted((SHIPPED / find_track(track).name).glob("*/entry.json"))]
    return Entry(SHIPPED / track / check_choice(f"entry on {track}", name, shipped))
