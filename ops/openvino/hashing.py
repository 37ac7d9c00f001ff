"""TensorFlow's 64-bit fingerprints of integers, bit for bit, on ops that OpenVINO has."""

from collections.abc import Sequence
from math import inf

import numpy as np

from mo_ext.ir import I32, I64, TYPE_BOUNDS, Scope, Value, dims, lowering

from ..control.branches import cond
from ..core.checks import outside
from ..core.constants import const
from ..core.elementwise import assume, cast, clamp
from ..core.indexing import gather
from ..core.reductions import reduce_any
from ..core.scatter import ScatterElements
from ..core.search import NonZero
from ..core.shapes import flatten, stack
from ..sparse.hashing import CrossBucket, DecimalBucket, WordFingerprint
from .hashing_digits import Spelling, spell
from .words import U64, JoinWords, Words, is_wide, on_vectors

# The published constants of FarmHash, and Murmur's multiplier, which FingerprintCat64 uses too.
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
MURMUR_FACTOR = 0xC6A4A7935BD1E995

_TINY = range(-99, 1000)  # the numbers that take up to three characters
_MOST_TABULATED = 1 << 16
_SHORT_HIGH_WORDS = 10**16 >> 32


def mix_bits(x: Words) -> Words:
    """Brings the top bits down onto the lowest, as FarmHash and Murmur do after a product."""
    return x ^ x.shift_in_zeros(47)


def scramble(x: Words) -> Words:
    """What Murmur makes of a block before it takes it in."""
    return mix_bits(x * MURMUR_FACTOR) * MURMUR_FACTOR


def _fold(u: Words, v: Words, factor: Words) -> Words:
    """FarmHash's last step, from 128 bits to 64."""
    return mix_bits((v ^ mix_bits((u ^ v) * factor)) * factor) * factor


def _stacked(lanes: Sequence[Words]) -> Words:
    """Independent numbers of one shape along a new first axis, so that they share their ops."""
    return Words(stack([x.low for x in lanes]), stack([x.high for x in lanes]))


def _lane(x: Words, number: int) -> Words:
    return x.map(lambda words: gather(words, number))


def _factor(length: Value) -> Words:
    return Words(length * 2 + Words.of(_K2).low, Words.of(_K2).high)  # the sum never carries


def _one_to_three_bytes(texts: Sequence[bytes]) -> Words:
    y = Words.constant([text[0] + (text[len(text) // 2] << 8) for text in texts])
    z = Words.constant([len(text) + (text[-1] << 2) for text in texts])
    return mix_bits(y * _K2 ^ z * _K0) * _K2


def _four_to_seven_bytes(length: Value, first: Value, last: Value) -> tuple[Words, Words]:
    shifted = Words.of_unsigned(first) << 3
    return Words(shifted.low | length, shifted.high), Words.of_unsigned(last)


def _eight_to_sixteen_bytes(text: Spelling) -> tuple[Words, Words]:
    a, b = Words(*text.first[:2]) + _K2, Words(*text.last[-2:])
    products = _stacked([b.rotate_right(37), a.rotate_right(25) + b]) * _factor(text.length)
    return _lane(products, 0) + a, _lane(products, 1)


def _seventeen_to_twenty_bytes(text: Spelling) -> tuple[Words, Words]:
    a, b = Words(*text.first[:2]) * _K1, Words(*text.first[2:4])
    c, d = Words(*text.last[-2:]) * _factor(text.length), Words(*text.last[-4:-2]) * _K2
    return (a + b).rotate_right(43) + c.rotate_right(30) + d, a + (b + _K2).rotate_right(18) + c


def _four_or_more_bytes(x: Value) -> Words:
    """Fingerprint64 has a formula for each range of lengths. Bounds may rule some out."""
    text = spell(x)
    length = text.length
    u, v = _four_to_seven_bytes(length, text.first[0], text.last[-1])
    for least, formula in ((8, _eight_to_sixteen_bytes), (17, _seventeen_to_twenty_bytes)):
        if length.bounds[1] >= least:
            u, v = (new.select(length >= least, old) for new, old in zip(formula(text), (u, v)))
    return _fold(u, v, _factor(length))


def _by_shortest_way(x: Value) -> Words:
    """A request whose numbers have no sign and at most 16 digits takes half of the ops."""
    if x.within(-(10**15) + 1, 10**16 - 1):
        return _four_or_more_bytes(x)
    number = Words.of(x)

    def hashed(high: Value) -> list[Value]:
        digest = _four_or_more_bytes(JoinWords(number.low, high, x.dtype))
        return [stack([digest.low, digest.high])]

    (both,) = cond(
        reduce_any(outside(number.high, _SHORT_HIGH_WORDS)),
        lambda: hashed(number.high),
        lambda: hashed(assume(number.high, 0, _SHORT_HIGH_WORDS - 1)),
    )
    return Words(gather(both, 0), gather(both, 1))


def _fingerprint_of_digits(x: Value) -> Words:
    least, most = TYPE_BOUNDS[x.dtype]
    near = cast(clamp(x, max(_TINY.start - 1, least), min(_TINY.stop, most)), I32)
    is_long = outside(near - _TINY.start, len(_TINY))
    table = _one_to_three_bytes([b"%d" % n for n in range(_TINY.start - 1, _TINY.stop + 1)])
    tiny = table.map(lambda words: gather(words, near - (_TINY.start - 1)))
    # Where sizes are bounded they may become static, and then nothing can be skipped.
    if x.rank != 1 or dims.upper_bound(x.size) < inf:
        return _four_or_more_bytes(x).select(is_long, tiny)
    places = flatten(NonZero(is_long))  # padding is tiny
    long = _by_shortest_way(gather(x, places))
    return Words(
        ScatterElements(tiny.low, places, long.low), ScatterElements(tiny.high, places, long.high)
    )


def _bucket(digest: Value, buckets: Value | None) -> Value:
    return digest if buckets is None else cast(cast(digest, U64) % cast(buckets, U64), I64)


def has_few_values(x: Value) -> bool:
    """Whether the hashes of all numbers within the bounds of `x` fit a small table."""
    least, most = x.bounds
    return x.const is None and not is_wide(x) and most - least < _MOST_TABULATED


@lowering(DecimalBucket)
def _decimal_bucket(op: DecimalBucket) -> Value:
    x, (least, most) = op.x, op.x.bounds
    if not has_few_values(x):
        digest = on_vectors(lambda x: _fingerprint_of_digits(x).to_value(), x)
        return _bucket(digest, op.buckets)
    is_uniform = bool(op.buckets and op.buckets.const is not None and not op.buckets.rank)
    with Scope() as scope:
        scope.fold_limit = 8 * _MOST_TABULATED
        numbers = const(np.arange(least, most + 1))
        table = DecimalBucket(numbers, op.buckets if is_uniform else None)
    found = gather(const(table.constant("a table of hashes")), cast(x, I32) - least)
    return found if is_uniform else _bucket(found, op.buckets)


@lowering(WordFingerprint)
def _word_fingerprint(op: WordFingerprint) -> Value:
    length, bits = const(4, I32), Words.of(op.x).low
    return _fold(*_four_to_seven_bytes(length, bits, bits), _factor(length)).to_value()


@lowering(CrossBucket)
def _cross_bucket(op: CrossBucket) -> Value:
    return _bucket(on_vectors(_concatenated, op.seed, *op.features), op.buckets)


def _concatenated(seed: Value, *features: Value) -> Value:
    digest = Words.of(seed)
    for scrambled in _scrambled(features):
        digest = mix_bits(scramble(digest ^ MURMUR_FACTOR ^ scrambled))
    return digest.to_value()


def _scrambled(features: Sequence[Value]) -> list[Words]:
    lanes = [Words.of(x) for x in features]
    if len(lanes) < 2 or any(x.shape != features[0].shape for x in features):
        return list(map(scramble, lanes))
    together = scramble(_stacked(lanes))
    return [_lane(together, number) for number in range(len(lanes))]
