"""An entry: one learner's runs on one track, as a folder. docs/reference/formats.md gives the layout."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from solitaire_agents.loading.archives import open_archive
from solitaire_agents.loading.description import SUFFIXES
from solitaire_core.errors import InputError, check_choice, quote, require_extra
from solitaire_core.types import Array, Interval, Json, StrPath
from solitaire_experiments.benchmarking.tracks import Track, find_track
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.reports.stats import difference_interval, percent, win_rate_interval
from solitaire_experiments.reports.tables import latex_table
from solitaire_experiments.reports.terminal import text_table
from solitaire_experiments.storage.files import read_json, write_atomically
from solitaire_experiments.storage.outcomes import pack_outcomes, unpack_outcomes

ENTRY_VERSION = 2
SHIPPED = Path(__file__).parent / "entries"
_ABOUT = {"track": str, "track_version": int, "learner": str, "budget": int, "settings": dict, "source": dict}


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
    return hashlib.sha256(json.dumps({key: about[key] for key in _ABOUT}, sort_keys=True).encode()).hexdigest()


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
        run = SeedRun(**about, outcomes=outcomes)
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
        self.about = read_json(folder / "entry.json", "entry", ENTRY_VERSION, _ABOUT)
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
        return self.folder.name if SHIPPED in self.folder.parents else short_label(self.learner)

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

    def curves(self) -> list[Json]:
        """A row for each point on `dev`, as `pandas.DataFrame` takes them: env, seed, steps, cpu_seconds, win_rate."""
        return [
            {
                "env": run.env,
                "seed": run.seed,
                "steps": at["steps"],
                "cpu_seconds": at["cpu_seconds"],
                "win_rate": at["win_rate"],
            }
            for run in self.runs
            for at in run.curve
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
            env_id: Difference(float(won.mean() - theirs[env_id].mean()), difference_interval(won, theirs[env_id]))
            for env_id, won in self.wins().items()
            if env_id in theirs
        }

    def plot(self, path: StrPath | None = None, beside: "Iterable[Entry] | None" = None) -> Any:
        """A Matplotlib figure of its curves `beside` other entries', by default those shipped for its track.

        It is also written to `path`, as PNG, SVG or PDF.
        """
        require_extra("plot", "A plot", "matplotlib")
        from solitaire_experiments.benchmarking.players import baseline_win_rates
        from solitaire_experiments.reports.charts import draw_curves, new_figure, save

        entries = self.labelled(beside)
        envs = list(self.wins()) or self.terms.envs
        figure, all_axes = new_figure(5.5 * len(envs), 4, len(envs))
        for axes, env_id in zip(all_axes, envs, strict=True):
            curves = {name: [run.curve for run in entry.runs_on(env_id)] for name, entry in entries.items()}
            axis = "steps" if self.terms.budget else "cpu_seconds"
            draw_curves(axes, f"{env_id}, {self.track}", curves, baseline_win_rates(env_id), axis)
        return save(figure, path)

    def latex(self, beside: "Iterable[Entry] | None" = None) -> str:
        """A table of the same entries for LaTeX, with the booktabs package."""
        return latex_table(*table_of(self.labelled(beside)))

    def labelled(self, beside: "Iterable[Entry] | None") -> dict[str, "Entry"]:
        found = {self.label: self}
        for each in shipped_entries(self.track) if beside is None else beside:
            label = each.label
            if each.folder != self.folder:
                found[f"{label} ({len(found) + 1})" if label in found else label] = each
        return found

    def __repr__(self) -> str:
        return text_table(f"{self.track}, deals {self.terms.deals}", *table_of(self.labelled(())))


def short_label(learner: str) -> str:
    """`mine` for `./runs/mine.py:learn`."""
    source, _, function = learner.rpartition(":")
    return (Path(source).name.removesuffix(".py") if source and function == "learn" else function)[:24]


def table_of(entries: Mapping[str, Entry]) -> tuple[list[str], list[list[str]]]:
    runs = [run for entry in entries.values() for run in entry.runs]
    envs = list(dict.fromkeys(run.env for run in runs))
    columns = ["Worst seed", "Seeds", "CPU min"] + ["Lost by illegal moves"] * any(
        run.outcomes["illegal"].any() for run in runs
    )
    rows = []
    for label, entry in entries.items():
        moves = max((run.steps for run in entry.runs), default=0)
        row = [
            f"{label} (partial)" if entry.partial else label,
            f"{moves / 1e6:.3g}M" if moves >= 1e5 else f"{moves:,}",
        ]
        for env_id in envs:
            row += _cells(entry, env_id)[: 1 + len(columns)] if entry.runs_on(env_id) else [""] * (1 + len(columns))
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
