"""TensorFlow's own fused recurrent cells."""

from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value

from ...extractor import extractor

_LSTM_OUTPUTS = ("i", "cs", "f", "o", "ci", "co", "h")


def _gates(x: Value, state: Value, weights: Value, bias: Value, count: int) -> list[Value]:
    if (x.rank, state.rank, weights.rank, bias.rank) != (2, 2, 2, 1):
        raise OpError("the input, the state and the weights must be matrices, the bias a vector")
    units = ops.size(weights, 1) // count
    joined = ops.MatMul(ops.concat([x, state], 1), weights) + bias
    return [joined[:, units * gate : units * (gate + 1)] for gate in range(count)]


class _Lstm(NamedTuple):
    weights: Value
    peepholes: tuple[Value, Value, Value] | None
    bias: Value
    forget_bias: float
    cell_clip: float
    gate_order: str = "icfo"

    def step(self, x: Value, memory: Value, state: Value) -> dict[str, Value]:
        gates = dict(zip(self.gate_order, _gates(x, state, self.weights, self.bias, 4)))

        def gate(name: str, memory: Value) -> Value:
            if self.peepholes is None:
                return ops.Sigmoid(gates[name])
            return ops.Sigmoid(gates[name] + memory * self.peepholes["ifo".index(name)])

        gates["f"] += self.forget_bias
        i, f, ci = gate("i", memory), gate("f", memory), ops.Tanh(gates["c"])
        cs = ci * i + memory * f
        if self.cell_clip > 0:
            cs = ops.clamp(cs, -self.cell_clip, self.cell_clip)
        o, co = gate("o", cs), ops.Tanh(cs)
        return dict(zip(_LSTM_OUTPUTS, (i, cs, f, o, ci, co, co * o)))

    def run(self, count: Value, x: Value, memory: Value, state: Value) -> dict[str, Value]:
        """Each output for the first `count` steps, and zeros for the rest."""
        length = ops.size(x, 0, I32)
        wanted = ops.as_index(ops.reshape(count, []))
        ops.check((wanted < 0) | (wanted > length), "seq_len_max lies outside the sequence")
        steps = ops.minimum(wanted, length)
        ops.check_same_size(x, 1, state, 0, "the input and the state differ in batch size")
        ops.check_same_size(x, 1, memory, 0, "the input and the memory differ in batch size")
        shape = [ops.size(x, 1), ops.size(self.weights, 1) // 4]

        closed = ops.const(False)

        def advance(step: Value, memory: Value, state: Value, *lists: Value) -> list[Value]:
            made = self.step(ops.take(x, step), memory, state)
            written = (ops.Put(rows, step, row, closed) for rows, row in zip(lists, made.values()))
            return [step + 1, made["cs"], made["h"], *written]

        states = [_shaped(start, shape) for start in (memory, state)]
        zeros = [ops.full([length, *shape], 0, x.dtype)] * len(_LSTM_OUTPUTS)
        final = ops.while_loop(
            lambda step, *_: step < steps, advance, [ops.const(0, I32), *states, *zeros]
        )
        return dict(zip(_LSTM_OUTPUTS, final[3:]))


def _shaped(x: Value, shape: list[Value]) -> Value:
    return x if ops.vector(shape).items == x.shape else ops.force_shape(x, shape)


@extractor("LSTMBlockCell")
def lstm_block_cell(
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> dict[str, Value]:
    cell = _Lstm(w, (wci, wcf, wco) if use_peephole else None, b, forget_bias, cell_clip)
    return cell.step(x, cs_prev, h_prev)


@extractor("BlockLSTM")
def block_lstm(
    count: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> dict[str, Value]:
    cell = _Lstm(w, (wci, wcf, wco) if use_peephole else None, b, forget_bias, cell_clip)
    return cell.run(count, x, cs_prev, h_prev)


@extractor("BlockLSTMV2")
def block_lstm_v2(
    count: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    cell_clip: float = 0.0,
    use_peephole: bool = False,
) -> dict[str, Value]:
    cell = _Lstm(w, (wci, wcf, wco) if use_peephole else None, b, 0.0, cell_clip, "ifco")
    return cell.run(count, x, cs_prev, h_prev)


@extractor("GRUBlockCell")
def gru_block_cell(
    x: Value, h_prev: Value, w_ru: Value, w_c: Value, b_ru: Value, b_c: Value
) -> dict[str, Value]:
    r, u = map(ops.Sigmoid, _gates(x, h_prev, w_ru, b_ru, 2))
    c = ops.Tanh(*_gates(x, r * h_prev, w_c, b_c, 1))
    return {"r": r, "u": u, "c": c, "h": u * h_prev + (1 - u) * c}
