"""What the single env and the batch share."""

import secrets
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded

from solitaire_core.drawing.window import Display
from solitaire_core.engine.arguments import observed_game
from solitaire_core.game import Game
from solitaire_core.types import Array, Info

_ATTACHED = ("_observed_game", "_display", "_step", "_reset", "_check", "_in_use", "_threads", "_new_outputs")


class BaseEnv:
    """Its seeds are deal numbers. Gymnasium would make up one of 128 bits, and not tell the env of a new generator."""

    game: ClassVar[Game]
    metadata: Info
    render_mode: str | None
    _observed_as: tuple[str, bool]
    _states: Array
    _started = False
    _np_random: Any
    _np_random_seed: Any

    def _attach(self) -> None:
        """Set up what a copy can't carry: machine code, threads, the window, and arrays that are surely writable."""
        self._observed_game = observed_game(self.game, *self._observed_as)
        self._states = self._states.copy()
        self._display = Display(self._observed_game, self.render_mode, self.metadata["render_fps"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _ATTACHED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach()

    @property
    def slices(self) -> dict[str, slice]:
        """Where each field lies in an observation."""
        return dict(self._observed_game.layout.slices)

    @property
    def action_names(self) -> tuple[str, ...]:
        """A name for each action, such as "skip"."""
        return self.game.names_of_actions

    def _check_started(self, method: str) -> None:
        if not self._started:
            raise ResetNeeded(f"Call reset() before {method}().")

    @property
    def np_random_seed(self) -> int:
        """The last seed, or the one that a first plain reset uses. It is -1 once a generator has been assigned."""
        if self._np_random_seed is None:
            self._seed_generator(secrets.randbits(64))
        return int(self._np_random_seed)

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator, and the next deal is drawn from it."""
        if self._np_random is None:
            self._seed_generator(secrets.randbits(64))
        generator: np.random.Generator = self._np_random
        return generator

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._np_random_seed = -1
        self._restart_streams()

    def _seed_generator(self, seed: int) -> None:
        self._np_random = np.random.default_rng(seed)
        self._np_random_seed = seed

    def _restart_streams(self) -> None:
        raise NotImplementedError

    def _first_deals(self, count: int) -> Array:
        """Where this many streams of deals begin."""
        if self.np_random_seed < 0:
            return self.np_random.integers(2**64, size=count, dtype=np.uint64)
        return np.uint64(self.np_random_seed) + np.arange(count, dtype=np.uint64)
