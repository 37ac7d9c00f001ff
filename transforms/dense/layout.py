"""Keeps the channels on axis 1 between the ops that need them there.

Each such op arrives between two transposes. The second sinks through whatever reads it, until it
cancels against the next op's first. The runtime then chooses the layout in memory for itself.
"""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import Graph, Op, Value

from ..rewriter import rule

_CHANNELS_FIRST = (ops.Sliding, ops.LocalResponseNorm, ops.Interpolate, ops.DepthMove)
_KEEP_RANK = (ops.Elementwise, ops.Concat, ops.Pad, ops.Slice)


def sink_transposes(flow: Graph) -> Graph:
    """No rule can do it: other transposes, as those of attention, are best left where they are."""
    if not any(isinstance(op, _CHANNELS_FIRST) for op in flow.ops):
        return flow
    wanted = _wanted_channels_first(flow)
    sinking: set[Value] = set()

    def sunk(old: Op, op: Op) -> Value | None:
        if isinstance(op, ops.Transpose) and isinstance(old.inputs[0], _CHANNELS_FIRST):
            sinking.add(op)
            return None
        if isinstance(op, ops.Reshape) and (enlarged := _repeated_pixels(op, sinking)):
            sinking.add(enlarged)
            return enlarged
        turned = [x for x in op.inputs if x in sinking and isinstance(x, ops.Transpose)]
        if not turned:
            return None
        source = max(turned, key=lambda x: x.rank)
        if old not in wanted and _would_add_transposes(op):
            return None
        made = _behind(op, source)
        if isinstance(made, ops.Transpose):
            sinking.add(made)
        return made

    return flow.rebuild(sunk)


def _repeated_pixels(op: ops.Reshape, feature_maps: set[Value]) -> Value | None:
    """`tf.repeat` along a spatial axis, with which Keras upsamples, is a resize."""
    match op.x:
        case ops.Broadcast(ops.Unsqueeze(ops.Transpose(x, (0, 2, 3, 1)) as image, (added,))):
            spread = op.x.shape
        case _:
            return None
    if image not in feature_maps or not x.is_float or added not in (2, 3) or len(spread) != 5:
        return None
    times, lengths = spread[added], ops.sizes(image)
    if not isinstance(times, int) or times not in ops.EXACT_REPEATS:
        return None
    lengths[added - 1] *= times
    if spread[:added] + spread[added + 1 :] != image.shape or ops.vector(lengths).items != op.shape:
        return None
    return image.replace(x=ops.Interpolate(x, ops.vector(lengths[1:3]), "nearest", "half_pixel"))


def _wanted_channels_first(flow: Graph) -> set[Op]:
    """The ops from which a transpose could sink on until it cancels."""
    wanted: set[Op] = set()
    for op in reversed(flow.ops):
        if isinstance(op, _CHANNELS_FIRST) and isinstance(op.x, ops.Transpose):
            wanted.add(op.x.x.op)
        elif op in wanted and isinstance(op, _KEEP_RANK):
            wanted.update(x.op for x in op.inputs)
    return wanted


def _would_add_transposes(op: Op) -> bool:
    return any(
        x.const is None and not isinstance(x, ops.Transpose) and len(_long_axes(x)) > 2
        for x in op.inputs
    )


def _long_axes(x: Value) -> list[int]:
    return [axis for axis, dim in enumerate(x.shape) if dim != 1]


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _turned(x: Value, order: Sequence[int]) -> Value:
    """A transpose that cancels where it can. Missing axes count as leading ones of length one."""
    if not x.rank:
        return x
    if x.const is not None:
        padded = x.const.reshape((1,) * (len(order) - x.rank) + x.const.shape)
        return ops.const(padded.transpose(order))
    x = ops.expand_dims(x, range(len(order) - x.rank))
    if isinstance(x, ops.Transpose):
        return ops.transpose(x.x, [x.order[axis] for axis in order])
    return ops.transpose(x, order)


def _behind(op: Op, source: ops.Transpose) -> Value | None:
    """`op`, computed before the transpose `source` that it reads."""
    x, order = source.x, source.order
    back = inverse(order)
    inner: Value
    match op:
        case ops.Transpose():
            return _turned(source, op.order)
        case ops.Size():
            return ops.size(x, order[op.axis])
        case ops.Elementwise() if op.rank == source.rank:
            inner = op.map_inputs(lambda value: _turned(value, back))
        case ops.Concat():
            inner = ops.concat([_turned(part, back) for part in op.parts], order[op.axis])
        case ops.Slice() if op.x is source:
            inner = op.replace(x=x, axis=order[op.axis])
        case ops.Pad() if op.x is source:
            before, after = (ops.gather(ends, ops.const(back)) for ends in (op.before, op.after))
            inner = op.replace(x=x, before=before, after=after)
        case ops.Gather() | ops.Take() if op.indices.rank == 1 and not op.batch_dims:
            inner = op.replace(data=x, axis=order[op.axis])
        case ops.Reduction() | ops.Squeeze() | ops.Standardize() if not _is_layer_norm(op):
            inner = op.replace(x=x, axes=tuple(sorted(order[axis] for axis in op.axes)))
            if op.rank < source.rank:
                kept = [old for axis, old in enumerate(order) if axis not in op.axes]
                order = tuple(map(sorted(kept).index, kept))
        case _:
            return None
    return ops.transpose(inner, order)


def _is_layer_norm(op: Op) -> bool:
    """The runtime's fast kernel needs these axes to be the last."""
    return isinstance(op, ops.Standardize) and op.rank - 1 in op.axes


@rule(ops.Transpose, stage="layout")
def transpose_as_view(op: ops.Transpose) -> Value | None:
    """A transpose that moves only axes of length one moves no element."""
    moved = [op.order[axis] for axis in _long_axes(op)]
    if moved != sorted(moved):
        return None
    x = op.x
    while isinstance(x, ops.View) and not x.equalities and _lengths(x.x) == _lengths(x):
        x = x.x
    if isinstance(x, ops.Reduction) and x.replace(keep_dims=True).shape == op.shape:
        return x.replace(keep_dims=True)
    bare = ops.squeeze(x, [axis for axis, dim in enumerate(x.shape) if dim == 1])
    return ops.expand_dims(bare, [axis for axis, dim in enumerate(op.shape) if dim == 1])


def _lengths(x: Value) -> list[object]:
    return [dim for dim in x.shape if dim != 1]
