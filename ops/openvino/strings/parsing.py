"""Reading numbers from strings."""

import numpy as np

from mo_ext.ir import F32, I32, TYPE_BOUNDS, DType, Value, lowering

from ...core.arithmetic import minimum
from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import assume, cast, clamp, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.reductions import reduce_all, reduce_sum
from ...core.shapes import expand_dims, flatten, reshape, shape_of
from ...strings.numbers import ParseNumber
from ...strings.parts import StripString
from ..words import Words
from .spans import Marks, Spans, is_one_of, unpack

_GROUP = 9  # so many digits fit an int32
_DIGITS = b"0123456789"
_EXPONENTS = range(-47, 40)  # beyond these powers of ten a float32 is zero or infinite


@lowering(ParseNumber)
def _parse_number(op: ParseNumber) -> Value:
    strings, dtype = op.x, op.to
    negative, spans = _without_sign(unpack(StripString(flatten(strings))))
    if dtype.kind == "f":
        magnitude, is_valid = _float(spans)
        number = cast(magnitude * where(negative, const(-1, F32), 1), dtype)
    else:
        number, is_valid = _integer(spans, negative, dtype)
    check(~is_valid, "a string is not a decimal number of the wanted type")
    return reshape(number, shape_of(strings))


def _without_sign(spans: Spans) -> tuple[Value, Spans]:
    first = where(spans.begins < spans.ends, spans.bytes_at(spans.begins), 0)
    begins = spans.begins + cast(is_one_of(first, b"+-"), I32)
    return equal(first, ord("-")), spans._replace(begins=begins)


def _count(spans: Spans, members: bytes) -> Value:
    return Marks(is_one_of(spans.pool, members)).between(spans.begins, spans.ends)


def _first(spans: Spans, members: bytes) -> Value:
    return Marks(is_one_of(spans.pool, members)).first(spans.begins, spans.ends)


def _places(firsts: Value, count: int) -> Value:
    return expand_dims(firsts, 1) + np.arange(count)


def _group(spans: Spans, places: Value) -> Value:
    """The number that the digits at each row of nine `places` spell. Outside a span lie zeros."""
    inside = (places >= expand_dims(spans.begins, 1)) & (places < expand_dims(spans.ends, 1))
    digits = where(inside, spans.bytes_at(places) & 0xF, 0) * 10 ** np.arange(_GROUP)[::-1]
    return assume(reduce_sum(digits, 1), 0, 2 * 10**_GROUP)


def _are_digits(spans: Spans) -> Value:
    return (spans.lengths > 0) & equal(_count(spans, _DIGITS), spans.lengths)


def _significant(spans: Spans) -> Value:
    """How many digits follow the leading zeros."""
    return spans.ends - _first(spans, _DIGITS[1:])


def _integer(spans: Spans, negative: Value, dtype: DType) -> tuple[Value, Value]:
    low, middle, high = (
        _group(spans, _places(spans.ends - _GROUP * number, _GROUP)) for number in (1, 2, 3)
    )
    billions = Words.of(high) * 10**_GROUP + Words.of(middle)
    least, most = TYPE_BOUNDS[dtype]
    most_billions, most_rest = divmod(most, 10**_GROUP)
    fits = (billions < most_billions) | (
        billions.equals(most_billions) & (low <= cast(negative, I32) + most_rest)
    )
    is_valid = _are_digits(spans) & (_significant(spans) <= 3 * _GROUP) & fits
    magnitude = billions * 10**_GROUP + Words.of(low)
    number = (-magnitude).select(negative, magnitude).to_value(dtype)
    return number, is_valid if least else is_valid & ~negative


def _float(spans: Spans) -> tuple[Value, Value]:
    mantissa = spans._replace(ends=_first(spans, b"eE"))
    shrinks, power = _without_sign(spans._replace(begins=minimum(mantissa.ends + 1, spans.ends)))
    exponent = where(
        _significant(power) > _GROUP,
        10**_GROUP,
        _group(power, _places(power.ends - _GROUP, _GROUP)),
    )
    dot, lead = _first(mantissa, b"."), _first(mantissa, _DIGITS[1:])
    digit_count = _count(mantissa, _DIGITS)
    is_valid = equal(digit_count + cast(dot < mantissa.ends, I32), mantissa.lengths)
    is_valid &= (digit_count > 0) & (equal(mantissa.ends, spans.ends) | _are_digits(power))

    places = _places(lead, 2 * _GROUP)
    places += cast(expand_dims(lead < dot, 1) & (places >= expand_dims(dot, 1)), I32)
    high, low = (
        Words.of(_group(mantissa, part)) for part in (places[:, :_GROUP], places[:, _GROUP:])
    )
    exponent = where(shrinks, -exponent, exponent) + dot - lead - cast(lead < dot, I32)
    number = _scaled(high * 10**_GROUP + low, exponent)
    for word in (b"inf", b"infinity", b"nan"):
        letters = spans.bytes_at(_places(spans.begins, len(word))) | 0x20
        is_word = equal(spans.lengths, len(word)) & reduce_all(equal(letters, np.array([*word])), 1)
        number, is_valid = where(is_word, float(word), number), is_valid | is_word
    return number, is_valid


def _scaled(digits: Words, exponent: Value) -> Value:
    """The float32 nearest to a number's first 18 digits, the first of which counts 10^exponent."""
    fractions, twos = zip(*(_binary_power(power - 17) for power in _EXPONENTS))
    row = clamp(exponent, _EXPONENTS[0], _EXPONENTS[-1]) - _EXPONENTS[0]
    a, b = digits << 3, Words.constant(fractions).map(lambda table: gather(table, row))
    a0, a1, b0, b1 = map(Words.of_unsigned, (a.low, a.high, b.low, b.high))
    # The upper half of the product falls short by less than four.
    product = a1 * b1 + (a1 * b0).shift_in_zeros(32) + (a0 * b1).shift_in_zeros(32) + 4
    # The cast rounds to even; a last bit tells it of whatever lies behind an apparent tie.
    rounded = cast(product.high | cast(not_equal(product.low & ~7, 0), I32), F32)
    # Each of two factors stays within the range of a float32.
    shifts = np.array(twos) + 64 + 32 - 3
    first, second = (gather(const(2.0**half, F32), row) for half in (shifts // 2, -(-shifts // 2)))
    return rounded * first * second


def _binary_power(power: int) -> tuple[int, int]:
    """A 64-bit `fraction` and `twos` such that `fraction * 2^twos` is just below 10^power."""
    precise = (10 ** max(power, 0) << 512) // 10 ** max(-power, 0)
    spare = precise.bit_length() - 64
    return precise >> spare, spare - 512
