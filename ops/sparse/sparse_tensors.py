"""The ops on sparse tensors that fusion rules look for.

A sparse tensor is a matrix of `indices` with one row for each entry, a vector of `values` and a
`dense_shape`. Its entries may be unsorted or repeated.
"""

from collections.abc import Sequence

from mo_ext.errors import OpError
from mo_ext.ir import (
    BOOL,
    F32,
    I64,
    INT32_MAX,
    Fact,
    Op,
    Port,
    Shape,
    Value,
    dims,
    is_size_arithmetic,
    unknown,
)

from ..core.arithmetic import maximum
from ..core.checks import check
from ..core.constants import common_type
from ..core.elementwise import Convert, as_index, cast, hull, where
from ..core.indexing import Gather, Take
from ..core.logic import equal
from ..core.search import position_bounds
from ..core.shapes import Squeeze, product_of

_TOO_LARGE = "the dense tensor has 2^31 elements or more"


class SparseFillEmptyRows(Op, outputs=("indices", "values", "empty_rows", "reverse_index_map")):
    """The entries, sorted stably by row, with `default` at the start of each row that has none."""

    indices: Value
    values: Value
    dense_shape: Value
    default: Value

    def infer(self) -> Sequence[Fact]:
        indices, values, shape = self.indices, self.values, self.dense_shape
        self.require(indices.rank == 2, "the indices must be a matrix")
        self.require(values.rank == shape.rank == 1, "the values and the shape must be vectors")
        self.require(shape.shape != (0,), "the dense shape is empty")
        self.require(self.default.rank == 0, "the default value must be a scalar")
        given = self.same(indices.shape[0], values.shape[0], "the numbers of indices and values")
        rank = self.same(indices.shape[1], shape.shape[0], "the ranks of the indices and the shape")
        rows = shape.items[0] if shape.items else unknown()
        self.require(dims.upper_bound(rows) >= 0, "the number of rows is negative")
        count = unknown(dims.maximum(given, rows), given + rows)
        low, high = indices.bounds
        stored = (values, self.default)
        return (
            Fact(I64, (count, rank), (min(low, 0), max(high, position_bounds(rows)[1]))),
            Fact(common_type(stored), (count,), hull(stored)),
            Fact(BOOL, (rows,)),
            Fact(I64, (given,), position_bounds(count)),
        )


class SparseToDense(Op):
    """A tensor that holds `values` at `indices` and `default` elsewhere.

    With `validate`, unsorted and repeated indices raise. Without, the last of repeats wins.
    """

    indices: Value
    dense_shape: Value
    values: Value
    default: Value
    validate: bool = True

    def infer(self) -> Fact:
        indices, values = self.indices, self.values
        self.require(indices.rank == 2, "the indices must be a matrix")
        self.require(self.dense_shape.rank == 1, "the dense shape must be a vector")
        self.require(values.rank <= 1, "the values must be a scalar or a vector")
        self.require(self.default.rank == 0, "the default value must be a scalar")
        shape = self.dense_shape.as_dims()
        self.require(all(dims.upper_bound(dim) >= 0 for dim in shape), "a size is negative")
        self.same(indices.shape[1], len(shape), "the ranks of the indices and the shape")
        if values.rank:
            self.same(indices.shape[0], values.shape[0], "the numbers of indices and values")
        stored = (values, self.default)
        return Fact(common_type(stored), shape, hull(stored))


class SparseReshape(Op, outputs=("indices", "shape")):
    """The same entries under `new_shape`, in which one size may be -1."""

    indices: Value
    shape: Value  # type: ignore[assignment]  # an op with several outputs has no shape of its own
    new_shape: Value

    def infer(self) -> Sequence[Fact]:
        indices = self.indices
        self.require(indices.rank == 2, "the indices must be a matrix")
        self.require(self.shape.rank == self.new_shape.rank == 1, "the shapes must be vectors")
        self.same(indices.shape[1], self.shape.shape[0], "the ranks of the indices and the shape")
        new = self.new_dims
        return Fact(I64, (indices.shape[0], len(new))), Fact(I64, (len(new),), None, new)

    @property
    def new_dims(self) -> Shape:
        """The new shape, with what is known of the size that -1 stands for."""
        total, new = dims.product(self.shape.as_dims()), list(self.new_shape.as_dims())
        self.require(new.count(-1) <= 1, "only one size can be -1")
        self.require(all(dims.upper_bound(dim) >= -1 for dim in new), "a size is negative")
        if -1 in new:
            known = dims.product(dim for dim in new if dim != -1)
            quotient = dims.exact_quotient(total, known)
            if isinstance(total, int) and isinstance(known, int):
                self.require(quotient is not None, f"{total} elements do not divide by {known}")
            new[new.index(-1)] = unknown() if quotient is None else quotient
        elif dims.product(new) != total:
            if all(dims.lower_bound(dim) >= 0 for dim in new):
                self.same(total, dims.product(new), "the old and the new number of elements")
            new = [dim if dims.lower_bound(dim) >= 0 else unknown() for dim in new]
        return tuple(new)

    def check_inferable(self) -> None:
        """TensorFlow finds no size for -1 beside a zero."""
        if self.new_shape.bounds[0] < 0 and -1 in self.new_shape.as_dims():
            for length in elements_of(self.new_shape):
                check(equal(length, 0), "the size for -1 cannot be inferred beside a size of zero")


def elements_of(shape: Value) -> list[Value]:
    """The scalars of a vector whose length is known."""
    return [shape[axis] for axis in range(len(shape.as_dims()))]


def dense_sizes(shape: Value) -> list[Value]:
    """The sizes of a tensor that is about to be made. Impossible ones raise, and count as zero."""
    lengths = [cast(length, I64) for length in elements_of(shape)]
    if dims.lower_bound(dims.product(shape.as_dims())) > INT32_MAX:
        raise OpError(_TOO_LARGE)
    is_safe = [is_size_arithmetic(dim) and dims.lower_bound(dim) >= 0 for dim in shape.as_dims()]
    if all(is_safe):
        return lengths
    check(shape < 0, "a size is negative")
    narrow = [n if safe else maximum(as_index(n), 0) for safe, n in zip(is_safe, lengths)]
    too_large = product_of([cast(n, F32) for n in narrow]) >= 2**31  # floats do not wrap around
    check(too_large, _TOO_LARGE)
    return [n if safe else cast(where(too_large, 0, n), I64) for safe, n in zip(is_safe, narrow)]


def fill_of_rows(segment_ids: Value) -> SparseFillEmptyRows | None:
    """The op whose entries' rows are `segment_ids`."""
    rows = segment_ids.x if isinstance(segment_ids, Convert) else segment_ids
    match rows:
        case Take(indices, first, 1) | Gather(indices, first, 1) if first.is_always(0):
            pass
        case Squeeze(indices, (1,)):
            pass
        case _:
            return None
    match indices:
        case Port(SparseFillEmptyRows() as fill, "indices") if rows.rank == 1:
            return fill if segment_ids.dtype.itemsize >= 4 else None
    return None
