"""Small operations that the CPU does in an instruction or two, but Numba has no words for.

They run in compiled code only. A *field* is a one-dimensional array field of a record: its length is part of
its type, so a whole field is read or written as one vector. A set of up to 63 things is the bits of an int64.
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


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The smallest member of a set, or 64 if it is empty."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@primitive
def count_bits(_: Any, bits: Any) -> Any:
    """The size of a set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@primitive
def pick(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false` for integers, with no branch for the CPU to guess wrong."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


def _emit_counts(context: Any, builder: Any, signature: Any, args: Any) -> None:
    field = signature.args[0]
    length = field.shape[0]
    add = builder.fadd if isinstance(field.dtype, types.Float) else builder.add
    # Whole vectors only: the last one overlaps the one before, which is cheaper than a ragged end.
    lanes = min(1 << length.bit_length() - 1, 512 // field.dtype.bitwidth)
    for start in sorted({*range(0, length - lanes, lanes), length - lanes}):
        target = vector_at(context, builder, field, args[0], lanes, INT64(start))
        counts, ones = target.type.pointee(None), target.type.pointee([1] * lanes)
        for members in args[1:]:
            bits = builder.trunc(builder.lshr(members, INT64(start)), ir.IntType(lanes))
            flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))
            counts = builder.select(flags, add(counts, ones), counts)
        builder.store(counts, target, align=1)


@primitive
def write_bits(_: Any, field: Any, bits: Any) -> Any:
    """`field[i] = bits >> i & 1` for every i."""
    return types.void(field, types.int64), _emit_counts


@primitive
def write_counts(_: Any, field: Any, one: Any, other: Any) -> Any:
    """`field[i]` = how many of the two sets hold i."""
    return types.void(field, types.int64, types.int64), _emit_counts


@primitive
def read_bits(_: Any, field: Any) -> Any:
    """The set of places where an integer field is not zero."""
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(vector_at(context, builder, field, args[0], length), align=1)
        flags = builder.icmp_unsigned("!=", values, values.type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(length)), INT64)

    return types.int64(field), emit


@primitive
def find(_: Any, field: Any, value: Any) -> Any:
    """The set of places where an integer field equals `value`."""
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(vector_at(context, builder, field, args[0], length), align=1)
        flags = builder.icmp_unsigned("==", values, splat(builder, args[1], length))
        return builder.zext(builder.bitcast(flags, ir.IntType(length)), INT64)

    return types.int64(field, field.dtype), emit


@primitive
def write_scaled(_: Any, field: Any, source: Any, unit: Any) -> Any:
    """`field[:] = source / unit`, from signed integers to float32. `source` is at least as long."""
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = vector_at(context, builder, field, args[0], length)
        values = builder.load(vector_at(context, builder, source, args[1], length), align=1)
        scaled = builder.fdiv(builder.sitofp(values, target.type.pointee), splat(builder, args[2], length))
        builder.store(scaled, target, align=1)

    return types.void(field, source, types.float32), emit


@primitive
def assign(_: Any, field: Any, source: Any) -> Any:
    """`field[:] = source`, where `source` is an integer, or an array of the same type and at least as long."""
    length = field.shape[0]
    from_array = isinstance(source, types.Array)
    if from_array and source.dtype != field.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if from_array:
            values = builder.load(vector_at(context, builder, source, args[1], length), align=1)
        else:
            values = splat(builder, args[1], length)
        builder.store(values, vector_at(context, builder, field, args[0], length), align=1)

    return types.void(field, source if from_array else field.dtype), emit


@primitive
def remove_at(_: Any, field: Any, place: Any) -> Any:
    """Take one element out of an integer field. Those behind it close up, and a zero comes in at the end."""
    length = field.shape[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = vector_at(context, builder, field, args[0], length)
        values = builder.load(target, align=1)
        behind = ir.Constant(ir.VectorType(ir.IntType(32), length), list(range(1, length + 1)))
        shifted = builder.shuffle_vector(values, values.type(None), behind)
        stays = builder.icmp_signed("<", values.type(list(range(length))), splat(builder, args[1], length))
        builder.store(builder.select(stays, values, shifted), target, align=1)

    return types.void(field, field.dtype), emit


def _copy_bytes(builder: Any, target: Any, source: Any, size: int) -> None:
    cgutils.raw_memcpy(builder, target, source, INT64(size), 1)


@primitive
def copy_record(_: Any, target: Any, source: Any) -> Any:
    """Overwrite one record with another. Numba's own assignment moves a byte at a time."""
    if target != source:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _copy_bytes(builder, args[0], args[1], source.size)

    return types.void(target, source), emit


@primitive
def scratch_copy(_: Any, record: Any) -> Any:
    """A copy of a record on the stack. It lasts until the calling function returns or runs this line again."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, args[0].type.pointee)
        copy.align = 16
        _copy_bytes(builder, copy, args[0], record.size)
        return copy

    return record(record), emit


@primitive
def as_record(_: Any, array: Any, row: Any, dtype: Any) -> Any:
    """One row of a contiguous array, seen as a record of `dtype`, which is a row long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.gep(builder.bitcast(data, context.get_value_type(dtype.dtype)), [args[1]])

    return dtype.dtype(array, types.uint64, dtype), emit


@primitive
def claim(_: Any, counter: Any, count: Any) -> Any:
    """Add to the first int64 of a field and return what it was, as one step that no other thread can split.

    It also waits for the thread's streamed records to land.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, args[1], "seq_cst")

    return types.int64(counter, types.int64), emit


@primitive
def prefetch(_: Any, record: Any) -> Any:
    """Start bringing a record into the cache, to be written. It is a hint, and never faults."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start, number = builder.bitcast(args[0], cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [start.type, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, record.size, CACHE_LINE):
            builder.call(hint, [builder.gep(start, [INT64(offset)]), number(1), number(3), number(1)])

    return types.void(record), emit


@primitive
def stream(_: Any, target: Any, source: Any) -> Any:
    """Copy a record that is whole cache lines straight to memory, which spares reading what it replaces."""
    line = ir.VectorType(INT64, CACHE_LINE // 8).as_pointer()

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for number in range(source.size // CACHE_LINE):
            to, of = (builder.gep(builder.bitcast(record, line), [INT64(number)]) for record in args)
            written = builder.store(builder.load(of, align=CACHE_LINE), to, align=CACHE_LINE)
            written.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(target, source), emit


@primitive
def write_numbers(_: Any, record: Any, numbers: Any, units: Any) -> Any:
    """Set a record's first fields, which are float32, to a tuple of int16, each divided by its unit.

    Numbers that lie side by side in memory are loaded as one vector.
    """
    count = len(numbers)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        floats = ir.VectorType(ir.FloatType(), count)
        values, divisors = ir.VectorType(ir.IntType(16), count)(None), floats(None)
        for place in range(count):
            value = context.cast(builder, builder.extract_value(args[1], place), numbers[place], types.int16)
            unit = context.cast(builder, builder.extract_value(args[2], place), units[place], types.float32)
            values = builder.insert_element(values, value, INT64(place))
            divisors = builder.insert_element(divisors, unit, INT64(place))
        scaled = builder.fdiv(builder.sitofp(values, floats), divisors)
        builder.store(scaled, builder.bitcast(args[0], floats.as_pointer()), align=4)

    return types.void(record, numbers, units), emit
