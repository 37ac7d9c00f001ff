"""Tables for a terminal."""

from collections.abc import Sequence

from mo_ext.errors import one_line

_WIDEST_COLUMN = 72


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row. A cell that is very long pushes only its own row aside."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
