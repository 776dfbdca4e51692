"""The games that one agent has played so far, kept on disk if asked, so that a stopped evaluation can go on."""

import hashlib
import itertools
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.loading.archives import open_archive, pack_archive
from solitaire_core.errors import InputError
from solitaire_core.jit import Array
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.evaluation.games import OUTCOME, Played, PlaySettings
from solitaire_experiments.storage.files import safe_name, write_atomically

VERSION = 2
_LEAST_SECONDS = 1.0
_SHARE_OF_TIME = 0.05


def _identity(agent: Agent | None) -> Any:
    if agent is None:
        return None
    about = agent.describe()
    return {"name": agent.name, "kind": about.kind, "budget": about.budget, "digest": about.digest}


class Checkpoint:
    """As a context, it saves once more on the way out, whatever the reason."""

    def __init__(
        self, folder: Path | None, name: str, agent: Agent, judge: Agent | None, deals: DealSet, how: PlaySettings
    ) -> None:
        self.played = Played(np.zeros(len(deals), OUTCOME), statistics=Counter())
        self.done = 0
        self._due = 0.0
        self.is_kept = folder is not None
        self._players = {"agent": agent, "luck": judge}
        self.answers: Path | None = None
        self._records: str | None = ""
        if folder is not None:
            self._file = folder / f"{safe_name(name)}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.npz"
            self._settings = {
                **replace(agent.variant, observation=agent.observation).stored(),
                "deals": deals.digest,
                "seed": how.seed,
            }
            self._settings |= {"records": how.keeps_actions} | ({"retries": how.retries} if how.retries else {})
            if agent.description.kind == "text":
                self.answers = self._file.with_suffix(".answers").absolute()
            self._known_as = {role: [_identity(player)] for role, player in self._players.items()}
            if self._file.exists():
                self._load()

    def _load(self) -> None:
        with open_archive(self._file, "evaluation", VERSION) as (about, arrays):
            stored = arrays["outcomes"]
            settings = about["settings"]
            played = Played(np.zeros(len(stored), OUTCOME), about["seconds"], about["first_error"])
            played.outcomes[list(stored.dtype.names)] = stored
            played.transcripts = about["transcripts"]
            known_as = about["known_as"] if about["version"] > 1 else self._known_in_version_1(settings)
        names = [name for name in settings | self._settings if settings.get(name) != self._settings.get(name)]
        names += [role for role, (now,) in self._known_as.items() if now not in known_as[role]]
        if names and not len(stored) and not (self.answers and any(self.answers.glob("*"))):
            return  # It was stopped before it had anything to keep.
        if names:
            advice = "Choose another folder."
            then = known_as["agent"][:1]
            if names == ["agent"] and then and then[0]["kind"] in ("policy", "text"):
                advice += f" If the policy does play as it did, set its attribute digest to {then[0]['digest']!r}."
            raise InputError(f"{self._file} holds another evaluation: it differs in {', '.join(names)}. {advice}")
        self._known_as = known_as
        self._records = about.get("records_in")
        self.add(np.arange(len(stored)), played, saves=False)

    def claim_records(self, folder: Path) -> bool:
        """Note where the records go. Returns whether they went there before, which version 1 did not note."""
        if not self.is_kept:
            return False
        before = self._records
        self._records = os.path.relpath(folder.resolve(), self._file.resolve().parent)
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

    def _known_in_version_1(self, settings: dict[str, Any]) -> dict[str, list[Any]]:
        """It told agents apart by their names, and files by their digests."""
        (given, name), budget, judged = map(settings.pop, ("agent", "budget", "luck"))
        agent = self._known_as["agent"][0]
        judge = self._known_as["luck"][0]
        assert self._players["agent"] is not None
        is_same_agent = name == agent["name"] and given in (agent["digest"], self._players["agent"].description.given)
        is_same_agent &= budget == agent["budget"] or "budget" in given
        is_same_judge = judged == judge or (judged and judge and judged[1] == judge["name"])
        if is_same_judge and judged and judged[0]:
            is_same_judge = judged[0].startswith(judge["digest"])
        return {"agent": [agent] if is_same_agent else [], "luck": [judge] if is_same_judge else []}

    def add(self, places: Array, more: Played, saves: bool = True) -> None:
        played = self.played
        self.done = max(self.done, 1 + int(places.max(initial=-1)))
        played.outcomes[places] = more.outcomes
        for place, turns in zip(places.tolist(), more.transcripts, strict=False):
            played.transcripts[place : place + 1] = [turns]
        played.seconds = played.seconds + more.seconds
        played.first_error = played.first_error or more.first_error
        played.statistics.update(more.statistics)  # Unlike +=, this keeps the zeros.
        if not self.is_kept:
            played.actions += more.actions
        if saves and time.monotonic() > self._due:
            self._save()

    def _save(self) -> None:
        if self.is_kept:
            began = time.monotonic()
            played = self.played
            # A policy may keep counts or caches, so it is known both as it began and as it has become.
            known_as = {role: [self._known_as[role][0], _identity(each)] for role, each in self._players.items()}
            about = {
                "settings": self._settings,
                "known_as": known_as,
                "seconds": played.seconds,
                "records_in": self._records,
            }
            about |= {"first_error": played.first_error, "transcripts": played.transcripts[: self.done]}
            write_atomically(
                self._file, pack_archive("evaluation", VERSION, about, True, outcomes=played.outcomes[: self.done])
            )
            self._due = time.monotonic() + max(_LEAST_SECONDS, (time.monotonic() - began) / _SHARE_OF_TIME)

    def __enter__(self) -> None:
        self._save()  # Answers and records may come before the first chunk is done, and belong to these settings.
        self._due = 0.0
        if self.answers:
            self.answers.mkdir(exist_ok=True)

    def __exit__(self, *_: object) -> None:
        self._save()
