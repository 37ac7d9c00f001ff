"""CRC-32C as checkpoints store it. The standard library has only the other CRC-32."""

from functools import cache

import numpy as np

from mo_ext.ir import Array

from .wire import Buffer

_POLYNOMIAL = 0x82F63B78
_MASK_DELTA = 0xA282EAD8
_CHUNK = 128
_ONES = 0xFFFF_FFFF


@cache
def _tables() -> tuple[Array, list[list[int]]]:
    """What each byte value adds to a chunk's checksum from each position, whole and in part."""
    last = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        last = (last >> 1) ^ (last & 1) * np.uint32(_POLYNOMIAL)
    rows = [last]
    while len(rows) < _CHUNK:
        rows.append((rows[-1] >> 8) ^ last[rows[-1] & 0xFF])
    table = np.stack(rows[::-1])
    return table, table[[0, 1, 2, 3, -1]].tolist()


def masked_crc32c(data: Buffer) -> int:
    table, (first, second, third, fourth, last) = _tables()
    head = len(data) % _CHUNK
    crc = _ONES
    for byte in data[:head]:
        crc = last[(crc ^ byte) & 0xFF] ^ crc >> 8
    # A CRC is linear, so numpy sums up every chunk apart and only the carry is sequential.
    chunks = np.frombuffer(data[head:], np.uint8).reshape(-1, _CHUNK)
    for part in np.bitwise_xor.reduce(table[np.arange(_CHUNK), chunks], axis=1).tolist():
        low = first[crc & 0xFF] ^ second[crc >> 8 & 0xFF]
        crc = part ^ low ^ third[crc >> 16 & 0xFF] ^ fourth[crc >> 24]
    crc ^= _ONES
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & _ONES
