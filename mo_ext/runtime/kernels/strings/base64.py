"""Base64, in the alphabet for URLs."""

import string

from ...jit.spans import Span
from ...jit.steps import Rejected, Step, raw_bytes
from ...plan.binding import Call, Instruction, Register, binds
from ..elementwise import parameters
from .writing import byte_table, rewrite, rewriter

_ALPHABET = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}-_".encode()
_NO_DIGIT = 0xFF
_PAD = ord("=")


def _encoded_length(step: Step, text: Span[int]) -> int:
    return (len(text) + 2) // 3 * 4


def _encode(step: Step, text: Span[int], room: Span[int]) -> int:
    alphabet, used = raw_bytes(step.inputs[1]), 0
    for at in range(0, len(text), 3):
        count, bits = min(3, len(text) - at), 0
        for k in range(count):
            bits |= text[at + k] << 16 - 8 * k
        for k in range(4):
            room[used + k] = alphabet[bits >> 18 - 6 * k & 63] if k <= count else _PAD
        used += 4 if parameters(step)[0] else count + 1
    return used


def _decoded_length(step: Step, text: Span[int]) -> int:
    return len(text) * 3 // 4


def _decode(step: Step, text: Span[int], room: Span[int]) -> int:
    digits, length = raw_bytes(step.inputs[1]), len(text)
    if length and not length % 4 and text[length - 1] == _PAD:
        length -= 2 if text[length - 2] == _PAD else 1
    if length % 4 == 1:
        raise Rejected("a string has a length that Base64 never has")
    bits, spare, used = 0, 0, 0
    for k in range(length):
        if digits[text[k]] == _NO_DIGIT:
            raise Rejected("a string has a character that is not in Base64's alphabet for URLs")
        bits, spare = (bits & 0xFF) << 6 | digits[text[k]], spare + 6
        if spare >= 8:
            spare -= 8
            room[used] = bits >> spare
            used += 1
    return used


_ENCODE, _DECODE = rewriter(_encoded_length, _encode), rewriter(_decoded_length, _decode)


@binds("encode_base64")
def encode_base64(step: Instruction, x: Register, *, pads: bool) -> Call:
    return rewrite(step, _ENCODE, x, [pads], [byte_table(_ALPHABET)])


@binds("decode_base64")
def decode_base64(step: Instruction, x: Register) -> Call:
    digits = bytes(_ALPHABET.find(byte) & _NO_DIGIT for byte in range(256))
    return rewrite(step, _DECODE, x, tables=[byte_table(digits)])
