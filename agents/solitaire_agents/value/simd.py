"""64 floats as one value that stays in vector registers, for the network's inner loops."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from solitaire_core.compiler.instructions import INT64, primitive, splat, vector_at

WIDTH = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Float32x64")


register_model(_VectorType)(lambda manager, vector_type: models.PrimitiveModel(manager, vector_type, _VECTOR))
_FLOATS = _VectorType()


@primitive
def load(_: Any, row: Any, start: Any) -> Any:
    """`row[start : start + 64]`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(vector_at(context, builder, row, args[0], WIDTH, args[1]), align=4)

    return _FLOATS(row, types.int64), emit


@primitive
def store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    """`row[start : start + 64] = vector`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], vector_at(context, builder, row, args[0], WIDTH, args[1]), align=4)

    return types.void(row, types.int64, _FLOATS), emit


@primitive
def add_scaled(_: Any, total: Any, scale: Any, vector: Any) -> Any:
    """`total + scale * vector`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
        return builder.call(multiply_add, [splat(builder, args[1], WIDTH), args[2], args[0]])

    return _FLOATS(_FLOATS, types.float32, _FLOATS), emit


@primitive
def dot(_: Any, left: Any, right: Any) -> Any:
    """The dot product, always summed in the same order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = builder.fmul(*args)
        while (half := sums.type.count // 2) >= 1:
            places = ir.VectorType(ir.IntType(32), half)
            parts = [places(list(range(start, start + half))) for start in (0, half)]
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, part) for part in parts))
        return builder.extract_element(sums, INT64(0))

    return types.float32(_FLOATS, _FLOATS), emit


@primitive
def rectify(_: Any, vector: Any) -> Any:
    """`max(vector, 0)`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], _VECTOR(None)), args[0], _VECTOR(None))

    return _FLOATS(_FLOATS), emit


@primitive
def positive(_: Any, vector: Any) -> Any:
    """The set of places above zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">", args[0], _VECTOR(None)), INT64)

    return types.int64(_FLOATS), emit
