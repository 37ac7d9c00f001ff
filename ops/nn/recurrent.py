"""Recurrent layers, on the runtime's fused kernels."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from mo_ext.ir import Fact, Layer, Op, Value

from ..core.constants import const
from ..core.indexing import gather
from ..core.movement import broadcast_to
from ..core.shapes import ShapeOf, expand_dims, size, squeeze


class CellKind(NamedTuple):
    layer: Literal["LSTMSequence", "GRUSequence", "RNNSequence"]
    activations: tuple[str, ...]
    linear_before_reset: bool | None = None


class Recurrence(Op, outputs=...):
    """A cell run over `x[batch, steps, features]`: its output at each step, and its last states.

    The weights have a row for each unit of each gate. An LSTM's gates are forget, input, candidate
    and output, and a GRU's are update, reset and candidate. Without steps, the last states are
    arbitrary.
    """

    x: Value
    states: tuple[Value, ...]
    input_weights: Value
    state_weights: Value
    bias: Value
    kind: CellKind

    def infer(self) -> Sequence[Fact]:
        batch, steps, _ = self.x.shape
        units = self.state_weights.shape[1]
        last = Fact(self.x.dtype, (batch, units))
        return Fact(self.x.dtype, (batch, steps, units)), *[last] * len(self.states)

    def lower(self) -> Sequence[Value]:
        # The runtime keeps the kernel only where it sees that no sequence is shorter than `x`.
        steps = size(self.x, 1) if self.x.is_static else gather(ShapeOf(self.x), const([1]))
        lengths = broadcast_to(steps, [size(self.x, 0)])
        states = [expand_dims(state, 1) for state in self.states]
        weights = [expand_dims(w, 0) for w in (self.input_weights, self.state_weights, self.bias)]
        kernel = _SequenceKernel((self.x, *states, lengths, *weights), self.kind)
        return [squeeze(output, 1) for output in kernel.outputs]


class _SequenceKernel(Op, opset="opset5", outputs=...):
    """`Recurrence`, with an axis for the one direction."""

    operands: tuple[Value, ...]
    kind: CellKind

    treats_rows_apart = True

    def infer(self) -> Sequence[Fact]:
        x, *states, _, _, state_weights, _ = self.operands
        (batch, steps, _), units = x.shape, state_weights.shape[2]
        last = Fact(x.dtype, (batch, 1, units))
        return Fact(x.dtype, (batch, 1, steps, units)), *[last] * len(states)

    def layer(self) -> Layer:
        data = {
            "hidden_size": self.outputs[0].shape[3],
            "activations": self.kind.activations,
            "activations_alpha": "",
            "activations_beta": "",
            "clip": 0,
            "direction": "forward",
        }
        if self.kind.linear_before_reset is not None:
            data["linear_before_reset"] = self.kind.linear_before_reset
        return Layer(self.inputs, data, self.kind.layer)
