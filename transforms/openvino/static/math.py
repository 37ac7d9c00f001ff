"""Padding rules of the ops that compute. Along an axis that they combine, padding is neutral."""

from collections.abc import Sequence
from math import inf

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Op, Value, is_static_op

from .padding import Padded, Padding, capacity, pads
from .shapes import broadcast_lengths, elements, product, stretched


@pads(Op)
def rows_apart(op: Op, padding: Padding) -> Sequence[Padded]:
    """An op without a rule takes no padding, except rows that it treats one by one."""
    name, inputs = type(op).__name__, [padding[value] for value in op.inputs]
    axes = {axis for x in inputs for axis in x.padded_axes}
    if axes - ({0} if op.treats_rows_apart else set()):
        raise OpError(f"{name} cannot skip the padding of an axis whose size varies")
    if axes:
        rows = next(x.lengths[0] for x in inputs if x.padded_axes)
        op = op.map_inputs(lambda x: _with_rows(padding[x], rows))
    else:
        op = padding.on_data(op)
    if not is_static_op(op):
        raise OpError(f"the runtime's {name} gives a result whose size depends on data")
    outputs = map(Padded.whole, op.outputs)
    return [x.resized(0, rows) for x in outputs] if axes else list(outputs)


def _with_rows(x: Padded, rows: Value) -> Value:
    if x.padded_axes and x.lengths[0] is not rows:
        ops.check(ops.not_equal(x.lengths[0], rows), "its inputs differ in their number of rows")
        return x.resized(0, rows).data
    return x.data


@pads(ops.Elementwise)
def elementwise(op: ops.Elementwise, padding: Padding) -> Padded:
    lengths = padding.shape(op, broadcast_lengths([padding[x].lengths for x in op.inputs]))
    return Padded(op.map_inputs(lambda x: stretched(padding[x], lengths)), lengths)


@pads(ops.Power, ops.Relu)
def narrow_elementwise(op: ops.Elementwise, padding: Padding) -> Padded:
    for value in op.inputs:
        padding.values[value] = padding[value].tamed()
    return elementwise(op, padding)


@pads(ops.Assume)
def assume(op: ops.Assume, padding: Padding) -> Padded:
    """No promise covers padding, so the bounds are enforced."""
    x = padding[op.x]
    return x._replace(data=ops.clamp(x.data, op.low, op.high))


@pads(ops.Reduction)
def reduction(op: ops.Reduction, padding: Padding) -> Padded:
    x, one = padding[op.x].tamed(), ops.const(1, I32)
    lengths = tuple(
        one if axis in op.axes else length
        for axis, length in enumerate(x.lengths)
        if op.keep_dims or axis not in op.axes
    )
    if isinstance(op, ops.ReduceMean):
        return Padded(_mean(x, op.axes, op.keep_dims), lengths)
    return Padded(op.replace(x=x.filled(ops.const(_neutral(op), op.dtype), op.axes)), lengths)


def _neutral(op: ops.Reduction) -> object:
    """For extremes of integers, a bound will do, and keeps the tensor's own bounds tight."""
    if op.is_integer and isinstance(op, ops.ReduceMax | ops.ReduceMin):
        return op.bounds[isinstance(op, ops.ReduceMin)]
    return op.neutral()


def _mean(x: Padded, axes: tuple[int, ...], keep_dims: bool = True) -> Value:
    if x.mask(axes) is None:
        return ops.ReduceMean(x.data, axes, keep_dims)
    count = product([x.lengths[axis] for axis in axes])
    return ops.ReduceSum(x.filled(0, axes), axes, keep_dims) / ops.cast(count, x.data.dtype)


@pads(ops.Standardize)
def standardize(op: ops.Standardize, padding: Padding) -> Padded:
    x = padding[op.x]
    if x.mask(op.axes) is None:
        return x._replace(data=padding.on_data(op))
    centred = x.data - _mean(x, op.axes)
    variance = _mean(x._replace(data=centred * centred), op.axes)
    return x._replace(data=centred / ops.Sqrt(variance + op.epsilon))


@pads(ops.CumSum)
def running_sum(op: ops.CumSum, padding: Padding) -> Padded:
    x = padding[op.x].tamed()
    return x._replace(data=op.replace(x=x.filled(0, [op.axis] if op.reverse else [])))


@pads(ops.Softmax, ops.LogSoftmax)
def softmax(op: ops.Softmax | ops.LogSoftmax, padding: Padding) -> Padded:
    x = padding[op.x]
    return x._replace(data=op.replace(x=x.filled(-inf, [op.axis % op.rank])))


@pads(ops.MatMul)
def matrix_product(op: ops.MatMul, padding: Padding) -> Padded:
    a, b = padding[op.a].tamed(), padding[op.b].tamed()
    left, right = op.a.rank - 1 - op.transpose_a, op.b.rank - 2 + op.transpose_b
    rows, columns = a.lengths[-2 + op.transpose_a], b.lengths[-1 - op.transpose_b]
    lengths = padding.shape(
        op, [*broadcast_lengths([a.lengths[:-2], b.lengths[:-2]]), rows, columns]
    )
    inner = min(a.lengths[left], b.lengths[right], key=capacity)

    def operand(x: Padded, axis: int) -> Value:
        x = x._replace(data=x.filled(0, [axis])).resized(axis, inner)
        return stretched(x, lengths[:-2], kept=2)

    return Padded(op.replace(a=operand(a, left), b=operand(b, right)), lengths)


@pads(ops.Convolution)
def convolution(op: ops.Convolution, padding: Padding) -> Padded | Sequence[Padded]:
    """Zeros behind a spatial axis act as the window's own padding, if it moves one by one."""
    x, filters = padding[op.x], padding[op.filters]
    spatial = [axis for axis in x.padded_axes if axis >= 2]
    is_plain = all(op.slides[axis - 2].stride == 1 for axis in spatial)
    if not (spatial and is_plain) or filters.padded_axes or 1 in x.padded_axes:
        return rows_apart(op, padding)
    data = op.replace(x=x.filled(0, spatial), filters=filters.data)
    sizes = ops.sizes(data, I32)
    lengths = [n + (size - capacity(n)) for n, size in zip(x.lengths, sizes)]
    return Padded(data, (x.lengths[0], sizes[1], *lengths[2:]))


@pads(ops.RandomUniform)
def draw(op: ops.RandomUniform, padding: Padding) -> Padded:
    lengths = padding.shape(op, elements(padding[op.target]))
    return Padded(op.replace(target=ops.vector(list(map(capacity, lengths)))), lengths)


@pads(ops.StringTensorUnpack)
def unpack_strings(op: ops.StringTensorUnpack, padding: Padding) -> Padded:
    raise OpError(
        "it reads a string input, whose bytes the runtime holds in a tensor of varying size. "
        "Cut the model behind its hashes and lookups with --input"
    )


@pads(ops.StringToHashBucket, ops.EqualStr, ops.VocabEncoder)
def read_spans(op: Op, padding: Padding) -> Padded:
    """A padded span is empty. No span reaches the padding of its pool."""
    data = op.map_inputs(lambda x: padding[x].filled(0) if x.dtype == I32 else padding[x].data)
    return Padded(data, padding[op.inputs[0]].lengths)
