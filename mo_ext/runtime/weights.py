"""The contents of a `.bin` in memory. Models of one process share equal large tables."""

import mmap
import threading
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, BinaryIO
from weakref import WeakValueDictionary

import google_crc32c
import numpy as np

type Bytes = np.ndarray[Any, np.dtype[np.uint8]]

_LARGE = 1 << 20  # a range of this size gets memory of its own, which can be shared
_HUGE_PAGE = 2 << 20
_PIECE = 1 << 22

_shared: WeakValueDictionary[tuple[int, int], Bytes] = WeakValueDictionary()
_sharing = threading.Lock()


class Weights:
    """Pieces of a file, each with its offset. `checksum` is that of the whole file."""

    def __init__(self, pieces: Sequence[tuple[int, Bytes]], checksum: int) -> None:
        self._pieces, self.checksum = pieces, checksum
        self._starts = [start for start, _ in pieces]

    @classmethod
    def read(cls, file: BinaryIO, size: int, ranges: Iterable[tuple[int, int]]) -> Weights:
        """Copies of these ranges, which no later change to the file affects."""
        pieces, checksum = [], 0
        for start, stop in [*_joined(ranges, size), (size, size)]:
            while file.tell() < start and (skipped := file.read(min(_PIECE, start - file.tell()))):
                checksum = google_crc32c.extend(checksum, skipped)
            piece = _new_memory(stop - start)
            for at in range(0, len(piece), _PIECE):
                file.readinto(piece[at : at + _PIECE])  # type: ignore[attr-defined]
                checksum = google_crc32c.extend(checksum, piece[at : at + _PIECE])
            pieces.append((start, _shared_copy(piece) if len(piece) >= _LARGE else piece))
        return cls(pieces, checksum)

    @classmethod
    def mapped(cls, file: BinaryIO, size: int) -> Weights:
        """The whole file, left where it is."""
        contents = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if size else bytearray()
        whole = np.frombuffer(contents, np.uint8)
        return cls([(0, whole)], google_crc32c.extend(0, whole))

    @property
    def whole(self) -> Bytes:
        """The file, if all of it was asked for."""
        return self._pieces[0][1]

    def array(
        self, offset: int, dtype: np.dtype[Any], shape: Sequence[int]
    ) -> np.ndarray[Any, Any]:
        size = prod(shape) * dtype.itemsize
        if not size:
            return np.empty(shape, dtype)
        start, piece = self._pieces[bisect_right(self._starts, offset) - 1]
        return piece[offset - start :][:size].view(dtype).reshape(shape)


def _joined(ranges: Iterable[tuple[int, int]], size: int) -> list[tuple[int, int]]:
    """Ranges that overlap become one, and so do small neighbours."""
    joined: list[tuple[int, int]] = []
    last_was_small = False
    for start, stop in sorted((start, stop) for start, stop in ranges if start < stop):
        if start < 0 or stop > size:
            raise ValueError("a constant lies outside the .bin")
        is_small = stop - start < _LARGE
        if joined and start < joined[-1][1] + (mmap.PAGESIZE if is_small and last_was_small else 0):
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((start, stop))
        last_was_small = is_small
    return joined


def _new_memory(size: int) -> Bytes:
    """numpy asks for huge pages under a large array, which serve only its aligned part."""
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE else 64
    room = np.empty(size + alignment, np.uint8)
    # Views of the result keep it alive, rather than only the room that it lies in.
    return np.frombuffer(room.data, np.uint8, size, -room.ctypes.data % alignment)


def _shared_copy(piece: Bytes) -> Bytes:
    step = max(1, len(piece) >> 12)
    with _sharing:
        known = _shared.setdefault((len(piece), hash(piece[::step].tobytes())), piece)
    parts = (slice(at, at + _PIECE) for at in range(0, len(piece), _PIECE))
    is_equal = known is piece or all(np.array_equal(known[x], piece[x]) for x in parts)
    return known if is_equal else piece
