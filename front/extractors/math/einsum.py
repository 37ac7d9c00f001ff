"""Einsum, as the transposes and matrix products that the runtime has fast kernels for."""

from collections.abc import Sequence
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ...extractor import extractor


class _Term(NamedTuple):
    """A tensor with a label for each axis. Those of an ellipsis are numbered from its end."""

    value: Value
    labels: list[str]

    def arranged(self, labels: Sequence[str]) -> Value:
        return ops.transpose(self.value, [self.labels.index(label) for label in labels])

    def sizes(self, labels: Sequence[str]) -> list[Value]:
        return [ops.size(self.value, self.labels.index(label)) for label in labels]

    def grouped(self, groups: Sequence[Sequence[str]]) -> Value:
        """The tensor with one axis for each group of labels."""
        arranged = self.arranged([label for group in groups for label in group])
        if all(len(group) == 1 for group in groups):
            return arranged
        sizes = [ops.product_of(self.sizes(group)) for group in groups]
        return ops.reshape(arranged, sizes)


@extractor("Einsum")
def einsum(first: Value, second: Value | None = None, *, equation: str) -> Value:
    inputs = [first] if second is None else [first, second]
    sources, arrow, target = equation.replace(" ", "").partition("->")
    if not arrow or sources.count(",") != len(inputs) - 1:
        raise OpError(f"the equation {equation!r} does not fit {len(inputs)} inputs")
    terms = [_diagonal(_labelled(x, text)) for x, text in zip(inputs, sources.split(","))]
    known = {label for term in terms for label in term.labels}
    wanted = _labels(target, sum(len(label) > 1 for label in known))
    if not known.issuperset(wanted) or any(len(label) > 1 for label in known - set(wanted)):
        raise OpError(f"the result of the equation {equation!r} does not fit its inputs")
    if second is None:
        result = _summed(terms[0], wanted)
    else:
        a, b = terms
        result = _product(_summed(a, wanted + b.labels), _summed(b, wanted + a.labels), wanted)
    return _spread(result, wanted)


def _labels(text: str, ellipsis_rank: int) -> list[str]:
    before, ellipsis, after = text.partition("...")
    numbered = [f".{k}" for k in range(ellipsis_rank if ellipsis else 0, 0, -1)]
    return [*before, *numbered, *after]


def _labelled(x: Value, text: str) -> _Term:
    labels = _labels(text, x.rank - len(text.replace("...", "")))
    if len(labels) != x.rank or "." in labels:
        raise OpError(f"the labels {text!r} do not fit a tensor of rank {x.rank}")
    return _Term(x, labels)


def _diagonal(term: _Term) -> _Term:
    """Of the axes that share a label, only the diagonal."""
    x, labels = term
    for axis, label in enumerate(labels):
        if (first := labels.index(label)) < axis:
            ops.check_same_size(x, first, x, axis, f"the axes labelled '{label}' differ in size")
            others = [k for k in range(x.rank) if k not in (first, axis)]
            sizes = ops.sizes(x)
            flat = ops.reshape(
                ops.transpose(x, [*others, first, axis]),
                [*(sizes[k] for k in others), sizes[first] * sizes[axis]],
            )
            steps = ops.arange(ops.minimum(sizes[first], sizes[axis])) * (sizes[axis] + 1)
            rest = [labels[k] for k in others]
            return _diagonal(_Term(ops.gather(flat, steps, -1), [*rest, label]))
    return term


def _summed(term: _Term, kept: Sequence[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    return _Term(ops.reduce_sum(term.value, axes), [x for x in term.labels if x in kept])


def _product(a: _Term, b: _Term, wanted: Sequence[str]) -> _Term:
    order = list(dict.fromkeys(wanted))
    batch = [label for label in order if label in a.labels and label in b.labels]
    inner = [label for label in a.labels if label not in order]
    for label in (*batch, *inner):
        if len(label) == 1:  # the axes of an ellipsis broadcast
            problem = f"the axes labelled '{label}' differ in size"
            ops.check_same_size(
                a.value, a.labels.index(label), b.value, b.labels.index(label), problem
            )
    if not inner:
        return _Term(_aligned(a, order) * _aligned(b, order), order)
    rows = [label for label in order if label not in b.labels]
    columns = [label for label in order if label not in a.labels]
    if rows and columns and order.index(columns[0]) < order.index(rows[0]):
        a, b, rows, columns = b, a, columns, rows
    shared = [[label] for label in batch]
    # Against one matrix, the rows may stay on several axes.
    row_groups = [rows] if batch or not rows else [[label] for label in rows]
    flipped = b.labels[-1] in inner
    right = b.grouped([*shared, columns, inner] if flipped else [*shared, inner, columns])
    product = ops.MatMul(a.grouped([*shared, *row_groups, inner]), right, False, flipped)
    shape = [*ops.sizes(product)[: len(batch)], *a.sizes(rows), *b.sizes(columns)]
    return _Term(ops.reshape(product, shape), [*batch, *rows, *columns])


def _aligned(term: _Term, order: Sequence[str]) -> Value:
    missing = [axis for axis, label in enumerate(order) if label not in term.labels]
    return ops.expand_dims(term.arranged([x for x in order if x in term.labels]), missing)


def _spread(term: _Term, wanted: Sequence[str]) -> Value:
    """The result's axes in order. A label that repeats puts the values on a diagonal."""
    x = term.arranged(list(dict.fromkeys(wanted)))
    for axis, label in enumerate(wanted):
        if (first := wanted.index(label)) < axis:
            x = ops.expand_dims(x, axis)
            positions = ops.arange(ops.size(x, first))
            down, across = (ops.expand_to_rank(positions, x.rank - k) for k in (first, axis))
            x = ops.where(ops.equal(down, across), x, 0)
    return x
