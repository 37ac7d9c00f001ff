"""Fills in the parsed features that a request leaves out, as if its records lacked them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class FeaturePart(NamedTuple):
    """An input that stands for a feature of parsed records, or for one of its tensors."""

    key: str
    """The same for all parts of a feature."""
    part: str
    batch: int | None
    """The same for all features of one batch of records. `None` for a single record."""
    default: Sequence[Any] | None
    """A fixed feature's values, or the one that all are. `None` if the feature is required."""

    @property
    def tells_rows(self) -> bool:
        return self.batch is not None and self.part not in ("indices", "values", "step_splits")

    def rows_in(self, array: NDArray[Any]) -> int:
        if not array.ndim:
            return 0  # which the check of its shape will refuse
        if self.part == "dense_shape":
            return max(int(array.flat[0]), 0) if array.size else 0
        return max(len(array) - (self.part == "row_splits"), 0)

    def absent_shape(self, rows: int, least: Sequence[int]) -> Sequence[int]:
        """`least` is the smallest shape that the input takes, which need not allow this one."""
        match self.part:
            case "indices" | "values":
                return [0, *least[1:]]
            case "row_splits":
                return [rows + 1]
            case "step_splits":
                return [1]
            case "dense_shape":
                return least
        is_padded = not (self.part or self.default)
        leading = [rows] * self.tells_rows + [0] * is_padded
        return [*leading, *least[len(leading) :]]

    def absent_value(self, rows: int, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        if self.part == "dense_shape":
            return np.array([rows, *[0] * (shape[0] - 1)], dtype)
        values = [x.encode("latin-1") if type(x) is str else x for x in self.default or ()]
        if len(values) > 1:
            return np.resize(np.array(values, dtype), shape)
        array = np.empty(shape, dtype)
        array.fill(values[0] if values else b"" if dtype.kind == "O" else 0)
        return array


def may_be_absent(parts: Mapping[int, FeaturePart], missing: Sequence[int]) -> set[int]:
    """Those of the missing inputs whose features have a default, and are missing as a whole."""
    given = {parts[k].key for k in parts.keys() - missing}
    optional = (k for k in missing if k in parts and parts[k].default is not None)
    return {k for k in optional if parts[k].key not in given}
