"""Works out which unusual values an input can take, from the outputs of a model back to it.

A value is left out where TensorFlow's answer to it is undefined, as for a cast that overflows,
where rounding would decide that answer, or where it would set a size.
"""

from collections.abc import Iterator, Sequence
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Port, Value, dims, in_order

SPREAD = 20_000
"""Drawn times differ by less than this part of themselves: a day, in fifty years."""

_SMALL = 2**24  # An integer below this is a bucket or an id, whatever it was made from.
_LARGEST_TERM = 1e5  # in a sum of float32, whose terms may cancel
_LARGEST_ANGLE = 1e3
_MOST_TERMS = 100
_MOST_EDGES = 256
_NO_EDGES = np.zeros(0)


class Domain(NamedTuple):
    ceiling: float = inf
    """The largest magnitude."""
    takes_nan: bool = True
    edges: Array = _NO_EDGES
    """Values at which a bucket, a comparison or a rounding changes."""


def find_domains(flow: Graph) -> dict[Value, Domain]:
    domains: dict[Value, Domain] = {}
    computing = set(in_order(flow.results))
    for op in reversed(flow.ops):
        for value in op.outputs:
            users = flow.users[value]
            after = [(user, _common([domains[y] for y in _elements_from(user)])) for user in users]
            own = (_before(user, value, domain, user in computing) for user, domain in after)
            domains[value] = _common(list(own)) if value.const is None else Domain()
    return domains


def _elements_from(op: Op) -> Sequence[Value]:
    """Its outputs, without those that only say where its `values` were."""
    return [y for y in op.outputs if isinstance(y, Port) and y.name == "values"] or op.outputs


def _common(domains: list[Domain]) -> Domain:
    if len(domains) < 2:
        return domains[0] if domains else Domain()
    ceilings, nans, edges = zip(*domains)
    return Domain(min(ceilings), all(nans), _thinned(np.concatenate(edges)))


def _thinned(edges: Array) -> Array:
    edges = np.unique(edges[np.isfinite(edges)])
    return edges[:: len(edges) // _MOST_EDGES + 1]


def _before(user: Op, value: Value, after: Domain, is_computing: bool) -> Domain:
    """What `user` lets `value` be, if its own outputs must lie in `after`."""
    if not user.outputs or isinstance(user, ops.ShapeOf | ops.Size):
        return Domain()
    if user.body_fields:
        return Domain(0, after.takes_nan)
    is_cast = isinstance(user, ops.Convert) and value.is_float and user.is_integer
    keeps_nan = any(y.is_float for y in user.outputs)
    with np.errstate(all="ignore"):
        edges = _edges(user, value, after.edges) if is_computing else _NO_EDGES
    if _may_set_a_size(user, value):
        return Domain(0, False, edges)
    # TensorFlow's extremes of segments and scatters keep a NaN or not, by where it stands.
    picks = any(getattr(user, name, None) in ("min", "max") for name in ("reduction", "combiner"))
    takes_nan = not (is_cast or picks) and (after.takes_nan or not keeps_nan)
    return Domain(_ceiling(user, value, after.ceiling), takes_nan, edges)


def _may_set_a_size(user: Op, value: Value) -> bool:
    elements = (getattr(user, name, None) for name in ("x", "data", "values"))
    if value in user.moved_inputs or any(x is value for x in elements):
        return False
    if isinstance(user, ops.Elementwise) or (value.is_float and not isinstance(user, ops.Range)):
        return False
    return not {*_symbols(user.outputs)} <= {*_symbols(user.inputs)}


def _symbols(values: Sequence[Value]) -> Iterator[dims.Symbol]:
    return (symbol for x in values for dim in x.shape for symbol in dims.symbols(dim))


def _constant_beside(user: Op, value: Value) -> Array | None:
    """The other operand, if it is a small constant."""
    others = [x for x in user.inputs if x is not value]
    const = others[0].const if len(others) == 1 else None
    if const is None or const.dtype.kind not in "iuf" or not 0 < const.size <= _MOST_EDGES:
        return None
    return np.unique(const).astype(np.float64)


def _ceiling(user: Op, value: Value, after: float) -> float:
    result, other = user.outputs[0], _constant_beside(user, value)
    is_cast = isinstance(user, ops.Convert) and value.is_float
    if value in user.moved_inputs:
        return after
    if user.moved_inputs and value.is_integer:  # an index
        return 0
    if result.is_integer and max(map(abs, result.bounds)) <= _SMALL and not is_cast:
        return inf
    if not (result.is_integer or result.is_float):
        return inf
    if result.is_integer:
        after = min(after, np.iinfo(result.dtype).max)
    is_single = result.is_float and result.dtype.itemsize < 8
    magnitudes = None if other is None else np.abs(other)
    match user:
        case ops.Log() | ops.SpecialFunction(name="log1p") | ops.Sigmoid() | ops.Tanh():
            return inf
        case ops.Erf():  # TensorFlow's gives NaN for an infinite float64.
            return float(np.finfo(np.float32).max)
        case ops.Sin() | ops.Cos() | ops.Tan() | ops.FloorMod() if result.is_float:
            return _LARGEST_ANGLE if is_single else _LARGEST_ANGLE**5
        case ops.Divide(dividend) if dividend is value and magnitudes is not None:
            return after * float(magnitudes.min()) if magnitudes.all() else 0
        case ops.Multiply() if magnitudes is not None and 0 < magnitudes.max() < inf:
            return after / float(magnitudes.max())
        case ops.Multiply() | ops.Power():
            return sqrt(after)
        case ops.Subtract() if magnitudes is not None:
            return after + float(magnitudes.min())
        case ops.Subtract():
            return after * SPREAD
        case ops.Add() | ops.AddN() | ops.CumSum() | ops.ReduceSum() if not is_single:
            return after / _MOST_TERMS
    may_cancel = is_single and not isinstance(user, ops.Elementwise)
    return min(after, _LARGEST_TERM) if may_cancel else after


def _edges(user: Op, value: Value, after: Array) -> Array:
    other = _constant_beside(user, value)
    is_first, column = user.inputs[0] is value, after[:, None]
    match user:
        case ops.Bucketize(_, boundaries) if is_first and boundaries.const is not None:
            return _thinned(boundaries.const.astype(np.float64))
        case ops.Less() | ops.GreaterEqual() if other is not None:
            return _thinned(other)
        case ops.Floor() | ops.Ceiling() | ops.Round():
            return np.arange(1, 20) / 2
        case ops.Convert() if value.is_float and user.is_integer:
            return np.arange(1.0, 10)
        case ops.Add() if other is not None:
            return _thinned(column - other)
        case ops.Subtract() if other is not None:
            return _thinned(column + other if is_first else other - column)
        case ops.Multiply() if other is not None:
            return _thinned(column / other)
        case ops.Divide() if other is not None:
            return _thinned(column * other if is_first else other / column)
        case ops.Sqrt():
            return after * after
    keeps = isinstance(user, ops.Convert | ops.Assume | ops.Clamp | ops.Maximum | ops.Minimum)
    return after if keeps or value in user.moved_inputs else _NO_EDGES
