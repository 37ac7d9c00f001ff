"""The `.bin` file. Each weight is stored once, whichever of the layers and the plan reads it."""

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, STRING, U8, Array, Const, DType, Value
from mo_ext.limits import FOLDED_SIZE

type Write = Callable[[memoryview], object]
"""Appends bytes to the file. They stay as they are, so it may keep them for later."""

_ALIGNMENT = 64  # both back ends read weights in place
_SMALL = 256  # elements; a constant up to this size is not worth tracing to its stored form


class _Place(NamedTuple):
    """Where the elements of a constant lie, and how to get it from them."""

    offset: int
    dtype: DType
    shape: tuple[int, ...]
    row_scales: int | None = None
    rearranged: tuple[tuple[int, list[int] | None], ...] = ()
    """Steps that each take along an axis, or else transpose."""


class WeightsFile:
    def __init__(self, write: Write) -> None:
        self._write_bytes = write
        self.length = self.checksum = 0
        self._ranges: dict[object, tuple[int, int]] = {}
        self._by_contents: dict[object, list[tuple[Array, int]]] = {}
        self._sources: dict[object, _Place] = {}
        self._texts: list[tuple[bytes, int]] = []

    def place(self, value: Value) -> tuple[int, int]:
        """The offset and size of a constant's bytes, as a layer stores them."""
        key = value.op.key
        if key not in self._ranges:
            if value.dtype == STRING:
                ends, text = _as_text(value.constant("a string"))
                self._ranges[key] = self._append([np.array([len(ends), 0], I32), ends, text])
            elif value.const is not None and _is_worth_finding(value.const):
                self._ranges[key] = self._store(value.const), value.const.nbytes
            else:
                self._ranges[key] = self._append(ops.chunks(value))
        return self._ranges[key]

    def trace(self, value: Value) -> None:
        """Learn where the constants lie from which one of the layers' was made."""
        if getattr(value, "made_from", None) and (place := self._stored(value)):
            self._learn(value, place)

    def entry(self, value: Value) -> dict[str, Any]:
        """How a plan describes a constant. It is added to the file unless it is there already."""
        if value.dtype == STRING:
            ends, text = _as_text(value.constant("a string"))
            data = [self._find_text(text), "uint8", text.shape]
            return {"data": data, "ends": [self._store(ends), "int32", ends.shape]}
        if value.const is not None and is_splat(value.const):
            one = np.asarray(value.const.flat[0])
            return {"data": [self._store(one), one.dtype.name, ()], "is_repeated": True}
        place = None if value.op.key in self._ranges else self._sources.get(value.op.key)
        place = (
            place
            or self._stored(value)
            or _Place(self.place(value)[0], value.dtype, ops.stored_shape(value))
        )
        entry: dict[str, Any] = {"data": [place.offset, place.dtype.name, place.shape]}
        if place.row_scales is not None:
            entry["row_scales"] = [place.row_scales, "float32", place.shape[:1]]
        return entry | ({"rearranged": place.rearranged} if place.rearranged else {})

    def _stored(self, value: Value) -> _Place | None:
        shape, array = ops.stored_shape(value), value.const
        if value.op.key in self._ranges:
            return _Place(self._ranges[value.op.key][0], value.dtype, shape)
        if array is None or not _SMALL < array.size <= FOLDED_SIZE:
            return None
        if array.ndim == 2 and (offset := self._find(array.T)) is not None:
            return _Place(offset, value.dtype, shape[::-1], None, ((0, None),))
        offset = self._find(array)
        return None if offset is None else _Place(offset, value.dtype, shape)

    def _learn(self, value: Value, place: _Place) -> None:
        for source, own in self._sources_of(value, place):
            if prod(ops.stored_shape(source)) > _SMALL:
                self._sources.setdefault(source.op.key, own)
                self._learn(source, own)

    def _sources_of(self, value: Value, place: _Place) -> Iterator[tuple[Value, _Place]]:
        match getattr(value, "made_from", None):
            case ops.Reordering(source, axis, order):
                step = axis, np.argsort(order).tolist()
                yield source, place._replace(rearranged=(*place.rearranged, step))
            case ops.Recoding(source, scales) if not place.rearranged:
                offset = self.place(scales)[0] if scales else place.row_scales
                yield source, place._replace(shape=ops.stored_shape(source), row_scales=offset)
            case ops.Stacking(parts) if not place.rearranged:
                offset, scales_at = place.offset, place.row_scales
                for part in parts:
                    shape = ops.stored_shape(part)
                    yield part, _Place(offset, place.dtype, shape, scales_at)
                    offset += prod(shape) * place.dtype.itemsize
                    scales_at = None if scales_at is None else scales_at + 4 * shape[0]

    def _similar(self, array: Array) -> list[tuple[Array, int]]:
        """The stored arrays that a few elements do not tell from this one."""
        sample = array.flat[:: max(1, array.size // 16)].tobytes()
        return self._by_contents.setdefault((array.dtype, array.size, sample), [])

    def _find(self, array: Array) -> int | None:
        same = (at for other, at in self._similar(array)[:8] if _are_equal(other, array))
        return next(same, None)

    def _store(self, array: Array) -> int:
        if (offset := self._find(array)) is None:
            offset, _ = self._append(ops.chunks(Const(array)) if array.size > _SMALL else [array])
            self._similar(array).append((array, offset))
            if array.dtype == U8 and array.size > _SMALL:
                self._texts.append((array.tobytes(), offset))
        return offset

    def _find_text(self, text: Array) -> int:
        """The layers may hold a vocabulary's words among those of its siblings."""
        wanted = text.tobytes()
        found = (offset + at for whole, offset in self._texts if (at := whole.find(wanted)) >= 0)
        return next(found, None) or self._store(text)

    def _append(self, chunks: Iterable[Array]) -> tuple[int, int]:
        self._write(np.zeros(-self.length % _ALIGNMENT, U8))
        offset = self.length
        for chunk in chunks:
            self._write(ops.contiguous(chunk).reshape(-1).view(U8))
        return offset, self.length - offset

    def _write(self, data: Array) -> None:
        self.length += len(data)
        self._write_bytes(data.data)
        self.checksum = google_crc32c.extend(self.checksum, data)


def _are_equal(a: Array, b: Array) -> bool:
    """Views of the same memory are not copied to be compared."""
    is_same_view = a.size > _SMALL and a.__array_interface__ == b.__array_interface__
    return is_same_view or a.tobytes() == b.tobytes()


def _is_worth_finding(array: Array) -> bool:
    """Whether the plan may want the same bytes. A long vector may be part of a vocabulary."""
    is_plain_vector = array.dtype in (U8, I32) and array.strides == (array.itemsize,)
    return array.size <= FOLDED_SIZE or is_plain_vector


def _as_text(strings: Array) -> tuple[Array, Array]:
    texts = strings.ravel().tolist()
    ends = np.fromiter(map(len, texts), I32, len(texts)).cumsum(dtype=I32)
    return ends, np.frombuffer(b"".join(texts), U8)


def is_splat(array: Array) -> bool:
    """Whether a large constant is one number, which is all that the model's file stores too."""
    steps = (step for step, size in zip(array.strides, array.shape) if size > 1)
    return array.size > FOLDED_SIZE and array.itemsize <= 4 and not any(steps)
