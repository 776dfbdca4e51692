"""The value network as a learner for `train`."""

from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents import Agent
from solitaire_agents.td import TDLearner, TDSettings
from solitaire_agents.value import ValueAgent
from solitaire_agents.weights_file import ValueModel, load_model, pack_model
from solitaire_experiments.training.settings import Recipe


class TDTraining:
    suffix = ".npz"

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self._recipe = recipe
        settings = TDSettings(**{name: recipe.settings[name] for name in TDSettings.__annotations__})
        self._learner = TDLearner(recipe.rules, settings, recipe.seed)

    @property
    def steps(self) -> int:
        return self._learner.steps

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        model = load_model(checkpoint)
        self._learner.weights[:] = model.weights
        self._learner.steps = model.made_by["steps"]
        with np.load(checkpoint) as arrays:
            for name, array in self._learner.optimiser_state.items():
                array[...] = arrays[name]
        return model.made_by

    def learn_a_little(self) -> float:
        return self._learner.learn(self._recipe.steps)

    def agent(self) -> Agent:
        return ValueAgent(self._recipe.rules, 0, self._model({}))

    def pack(self, notes: dict[str, Any], for_resuming: bool) -> bytes:
        return pack_model(self._model(notes), **(self._learner.optimiser_state if for_resuming else {}))

    def _model(self, notes: dict[str, Any]) -> ValueModel:
        return ValueModel(self._learner.weights, self._recipe.rules, notes)

    def close(self) -> None:
        pass
