"""Keeps a matrix product, its bias and its activation together, for the runtime to fuse."""

from mo_ext import ops
from mo_ext.ir import Value, dims

from ..rewriter import rule


@rule(ops.Reshape, stage="fuse")
def product_of_batches(op: ops.Reshape) -> Value | None:
    """Rows need not be laid out as one matrix to be multiplied by another, as `tensordot` does."""
    match op.x:
        case ops.MatMul(ops.Reshape(x) as rows, weights, False) as product:
            is_flattened = rows.rank == weights.rank == 2 and rows.shape[1:] == x.shape[-1:]
            if is_flattened and x.rank > 2 and op.shape == (*x.shape[:-1], product.shape[1]):
                return product.replace(a=x)
    return None


@rule(ops.Add, stage="fuse")
def bias_before_split(op: ops.Add) -> Value | None:
    """A bias is added before a product's last axis is split, as into the heads of attention."""
    bias = op.right
    match op.left:
        case ops.Reshape(ops.MatMul() as product) as split if bias.const is not None:
            fits = bias.rank > 1 and split.shape[-bias.rank :] == bias.shape
            if fits and dims.product(bias.shape) == product.shape[-1]:
                return split.replace(x=product + ops.flatten(bias))
    return None
