"""What TensorFlow demands of sizes. A provable misfit is refused, and any other raises."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Dim, Parameter, Value, dims


def check_length(x: Value, axis: int, length: int, problem: str) -> None:
    if not x.rank or dims.differ(x.shape[axis], length):
        raise OpError(problem)
    ops.check(ops.not_equal(ops.size(x, axis), length), problem)


def with_length(x: Value, axis: int, length: int, problem: str) -> Value:
    """`x` with a static size on an axis that must have that size."""
    if x.shape[axis] == length:
        return x
    check_length(x, axis, length, problem)
    return ops.gather(x, ops.arange(length, I32), axis)


def check_same_length(a: Value, a_axis: int, b: Value, b_axis: int, problem: str) -> None:
    if dims.differ(a.shape[a_axis], b.shape[b_axis]):
        raise OpError(problem)
    ops.check_same_size(a, a_axis, b, b_axis, problem)


def check_same_shape(a: Value, b: Value, problem: str) -> None:
    """For TensorFlow's ops that do not broadcast, where the runtime's would."""
    if a.rank != b.rank:
        raise OpError(problem)
    check_leading_sizes(a, b, problem)


def check_leading_sizes(a: Value, b: Value, problem: str) -> None:
    for axis, pair in enumerate(zip(a.shape, b.shape)):
        if dims.differ(*pair):
            raise OpError(problem)
        # Checking a size that depends on data would keep alive all that fusion removes.
        if all(map(_is_given, pair)):
            ops.check_same_size(a, axis, b, axis, problem)


def _is_given(dim: Dim) -> bool:
    """Whether the shapes of the model's inputs decide `dim`."""
    return all(
        symbol.origin and isinstance(symbol.origin[0], Parameter) and not symbol.is_element
        for symbol in dims.symbols(dim)
    )


def size_vector(sizes: Value) -> Value:
    """An input that holds sizes. A negative one raises, and counts as zero."""
    if sizes.rank > 1:
        raise OpError("the sizes must be a vector")
    sizes = ops.flatten(sizes)
    if sizes.bounds[0] >= 0 or sizes.const is not None:
        return sizes
    ops.check(sizes < 0, "a size is negative")
    return ops.maximum(sizes, 0)
