"""What follows from the dims that a graph's ops need to be equal.

It holds only on calls that succeed, so a rewrite must not drop an op on the strength of it.
"""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from . import dims
from .dims import Bound, Dim, Polynomial, Symbol
from .op import Op

_MOST_REASONS = 6


class Equality(NamedTuple):
    left: Dim
    right: Dim
    node: str
    """The TensorFlow node that needs it."""

    def __str__(self) -> str:
        return f"'{self.node}' needs {_spelled(self.left)} to equal {_spelled(self.right)}"


def equalities_of(graph_ops: Iterable[Op]) -> list[Equality]:
    return [Equality(a, b, op.origin) for op in graph_ops for a, b in op.equalities]


class EqualDims:
    """Solves equalities, so that dims which they make equal have one `representative`."""

    def __init__(self, equalities: Iterable[Equality]) -> None:
        self.contradiction: str | None = None
        """Why no call can meet the equalities, if none can."""
        self._solved: dict[Symbol, Dim] = {}
        self._reasons: dict[Symbol, Equality] = {}
        self._spans: dict[Symbol, tuple[Bound, Bound]] = {}
        self._resolved: dict[Dim, Dim] = {}
        self._aliases: dict[Dim, Dim] = {}
        pending = list(equalities)
        for _ in range(2):  # Solving one may make an earlier one solvable.
            pending = [equality for equality in pending if not self._solve(equality)]
        for left, right, _ in pending:
            kept, other = sorted(map(self.representative, (left, right)), key=_complexity)
            if kept != other:
                self._aliases[other] = kept

    def representative(self, dim: Dim) -> Dim:
        """An equal dim: a number if possible, else in the names of the inputs' dims."""
        dim = self.substituted(dim)
        while dim in self._aliases:
            dim = self._aliases[dim]
        return dim

    def bounds(self, dim: Dim) -> tuple[Bound, Bound]:
        """The bounds of a representative, narrowed by those of the symbols that equal it."""
        symbol = dims.symbol_of(dim)
        return self._spans[symbol] if symbol and symbol in self._spans else dims.bounds(dim)

    def substituted(self, dim: Dim) -> Dim:
        """`dim` without the symbols that were solved for."""
        while (symbol := dims.symbol_of(dim)) and symbol in self._solved:
            dim = self._solved[symbol]
        if isinstance(dim, int) or (symbol and not symbol.formula and not symbol.covers):
            return dim
        if dim not in self._resolved:
            values = {s: self._value_of(s) for monomial in dim.terms for s in monomial}
            self._resolved[dim] = dims.substitute(dim, values)
        return self._resolved[dim]

    def _value_of(self, symbol: Symbol) -> Dim:
        if symbol in self._solved:
            return self.substituted(self._solved[symbol])
        if symbol.formula:
            kind, a, b = symbol.formula
            left, right = self.substituted(a), self.substituted(b)
            if (left, right) != (a, b) and (kind, right) != ("floordiv", 0):
                return self.substituted(dims.FORMULAS[kind](left, right))
        elif len(sizes := {self.substituted(dim) for dim in symbol.covers} - {1}) == 1:
            return sizes.pop()
        return Polynomial({(symbol,): 1})

    def _solve(self, equality: Equality) -> bool:
        """Take in one equality, unless no symbol can be isolated in it."""
        a, b = self.substituted(equality.left), self.substituted(equality.right)
        if a == b:
            return True
        (a_low, a_high), (b_low, b_high) = self.bounds(a), self.bounds(b)
        low, high = max(a_low, b_low), min(a_high, b_high)
        if low > high or dims.differ(a, b):
            self.contradiction = self.contradiction or self._explained(equality, a, b)
            return True
        if (solution := _isolated(a, b)) is None:
            return False
        symbol, value = solution
        self._solved[symbol], self._reasons[symbol] = value, equality
        self._resolved.clear()
        if value in (a, b) and (kept := dims.symbol_of(value)):
            self._spans[kept] = low, high
        return True

    def _explained(self, equality: Equality, a: Dim, b: Dim) -> str:
        left, right = (_spelled(dim, self.bounds(dim)) for dim in (a, b))
        involved = {s for dim in (*equality[:2], a, b) for s in dims.symbols(dim)}
        reasons: dict[Equality, None] = {}
        for _ in range(_MOST_REASONS):
            for reason in self._reasons.values():
                linked = {s for dim in reason[:2] for s in dims.symbols(dim)}
                if linked & involved and len(reasons) < _MOST_REASONS:
                    reasons[reason] = None
            involved |= {s for reason in reasons for dim in reason[:2] for s in dims.symbols(dim)}
        lines = [f"  {reason}" for reason in (*reasons, equality)]
        heading = f"The shapes contradict each other: one size must be both {left} and {right}."
        return "\n".join([heading, *lines, "Check the shapes of the inputs, or those in --input."])


def _precedence(symbol: Symbol) -> tuple[bool, bool, int]:
    """The user's names come first, then those made from inputs, such as `ids.0`, then by age."""
    return symbol.name is None, "." in (symbol.name or ""), symbol.serial


def _complexity(dim: Dim) -> list[tuple[bool, bool, int]]:
    return sorted(map(_precedence, dims.symbols(dim)), reverse=True)


def _isolated(a: Dim, b: Dim) -> tuple[Symbol, Dim] | None:
    """A symbol and its value. Values hold only older or named symbols, so no cycle can form."""
    left, right = dims.symbol_of(a), dims.symbol_of(b)
    if left and right and not (left.formula or right.formula):
        return (left, b) if _precedence(left) > _precedence(right) else (right, a)
    difference = a - b
    terms = dict(dims.ordered_terms(difference))
    for symbol in sorted((m[0] for m in terms if len(m) == 1), key=_precedence, reverse=True):
        factor = terms[(symbol,)]
        value = dims.exact_quotient(factor * Polynomial({(symbol,): 1}) - difference, factor)
        if value is None or symbol in dims.symbols(value):
            continue
        is_named = all(s.name for monomial, _ in dims.ordered_terms(value) for s in monomial)
        is_plain = not (symbol.name or symbol.formula)
        if is_named or (is_plain and max(_complexity(value)) < _precedence(symbol)):
            return symbol, value
    return None


def _spelled(dim: Dim, span: tuple[Bound, Bound] | None = None) -> str:
    low, high = span or dims.bounds(dim)
    text = dims.format_dim(dim, _source)
    if isinstance(dim, int) or (low <= 0 and high == inf):
        return text
    return f"{text} ({max(low, 0)}..{'' if high == inf else high})"


def _source(symbol: Symbol) -> str:
    if symbol.name or not symbol.origin:
        return symbol.name or "?"
    return f"a size from '{symbol.origin[0].op.origin}'"
