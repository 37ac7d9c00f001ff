"""Where the entries of a sparse tensor land in a dense reduction of it."""

from mo_ext.ir import I32, Fact, Op, Value

from ..core.checks import check_index
from ..core.coordinates import flat_positions
from ..core.elementwise import where
from ..core.search import position_bounds
from ..core.shapes import product_of


class ReducedCells(Op):
    """The flat position of each row of `coordinates` in a tensor of that `extent`, or -1.

    A coordinate beyond its axis spills into the next row, and only a position beyond the whole
    tensor raises. Of different coordinates with one position, the greatest take it.
    """

    coordinates: Value
    extent: tuple[Value, ...]

    def infer(self) -> Fact:
        _, last = position_bounds(product_of(self.extent).bounds[1])
        return Fact(I32, self.coordinates.shape[:1], (-1, last))

    def lower(self) -> Value:
        """It raises for a spill too, which only a plan follows."""
        positions, bad = flat_positions(self.coordinates, self.extent)
        check_index(bad, "an index is out of range")
        return where(bad, -1, positions)
