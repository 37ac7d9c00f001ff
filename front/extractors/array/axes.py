"""Axes that arrive as inputs, whether they are constants or known only at run time."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value


def axis_of(axis: Value) -> int:
    """An input that holds one constant axis."""
    array = axis.constant("the axis")
    if array.size != 1:
        raise OpError("the axis must be one number")
    return int(array.item())


def listed_axes(axes: Value, rank: int) -> list[int]:
    """Constant axes, counted from the front. None may repeat."""
    listed = [ops.normal_axis(axis, rank) for axis in axes.constant("the axes").ravel().tolist()]
    if len(set(listed)) < len(listed):
        raise OpError("an axis is named twice")
    return listed


def checked_axes(axes: Value, rank: int) -> Value:
    """Run-time axes, counted from the front. Bad ones raise, and become some axis."""
    given = ops.as_index(axes)
    ops.check((given < -rank) | (given >= rank), "an axis is out of range")
    return ops.clamp(ops.where(given < 0, given + rank, given), 0, max(rank - 1, 0))


def axis_matches(axes: Value, rank: int) -> Value:
    """For each of some axes, a row that is true in that axis's place."""
    return ops.equal(ops.reshape(checked_axes(axes, rank), [-1, 1]), ops.arange(rank, I32))


def axis_mask(axes: Value, rank: int) -> Value:
    """For each axis of a tensor, whether it is among `axes`. None may repeat."""
    uses = ops.reduce_sum(ops.cast(axis_matches(axes, rank), I32), 0)
    ops.check(uses > 1, "an axis is named twice")
    return uses > 0


class Along:
    """A tensor for work along one axis: that is axis `axis` of `view`.

    With a constant axis the view is the tensor itself. With a run-time one it has three axes: all
    that precede the chosen one, that one, and all that follow.
    """

    def __init__(self, x: Value, axis: Value) -> None:
        self._x = x
        self._position: Value | None = None
        if axis.const is not None:
            self.view, self.axis = x, ops.normal_axis(axis_of(axis), x.rank)
            return
        if not x.rank:
            raise OpError("a scalar has no axis")
        self._position = position = checked_axes(ops.reshape(axis, []), x.rank)
        shape, places = ops.shape_of(x), ops.arange(x.rank, I32)
        before, after = (
            ops.reduce_over(ops.ReduceProd, ops.where(side, shape, 1))
            for side in (places < position, places > position)
        )
        self.view, self.axis = ops.reshape(x, [before, ops.gather(shape, position), after]), 1

    def restore(self, result: Value) -> Value:
        """What was computed from the view, with the tensor's other axes again.

        Any number of axes, none too, may have taken the chosen one's place.
        """
        if self._position is None:
            return result
        rank, made = self._x.rank, result.rank - 2
        places = ops.arange(rank + made - 1, I32)
        offsets = places - self._position
        sources = ops.where(offsets < made, offsets + rank, places - (made - 1))
        sizes = ops.vector([*ops.sizes(self._x), *ops.sizes(result)[1:-1]])
        return ops.reshape(result, ops.gather(sizes, ops.where(offsets < 0, places, sources)))
