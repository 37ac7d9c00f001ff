"""One-hot encoding."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ...extractor import extractor


@extractor("OneHot", irrelevant=["TI"])
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int = -1) -> Value:
    if axis < -1:
        raise OpError("the axis must be -1 or not negative")
    return ops.OneHot(indices, depth, on, off, ops.normal_axis(axis, indices.rank + 1))
