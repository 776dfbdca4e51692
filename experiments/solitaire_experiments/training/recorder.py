"""What a run does with its learner's logs, checkpoints and reports. None of it may change what is learned."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from solitaire_agents import Agent, Task
from solitaire_agents.learning.wrappers import Wrappers
from solitaire_agents.model_files.files import ModelFile
from solitaire_agents.users_code.generators import generators_kept
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, restricted
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import remove
from solitaire_experiments.tracks import NAMED_DEALS_WITHHELD
from solitaire_experiments.training import curve
from solitaire_experiments.training.checkpoints import Checkpoint, Checkpointer, Restored
from solitaire_experiments.training.folder import CHECKPOINT, write_curve
from solitaire_experiments.training.keeper import PolicyKeeper, device_of
from solitaire_experiments.training.metrics import Metrics
from solitaire_experiments.training.recipe import Recipe
from solitaire_experiments.training.record import RunRecord

# Every reported policy is copied while that takes less than this. Otherwise some are passed over, but not the last.
_FREE_SECONDS = 0.5
_SHARE_OF_TIME = 0.01
_TRAINING_ROWS = 100


class Recorder:
    def __init__(
        self, recipe: Recipe, folder: Path, record: RunRecord, restored: Restored, show: Callable[[int, str], None]
    ) -> None:
        start = restored.checkpoint
        self._recipe = recipe
        self._folder = folder
        self._record = record
        self._show = show
        self.points = list(start.curve)
        self.metrics = Metrics(folder, start.metrics_bytes)
        self.checkpointer = Checkpointer(folder, recipe.settings.values["checkpoint_seconds"])
        self.task = self._make_task(restored)
        self.keeper = PolicyKeeper(recipe, self.task, ModelFile(*start.reported) if start.reported else None)
        self._cpu_offset = start.cpu_seconds - _cpu_clock()
        self._began = time.monotonic()
        self._copying_seconds = 0.0
        self._reported_at = self._games_logged_at = start.steps
        self._longest_gap = 0

    def _make_task(self, restored: Restored) -> Task:
        recipe = self._recipe
        track = recipe.track
        workers = recipe.execution.workers
        return Task(
            seed=recipe.spec.seed,
            budget=recipe.budget,
            folder=self._folder,
            device=recipe.execution.device,
            workers=workers if isinstance(workers, int) else 1,
            variant=recipe.variant,
            wrappers=Wrappers(list(restored.checkpoint.statistics)),
            _recorder=self,
            _observations=recipe.observations,
            _gives_game=track is None or track.gives_game,
            _rule_sets=track.variants(recipe.variant.env_id, track.training_rules) if track else (),
            _steps=min(restored.checkpoint.steps, recipe.budget),
            _named_deals=NAMED_DEALS_WITHHELD,
            _restore=restored.load_state,
        )

    def note_moves(self) -> None:
        self._record.note_files()
        if self.task.steps >= self._games_logged_at + self._recipe.budget / _TRAINING_ROWS:
            self._log_training_games()

    def log(self, scalars: Mapping[str, Any]) -> None:
        with self._record.watch.paused():
            self.metrics.add(self.task.steps, scalars)
        self._show_progress()

    def checkpoint(self, state: Any) -> None:
        if not self.checkpointer.is_due:
            return
        with self._aside() as cpu_seconds:
            self._record.note_use(self.task)
            reported = self.keeper.reported
            checkpoint = Checkpoint(
                state=state,
                steps=self.task.steps,
                cpu_seconds=cpu_seconds,
                curve=self.points,
                metrics_bytes=self.metrics.size,
                reported=tuple(reported) if reported and not reported.is_foreign else None,  # A checkpoint is signed.
                statistics=self.task.wrappers.statistics(),
            )
            self.checkpointer.write(checkpoint)

    def report(self, policy: Any) -> float | None:
        is_due = self._is_point_due()
        if self._is_worth_copying() or is_due:
            with self._aside() as cpu_seconds:
                self._keep(policy, cpu_seconds)
                if is_due:
                    self._add_point(self.keeper.agent(), cpu_seconds, is_last=False)
        self._show_progress()
        return self.points[-1]["win_rate"] if is_due else None

    def finish(self, policy: Any) -> Path:
        """Save this policy, or else the last one reported, and end the curve with it."""
        with self._aside() as cpu_seconds:
            self._record.note_use(self.task, device_of(policy))
            if policy is not None:
                self.keeper.keep_checked(policy, cpu_seconds, is_final=True)
            self._record.check_against_plan()
            model, file = self.keeper.save(self._folder)
            self._add_point(self.keeper.agent(model), cpu_seconds, is_last=True)
        write_curve(self._folder, self._record.spec, self.points, model)
        remove(self._folder / CHECKPOINT)
        return file

    def save_last_reported(self) -> Path | None:
        if self.keeper.reported is None:
            return None
        with generators_kept():
            return self.keeper.save(self._folder)[1]

    def close(self) -> None:
        self.task.wrappers.close()
        self.metrics.close()

    def _is_point_due(self) -> bool:
        budget = self._recipe.budget
        points = self._recipe.spec.settings["evaluations"]
        last_at = self.points[-1]["steps"] if self.points else 0
        return bool(self.task.steps < budget and self.task.steps * points // budget > last_at * points // budget)

    def _is_worth_copying(self) -> bool:
        steps = self.task.steps
        self._longest_gap = max(self._longest_gap, steps - self._reported_at)
        self._reported_at = steps
        may_be_last = self._recipe.budget - steps <= 2 * self._longest_gap
        has_time = self._copying_seconds < _FREE_SECONDS + _SHARE_OF_TIME * (time.monotonic() - self._began)
        return may_be_last or has_time

    def _keep(self, policy: Any, cpu_seconds: float) -> None:
        self._record.note_use(self.task, device_of(policy))
        if not self.keeper.has_checked:
            self.keeper.keep_checked(policy, cpu_seconds, is_final=False)
            return
        began = time.monotonic()
        self.keeper.keep(policy, cpu_seconds)
        self._copying_seconds += time.monotonic() - began

    @contextmanager
    def _aside(self) -> Iterator[float]:
        """For our own work: the CPU clock stops, and the learner finds all as it was. Yields the time so far."""
        self._record.note_files()
        cpu_seconds = self._cpu_offset + _cpu_clock()
        with restricted(NO_RESTRICTIONS), generators_kept(), self._record.watch.paused():
            yield cpu_seconds
        self._cpu_offset = cpu_seconds - _cpu_clock()

    def _add_point(self, agent: Agent, cpu_seconds: float, is_last: bool) -> None:
        """A point takes the place of any other at these steps."""
        point = curve.measure(agent, self._recipe, self.task.steps, cpu_seconds, is_last)
        self.points = [*(each for each in self.points if each["steps"] < point["steps"]), point]
        if is_last:  # Earlier, it would make a row of very few games.
            self._log_training_games()
        self.log(curve.as_metrics(point))
        write_curve(self._folder, self._record.spec, self.points)
        if point["illegal_moves"]:
            lost = f"{point['illegal_moves']:,} of {point['games']:,} games on dev"
            causes = "It ignores the masks, or its scores are not numbers."
            tell(f"At {point['steps']:,} moves, the policy lost {lost} by illegal moves. {causes}")

    def _log_training_games(self) -> None:
        self._games_logged_at = self.task.steps
        if means := self.task.ended_games.take_means():
            self.log(means)

    def _show_progress(self) -> None:
        self._show(self.task.steps, f"won {self.points[-1]['win_rate']:.0%} of dev" if self.points else "")


def _cpu_clock() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
