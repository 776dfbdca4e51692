"""Keeps `run.json` true to what the run really does: the files that it reads, its observation and its device."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from solitaire_agents import Task
from solitaire_agents.users_code.watching import Watch
from solitaire_experiments.evaluation.deal_sets import SEEDS
from solitaire_experiments.provenance.files import Files, digests_of, name_of, watched_files
from solitaire_experiments.provenance.spec import Spec, changed_values, disagreements, refuse
from solitaire_experiments.training.folder import Use, has_work, is_finished, specs_of, write_copies, write_run
from solitaire_experiments.training.recipe import Recipe


class RunRecord:
    def __init__(self, recipe: Recipe, folder: Path, stored: Spec | None) -> None:
        """`stored` is the spec of the run that this one goes on from."""
        self._recipe = recipe
        self._folder = folder
        self._use = Use(recipe.execution.device)
        self._found: Files = {}
        self._events = 0
        output = folder.parents[1] if recipe.is_in_plan else folder
        code = recipe.learner.code
        # A project may lie in its own output folder, as an entry's sources do.
        outputs = [folder] if code.root.is_relative_to(output) else [output]
        self.watch = Watch([code.root], ignored=[*outputs, SEEDS])
        self.spec = recipe.spec
        if stored:
            is_new_code = code.suite_code not in stored.suite_code
            self.spec = replace(
                recipe.spec,
                observation=stored.observation or recipe.spec.observation,
                captured=stored.captured if stored.captured is not None else recipe.spec.captured,
                files=stored.files | recipe.spec.files,
                suite_code=(*stored.suite_code, code.suite_code) if is_new_code else stored.suite_code,
            )
        write_run(folder, self.spec, recipe, self._use)
        write_copies(folder, code.copies)

    def note_files(self) -> None:
        """It is cheap unless the learner has met a new one."""
        if self.watch.events == self._events:
            return
        self._events = self.watch.events
        self._found = watched_files(self.watch, self._found)
        code = self._recipe.learner.code
        found = {name: digest for name, digest in digests_of(self._found).items() if name not in code.files}
        written = {name_of(path, self.watch.roots) for path in self.watch.written}
        inputs = {name: digest for name, digest in self.spec.files.items() if name not in written}
        if inputs | found == self.spec.files:
            return
        with self.watch.paused():
            refuse(disagreements([inputs, found]), self._folder, "run")
            for other in specs_of(filter(has_work, self._siblings()), self.spec.algo):
                refuse(disagreements([other.files, found]), self._folder.parents[1], "version of this learner")
            write_copies(self._folder, self._found)
        self._change(files=inputs | found)

    def note_use(self, task: Task, device: str | None = None) -> None:
        """`device` is where the policy lies, if that can be seen."""
        use = Use(device or self._use.device, task.has_given_game)
        if task.variant.observation != self.spec.observation or use != self._use:
            self._use = use
            self._change(observation=task.variant.observation)

    def note_captured_values(self) -> None:
        """A later call in this process finds them as the run has left them."""
        learner = self._recipe.learner
        if not self._recipe.is_in_plan and (now := learner.code.note_run(learner.function)) != self.spec.captured:
            self._change(captured_later=now)

    def check_against_plan(self) -> None:
        """Another job may have finished meanwhile, after an edit."""
        code = self._recipe.learner.code
        for other in specs_of(filter(is_finished, self._siblings()), self.spec.algo):
            found = disagreements([other.files, self.spec.files]) + changed_values(other, self._recipe.spec, code)
            refuse(found, self._folder.parents[1], "version of this learner")

    def _siblings(self) -> list[Path]:
        if not self._recipe.is_in_plan:
            return []
        return [each for each in self._folder.parent.iterdir() if each.is_dir() and each != self._folder]

    def _change(self, **changes: Any) -> None:
        self.spec = replace(self.spec, **changes)
        with self.watch.paused():
            write_run(self._folder, self.spec, self._recipe, self._use)
