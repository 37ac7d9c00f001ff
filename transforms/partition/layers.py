"""Makes one step of a matrix product, and its bias and ReLU or its top k."""

from mo_ext import ops
from mo_ext.ir import F32, Graph, Op, Value, dims

_ITEMS_FOR_EACH_RANKED = 64
_MOST_DOTS = 2  # with so few rows or columns, dot products beat transposing a matrix


def fuse_layers(flow: Graph) -> Graph:
    def change(old: Op, new: Op) -> Value | None:
        if isinstance(new, ops.MatMul) and new.dtype == F32:
            return _as_layer(new)
        if isinstance(new, ops.Ranked) and len(flow.users[old.inputs[0]]) == 1:
            return _as_retrieval(new)
        if not isinstance(new, ops.Add | ops.Relu):
            return None
        for before, layer in zip(old.inputs, new.inputs):
            if (
                isinstance(layer, ops.Dense)
                and not layer.rectifies
                and len(flow.users[before]) == 1
            ):
                if isinstance(new, ops.Relu):
                    return layer.replace(rectifies=True)
                bias = new.right if layer is new.left else new.left
                if layer.bias is None and _is_bias(bias, layer):
                    return layer.replace(bias=bias)
        return None

    return flow.rebuild(change) if any(isinstance(op, ops.MatMul) for op in flow.ops) else flow


def _as_retrieval(op: ops.Ranked) -> Value | None:
    match op.x:
        case ops.Dense(queries, items, None, False, transposes, False, 1) if op.mode == "max":
            is_few = dims.at_most(op.k.bounds[1] * _ITEMS_FOR_EACH_RANKED, op.x.shape[-1])
            if is_few and ops.is_stored(items) and items.rank == 2:
                return ops.RankedProducts(queries, items, op.k, transposes)
    return None


def _is_bias(x: Value, layer: Value) -> bool:
    is_row = x.shape[-1:] == layer.shape[-1:] and x.size == layer.shape[-1]
    return is_row and x.is_static and x.rank <= layer.rank


def _as_layer(op: ops.MatMul) -> Value:
    """The kernel streams the rows of the right matrix, or takes dot products with a few columns."""
    b, transpose_b = op.b, op.transpose_b
    is_one_product = dims.product(b.shape[:-2]) == 1 and not op.transpose_a
    rows = dims.upper_bound(dims.product(op.shape[:-1]) if is_one_product else op.shape[-2])
    columns = dims.upper_bound(op.shape[-1])
    is_few = min(rows, columns) <= _MOST_DOTS if transpose_b else columns == 1
    is_laid_out_at_load = ops.is_stored(b) and b.rank == 2
    if not is_laid_out_at_load and transpose_b != (is_few and not op.transpose_a):
        b, transpose_b = (
            ops.transpose(b, [*range(b.rank - 2), b.rank - 1, b.rank - 2]),
            not transpose_b,
        )
    return ops.Dense(op.a, b, None, op.transpose_a, transpose_b, False)
