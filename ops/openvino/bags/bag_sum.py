"""OpenVINO's layer for embedding bags."""

import numpy as np

from mo_ext.ir import Array, Fact, Layer, Op, Value


class BagSum(Op, opset="opset3"):
    """In linear time, row k sums the table rows of the ids from offset k on.

    The ids must be in range, the offsets must not fall, and the last bag must not be empty.
    """

    table: Value
    ids: Value
    offsets: Value

    def infer(self) -> Fact:
        return Fact(self.table.dtype, (self.offsets.shape[0], *self.table.shape[1:]))

    def evaluate(self, table: Array, ids: Array, offsets: Array) -> Array:
        sums = np.zeros((len(offsets), *table.shape[1:]), table.dtype)
        np.add.at(sums, np.searchsorted(offsets, np.arange(len(ids)), "right") - 1, table[ids])
        return sums

    def layer(self) -> Layer:
        return Layer(self.inputs, type="EmbeddingBagOffsetsSum")
