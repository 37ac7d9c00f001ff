"""Answers the rare requests that OpenVINO's quick layers cannot, on a slower copy of the model.

Rectifiers inside convolutions lose NaN, and windows refuse to give an empty result. The copy is
made when a request first needs it, so neither the conversion nor other requests pay for it.
"""

import re
from collections import deque
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from mo_ext.errors import NAN_IN_CONVOLUTIONS, InferenceError

from .engine import Arrays, Engine, Shapes

_WINDOWS = "Convolution", "GroupConvolution", "MaxPool", "AvgPool", "SpaceToDepth"
_FAILED_WINDOW = re.compile(r"(::|\] )({}) ".format("|".join(_WINDOWS)))
_REMEMBERED_SHAPES = 64


class CarefulEngine(Engine):
    """An engine for layers that the converter wrote, which therefore stand for TensorFlow's ops."""

    def __init__(self, *arguments: Any, workers: int) -> None:
        super().__init__(*arguments, workers=workers)
        self._make_copy = partial(Engine, *arguments, edit=_mend)
        # After a window has failed, the quick model has to be compiled again.
        self._too_small: deque[Shapes] = deque(maxlen=_REMEMBERED_SHAPES)

    @cached_property
    def _copy(self) -> Engine:
        return self._make_copy()

    def run(self, arrays: Arrays, shapes: Shapes | None = None) -> Arrays:
        shapes = shapes or [array.shape for array in arrays]
        if shapes not in self._too_small:
            try:
                return super().run(arrays, shapes)
            except InferenceError as error:
                if _FAILED_WINDOW.search(str(error.__cause__)):
                    # A few integers may be sizes, with which these shapes fit another time.
                    if all(x.dtype.kind == "f" or x.ndim > 2 for x in arrays):
                        self._too_small.append(shapes)
                elif not str(error).endswith(NAN_IN_CONVOLUTIONS):
                    raise
        return self._copy.run(arrays, shapes)


def _mend(model: Any) -> None:
    """Change the layers of `model`, and those inside its branches and loops."""
    from openvino import opset13, passes  # which the quick engine has imported already

    def mend_layer(matcher: Any) -> bool:
        layer = matcher.get_match_root()
        readers = layer.output(0).get_target_inputs() if layer.get_output_size() else ()
        if (mended := _mended(opset13, layer)) is None:
            return False
        for reader in readers:
            reader.replace_source_output(mended.output(0))
        return True

    manager = passes.Manager()
    manager.register_pass(passes.MatcherPass(passes.Matcher(passes.AnyInput(), "mend"), mend_layer))
    manager.run_passes(model)


def _mended(opset: Any, layer: Any) -> Any:
    kind = layer.get_type_name()
    if kind == "Less" and layer.friendly_name.startswith(NAN_IN_CONVOLUTIONS):
        return opset.constant(np.ones(layer.shape, bool))
    if kind in _WINDOWS and layer.get_input_partial_shape(0).is_dynamic:
        return _for_any_size(opset, layer)
    is_relu6 = kind == "Clamp" and (layer.get_attributes() == {"min": 0, "max": 6})
    if not (kind in ("Relu", "Gelu") or is_relu6) or not layer.get_element_type().is_real():
        return None
    x = layer.input_value(0)
    infinity = opset.constant(np.inf, layer.get_element_type())
    is_kept = opset.equal(x, infinity) if kind == "Gelu" else opset.not_equal(x, x)
    return opset.select(is_kept, x, layer)


def _for_any_size(opset: Any, layer: Any) -> Any:
    """Pads the input until one window fits, and cuts off what that adds to the result."""
    x, (strides, least) = layer.input_value(0), _geometry(layer)
    zeros = np.zeros_like(strides)
    sizes = opset.shape_of(x)
    room = opset.add(sizes, strides - least)
    # TensorFlow's count of windows rounds towards zero. Below that it raises, as the layer will.
    is_valid = opset.greater(room, -strides)
    missing = opset.maximum(opset.subtract(np.maximum(least, 1), sizes), zeros)
    padded = opset.pad(x, zeros, opset.select(is_valid, missing, zeros), "constant")
    layer.input(0).replace_source_output(padded.output(0))
    stops = opset.divide(opset.maximum(room, zeros), strides)
    axes = np.delete(np.arange(len(strides)), 1)
    return opset.slice(layer, zeros[1:], opset.gather(stops, axes, 0), zeros[1:] + 1, axes)


def _geometry(layer: Any) -> Any:
    """For each axis, the stride, and the least size that holds a window."""
    given, count = layer.get_attributes(), len(layer.get_input_partial_shape(0)) - 2
    strides: Sequence[int] = given.get("strides") or [given["block_size"]] * count
    if "block_size" in given:
        least = np.array(strides)
    elif given["auto_pad"] == "same_upper":
        least = np.ones(count, int)
    else:
        widths = np.array(given.get("kernel") or [*layer.get_input_shape(1)][-count:])
        reach = (widths - 1) * given.get("dilations", 1) + 1
        least = reach - given["pads_begin"] - given["pads_end"]
    return np.array([[1, 1, *strides], [1, 1, *least]], np.int64)
