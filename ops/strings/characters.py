"""Decoding, encoding and replacing the bytes and characters of strings."""

from collections.abc import Callable, Sequence

from mo_ext.ir import I32, INT32_MAX, STRING, Fact, Op, Value, unknown

from ..core.elementwise import Elementwise
from .letter_case import Case
from .parts import StringFunction, StringMap

SINGLE_BYTES = tuple(bytes([byte]) for byte in range(256))
LAST_CODE_POINT = 0x10FFFF
LAST_CONTROL = 0x1F


class ReplaceBytes(StringFunction):
    """Each string, with the string `table[byte]` for each of its bytes."""

    table: tuple[bytes, ...]


def replace_bytes(strings: Value, change: Callable[[bytes], bytes]) -> Value:
    """Each string, with `change(byte)` for each of its bytes."""
    return ReplaceBytes(strings, tuple(map(change, SINGLE_BYTES)))


class ChangeCase(StringMap):
    """UTF-8 strings in lower or upper case.

    As in TensorFlow, a zero byte ends each, and bytes that are no character become U+FFFD.
    """

    case: Case


class DecodeUtf8(Op, outputs=("splits", "points", "offsets")):
    """The row splits of a vector's characters, their code points, and the bytes before each."""

    x: Value
    errors: str
    """`strict`, `replace` or `ignore`."""
    replacement: int
    replaces_controls: bool
    """Whether a control character is replaced or ignored too. It never raises."""

    def infer(self) -> Sequence[Fact]:
        self.require(self.x.dtype == STRING and self.x.rank == 1, "it takes a vector of strings")
        shape, positions = (unknown(),), (0, INT32_MAX)
        return (
            Fact(I32, (self.x.shape[0] + 1,), positions),
            Fact(I32, shape, (0, LAST_CODE_POINT)),
            Fact(I32, shape, positions),
        )


class EncodeUtf8(Elementwise):
    """The string of each character in a vector of int32 code points."""

    points: Value

    def infer(self) -> Fact:
        return Fact(STRING, self.points.shape)


class EncodeBase64(StringFunction):
    """In the alphabet for URLs."""

    pads: bool


class DecodeBase64(StringMap):
    """From the alphabet for URLs, with or without padding."""
