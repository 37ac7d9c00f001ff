"""Takes integers that may not fit 32 bits out of a graph: the runtime would cut them silently.

Wide values stay where they are, as descriptions. Each op that reads one but gives something else is
rebuilt on one of their `Views`, which leaves them unused.
"""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import (
    BOOL,
    F32,
    I32,
    INT32_MAX,
    INT32_MIN,
    TYPE_BOUNDS,
    Graph,
    Op,
    Result,
    Value,
)
from mo_ext.ops import is_wide

from ...rewriter import Replacement, rewrite
from ..body_ports import branch_on_parts, has_compound_port, loop_on_parts
from ..lowering import lower
from ..workarounds.int32_rounding import fits_float
from .views import MONOTONE, Views, has_wrapped, saturate
from .words import extreme, has_words, is_less, words_of_op

_ACCUMULATING = (ops.ReduceSum, ops.ReduceProd, ops.CumSum, ops.MatMul)
_POSITION_PORTS = ("indices", "start", "stop")  # beyond int32, these mean what its ends mean
_TOO_WIDE = "an integer does not fit in 32 bits, which is all that OpenVINO has for this op"


def narrow_integers(flow: Graph) -> Graph:
    # Lowering a body can widen the bounds of its results, after its ports have been split.
    if any(op.body_fields and has_compound_port(op) for op in flow.ops):
        flow = rewrite(flow, [branch_on_parts, loop_on_parts, lower])
    if not any(map(_is_affected, flow.ops)):
        return flow
    flow = _narrowed(flow)
    # Unsigned division is written in terms of the signed one.
    if any(isinstance(op, ops.WordMarker) for op in flow.ops):
        flow = _narrowed(flow)
    return flow


def _narrowed(flow: Graph) -> Graph:
    flow = flow.rebuild(_Narrower().change)
    # The first failure is reported, and a saturated number can make other checks fail.
    checks = sorted(flow.checks, key=lambda check: not check.messages[0].endswith(_TOO_WIDE))
    return type(flow)(flow.parameters, flow.results, checks)


def _is_affected(op: Op) -> bool:
    if not op.inputs or isinstance(op, ops.Unnarrowed | ops.EdgeConvert):
        return False
    return isinstance(op, ops.WordMarker) or any(map(is_wide, op.inputs + op.outputs))


class _Narrower(Views):
    def change(self, _: Op, op: Op) -> Replacement:
        if not _is_affected(op):
            return None
        match op:
            case Result(x):
                return op.replace(value=self._output(x))
            case ops.ShapeOf(x):
                return ops.ShapeOf(self._any_form(x)) if x.op.inputs else None
            case ops.Comparison():
                return self._compare(op)
            case ops.Convert(x, to) if to == BOOL:
                return self._compare(ops.NotEqual(x, ops.like(0, x)))
            case ops.Convert(x, to) if to.kind == "f":
                return ops.cast(self.rounded(x), to)
            case ops.Bucketize(x, ends) if _is_inside_int32(ends):
                return op.replace(x=self.saturated(x), boundaries=ops.cast(ends, I32))
            case ops.ScatterND() | ops.ScatterElements() if op.reduction != "none":
                return self._scatter(op) if op.is_integer else self._with_narrow_positions(op)
        if op.moves:
            op = self._with_narrow_positions(op)
            if not any(map(is_wide, op.moved_inputs)):
                return op
        if has_words(op):
            return op if is_wide(op) else self._narrow_result(op)
        if isinstance(op, _ACCUMULATING):
            return self._accumulate(op)
        return self._run_narrow(op)

    def _output(self, x: Value) -> Value:
        if not x.op.inputs or isinstance(x, ops.Unnarrowed | ops.EdgeConvert):
            return x
        words = self.words(x)
        joined = words.to_value(x.dtype)
        return ops.join_natively(words, x.dtype) if is_wide(joined) else joined

    def _any_form(self, x: Value) -> Value:
        return self.rounded.made.get(x) or self.words(x).low

    def _narrow_result(self, op: Op) -> Value:
        """An op with wide inputs, whose own result fits."""
        if not isinstance(op, MONOTONE):
            low = words_of_op(op, self.words).low
        elif fits_float(op) and all(map(self.rounds_cheaply, op.inputs)):
            low = ops.cast(self.rounded_result(op), I32)
        else:
            low = self.saturated_result(op)
        if op.bounds != TYPE_BOUNDS[op.dtype]:
            low = ops.assume(low, *op.bounds)
        return ops.cast(low, op.dtype)

    def _compare(self, op: ops.Comparison) -> Value:
        if any(map(fits_float, op.inputs)) and all(map(self.rounds_cheaply, op.inputs)):
            return op.map_inputs(self.rounded)
        if any(map(_is_inside_int32, op.inputs)):
            return op.map_inputs(self.saturated)
        if not all(map(is_wide, op.inputs)) and all(map(self.is_moved, op.inputs)):
            wide = next(filter(is_wide, op.inputs))
            by_sign = op.map_inputs(lambda x: self.rounded(x) if x is wide else ops.const(0, F32))
            by_low_word = op.map_inputs(lambda x: self.words(x).low)
            return ops.Select(self.overflows(wide), by_sign, by_low_word)
        a, b = map(self.words, op.inputs)
        by_order = isinstance(op, ops.Less | ops.GreaterEqual)
        holds = is_less(a, b, op.left.dtype != ops.U64) if by_order else a.equals(b)
        return holds if isinstance(op, ops.Less | ops.Equal) else ~holds

    def _checked(self, x: Value) -> Value:
        """`x` as int32. The model raises if it does not fit."""
        if not is_wide(x):
            return ops.cast(x, I32)
        ops.check(self.overflows(x), _TOO_WIDE)
        narrow = self.saturated(x)
        if x.rank and x.items and any(isinstance(item, int) for item in x.items):
            # The known elements of a shape stay known.
            fixed = [isinstance(n, int) and INT32_MIN <= n <= INT32_MAX for n in x.items]
            picked = [n if fixed[at] else narrow[at] for at, n in enumerate(x.items)]
            return ops.vector(picked, I32)  # type: ignore[arg-type]
        return narrow

    def _with_narrow_positions(self, op: Op) -> Op:
        """`op` with no wide value on the ports that hold positions and sizes."""
        data = op.moves or ("data", "updates")
        for port in op.fields:
            x = getattr(op, port)
            if port not in data and isinstance(x, Value) and is_wide(x):
                narrow = self.saturated(x) if port in _POSITION_PORTS else self._checked(x)
                op = op.replace(**{port: ops.cast(narrow, x.dtype)})
        return op

    def _scatter(self, op: ops.ScatterND | ops.ScatterElements) -> Value:
        op = self._with_narrow_positions(op)  # type: ignore[assignment]
        if op.reduction in ("sum", "prod"):
            return self._accumulate(op, ("data", "updates"))
        # The background is often the type's own limit, so it keeps all its bits.
        greater, data = op.reduction == "max", self.words(op.data)
        updates = self._checked(op.updates)
        start = ops.full_like(data.low, INT32_MIN if greater else INT32_MAX)
        best = ops.Words.of(op.replace(data=start, updates=updates))
        marks = op.replace(
            data=ops.zeros_like(start), updates=ops.full_like(updates, 1), reduction="max"
        )
        combined = extreme(data, best, greater, op.dtype != ops.U64)
        return combined.select(marks > 0, data).to_value(op.dtype)

    def _accumulate(self, op: Op, ports: Sequence[str] | None = None) -> Value:
        """Sums and products wrap exactly in int32, and the same in floats tells if they did."""
        narrow = op.map_inputs(self._checked, ports)
        if not is_wide(op):
            return ops.cast(narrow, op.dtype)
        estimate = narrow.map_inputs(lambda x: ops.cast(x, F32), ports)
        overflows = has_wrapped(narrow, estimate)
        ops.check(overflows, _TOO_WIDE)
        return ops.cast(saturate(narrow, overflows, estimate < 0, op), op.dtype)

    def _run_narrow(self, op: Op) -> Sequence[Value]:
        narrow = op.map_inputs(lambda x: ops.cast(self._checked(x), x.dtype) if is_wide(x) else x)
        # Whatever bounds it declares, the runtime gives this op's results in 32 bits.
        return [
            ops.cast(ops.EdgeConvert(x, I32), x.dtype) if is_wide(x) else x for x in narrow.outputs
        ] or [narrow]


def _is_inside_int32(x: Value) -> bool:
    """Whether a saturated number compares with `x` as the true one does."""
    return x.within(INT32_MIN + 1, INT32_MAX - 1)
