"""The one layer through which a model raises, and a test that `load` may switch off."""

import numpy as np

from mo_ext.errors import CHECK_PREFIX, NAN_IN_CONVOLUTIONS
from mo_ext.ir import BOOL, I32, Fact, Layer, Op, Value, unknown

from ..core.elementwise import NUMPY_BROADCAST


class Raise(Op, opset="opset3"):
    """A one, or an exception if `number`, a vector of one int32, is not zero.

    It looks `number` up in a table of one row, and the runtime's exception quotes the layer's name.
    If `segments`, the result's length, depends on data, the runtime prepares no later node before
    this one has run; after an exception from an ordinary node, those would keep stale shapes.
    """

    number: Value
    segments: Value
    messages: tuple[str, ...]

    def infer(self) -> Fact:
        return Fact(I32, (1 if self.segments.is_always(1) else unknown(at_least=1),))

    def layer(self) -> Layer:
        numbered = (f"[{number}] {text}" for number, text in enumerate(self.messages, 1))
        name = CHECK_PREFIX + (" ".join(numbered) if self.messages[1:] else self.messages[0])
        inputs = np.ones(1, I32), self.number, np.zeros(1, I32), self.segments
        return Layer(inputs, {}, "EmbeddingSegmentsSum", name)


class SuitsConvolutions(Op, opset="opset1"):
    """Whether a `magnitude` is finite. `load` finds the layer by its name."""

    magnitude: Value

    def infer(self) -> Fact:
        return Fact(BOOL, self.magnitude.shape)

    def layer(self) -> Layer:
        infinity = np.array(np.inf, self.magnitude.dtype)
        return Layer((self.magnitude, infinity), NUMPY_BROADCAST, "Less", NAN_IN_CONVOLUTIONS)
