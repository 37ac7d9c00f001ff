"""Reads the models of the fast tokenizers: flatbuffers that hold tries in darts-clone's format."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mo_ext.errors import OpError
from mo_ext.ir import U8, Array, Value
from mo_ext.limits import MAX_TRIE_BYTES

_DAMAGED = "its model is damaged"


class Model:
    """The root table of a flatbuffer. Its fields have numbers in the order of their schema."""

    def __init__(self, buffer: bytes) -> None:
        import flatbuffers

        self._types = flatbuffers.number_types
        self._table = flatbuffers.Table(buffer, int.from_bytes(buffer[:4], "little"))

    def _place(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def number(self, field: int) -> int:
        return int(self._table.GetSlot(4 + 2 * field, 0, self._types.Int32Flags))

    def flag(self, field: int) -> bool:
        return bool(self._table.GetSlot(4 + 2 * field, False, self._types.BoolFlags))

    def text(self, field: int) -> bytes:
        """A string, or a vector of bytes or booleans."""
        place = self._place(field)
        return bytes(self._table.String(self._table.Pos + place)) if place else b""

    def texts(self, field: int) -> list[bytes]:
        start, count = self._table.Vector(self._place(field)), len(self.words(field))
        return [self._table.String(start + 4 * k) for k in range(count)]

    def words(self, field: int) -> Array:
        vector: Array = self._table.GetVectorAsNumpy(self._types.Uint32Flags, self._place(field))
        return vector


@contextmanager
def read_model(model: Value) -> Iterator[Model]:
    if model.dtype != U8:
        raise OpError("its model must be bytes")
    try:
        yield Model(model.constant("the model").tobytes())
    except (struct.error, ValueError, TypeError, IndexError) as error:
        raise OpError(_DAMAGED) from error


class Trie:
    """A double array. A unit holds a node's label, and the base from which its children lie."""

    def __init__(self, units: Array) -> None:
        self._units: list[int] = units.tolist()
        self._children: Any = defaultdict(list)
        for node, unit in enumerate(self._units):
            if not unit >> 31 and (label := unit & 0xFF):  # the top bit marks a value
                self._children[node ^ label].append(node)

    def entries(self, root: int = 0) -> dict[bytes, int]:
        """The keys below a node, and their values."""
        found, pending, spelled = {}, [(root, b"")], 0
        while pending:
            node, key = pending.pop()
            if (spelled := spelled + len(key)) > MAX_TRIE_BYTES:
                raise OpError(f"its model's words pass the limit of {MAX_TRIE_BYTES:,} bytes")
            unit = self._units[node]
            base = node ^ (unit >> 10) << ((unit & 0x200) >> 6)
            if unit & 0x100 and key:
                found[key] = self._units[base] & 0x7FFFFFFF
            for child in self._children.get(base, ()):
                pending.append((child, key + bytes([child ^ base])))
        return found
