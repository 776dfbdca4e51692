"""Gymnasium's `np_random`, for envs whose seeds are deal numbers."""

import secrets
from typing import Any

import numpy as np

from solitaire_core.jit import Array


class DealSeeding:
    """Gymnasium would make up a seed of 128 bits, which is no deal, and would not tell the env of a new generator."""

    _np_random: Any
    _np_random_seed: Any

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
        self._np_random, self._np_random_seed = generator, -1
        self._restart_streams()

    def _seed_generator(self, seed: int) -> None:
        self._np_random, self._np_random_seed = np.random.default_rng(seed), seed

    def _restart_streams(self) -> None:
        raise NotImplementedError

    def _first_deals(self, count: int) -> Array:
        """Where this many streams of deals begin."""
        if self.np_random_seed < 0:
            return self.np_random.integers(2**64, size=count, dtype=np.uint64)
        return np.uint64(self.np_random_seed) + np.arange(count, dtype=np.uint64)
