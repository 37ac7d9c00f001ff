"""Identities of the ops on sparse tensors."""

from mo_ext import ops

from ..rewriter import Replacement, rule


@rule(ops.SparseReshape)
def unchanged_sparse_shape(op: ops.SparseReshape) -> Replacement:
    """Reshaping a sparse tensor to the shape that it has does nothing."""
    if op.shape.items is None or op.shape.items != op.outputs[1].items:
        return None
    op.check_inferable()
    return op.indices, op.shape
