"""Checks in one go that sparse inputs have as many rows as the batch."""

from collections import defaultdict
from itertools import accumulate

from mo_ext import ops
from mo_ext.ir import I64, Check, Graph, Op, Parameter, Value, dims


def merge_batch_checks(flow: Graph) -> Graph:
    """A dense shape that is checked to start with `rows` need not be made anew from `rows`.

    Earlier stages rely on that rebuilt shape to know the batch. Five steps for each input would be
    most of the plan of a model with many sparse features.
    """
    groups: dict[Value, dict[Check, Parameter]] = defaultdict(dict)
    for check in flow.checks:
        match check:
            case Check(ops.NotEqual(first, rows), (_,)) if shape := _owner(first, 0):
                if not rows.rank:
                    groups[rows][check] = shape
    groups = {rows: shapes for rows, shapes in groups.items() if len(shapes) > 1}
    checked = {(rows, shape) for rows, shapes in groups.items() for shape in shapes.values()}
    lasts = {[*shapes][-1]: rows for rows, shapes in groups.items()}
    merged = {check for shapes in groups.values() for check in shapes}

    def change(old: Op, new: Op) -> Value | tuple[()] | None:
        match old:
            case Check() if old in lasts:
                return _one_check(groups[lasts[old]], new.inputs[0].op.inputs[1])
            case Check() if old in merged:
                return ()
            case ops.Stack((rows, *rest)) if rest and (shape := _owner(rest[0], 1)):
                owners = {_owner(size, axis) for axis, size in enumerate(rest, 1)}
                if (rows, shape) in checked and owners == {shape} and old.shape == shape.shape:
                    return shape
        return None

    return flow.rebuild(change) if groups else flow


def _owner(x: Value, position: int) -> Parameter | None:
    """The input of fixed length whose element at that position `x` is."""
    match x:
        case ops.Gather(Parameter() as shape, index) if index.is_always(position) and not x.rank:
            return shape if shape.is_static and shape.dtype == I64 else None
    return None


def _one_check(shapes: dict[Check, Parameter], rows: Value) -> Check:
    *starts, _ = accumulate((int(dims.upper_bound(x.size)) for x in shapes.values()), initial=0)
    claimed = ops.Gather(ops.Concat(tuple(shapes.values()), 0), ops.const(starts), 0)
    return Check(ops.NotEqual(claimed, rows), tuple(check.messages[0] for check in shapes))
