"""Makes 32-bit integer ops exact: the runtime computes many of them in float32, or saturates.

An op stays as it is where bounds prove that harmless. No identity may run after this, as it would
take these workarounds for redundant.
"""

import numpy as np

from mo_ext import ops
from mo_ext.ir import (
    I32,
    INT32_MAX,
    INT32_MIN,
    MOST_ITEMS,
    TYPE_BOUNDS,
    DType,
    Graph,
    Layer,
    Op,
    Value,
    dims,
)

from .barriers import opaque

_FLOAT_LIMIT = 2**24 - 1  # up to here, no other integer rounds to the same float32
_DIVISION_LIMIT = 2**23 - 1
_ROUGH_LIMIT = 2**21
_JOINABLE = (ops.Maximum, ops.Minimum, ops.Abs, ops.Negative, ops.Assume, ops.Convert, ops.View)
_LONGEST_CHAIN = 32


def fits_float(x: Value) -> bool:
    return x.within(-_FLOAT_LIMIT, _FLOAT_LIMIT)


class SlowDivide(ops.Divide):
    """Exact, on the scalar kernel that pdpd broadcasting selects. It takes 50 ns an element."""

    def layer(self) -> Layer:
        return Layer(self.inputs, {**ops.PDPD_BROADCAST, "m_pythondiv": True}, "Divide")


class SlowFloorMod(ops.FloorMod):
    def layer(self) -> Layer:
        return Layer(self.inputs, ops.PDPD_BROADCAST, "FloorMod")


def make_exact(flow: Graph) -> Graph:
    if not any(_exact(op) is not None for op in flow.ops):
        return flow
    return flow.rebuild(_change)


def _change(old: Op, op: Op) -> Value | None:
    # The recipes give the same numbers, so all that was known of the old op holds.
    exact = _exact(op)
    return exact and ops.cast(ops.assume(exact, *op.bounds), op.dtype)


def _exact(op: Op) -> Value | None:
    if op.output_names is not None or not op.inputs or op.const is not None:
        return None
    if op.dtype.kind in "iu" and op.dtype.itemsize < 4 and _computes(op):
        return _in_32_bits(op)
    return _recipe(op) if op.is_integer or op.inputs[0].is_integer else None


def _recipe(op: Op) -> Value | None:
    match op:
        case ops.Comparison(a, b) if not (fits_float(a) or fits_float(b)):
            return _compare(op, _int32(a), _int32(b))
        case ops.Divide(a, b) if not (a.within(0, _DIVISION_LIMIT) and _is_small_divisor(b)):
            return _divide(_int32(a), _int32(b), wants_quotient=True)
        case ops.FloorMod(a, b) if not (_is_small_dividend(a) and _is_small_divisor(b)):
            return _divide(_int32(a), _int32(b), wants_quotient=False)
        case ops.BitwiseRightShift(x, count) if not _is_short(op):
            return _shift_right(op, _int32(x), _int32(count))
        case ops.BitwiseLeftShift(x, count) if count.const is not None and count.within(0, 31):
            return _int32(x) * np.asarray(1 << count.const.astype(I32))
        case ops.ReduceSum(x, axes, keep_dims) if not fits_float(op):
            return _sum(_int32(x), axes, keep_dims)
        case ops.ReduceMax(x) | ops.ReduceMin(x) if not fits_float(x):
            return _extreme(op, _int32(x))
        case ops.Reduction() if op.is_integer:
            # Keeps arithmetic out of its kernel, which rounds quotients and misreads constants.
            return opaque(op)
        case ops.MatMul():
            return _multiply_matrices(op)
        case ops.Pad(x, _, _, filler, "constant") if not fits_float(filler):
            return op.replace(x=x ^ filler, filler=ops.like(0, x)) ^ filler
        case ops.Clamp(x, low, high) if not fits_float(op):
            raised = _int32(x) if x.bounds[0] >= low else _extreme_of_two(ops.maximum(x, int(low)))
            return (
                raised if x.bounds[1] <= high else _extreme_of_two(ops.minimum(raised, int(high)))
            )
        case ops.Maximum() | ops.Minimum() if _would_round(op):
            return _extreme_of_two(op)
        case ops.Select(condition, a, b) if not fits_float(op):
            return _select(condition, _int32(a), _int32(b))
    return None


def _int32(x: Value) -> Value:
    match x:
        case ops.Convert(source) if source.dtype == I32 and x.dtype.itemsize >= I32.itemsize:
            return source
    return ops.cast(x, I32)


def _computes(op: Op) -> bool:
    kinds = ops.Elementwise | ops.Reduction | ops.CumSum | ops.MatMul
    return not op.moves and isinstance(op, kinds | ops.ScatterND | ops.ScatterElements)


def _in_32_bits(op: Op) -> Value | None:
    """8-bit results saturate and 16-bit ones never wrap, so the wrapping is spelled out."""
    if isinstance(op, ops.Convert):
        return None if op.x.within(*TYPE_BOUNDS[op.to]) else _wrap(ops.cast(op.x, I32), op.to)
    if isinstance(op, ops.Assume):
        return None
    wider = op.map_inputs(_int32)
    result = _recipe(wider) or wider
    if isinstance(op, ops.ReduceMax | ops.ReduceMin):
        return ops.clamp(result, *TYPE_BOUNDS[op.dtype])  # of nothing, it is the type's own limit
    return _wrap(result, op.dtype)


def _wrap(x: Value, dtype: DType) -> Value:
    least, most = TYPE_BOUNDS[dtype]
    if x.within(least, most):
        return x
    return ((x - least) & (most - least)) + least if least else x & most


def _compare(op: ops.Comparison, a: Value, b: Value) -> Value:
    if isinstance(op, ops.Equal | ops.NotEqual):
        return type(op)(a ^ b, ops.like(0, a))
    if a.bounds[0] - b.bounds[1] >= INT32_MIN and a.bounds[1] - b.bounds[0] <= INT32_MAX:
        return type(op)(a - b, ops.like(0, a))
    test = ops.not_equal if isinstance(op, ops.Less) else ops.equal
    return test(ops.Maximum(a, b) ^ a, 0)


def _select(condition: Value, a: Value, b: Value) -> Value:
    """A Select alone is exact, but the runtime runs it in one float kernel with its condition."""
    chosen = ops.cast(condition, I32)
    return (
        a * chosen if b.const is not None and not b.rank and not b.const else (a - b) * chosen + b
    )


def _flag(x: Value) -> Value:
    """1 where `x` is zero, else 0."""
    return ops.cast(ops.equal(x, 0), I32)


def _is_small_dividend(x: Value) -> bool:
    return x.within(-_DIVISION_LIMIT, _DIVISION_LIMIT)


def _is_small_divisor(x: Value) -> bool:
    return x.within(1, _DIVISION_LIMIT)


def _divide(a: Value, b: Value, wants_quotient: bool) -> Value:
    is_power_of_two = b.const is not None and b.bounds[0] > 0 and not (b.const & b.const - 1).any()
    if is_power_of_two and not wants_quotient:
        return a & (b - 1)
    if b.within(2, _ROUGH_LIMIT) and not _is_short(a):
        # The plain ops are fast, and a first, rounded quotient leaves them a rest that is small.
        rough = ops.Divide(a, b)
        rest = a - rough * b
        remainder = ops.FloorMod(rest, b)
        return rough + ops.Divide(rest - remainder, b) if wants_quotient else remainder
    # The processor traps on a divisor of 0, and of -1 under the least int32.
    safe = b
    if b.bounds[0] <= 0 and b.bounds[1] >= -1:
        safe = ops.maximum(b, 1) if b.bounds[0] == 0 else b + _flag((b + 1) & -2) * 2
    left = a
    if safe.rank and a.shape != safe.shape:
        left, safe = a ^ safe ^ safe, safe ^ a ^ a
    result = (SlowDivide if wants_quotient else SlowFloorMod)(left, safe)
    if wants_quotient and b.bounds[0] <= -1 <= b.bounds[1]:
        return result * (1 - 2 * _flag(b + 1))
    return result


def _is_short(x: Value) -> bool:
    """Whether a scalar kernel costs less on `x` than a further layer does."""
    return dims.upper_bound(x.size) <= MOST_ITEMS


def _shift_right(op: Op, x: Value, count: Value) -> Value | None:
    """Shifts have no vector code. Dividing is 40 times as fast, and exact on 24 bits at a time."""
    if count.is_always(31) and not count.rank:
        return ops.Divide(x & INT32_MIN, ops.like(INT32_MIN, x)) * -1
    if not (count.within(0, 30) and op.within(-(2**24), 2**24)):
        if not count.within(0, 8):
            return None
        power = ops.gather(ops.const(1 << np.arange(9), I32), count)
        upper = ops.Divide(x & -256, ops.like(256, x)) * ops.Divide(ops.like(256, x), power)
        return upper + ops.Divide(x & (256 - power), power)
    power = ops.gather(ops.const(1 << np.arange(31), I32), count)
    return ops.Divide(x & -power, power)


def _sum(x: Value, axes: tuple[int, ...], keep_dims: bool) -> Value:
    """Running sums are exact, and the first of those from the far end is the whole."""
    for axis in reversed(axes):
        running = ops.CumSum(_never_empty(x, axis, 0), axis, reverse=True)
        x = ops.gather(running, ops.const([0] if keep_dims else 0), axis)
    return x


def _never_empty(x: Value, axis: int, filler: int) -> Value:
    if dims.lower_bound(x.shape[axis]) > 0:
        return x
    return ops.pad(x, [0] * x.rank, [int(at == axis) for at in range(x.rank)], filler)


def _extreme(op: ops.ReduceMax | ops.ReduceMin, x: Value) -> Value:
    """The upper 24 bits survive rounding, and then the lower 8 of the elements that have them."""
    is_min = isinstance(op, ops.ReduceMin)
    x = ~x if is_min else x
    upper = x & -256
    best = ops.ReduceMax(upper, op.axes, True)
    lower = ops.ReduceMax(ops.where(ops.equal(upper, best), x & 255, 0), op.axes, True)
    result = best | ops.maximum(lower, 0)
    result = ~result if is_min else result
    return result if op.keep_dims else ops.Squeeze(result, op.axes)


def _multiply_matrices(op: ops.MatMul) -> Value:
    a, b = _int32(op.a), _int32(op.b)
    if op.transpose_a:
        a = ops.transpose(a, [*range(a.rank - 2), a.rank - 1, a.rank - 2])
    if op.transpose_b:
        b = ops.transpose(b, [*range(b.rank - 2), b.rank - 1, b.rank - 2])
    products = ops.expand_dims(a, -1) * ops.expand_dims(b, -3)
    return _sum(products, (products.rank - 2,), keep_dims=False)


def _extreme_of_two(op: Value) -> Value:
    """Bitwise ops around a maximum or minimum keep the runtime from joining it with others."""
    if not isinstance(op, ops.Maximum | ops.Minimum) or not _would_round(op):
        return _int32(op)
    opposite = ops.Minimum if isinstance(op, ops.Maximum) else ops.Maximum
    return ~opposite(~_int32(op.left), ~_int32(op.right))


def _would_round(op: ops.Maximum | ops.Minimum) -> bool:
    """Whether it may become a Clamp, whose ends are floats, or share a kernel with a float op."""
    if fits_float(op):
        return False
    chain: list[Value] = [op]
    for x in chain:
        if isinstance(x, ops.FloorMod | ops.Select | ops.Clamp) or len(chain) > _LONGEST_CHAIN:
            return True
        if isinstance(x, _JOINABLE) and x.is_integer:
            chain += [x.x] if isinstance(x, ops.View) else x.inputs
    is_paired = any(isinstance(x, ops.Maximum | ops.Minimum) for x in chain[1:])
    ends = [x.bounds[0] for x in chain if x.is_integer and x.bounds[0] == x.bounds[1]]
    return is_paired and any(int(np.float32(end)) != end for end in ends)
