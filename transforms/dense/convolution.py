"""Folds into a convolution, pool or resize what TensorFlow spells around it."""

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, Array, Graph, Op, Parameter, Value, dims

from ..rewriter import rule
from .affine import Affine, affine_after
from .layout import inverse


@rule(ops.BatchToSpace, stage="fuse")
def dilated_convolution(op: ops.BatchToSpace) -> Value | None:
    """A convolution of each place within the blocks on its own is a dilated convolution."""
    match op.x:
        case ops.Transpose(ops.Convolution(ops.Transpose(ops.SpaceToBatch() as spread)) as conv):
            entry, leaving = conv.inputs[0].op, op.x
        case _:
            return None
    rank, rates = op.rank, op.widths
    is_channels_last = (entry.args[1], leaving.order) == (
        (0, rank - 1, *range(1, rank - 1)),
        (0, *range(2, rank), 1),
    )
    if not is_channels_last or spread.widths != rates or conv.slides != (ops.Slide(),) * len(rates):
        return None
    slides = []
    for rate, padding, crop in zip(rates, spread.margins, op.margins):
        # What was added only to fill the last block is cropped again.
        match rate, padding[0] - crop[0], padding[1] - crop[1]:
            case int(dilation), int(before), int(after) if min(before, after) >= 0:
                slides.append(ops.Slide(1, dilation, (before, after)))
            case _:
                return None
    return leaving.replace(x=conv.replace(x=entry.replace(x=spread.x), slides=tuple(slides)))


@rule(ops.Sliding, stage="fuse")
def one_axis_fewer(op: ops.Filtering | ops.Pooling) -> Value | None:
    """A window of width one needs no axis of length one, as TensorFlow adds for sequences."""
    lifted, order = _untransposed(op.x)
    if not isinstance(lifted, ops.Unsqueeze) or len(lifted.axes) > 1 or op.rank < 4:
        return None
    (added,), slides, widths = lifted.axes, list(op.slides), list(op.widths)
    axis = order.index(added)
    if axis < 2 or widths.pop(axis - 2) != 1 or slides.pop(axis - 2).padding not in (None, (0, 0)):
        return None
    shorter = [old - (old > added) for old in order if old != added]
    x = ops.transpose(lifted.x, shorter)
    if isinstance(op, ops.Pooling):
        result: Value = type(op)(x, tuple(slides), tuple(widths))
    else:
        result = type(op)(x, tuple(slides), ops.squeeze(op.filters, axis - op.rank))
    return ops.transpose(ops.expand_dims(ops.transpose(result, inverse(shorter)), added), order)


@rule(ops.Interpolate, stage="layout")
def single_repetition(op: ops.Interpolate) -> Value | None:
    """Pixels that are repeated along one axis and then along the other are repeated at once."""
    inner = op.x
    if not (isinstance(inner, ops.Interpolate) and inner.mode == op.mode == "nearest"):
        return None
    steps = zip(inner.x.shape, inner.shape, op.shape)
    return op.replace(x=inner.x) if all(mid in (old, new) for old, mid, new in steps) else None


def convolve_before_enlarging(flow: Graph) -> Graph:
    """A resize mixes pixels and a pointwise convolution channels, so either may come first.

    No rule can do it: where something else reads the resize too, it would run twice.
    """
    found = {
        op for op in flow.ops if _narrows_enlarged_image(op) and len(flow.users[op.inputs[0]]) == 1
    }

    def swapped(old: Op, new: Op) -> Value | None:
        if old not in found:
            return None
        resize = new.inputs[0].op
        return resize.replace(x=new.replace(x=resize.inputs[0]))

    return flow.rebuild(swapped) if found else flow


def _narrows_enlarged_image(op: Op) -> bool:
    match op:
        case ops.Convolution(ops.Interpolate(image) as resize, slides) if set(op.widths) == {1}:
            is_pointwise = all(x.stride == 1 and x.padding in (None, (0, 0)) for x in slides)
            enlarges = all(map(dims.at_most, image.shape[2:], resize.shape[2:]))
            return is_pointwise and enlarges and dims.at_most(op.shape[1], image.shape[1])
    return False


def _untransposed(x: Value) -> tuple[Value, Sequence[int]]:
    return (x.x, x.order) if isinstance(x, ops.Transpose) else (x, range(x.rank))


@rule(ops.Convolution, ops.MaxPool, stage="layout")
def joined_padding(op: ops.Convolution | ops.MaxPool) -> Value | None:
    """Zeros around the input are a convolution's padding, and a pool's if nothing is below zero."""
    pad, order = _untransposed(op.x)
    if not (isinstance(pad, ops.Pad) and pad.mode == "constant" and pad.filler.is_always(0)):
        return None
    if pad.before.const is None or pad.after.const is None:
        return None
    batch, channels, *ends = [(int(pad.before.const[k]), int(pad.after.const[k])) for k in order]
    if any(batch + channels) or any(slide.padding is None for slide in op.slides):
        return None
    slides = []
    for slide, (before, after), width in zip(op.slides, ends, op.widths):
        own = slide.padding or (0, 0)
        padding = (own[0] + before, own[1] + after)
        if max(padding) >= slide.reach(width):
            return None  # a window would hold nothing but padding
        slides.append(slide._replace(padding=padding))
    if isinstance(op, ops.MaxPool) and not isinstance(pad.x, ops.Relu):
        return None
    return op.replace(x=ops.transpose(pad.x, order), slides=tuple(slides))


@rule(ops.Convolution, ops.AvgPool, stage="layout", is_needed=True)
def padding_kept_apart(op: ops.Convolution | ops.AvgPool) -> Value | None:
    """Padding one element too many and cutting it off changes nothing.

    The runtime would merge a `Pad` into SAME padding of unknown size, and lose the latter.
    """
    pad, order = _untransposed(op.x)
    if not isinstance(pad, ops.Pad) or pad.mode != "constant" or op.slides[0].padding is not None:
        return None
    longer = pad.replace(after=pad.after + np.array([axis == order[-1] for axis in range(op.rank)]))
    return op.replace(x=ops.transpose(longer, order)[..., :-1])


@rule(ops.Convolution, stage="layout")
def scaled_image(op: ops.Convolution) -> Value | None:
    """A number that scales the model's input scales the first filters instead."""
    scaled, order = _untransposed(op.x)
    match scaled:
        case ops.Multiply(Parameter() as image, scale) if op.dtype == F32 and not scale.rank:
            if scale.const is not None and op.filters.const is not None and 0 < scale.const < 2**16:
                filters = ops.const(op.filters.const * scale.const)
                return op.replace(x=ops.transpose(image, order), filters=filters)
    return None


def fold_into_filters(flow: Graph) -> Graph:
    """Scales and shifts after a convolution, as of batch norm, go into its filters and one bias.

    No rule can do it: where something else reads the convolution too, it would run twice.
    """
    ends: dict[Op, tuple[ops.Filtering, Affine]] = {}
    for op in flow.ops:
        if isinstance(op, ops.Filtering) and op.filters.const is not None:
            # Filters that other layers share would have to be stored twice.
            may_scale = len(flow.users[op.filters]) == 1 and op.dtype.itemsize >= 4
            chain, affine = affine_after(flow, op, 1 - op.rank, may_scale)
            ends[chain[-1]] = op, affine
    if not ends:
        return flow
    inputs: dict[Op, Value] = {}

    def folded(old: Op, new: Op) -> Value | None:
        if isinstance(new, ops.Filtering):
            inputs[old] = new.x
        if old not in ends:
            return None
        conv, affine = ends[old]
        channels = int(dims.upper_bound(conv.shape[1]))
        scale, shift = (np.broadcast_to(numbers, channels) for numbers in affine)
        result = conv.replace(x=inputs[conv])
        # The runtime gets wrong results where both kinds of convolution read one constant.
        if len(flow.users[conv.filters]) == 1 or isinstance(conv, ops.TransposedConvolution):
            result = result.replace(filters=_scaled_filters(conv, scale))
        return result + shift.reshape(1, -1, *[1] * len(conv.slides)) if shift.any() else result

    return flow.rebuild(folded)


def _scaled_filters(conv: ops.Filtering, scale: Array) -> Value:
    """The filters times the scale of their outputs, computed while the IR is written."""
    shape = ops.static_shape(conv.filters)
    sizes = [1] * len(shape)
    sizes[0] = shape[0] if conv.is_grouped else 1
    outputs = conv.is_grouped + isinstance(conv, ops.TransposedConvolution)
    sizes[outputs] = shape[outputs]
    factors = np.broadcast_to(scale.astype(conv.dtype).reshape(sizes), shape)
    filters = conv.filters.constant("the filters")

    def read(start: int, stop: int) -> Array:
        rows: Array = ops.contiguous(filters[start:stop]) * factors[start:stop]
        return rows

    return ops.Streamed(conv.dtype, shape, read)
