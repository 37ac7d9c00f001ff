"""Folds the arithmetic around dense layers into their weights, and merges layers of one input.

No rule can do it: what something else reads too would be computed twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Value

from ..columns.side_by_side import as_slices_of, merge_siblings
from .affine import Affine, affine_after, affine_before

# The product loses as many bits to cancellation as the shift of its input has.
_MOST_INPUT_SHIFT = 8
# A smaller scale belongs to a large input, whose weights float16 would round away.
_LEAST_INPUT_SCALE = 2.0**-6
_MOST_INPUT_SCALE = 2.0**32
_LEAST_NARROWING = 4  # below it, cutting the result up again costs more than merging saves


class _Layer(NamedTuple):
    """`last` is `after(before(source) @ weights)`."""

    source: Value
    before: Affine
    weights: Array
    after: Affine
    last: Op

    def folded(self) -> tuple[Array, Array]:
        """The weights and the bias that lead from `source` to `last` by themselves."""
        weights, before, after = self.weights, self.before, self.after
        bias = np.broadcast_to(after.shift, weights.shape[1])
        if before.shift.any():
            bias = bias + np.broadcast_to(before.shift, len(weights)) @ weights * after.scale
        if before.scales:
            weights = weights * before.scale.astype(weights.dtype)[:, None]
        return weights * after.scale.astype(weights.dtype) if after.scales else weights, bias

    @property
    def folds_anything(self) -> bool:
        return self.after.scales or self.before.scales or bool(self.before.shift.any())

    @property
    def is_narrow(self) -> bool:
        inputs, units = self.weights.shape
        return self.source.rank == 2 and 0 < units * _LEAST_NARROWING <= inputs


def fold_into_weights(flow: Graph) -> Graph:
    layers = {layer.last: layer for layer in _layers(flow)}
    groups: dict[object, list[Op]] = defaultdict(list)
    for last, layer in layers.items():
        groups[(layer.source,) if layer.is_narrow else last].append(last)
    changed = (x for x in groups.values() if len(x) > 1 or layers[x[0]].folds_anything)
    return merge_siblings(flow, changed, lambda group: _as_one_layer([layers[x] for x in group]))


def _layers(flow: Graph) -> list[_Layer]:
    chains = {op: affine_after(flow, op, -1, True) for op in flow.ops if _is_dense(flow, op)}
    taken = {op for chain, _ in chains.values() for op in chain}
    readers = {product.inputs[0]: flow.users[product.inputs[0]] for product in chains}
    foldable = {x for x, users in readers.items() if x.rank == 2 and chains.keys() >= set(users)}
    layers = []
    for product, (chain, after) in chains.items():
        assert isinstance(product, ops.MatMul)
        weights = product.b.constant("the weights")
        weights = weights.T if product.transpose_b else weights
        layer = _Layer(product.a, Affine(), weights, after, chain[-1])
        if product.a in foldable and product.a.shape[1] == len(weights):
            source, before = affine_before(flow, product.a, taken, _MOST_INPUT_SHIFT)
            if source is not product.a and _folds_safely(before, weights):
                layer = layer._replace(source=source, before=before)
        layers.append(layer)
    return layers


def _is_dense(flow: Graph, op: Op) -> bool:
    """Weights that other layers share would have to be stored twice."""
    if not isinstance(op, ops.MatMul) or op.transpose_a or op.b.const is None or op.b.rank != 2:
        return False
    return op.is_float and op.dtype.itemsize >= 4 and len(flow.users[op.b]) == 1


def _folds_safely(before: Affine, weights: Array) -> bool:
    sizes = abs(before.scale[before.scale != 0])
    is_moderate = (sizes >= _LEAST_INPUT_SCALE) & (sizes <= _MOST_INPUT_SCALE)
    return bool(is_moderate.all() and np.isfinite(weights).all())


def _as_one_layer(layers: Sequence[_Layer]) -> dict[Value, Value]:
    weights, biases = zip(*(layer.folded() for layer in layers))
    result: Value = ops.MatMul(layers[0].source, ops.const(np.concatenate(weights, 1)))
    if (bias := np.concatenate(biases)).any():
        result += bias
    if len(layers) == 1:
        return {layers[0].last: result}
    return as_slices_of(result, [layer.last for layer in layers])
