"""Spells recurrent layers and convolutions over one axis as matrix products.

Among feature work they are small, and a call into OpenVINO would cost more than they do.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, I32, Array, Value

from ..rewriter import rule

_WIDEST_WINDOW = 16
_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "relu": ops.Relu,
    "sigmoid": ops.Sigmoid,
    "tanh": ops.Tanh,
}


@rule(ops.Convolution, stage="kernels")
def convolution_as_product(op: ops.Convolution) -> Value | None:
    """Over one axis, each window's channels side by side make a row of a matrix product."""
    filters, widths = op.filters.const, op.widths
    if op.is_grouped or filters is None or max(widths) > _WIDEST_WINDOW or not filters.size:
        return None
    plain = ops.Slide(), ops.Slide(padding=None)
    moving = [k for k, slide in enumerate(op.slides) if widths[k] > 1 or slide not in plain]
    if len(moving) > 1:
        return None
    x = ops.transpose(op.x, [0, *range(2, op.rank), 1])
    weights = ops.const(np.moveaxis(filters, 1, -1).reshape(len(filters), -1))
    product: Value | None = None
    for k in moving:
        slide, width = op.slides[k], widths[k]
        x, stops = _padded(x, k + 1, slide, width)
        if k + 3 == op.rank and slide.dilation == 1 < width and op.dtype == F32:
            # A window's channels lie side by side already.
            product = ops.Dense(x, weights, None, False, True, False, width, slide.stride)
        else:
            span = ops.maximum((stops - 1) * slide.stride + 1, 0)
            starts = range(0, slide.reach(width), slide.dilation)
            x = ops.concat(
                [ops.slice_axis(x, k + 1, at, span + at, slide.stride) for at in starts], -1
            )
    product = product or ops.MatMul(x, weights, transpose_b=True)
    return ops.transpose(product, [0, op.rank - 1, *range(1, op.rank - 1)])


def _padded(x: Value, axis: int, slide: ops.Slide, width: int) -> tuple[Value, Value]:
    """`x` with its padding, and in how many places the window stops."""
    length, reach = ops.size(x, axis), slide.reach(width)
    before: int | Value
    after: int | Value
    if slide.padding is None:
        stops = (length + (slide.stride - 1)) // slide.stride
        missing = ops.maximum((stops - 1) * slide.stride + reach - length, 0)
        before, after = missing // 2, missing - missing // 2
    else:
        before, after = slide.padding
        room = length + (before + after - reach + slide.stride)
        ops.check(room <= -slide.stride, "the input is smaller than the window")
        stops = ops.maximum(room // slide.stride, 0)
    if slide.padding == (0, 0):
        return x, stops
    first, last = ([n if k == axis else 0 for k in range(x.rank)] for n in (before, after))
    return ops.pad(x, first, last), stops


@rule(ops.Recurrence, stage="kernels")
def recurrence_as_loop(op: ops.Recurrence) -> Sequence[Value]:
    """A recurrent layer is a loop over its cell."""
    by_step, steps = ops.transpose(op.x, [1, 0, 2]), ops.size(op.x, 1, I32)
    loop = ops.OpenLoop(steps, ops.const(True))
    with loop.trace:
        states = [ops.Argument((), x.dtype, x.shape) for x in op.states]
        x = ops.Squeeze(by_step[loop.step : loop.step + 1], (0,))
        following = _cell(op, x, *states)
        loop.rows = [ops.expand_dims(following[0], 0)]
    loop.carried = list(map(ops.Carried, op.states, states, following))
    *last, rows = loop.close()
    rows = ops.reshape(rows, [steps, *ops.sizes(op.states[0])])  # which no step leaves unknown
    return [ops.transpose(rows, [1, 0, 2]), *last]


def _cell(op: ops.Recurrence, x: Value, state: Value, memory: Value | None = None) -> list[Value]:
    """Each gate has a product of its own, so that nothing has to be cut apart afterwards."""
    weights = [w.constant("a weight") for w in (op.input_weights, op.state_weights, op.bias)]
    units, gate = weights[1].shape[1], _ACTIVATIONS[op.kind.activations[0]]
    of_x, of_state, biases = (np.split(w, len(w) // units) for w in weights)

    def layer(source: Value, matrix: Array, number: int) -> Value:
        return ops.MatMul(source, ops.const(matrix), transpose_b=True) + biases[number]

    def of_both(number: int, hidden: Value = state) -> Value:
        matrix = np.concatenate([of_x[number], of_state[number]], 1)
        return layer(ops.concat([x, hidden], 1), matrix, number)

    if op.kind.layer == "RNNSequence":
        return [gate(of_both(0))]
    if memory is not None:
        memory = gate(of_both(0)) * memory + gate(of_both(1)) * ops.Tanh(of_both(2))
        return [gate(of_both(3)) * ops.Tanh(memory), memory]
    update, reset = gate(of_both(0)), gate(of_both(1))
    if op.kind.linear_before_reset:
        candidate = ops.Tanh(layer(x, of_x[2], 2) + reset * layer(state, of_state[2], 3))
    else:
        candidate = ops.Tanh(of_both(2, reset * state))
    return [candidate + update * (state - candidate)]
