"""Squeeze, whose rank depends on the input's sizes where it names no axes."""

from collections.abc import Callable, Sequence
from typing import Any

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value, current_scope, dims

from ...extractor import Handle, extractor
from ...files import Node
from ...importer import Context
from ...interface.readers import PASS_RANK_ON

_REMEDY = (
    'fix that size or bound it from below, as in --input "x[2..,16]", or give tf.squeeze its axes'
)


class Unranked(Handle):
    """The elements of a tensor that is only ever reshaped."""

    description = "a tensor whose rank depends on its sizes"

    def __init__(self, elements: Value | Handle) -> None:
        self.elements = elements

    def stand_in(
        self, node: Node, inputs: Sequence[Any], extract: Callable[[Sequence[Any]], Any]
    ) -> Any:
        if inputs[0] is not self or node.op not in ("Reshape", *PASS_RANK_ON):
            return None
        made = extract([self.elements, *inputs[1:]])
        return made if node.op == "Reshape" else type(self)(made)


class Squeezed(Unranked):
    """A tensor without whichever axes have length one. It may be an output of the model too."""

    description = f"a Squeeze without axes, whose rank depends on a size; {_REMEDY}"


@extractor(
    "Squeeze",
    limits="Without axes, it must be known which sizes are one, unless the result is only "
    "reshaped or returned, or a MatMul, Concat or Pack fixes its rank.",
)
def squeeze(x: Value, *, squeeze_dims: Sequence[int] = (), context: Context) -> Value | Unranked:
    if squeeze_dims:
        return ops.squeeze(x, squeeze_dims)
    squeezed = ops.squeeze(x, [axis for axis, dim in enumerate(x.shape) if dim == 1])
    open_axes = [axis for axis, dim in enumerate(x.shape) if dim != 1 and not dims.differ(dim, 1)]
    if not open_axes:
        return squeezed
    readers = context.frame.rank_readers
    if readers.ignore_rank(context.node.name):
        return Squeezed(squeezed)
    if not readers.insist_on_rank(context.node.name, squeezed.rank):
        is_in_a_body = current_scope() is not context.frame.importer.inputs.scope
        if is_in_a_body or not readers.only_return(context.node.name):
            cause = f"without axes its rank depends on whether axis {open_axes[0]} has length one"
            raise OpError(f"{cause}; {_REMEDY}")
        return Squeezed(squeezed)
    for axis in open_axes:
        problem = f"axis {axis} has length one, which leaves too few axes for the nodes that follow"
        ops.check(ops.equal(ops.size(x, axis), 1), problem)
    return squeezed
