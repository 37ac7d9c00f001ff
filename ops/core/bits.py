"""Reading one type's bits as another."""

import numpy as np

from mo_ext.ir import Array, DType, Fact, Op, Value, type_name


class Bitcast(Op):
    """The same little-endian bytes as another type. A last axis makes up for their sizes."""

    x: Value
    to: DType

    def infer(self) -> Fact:
        for dtype in (self.x.dtype, self.to):
            self.require(dtype.kind in "iuf", f"the bits of {type_name(dtype)} are not available")
        old, new, shape = self.x.dtype.itemsize, self.to.itemsize, self.x.shape
        return Fact(
            self.to, (*shape, old // new) if old > new else shape[: len(shape) - (old < new)]
        )

    def evaluate(self, x: Array) -> Array:
        old, new = x.itemsize, self.to.itemsize
        shape = (*x.shape, old // new) if old > new else x.shape[: x.ndim - (old < new)]
        return np.ascontiguousarray(x).ravel().view(self.to).reshape(shape)
