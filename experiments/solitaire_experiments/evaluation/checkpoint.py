"""The games that one agent has played so far, kept on disk if asked, so that a stopped evaluation can go on."""

import hashlib
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.model_files.archives import open_archive
from solitaire_core.types import Array, Json
from solitaire_experiments.evaluation.deal_sets import DealSet, find_deals
from solitaire_experiments.evaluation.games import Played, PlaySettings, play_deals
from solitaire_experiments.parallel.packing import Packed
from solitaire_experiments.provenance.files import digests_of
from solitaire_experiments.provenance.spec import Spec, changed_files, differences, refuse
from solitaire_experiments.storage.files import safe_name, write_atomically
from solitaire_experiments.storage.migrations import deals_as_stored, upgrade_evaluation
from solitaire_experiments.storage.outcomes import OUTCOME, pack_outcomes, unpack_outcomes

VERSION = 3
_LEAST_SECONDS = 1.0
_SHARE_OF_TIME = 0.05
_GAMES_REPLAYED = 64
_TOTALS = ("seconds", "cpu_seconds", "first_error", "statistics")


def checkpoint_file(folder: Path, name: str) -> Path:
    return folder / f"{safe_name(name)}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.npz"


def deals_in(files: Iterable[Path], asked: DealSet) -> DealSet:
    digests = []
    for file in filter(os.path.exists, files):
        with open_archive(file, "evaluation", VERSION) as (about, _):
            digests.append(about["settings"]["deals"])
    name = deals_as_stored(asked.name, digests)
    return asked if name == asked.name else find_deals(name)


def _identity(agent: Agent) -> Json:
    about = agent.describe()
    return {"name": agent.name, "kind": about.kind, "budget": about.budget, "digest": about.digest}


def _spec(settings: Json, identities: Json, files: dict[str, str]) -> Spec:
    own = {name: value for name, value in settings.items() if name not in ("env", "options", "seed")}
    return Spec(
        algo="an evaluation",
        env=settings["env"],
        options=settings["options"],
        seed=settings["seed"],
        settings={"observation": "full"} | own,
        captured={role: json.dumps(identity, sort_keys=True) for role, identity in identities.items()},
        files=files,
    )


def _as_known(now: Json | None, known: list[Any], is_file: bool) -> Json | None:
    """A policy may be known in several states. A model file is known by its content, wherever it now lies."""
    if is_file and now:
        known = [each | {"name": now["name"]} for each in known]
    return now if now in known else next(iter(known), {})


@dataclass
class Checkpoint:
    """As a context, it saves once more on the way out, whatever the reason."""

    file: Path | None
    player: Packed
    judge: Packed | None
    deals: DealSet
    how: PlaySettings
    answers: Path | None = None
    done = 0
    _due = 0.0
    _records: str | None = ""

    def __post_init__(self) -> None:
        self.played = Played(np.zeros(len(self.deals), OUTCOME))
        if self.file is None:
            return
        agent = self.player.agent
        how = self.how
        self._known_as = {role: [now] for role, now in self._identities().items()}
        self._settings = replace(agent.variant, observation=agent.observation).stored()
        self._settings |= {"deals": self.deals.digest, "seed": how.seed, "records": how.keeps_actions}
        self._settings |= {"retries": how.retries} if how.retries else {}
        if agent.description.kind == "text":
            self.answers = self.file.with_suffix(".answers").absolute()
        if self.file.exists():
            self._load(self.file, agent)

    def _identities(self) -> Json:
        return {"agent": _identity(self.player.agent), "luck": self.judge and _identity(self.judge.agent)}

    def _load(self, file: Path, agent: Agent) -> None:
        now = {role: known[0] for role, known in self._known_as.items()}
        with open_archive(file, "evaluation", VERSION) as (about, arrays):
            about, arrays = upgrade_evaluation(about, arrays, agent, now)
            totals = {name: about[name] for name in _TOTALS}
            played = Played(unpack_outcomes(arrays), transcripts=about["transcripts"], **totals)
            settings = about["settings"]
            known_as = about["known_as"]
        if not len(played.outcomes) and not (self.answers and any(self.answers.glob("*"))):
            return  # It was stopped before it had anything to keep.
        is_users = now["agent"]["kind"] in ("policy", "text") and not agent.description.file
        is_vouched_for = isinstance(getattr(getattr(agent, "policy", None), "digest", None), str)
        played.files = {} if is_vouched_for else about["sources"]
        identities = {
            "agent": _as_known(now["agent"], known_as["agent"], bool(agent.description.file)),
            "luck": _as_known(now["luck"], known_as["luck"], is_file=False),
        }
        stored = _spec(settings, identities, played.files)
        found = differences(stored, _spec(self._settings, now, {}), self.player.code)
        may_replay = is_users and not is_vouched_for and not self.answers
        is_same_otherwise = found == changed_files(stored, self.player.code)
        if may_replay and is_same_otherwise and not _plays_as_stored(agent, self.deals, self.how, played.outcomes):
            found.append("it differs in how the policy plays")
        advice = ""
        if is_users and known_as["agent"] and settings == self._settings:
            digest = known_as["agent"][0]["digest"]
            advice = f" If the policy does play as it did, set its attribute digest to {digest!r}."
        refuse(found, file, "evaluation", advice)
        self._known_as = {role: known if now[role] else [None] for role, known in known_as.items()}
        self._records = about["records_in"]
        self.add(np.arange(len(played.outcomes)), played, saves=False)

    def claim_records(self, folder: Path) -> bool:
        """Note where the records go. Returns whether they went there before, which version 1 did not note."""
        if not self.file:
            return False
        before = self._records
        self._records = os.path.relpath(folder.resolve(), self.file.resolve().parent)
        return before in (None, self._records)

    def places_to_play(self, size: int) -> tuple[int, Iterator[Array]]:
        """The number of chunks, and each one's places in the set. Games that an error lost are played again."""
        again = np.flatnonzero(self.played.outcomes["errors"])
        total = len(self.played.outcomes)
        if len(again):
            self.played.first_error = None
        retried = [again[start : start + size] for start in range(0, len(again), size)]
        starts = range(self.done, total, size)
        return len(retried) + len(starts), itertools.chain(
            retried, (np.arange(start, min(total, start + size)) for start in starts)
        )

    def add(self, places: Array, more: Played, saves: bool = True) -> None:
        played = self.played
        self.done = max(self.done, 1 + int(places.max(initial=-1)))
        played.outcomes[places] = more.outcomes
        for place, turns in zip(places.tolist(), more.transcripts, strict=False):
            played.transcripts[place : place + 1] = [turns]
        played.seconds += more.seconds
        played.cpu_seconds += more.cpu_seconds
        played.first_error = played.first_error or more.first_error
        played.files = more.files | played.files
        played.statistics.update(more.statistics)  # Unlike +=, this keeps the zeros.
        if not self.file:
            played.actions += more.actions
        if saves and time.monotonic() > self._due:
            self._save()

    def _save(self) -> None:
        if not self.file:
            return
        began = time.monotonic()
        # A policy may keep counts or caches, so it is known both as it began and as it has become.
        known_as = {role: [self._known_as[role][0], now] for role, now in self._identities().items()}
        about = {name: getattr(self.played, name) for name in _TOTALS} | {
            "settings": self._settings,
            "known_as": known_as,
            "sources": self.played.files | digests_of(self.player.code.files),
            "records_in": self._records,
            "transcripts": self.played.transcripts[: self.done],
        }
        outcomes = self.played.outcomes[: self.done]
        write_atomically(self.file, pack_outcomes("evaluation", VERSION, about, outcomes, OUTCOME.names or ()))
        self._due = time.monotonic() + max(_LEAST_SECONDS, (time.monotonic() - began) / _SHARE_OF_TIME)

    def __enter__(self) -> None:
        self._save()  # Answers and records may come before the first chunk is done, and belong to these settings.
        self._due = 0.0
        if self.answers:
            self.answers.mkdir(exist_ok=True)

    def __exit__(self, *_: object) -> None:
        self._save()


def _plays_as_stored(agent: Agent, deals: DealSet, how: PlaySettings, stored: Array) -> bool:
    """No digest sees weights that are loaded on first use. A policy that never repeats itself cannot be checked."""
    places = np.flatnonzero(~stored["errors"][:_GAMES_REPLAYED])

    def replay() -> Array:
        return play_deals(agent, deals.at(places), how, places).outcomes

    def are_alike(one: Array, other: Array) -> bool:
        ends_alike = (one["scores"] == other["scores"]) & (one["steps"] == other["steps"])
        return all(ends_alike | one["errors"] | (one["truncated"] & other["truncated"]))

    first = replay()
    return are_alike(first, stored[places]) or not are_alike(first, replay())
