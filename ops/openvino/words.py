"""64-bit integers as pairs of 32-bit words, which is as wide as the runtime computes."""

from collections.abc import Callable, Sequence

import numpy as np

from mo_ext.ir import F32, I32, I64, INT32_MAX, INT32_MIN, Array, DType, Fact, Layer, Value

from ..core.arithmetic import Floor
from ..core.constants import const
from ..core.elementwise import NUMPY_BROADCAST, Elementwise, assume, cast, where
from ..core.indexing import gather
from ..core.logic import BitwiseRightShift, equal
from ..core.movement import zeros_like
from ..core.shapes import flatten, reshape, shape_of

U32: DType = np.dtype(np.uint32)
U64: DType = np.dtype(np.uint64)


def is_wide(x: Value) -> bool:
    """Whether `x` is an integer that may not fit the runtime's 32 bits."""
    low, high = x.bounds
    return (low < INT32_MIN or high > INT32_MAX) and x.is_integer


class WordMarker(Elementwise):
    """Passes between an integer and its words. It stays until wide integers are taken apart."""


class LowWord(WordMarker):
    """Bits 0 to 31 of an integer."""

    x: Value

    def infer(self) -> Fact:
        return Fact(I32, self.x.shape)

    def evaluate(self, x: Array) -> Array:
        return x.astype(I32)


class HighWord(WordMarker):
    """Bits 32 to 63 of a 64-bit integer."""

    x: Value

    def infer(self) -> Fact:
        return Fact(I32, self.x.shape, (self.x.bounds[0] >> 32, self.x.bounds[1] >> 32))

    def evaluate(self, x: Array) -> Array:
        return np.asarray(x.astype(I64) >> 32).astype(I32)


class JoinWords(WordMarker):
    """The integer that has these words."""

    low: Value
    high: Value
    to: DType

    def infer(self) -> Fact:
        least, most = self.high.bounds
        return Fact(self.to, self.broadcast_shape(), (least << 32, (most << 32) + 2**32 - 1))

    def evaluate(self, low: Array, high: Array) -> Array:
        return np.asarray((high.astype(I64) << 32) | low.astype(U32)).astype(self.to)

    @property
    def words(self) -> Words:
        """Both words in the result's shape, which rules may have left to broadcasting."""
        low, high = self.low, self.high
        if low.shape == high.shape or low.op is high.op:
            return Words(low, high)
        return Words(low | zeros_like(high), high | zeros_like(low))


class RoughQuotient(Elementwise, opset="opset1"):
    """An int32 over 2^count, off by less than two, and exact where nothing remains.

    The runtime divides in float32, so the count is at least 8. Unlike a bitwise op, a division
    shares one kernel with the sums and products around it.
    """

    x: Value
    count: int

    def infer(self) -> Fact:
        self.require(8 <= self.count < 31, "the count must lie from 8 to 30")
        least, most = self.x.bounds
        return Fact(I32, self.x.shape, ((least >> self.count) - 1, (most >> self.count) + 2))

    def evaluate(self, x: Array) -> Array:
        return x >> self.count

    def layer(self) -> Layer:
        data = {**NUMPY_BROADCAST, "m_pythondiv": True}
        return Layer((self.x, np.array(1 << self.count, I32)), data, "Divide")


def word(number: int) -> int:
    """The low 32 bits of a number, as an int32 holds them."""
    return (number + 2**31) % 2**32 - 2**31


def shift_in_zeros(x: Value, count: int) -> Value:
    """An int32's bits moved right, whatever its sign."""
    if not count:
        return x
    if x.bounds[0] >= 0:
        return x >> count
    most = (1 << 32 - count) - 1
    if not 8 <= count < 31:
        return (x >> count) & most
    return assume(_centred(x - (x & (1 << count) - 1), count) + (most + 1) // 2, 0, most)


def _centred(x: Value, count: int) -> Value:
    """Roughly an unsigned word over 2^count, less half of its range."""
    return RoughQuotient(x + INT32_MIN, count)


def _nearest_whole(parts: Value, most: int) -> Value:
    """A whole number from 0 to `most`, from an estimate in 32nds that is off by less than 16."""
    return assume(parts + 16, 0, 32 * most + 31) // 32


def _carry(a: Value, b: Value, low: Value) -> Value:
    """What the sum of two unsigned words has beyond its `low` word."""
    return _nearest_whole(_centred(a, 27) + _centred(b, 27) - _centred(low, 27) + 16, 1)


def on_vectors(function: Callable[..., Value], *inputs: Value) -> Value:
    """A long element-wise `function`, on flattened inputs if their shapes allow it.

    With dynamic shapes, each layer costs as much for a row as for ten elements.
    """
    tensors = [x for x in inputs if x.rank]
    if not tensors or tensors[0].is_static or any(x.shape != tensors[0].shape for x in tensors):
        return function(*inputs)
    flat = function(*(flatten(x) if x.rank else x for x in inputs))
    return reshape(flat, shape_of(tensors[0]))


def _shift_left(x: Value, count: int) -> Value:
    # The runtime has vector code for products, and none for shifts.
    return x * word(1 << count) if count else x


def _halves(x: Value) -> tuple[Value, Value]:
    return x & 0xFFFF, shift_in_zeros(x, 16)


def _product_overflow(a: Value, b: Value, low: Value) -> Value:
    """What the product of two unsigned words has beyond its `low` word.

    Without that word it is a whole multiple of 2^32, so estimates of its parts suffice.
    """
    (a0, a1), (b0, b1) = _halves(a), _halves(b)
    lowest = _centred(a0 * b0, 27) - _centred(low, 27)
    parts = _centred(a1 * b0, 11) + (_centred(a0 * b1, 11) + lowest) + 2**21
    return a1 * b1 + _nearest_whole(parts, 2**17)


def _is_below(a: Value, b: Value) -> Value:
    """`a < b` for unsigned words."""
    return a < b if min(a.bounds[0], b.bounds[0]) >= 0 else (a ^ INT32_MIN) < (b ^ INT32_MIN)


class Words:
    """A tensor of 64-bit patterns, held as two int32 values of one shape.

    Arithmetic wraps, and operands broadcast. `>>`, `<`, `//` and `%` read the bits as signed;
    `shift_in_zeros`, `is_below`, `unsigned_divide` and `unsigned_mod` as unsigned.
    """

    def __init__(self, low: Value, high: Value) -> None:
        self.low, self.high = low, high

    @staticmethod
    def of(x: Words | Value | int) -> Words:
        """The bits that `x` has when it is cast to 64 bits."""
        if isinstance(x, Words):
            return x
        if isinstance(x, int):
            return Words.constant(x)
        if isinstance(x, JoinWords):
            return x.words
        low = cast(x, I32) if x.within(INT32_MIN, INT32_MAX) else LowWord(x)
        if x.within(0, 2**32 - 1):
            return Words.of_unsigned(low)
        return Words(low, low >> 31 if x.within(INT32_MIN, INT32_MAX) else HighWord(x))

    @staticmethod
    def of_unsigned(low: Value) -> Words:
        """The number that an int32's bits spell without a sign."""
        return Words(low, zeros_like(low))

    @staticmethod
    def constant(numbers: int | Sequence[int]) -> Words:
        """A scalar or a vector of signed or unsigned numbers."""
        bits = np.asarray(np.asarray(numbers, object) % 2**64, U64)
        return Words(const(bits.astype(I32)), const((bits >> np.uint64(32)).astype(I32)))

    @property
    def is_narrow(self) -> bool:
        """Whether the low word provably is the whole signed number."""
        match self.high:
            case BitwiseRightShift(x, count) if x is self.low and count.is_always(31):
                return True
        low, high = self.low.bounds
        return low >> 31 == high >> 31 and self.high.is_always(low >> 31)

    def to_value(self, dtype: DType = I64) -> Value:
        """The integer of that type that has these bits, or the lowest of them."""
        if dtype == U32:
            return JoinWords(self.low, zeros_like(self.low), dtype)
        if dtype.itemsize < 8 or (self.is_narrow and (dtype == I64 or self.low.bounds[0] >= 0)):
            return cast(self.low, dtype)
        return JoinWords(self.low, self.high, dtype)

    def map(self, function: Callable[[Value], Value]) -> Words:
        """`function` of each word: a gather, a slice or another op that only moves elements."""
        return Words(function(self.low), function(self.high))

    def select(self, condition: Value, otherwise: Words | int) -> Words:
        """These numbers where `condition` holds, and `otherwise` elsewhere."""
        other = Words.of(otherwise)
        return Words(where(condition, self.low, other.low), where(condition, self.high, other.high))

    def __add__(self, other: Words | int) -> Words:
        other = Words.of(other)
        low = self.low + other.low
        return Words(low, _carry(self.low, other.low, low) + self.high + other.high)

    def __sub__(self, other: Words | int) -> Words:
        other = Words.of(other)
        low = self.low - other.low
        return Words(low, self.high - other.high - _carry(low, other.low, self.low))

    def __neg__(self) -> Words:
        low = -self.low
        return Words(low, ((low | self.low) >> 31) - self.high)

    def __abs__(self) -> Words:
        return (-self).select(self.high < 0, self)

    def __mul__(self, other: Words | int) -> Words:
        other = Words.of(other)
        low = self.low * other.low
        overflow = _product_overflow(self.low, other.low, low)
        return Words(low, self.low * other.high + (self.high * other.low + overflow))

    def __and__(self, other: Words | int) -> Words:
        other = Words.of(other)
        return Words(self.low & other.low, self.high & other.high)

    def __or__(self, other: Words | int) -> Words:
        other = Words.of(other)
        return Words(self.low | other.low, self.high | other.high)

    def __xor__(self, other: Words | int) -> Words:
        other = Words.of(other)
        return Words(self.low ^ other.low, self.high ^ other.high)

    def __invert__(self) -> Words:
        return Words(~self.low, ~self.high)

    def __lshift__(self, count: int | Value) -> Words:
        if isinstance(count, Value):
            return self._by_powers_of_two(Words.__lshift__, count)
        if count >= 32:
            return Words(zeros_like(self.low), _shift_left(self.low, count - 32))
        if not count:
            return self
        high = _shift_left(self.high, count) + shift_in_zeros(self.low, 32 - count)
        return Words(_shift_left(self.low, count), high)

    def __rshift__(self, count: int | Value) -> Words:
        if isinstance(count, Value):
            return self._by_powers_of_two(Words.__rshift__, count)
        if count >= 32:
            return Words.of(self.high >> (count - 32) if count > 32 else self.high)
        return Words(self.shift_in_zeros(count).low, self.high >> count) if count else self

    def shift_in_zeros(self, count: int | Value) -> Words:
        if isinstance(count, Value):
            return self._by_powers_of_two(Words.shift_in_zeros, count)
        if count >= 32:
            return Words.of_unsigned(shift_in_zeros(self.high, count - 32))
        if not count:
            return self
        low = shift_in_zeros(self.low, count) + _shift_left(self.high, 32 - count)
        return Words(low, shift_in_zeros(self.high, count))

    def _by_powers_of_two(self, shift: Callable[[Words, int], Words], count: Value) -> Words:
        """A shift by 0 to 63 bits, as one optional step for each bit of the count."""
        if count.const is not None and not count.rank:
            return shift(self, int(count.const))
        shifted, bits = self, cast(count, I32)
        for step in (1, 2, 4, 8, 16, 32):
            shifted = shifted.select(equal(bits & step, 0), shift(shifted, step))
        return shifted

    def rotate_right(self, count: int) -> Words:
        count %= 64
        low, high = (self.high, self.low) if count >= 32 else (self.low, self.high)
        if not (count := count % 32):
            return Words(low, high)
        return Words(
            shift_in_zeros(low, count) + _shift_left(high, 32 - count),
            shift_in_zeros(high, count) + _shift_left(low, 32 - count),
        )

    def rotate_left(self, count: int) -> Words:
        return self.rotate_right(-count)

    def equals(self, other: Words | int) -> Value:
        differing = self ^ other
        return equal(differing.low | differing.high, 0)

    def __lt__(self, other: Words | int) -> Value:
        other = Words.of(other)
        return (self.high < other.high) | self._loses_on_low_word(other)

    def is_below(self, other: Words | int) -> Value:
        other = Words.of(other)
        return _is_below(self.high, other.high) | self._loses_on_low_word(other)

    def _loses_on_low_word(self, other: Words) -> Value:
        return equal(self.high, other.high) & _is_below(self.low, other.low)

    def __floordiv__(self, other: Words | int) -> Words:
        """Rounds down. Over zero it gives any number."""
        return Words.of(self.to_value() // Words.of(other).to_value())

    def __mod__(self, other: Words | int) -> Words:
        if isinstance(other, int) and 0 < other <= INT32_MAX:
            return Words.of(self.remainder(other, signed=True))
        return self - (self // other) * other

    def unsigned_divide(self, other: Words | int) -> Words:
        divisor = Words.of(other)
        # Half the dividend is a signed number, and leaves only the quotient's last bit open.
        even = ((self.shift_in_zeros(1) // divisor) << 1).select(divisor.high >= 0, 0)
        goes_again = ~(self - even * divisor).is_below(divisor)
        return Words(even.low | cast(goes_again, I32), even.high)

    def unsigned_mod(self, other: Words | int) -> Words:
        if isinstance(other, int) and 0 < other <= INT32_MAX:
            return Words.of(self.remainder(other, signed=False))
        if isinstance(other, int) and other.bit_count() == 1:
            return self & (other - 1)
        return self - self.unsigned_divide(other) * other

    def remainder(self, modulus: int | Array, *, signed: bool, at: Value | None = None) -> Value:
        """The int32 remainder by constants from 1 to `INT32_MAX`, or those `at` some places."""
        moduli = np.asarray(modulus, I64)

        def each(numbers: Array, dtype: DType = I32) -> Value:
            return gather(const(numbers, dtype), at) if at else const(numbers, dtype)

        if not (moduli & (moduli - 1)).any():
            return self.low & each(moduli - 1)
        top = self.high >> 16 if signed else shift_in_zeros(self.high, 16)
        # Each 16-bit digit counts by the remainder of its place, which leaves a quotient that is
        # small enough for floats to estimate.
        total, *digits = *_halves(self.low), self.high & 0xFFFF, top
        estimate = cast(total, F32) * each(1 / moduli, F32) + 0.5
        for place, digit in enumerate(digits, 1):
            weight = 2 ** (16 * place) % moduli
            if not digit.is_always(0):
                total += digit * each(weight)
                estimate += cast(digit, F32) * each(weight / moduli, F32)
        divisor = each(moduli)
        near_zero = total - cast(Floor(estimate), I32) * divisor
        return assume(where(near_zero < 0, near_zero + divisor, near_zero), 0, moduli.max() - 1)
