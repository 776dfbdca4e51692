"""TD(0) on Scoundrel's afterstates, in PyTorch. In a minute or two on one core it beats the shipped heuristic."""

import sys
from typing import Any

import numpy as np
import torch

from solitaire_agents import ChoiceList, list_choices
from solitaire_core import States, load_game
from solitaire_experiments import evaluate

ENV_ID, GAMES = "Scoundrel-v0", 512
FIRST_DEAL = 2**40  # Far from the named sets.
torch.set_num_threads(1)
torch.manual_seed(0)
game, generator = load_game(ENV_ID), np.random.default_rng(0)
(INPUTS,) = game.observation_space.shape
network = torch.nn.Sequential(
    torch.nn.Linear(INPUTS, 128), torch.nn.ReLU(), torch.nn.Linear(128, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)
)


def estimates(afterstates: States) -> torch.Tensor:
    observations = torch.from_numpy(afterstates.observe()[0])
    return torch.sigmoid(network(observations - 0.25)[:, 0])


@torch.no_grad()
def values_of(choices: ChoiceList) -> Any:
    """A win is worth 1. A loss is worth a little for each monster fought, so that there is a slope to climb."""
    after = choices.afterstates
    ending = np.where(after.won, 1.0, 0.5 * (1 + after.scores / 208).clip(0))
    return np.where(after.over, ending, estimates(after).numpy())


def policy(observations: Any, masks: Any) -> Any:
    choices = list_choices(game.sample_states(observations), masks)
    return choices.best(values_of(choices))


def best_of_each_game(choices: ChoiceList, scores: Any) -> Any:
    order = np.lexsort((-scores, choices.rows))
    return order[np.searchsorted(choices.rows, np.arange(GAMES))]


def train(steps: int) -> None:
    """Each step is a room played or skipped, in one game."""
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps // GAMES)
    dealt = FIRST_DEAL + GAMES
    afterstates = game.deal(range(FIRST_DEAL, dealt), reveal=False)
    for _ in range(steps // GAMES):
        games = afterstates[:]
        games.reveal()
        choices = list_choices(games)
        values = values_of(choices)
        # Each afterstate learns the value of the best choice in the room that followed it.
        targets = torch.from_numpy(values[best_of_each_game(choices, values)]).float()
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy(estimates(afterstates), targets).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()

        afterstates = choices.afterstates[best_of_each_game(choices, values + 0.05 * generator.random(len(values)))]
        ended = afterstates.over
        afterstates[ended] = game.deal(range(dealt, dealt := dealt + int(ended.sum())), reveal=False)


if __name__ == "__main__":
    train(int(sys.argv[1]) if len(sys.argv) > 1 else 6000 * GAMES)
    results = evaluate({"learner": policy, "heuristic": "heuristic"}, ENV_ID, deals="1000000:1010000")
    print(results)
    assert results.compare("learner", "heuristic").ci95[0] > 0
