"""64 floats as one value that stays in vector registers, for the network's inner loops."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from solitaire_core.compiler.instructions import INT64, lanes, primitive, splat, vector_at

WIDTH = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Float32x64")


register_model(_VectorType)(lambda manager, vector_type: models.PrimitiveModel(manager, vector_type, _VECTOR))
_FLOATS = _VectorType()


@primitive(lambda _, row, start: _FLOATS(row, types.int64))
def load(builder: Any, row: Any, start: Any) -> Any:
    """`row[start : start + 64]`"""
    return builder.load(vector_at(builder, row, start, _VECTOR.element, WIDTH), align=4)


@primitive(lambda _, row, start, vector: types.void(row, types.int64, _FLOATS))
def store(builder: Any, row: Any, start: Any, vector: Any) -> None:
    """`row[start : start + 64] = vector`"""
    builder.store(vector, vector_at(builder, row, start, _VECTOR.element, WIDTH), align=4)


@primitive(lambda _, total, scale, vector: _FLOATS(_FLOATS, types.float32, _FLOATS))
def add_scaled(builder: Any, total: Any, scale: Any, vector: Any) -> Any:
    """`total + scale * vector`"""
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    multiply_add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
    return builder.call(multiply_add, [splat(builder, scale, WIDTH), vector, total])


@primitive(lambda _, left, right: types.float32(_FLOATS, _FLOATS))
def dot(builder: Any, left: Any, right: Any) -> Any:
    """The dot product, always summed in the same order."""
    sums = builder.fmul(left, right)
    while half := sums.type.count // 2:
        halves = (builder.shuffle_vector(sums, sums, lanes(range(start, start + half))) for start in (0, half))
        sums = builder.fadd(*halves)
    return builder.extract_element(sums, INT64(0))


@primitive(lambda _, vector: _FLOATS(_FLOATS))
def rectify(builder: Any, vector: Any) -> Any:
    """`max(vector, 0)`"""
    return builder.select(builder.fcmp_ordered(">", vector, _VECTOR(None)), vector, _VECTOR(None))


@primitive(lambda _, vector: types.int64(_FLOATS))
def positive(builder: Any, vector: Any) -> Any:
    """The set of places above zero."""
    return builder.bitcast(builder.fcmp_ordered(">", vector, _VECTOR(None)), INT64)
