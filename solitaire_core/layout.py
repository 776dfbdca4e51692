"""An observation's layout, declared once. The space, the record type and the docs' table come from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from solitaire_core.intrinsics import as_record, write_counts
from solitaire_core.jit import record_dtype, rule
from solitaire_core.types import Array


@dataclass(frozen=True)
class Field:
    """`size` floats, each a whole number from `low` to `high` divided by `unit`."""

    name: str
    size: int
    meaning: str
    low: int = 0
    high: int = 1
    unit: int = 1


class Layout:
    """The fields of an observation, in order."""

    def __init__(self, *fields: Field) -> None:
        self.fields = fields
        self.size = sum(field.size for field in fields)
        self.starts = {field.name: sum(each.size for each in fields[:place]) for place, field in enumerate(fields)}
        self.slices = {
            each.name: slice(at, at + each.size) for each, at in zip(fields, self.starts.values(), strict=True)
        }
        self.units = np.repeat([field.unit for field in fields], [field.size for field in fields]).astype(np.float32)
        self.dtype = record_dtype([(each.name, np.float32, (each.size,) if each.size > 1 else ()) for each in fields])

    def space(self) -> Box:
        sizes = [field.size for field in self.fields]
        low = np.repeat([field.low / field.unit for field in self.fields], sizes).astype(np.float32)
        high = np.repeat([field.high / field.unit for field in self.fields], sizes).astype(np.float32)
        return Box(low, high, dtype=np.float32)

    def named(self, observations: Array) -> dict[str, Array]:
        """Each field of some observations, as whole numbers."""
        numbers = np.rint(observations * self.units).astype(np.int64)
        return {
            each.name: numbers[:, (self.slices if each.size > 1 else self.starts)[each.name]] for each in self.fields
        }

    def table(self) -> str:
        """The layout as a Markdown table."""
        rows = ["| Index | Field | Range | Divided by | Meaning |", "| --- | --- | --- | --- | --- |"]
        for field, start in zip(self.fields, self.starts.values(), strict=True):
            index = f"{start}-{start + field.size - 1}" if field.size > 1 else str(start)
            rows.append(f"| {index} | `{field.name}` | {field.low} to {field.high} | {field.unit} | {field.meaning} |")
        return "\n".join(rows)


@rule
def scaled(number: int, unit: int) -> Any:
    """A number as an observation holds it. Plain division goes by way of float64, and slows a step by 5%."""
    return np.float32(number) / np.float32(unit)


@rule
def whole(value: float, unit: int, low: int, high: int) -> int:
    """The whole number that an observed float stands for, forced into range so that it is safe as an index."""
    scaled = value * unit
    return int(min(scaled, high) - low + 0.5) + low if scaled > low else low


@rule
def thermometer(count: int, size: int) -> int:
    """A thermometer code for `write_bits`: the lowest `count` bits, but no more than `size`."""
    return (1 << max(0, min(size, count))) - 1


def block_writer(size: int) -> Callable[..., None]:
    """A rule `(field, block, one, other)`, which is `write_counts` for one of a field's blocks of `size` numbers."""
    dtype = record_dtype([("flags", np.float32, (size,))])

    @rule
    def write_block(field: Array, block: int, one: int, other: int) -> None:
        write_counts(as_record(field, block, dtype).flags, one, other)

    return write_block
