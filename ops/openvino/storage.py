"""Inputs and weights that the IR holds in a more compact form than the model does."""

from collections.abc import Iterator

from mo_ext.ir import F32, Fact, Graph, Layer, Op, Parameter, Value, bodies_of


class PackedInput(Parameter):
    """Several of the model's inputs, concatenated along `axis`."""

    model_inputs: tuple[Parameter, ...] = ()
    """All inputs of the model before packing, in order."""
    members: tuple[Parameter, ...] = ()
    axis: int = 0
    extents: tuple[int, ...] = ()
    """How much of the axis each member takes. If that varies, the next input holds it."""


class Decompress(Op, opset="opset1"):
    """A compressed weight as float32. The runtime does this for the rows that a Gather reads."""

    stored: Value

    def infer(self) -> Fact:
        return Fact(F32, self.stored.shape)

    def layer(self) -> Layer:
        marks = {"decompression": ""}
        return Layer(self.inputs, {"destination_type": F32}, "Convert", marks=marks)


def compressed_weights(flow: Graph) -> Iterator[Value]:
    """The compressed constants of a graph and of its bodies."""
    for op in flow.ops:
        if isinstance(op, Decompress):
            yield op.stored
        for body in bodies_of(op).values():
            yield from compressed_weights(body)
