"""The greatest and least of floats, as OpenVINO can compute them."""

from math import inf, nan

from mo_ext.ir import Value, lowering

from ..core.elementwise import cast, where
from ..core.functions import IsNaN
from ..core.logic import not_equal
from ..core.reductions import FloatExtreme, reduce_max


@lowering(FloatExtreme)
def _float_extreme(op: FloatExtreme) -> Value:
    """OpenVINO loses NaNs, and starts from the last finite number rather than from infinity."""
    x, start = op.x, -inf if op.is_max else inf
    kinds = where(IsNaN(x), 2, cast(not_equal(x, start), x.dtype))
    seen = reduce_max(kinds, op.axes, op.keep_dims)
    return where(seen > 1, nan, where(seen < 1, start, op.plain))
