"""An `.onnx` file as a policy. It holds no code, so it may come from anyone. docs/reference/formats.md describes it."""

import json
from typing import Any

import numpy as np

from solitaire_agents.model_files.onnx_limits import ROWS_A_CALL, check_graph, limited_session, run_limited
from solitaire_agents.policies.networks import Greedy, RecurrentGreedy
from solitaire_core.errors import InputError, quote, require_extra
from solitaire_core.registry import Variant, read_variant
from solitaire_core.types import Array

FORMAT = "solitaire-gym-onnx"
VERSION = 1
_MAX_MEMORY = 2**16  # floats a game
_TYPES = {"observations": "tensor(float)", "masks": "tensor(bool)", "memory": "tensor(float)"}


class OnnxNetwork:
    def __init__(self, content: bytes) -> None:
        require_extra("onnx", "An .onnx model", "onnx", "onnxruntime")
        import onnx

        try:
            check_graph(onnx.load_model_from_string(content))
            self._session = limited_session(content)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"it is damaged, or no ONNX model that onnxruntime can run ({error})") from error
        self._content = content
        self.metadata = self._session.get_modelmeta().custom_metadata_map
        self.inputs = {each.name: each for each in self._session.get_inputs()}
        self.outputs = ["scores", "new_memory"] if "memory" in self.inputs else ["scores"]
        self._check_interface()

    def _check_interface(self) -> None:
        if self.inputs.keys() - {"masks", "memory"} != {"observations"}:  # Exporters drop an input that is not used.
            raise InputError(
                f"its inputs must be observations, and optionally masks and memory, not {quote([*self.inputs])}"
            )
        outputs = [each.name for each in self._session.get_outputs()]
        if not set(self.outputs) <= set(outputs):
            raise InputError(f"its outputs must be {' and '.join(self.outputs)}, not {quote(outputs)}")
        for name, each in self.inputs.items():
            if each.type != _TYPES[name]:
                raise InputError(f"its input {name} must be a {_TYPES[name]}, not a {each.type}")
            if len(each.shape) < 2 or type(each.shape[0]) is int or any(type(n) is not int for n in each.shape[1:]):
                raise InputError(f"its input {name} has the shape {each.shape}. The first axis alone must be dynamic")
        if "memory" in self.inputs and np.prod(self.inputs["memory"].shape[1:], dtype=float) > _MAX_MEMORY:
            raise InputError(f"its memory has more than the limit of {_MAX_MEMORY:,} numbers a game")

    @property
    def trained_for(self) -> Variant | None:
        """A file from another exporter need not say."""
        if self.metadata.get("format") != FORMAT:
            return None
        if self.metadata.get("version") != str(VERSION):
            raise InputError(f"it has format version {quote(self.metadata.get('version'))}, not {VERSION}: upgrade")
        try:
            return read_variant({**self.metadata, "options": json.loads(self.metadata["options"])})
        except (KeyError, json.JSONDecodeError, RecursionError) as error:
            raise InputError("the rule options in its metadata are damaged") from error

    def policy_for(self, variant: Variant) -> Greedy:
        observations = np.zeros((2, variant.game.layout.size), np.float32)
        masks = np.ones((2, variant.game.num_actions), bool)
        for name, array in {"observations": observations, "masks": masks}.items():
            if name in self.inputs and self.inputs[name].shape[1:] != [array.shape[1]]:
                raise InputError(
                    f"its input {name} has the shape {self.inputs[name].shape}, and {variant.env_id} with the "
                    f"observation {variant.observation!r} gives {array.shape[1]} numbers a row"
                )
        memory = [self.initial_memory(2)] if "memory" in self.inputs else []
        for name, found, wanted in zip(self.outputs, self(observations, masks, *memory), [masks, *memory], strict=True):
            if np.shape(found) != wanted.shape:
                raise InputError(
                    f"for two games, its output {name} has the shape {np.shape(found)}, not {wanted.shape}"
                )
        return (RecurrentGreedy if memory else Greedy)(self)

    def initial_memory(self, count: int) -> Array:
        return np.zeros((count, *self.inputs["memory"].shape[1:]), np.float32)

    def __call__(self, *inputs: Array) -> list[Array]:
        named = {name: array for name, array in zip(_TYPES, inputs, strict=False) if name in self.inputs}
        parts = []
        for start in range(0, max(1, len(inputs[0])), ROWS_A_CALL):
            rows = {name: array[start : start + ROWS_A_CALL] for name, array in named.items()}
            parts.append(run_limited(self._session, self.outputs, rows))
        return parts[0] if len(parts) == 1 else [np.concatenate(output) for output in zip(*parts, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNetwork, (self._content,)
