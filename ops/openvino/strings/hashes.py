"""TensorFlow's Fingerprint64 of strings, which the tokenizers library computes."""

from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, I64, INT32_MAX, INT32_MIN, STRING, U8, Fact, Layer, Op, Value, lowering

from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import Elementwise, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, pad
from ...core.shapes import flatten, product_of, sizes, stack
from ...core.sorting import stable_order
from ...strings.hashes import FingerprintBucket, RowFingerprint, StringFingerprint
from ..words import Words
from .spans import Pack, unpack


class StringToHashBucket(Op, opset="extension"):
    """Each span's fingerprint modulo `num_buckets`. Other layers get the low 32 bits of that."""

    spans: tuple[Value, ...]
    num_buckets: int

    def infer(self) -> Fact:
        is_narrow = self.num_buckets <= 2**31
        bounds = (0, self.num_buckets - 1) if is_narrow else (INT32_MIN, INT32_MAX)
        return Fact(I64, self.spans[0].shape, bounds)


class NarrowBucket(Elementwise, opset="opset1"):
    """A `StringToHashBucket` as int32, by a Convert that no rule removes.

    The runtime narrows that layer before the others. A reader that mixes it with another int64,
    such as a Select, may then fail to compile.
    """

    x: Value

    def infer(self) -> Fact:
        return Fact(I32, self.x.shape, self.x.bounds)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"destination_type": "i32"}, "Convert")


def _bucket(strings: Value, count: int) -> Value:
    return NarrowBucket(StringToHashBucket(tuple(unpack(strings)), count))


@lowering(FingerprintBucket)
def _fingerprint_bucket(op: FingerprintBucket) -> Value:
    if op.buckets <= 2**31:
        return cast(_bucket(op.x, op.buckets), I64)
    return fingerprint(op.x).unsigned_mod(op.buckets).to_value()


class FingerprintWord(Elementwise):
    """The low or the high 32 bits of each string's fingerprint."""

    x: Value
    is_high: bool

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(I32, self.x.shape)

    def lower(self) -> Value:
        low = _bucket(self.x, 2**32)
        if not self.is_high:
            return low
        # Modulo 2^32 - 1 the fingerprint is the sum of its words.
        difference = Words.of_unsigned(_bucket(self.x, 2**32 - 1)) - Words.of_unsigned(low)
        high = difference.low + difference.high
        # That confuses no bits with all bits, but only the former leaves a number this small.
        is_large = not_equal(_bucket(self.x, 2**62 + 1), low)
        return where(equal(high, 0) & is_large, -1, high)


@lowering(StringFingerprint)
def _string_fingerprint(op: StringFingerprint) -> Value:
    return Words(FingerprintWord(op.x, False), FingerprintWord(op.x, True)).to_value()


def fingerprint(strings: Value) -> Words:
    """TensorFlow's Fingerprint64 of each string."""
    return Words.of(StringFingerprint(strings))


def _octets(words: Words, count: int = 8) -> Value:
    """The lowest bytes of each number, the lowest first, along a new last axis."""
    halves = words.low, words.high
    return cast(stack([(halves[k // 4] >> 8 * (k % 4)) & 0xFF for k in range(count)], -1), U8)


@lowering(RowFingerprint)
def _row_fingerprint(op: RowFingerprint) -> Value:
    data = op.x
    if data.is_float:
        raise NeedsLoad(op.origin, "it cannot read the bytes of floats")
    rows, *others = sizes(data, I32)
    width = product_of([const(1, I32), *others])

    def of_bytes(words: Words, count: int) -> Words:
        begins = arange(rows, I32) * width * count
        return fingerprint(Pack(begins, begins + width * count, flatten(_octets(words, count))))

    if data.dtype != STRING:
        return _octets(of_bytes(Words.of(flatten(data)), data.dtype.itemsize))
    # A row of several strings has the fingerprint of their fingerprints.
    singles = fingerprint(flatten(data))
    if width.is_always(1):
        return _octets(singles)
    alone = singles.map(lambda x: pad(x, [0], [rows])[:rows])
    return _octets(alone.select(equal(width, 1), of_bytes(singles, 8)))


def string_keys(strings: Value) -> list[Value]:
    """int32 vectors that all agree at two positions exactly when the strings do.

    They are the fingerprints, so the model raises if two different strings share one.
    """
    strings = flatten(strings)
    words = fingerprint(strings)
    # A caller that sorts by these keys shares this sort.
    order = stable_order(words.low, words.high)
    earlier, later = order[:-1], order[1:]
    collide = words.map(lambda x: gather(x, earlier)).equals(words.map(lambda x: gather(x, later)))
    differ = not_equal(gather(strings, earlier), gather(strings, later))
    check(collide & differ, "two different strings have the same 64-bit fingerprint")
    return [words.low, words.high]
