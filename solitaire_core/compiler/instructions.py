"""The LLVM instructions behind `solitaire_core.intrinsics`, which says what each does.

The length of a record's array field is part of its type, so a whole field is read or written as one vector.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.types import int64, void
from numba.extending import intrinsic

from solitaire_core.types import Function

INT64 = ir.IntType(64)
CACHE_LINE = 64


def primitive(signature: Function) -> Callable[[Function], Function]:
    """Declare an intrinsic. `signature` takes Numba's typing context and the types of the arguments.

    The function takes an IR builder and their values. An array comes as a pointer to its data.
    """

    def declare(emit: Function) -> Any:
        def generate(context: Any, builder: Any, typed: Any, args: Any) -> Any:
            values = (_unpacked(context, builder, *each) for each in zip(typed.args, args, strict=True))
            return emit(builder, *values)

        @wraps(signature)
        def typer(*kinds: Any) -> Any:
            typed = signature(*kinds)
            return typed and (typed, generate)

        return intrinsic(prefer_literal=True)(typer)

    return declare


def _unpacked(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Array):
        return value
    data = context.make_array(kind)(context, builder, value).data
    is_field = isinstance(kind, types.NestedArray)
    return vector_at(builder, data, INT64(0), data.type.pointee, kind.shape[0]) if is_field else data


def vector_at(builder: Any, data: Any, start: Any, element: Any, length: int) -> Any:
    """A pointer to `length` elements of an array, as one vector."""
    first = builder.gep(builder.bitcast(data, element.as_pointer()), [start])
    return builder.bitcast(first, ir.VectorType(element, length).as_pointer())


def lanes(numbers: Iterable[int]) -> Any:
    """A constant that says which elements a shuffle takes."""
    return ir.Constant(ir.VectorType(cgutils.int32_t, len(places := list(numbers))), places)


def splat(builder: Any, value: Any, length: int) -> Any:
    """A vector of `length` copies of `value`."""
    empty = ir.Constant(ir.VectorType(value.type, length), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, INT64(0)), empty, lanes([0] * length))


def _as_set(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), INT64)


@primitive(lambda _, bits: int64(int64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.false_bit)


@primitive(lambda _, bits: int64(int64))
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


def _emit_counts(builder: Any, field: Any, *sets: Any) -> None:
    length = field.type.pointee.count
    element = field.type.pointee.element
    add = builder.add if isinstance(element, ir.IntType) else builder.fadd
    # Whole vectors only: the last one overlaps the one before, which is cheaper than a ragged end.
    width = min(1 << length.bit_length() - 1, 512 // getattr(element, "width", 32))
    for start in sorted({*range(0, length - width, width), length - width}):
        target = vector_at(builder, field, INT64(start), element, width)
        counts = target.type.pointee(None)
        for members in sets:
            bits = builder.trunc(builder.lshr(members, INT64(start)), ir.IntType(width))
            flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), width))
            counts = builder.select(flags, add(counts, counts.type([1] * width)), counts)
        builder.store(counts, target, align=1)


write_bits = primitive(lambda _, field, bits: void(field, int64))(_emit_counts)
write_counts = primitive(lambda _, field, one, other: void(field, int64, int64))(_emit_counts)


@primitive(lambda _, field: int64(field))
def read_bits(builder: Any, field: Any) -> Any:
    values = builder.load(field, align=1)
    return _as_set(builder, builder.icmp_unsigned("!=", values, values.type(None)))


@primitive(lambda _, field, value: int64(field, field.dtype))
def find(builder: Any, field: Any, value: Any) -> Any:
    values = builder.load(field, align=1)
    return _as_set(builder, builder.icmp_unsigned("==", values, splat(builder, value, values.type.count)))


@primitive(lambda _, field, source, unit: void(field, source, types.float32))
def write_scaled(builder: Any, field: Any, source: Any, unit: Any) -> None:
    floats = field.type.pointee
    numbers = source.type.pointee.element if isinstance(source.type.pointee, ir.VectorType) else source.type.pointee
    values = builder.load(vector_at(builder, source, INT64(0), numbers, floats.count), align=1)
    builder.store(builder.fdiv(builder.sitofp(values, floats), splat(builder, unit, floats.count)), field, align=1)


@primitive(lambda _, field, place: void(field, field.dtype))
def remove_at(builder: Any, field: Any, place: Any) -> None:
    values = builder.load(field, align=1)
    length = values.type.count
    shifted = builder.shuffle_vector(values, values.type(None), lanes(range(1, length + 1)))
    stays = builder.icmp_signed("<", values.type(list(range(length))), splat(builder, place, length))
    builder.store(builder.select(stays, values, shifted), field, align=1)


def _emit_copy(builder: Any, target: Any, source: Any) -> None:
    cgutils.raw_memcpy(builder, target, source, INT64(source.type.pointee.count), 1)


copy_record = primitive(lambda _, target, source: void(target, source) if target == source else None)(_emit_copy)


@primitive(lambda _, record: record(record))
def scratch_copy(builder: Any, record: Any) -> Any:
    copy = cgutils.alloca_once(builder, record.type.pointee)
    copy.align = 16
    _emit_copy(builder, copy, record)
    return copy


@primitive(lambda _, record: void(record))
def prefetch(builder: Any, record: Any) -> None:
    start = builder.bitcast(record, cgutils.voidptr_t)
    flag = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [start.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch", [start.type], kind)
    for offset in range(0, record.type.pointee.count, CACHE_LINE):
        builder.call(function, [builder.gep(start, [INT64(offset)]), flag(1), flag(3), flag(1)])


def _as_record(_: Any, array: Any, row: Any, dtype: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = _unpacked(context, builder, array, args[0])
        return builder.gep(builder.bitcast(data, context.get_value_type(dtype.dtype)), [args[1]])

    return dtype.dtype(array, types.uint64, dtype), emit


def _emit_ctrl_c(context: Any, builder: Any, *_: Any) -> None:
    python = context.get_python_api(builder)
    check = cgutils.get_or_insert_function(builder.module, ir.FunctionType(cgutils.int32_t, []), "PyErr_CheckSignals")
    gil = python.gil_ensure()
    raised = builder.call(check, [])
    python.gil_release(gil)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, raised)):
        context.call_conv.return_exc(builder)


as_record = intrinsic(_as_record)
heed_ctrl_c = intrinsic(lambda _: (void(), _emit_ctrl_c))
