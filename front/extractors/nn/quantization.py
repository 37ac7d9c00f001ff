"""Ops that round floats to the levels of a quantised type, and leave them floats.

They are plain arithmetic, because the runtime takes its own FakeQuantize as leave to compute the
layers around it in integers, which changes the answers.
"""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, Value

from ...extractor import extractor

_HUGE = 3e38


@extractor("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(
    x: Value, low: Value, high: Value, *, num_bits: int = 8, narrow_range: bool = False
) -> Value:
    if not 2 <= num_bits <= 16:
        raise OpError("num_bits must be from 2 to 16")
    if low.rank > 1 or high.rank > 1:
        raise OpError("the limits must be scalars or vectors")
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (last - first)
    # The range moves so that zero is one of its levels.
    zero = ops.Floor(ops.clamp(first - low / step, first, last) + 0.5)
    bottom, top = (first - zero) * step, (last - zero) * step
    above = ops.maximum(ops.minimum(x, top), bottom) - bottom
    rounded = ops.Floor(above * ((last - first) / (high - low)) + 0.5) * step + bottom
    return ops.where(ops.equal(low, 0) & ops.equal(high, 0), 0, rounded)


@extractor("FakeQuantWithMinMaxArgs")
def fake_quant_with_attributes(
    x: Value, *, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False
) -> Value:
    if min >= max:
        raise OpError("min must be below max")
    limits = ops.like(min, x), ops.like(max, x)
    rounded: Value = fake_quant(x, *limits, num_bits=num_bits, narrow_range=narrow_range)
    return rounded


def _range(x: Value, low: Value, high: Value, is_given: bool, axis: int) -> tuple[Value, Value]:
    """The least and the greatest value, in a shape that broadcasts against `x`."""
    along = None if axis == -1 else ops.normal_axis(axis, x.rank)
    if not is_given:
        others = [other for other in range(x.rank) if other != along]
        return ops.reduce_over(ops.ReduceMin, x, others, True), ops.reduce_max(x, others, True)
    ops.check(low > high, "the minimum is above the maximum")
    rank = 0 if along is None else x.rank - along
    return ops.expand_to_rank(low, rank), ops.expand_to_rank(high, rank)


def _levels(bits: Value, is_signed: bool, is_narrow: bool) -> tuple[Value, Value]:
    """The lowest and the highest integer of a type."""
    ops.check((bits < 1) | (bits > 62 - is_signed), "num_bits is out of range")
    powers = ops.const([2.0**power for power in range(63)], F32)
    count = ops.gather(powers, ops.clamp(bits - int(is_signed), 0, 62))
    return int(is_narrow) - count if is_signed else ops.const(0, F32), count - 1


def _round_to_levels(
    x: Value, span: tuple[Value, Value], levels: tuple[Value, Value], round_mode: str, clips: bool
) -> Value:
    (low, high), (first, last) = span, (ops.cast(level, x.dtype) for level in levels)
    # The end of the range that needs the coarser steps sets them for both.
    from_low = ops.where(first * low > 0, first / low, _HUGE)
    from_high = ops.where(last * high > 0, last / high, _HUGE)
    by_low = from_low < from_high
    scale, step = (
        ops.where(by_low, from_low, from_high),
        ops.where(by_low, low / first, high / last),
    )
    bottom, top = ops.where(by_low, low, first * step), ops.where(by_low, last * step, high)
    scaled = (ops.maximum(ops.minimum(x, top), bottom) if clips else x) * scale
    return (ops.Floor(scaled + 0.5) if round_mode == "HALF_UP" else ops.Round(scaled)) * step


@extractor("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")
def quantize_and_dequantize_v2(
    x: Value,
    low: Value,
    high: Value,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    levels = _levels(ops.const(num_bits, I32), signed_input, narrow_range)
    span = _range(x, low, high, range_given, axis)
    return _round_to_levels(x, span, levels, round_mode, range_given)


@extractor("QuantizeAndDequantizeV3")
def quantize_and_dequantize_v3(
    x: Value,
    low: Value,
    high: Value,
    bits: Value,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    span, levels = (
        _range(x, low, high, range_given, axis),
        _levels(bits, signed_input, narrow_range),
    )
    return _round_to_levels(x, span, levels, "HALF_TO_EVEN", range_given)
