"""Diagonals and bands of matrices."""

from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value

from ...extractor import extractor

_CONSTANT_K = "k must be a constant."


def matrix_sizes(x: Value) -> tuple[Value, Value]:
    """The number of rows and of columns."""
    if x.rank < 2:
        raise OpError("the input must hold matrices")
    return ops.size(x, -2, I32), ops.size(x, -1, I32)


def _grid(rows: Value, columns: Value) -> tuple[Value, Value]:
    """The row and the column of each element; the two broadcast."""
    return ops.expand_dims(ops.arange(rows, I32), 1), ops.arange(columns, I32)


@extractor("MatrixBandPart")
def band_part(x: Value, below: Value, above: Value) -> Value:
    rows, columns = matrix_sizes(x)
    below, above = ops.as_index(below), ops.as_index(above)
    ops.check((below > rows) | (above > columns), "the band is wider than the matrix")
    row, column = _grid(rows, columns)
    inside = ((below < 0) | (row - column <= below)) & ((above < 0) | (column - row <= above))
    return ops.where(inside, x, ops.zero_of(x.dtype))


class _Band(NamedTuple):
    """The diagonals from `low` to `high`, packed as the rows of a matrix, the highest first."""

    low: int
    high: int
    align: str

    @classmethod
    def of(cls, k: Value | None, align: str) -> _Band:
        ends = [0] if k is None else k.constant("k").ravel().tolist()
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            raise OpError("k must be one diagonal, or the lowest and the highest")
        return cls(ends[0], ends[-1], align)

    @property
    def packed_rank(self) -> int:
        return 1 if self.low == self.high else 2

    def check_fits(self, rows: Value, columns: Value) -> None:
        for end in {self.low, self.high} - {0}:
            ops.check((rows <= -end) | (columns <= end), "k is outside the matrix")

    def longest(self, rows: Value, columns: Value) -> Value:
        return ops.maximum(ops.minimum(rows + min(self.high, 0), columns - max(self.low, 0)), 0)

    def indent(self, diagonal: Value, rows: Value, columns: Value) -> Value:
        """How much padding precedes each diagonal in its packed row."""
        upper, lower = (side == "RIGHT" for side in self.align.split("_"))
        length = ops.minimum(rows + ops.minimum(diagonal, 0), columns - ops.maximum(diagonal, 0))
        is_right = ((diagonal < 0) | upper) & ((diagonal > 0) | lower)
        return ops.where(is_right, self.longest(rows, columns) - length, 0)

    def unpack(self, packed: Value, rows: Value, columns: Value, background: Value) -> Value:
        row, column = _grid(rows, columns)
        diagonal = column - row
        place = ops.minimum(row, column) + self.indent(diagonal, rows, columns)
        sources = (self.high - diagonal) * self.longest(rows, columns) + place
        inside = (diagonal >= self.low) & (diagonal <= self.high)
        return _pick(packed, self.packed_rank, sources, inside, background)

    def pack(self, x: Value, padding: Value) -> Value:
        rows, columns = matrix_sizes(x)
        self.check_fits(rows, columns)
        diagonal = ops.const(self.low, I32)
        if self.packed_rank == 2:
            diagonal = self.high - ops.expand_dims(ops.arange(self.high - self.low + 1, I32), 1)
        place = ops.arange(self.longest(rows, columns), I32) - self.indent(diagonal, rows, columns)
        row, column = place - ops.minimum(diagonal, 0), place + ops.maximum(diagonal, 0)
        inside = (place >= 0) & (row < rows) & (column < columns)
        return _pick(x, 2, row * columns + column, inside, padding)


def _pick(x: Value, rank: int, sources: Value, inside: Value, background: Value) -> Value:
    """Elements of the last `rank` axes of `x`, by their flat positions, where `inside` holds."""
    sizes = ops.sizes(x, I32)
    count = sizes[-1] if rank == 1 else sizes[-2] * sizes[-1]
    spare = ops.broadcast_to(ops.zero_of(x.dtype), [*sizes[:-rank], 1])
    flat = ops.concat([ops.reshape(x, [*sizes[:-rank], count]), spare], -1)
    picked = ops.gather(flat, ops.minimum(ops.maximum(sources, 0), count), -1)
    return ops.Select(inside, picked, background)


@extractor("MatrixDiag")
def matrix_diag(diagonal: Value) -> Value:
    length = ops.size(diagonal, ops.normal_axis(-1, diagonal.rank), I32)
    on_diagonal = ops.equal(*_grid(length, length))
    return ops.where(on_diagonal, ops.expand_dims(diagonal, -1), ops.zero_of(diagonal.dtype))


@extractor("MatrixDiagV3", limits=_CONSTANT_K)
def matrix_diag_v3(
    packed: Value,
    k: Value,
    rows: Value,
    columns: Value,
    padding: Value,
    *,
    align: str = "RIGHT_LEFT",
) -> Value:
    band = _Band.of(k, align)
    if packed.rank < band.packed_rank:
        raise OpError("the diagonals have too few axes")
    if band.packed_rank == 2:
        ops.check(ops.not_equal(ops.size(packed, -2), band.high - band.low + 1), "k does not fit")
    length = ops.size(packed, -1, I32)
    least = length - min(band.high, 0), length + max(band.low, 0)
    is_square = (rows < 0) & (columns < 0)
    rows, columns = (
        _chosen(is_square, ops.maximum(*least), _chosen(given < 0, fewest, given))
        for given, fewest in zip((rows, columns), least)
    )
    misfit = ops.not_equal(ops.minimum(rows - least[0], columns - least[1]), 0)
    ops.check(misfit, "the number of rows or columns does not fit the diagonals")
    return band.unpack(packed, rows, columns, padding)


def _chosen(condition: Value, if_true: Value, if_false: Value) -> Value:
    """A choice between sizes that keeps what is known of them, where it is decided."""
    if condition.const is None:
        return ops.Select(condition, if_true, if_false)
    return if_true if condition.const else if_false


@extractor("MatrixDiagV2", limits=_CONSTANT_K)
def matrix_diag_v2(packed: Value, k: Value, rows: Value, columns: Value, padding: Value) -> Value:
    matrices: Value = matrix_diag_v3(packed, k, rows, columns, padding, align="LEFT_LEFT")
    return matrices


@extractor("MatrixDiagPart", "MatrixDiagPartV2", limits=_CONSTANT_K)
def matrix_diag_part(x: Value, k: Value | None = None, padding: Value | None = None) -> Value:
    return _Band.of(k, "LEFT_LEFT").pack(x, padding or ops.zero_of(x.dtype))


@extractor("MatrixDiagPartV3", limits=_CONSTANT_K)
def matrix_diag_part_v3(x: Value, k: Value, padding: Value, *, align: str = "RIGHT_LEFT") -> Value:
    return _Band.of(k, align).pack(x, padding)


@extractor("MatrixSetDiag", "MatrixSetDiagV2", limits=_CONSTANT_K)
def matrix_set_diag(x: Value, packed: Value, k: Value | None = None) -> Value:
    return _set_band(x, packed, _Band.of(k, "LEFT_LEFT"))


@extractor("MatrixSetDiagV3", limits=_CONSTANT_K)
def matrix_set_diag_v3(x: Value, packed: Value, k: Value, *, align: str = "RIGHT_LEFT") -> Value:
    return _set_band(x, packed, _Band.of(k, align))


def _set_band(x: Value, packed: Value, band: _Band) -> Value:
    rows, columns = matrix_sizes(x)
    band.check_fits(rows, columns)
    count = [band.high - band.low + 1] * (band.packed_rank - 1)
    expected: list[int | Value] = [*ops.sizes(x)[:-2], *count, band.longest(rows, columns)]
    if packed.rank != len(expected):
        raise OpError("the diagonals do not fit the matrices")
    misfit = ops.not_equal(ops.shape_of(packed), ops.vector(expected))
    ops.check(misfit, "the diagonals do not fit the matrices")
    return band.unpack(packed, rows, columns, x)


@extractor("Diag")
def diag(diagonal: Value) -> Value:
    if not diagonal.rank:
        raise OpError("the diagonal must have an axis")
    return ops.reshape(matrix_diag(ops.flatten(diagonal)), ops.sizes(diagonal) * 2)


@extractor("DiagPart")
def diag_part(x: Value) -> Value:
    half = x.rank // 2
    if not half or x.rank % 2:
        raise OpError("the rank must be even and positive")
    for axis in range(half):
        ops.check_same_size(x, axis, x, half + axis, "the two halves of the shape differ")
    sizes = ops.sizes(x)
    rows, columns = (ops.product_of(part) for part in (sizes[:half], sizes[half:]))
    return ops.reshape(matrix_diag_part(ops.reshape(x, [rows, columns])), sizes[:half])
