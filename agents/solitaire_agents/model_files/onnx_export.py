"""A PyTorch module as an `.onnx` file."""

import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents.model_files.onnx import FORMAT, VERSION
from solitaire_agents.model_files.onnx_limits import MAX_BYTES, messages_in
from solitaire_agents.policies.networks import TorchNetwork, call_module, map_memory, memory_parts
from solitaire_agents.policies.preprocessing import Normalize, Preprocessing, first_frames
from solitaire_agents.users_code.digests import digest_of_value
from solitaire_core import InputError
from solitaire_core.errors import require_extra
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant

_EXAMPLE_ROWS = 5


class Normalizer(nn.Module):
    def __init__(self, step: Normalize) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(step.mean, dtype=torch.float32))
        self.scale = nn.Buffer(torch.tensor(step.scale, dtype=torch.float32))
        self.clip = step.clip

    def forward(self, observations: Tensor) -> Tensor:
        scaled = (observations - self.mean) / self.scale
        return scaled if self.clip is None else scaled.clamp(-self.clip, self.clip)


class _Graph(nn.Module):
    """The module behind its preprocessing, with the file's inputs and outputs.

    The file's memory is one matrix that starts at zero. Here it holds any stacked frames, and then the module's own
    memory, which may be several tensors with any start.
    """

    def __init__(self, module: Any, preprocessing: Preprocessing, observation_size: int) -> None:
        super().__init__()
        self.module = module
        self.steps = nn.ModuleList(
            Normalizer(step) if isinstance(step, Normalize) else nn.Identity() for step in preprocessing
        )
        frames = [torch.tensor(each) for each in first_frames(preprocessing, 1, observation_size)]
        own = [TorchNetwork(module).initial_memory(1)] if hasattr(module, "initial_memory") else []
        self.layout = map_memory(torch.zeros_like, (frames, own))
        self.has_memory = bool(frames or own)
        if self.has_memory:
            self.start = nn.Buffer(_flatten((frames, own)))

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor | None = None) -> Any:
        frames, own = ([], []) if memory is None else self._unflatten(memory + self.start)
        kept: list[Tensor] = []
        for step in self.steps:
            if isinstance(step, Normalizer):
                observations = step(observations)
            else:
                size = observations.shape[1]
                observations = torch.cat([frames[len(kept)], observations], 1)
                kept.append(observations[:, size:])
        scores, *own = call_module(self.module, observations, masks, own)
        if memory is None:
            return scores.float()
        return scores.float(), _flatten((kept, own)) - self.start

    def _unflatten(self, memory: Tensor) -> Any:
        sizes = [part.numel() for part in memory_parts(self.layout)]
        columns = iter(torch.split(memory, sizes, 1))

        def shaped_like(part: Tensor) -> Tensor:
            shaped = next(columns).reshape(-1, *part.shape[1:]).to(part.dtype)
            return shaped.clone(memory_format=torch.contiguous_format)  # nn.LSTM takes no strided state.

        return map_memory(shaped_like, self.layout)


def _flatten(memory: Any) -> Tensor:
    return torch.cat([part.reshape(part.shape[0], -1).float() for part in memory_parts(memory)], 1)


class Exporter:
    """Tracing takes seconds. So a module that differs from the last in its weights alone reuses that one's graph."""

    def __init__(self) -> None:
        self._structure: str | None = None
        self._traced = b""

    def export(self, module: Any, variant: Variant, preprocessing: Preprocessing) -> bytes:
        """`module` is a copy on the CPU. Any error is a reason why it does not export."""
        require_extra("train", "Saving a module as ONNX", "onnx", "onnxruntime", "onnxscript")
        import onnx
        import onnxscript.optimizer

        graph = _Graph(module, preprocessing, variant.game.layout.size).eval()
        weights = graph.state_dict(keep_vars=True)
        shapes = {name: (tuple(each.shape), str(each.dtype)) for name, each in weights.items()}
        structure = digest_of_value((graph, shapes), leaving_out=weights.values())
        with _quietly():
            if structure != self._structure:
                self._traced = _trace(graph, variant).SerializeToString()
                self._structure = structure
            model = onnx.load_model_from_string(self._traced)
            for tensor in model.graph.initializer:
                if tensor.name in weights:
                    tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].detach().numpy(), tensor.name))
            model = onnxscript.optimizer.optimize(model)
        return _finished(model, variant)


def _trace(graph: _Graph, variant: Variant) -> Any:
    observations, masks = deal_states(variant, range(_EXAMPLE_ROWS)).observe()
    inputs = {"observations": torch.tensor(observations), "masks": torch.tensor(masks)}
    outputs = ["scores"]
    if graph.has_memory:
        inputs["memory"] = torch.zeros(_EXAMPLE_ROWS, graph.start.shape[1])
        outputs.append("new_memory")
    batch = torch.export.Dim("batch")
    with _without_argument_checks():
        program: Any = torch.onnx.export(
            graph,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=[{0: batch}] * len(inputs),
            dynamo=True,
            optimize=False,  # The weights must keep their names, to be replaced.
        )
    return program.model_proto


def _finished(model: Any, variant: Variant) -> bytes:
    for each in messages_in(model):  # They hold stack traces, with the paths of the machine that trained it.
        for name in {"doc_string", "metadata_props"} & set(each.DESCRIPTOR.fields_by_name):
            each.ClearField(name)
    about = {"format": FORMAT, "version": VERSION, "observation": variant.observation, **variant.stored()}
    about["options"] = json.dumps(about["options"])
    for key, value in about.items():
        model.metadata_props.add(key=key, value=str(value))
    content: bytes = model.SerializeToString()
    if len(content) > MAX_BYTES:
        raise InputError(f"it would pass the limit of {MAX_BYTES >> 20} MiB")
    return content


@contextmanager
def _quietly() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


@contextmanager
def _without_argument_checks() -> Iterator[None]:
    """Those of `torch.distributions` branch on the data, which a graph cannot."""
    distribution = torch.distributions.Distribution
    checks = distribution._validate_args  # noqa: SLF001 (it has no getter)
    distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        distribution.set_default_validate_args(checks)
