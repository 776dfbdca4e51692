"""The games that one agent has played so far, kept on disk if asked, so that a stopped evaluation can go on."""

import hashlib
import io
import json
import os
import time
from collections import Counter
from pathlib import Path

import numpy as np

from solitaire_core.errors import InputError
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.evaluation.games import OUTCOME, Played, Protocol
from solitaire_experiments.files import safe_name, write_atomically
from solitaire_experiments.parallel.packing import Packed

FORMAT, VERSION = "solitaire-gym-evaluation", 1
_LEAST_SECONDS, _SHARE_OF_TIME = 1.0, 0.05


class Checkpoint:
    """As a context, it saves once more on the way out, whatever the reason."""

    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        name: str,
        agent: Packed,
        judge: Packed | None,
        deals: DealSet,
        protocol: Protocol,
    ) -> None:
        self.played, self.done, self._due = Played(np.zeros(len(deals), OUTCOME), statistics=Counter()), 0, 0.0
        self.is_kept = folder is not None
        if folder is not None:
            self._file = Path(folder, f"{safe_name(name)}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.npz")
            self._settings = {
                **agent.open()._variant.stored(),
                "agent": [agent.identity, agent.open().name],
                "budget": agent.budget,
                "deals": deals.digest,
                "seed": protocol.seed,
                "luck": judge and [judge.identity, judge.open()[0]],
                "records": protocol.keeps_actions,
            }
            if self._file.exists():
                self._load()

    def _load(self) -> None:
        try:
            with np.load(self._file, allow_pickle=False) as arrays:
                about, outcomes = json.loads(arrays["about"].tobytes()), arrays["outcomes"]
            kind, settings = (about["format"], about["version"]), about["settings"]
        except Exception as error:  # Damage shows as almost any error, depending on where it lies.
            raise InputError(
                f"{self._file} is damaged ({error}). Delete it to play that agent's games again."
            ) from error
        if kind != (FORMAT, VERSION):
            raise InputError(f"{self._file} is {kind[0]} version {kind[1]}, and this release reads version {VERSION}.")
        if names := [name for name in settings | self._settings if settings.get(name) != self._settings.get(name)]:
            raise InputError(
                f"{self._file} holds another evaluation: it differs in {', '.join(names)}. Choose another folder."
            )
        self.add(
            Played(outcomes, about["seconds"], about["first_error"], transcripts=about["transcripts"]), saves=False
        )

    def add(self, more: Played, saves: bool = True) -> None:
        played = self.played
        played.outcomes[self.done : self.done + len(more.outcomes)] = more.outcomes
        played.transcripts[self.done :] = more.transcripts
        played.seconds, played.first_error = played.seconds + more.seconds, played.first_error or more.first_error
        played.statistics.update(more.statistics)  # Unlike +=, this keeps the zeros.
        played.actions += more.actions if not self.is_kept else []
        self.done += len(more.outcomes)
        if saves and time.monotonic() > self._due:
            self._save()

    def _save(self) -> None:
        if self.is_kept and self.done:
            began, played, buffer = time.monotonic(), self.played, io.BytesIO()
            about = {"format": FORMAT, "version": VERSION, "settings": self._settings, "seconds": played.seconds}
            about |= {"first_error": played.first_error, "transcripts": played.transcripts[: self.done]}
            np.savez(
                buffer, about=np.frombuffer(json.dumps(about).encode(), np.uint8), outcomes=played.outcomes[: self.done]
            )
            write_atomically(self._file, buffer.getvalue())
            self._due = time.monotonic() + max(_LEAST_SECONDS, (time.monotonic() - began) / _SHARE_OF_TIME)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._save()
