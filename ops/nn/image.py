"""The runtime's kernels for resizing images and for choosing among boxes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mo_ext.ir import F32, I32, Fact, Layer, Op, Value, unknown

EXACT_REPEATS = range(1, 33)
"""Under these factors, rounding cannot keep the nearest pixel from being plainly repeated."""


class Interpolate(Op, opset="opset11"):
    """Images whose channels are on axis 1, at another height and width."""

    x: Value
    lengths: Value
    mode: Literal["linear_onnx", "nearest"]
    coordinates: Literal["half_pixel", "asymmetric", "align_corners"]

    treats_rows_apart = True
    sized_by = ("lengths",)

    def infer(self) -> Fact:
        return Fact(self.x.dtype, (*self.x.shape[:2], *self.lengths.as_dims()))

    def layer(self) -> Layer:
        data = {
            "mode": self.mode,
            "shape_calculation_mode": "sizes",
            "coordinate_transformation_mode": self.coordinates,
            "nearest_mode": "round_prefer_floor",
            "antialias": False,
            "pads_begin": [0] * 4,
            "pads_end": [0] * 4,
            "cube_coeff": -0.75,
        }
        return Layer((*self.inputs, np.array([2, 3])), data)


class NonMaxSuppression(Op, opset="opset9", outputs=("chosen", "scores", "count")):
    """Takes boxes `[batch, n, 4]` by falling scores `[batch, classes, n]`, in each class apart.

    A box goes when its overlap with one already taken reaches `overlap_limit`. The first `count`
    rows of the results are `[batch, class, box]` and `[batch, class, score]`.
    """

    boxes: Value
    box_scores: Value
    most: Value
    overlap_limit: Value
    least_score: Value
    sigma: Value

    def infer(self) -> Sequence[Fact]:
        batch, classes, _ = self.box_scores.shape
        rows = unknown(at_most=batch * classes * self.most.as_dims()[0])
        return Fact(I32, (rows, 3)), Fact(F32, (rows, 3)), Fact(I32, (1,))

    def layer(self) -> Layer:
        data = {"box_encoding": "corner", "sort_result_descending": False, "output_type": "i32"}
        return Layer(self.inputs, data)
