"""The protobuf wire format, read in place so that large fields stay views of the mapped file."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mo_ext.errors import ConversionError, printable
from mo_ext.ir import Array
from mo_ext.limits import MAX_MESSAGE_FIELDS

Buffer = bytes | memoryview

# Fields up to this size are copied, since `bytes` are faster to parse and can key a cache.
SMALL = 2048
VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
ENDS_EARLY = "it ends in the middle of a field"


class MalformedError(ConversionError):
    """Bytes that break their format. `reading` adds whose they are and the remedy."""


@contextmanager
def reading(subject: object) -> Iterator[None]:
    """Blame `subject`, a file or a part of one, for whatever is malformed within the block."""
    try:
        yield
    except MalformedError as error:
        raise ConversionError(
            printable(f"{subject} is truncated or damaged: {error}.\nCopy or export it again.")
        ) from None


def map_file(path: Path) -> memoryview:
    """The contents of a file, paged in only where they are used."""
    try:
        if path.exists() and not path.is_file():  # Opening a pipe would block.
            raise ConversionError(printable(f"{path} is not a regular file."))
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size == 0:
                return memoryview(b"")
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise ConversionError(printable(f"Cannot read {path}: {error.strerror}.")) from None
    if len(data) <= SMALL and bytes(data).startswith(b"version https://git-lfs."):
        raise ConversionError(
            printable(f"{path} is a Git LFS pointer, not the file itself.\nRun `git lfs pull`.")
        )
    return data


def read_varint(data: Buffer, position: int) -> tuple[int, int]:
    """The unsigned number at `position`, and the position after it."""
    value = shift = 0
    try:
        while (byte := data[position]) & 0x80:
            value |= (byte & 0x7F) << shift
            position += 1
            shift += 7
            if shift > 63:
                raise MalformedError("a number is longer than ten bytes")
    except IndexError:
        raise MalformedError(ENDS_EARLY) from None
    return (value | byte << shift) & 0xFFFF_FFFF_FFFF_FFFF, position + 1


def unpack_varints(data: Buffer) -> NDArray[np.uint64]:
    """All the numbers of a packed field at once."""
    octets = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(octets < 0x80)
    if len(ends) == len(octets):
        return octets.astype(np.uint64)
    if octets[-1] & 0x80:
        raise MalformedError(ENDS_EARLY)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max() > 10:
        raise MalformedError("a number is longer than ten bytes")
    values = octets[ends].astype(np.uint64)
    for back in range(1, lengths.max()):
        longer = lengths > back
        values[longer] = values[longer] << np.uint64(7) | octets[ends[longer] - back] & 0x7F
    return values


def decode_text(data: Buffer) -> str:
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        raise MalformedError("a name is not UTF-8") from None


def split_fields(data: Buffer, fields: dict[int, list[Any]]) -> None:
    """Append each field's value to `fields`, under its tag: its number * 8 + its wire type."""
    position, end = 0, len(data)
    is_view = isinstance(data, memoryview)
    for _ in range(MAX_MESSAGE_FIELDS):
        if position >= end:
            return
        tag = data[position]
        position += 1
        if tag > 0x7F:
            tag, position = read_varint(data, position - 1)
        if tag < 8:
            raise MalformedError("it holds bytes that are no protobuf field")
        kind = tag & 7
        if kind in (DELIMITED, VARINT):
            if position < end and (number := data[position]) < 0x80:
                position += 1
            else:
                number, position = read_varint(data, position)
        elif kind in (FIXED32, FIXED64):
            number = 4 if kind == FIXED32 else 8
        else:
            raise MalformedError("it holds bytes that are no protobuf field")

        value: int | Buffer
        if kind == VARINT:
            value = number - (number >> 63 << 64)
        else:
            start = position
            position += number
            if position > end:
                raise MalformedError(ENDS_EARLY)
            value = data[start:position]
            if is_view and number <= SMALL:
                value = bytes(value)
        if tag in fields:
            fields[tag].append(value)
        else:
            fields[tag] = [value]
    raise MalformedError(f"a message is past the limit of {MAX_MESSAGE_FIELDS:,} fields")


class Message:
    """One level of a message, by field number. Several parts merge, as they do in protobuf."""

    __slots__ = ("fields",)

    def __init__(self, *parts: Buffer) -> None:
        self.fields: dict[int, list[Any]] = {}
        for part in parts:
            split_fields(part, self.fields)

    def numbers(self) -> set[int]:
        """The fields that are present."""
        return {tag >> 3 for tag in self.fields}

    def integer(self, number: int) -> int:
        values = self.fields.get(number << 3)
        return values[-1] if values else 0

    def integers(self, number: int) -> NDArray[np.int64]:
        """A repeated integer field, packed or not."""
        if packed := self.blobs(number):
            if number << 3 in self.fields:
                raise MalformedError("a list is partly packed")
            return unpack_varints(b"".join(packed)).view(np.int64)
        return np.array(self.fields.get(number << 3, ()), np.int64)

    def fixed(self, number: int, dtype: str) -> Array:
        """A repeated field of 4-byte or 8-byte values, packed or not."""
        width = np.dtype(dtype).itemsize
        loose = self.fields.get(number << 3 | (FIXED32 if width == 4 else FIXED64), [])
        if loose and self.blobs(number):
            raise MalformedError("a list is partly packed")
        parts = loose or self.blobs(number)
        data = parts[0] if len(parts) == 1 else b"".join(parts)
        if len(data) % width:
            raise MalformedError(ENDS_EARLY)
        return np.frombuffer(data, dtype)

    def blobs(self, number: int) -> list[Buffer]:
        return self.fields.get(number << 3 | DELIMITED, [])

    def blob(self, number: int) -> Buffer:
        values = self.blobs(number)
        return values[-1] if values else b""

    def text(self, number: int) -> str:
        return decode_text(self.blob(number))

    def texts(self, number: int) -> list[str]:
        return [decode_text(blob) for blob in self.blobs(number)]

    def child(self, number: int) -> Message:
        return Message(*self.blobs(number))

    def children(self, number: int) -> list[Message]:
        return [Message(blob) for blob in self.blobs(number)]

    def entries(self, number: int) -> dict[str, Buffer]:
        """A map field with string keys, sorted because protobuf writes maps in any order."""
        entries = {entry.text(1): entry.blob(2) for entry in self.children(number)}
        return {key: entries[key] for key in sorted(entries)}


def peek(data: Buffer, number: int) -> Buffer:
    """A message's delimited field. If it comes first, as expected, the rest is left unread."""
    if data and data[0] == number << 3 | DELIMITED:
        size, start = read_varint(data, 1)
        return data[start : start + size]
    return Message(data).blob(number)
