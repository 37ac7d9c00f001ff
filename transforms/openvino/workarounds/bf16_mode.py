"""Keeps every float in f32, although the runtime's default is bf16 where the CPU has it.

That mode spares two kinds of layer. One is a layer with the writer's mark, but the runtime's
optimizer drops the mark of any layer that it rebuilds. The other is a layer from which a path
leads to an output without crossing a heavy layer, such as a matrix product.

So heavy layers are spelled such that the optimizer leaves them alone. The others get such a path:
a zero that is computed from them and tied to an output.
"""

from collections.abc import Container, Iterable

from mo_ext import ops
from mo_ext.ir import F32, I32, Graph, Op, Value, in_order

from ...dense.affine import affine_after
from ..faster_layers import single_unit_as_a_sum
from .barriers import opaque

# The classes of the layers at which the runtime stops looking for a path, by name.
_HEAVY = {"MatMul", "Convolution", "Interpolate", "OlderInterpolate", "_SequenceKernel"}
_NEVER_REBUILT = ops.Relu | ops.Maximum | ops.Clamp | ops.Sigmoid | ops.Tanh | ops.Swish | ops.Gelu


def _is_heavy(op: Op) -> bool:
    if isinstance(op, ops.MatMul) and single_unit_as_a_sum.function(op):
        return False
    return type(op).__name__ in _HEAVY


def keep_marks(flow: Graph, bf16: bool) -> Graph:
    """Respells the heavy layers that the optimizer would rebuild."""
    if bf16 or not any(map(_is_heavy, flow.ops)):
        return flow

    def respelled(old: Op, op: Op) -> Value | None:
        if not _is_heavy(old):
            return None
        match op:
            case ops.Interpolate():
                return ops.OlderInterpolate(*op.args)
            case ops.Convolution() if affine_after(flow, old, 1 - op.rank, True)[1].scales:
                return _unmerged(op)
            case ops.MatMul() if _is_weight(op.b):
                rows = ops.transpose(op.a, _swap(op.a)) if op.transpose_a else op.a
                if _is_swapped(rows):
                    op = op.replace(a=opaque(rows), transpose_a=False)
                return _unmerged(op) if _meets_constant(flow, old) else op
            case ops.MatMul() if op.is_float:
                while _is_swapped(op.a):
                    op = op.replace(a=op.a.op.inputs[0], transpose_a=not op.transpose_a)
                while _is_swapped(op.b):
                    op = op.replace(b=op.b.op.inputs[0], transpose_b=not op.transpose_b)
                return _unmerged(op) if affine_after(flow, old, -1, True)[1].scales else op
        return None

    return flow.rebuild(respelled)


def _is_weight(x: Value) -> bool:
    while isinstance(x, ops.View | ops.Transpose):
        x = x.x
    return x.is_float and ops.is_stored(x)


def _swap(x: Value) -> list[int]:
    return [*range(x.rank - 2), x.rank - 1, x.rank - 2]


def _is_swapped(x: Value) -> bool:
    return isinstance(x, ops.Transpose) and list(x.args[1]) == _swap(x)


def _meets_constant(flow: Graph, op: Op) -> bool:
    """Whether a bias or a scale follows, which the optimizer would merge into a new layer."""
    user, *others = flow.users[op]
    if isinstance(user, ops.View | ops.Transpose) and not others:
        return _meets_constant(flow, user)
    is_affine = isinstance(user, ops.Add | ops.Subtract | ops.Multiply | ops.Divide)
    return is_affine and not others and any(map(ops.is_stored, user.inputs))


def _unmerged(layer: Value) -> Value:
    """A slope of one changes nothing. It joins the layer's kernel later, as does what follows."""
    return ops.LeakyRelu(layer, 1.0)


def exposed_values(flow: Graph, bf16: bool) -> list[Value]:
    """Inputs of heavy layers that need a path to an output.

    If bf16 is allowed, only the floats that become ids, buckets or conditions are kept out of it.
    """
    heavy = [op for op in flow.ops if _is_heavy(op)]
    if not heavy:
        return []
    seen = set(heavy)
    wanted: Container[Op] = _choices(flow, seen) if bf16 else set(filter(_may_lose_mark, flow.ops))

    def finds_any(roots: Iterable[Op]) -> bool:
        reached = in_order(roots, known=seen)
        is_found = any(op in wanted for op in reached)
        if is_found or bf16:
            seen.update(reached)
        return is_found

    seen.update(in_order((*flow.results, *flow.checks), known=seen))
    return [x for op in reversed(heavy) for x in op.inputs if finds_any([x.op])]


def _may_lose_mark(op: Op) -> bool:
    """Only the layers between those of plain dense and convolutional networks are known not to."""
    if not op.inputs or not any(x.is_float for x in op.outputs) or _is_weight(op.outputs[0]):
        return False
    if isinstance(op, ops.Elementwise) and any(isinstance(x, ops.Movement) for x in op.inputs):
        return True  # it may be moved
    if isinstance(op, ops.LeakyRelu):
        return op.slope != 1
    if isinstance(op, ops.Add):
        return any(x.size == 1 for x in op.inputs)
    return not isinstance(op, _NEVER_REBUILT | ops.MaxPool | ops.Select)


def _choices(flow: Graph, heavy: set[Op]) -> set[Op]:
    """The ops that turn floats into something discrete, unless a heavy layer has blurred them."""
    blurred, choices = set(heavy), set()
    for op in flow.ops:
        floats = [x.op for x in op.inputs if x.is_float]
        if not blurred.isdisjoint(floats):
            blurred.add(op)
        elif floats and not isinstance(op, ops.ShapeOf | ops.IsNaN):
            is_discrete = not all(x.is_float for x in op.outputs) or isinstance(op, ops.Floor)
            if is_discrete or op.body_fields:
                choices.add(op)
    return choices


def zero_from(values: list[Value]) -> Value:
    """An int32 scalar zero that depends on each of `values`, but reads one element of each."""
    firsts = ops.concat([ops.cast(ops.flatten(ops.FirstElement(x)), F32) for x in values])
    return ops.cast(ops.reduce_any(ops.BelowItself(firsts)), I32)
