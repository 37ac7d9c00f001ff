"""Stores weights in fewer bits, in forms that the runtime does not expand when it loads tables."""

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, I32, Array, Graph, Op, Value, in_order

_FEWEST_ELEMENTS = 256  # smaller constants save nothing, and are seldom learned
_NARROWEST_INT8_ROW = 8  # beside a shorter row, its scale costs most of what is saved
_MOST_FLAT_ELEMENTS = 2**29  # the runtime's vectorized Gather counts bytes in 32 bits
_ROUNDING = (ops.Floor, ops.Round, ops.Ceiling, ops.FloorMod, ops.Bucketize)
_CASTS = (ops.Convert, ops.EdgeConvert)
_F16 = np.finfo(np.float16)


def compress_weights(flow: Graph, compress_to_fp16: bool, compress_tables: str | None) -> Graph:
    replacements: dict[Op, Value] = {}
    weights = [x for x in flow.ops if _is_weight(x, flow)]
    exact = _deciding_ops(flow) if weights else set()
    for weight in (x for x in weights if x not in exact):
        users = flow.users[weight]
        is_table = all(_looks_up(user, weight) for user in users)
        if compress_tables and is_table and _fits_int8(weight):
            replacements[weight] = _as_int8(weight)
        elif compress_to_fp16 and _fits_f16(weight):
            is_flat = is_table and _can_be_flat(weight, users)
            replacements[weight] = ops.Decompress((_as_flat_f16 if is_flat else _as_f16)(weight))

    def change(old: Op, new: Op) -> Value | None:
        table = old.inputs[0] if isinstance(old, ops.Gather | ops.BagSum) else None
        if table is None or (stored := replacements.get(table.op)) is None:
            return new.map_inputs(lambda x: replacements.get(x.op, x)) if _is_layer(new) else None
        if isinstance(new, ops.BagSum):
            # Its kernel would expand the whole table, so it sums rows that are gathered first.
            rows = _rows(stored, table, new.ids)
            return ops.BagSum(rows, ops.arange(ops.size(new.ids, 0, I32), I32), new.offsets)
        return _rows(stored, table, new.inputs[1])

    return flow.rebuild(change) if replacements else flow


def _is_weight(op: Op, flow: Graph) -> bool:
    """Whether `op` is a sizeable float constant that only lookups and layers read."""
    if op.inputs or not op.outputs or not ops.is_stored(op) or op.dtype != F32:
        return False
    is_large = np.prod(ops.stored_shape(op)) >= _FEWEST_ELEMENTS
    return bool(is_large) and all(_looks_up(x, op) or _is_layer(x) for x in flow.users[op])


def _looks_up(op: Op, table: Value) -> bool:
    takes_rows = isinstance(op, ops.BagSum) or (isinstance(op, ops.Gather) and op.axis == 0)
    return takes_rows and op.inputs[0] is table


def _is_layer(op: Op) -> bool:
    return isinstance(op, ops.MatMul | ops.Filtering)


def _deciding_ops(flow: Graph) -> set[Op]:
    """All that is rounded to an id or a bucket, and all that is compared as it is.

    A layer's scores are no exact quantity, so ranking or comparing them protects nothing before it.
    """
    rounded: list[Op] = []
    compared: list[Op] = []
    for op in flow.ops:
        floats = [x.op for x in op.inputs if x.is_float]
        is_discrete = not all(x.is_float for x in op.outputs)
        if isinstance(op, _ROUNDING) or (isinstance(op, _CASTS) and is_discrete):
            rounded += floats
        elif op.body_fields or (is_discrete and not _ignores_rounding(op)):
            compared += floats
    opaque = {op for op in flow.ops if isinstance(op, ops.ShapeOf)}
    layers = {op for op in flow.ops if _is_layer(op)}
    return {*in_order(rounded, opaque), *in_order(compared, opaque | layers)}


def _ignores_rounding(op: Op) -> bool:
    with_itself = isinstance(op, ops.Comparison) and op.left is op.right
    return with_itself or isinstance(op, ops.ShapeOf | ops.IsNaN | ops.BelowItself)


def _fits_f16(weight: Value) -> bool:
    """No finite number overflows, and nowhere do most of them lose digits by being tiny."""
    for chunk in ops.chunks(weight):
        sizes = np.abs(chunk)
        if np.any((sizes > _F16.max) & (sizes < np.inf)):
            return False
        normal = np.count_nonzero(sizes >= _F16.smallest_normal)
        if 2 * normal < np.count_nonzero(sizes):
            return False
    return True


def _as_f16(weight: Value) -> Value:
    return ops.map_rows(
        lambda rows: rows.astype(np.float16), weight, made_from=ops.Recoding(weight)
    )


def _can_be_flat(table: Value, lookups: Sequence[Op]) -> bool:
    never_wraps = all(isinstance(op, ops.BagSum) or op.inputs[1].bounds[0] >= 0 for op in lookups)
    return never_wraps and bool(np.prod(ops.stored_shape(table)) < _MOST_FLAT_ELEMENTS)


def _as_flat_f16(table: Value) -> Value:
    """The runtime gathers f16 elements of a vector some twenty times as fast as those of rows."""
    count, *row_shape = ops.stored_shape(table)
    width = int(np.prod(row_shape))

    def read(start: int, stop: int) -> Array:
        first = start // width
        elements = ops.read_rows(table, first, -(-stop // width)).astype(np.float16).ravel()
        return elements[start - first * width : stop - first * width]

    flat = ops.Streamed(np.dtype(np.float16), (count * width,), read, ops.Recoding(table))
    # One spare element, since vector instructions fetch four bytes at a time.
    return ops.join_rows([flat, ops.const([0], np.float16)])


def _fits_int8(table: Value) -> bool:
    shape = ops.stored_shape(table)
    if len(shape) != 2 or shape[1] < _NARROWEST_INT8_ROW:
        return False
    return all(np.all(np.abs(chunk) < 1e38) for chunk in ops.chunks(table))


def _as_int8(table: Value) -> Value:
    def to_levels(rows: Array) -> Array:
        return np.rint(rows / _row_scales(rows)).astype(np.int8)

    scales = ops.map_rows(_row_scales, table)
    levels = ops.map_rows(to_levels, table, made_from=ops.Recoding(table, scales))
    return ops.Decompress(levels) * scales


def _row_scales(rows: Array) -> Array:
    """Never subnormal: the runtime would read that as zero, and copy all the scales to do so."""
    scales: Array = np.abs(rows).max(axis=1, keepdims=True) / np.float32(127)
    return scales.clip(min=np.finfo(F32).smallest_normal)


def _rows(stored: Value, table: Value, ids: Value) -> Value:
    """The rows of `table` at `ids`, read from its compressed form."""
    if stored.rank == table.rank:
        return ops.Gather(stored, ids)
    row_shape = ops.stored_shape(table)[1:]
    within_row = np.arange(np.prod(row_shape), dtype=I32).reshape(row_shape)
    starts = ops.expand_to_rank(ops.cast(ids, I32) * within_row.size, ids.rank + len(row_shape))
    return ops.Gather(stored, starts + within_row)
