"""Drawing classes by their logits."""

import math

from mo_ext.ir import I32, Fact, Op, Value

from ..core.arithmetic import Exp
from ..core.elementwise import cast, where
from ..core.functions import IsFinite
from ..core.reductions import CumSum, reduce_max, reduce_sum
from ..core.search import position_bounds
from ..core.shapes import expand_dims


class PickClasses(Op):
    """For each of a row's `draws`, from zero to below one, the class whose share holds it.

    A logit that is not finite has no share. A row without any gives the number of classes.
    """

    logits: Value
    draws: Value

    def infer(self) -> Fact:
        return Fact(I32, self.draws.shape, position_bounds(self.logits.shape[1] + 1))

    def lower(self) -> Value:
        is_possible = IsFinite(self.logits)
        peak = reduce_max(where(is_possible, self.logits, -math.inf), 1, keep_dims=True)
        ends = CumSum(where(is_possible, Exp(self.logits - peak), 0), 1)
        points = expand_dims(self.draws * reduce_max(ends, 1, keep_dims=True), 2)
        return reduce_sum(cast(expand_dims(ends, 1) <= points, I32), 2)
