"""`verify`: does an entry keep to its track, and do its policies play as it says?"""

import random
import secrets
import sys
import time
from collections import defaultdict
from contextlib import redirect_stdout
from math import sqrt
from pathlib import Path

import numpy as np

from solitaire_agents.description import describe
from solitaire_agents.factory import build_agent
from solitaire_agents.model_files.files import file_digest
from solitaire_agents.model_files.trust import trusting
from solitaire_core.errors import InputError
from solitaire_core.registry import find_variant
from solitaire_core.types import Array, StrPath
from solitaire_experiments.benchmarking.entries import Entry, SeedRun, load_entry
from solitaire_experiments.benchmarking.scoring import CHUNK, Scorer
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.provenance.spec import disagreements
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reports.stats import wilson_percent
from solitaire_experiments.tracks import Track

_SECONDS_A_RUN = 5.0  # for the replay. It takes one chunk at least, and a quick policy replays them all.
_LEAST_FRESH_DEALS = 4000
_CHANGED_SHARE = 0.01  # Another CPU rounds differently, which changes a rare game.
_DOUBT = 4.0  # standard errors. An honest entry of ten runs fails less than once in a thousand.


def verify(folder: StrPath, *, trust_code: bool = False) -> list[str]:
    """Check an entry, and return a line on each run. If it does not hold, `InputError` gives the reason.

    `trust_code` allows policies that are someone else's pickles. Loading those runs their author's code.
    """
    entry = load_entry(folder)
    track = entry.terms
    _check_against_track(entry, track)
    lines = []
    fresh = defaultdict(list)
    with progress("Verifying", len(entry.runs)) as advance, trusting(trust_code), redirect_stdout(sys.stderr):
        for run in entry.runs:
            name = f"Seed {run.seed} on {run.env}"
            variant = find_variant(run.env, None, track.observation)
            file = str(entry.folder / "policies" / run.policy)
            agent = build_agent(describe(file), variant, 0)
            if agent.variant.observation not in (track.observation, *track.other_observations) or agent.caveat:
                raise InputError(f"{name}: its policy is for another observation or other rules than the track's.")
            scorer = Scorer(file, track, run.env)
            replayed = _replay(name, scorer, run)
            first = 2**62 + secrets.randbits(62)
            deals = DealSet("fresh", range(first, first + max(replayed, _LEAST_FRESH_DEALS)))
            won = scorer.wins_on(deals.array())
            fresh[run.env].append(won)
            _check_fresh(name, run.won[None], won)
            rate = wilson_percent(won.sum(), len(won))
            lines.append(
                f"{name}: {run.won.mean():.1%} claimed, {replayed:,} deals replayed, {rate} on {len(won):,} fresh ones."
            )
            advance(1)
    for env_id, won in entry.wins().items():
        _check_fresh(f"Over all seeds on {env_id}", won, np.concatenate(fresh[env_id]))
    return lines


def _check_against_track(entry: Entry, track: Track) -> None:
    if not entry.runs:
        raise InputError(f"{entry.folder} holds no finished run.")
    if track.budget not in (None, entry.budget):
        raise InputError(f"Its budget is {entry.budget:,} moves, and that of {track.name} is {track.budget:,}.")
    check_sources(entry)
    for run in entry.runs:
        if max(run.steps, *(point["steps"] for point in run.curve)) > entry.budget:
            raise InputError(f"Seed {run.seed} on {run.env} played more than the budget of {entry.budget:,} moves.")
        if run.seed not in range(len(entry.runs_on(run.env))):
            raise InputError(f"On {run.env} it has seed {run.seed} but lacks an earlier one. Seeds may not be picked.")
        if run.policy.endswith(".npz") and not track.gives_game:
            raise InputError(f"{run.policy} plans with the rules, which {track.name} does not allow.")
        _check_file(entry.folder, f"policies/{run.policy}", run.policy_digest)


def check_sources(entry: Entry) -> None:
    """Its runs were made by one code, of which it holds the files."""
    if changed := disagreements(run.files for run in entry.runs):
        raise InputError(f"Its runs were made by different code: {changed[0]} between them.")
    _check_file(entry.folder, "source.txt", entry.about["source"].get("sha256"))
    for run in entry.runs:
        for name, digest in run.sources.items():
            _check_file(entry.folder, f"sources/{name}", digest)


def _check_file(folder: Path, name: str, digest: object) -> None:
    file = folder / name
    if not file.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{file} lies outside the entry.")
    if not file.is_file():
        raise InputError(f"{file} is missing. The shipped entries have no policies, so run those again to check them.")
    if file_digest(file) != digest:
        raise InputError(f"{file} is not the file that the entry was made with.")


def _replay(name: str, scorer: Scorer, run: SeedRun) -> int:
    """Play random chunks just as they were scored. Returns the number of deals."""
    play = scorer.play_chunk
    starts = list(scorer.chunk_starts)
    parts = list[Array]()
    random.SystemRandom().shuffle(starts)
    again = play(starts[0])
    deadline = time.monotonic() + _SECONDS_A_RUN
    while len(parts) < len(starts) and (not parts or time.monotonic() < deadline):
        parts.append(play(starts[len(parts)]))
    found = np.concatenate(parts)
    places = np.add.outer(starts[: len(parts)], np.arange(CHUNK)).ravel()
    won = run.won[places]
    changed = run.scores[places] != found["scores"]
    inflated = np.sum(won & ~found["won"])
    deflated = np.sum(found["won"] & ~won)
    # A policy with a generator of its own plays each time differently, so only its count of wins can be held to.
    repeats = np.array_equal(again["scores"], parts[0]["scores"])
    if inflated - deflated > _DOUBT * sqrt(inflated + deflated) or (
        repeats and (changed.mean() > _CHANGED_SHARE or ((won != found["won"]) & ~changed).sum() > changed.sum())
    ):
        differ = np.sum(changed | (won != found["won"]))
        raise InputError(f"{name}: its policy gives other results in {differ:,} of {len(won):,} replayed deals.")
    return len(places)


def _check_fresh(name: str, claimed: Array, fresh: Array) -> None:
    """Seeds share the test deals, so those count only once."""
    pooled = (claimed.mean() + fresh.mean()) / 2
    error = sqrt(pooled * (1 - pooled) * (1 / claimed.shape[1] + 1 / len(fresh)))
    if claimed.mean() - fresh.mean() > _DOUBT * error:
        raise InputError(
            f"{name}: it claims {claimed.mean():.1%}, but wins {fresh.mean():.1%} of {len(fresh):,} fresh deals. "
            "It may have memorised test."
        )
