"""CRC-32C as checkpoints store it."""

from collections.abc import Iterable
from functools import reduce

import google_crc32c

_MASK_DELTA = 0xA282EAD8


def masked_crc32c(pieces: Iterable[bytes]) -> int:
    """The checksum of the pieces, one after the other."""
    crc: int = reduce(google_crc32c.extend, pieces, 0)
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFF_FFFF
