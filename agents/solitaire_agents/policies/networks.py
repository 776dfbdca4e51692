"""A network that scores the actions, as a policy that plays the best legal one."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from solitaire_agents.users_code.signatures import has_act, is_instance, is_module, parameters_of
from solitaire_core.errors import InputError
from solitaire_core.types import Array


def map_memory(change: Any, memory: Any, *others: Any) -> Any:
    """Apply `change` to an array or a tensor, or to each in a tuple, list or dict, with its like in `others`."""
    if isinstance(memory, dict):
        return {key: map_memory(change, memory[key], *(other[key] for other in others)) for key in memory}
    if isinstance(memory, tuple | list):
        parts = [map_memory(change, *alike) for alike in zip(memory, *others, strict=True)]
        return getattr(memory, "_make", type(memory))(parts)
    return None if memory is None else change(memory, *others)


def memory_parts(memory: Any) -> list[Any]:
    parts: list[Any] = []
    map_memory(parts.append, memory)
    return parts


def is_scoring_module(policy: Any) -> bool:
    return is_module(policy) and not has_act(unwrapped(policy))


def unwrapped(module: Any) -> Any:
    """Without `torch.compile` and `DataParallel`, which only make it quicker, and hide its other methods."""
    while True:
        if is_instance(module, "torch._dynamo", "OptimizedModule"):
            module = module._orig_mod  # noqa: SLF001 (it has no public name)
        elif any(
            is_instance(module, "torch.nn.parallel", name) for name in ("DataParallel", "DistributedDataParallel")
        ):
            module = module.module
        else:
            return module


def call_module(module: Any, observations: Any, masks: Any, memory: list[Any]) -> list[Any]:
    """The scores and any new memory. A module such as `nn.Sequential` takes the observations alone."""
    parameters = list(parameters_of(module).values())
    takes_masks = len(parameters) != 1 or parameters[0].kind is parameters[0].VAR_POSITIONAL
    outputs = module(observations, masks, *memory) if takes_masks else module(observations)
    scores, *new_memory = outputs if memory and isinstance(outputs, tuple | list) else [outputs]
    if not is_instance(scores, "torch", "Tensor") or len(new_memory) != len(memory):
        raise InputError("forward must return the scores alone, or with initial_memory, the scores and the memory.")
    return [scores, *new_memory]


def best_legal(scores: Array, masks: Array) -> Array:
    """A NaN among the legal scores forfeits, or broken weights would pass for a weak player."""
    if scores.shape != masks.shape:
        raise InputError(f"A network gives a score for each action, of shape {masks.shape}, not {scores.shape}.")
    best = np.where(masks, np.nan_to_num(scores), -np.inf).argmax(axis=1)
    return np.asarray(np.where((np.isnan(scores) & masks).any(axis=1), masks.argmin(axis=1), best))


@dataclass
class Greedy:
    """`network` takes observations, masks and any memory, and returns a list of the scores and any new memory."""

    network: Any

    def act(self, observations: Array, masks: Array) -> Array:
        return best_legal(self.network(observations, masks)[0], masks)


class RecurrentGreedy(Greedy):
    def initial_memory(self, count: int) -> Any:
        return self.network.initial_memory(count)

    def act_with_memory(self, observations: Array, masks: Array, memory: Any) -> tuple[Array, Any]:
        scores, memory = self.network(observations, masks, memory)
        return best_legal(scores, masks), memory


@dataclass
class TorchNetwork:
    """A PyTorch module on any device, called with NumPy arrays and in eval mode."""

    module: Any

    @property
    def _device(self) -> Any:
        return next((each.device for each in chain(self.module.parameters(), self.module.buffers())), "cpu")

    def initial_memory(self, count: int) -> Any:
        return map_memory(lambda part: part.detach().to(self._device), self.module.initial_memory(count))

    def __call__(self, observations: Array, masks: Array, *memory: Any) -> list[Any]:
        import torch

        in_training = [each for each in self.module.modules() if each.training]
        self.module.eval()
        try:
            with torch.no_grad():
                inputs = [torch.tensor(each, device=self._device) for each in (observations, masks)]
                scores, *new_memory = call_module(self.module, inputs[0], inputs[1], list(memory))
        finally:
            for each in in_training:
                each.training = True
        return [scores.float().cpu().numpy(), *new_memory]


def module_policy(module: Any) -> Greedy:
    network = TorchNetwork(unwrapped(module))
    return RecurrentGreedy(network) if hasattr(network.module, "initial_memory") else Greedy(network)
