"""A checkpoint: an index, and the shards whose bytes it describes."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from mo_ext.errors import ConversionError, printable
from mo_ext.ir import Array

from .checksum import masked_crc32c
from .index import read_index, slice_key
from .paths import confined
from .tensors import DataType, read_shape, split_strings, stored_shape, view_numbers
from .wire import MalformedError, Message, map_file, reading

# A part of a tensor: the positions that it takes along each axis.
Box = tuple[range, ...]

WRONG_CHECKPOINT = "Use the checkpoint that was saved with this graph."
_LENGTHS_CHECKSUM_SIZE = 4  # It lies between the lengths of strings and their contents.
_PIECE_SIZE = 1 << 18  # It stays in the processor's cache between reading and summing.


class StoredTensor(NamedTuple):
    """A tensor as read-only `pieces` that follow each other along axis 0, usually just one."""

    dtype: DataType
    shape: tuple[int, ...]
    pieces: list[Array]

    def array(self) -> Array:
        """The whole tensor: a view of its shard, or a copy if it is in several pieces."""
        if len(self.pieces) == 1:
            return self.pieces[0]
        whole = np.concatenate(self.pieces)
        whole.flags.writeable = False
        return whole


class Checkpoint:
    """The tensors saved under a prefix, in the format of TensorFlow 1.0 and later."""

    def __init__(self, prefix: Path, allowed: Sequence[Path] = ()) -> None:
        self.prefix = prefix
        self._index = confined(prefix.parent, f"{prefix.name}.index", allowed)
        with reading(self._index):
            entries = read_index(map_file(self._index))
            if b"" not in entries:
                raise MalformedError("it has no header")
            header = Message(entries.pop(b""))
            self._entries = {key: Message(entry) for key, entry in entries.items()}
        if header.integer(2):
            raise ConversionError(
                printable(f"{self._index} is big-endian. Save it on a little-endian machine.")
            )

        sizes: dict[int, int] = {}
        for entry in self._entries.values():
            if not entry.blobs(7):
                shard = entry.integer(3)
                sizes[shard] = max(sizes.get(shard, 0), entry.integer(4) + entry.integer(5))
        self._paths = {
            shard: confined(
                prefix.parent, f"{prefix.name}.data-{shard:05}-of-{header.integer(1):05}", allowed
            )
            for shard in sorted(sizes)
        }
        self._shards = {shard: _map_shard(self._paths[shard], sizes[shard]) for shard in sizes}
        self._verified: set[Message] = set()
        self.files = [self._index, *self._paths.values()]

    def __contains__(self, key: str) -> bool:
        return key.encode() in self._entries

    def __iter__(self) -> Iterator[str]:
        return (key.decode(errors="replace") for key in self._entries if key[:1] != b"\0")

    def tensor(self, key: str, slice_spec: str = "") -> StoredTensor:
        """The tensor under `key`, or the part that RestoreV2's `shape_and_slice` string names."""
        if key not in self:
            raise ConversionError(
                printable(
                    f"The checkpoint {self.prefix} has no tensor '{key}'.\n{WRONG_CHECKPOINT}"
                )
            )
        with reading(f"The entry '{key}' of {self._index}"):
            entry = self._entries[key.encode()]
            dtype = DataType(entry.integer(1))
            shape = stored_shape(read_shape(entry.child(2)))
            wanted = self._parse_slice(key, slice_spec, shape)
            parts = []
            for box, part in self._stored_parts(key, entry, shape):
                common = _intersect(box, wanted)
                if box == wanted or all(common):
                    values = self._read(key, part, dtype, _shape(box))
                    parts.append((common, values[_within(common, box)]))
            # Slices that share their bytes could make a small file fill the memory.
            if sum(values.size for _, values in parts) > sum(map(len, self._shards.values())):
                raise MalformedError("its slices hold more than the shards do")
            return StoredTensor(dtype, _shape(wanted), _arrange(parts, wanted, dtype))

    def _parse_slice(self, key: str, spec: str, shape: tuple[int, ...]) -> Box:
        """Read a string such as "10 4 5,3:-": the whole shape, then start,length or - per axis."""
        if not spec:
            return tuple(map(range, shape))
        *sizes, extents = spec.split(" ")
        try:
            if tuple(map(int, sizes)) == shape:
                pairs = [
                    extent.split(",") if extent != "-" else ("0", "-1")
                    for extent in extents.split(":")
                ]
                return _box([(int(start), int(length)) for start, length in pairs], shape)
        except ValueError, MalformedError:
            pass
        raise ConversionError(
            printable(
                f"The graph reads '{key}' as the slice '{spec}', but {self.prefix} holds it with "
                f"shape {list(shape)}.\n{WRONG_CHECKPOINT}"
            )
        )

    def _stored_parts(
        self, key: str, entry: Message, shape: tuple[int, ...]
    ) -> Iterator[tuple[Box, Message]]:
        slices = entry.children(7)
        if not slices:
            yield tuple(map(range, shape)), entry
        for stored in slices:
            extents = [
                (extent.integer(1), extent.integer(2) if 2 in extent.numbers() else -1)
                for extent in stored.children(1)
            ]
            box = _box(extents, shape)
            part = self._entries.get(slice_key(key.encode(), extents))
            if part is None or part.blobs(7):
                raise MalformedError("one of its slices is missing")
            yield box, part

    def _read(self, key: str, entry: Message, dtype: DataType, shape: tuple[int, ...]) -> Array:
        shard, offset, size = entry.integer(3), entry.integer(4), entry.integer(5)
        if offset < 0 or size < 0:
            raise MalformedError("it lies outside its shard")
        data = self._shards[shard][offset : offset + size]
        with reading(f"The tensor '{key}' in {self._paths[shard]}"):
            if dtype is DataType.string:
                values = split_strings(data, shape, gap=_LENGTHS_CHECKSUM_SIZE)
            else:
                values = view_numbers(data, dtype, shape)
            if entry not in self._verified:  # A graph may read one tensor slice by slice.
                summed = _summed_form(values, self._paths[shard], range(offset, offset + size))
                if [masked_crc32c(summed)] != (entry.fixed(6, "<u4").tolist() or [0]):
                    raise MalformedError("it fails its checksum")
                self._verified.add(entry)
        return values


def _map_shard(path: Path, needed: int) -> memoryview:
    data = map_file(path)
    with reading(path):
        if len(data) < needed:
            raise MalformedError(f"it has {len(data):,} bytes, and its index needs {needed:,}")
    return data


def _summed_form(values: Array, shard: Path, where: range) -> Iterator[bytes]:
    """The bytes behind a tensor's checksum. In it, the length of each string takes four bytes."""
    if values.dtype == object:
        lengths = np.fromiter(map(len, values.flat), "<u4")
        yield lengths.tobytes()
        where = where[-int(lengths.sum()) - _LENGTHS_CHECKSUM_SIZE :]
    # Pages that were read through the map would stay in this process's memory.
    with shard.open("rb") as file:
        file.seek(where.start)
        for start in where[::_PIECE_SIZE]:
            yield file.read(min(_PIECE_SIZE, where.stop - start))


def _box(extents: list[tuple[int, int]], shape: tuple[int, ...]) -> Box:
    box = tuple(
        range(size) if length == -1 else range(start, start + length)
        for (start, length), size in zip(extents, shape)
    )
    inside = all(0 <= span.start <= span.stop <= size for span, size in zip(box, shape))
    if len(extents) != len(shape) or not inside:
        raise MalformedError("a slice lies outside its tensor")
    return box


def _shape(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def _intersect(first: Box, second: Box) -> Box:
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second))


def _within(inner: Box, outer: Box) -> tuple[slice | EllipsisType, ...]:
    """The index of `inner` in an array that holds `outer`. The ellipsis keeps a scalar an array."""
    return *(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer)), ...


def _arrange(parts: list[tuple[Box, Array]], wanted: Box, dtype: DataType) -> list[Array]:
    """The parts in row order if they are whole rows, else one array put together from them."""
    size = math.prod(_shape(wanted))
    if size == 0:
        return [dtype.from_storage(np.empty(_shape(wanted), dtype.storage))]
    if sum(values.size for _, values in parts) == size:
        if len(parts) == 1:
            return [parts[0][1]]
        if wanted and all(box[1:] == wanted[1:] for box, _ in parts):
            parts = sorted(parts, key=lambda part: part[0][0].start)
            if all(a[0].stop == b[0].start for (a, _), (b, _) in pairwise(parts)):
                return [values for _, values in parts]
        else:
            whole = np.empty(_shape(wanted), parts[0][1].dtype)
            filled = np.zeros(_shape(wanted), bool)
            for box, values in parts:
                whole[_within(box, wanted)] = values
                filled[_within(box, wanted)] = True
            if filled.all():
                whole.flags.writeable = False
                return [whole]
    raise MalformedError("its slices overlap or leave a gap")
