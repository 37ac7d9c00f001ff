"""Keeps a matrix product, its bias and its activation together, for the runtime to fuse."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, Array, Op, Value, dims

from .rewriter import Flow, rule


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


class _Affine(NamedTuple):
    """`product * scale + shift`, with one scale and one shift for each column."""

    product: ops.MatMul
    scale: Array
    shift: Array

    def then(self, op: Op, operand: Array) -> _Affine | None:
        """The same, followed by arithmetic with a constant."""
        product, scale, shift = self
        with np.errstate(all="ignore"):
            match op:
                case ops.Add():
                    shift = shift + operand
                case ops.Subtract():
                    shift = shift - operand
                case ops.Multiply():
                    scale, shift = scale * operand, shift * operand
                case ops.Divide():
                    scale, shift = scale / operand, shift / operand
        return _Affine(product, scale, shift) if np.isfinite([scale, shift]).all() else None

    def build(self, rows: Value) -> Value:
        product = self.product
        scale = self.scale[:, None] if product.transpose_b else self.scale
        weights = product.b.constant("the weights") * scale.astype(product.dtype)
        scaled = product.replace(a=rows, b=ops.const(weights))
        return scaled + self.shift if self.shift.any() else scaled


def _column_constant(op: Op, source: Value) -> Array | None:
    """The constant, one number for each column, that `op` combines `source` with."""
    if not isinstance(op, ops.Add | ops.Subtract | ops.Multiply | ops.Divide):
        return None
    commutes = isinstance(op, ops.Add | ops.Multiply)
    other = op.right if op.left is source else op.left if commutes else None
    if other is None or other.const is None or op.shape != source.shape:
        return None
    return other.const.ravel() if all(dim == 1 for dim in other.shape[:-1]) else None


def fold_scales(flow: Flow) -> Flow:
    """Scales and shifts after a dense layer, as of batch norm, go into its weights and bias.

    No rule can do it: where something else reads the layer too, it would be computed twice.
    """
    chains: dict[Op, _Affine] = {}
    for op in flow.ops:
        if isinstance(op, ops.MatMul) and op.is_float and op.b.rank == 2 and op.b.const is not None:
            chains.update(_scaled_chain(flow, op))
    if not chains:
        return flow
    rows: dict[Op, Value] = {}

    def folded(old: Op, new: Op) -> Value | None:
        if isinstance(new, ops.MatMul):
            rows[old] = new.a
        return chains[old].build(rows[chains[old].product]) if old in chains else None

    return flow.rebuild(folded)


def _scaled_chain(flow: Flow, product: ops.MatMul) -> dict[Op, _Affine]:
    """The last op of the arithmetic that alone reads `product`, if any of that scales it."""
    columns = ops.stored_shape(product.b)[0 if product.transpose_b else 1]
    last: Op = product
    affine = _Affine(product, np.ones(columns), np.zeros(columns))
    while len(users := flow.users[last]) == 1:
        operand = _column_constant(users[0], last)
        if operand is None or (longer := affine.then(users[0], operand)) is None:
            break
        last, affine = users[0], longer
    # Weights that other layers share would have to be stored twice.
    is_worthwhile = (affine.scale != 1).any() and len(flow.users[product.b]) == 1
    return {last: affine} if is_worthwhile else {}


@rule(ops.MatMul, stage="finish")
def single_unit_as_a_sum(op: ops.MatMul) -> Value | None:
    """A layer of one unit is a weighted sum, which the runtime starts much sooner."""
    weights = op.b.const
    if weights is None or weights.ndim != 2 or op.shape[-1] != 1 or op.dtype != F32:
        return None
    if op.rank != 2 or op.is_static or op.transpose_a or op.a.shape[-1] != weights.size:
        return None
    return ops.reduce_sum(op.a * weights.ravel(), -1, keep_dims=True)
