"""A PyTorch module as an `.onnx` file, checked against the module itself."""

import io
import json
import logging
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.loading.networks import TorchNetwork, map_memory, memory_parts
from solitaire_agents.loading.onnx_files import FORMAT, MAX_BYTES, VERSION, OnnxNetwork, messages_in
from solitaire_core import ActionSampler, InputError
from solitaire_core.errors import require_extra
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant

_CHECKED_MOVES = 6


class _FlatMemory(nn.Module):
    """The file's memory is one matrix that starts at zero. A module's may be several tensors with any start."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module
        self.first = TorchNetwork(module).initial_memory(1)
        self.start = _flatten(self.first)

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        sizes = [part.numel() for part in memory_parts(self.first)]
        columns = iter(torch.split(memory + self.start, sizes, 1))
        nested = map_memory(lambda part: next(columns).reshape(-1, *part.shape[1:]).to(part.dtype), self.first)
        scores, nested = self.module(observations, masks, nested)
        return scores, _flatten(nested) - self.start


def _flatten(memory: Any) -> Tensor:
    return torch.cat([part.reshape(part.shape[0], -1).float() for part in memory_parts(memory)], 1)


def export_onnx(module: Any, variant: Variant) -> bytes:
    """`module` is on the CPU. Any error is a reason why it does not export."""
    require_extra("train", "Saving a module as ONNX", "onnx", "onnxruntime", "onnxscript")
    inputs = dict(
        zip(("observations", "masks"), map(torch.tensor, deal_states(variant, range(5)).observe()), strict=True)
    )
    exported = _FlatMemory(module) if hasattr(module, "initial_memory") else module
    if exported is not module:
        inputs["memory"] = torch.zeros(5, exported.start.shape[1])
    model = _traced(exported.eval(), inputs)
    for each in messages_in(model):  # They hold stack traces, with the paths of the machine that trained it.
        for name in {"doc_string", "metadata_props"} & set(each.DESCRIPTOR.fields_by_name):
            each.ClearField(name)
    about = {"format": FORMAT, "version": VERSION, "observation": variant.observation, **variant.stored()}
    for key, value in (about | {"options": json.dumps(about["options"])}).items():
        model.metadata_props.add(key=key, value=str(value))
    content: bytes = model.SerializeToString()
    if len(content) > MAX_BYTES:
        raise InputError(f"it would pass the limit of {MAX_BYTES >> 20} MiB")
    _check_alike(TorchNetwork(module), OnnxNetwork(content), variant)
    return content


def _traced(module: nn.Module, inputs: dict[str, Tensor]) -> Any:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            batch = torch.export.Dim("batch")
            program: Any = torch.onnx.export(
                module,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["scores", "new_memory"][: len(inputs) - 1],
                dynamic_shapes=[{0: batch}] * len(inputs),
                dynamo=True,
            )
    finally:
        logging.disable(level)
    return program.model_proto


def _check_alike(original: TorchNetwork, exported: OnnxNetwork, variant: Variant) -> None:
    for count in (1, 33):
        games = deal_states(variant, range(count))
        memories = [
            [each.initial_memory(count)] if "memory" in exported.inputs else [] for each in (original, exported)
        ]
        for move in range(_CHECKED_MOVES):
            observations, masks = games.observe()
            wanted, *memories[0] = original(observations, masks, *memories[0])
            found, *memories[1] = exported(observations, masks, *memories[1])
            if not np.allclose(found[masks], wanted[masks], rtol=1e-3, atol=1e-3, equal_nan=True):
                raise InputError("the exported graph gives other scores than the module")
            games.step(ActionSampler(move)(masks))
