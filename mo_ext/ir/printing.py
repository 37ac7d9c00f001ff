"""Graphs and shapes as text."""

from collections.abc import Iterator

import numpy as np

from mo_ext.errors import one_line

from . import dims
from .dims import Dim, Symbol
from .equalities import EqualDims
from .facts import INT32_MAX, type_name
from .graph import Graph, bodies_of
from .op import Value
from .terminals import Const

_INLINED_SIZE = 8


class Labels:
    """Spells shapes, calling unnamed symbols `n0`, `n1`... in the order that they first appear."""

    def __init__(self, equal: EqualDims | None = None) -> None:
        self.equal = equal or EqualDims(())
        self.numbered: dict[Symbol, str] = {}

    def symbol(self, symbol: Symbol) -> str:
        return symbol.name or self.numbered.setdefault(symbol, f"n{len(self.numbered)}")

    def dim(self, dim: Dim) -> str:
        dim = self.equal.representative(dim)
        text, (_, high) = dims.format_dim(dim, self.symbol), self.equal.bounds(dim)
        return text if isinstance(dim, int) or high >= INT32_MAX else f"{text}<={high}"

    def tensor(self, value: Value) -> str:
        return f"{type_name(value.dtype)}[{', '.join(map(self.dim, value.shape))}]"


def format_graph(flow: Graph) -> str:
    """One line for each op: its outputs, its inputs and attributes, and its TensorFlow node."""
    return "\n".join(_lines(flow, Labels(), ""))


def _lines(flow: Graph, labels: Labels, indent: str) -> Iterator[str]:
    names: dict[Value, str] = {}
    for number, op in enumerate(flow.ops):
        if isinstance(op, Const) and op.array.size <= _INLINED_SIZE:
            names[op] = np.array2string(op.array, separator=", ").replace("\n", "")
            continue
        for value in op.outputs:
            names[value] = f"%{number}" if value is op else f"%{number}.{value.index}"
        bodies = bodies_of(op)
        arguments = [names[value] for value in op.inputs]
        arguments += [
            f"{name}={attribute}"
            for name, attribute in op.attributes.items()
            if name not in bodies and (op.inputs or name == "names")
        ]
        defined = ", ".join(f"{names[value]}: {labels.tensor(value)}" for value in op.outputs)
        call = f"{type(op).__name__}({', '.join(arguments)})"
        line = f"{indent}{defined}{' = ' * bool(defined)}{call}  # {op.origin}"
        yield one_line(line)
        for name, body in bodies.items():
            yield f"{indent}  {name}:"
            yield from _lines(body, labels, indent + "    ")
