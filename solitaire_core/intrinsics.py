"""Small operations that a CPU does in an instruction or two, but Numba has no words for.

Each is written here in plain Python, which is what it means. Compiled code gets the instructions instead.
A set of up to 63 things is the bits of an int64. A *field* is a one-dimensional array field of a record.
docs/results/speed.md gives what each is worth, measured against its plain form.
"""

from typing import Any, cast

import numpy as np

from solitaire_core.compiler import instructions
from solitaire_core.jit import PLAIN_PYTHON, Decorated
from solitaire_core.types import Array, Record


def _instruction(plain: Decorated) -> Decorated:
    return plain if PLAIN_PYTHON else cast(Decorated, getattr(instructions, plain.__name__))


@_instruction
def lowest_bit(bits: int) -> int:
    """The smallest member of a set, or 64 if it is empty."""
    place = 0
    while place < 64 and not bits >> place & 1:
        place += 1
    return place


@_instruction
def count_bits(bits: int) -> int:
    """The size of a set."""
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@_instruction
def write_bits(field: Array, bits: int) -> None:
    """Fill an array field with 1 for each member of a set, and 0 elsewhere."""
    for place in range(len(field)):
        field[place] = bits >> place & 1


@_instruction
def write_counts(field: Array, one: int, other: int) -> None:
    """The same, adding up two sets."""
    for place in range(len(field)):
        field[place] = (one >> place & 1) + (other >> place & 1)


@_instruction
def read_bits(field: Array) -> int:
    """The set of places where an integer field is not zero."""
    bits = 0
    for place in range(len(field)):
        bits |= (field[place] != 0) << place
    return bits


@_instruction
def find(field: Array, value: int) -> int:
    """The set of places where an integer field has this value."""
    bits = 0
    for place in range(len(field)):
        bits |= (field[place] == value) << place
    return bits


@_instruction
def write_scaled(field: Array, source: Array, unit: int) -> None:
    """Fill an observation's field from a state's, divided by `unit`."""
    for place in range(len(field)):
        field[place] = np.float32(source[place]) / np.float32(unit)


@_instruction
def remove_at(field: Array, place: int) -> None:
    """Take one element out of an integer field. Those behind it close up, and a zero comes in at the end."""
    for later in range(place, len(field) - 1):
        field[later] = field[later + 1]
    field[-1] = 0


@_instruction
def copy_record(target: Record, source: Record) -> None:
    """Overwrite one record with another. Numba's own assignment moves a byte at a time."""
    for name in source.dtype.names:
        target[name] = source[name]


@_instruction
def scratch_copy(record: Record) -> Record:
    """A copy of a record on the stack. It lasts until the calling function returns or runs this line again."""
    return np.array(record).reshape(1).copy()[0]


@_instruction
def as_record(array: Array, row: Any, dtype: Any) -> Record:
    """One row of a contiguous array, seen as a record of `dtype`, which is a row long."""
    return array.reshape(-1).view(dtype)[row]


@_instruction
def prefetch(record: Record) -> None:
    """Start bringing a record into the cache, to be written. It is only a hint, so any address will do."""


@_instruction
def heed_ctrl_c() -> None:
    """Raise `KeyboardInterrupt` if Ctrl-C has been pressed, as Python does between lines. It takes the GIL."""
