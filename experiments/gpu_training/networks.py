"""The value network in PyTorch, with the same layers and the same optimiser as on the CPU."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from solitaire_agents.kit import Kit
from solitaire_agents.symmetry import shared_units
from solitaire_agents.value.network import Network
from solitaire_agents.value.soap import Soap

_WEIGHT_DECAY = 0.01


class TorchNetwork:
    def __init__(self, network: Network, kit: Kit, input_width: int) -> None:
        copies = shared_units(kit.symmetry, *network.first.shape)
        self._input_width, self._sources = input_width, torch.tensor(np.argsort(copies.ravel()) % copies[0].size)
        self._layers = [
            torch.tensor(layer, requires_grad=True) for layer in (network.first.take(copies[0]), *network[1:])
        ]
        self._optimisers = [Soap(len(layer), layer.shape[1], True, torch) for layer in self._layers]

    def _matrices(self) -> list[torch.Tensor]:
        shared, *others = self._layers
        return [shared.flatten().index_select(0, self._sources).view(len(shared), -1), *others]

    def log_odds(self, inputs: torch.Tensor) -> torch.Tensor:
        precision = torch.float16 if inputs.is_cuda else torch.float32
        *hidden, last = self._matrices()
        units = inputs.to(precision)
        for matrix in (layer.to(precision) for layer in hidden):
            weights = functional.pad(matrix[:-1], (0, 0, 0, units.shape[1] - len(matrix) + 1))
            if torch.is_grad_enabled():
                units = torch.addmm(matrix[-1], units, weights).relu_()
            else:  # The same in one pass over memory, but it has no gradient.
                units = torch._addmm_activation(matrix[-1], units, weights)
        return (units * last[:-1, 0]).sum(1) + last[-1]

    def descend(self, loss: torch.Tensor, rate: Any) -> None:
        gradients: Any = torch.autograd.grad(loss, self._layers)
        layers: Any = [layer.detach() for layer in self._layers]
        for layer, gradient, optimiser in zip(layers, gradients, self._optimisers, strict=True):
            gradient.nan_to_num_(0, 0, 0)  # Half precision can overflow on a rare batch.
            optimiser.note_spread(gradient)
            optimiser.descend(layer, gradient, slice(None), rate, _WEIGHT_DECAY)

    def turn_axes(self) -> None:
        for optimiser in self._optimisers:
            optimiser.turn_axes()

    def network(self) -> Network:
        """Rounded to the half precision in which it has learned and played."""
        return Network(*(matrix.detach().half().cpu().numpy() for matrix in self._matrices()))
