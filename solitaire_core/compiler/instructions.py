"""The LLVM instructions behind `solitaire_core.intrinsics`, which says what each does.

The length of a record's array field is part of its type, so a whole field is read or written as one vector.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT64 = ir.IntType(64)
CACHE_LINE = 64


def primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an intrinsic. `typer` returns its signature and the function that emits its code."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typer))


def vector_at(context: Any, builder: Any, array_type: Any, array: Any, length: int, start: Any = None) -> Any:
    """A pointer to `length` elements of a contiguous array, as one vector."""
    data = context.make_array(array_type)(context, builder, array).data
    if start is not None:
        data = builder.gep(data, [start])
    return builder.bitcast(data, ir.VectorType(context.get_data_type(array_type.dtype), length).as_pointer())


def splat(builder: Any, value: Any, length: int) -> Any:
    """A vector of `length` copies of `value`."""
    empty = ir.Constant(ir.VectorType(value.type, length), ir.Undefined)
    first = builder.insert_element(empty, value, INT64(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), length), None))


def lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def count_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


def _emit_counts(context: Any, builder: Any, signature: Any, args: Any) -> None:
    field = signature.args[0]
    length = field.shape[0]
    add = builder.fadd if isinstance(field.dtype, types.Float) else builder.add
    # Whole vectors only: the last one overlaps the one before, which is cheaper than a ragged end.
    width = min(1 << length.bit_length() - 1, 512 // field.dtype.bitwidth)
    for start in sorted({*range(0, length - width, width), length - width}):
        target = vector_at(context, builder, field, args[0], width, INT64(start))
        counts, ones = target.type.pointee(None), target.type.pointee([1] * width)
        for members in args[1:]:
            bits = builder.trunc(builder.lshr(members, INT64(start)), ir.IntType(width))
            flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), width))
            counts = builder.select(flags, add(counts, ones), counts)
        builder.store(counts, target, align=1)


def write_bits(_: Any, field: Any, bits: Any) -> Any:
    return types.void(field, types.int64), _emit_counts


def write_counts(_: Any, field: Any, one: Any, other: Any) -> Any:
    return types.void(field, types.int64, types.int64), _emit_counts


def read_bits(_: Any, field: Any) -> Any:
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(vector_at(context, builder, field, args[0], length), align=1)
        flags = builder.icmp_unsigned("!=", values, values.type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(length)), INT64)

    return types.int64(field), emit


def find(_: Any, field: Any, value: Any) -> Any:
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(vector_at(context, builder, field, args[0], length), align=1)
        flags = builder.icmp_unsigned("==", values, splat(builder, args[1], length))
        return builder.zext(builder.bitcast(flags, ir.IntType(length)), INT64)

    return types.int64(field, field.dtype), emit


def write_scaled(_: Any, field: Any, source: Any, unit: Any) -> Any:
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = vector_at(context, builder, field, args[0], length)
        values = builder.load(vector_at(context, builder, source, args[1], length), align=1)
        scaled = builder.fdiv(builder.sitofp(values, target.type.pointee), splat(builder, args[2], length))
        builder.store(scaled, target, align=1)

    return types.void(field, source, types.float32), emit


def remove_at(_: Any, field: Any, place: Any) -> Any:
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = vector_at(context, builder, field, args[0], length)
        values = builder.load(target, align=1)
        behind = ir.Constant(ir.VectorType(ir.IntType(32), length), list(range(1, length + 1)))
        shifted = builder.shuffle_vector(values, values.type(None), behind)
        stays = builder.icmp_signed("<", values.type(list(range(length))), splat(builder, args[1], length))
        builder.store(builder.select(stays, values, shifted), target, align=1)

    return types.void(field, field.dtype), emit


def copy_record(_: Any, target: Any, source: Any) -> Any:
    if target != source:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], INT64(source.size), 1)

    return types.void(target, source), emit


def scratch_copy(_: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, args[0].type.pointee)
        copy.align = 16
        cgutils.raw_memcpy(builder, copy, args[0], INT64(record.size), 1)
        return copy

    return record(record), emit


def as_record(_: Any, array: Any, row: Any, dtype: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.gep(builder.bitcast(data, context.get_value_type(dtype.dtype)), [args[1]])

    return dtype.dtype(array, types.uint64, dtype), emit


def heed_ctrl_c(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        python = context.get_python_api(builder)
        check = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.IntType(32), []), "PyErr_CheckSignals"
        )
        gil = python.gil_ensure()
        raised = builder.call(check, [])
        python.gil_release(gil)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, raised)):
            context.call_conv.return_exc(builder)

    return types.void(), emit


def prefetch(_: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start, flag = builder.bitcast(args[0], cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [start.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [start.type], kind)
        for offset in range(0, record.size, CACHE_LINE):
            builder.call(function, [builder.gep(start, [INT64(offset)]), flag(1), flag(3), flag(1)])

    return types.void(record), emit
