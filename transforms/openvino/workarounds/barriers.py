"""Values that the runtime's optimizer cannot see through. No identity may run after them."""

from mo_ext import ops
from mo_ext.ir import I32, Value


def opaque(x: Value) -> Value:
    """A copy in memory of its own. Nothing joins the kernel of a result that is read twice.

    The runtime also has no bounds for bitwise ops.
    """
    return ops.Maximum(x, x) if x.is_float else x | x


def hidden_zero(source: Value) -> Value:
    """A vector of one zero that depends on `source`, through an op that has no bounds there."""
    number = ops.flatten(source)[:1] if source.is_static else ops.vector([ops.size(source)])
    return ops.CumSum(ops.cast(number, I32), exclusive=True)
