"""Ties an MLP's weights to Stormy's symmetry, so that each game played also teaches its three turned twins.

The network stays a plain MLP: only its first weights and its gradients are made symmetric.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from solitaire_core.jit import Array
from stormy_env.observation import LAYOUT
from stormy_env.state import GIVE, GO_NEXT, NEXT_CARD, NEXT_SEAT, NUM_ACTIONS, TEAM_SIZE

TURNS = 4


def observation_turn() -> Array:
    """Where each float of an observation goes when every seat and suit moves on by one."""
    turns, start = [], 0
    for field in LAYOUT.fields:
        within = NEXT_SEAT if field.size == TEAM_SIZE else NEXT_CARD if field.name == "in_deck" else range(field.size)
        turns += [start + place for place in within]
        start += field.size
    return np.array(turns)


def action_turn() -> Array:
    turn = np.arange(NUM_ACTIONS)
    for first in (GIVE, GO_NEXT):
        turn[first : first + TEAM_SIZE] = first + np.array(NEXT_SEAT)
    return turn


def _orbits(turn: Array) -> torch.Tensor:
    """For each number of turns, where each element goes."""
    powers = [np.arange(len(turn))]
    for _ in range(TURNS - 1):
        powers.append(turn[powers[-1]])
    return torch.from_numpy(np.array(powers))


def _pool(orbits: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return values.take(orbits).mean(0).view_as(values)


def symmetric_mean(observation: torch.Tensor) -> torch.Tensor:
    return _pool(_orbits(observation_turn()), observation)


def tie_to_symmetry(policy: Any, untrained: bool) -> None:
    """Hidden units come in fours, each of which sees what the one before sees, a turn on."""
    branches = (
        (policy.mlp_extractor.policy_net, policy.action_net, action_turn()),
        (policy.mlp_extractor.value_net, policy.value_net, np.zeros(1, np.int64)),
    )
    for hidden, head, head_turn in branches:
        inputs = observation_turn()
        for layer in (*hidden[::2], head):
            width = layer.out_features
            outputs = head_turn if layer is head else np.roll(np.arange(width), width // TURNS)
            weight_turn = (outputs[:, None] * len(inputs) + inputs).ravel()
            for parameter, orbits in ((layer.weight, _orbits(weight_turn)), (layer.bias, _orbits(outputs))):
                if untrained:  # The mean of four has half the spread.
                    parameter.data.copy_(2 * _pool(orbits, parameter.data))
                parameter.register_hook(partial(_pool, orbits))
            inputs = outputs
