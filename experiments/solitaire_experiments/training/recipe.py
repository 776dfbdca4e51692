"""One run as it is asked for: its spec, and the live learner and settings behind that."""

import json
import shlex
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from solitaire_core.deals import check_deal
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, Restrictions
from solitaire_core.errors import check_whole
from solitaire_core.registry import Variant, installed_ids
from solitaire_core.types import Json, Options
from solitaire_experiments.parallel.execution import Execution
from solitaire_experiments.provenance.data import as_data, is_plain
from solitaire_experiments.provenance.files import digests_of
from solitaire_experiments.provenance.spec import Spec, kept_defaults
from solitaire_experiments.tracks import DEV, Track
from solitaire_experiments.training.learners import Learner
from solitaire_experiments.training.settings import Resolved

MAX_STEPS = 10**12
_EARLY_DEALS = 1000


@dataclass(frozen=True)
class Recipe:
    spec: Spec
    variant: Variant
    learner: Learner
    settings: Resolved
    changed: Json | None
    """The settings that differ from today's defaults. None if a command line cannot give them."""
    track: Track | None
    execution: Execution
    is_in_plan: bool = False

    @property
    def budget(self) -> int:
        assert self.spec.steps is not None
        return self.spec.steps

    @property
    def restrictions(self) -> Restrictions:
        return self.track.restrictions if self.track else NO_RESTRICTIONS

    @property
    def observations(self) -> list[str]:
        """Those that the learner may choose from, the default first."""
        others: list[str] = []
        if self.track:
            others = self.track.other_observations
        elif "observation" not in self.spec.named and self.variant.shows_all:
            others = ["one_hot"]
        known = [name for name in others if name in self.variant.game.other_observations]
        return list(dict.fromkeys([self.variant.observation, *known]))

    def curve_deals(self, is_last: bool) -> int:
        """Unless the user asks otherwise, only the last point is worth so many."""
        deals: int = self.spec.settings["eval_deals"]
        return deals if is_last or "eval_deals" in self.spec.named else min(deals, _EARLY_DEALS)

    def as_stored(self, stored: Spec) -> "Recipe":
        """With the `dev` and the defaults that the same run began with."""
        kept = kept_defaults(stored, self.spec, self.learner.code)
        recipe = self
        if any(self.spec.settings[name] != value for name, value in kept.items()):
            named = {name: self.settings.values[name] for name in self.settings.named}
            settings = self.learner.settings.resolve(self.variant, self.learner.defaults(self.variant) | kept, named)
            spec = msgspec.structs.replace(self.spec, settings=_as_data(settings.values))
            recipe = replace(self, spec=spec, settings=settings, changed=_changed(self.learner, self.variant, settings))
        return recipe.with_dev(stored.dev)

    def with_dev(self, dev: str | None) -> "Recipe":
        return replace(self, spec=msgspec.structs.replace(self.spec, dev=dev))

    @property
    def command(self) -> str | None:
        """It makes this run again, if a command can."""
        if self.learner.command_name is None or self.changed is None:
            return None
        env_id = self.variant.env_id if self.variant.env_id in installed_ids() else self.variant.qualified_id
        words = ["solitaire-gym", "train", "--algo", self.learner.command_name, "--env", env_id]
        if self.track:
            words += ["--track", self.track.name]
        elif "observation" in self.spec.named:
            words += ["--observation", self.variant.observation]
        words += ["--steps", str(self.budget), "--seed", str(self.spec.seed)]
        words += assignments("--option", self.variant.changes) + assignments("--set", self.changed)
        return shlex.join([*words, "--out", "DIR"])


def assignments(flag: str, values: Options) -> list[str]:
    return [word for name, value in values.items() for word in (flag, f"{name}={json.dumps(value)}")]


def make_recipe(
    variant: Variant,
    learner: Learner,
    steps: object,
    seed: object,
    given: Options | None,
    execution: Execution,
    *,
    track: Track | None = None,
    names_observation: bool = False,
    is_in_plan: bool = False,
) -> Recipe:
    settings = learner.settings.resolve(variant, learner.defaults(variant), {} if given is None else given)
    named = settings.named | {"observation"} if names_observation else settings.named
    code = learner.code
    spec = Spec(
        algo=learner.name,
        env=variant.env_id,
        options=variant.stated_options,
        observation=variant.observation if names_observation else None,
        seed=check_deal(seed, "seed"),
        steps=check_whole("steps", steps, 1, MAX_STEPS),
        track=track.name if track else None,
        dev=track.dev if track else f"{DEV.start}:{DEV.stop}",
        settings=_as_data(settings.values),
        named=tuple(sorted(named - {"checkpoint_seconds"})),
        captured=code.captured,
        files=digests_of(code.files),
        suite_code=(code.suite_code,),
    )
    changed = _changed(learner, variant, settings)
    return Recipe(spec, variant, learner, settings, changed, track, execution, is_in_plan)


def _as_data(values: Json) -> Json:
    """How often a run is saved does not change what it learns."""
    return {name: as_data(value) for name, value in values.items() if name != "checkpoint_seconds"}


def _changed(learner: Learner, variant: Variant, settings: Resolved) -> Json | None:
    known = learner.settings.known
    defaults: dict[str, Any] = _as_data(
        {name: each.default for name, each in known.items()} | learner.defaults(variant)
    )
    values = _as_data(settings.values)
    changed = {name: value for name, value in values.items() if name not in defaults or value != defaults[name]}
    takes_them = all(name in known or "." not in name for name in changed)
    return changed if takes_them and all(is_plain(settings.values[name]) for name in changed) else None
