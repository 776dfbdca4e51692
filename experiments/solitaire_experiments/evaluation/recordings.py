"""Where `bench --records` puts each agent's games."""

import re
from dataclasses import dataclass
from pathlib import Path

from solitaire_core.errors import InputError
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.files import is_unused

MAX_RECORDS = 1_000_000


@dataclass(frozen=True)
class Recording:
    folder: Path
    only_losses: bool


def plan_recordings(folder: Path | None, only_losses: bool, names: list[str], deals: DealSet) -> list[Recording | None]:
    """A new folder of records for each agent, if any were asked for."""
    if folder is None:
        if only_losses:
            raise InputError("--only-losses needs --records DIR.")
        return [None] * len(names)
    if len(deals) > MAX_RECORDS:
        raise InputError(f"--records takes at most {MAX_RECORDS:,} deals, not {len(deals):,}.")
    labels = [re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[-80:] for name in names]
    if len(set(labels)) < len(labels) or not all(labels):
        labels = [f"{number}-{label}" for number, label in enumerate(labels, 1)]
    for label in labels:
        if not is_unused(folder / label):
            raise InputError(f"{folder / label} is in use. Choose another folder for --records.")
    return [Recording(folder / label, only_losses) for label in labels]
