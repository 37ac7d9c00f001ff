"""Reads TFRecord files, plain or gzip, in large pieces, and verifies every checksum.

A record is its length in eight bytes, their checksum, its data, and the data's checksum.
"""

import gzip
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from google_crc32c import value as crc32c

from mo_ext.errors import DataError
from mo_ext.limits import MAX_RECORD_BYTES

_HEADER = struct.Struct("<QI")
_FRAMING = _HEADER.size + 4
_PIECE = 1 << 20
_BATCH_BYTES = 64 << 20  # Large records make smaller batches.


class Records(NamedTuple):
    records: list[bytes]
    bytes_read: int
    """How much of the stored file has been read."""


def read_records(path: Path, batch_size: int) -> Iterator[Records]:
    """The file's records, at most `batch_size` at a time."""
    try:
        with path.open("rb") as file:
            head = file.peek(_HEADER.size)
            # A plain file's first length may look like gzip's mark.
            is_gzip = head.startswith(b"\x1f\x8b") and not _is_header(head)
            waiting: list[bytes] = []
            size = 0
            for records in _pieces(gzip.GzipFile(fileobj=file) if is_gzip else file, path):
                waiting += records
                size += sum(map(len, records))
                while len(waiting) >= batch_size or (waiting and size > _BATCH_BYTES):
                    batch, waiting = waiting[:batch_size], waiting[batch_size:]
                    size -= sum(map(len, batch))
                    yield Records(batch, file.tell())
            if waiting:
                yield Records(waiting, file.tell())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None


def _pieces(stream: BinaryIO | gzip.GzipFile, path: Path) -> Iterator[list[bytes]]:
    data, count, offset, wanted = b"", 0, 0, _PIECE

    def damage(problem: str, later: int = 0, further: int = 0) -> DataError:
        place = f"Record {count + later + 1:,} of {path}, at byte {offset + further:,},"
        return DataError(f"{place} {problem}.")

    while True:
        try:
            piece = stream.read(wanted)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damage(f"or one soon after it, is damaged: {error}") from None
        if not piece:
            break
        data += piece
        records, starts = _split(data)
        if (wrong := _first_damaged(data, records, starts)) is not None:
            raise damage("is damaged: its checksum is wrong", wrong, starts[wrong])
        data, count, offset = data[starts[-1] :], count + len(records), offset + starts[-1]
        if len(data) >= _HEADER.size:
            if not _is_header(data):
                if not count:
                    raise DataError(
                        f"{path} is no TFRecord file, plain or gzip, or starts damaged."
                    )
                raise damage("is damaged: the checksum of its length is wrong")
            if (length := _HEADER.unpack_from(data)[0]) > MAX_RECORD_BYTES:
                raise damage(f"is past the limit of {MAX_RECORD_BYTES >> 20:,} MiB")
            wanted = max(_PIECE, length)
        yield records
    if data:
        raise damage("is cut short")


def _split(data: bytes) -> tuple[list[bytes], list[int]]:
    """The whole records in `data`, and where each starts. The last start is that of the rest."""
    records, starts = [], [0]
    start, last, header = 0, len(data) - _FRAMING, _HEADER.unpack_from
    while start <= last and (end := start + header(data, start)[0]) <= last:
        records.append(data[start + 12 : end + 12])
        start = end + _FRAMING
        starts.append(start)
    return records, starts


def _first_damaged(data: bytes, records: list[bytes], starts: list[int]) -> int | None:
    if not records:
        return None
    words = np.ndarray(len(data) - 3, "<u4", data, strides=1)  # the word at each byte
    bounds = np.array(starts)
    lengths, which = np.unique(np.diff(bounds) - _FRAMING, return_inverse=True)
    of_lengths = np.fromiter(map(crc32c, lengths.astype("<u8").view("V8").tolist()), np.uint32)
    of_records = np.fromiter(map(crc32c, records), np.uint32, len(records))
    is_wrong = _masked(of_lengths[which]) != words[bounds[:-1] + 8]
    is_wrong |= _masked(of_records) != words[bounds[1:] - 4]
    return int(is_wrong.argmax()) if is_wrong.any() else None


def _is_header(data: bytes) -> bool:
    return int(_masked(crc32c(data[:8]))).to_bytes(4, "little") == data[8:12]


def _masked(checksum: Any) -> Any:
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFF_FFFF
