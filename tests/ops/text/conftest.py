import numpy as np
import pytest

ALPHABET = [
    *"aaabbbcA  \t\n,.#!1\0é中ßİ가ﬁЖ\u00ad\u0301\u0323\u0345\u1680\u3000\u1100\u1161\u11a8😀",
    "##",
    "[UNK]",
]


@pytest.fixture(scope="session")
def texts():
    """Short strings of awkward characters, a few of them cut or spoiled."""
    random = np.random.default_rng(0)
    parts = [*map(str.encode, ALPHABET), b"\xff", b"\xe4\xb8", b"\xed\xa0\x80"]
    picked = (random.integers(len(parts), size=random.integers(12)) for _ in range(3000))
    return np.array([b"".join(parts[k] for k in row) for row in picked], object)


@pytest.fixture(scope="session")
def characters():
    """Every code point of the planes that have any characters, between two letters."""
    points = [*range(1, 0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE1010), 0x10FFFF]
    lines = ("a".join(map(chr, points[k : k + 500])) for k in range(0, len(points), 500))
    return np.array([line.encode() for line in lines], object)
