"""Hash functions for kernels to call: TensorFlow's, bit for bit, and quick ones for tables.

All numbers here are uint64, since numba's signed products must not overflow.
"""

import secrets
from typing import Any

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.native import high_product
from ...jit.spans import Span, read_at

u64: Any = np.uint64

# The published constants of FarmHash, Murmur and SipHash.
_K0, _K1, _K2 = u64(0xC3A5C85C97CB3127), u64(0xB492B66FBE98F273), u64(0x9AE16A3B2F90404F)
_MURMUR, _MURMUR_SEED = u64(0xC6A4A7935BD1E995), u64(0xDECAFCAFFE)
_SIP_SEEDS = tuple(
    u64(int.from_bytes(text)) for text in (b"somepseu", b"dorandom", b"lygenera", b"tedbytes")
)

TABLE_SEED = secrets.randbits(63)
"""For `text_hash` and `integer_hash`, so that no request can be made to collide in a table.

Pass it among a step's arguments: as a global it would be frozen into the cached code.
"""


def modulus(buckets: int | None) -> list[int]:
    """The two arguments that `remainder` reads. With `None` or 2^64 it changes nothing."""
    divisor = (buckets or 0) % 2**64
    return as_arguments(divisor, divisor and (2**64 - 1) // divisor)


def as_arguments(*unsigned: int) -> list[int]:
    """The same bits as a step's signed words."""
    return [(number + 2**63) % 2**64 - 2**63 for number in unsigned]


@inline
def remainder(digest: int, arguments: Span[int]) -> int:
    """By a product with the reciprocal, whose quotient is at most one too small."""
    divisor = u64(arguments[0])
    rest = digest - high_product(digest, u64(arguments[1])) * divisor
    return min(rest, rest - divisor)  # type: ignore[no-any-return]


@inline
def _word(text: Span[int], at: int) -> Any:
    return read_at(text, at, np.uint64)


@inline
def _half(text: Span[int], at: int) -> Any:
    return u64(read_at(text, at, np.uint32))


@inline
def _rotated(x: Any, right: int) -> Any:
    return x >> right | x << (64 - right)


@inline
def _mixed(x: Any) -> Any:
    return x ^ x >> 47


@inline
def _folded(u: Any, v: Any, factor: Any) -> Any:
    return _mixed((v ^ _mixed((u ^ v) * factor)) * factor) * factor


@inline
def of_1_to_3_bytes(length: int, first: Any, middle: Any, last: Any) -> Any:
    return _mixed((first + (middle << 8)) * _K2 ^ (u64(length) + (last << 2)) * _K0) * _K2


@inline
def of_4_to_7_bytes(length: int, first: Any, last: Any) -> Any:
    """From the first and the last four."""
    return _folded(u64(length) + (first << 3), last, _K2 + u64(2 * length))


@inline
def of_8_to_16_bytes(length: int, first: Any, last: Any) -> Any:
    """From the first and the last eight."""
    factor, a = _K2 + u64(2 * length), first + _K2
    return _folded(_rotated(last, 37) * factor + a, (_rotated(a, 25) + last) * factor, factor)


@inline
def _of_four_words(length: int, a: Any, b: Any, before_last: Any, last: Any) -> tuple[Any, Any]:
    factor = _K2 + u64(2 * length)
    c = last * factor
    y = _rotated(a + b, 43) + _rotated(c, 30) + before_last * _K2
    return y, _folded(y, a + _rotated(b + _K2, 18) + c, factor)


@inline
def of_17_to_32_bytes(length: int, first: Any, second: Any, before_last: Any, last: Any) -> Any:
    """From the first and the last sixteen, as words."""
    return _of_four_words(length, first * _K1, second, before_last, last)[1]


@inline
def _of_17_to_64_bytes(text: Span[int]) -> Any:
    length = len(text)
    factor, a = _K2 + u64(2 * length), _word(text, 0) * (_K1 if length <= 32 else _K2)
    ending = _word(text, length - 16), _word(text, length - 8)
    y, z = _of_four_words(length, a, _word(text, 8), ending[0], ending[1])
    if length <= 32:
        return z
    e, f = _word(text, 16) * factor, _word(text, 24)
    g, h = (y + _word(text, length - 32)) * factor, (z + _word(text, length - 24)) * factor
    return _folded(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


@inline
def _stirred(text: Span[int], at: int, a: Any, b: Any) -> tuple[Any, Any]:
    """Two words of state, after 32 more bytes."""
    first, last = a + _word(text, at), _word(text, at + 24)
    total = first + _word(text, at + 8) + _word(text, at + 16)
    return total + last, _rotated(b + first + last, 21) + _rotated(total, 44) + first


@subroutine
def _of_many_bytes(text: Span[int]) -> Any:
    length = len(text)
    if length <= 64:
        return _of_17_to_64_bytes(text)
    y = u64(81) * _K1 + u64(113)
    x, z = u64(81) * _K2 + _word(text, 0), _mixed(y * _K2 + u64(113)) * _K2
    v0 = v1 = w0 = w1 = u64(0)
    factor, weight = _K1, u64(1)
    for start in range(0, length, 64):
        at = min(start, length - 64)
        if start + 64 >= length:  # the last block overlaps the one before, and is mixed harder
            factor, weight = _K1 + ((z & u64(0xFF)) << 1), u64(9)
            w0 += u64((length - 1) & 63)
            v0 += w0
            w0 += v0
        x = _rotated(x + y + v0 + _word(text, at + 8), 37) * factor ^ w1 * weight
        y = _rotated(y + v1 + _word(text, at + 48), 42) * factor
        y += v0 * weight + _word(text, at + 40)
        z = _rotated(z + w0, 33) * factor
        v0, v1 = _stirred(text, at, v1 * factor, x + w0)
        w0, w1 = _stirred(text, at + 32, z + w1, y + _word(text, at + 16))
        x, z = z, x
    low = _folded(v0, w0, factor) + _mixed(y) * _K0 + z
    return _folded(low, _folded(v1, w1, factor) + x, factor)


@inline
def fingerprint(text: Span[int]) -> Any:
    """TensorFlow's Fingerprint64, which is FarmHash's."""
    length = len(text)
    if length > 16:
        return _of_many_bytes(text)
    if length >= 8:
        return of_8_to_16_bytes(length, _word(text, 0), _word(text, length - 8))
    if length >= 4:
        return of_4_to_7_bytes(length, _half(text, 0), _half(text, length - 4))
    if not length:
        return _K2
    return of_1_to_3_bytes(length, u64(text[0]), u64(text[length >> 1]), u64(text[length - 1]))


@inline
def _scrambled(x: Any) -> Any:
    return _mixed(x * _MURMUR) * _MURMUR


@inline
def fingerprint_cat(digest: Any, following: Any) -> Any:
    """TensorFlow's FingerprintCat64."""
    return _mixed(_scrambled(u64(digest) ^ _MURMUR ^ _scrambled(u64(following))))


@inline
def _last_bytes(text: Span[int]) -> Any:
    """Those after the last whole word."""
    rest = u64(0)
    for k in range(len(text) & 7):
        rest |= u64(text[(len(text) & -8) + k]) << 8 * k
    return rest


@inline
def murmur(text: Span[int]) -> Any:
    """TensorFlow's Hash64."""
    digest = u64(len(text)) * _MURMUR ^ _MURMUR_SEED
    for at in range(0, len(text) - 7, 8):
        digest = (digest ^ _scrambled(_word(text, at))) * _MURMUR
    if len(text) & 7:
        digest = (digest ^ _last_bytes(text)) * _MURMUR
    return _mixed(_mixed(digest) * _MURMUR)


@inline
def _sip_round(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    a, c = a + b, c + d
    b, d = _rotated(b, 51) ^ a, _rotated(d, 48) ^ c
    a, c = _rotated(a, 32) + d, c + b
    return a, _rotated(b, 47) ^ c, _rotated(c, 32), _rotated(d, 43) ^ a


@inline
def sip_hash(text: Span[int], first_key: Any, second_key: Any) -> Any:
    """SipHash-2-4."""
    a, b = _SIP_SEEDS[0] ^ first_key, _SIP_SEEDS[1] ^ second_key
    c, d = _SIP_SEEDS[2] ^ first_key, _SIP_SEEDS[3] ^ second_key
    for at in range(0, len(text) + 1, 8):
        is_whole = at + 8 <= len(text)
        word = _word(text, at) if is_whole else _last_bytes(text) | u64(len(text)) << 56
        d ^= word
        for _ in range(2):
            a, b, c, d = _sip_round(a, b, c, d)
        a ^= word
    c ^= u64(0xFF)
    for _ in range(4):
        a, b, c, d = _sip_round(a, b, c, d)
    return a ^ b ^ c ^ d


@inline
def _both_halves(a: Any, b: Any) -> Any:
    return high_product(a, b) ^ a * b


@inline
def integer_hash(x: Any, seed: int) -> Any:
    """A quick hash for tables. Take a slot from its upper bits, as `high_product` does."""
    return _both_halves(u64(x) ^ u64(seed), _K0) * _K1


@inline
def text_hash(text: Span[int], seed: int) -> Any:
    """`integer_hash` for a string."""
    length, key = len(text), u64(seed)
    first, last, state = u64(0), u64(0), key * _K0
    if length >= 8:
        for at in range(0, length - 16, 16):
            state = _both_halves(_word(text, at) ^ key, _word(text, at + 8) ^ state)
        first, last = _word(text, max(length - 16, 0)), _word(text, length - 8)
    elif length >= 4:
        first, last = _half(text, 0), _half(text, length - 4)
    elif length:
        first = u64(text[0]) | u64(text[length >> 1]) << 8 | u64(text[length - 1]) << 16
    return (_both_halves(first ^ key, last ^ state) + u64(length)) * _K1
