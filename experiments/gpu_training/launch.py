"""Runs a rule once for each row of some tensors: on the GPU if they are there, and else in a compiled loop.

Rules allocate nothing and call no library, so the LLVM that Numba makes of them compiles for a GPU as it stands.
The GPU thus plays by the very rules and features that the environments and agents use.
"""

import re
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
import numpy as np
import torch

from solitaire_core.jit import Array, kernel

_TRIPLE, _ARCHITECTURE, _THREADS_A_BLOCK = "nvptx64-nvidia-cuda", "sm_80", 128

# A Numba function takes two places for its result and its error, then its own arguments.
_ENTRY = """
define ptx_kernel void @entry(i64 %rows, {parameters}) {{
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %block, {threads}
  %place = add i32 %first, %thread
  %row = zext i32 %place to i64
  %unused = alloca ptr
  %inside = icmp ult i64 %row, %rows
  br i1 %inside, label %run, label %done
run:
  call i32 @"{function}"(ptr %unused, ptr %unused, i64 %row, {parameters})
  br label %done
done:
  ret void
}}
"""
# The GPU's own memcpy moves a record a byte at a time.
_COPY_RECORD = """
define internal void @copy_record(ptr %to, ptr %from, i64 %size, i1 %volatile) alwaysinline {{
  %record = load <{words} x i64>, ptr %from, align 8
  store <{words} x i64> %record, ptr %to, align 8
  ret void
}}
"""


class Records(NamedTuple):
    """A tensor of bytes, whose last axis is one record."""

    data: torch.Tensor
    dtype: np.dtype[Any]

    @classmethod
    def zeros(cls, dtype: np.dtype[Any], *shape: int) -> "Records":
        return cls(torch.zeros(*shape, dtype.itemsize, dtype=torch.uint8), dtype)

    def take(self, *index: Any) -> "Records":
        return Records(self.data.view(torch.int64)[index].view(torch.uint8), self.dtype)


def on_host(tensor: torch.Tensor | Records) -> Array:
    return on_host(tensor.data).view(tensor.dtype)[..., 0] if isinstance(tensor, Records) else tensor.cpu().numpy()


def launch(function: Callable[..., None], states: Records, *others: torch.Tensor | Records) -> None:
    """Call `function(row, states, *others)` for each row of `states`, in any order. All must be contiguous."""
    rows = len(states.data)
    if not states.data.is_cuda:
        _loop(function)(rows, tuple(map(on_host, (states, *others))))
    elif rows:
        kinds, words = zip(*map(_as_argument, (states, *others)), strict=True)
        entry = _loaded(function, kinds, states.dtype.itemsize)
        entry((-(-rows // _THREADS_A_BLOCK),), (_THREADS_A_BLOCK,), tuple(map(np.int64, chain([rows], *words))))


def _as_argument(tensor: torch.Tensor | Records) -> tuple[Any, list[int]]:
    """An array's type in Numba, and the words that Numba passes for it."""
    data, shape = tensor.data, tensor.data.shape[:-1] if isinstance(tensor, Records) else tensor.shape
    dtype = tensor.dtype if isinstance(tensor, Records) else np.dtype(str(tensor.dtype).removeprefix("torch."))
    strides = [data.stride(axis) * data.itemsize for axis in range(len(shape))]
    kind = numba.types.Array(numba.from_dtype(dtype), len(shape), "C")
    return kind, [0, 0, shape.numel(), dtype.itemsize, data.data_ptr(), *shape, *strides]


@cache
def _loop(function: Callable[..., None]) -> Callable[..., None]:
    def loop(rows: int, arrays: tuple[Array, ...]) -> None:
        for row in range(rows):
            function(row, *arrays)

    return kernel(loop)


def assemble(function: Callable[..., None], kinds: tuple[Any, ...], record_size: int) -> str:
    """The PTX of a kernel named `entry`."""
    compiled = numba.njit(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True)(function)
    compiled.compile((numba.int64, *kinds))
    (result,) = compiled.overloads.values()
    name, text = result.fndesc.mangled_name, result.library.get_llvm_str()
    arguments = list(llvm.parse_assembly(text).get_function(name).arguments)[3:]
    parameters = ", ".join(f"{argument.type} %p{place}" for place, argument in enumerate(arguments))
    text = re.sub(r"^target .*", "", text, flags=re.MULTILINE)
    text = re.sub(rf"@llvm\.mem(?:cpy|move)\.p0\.p0\.i64(?=\(.*, i64 {record_size},)", "@copy_record", text)
    text += _ENTRY.format(parameters=parameters, function=name, threads=_THREADS_A_BLOCK)
    module = llvm.parse_assembly(text + _COPY_RECORD.format(words=record_size // 8))

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=_ARCHITECTURE, opt=3)
    module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != "entry":
            value.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return str(machine.emit_assembly(module))


@cache
def _loaded(function: Callable[..., None], kinds: tuple[Any, ...], record_size: int) -> Any:
    import cupy

    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(assemble(function, kinds, record_size))
        file.flush()
        return cupy.RawModule(path=file.name).get_function("entry")
