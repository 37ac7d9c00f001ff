"""Recognises one step of an LSTM, a GRU or a plain recurrent layer by what it computes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, Array, Value

_MOST_TERMS = 8  # how deep sums and slices are followed; real cells need four levels


class Terms(NamedTuple):
    """A matrix that is the sum of `source @ weights`, a bias, and other terms."""

    weights: dict[Value, Array]
    bias: Array
    others: tuple[Value, ...] = ()


class Cell(NamedTuple):
    kind: ops.CellKind
    gates: Sequence[Terms]
    """In the runtime's order. Their sources are the output state and the step's inputs."""
    memory: tuple[Value, Value] | None = None
    """An LSTM's second state, before and after the step."""
    state_bias: Array | None = None
    """What a GRU adds to its state's part of the candidate, before the reset gate applies."""


def match_cell(state: Value, new: Value) -> Cell | None:
    """The cell that makes `new` from `state`, if there is one."""
    if state.dtype != F32 or state.rank != 2 or not isinstance(state.shape[1], int):
        return None
    for cell in (*_lstm(new), *_gru(state, new), *_plain(new)):
        if all(not gate.others and len(gate.bias) == state.shape[1] for gate in cell.gates):
            return cell
    return None


def _operands(x: Value, kind: type[ops.Binary]) -> list[tuple[Value, Value]]:
    return [(x.left, x.right), (x.right, x.left)] if isinstance(x, kind) else []


def _gated(x: Value) -> Iterator[tuple[Value, Value]]:
    """The ways in which `x` is a gate times something."""
    pairs = _operands(x, ops.Multiply)
    return ((a, b) for a, b in pairs if isinstance(_uncut(a), ops.Sigmoid))


def _uncut(x: Value) -> Value:
    return x.x if isinstance(x, ops.Slice) else x


def _activated(gate: Value) -> Terms:
    """What an activation applies to. Several gates may be cut from one."""
    (whole,) = _uncut(gate).op.inputs
    return _terms(gate.replace(x=whole) if isinstance(gate, ops.Slice) else whole)


def _lstm(new: Value) -> Iterator[Cell]:
    for output, squashed in _gated(new):
        if not isinstance(squashed, ops.Tanh):
            continue
        for kept, added in _operands(squashed.x, ops.Add):
            for (forget, memory), (admit, candidate) in product(_gated(kept), _gated(added)):
                if isinstance(candidate, ops.Tanh):
                    gates = [_activated(gate) for gate in (forget, admit, candidate, output)]
                    kind = ops.CellKind("LSTMSequence", ("sigmoid", "tanh", "tanh"))
                    yield Cell(kind, gates, (memory, squashed.x))


def _gru(state: Value, new: Value) -> Iterator[Cell]:
    for kept, added in _operands(new, ops.Add):
        for (update, old), pair in product(_gated(kept), _operands(added, ops.Multiply)):
            match pair:
                case ops.Subtract(one, gate), ops.Tanh(candidate) if old is state:
                    if gate is update and one.is_always(1) and one.size == 1:
                        yield from _with_reset(state, _activated(update), _terms(candidate))


def _with_reset(state: Value, update: Terms, candidate: Terms) -> Iterator[Cell]:
    """The reset gate scales the state either before or after its weights."""
    if state in candidate.weights:
        return
    for source, weights in candidate.weights.items():
        for reset, scaled in _gated(source):
            if scaled is state:
                rest = {x: w for x, w in candidate.weights.items() if x is not source}
                last = candidate._replace(weights={**rest, state: weights})
                kind = ops.CellKind("GRUSequence", ("sigmoid", "tanh"), False)
                yield Cell(kind, [update, _activated(reset), last])
    for reset, scaled in _gated(candidate.others[0]) if len(candidate.others) == 1 else ():
        inner = _terms(scaled)
        is_of_state = list(inner.weights) == [state] and not inner.others
        if is_of_state and inner.bias.shape == candidate.bias.shape:
            last = Terms(candidate.weights | inner.weights, candidate.bias)
            kind = ops.CellKind("GRUSequence", ("sigmoid", "tanh"), True)
            yield Cell(kind, [update, _activated(reset), last], state_bias=inner.bias)


def _plain(new: Value) -> Iterator[Cell]:
    if isinstance(new, ops.Tanh | ops.Relu | ops.Sigmoid):
        yield Cell(ops.CellKind("RNNSequence", (type(new).__name__.lower(),)), [_terms(new.x)])


def _terms(x: Value, depth: int = _MOST_TERMS) -> Terms:
    width = x.shape[1] if x.rank == 2 else None
    if not isinstance(width, int):
        return Terms({}, np.zeros(0, F32), (x,))
    found = _expanded(x, width, depth - 1) if depth else None
    return found or Terms({}, np.zeros(width, F32), (x,))


def _expanded(x: Value, width: int, depth: int) -> Terms | None:
    match x:
        case ops.MatMul(a, b, False, transposed) if b.const is not None:
            return _product(a, b.const.T if transposed else b.const)
        case ops.Slice(whole, start, stop, 1, step):
            inner = _terms(whole, depth)
            if not (inner.others or start.const is None or stop.const is None):
                columns = slice(start.const.item(), stop.const.item(), step)
                weights = {source: w[:, columns] for source, w in inner.weights.items()}
                return Terms(weights, inner.bias[columns])
        case ops.Add(a, b):
            terms = [_term(term, width, depth) for term in (a, b)]
            if terms[0] and terms[1]:
                return _sum(terms[0], terms[1])
    return None


def _term(x: Value, width: int, depth: int) -> Terms | None:
    if x.const is not None and x.shape[:-1] in ((), (1,)):
        return Terms({}, np.broadcast_to(x.const.ravel(), width))
    return _terms(x, depth) if x.shape[1:] == (width,) else None


def _sum(a: Terms, b: Terms) -> Terms:
    shared = {
        source: a.weights[source] + w for source, w in b.weights.items() if source in a.weights
    }
    return Terms(a.weights | b.weights | shared, a.bias + b.bias, a.others + b.others)


def _product(x: Value, weights: Array) -> Terms | None:
    total, start = Terms({}, np.zeros(weights.shape[1], F32)), 0
    for part in x.parts if isinstance(x, ops.Concat) and x.axis == 1 else (x,):
        if not isinstance(width := part.shape[1], int):
            return None
        total = _sum(total, Terms({part: weights[start : start + width]}, np.zeros((), F32)))
        start += width
    return total
