"""The sorted table in a checkpoint's `.index` file, and the keys that it gives to slices."""

from collections.abc import Iterable, Iterator

import cramjam

from mo_ext.limits import MAX_CHECKPOINT_KEY_BYTES

from .checksum import masked_crc32c
from .wire import Buffer, MalformedError, read_varint

INDEX_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_SIZE = 48
_TRAILER_SIZE = 5  # After each block: its compression and its checksum.
_UNCOMPRESSED, _SNAPPY = 0, 1
_SNAPPY_BEST_RATIO = 22  # Three bytes repeat at most 64.


def read_index(data: Buffer) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_SIZE or data[-len(INDEX_MAGIC) :] != INDEX_MAGIC:
        raise MalformedError("it does not end as a checkpoint index does")
    # The footer locates an unused block, and then the block that locates all others.
    footer = data[-_FOOTER_SIZE:]
    _, position = _read_location(footer, 0)
    directory, _ = _read_location(footer, position)

    entries: dict[bytes, bytes] = {}
    covered = 0
    for _, location in _read_block(data, directory):
        block, _ = _read_location(location, 0)
        if block.start < covered:
            raise MalformedError("its blocks overlap")
        covered = block.stop + _TRAILER_SIZE
        entries.update(_read_block(data, block))
    return entries


def _read_location(data: Buffer, position: int) -> tuple[range, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return range(offset, offset + size), position


def _block_contents(data: Buffer, where: range) -> bytes:
    if where.stop + _TRAILER_SIZE > len(data):
        raise MalformedError("a block lies past its end")
    stored, compression = bytes(data[where.start : where.stop]), data[where.stop]
    checksum = int.from_bytes(data[where.stop + 1 : where.stop + _TRAILER_SIZE], "little")
    if masked_crc32c([stored, bytes([compression])]) != checksum:
        raise MalformedError("a block fails its checksum")
    if compression == _UNCOMPRESSED:
        return stored
    if compression != _SNAPPY:
        raise MalformedError("a block is compressed in an unknown way")
    # The block starts with its full size, for which the library would take memory on trust.
    if read_varint(stored, 0)[0] > _SNAPPY_BEST_RATIO * len(stored):
        raise MalformedError("a compressed block claims more than it can hold")
    try:
        return bytes(cramjam.snappy.decompress_raw(stored))
    except cramjam.DecompressionError:
        raise MalformedError("a compressed block cannot be unpacked") from None


def _read_block(data: Buffer, where: range) -> Iterator[tuple[bytes, bytes]]:
    # A block ends with offsets for binary search and their count, four bytes each.
    block = _block_contents(data, where)
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    position = 0
    key = b""
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        if shared + fresh > MAX_CHECKPOINT_KEY_BYTES:
            raise MalformedError(f"a key is past the limit of {MAX_CHECKPOINT_KEY_BYTES:,} bytes")
        if shared > len(key):
            raise MalformedError("a key shares more than the one before it has")
        key = key[:shared] + block[position : position + fresh]
        position += fresh + size
        yield key, block[position - size : position]
    if position != end:
        raise MalformedError("an entry overruns its block")


def slice_key(name: bytes, extents: Iterable[tuple[int, int]]) -> bytes:
    """The key of one slice of a tensor. Each extent is a start and a length, -1 for all."""
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
    codes = [_ordered(start) + _ordered(length) for start, length in extents]
    rank = bytes([1, len(codes)]) if codes else b"\0"
    return b"\0" + escaped + b"\0\1" + rank + b"".join(codes)


def _ordered(number: int) -> bytes:
    """A signed number in n bytes with the first n bits flipped, so that bytes sort as numbers."""
    size = max(number, ~number).bit_length() // 7 + 1
    flipped = ((1 << size) - 1) << 7 * size
    return ((number % (1 << 8 * size)) ^ flipped).to_bytes(size, "big")
