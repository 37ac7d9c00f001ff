"""The type and shape of every TensorFlow tensor, without converting the model."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from mo_ext import front
from mo_ext.errors import ConversionError, printable
from mo_ext.ir import INT32_MAX, Dim, EqualDims, Labels, Parameter, Symbol, Value, dims, type_name
from mo_ext.plugins.blame import blaming_plugins
from mo_ext.reports.text import aligned

from .importing import selection_of
from .options import parse_options
from .pipeline import collector_paused
from .source import Source, read_source

_MOST_IMPORTS = 3


class TensorShape(NamedTuple):
    name: str
    op: str
    type: str | None
    """`None` if nothing is known. A table, a variable or a list is described in words."""
    shape: tuple[int | str, ...] | None
    """Each dim as a number, or as an expression over symbols."""
    bounds: tuple[tuple[int, int | None], ...] | None
    """The least and greatest size of each dim."""
    recorded: bool
    """Whether the shape is one that TensorFlow noted in the graph, and not an inferred one."""
    conditional: bool
    """Whether the tensor lies in a branch or a loop."""


class SymbolBounds(NamedTuple):
    name: str
    at_least: int | str | None
    at_most: int | str | None
    node: str
    """Where it first appears."""


class Shapes(Mapping[str, TensorShape]):
    """A model's tensors by name, and the symbols that their shapes use."""

    def __init__(self, survey: front.Survey, equal: EqualDims) -> None:
        self._equal, self._labels = equal, _Labels(equal)
        self.tensors = [self._described(found) for found in survey.tensors]
        """In order. Two branches of one node may have tensors of the same name."""
        self.symbols = list(self._symbols())
        self.unsupported = {op: sorted(set(nodes)) for op, nodes in survey.unsupported.items()}
        self.problems = list(dict.fromkeys(survey.problems))
        self._by_name = {tensor.name: tensor for tensor in self.tensors}

    def __getitem__(self, name: str) -> TensorShape:
        return self._by_name[name if name in self._by_name else f"{name}:0"]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def _described(self, found: front.Found) -> TensorShape:
        name, op, value, *marks = found
        if not isinstance(value, Value):
            kind = None if value is front.FAILED else value.description
            return TensorShape(name, op, kind, None, None, *marks)
        shape = [self._equal.representative(dim) for dim in value.shape]
        spans = map(self._equal.bounds, shape)
        bounds = tuple((int(max(low, 0)), _finite(high)) for low, high in spans)
        spelled = tuple(map(self._spelled, shape))
        return TensorShape(name, op, type_name(value.dtype), spelled, bounds, *marks)

    def _spelled(self, dim: Dim) -> int | str:
        return dim if isinstance(dim, int) else dims.format_dim(dim, self._labels.symbol)

    def _symbols(self) -> Iterator[SymbolBounds]:
        for symbol in self._labels.seen:  # It grows, where a bound names another symbol.
            numbers = self._equal.bounds(dims.Polynomial({(symbol,): 1}))
            low, high = (
                self._spelled(self._equal.substituted(bound))
                if isinstance(bound, dims.Polynomial)
                else _finite(number)
                for bound, number in zip((symbol.at_least, symbol.at_most), numbers)
            )
            node = symbol.origin[0].op.origin if symbol.origin else ""
            yield SymbolBounds(self._labels.symbol(symbol), low, high, node)

    def as_json(self) -> dict[str, Any]:
        return {
            "tensors": [tensor._asdict() for tensor in self.tensors],
            "symbols": [symbol._asdict() for symbol in self.symbols],
            "unsupported": self.unsupported,
            "problems": self.problems,
        }

    def __str__(self) -> str:
        tensors = map(tensor_row, self.tensors)
        symbols = [
            (name, *("" if end is None else str(end) for end in (low, high)), node)
            for name, low, high, node in self.symbols
        ]
        lines = aligned([("Tensor", "Op", "Type", "Shape"), *tensors])
        if symbols:
            lines += ["", *aligned([("Symbol", "At least", "At most", "From"), *symbols])]
        if self.unsupported:
            lines += ["", f"Not supported: {', '.join(sorted(self.unsupported))}"]
        return printable("\n".join(lines + self.problems))


def tensor_row(tensor: TensorShape) -> tuple[str, str, str, str]:
    return tensor.name, tensor.op, tensor.type or "?", _format_shape(tensor)


def _format_shape(tensor: TensorShape) -> str:
    if tensor.shape is None or tensor.bounds is None:
        return "" if tensor.type else "?"
    sizes = (
        f"{dim}" if isinstance(dim, int) or high is None else f"{dim}<={high}"
        for dim, (_, high) in zip(tensor.shape, tensor.bounds)
    )
    return f"[{', '.join(sizes)}]{' (recorded)' * tensor.recorded}"


def _finite(bound: float) -> int | None:
    """`None` for a bound that only the range of an integer type sets."""
    return int(bound) if abs(bound) < INT32_MAX else None


class _Labels(Labels):
    """Calls an input's elements by name, and remembers the symbols that it has spelled."""

    def __init__(self, equal: EqualDims) -> None:
        super().__init__(equal)
        self.seen: list[Symbol] = []
        self._names: dict[Symbol, str] = {}

    def symbol(self, symbol: Symbol) -> str:
        if symbol not in self._names:
            self.seen.append(symbol)
            match symbol.origin:
                case Parameter() as x, position if symbol.is_element:
                    self._names[symbol] = x.origin + f"[{position}]" * x.rank
                case _:
                    self._names[symbol] = super().symbol(symbol)
        return self._names[symbol]


def infer_shapes(model: Any, **options: Any) -> Shapes:
    """The shapes of all tensors that the outputs need. It takes the arguments of `convert`."""
    return Shapes(*unified_survey(read_source(model, parse_options(options))))


def survey_source(source: Source, known: Mapping[str, Dim] | None = None) -> front.Survey:
    with blaming_plugins():
        return front.Survey(source.file, source.registry.extractors, selection_of(source), known)


@collector_paused()
def unified_survey(source: Source) -> tuple[front.Survey, EqualDims]:
    """Once the inputs' equal dims are one symbol, another import can resolve what they leave."""
    known: dict[str, Dim] = {}
    for _ in range(_MOST_IMPORTS):
        survey = survey_source(source, known)
        equal = EqualDims(survey.equalities())
        if contradiction := next(iter(survey.contradictions), equal.contradiction):
            raise ConversionError(printable(contradiction))
        named = {s for x in survey.inputs.tensors for dim in x.shape for s in dims.symbols(dim)}
        own: dict[Symbol, Dim] = {s: dims.Polynomial({(s,): 1}) for s in named if s.name}
        solved = {symbol: equal.substituted(dim) for symbol, dim in own.items()}
        if solved == own:
            break
        # A symbol belongs to the tensor in which it first appeared, so each import needs its own.
        fresh = {symbol: _copied(symbol, *equal.bounds(dim)) for symbol, dim in own.items()}
        values = {symbol: dims.substitute(dim, fresh) for symbol, dim in solved.items()}
        known = {symbol.name or "": dim for symbol, dim in values.items()} | {
            name: dims.substitute(dim, values) for name, dim in known.items()
        }
    return survey, equal


def _copied(symbol: Symbol, low: float, high: float) -> Dim:
    return dims.unknown(int(low), None if high == inf else int(high), symbol.name)
