"""Rejects inputs whose sizes contradict each other, before the runtime prepares any other layer.

If a layer's shape inference raises, the layers before it keep the bad request's shapes, and valid
requests fail from then on. A guard that runs first leaves nothing half prepared.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, combinations, filterfalse
from typing import NamedTuple

from mo_ext import ops
from mo_ext.ir import I32, INT32_MAX, STRING, Check, Dim, Graph, Parameter, Value, dims
from mo_ext.ir.dims import Polynomial

from .barriers import opaque

_AGREEMENTS = "size_agreements"

type _Axis = tuple[str, int]  # an input's name, and one of its axes


class _Agreement(NamedTuple):
    first: _Axis
    second: _Axis
    broadcasts: bool
    message: str


def note_agreements(flow: Graph) -> Graph:
    """Records which sizes of inputs must agree, while the ops that need it are still there."""
    if not (agreements := list(_agreements(flow))):
        return flow
    noted = Graph(flow.parameters, flow.results, flow.checks)
    noted.graph.update({_AGREEMENTS: agreements})
    return noted


def _agreements(flow: Graph) -> Iterator[_Agreement]:
    same = flow.equal_dims.representative
    groups: dict[Dim, list[_Axis]] = {}
    symbols: dict[_Axis, dims.Symbol] = {}
    for x in flow.parameters:
        for axis, dim in enumerate(x.shape):
            if x.names and not isinstance(same(dim), int):
                groups.setdefault(same(dim), []).append((x.names[0], axis))
                symbols[x.names[0], axis] = next(dims.symbols(dim))
    if not groups:
        return

    def agreement(a: _Axis, b: _Axis, broadcasts: bool, node: str) -> _Agreement:
        problem = f"axis {a[1]} of {a[0]} and axis {b[1]} of {b[0]} differ in size"
        return _Agreement(a, b, broadcasts, f"{node}: {problem}")

    needers = {
        symbol: op.origin
        for op in reversed(flow.ops)
        for pair in op.equalities
        for symbol in (*dims.symbols(pair[0]), *dims.symbols(pair[1]))
    }
    for first, *others in groups.values():
        yield from (agreement(first, b, False, needers.get(symbols[b], b[0])) for b in others)
    met: set[frozenset[Dim]] = set()
    for op in flow.ops:
        for dim in op.shape if isinstance(op, ops.Elementwise) else ():
            if (symbol := dims.symbol_of(dim)) and symbol.covers:
                joined = sorted({*map(same, symbol.covers)} & groups.keys(), key=groups.__getitem__)
                for a, b in combinations(joined, 2):
                    if frozenset((a, b)) not in met:
                        met.add(frozenset((a, b)))
                        yield agreement(groups[a][0], groups[b][0], True, op.origin)


def _inputs_by_name(flow: Graph) -> dict[str, Parameter]:
    return {x.names[0]: x for x in flow.parameters if x.names}


def _guarded(flow: Graph) -> list[_Agreement]:
    """The agreements among the inputs that the IR still has. The first output carries the guard."""
    if not flow.results or flow.results[0].value.size == 0:
        return []
    inputs = _inputs_by_name(flow)
    return [
        agreement
        for agreement in flow.graph.get(_AGREEMENTS, ())
        if all(name in inputs and not inputs[name].is_static for name, _ in agreement[:2])
    ]


def drop_guarded_checks(flow: Graph) -> Graph:
    """Removes the checks of sizes that the guard will have compared already."""
    inputs = _inputs_by_name(flow)
    leaders: dict[Dim, _Axis] = {
        inputs[name].shape[axis]: agreement.first
        for agreement in _guarded(flow)
        if not agreement.broadcasts
        for name, axis in agreement[:2]
    }

    def is_guarded(check: Check) -> bool:
        match check.violation:
            case ops.NotEqual(Value(items=(a,)), Value(items=(b,))):
                return isinstance(a, Polynomial) and leaders.get(a, a) == leaders.get(b, b)
        return False

    kept = list(filterfalse(is_guarded, flow.checks))
    return flow if len(kept) == len(flow.checks) else Graph(flow.parameters, flow.results, kept)


def size_check(flow: Graph) -> Check | None:
    """One check of all the agreements."""
    inputs, agreements = _inputs_by_name(flow), _guarded(flow)
    if not agreements:
        return None
    firsts, seconds, broadcasts, messages = zip(*agreements)
    names = list(dict.fromkeys(name for name, _ in (*firsts, *seconds)))
    copies: dict[Value, Value] = {op.x: op for op in flow.ops if isinstance(op, ops.EdgeConvert)}
    shapes = list(_own_shapes(copies.get(inputs[name], inputs[name]) for name in names))
    sizes = opaque(ops.cast(ops.concat(shapes), I32))
    starts = dict(zip(names, accumulate((shape.size for shape in shapes), initial=0)))
    a, b = (
        ops.gather(sizes, ops.const([starts[name] + axis for name, axis in side], I32))
        for side in (firsts, seconds)
    )
    violation = ops.not_equal(a, b)
    if any(broadcasts):
        stretchable = ops.const([1 if may else -1 for may in broadcasts], I32)
        violation &= ops.not_equal(a, stretchable) & ops.not_equal(b, stretchable)
    return Check(violation, messages)


def _own_shapes(tensors: Iterable[Value]) -> Iterator[Value]:
    """The runtime reads a shape from any tensor that should have the same, so twins are sliced."""
    outlines = set()
    for x in tensors:
        outline = tuple(dim if isinstance(dim, int) else None for dim in x.shape)
        if (outline in outlines or x.rank == 1) and x.dtype != STRING:
            x = ops.Slice(x, ops.const([0]), ops.const([INT32_MAX - 1]), outline.index(None))
        outlines.add(outline)
        yield ops.ShapeOf(x)
