"""`td`, the learner behind the `value` agent: TD(lambda) on afterstates, by self-play with the rules."""

from contextlib import closing
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.description import Description
from solitaire_agents.factory import make_judge
from solitaire_agents.kit import kit_of
from solitaire_agents.task import Range, Task
from solitaire_agents.value.agent import ValueAgent
from solitaire_agents.value.network import WIDTHS, Network, ValueModel, copy_of_network, grow, random_network
from solitaire_agents.value.td_trainer import Trainer
from solitaire_core.engine.threads import Threads
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant

DEFAULTS = {
    "Stormy": {
        "learning_rate": 5e-3,
        "exploration": 0.0,
        "td_lambda": 0.7,
        "positions_per_round": 4096,
        "guided_steps": 600_000,
        "least_guidance": 0.005,
        "score_scale": 10,
        # Each step costs three times as much with these two, but a minute teaches far more.
        "draws": 4,
        "rival_weight": 6,
    },
}


def learn(
    task: Task,
    positions_per_round: Annotated[int, Range(2, 2**22)] = 16_384,
    batch_size: Annotated[int, Range(2, 2**20)] = 2048,
    n_epochs: Annotated[int, Range(1, 100)] = 1,
    learning_rate: Annotated[float, Range(0, 1)] = 8e-3,
    weight_decay: Annotated[float, Range(0, 1)] = 0.01,
    td_lambda: Annotated[float, Range(0, 1)] = 0.5,
    exploration: Annotated[float, Range(0, 1)] = 0.2,
    guided_steps: Annotated[int, Range(1, 10**12)] = 2_000_000,
    least_guidance: Annotated[float, Range(0, 1)] = 0.0,
    score_scale: Annotated[int, Range(0, 1000)] = 0,
    draws: Annotated[int, Range(1, 64)] = 1,
    rival_weight: Annotated[int, Range(0, 1000)] = 0,
    exact_endgame: bool = True,
    search_targets: bool = False,
    width: Annotated[int, Range(WIDTHS[0], WIDTHS[-1])] = 128,
    start_from: str | None = None,
    across_rules: bool = False,
) -> Agent:
    """Train a value network. Any number of `task.workers` gives the same weights.

    Args:
        task: The run's task.
        positions_per_round: Afterstates played between two updates, and at least `batch_size`.
        batch_size: Afterstates in a minibatch.
        n_epochs: Passes over each round.
        learning_rate: It falls linearly to zero.
        weight_decay: Decoupled, as in AdamW.
        td_lambda: The lambda of the returns.
        exploration: The most noise added to a choice's value. Targets are corrected for it.
        guided_steps: A new player never wins, so for this long it also follows the shaped reward.
        least_guidance: The share of that guidance which stays, so that not every move looks lost.
        score_scale: Early on, a result is smoothed by its score over about this many points.
        draws: Above 1, each target is a mean over this many next cards.
        rival_weight: With `draws` above 1, the weight of an error in the action gap between two close choices.
        exact_endgame: Solve a game once every card left is known. Solved moves are not counted.
        search_targets: In Scoundrel's last rooms, take the targets from the expectimax that `value` runs there.
        width: The first layer's units, a multiple of 64.
        start_from: A network to go on from, such as `value` or a file. It is widened to `width`, if that is more.
        across_rules: Draw each game's rule options from a spread over all of them.
    """
    settings = SimpleNamespace(**locals())
    variant = task.game.variant
    _check(settings, variant)
    settings.positions_per_round = max(positions_per_round, batch_size)
    settings.rival_weight = rival_weight if draws > 1 else 0
    network = (
        copy_of_network(task.restored["network"]) if task.restored else _first_network(settings, variant, task.seed)
    )
    model = ValueModel(network, variant, exact_endgame, {})
    agent = ValueAgent(variant, 0, Description("value", "td"), "td", model)
    with closing(Threads(task.workers)) as threads:
        trainer = Trainer(task, settings, model, threads)
        while task.steps < task.budget:
            task.log(trainer.train_one_round())
            task.report(agent)
            task.checkpoint(trainer.state())
    return agent


def _check(settings: Any, variant: Variant) -> None:
    kit = kit_of(variant.game)
    multiple = np.lcm(WIDTHS.step, kit.symmetry.order if kit.symmetry else 1)
    if variant.observation != "full":
        raise InputError("td plans on afterstates, so it needs the full observation. ppo takes any.")
    if settings.width % multiple:
        raise InputError(f"width must be a multiple of {multiple}, not {settings.width}.")
    if settings.draws > 1 and variant.game.chance is None:
        raise InputError(f"draws above 1 needs chance nodes, and {variant.game.name} has none.")
    if settings.search_targets and kit is kit.without_last_rooms:
        raise InputError(f"search_targets needs a search of the last rooms, and {variant.game.name} has none.")
    if settings.search_targets and settings.draws > 1:
        raise InputError("search_targets needs draws=1.")
    if settings.draws == 1 and settings.rival_weight not in (
        0,
        DEFAULTS.get(variant.game.name, {}).get("rival_weight"),
    ):
        raise InputError("rival_weight needs draws above 1, since a runner-up's target is a mean over next cards.")


def _first_network(settings: Any, variant: Variant, seed: int) -> Network:
    kit = kit_of(variant.game)
    start = make_judge(variant, str(settings.start_from)).model.network if settings.start_from else None
    width = max(settings.width, start.first.shape[1] if start else 0)
    network = random_network(kit.network_features.size, width, np.random.default_rng(seed))
    if start:
        grow(start, network, kit.symmetry.order if kit.symmetry else 1)
    return network
