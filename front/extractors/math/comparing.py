"""Comparisons that give one flag, instead of an error, for shapes that do not broadcast."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.ir import Value, current_scope, dims

from ...extractor import Extractor, extractor
from ...files import Node
from ...importer import Context
from ...topology import producer

_LIMITS = (
    "Shapes that turn out not to broadcast only at run time would change the result's rank. They "
    "raise, unless it is only reduced over all of its axes."
)
_MISMATCH = {"Equal": False, "NotEqual": True}
_BETWEEN = ("Cast", "Identity", "LogicalNot")
_MOST_BETWEEN = 4


def _comparison(op_type: str, kind: type[ops.Comparison]) -> Extractor:
    @extractor(op_type, limits=_LIMITS)
    def compare(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
        broadcast = map(dims.broadcast, reversed(x.shape), reversed(y.shape))
        is_compared = incompatible_shape_error or None not in broadcast
        return kind(x, y) if is_compared else ops.const(_MISMATCH[op_type])

    return compare


equal = _comparison("Equal", ops.Equal)
not_equal = _comparison("NotEqual", ops.NotEqual)


def reduced_comparison(context: Context, reduce: Callable[[Value], Value]) -> Value | None:
    """The result of a reduction like `tf.reduce_all(x == y)`, whose shapes may not broadcast."""
    frame = context.frame
    if not (path := _path_from_comparison(context)):
        return None
    comparison, *between = path
    x, y = map(frame.tensor, comparison.inputs)
    if not (isinstance(x, Value) and isinstance(y, Value)):
        return None
    fits = ops.const(True)
    for back in range(1, min(x.rank, y.rank) + 1):
        if x.shape[-back] != y.shape[-back]:
            a, b = ops.size(x, x.rank - back), ops.size(y, y.rank - back)
            fits &= ops.equal(a, b) | ops.equal(a, 1) | ops.equal(b, 1)

    def reduced(flags: Value) -> list[Value]:
        origin = current_scope().origin
        for node in between:
            flags = frame.convert(node, [flags])
        current_scope().origin = origin
        return [reduce(flags)]

    return ops.cond(
        fits,
        lambda: reduced(frame.convert(comparison, [x, y])),
        lambda: reduced(ops.const(_MISMATCH[comparison.op])),
    )[0]


def _path_from_comparison(context: Context) -> list[Node]:
    """The nodes before a reduction whose axes count up to its input's rank, if that may vary."""
    nodes, node = context.frame.nodes, context.node
    axes = producer(nodes, node, 1)
    rank = producer(nodes, axes, 1) if axes and axes.op == "Range" else None
    if not rank or rank.op != "Rank" or rank.inputs != node.inputs[:1]:
        return []
    path: list[Node] = []
    while len(path) <= _MOST_BETWEEN and (source := producer(nodes, node)):
        if source.name not in context.frame.produced:  # the model is cut there
            break
        path.insert(0, node := source)
        if node.op not in _BETWEEN:
            is_lenient = not node.attrs.get("incompatible_shape_error", True)
            return path if node.op in _MISMATCH and is_lenient else []
    return []
