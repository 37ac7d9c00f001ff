"""The ids or values of sibling columns, concatenated so that they can share their steps."""

from collections.abc import Sequence

from mo_ext.ir import I32, Layer, Value

from ..core.elementwise import assume, cast
from ..core.movement import arange
from ..core.reductions import CumSum
from ..core.search import Bucketize
from ..core.shapes import Concat, size, stack


class SiblingConcat(Concat):
    """A concatenation of sibling columns. Rules do the columns' common steps once, after it."""

    def layer(self) -> Layer:
        return Layer(self.inputs, self.attributes, "Concat")


def part_numbers(parts: Sequence[Value], whole: Value) -> Value:
    """For each element of the vector `whole`, the number of the part that it came from."""
    ends = CumSum(cast(stack([size(part) for part in parts]), I32))
    numbers = Bucketize(arange(size(whole), I32), ends, counts_equal=True)
    return assume(numbers, 0, len(parts) - 1)


def concat_siblings(parts: list[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else SiblingConcat(tuple(parts), axis)
