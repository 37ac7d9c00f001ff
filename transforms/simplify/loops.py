"""Identities of loops. Together they make a loop over a list take linear time, without checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

from mo_ext import ops
from mo_ext.ir import I32, I64, INT32_MAX, STRING, Value, current_scope, dims

from ..rewriter import rule


@rule(ops.Loop, stage="loops")
def count_steps(op: ops.Loop) -> Sequence[Value] | None:
    """A counter is a function of the step's number, and a limit on counters is a trip count."""
    loop = op.open()
    strides = {v: stride for v in loop.carried if (stride := _stride(loop, v))}
    if not strides:
        return None
    trips = None if loop.is_counted else _trips(loop, strides)
    with loop.trace:
        now = {v.current: _counted(v, stride, loop.step) for v, stride in strides.items()}
    variables = loop.carried
    if trips:
        loop.trips, loop.starts, loop.proceeds = trips, ops.const(True), ops.const(True)
    if not loop.is_counted:
        loop.substitute(now)
        return loop.close()
    loop.carried = [variable for variable in variables if variable not in strides]
    loop.substitute(now)
    outputs = iter(loop.close())
    final = [
        _counted(v, strides[v], loop.trips) if v in strides else next(outputs) for v in variables
    ]
    return [*final, *outputs]


def _stride(loop: ops.OpenLoop, variable: ops.Carried) -> Value | None:
    match variable.following:
        case ops.Add(a, b) if a.is_integer and not (a.rank or b.rank):
            other = b if a is variable.current else a if b is variable.current else None
            return other if other and not loop.trace.owns(other) else None
    return None


def _counted(variable: ops.Carried, stride: Value, steps: Value) -> Value:
    distance = ops.cast(steps, stride.dtype)
    if not stride.is_always(1):
        distance *= stride
    return distance if variable.initial.is_always(0) else variable.initial + distance


def _trips(loop: ops.OpenLoop, strides: dict[ops.Carried, Value]) -> Value | None:
    """The number of steps, if the condition only says that counters stay below limits."""
    starts = {v.following: v.initial for v, stride in strides.items() if stride.is_always(1)}
    limits = []
    for term in conjuncts(loop.proceeds):
        if not isinstance(term, ops.Less) or term.left not in starts or loop.trace.owns(term.right):
            return None
        limits.append((starts[term.left], term.right))
    on_entry = {term for start, limit in limits for term in conjuncts(start < limit)}
    if not limits or {t.op.key for t in on_entry} != {t.op.key for t in conjuncts(loop.starts)}:
        return None
    counts = [ops.as_index(_distance(start, limit)) for start, limit in limits]
    return ops.assume(reduce(ops.minimum, dict.fromkeys(counts)), 0, INT32_MAX)


def _distance(start: Value, limit: Value) -> Value:
    end = limit if limit.bounds[0] >= start.bounds[1] else ops.maximum(limit, start)
    return end if start.is_always(0) else end - start


def conjuncts(condition: Value) -> Iterator[Value]:
    """The tests that must all hold for `condition` to, apart from those that always do."""
    pending = [condition]
    seen = set()
    while pending:
        term = pending.pop()
        if isinstance(term, ops.LogicalAnd):
            pending += term.inputs if term not in seen else ()
            seen.add(term)
        elif not term.is_always(True):
            yield term


@rule(ops.Loop, stage="loops")
def read_rows_unchecked(op: ops.Loop) -> Sequence[Value] | None:
    """Where step k reads row k, one check before the loop does for all steps."""
    loop = op.open()
    if not loop.is_counted:
        return None
    reads: dict[Value, Value] = {}
    for read in loop.needed():
        if not isinstance(read, ops.Take) or loop.trace.owns(read.data):
            continue
        if _is_step(loop, read.indices):
            rows = read.data
            if not dims.at_most(loop.trips.as_dims()[0], rows.shape[read.axis]):
                if current_scope().ignores_bad_indices or loop.rows or read.axis:
                    continue
                _check(read, loop.trips > ops.size(rows, 0, I32), "an index is out of range")
                loop.trips = ops.minimum(loop.trips, ops.size(rows, 0, I32))
            with loop.trace:
                reads[read] = ops.gather(rows, loop.step, read.axis)
    if not reads:
        return None
    loop.substitute(reads)
    return loop.close()


def _is_step(loop: ops.OpenLoop, position: Value) -> bool:
    while isinstance(position, ops.Convert) and position.dtype in (I32, I64):
        position = position.x
    return position is loop.step


def _check(source: Value, violation: Value, problem: str) -> None:
    scope = current_scope()
    origin, scope.origin = scope.origin, source.op.origin
    ops.check_index(violation, problem)
    scope.origin = origin


@rule(ops.Loop, stage="loops")
def collect_rows(op: ops.Loop) -> Sequence[Value] | None:
    """A list whose only use is that step k writes row k, or adds one, need not be carried."""
    loop = op.open()
    uses = Counter([*(x for user in loop.needed() for x in user.inputs), *loop.results])
    for index, (initial, current, write) in enumerate(loop.carried):
        if not isinstance(write, ops.Put | ops.Append) or write.rows is not current:
            continue
        in_order = isinstance(write, ops.Append) or _is_step(loop, write.position)
        is_plain = write.is_open.const is not None or isinstance(write.is_open, ops.Argument)
        if in_order and is_plain and uses[current] == uses[write] == 1 and write.dtype != STRING:
            del loop.carried[index]
            on_entry = {variable.current: variable.initial for variable in loop.carried}
            *outputs, rows = _with_rows(loop, write.row, initial)
            is_open = on_entry.get(write.is_open, write.is_open)
            outputs.insert(index, _written(initial, write.replace(is_open=is_open), rows))
            return outputs
    return None


def _with_rows(loop: ops.OpenLoop, row: Value, initial: Value) -> list[Value]:
    """The loop's outputs, and then `row` of each step. Without steps, `initial` tells sizes."""
    count = len(loop.carried)
    is_fixed = [loop.trace.is_fixed(dim) for dim in row.shape]
    sizes = [ops.dim_value(dim) if fixed else None for dim, fixed in zip(row.shape, is_fixed)]
    with loop.trace:
        if not all(is_fixed):
            row = _as_in_first_step(loop, row)
        loop.rows.append(ops.expand_dims(row, 0))
    *outputs, rows = loop.close()
    del outputs[count : len(loop.carried)]
    steps = loop.trips if loop.is_counted else ops.size(rows, 0)
    shape = [
        size or ops.where(steps > 0, ops.size(rows, axis), ops.size(initial, axis))
        for axis, size in enumerate(sizes, 1)
    ]
    return [*outputs, ops.reshape(rows, [steps, *shape])]


def _as_in_first_step(loop: ops.OpenLoop, row: Value) -> Value:
    """The runtime overruns its buffer when rows differ in shape, so hold them to the first."""
    earlier = ops.Argument((), I64, (row.rank,), (0, INT32_MAX))
    shape = ops.where(ops.equal(loop.step, 0), ops.shape_of(row), earlier)
    loop.carried.append(ops.Carried(ops.const([0] * row.rank, I64), earlier, shape))
    wanted = [
        ops.const(dim, I64) if isinstance(dim, int) else shape[axis]
        for axis, dim in enumerate(row.shape)
    ]
    ops.check(ops.sizes_differ(row, wanted), ops.UNEVEN_LIST)
    return ops.force_shape(row, wanted)


def _written(initial: Value, write: ops.Put | ops.Append, rows: Value) -> Value:
    """A list, after all `rows` have been written to it in order."""
    if initial.shape[0] == 0 and (isinstance(write, ops.Append) or write.grows):
        return rows
    if isinstance(write, ops.Append):
        return ops.concat([ops.fit_rows(initial, rows, write.is_open), rows])
    if initial.shape[0] == rows.shape[0]:
        return rows
    steps, length = ops.size(rows, 0), ops.size(initial, 0)
    concatenated = ops.concat([rows, ops.fit_rows(initial, rows, write.is_open)[steps:]])
    if write.grows:
        return concatenated
    _check(write, steps > length, ops.OUTSIDE_LIST)
    return ops.reshape(concatenated[:length], [length, *ops.sizes(rows)[1:]])
