"""Symbolic sizes: a dim is an `int`, or a polynomial over bounded symbols.

Polynomials are kept in one normal form, so `a == b` means "provably equal". It never means that
two unequal dims differ at run time: ask `differ` for that.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import inf
from typing import Any, Literal

type Dim = "int | Polynomial"
type Shape = "tuple[Dim, ...]"
type Monomial = "tuple[Symbol, ...]"
type Bound = float  # an int, or an infinity
type Formula = "tuple[Literal['floordiv', 'min', 'max'], Dim, Dim]"

_serials = itertools.count()
_MOST_TERMS = 64  # past this a product is summed up as one symbol, so that no graph explodes it
_LONGEST_SUM = 256  # and so is a sum, which would make a chain of additions quadratic
_LARGEST_FORMULA = 100  # symbols, written out; past this only the bounds are kept
_PROOF_DEPTH = 12


class Symbol:
    """An integer that is fixed during one call of the model.

    It is either a `formula` over older symbols, or can be read from its `origin`: a tensor and one
    of its axes or, when `is_element`, a tensor and the flat position of one of its elements.
    """

    __slots__ = (
        "at_least",
        "at_most",
        "covers",
        "derived",
        "formula",
        "is_element",
        "lower",
        "name",
        "origin",
        "serial",
        "upper",
        "weight",
    )

    def __init__(self, at_least: Dim | None, at_most: Dim | None, name: str | None) -> None:
        self.serial = next(_serials)
        self.name = name
        self.at_least = at_least
        self.at_most = at_most
        self.lower = -inf if at_least is None else lower_bound(at_least)
        self.upper = inf if at_most is None else upper_bound(at_most)
        self.origin: tuple[Any, int] | None = None
        self.is_element = False
        self.formula: Formula | None = None
        self.weight = 1  # how many symbols the formula has, written out
        self.covers: frozenset[Dim] = frozenset()  # the dims that were broadcast to make this one
        self.derived: dict[object, Dim] = {}

    def __lt__(self, other: Symbol) -> bool:
        return self.serial < other.serial

    def __repr__(self) -> str:
        return self.describe(lambda symbol: symbol.name or f"?{symbol.serial}")

    def describe(self, label: Callable[[Symbol], str]) -> str:
        if self.formula is None:
            return label(self)
        kind, left, right = self.formula
        return f"{kind}({format_dim(left, label)}, {format_dim(right, label)})"


class Polynomial:
    """A sum of integer multiples of products of symbols. At least one symbol occurs in it."""

    __slots__ = (
        "_hash",
        "_products",
        "_sums",
        "is_never_negative",
        "lower",
        "symbol",
        "terms",
        "upper",
    )

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))
        # Inference asks for the same few results again and again.
        self._sums: dict[Dim, Dim] = {}
        self._products: dict[Dim, Dim] = {}
        self.is_never_negative: bool | None = None
        self.symbol: Symbol | None = None  # set when the polynomial is one bare symbol
        self.lower: Bound = 0
        self.upper: Bound = 0
        for monomial, factor in terms.items():
            span: tuple[Bound, Bound] = (factor, factor)
            if factor == len(monomial) == 1:
                span = monomial[0].lower, monomial[0].upper
                self.symbol = monomial[0] if len(terms) == 1 else None
            else:
                for symbol in monomial:
                    span = multiply_spans(span, (symbol.lower, symbol.upper))
            self.lower = _add_bounds(self.lower, span[0])
            self.upper = _add_bounds(self.upper, span[1])

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Polynomial) and self.terms == other.terms)

    def __add__(self, other: Dim) -> Dim:
        if other == 0:
            return self
        if other not in self._sums:
            terms = dict(self.terms)
            for monomial, factor in _terms(other).items():
                terms[monomial] = terms.get(monomial, 0) + factor
            total = _normal(terms)
            self._sums[other] = _within(bounds(total)) if len(terms) > _LONGEST_SUM else total
        return self._sums[other]

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        if (known := self._products.get(other)) is not None:
            return known
        if len(self.terms) * len(_terms(other)) > _MOST_TERMS or self._is_steep():
            return _within(multiply_spans(bounds(self), bounds(other)))
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0) + a * b
        return self._products.setdefault(other, _normal(terms))

    def _is_steep(self) -> bool:
        return any(len(term) > 8 or abs(factor) > 2**64 for term, factor in self.terms.items())

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __repr__(self) -> str:
        return format_dim(self, repr)


def _terms(dim: Dim) -> dict[Monomial, int]:
    return dim.terms if isinstance(dim, Polynomial) else {(): dim}


def _normal(terms: dict[Monomial, int]) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    return Polynomial(terms) if any(terms) else terms.get((), 0)


def _within(span: tuple[Bound, Bound]) -> Dim:
    low, high = (None if abs(end) > 2**64 else int(end) for end in span)
    return unknown(low, high)


def _add_bounds(a: Bound, b: Bound) -> Bound:
    # An int beyond the range of floats cannot be added to an infinity.
    return a if abs(a) == inf else b if abs(b) == inf else a + b


def multiply_spans(a: tuple[Bound, Bound], b: tuple[Bound, Bound]) -> tuple[Bound, Bound]:
    """The interval that holds every product of two intervals."""
    corners = [_multiply_bounds(x, y) for x in a for y in b]
    return min(corners), max(corners)


def _multiply_bounds(a: Bound, b: Bound) -> Bound:
    if not (a and b):
        return 0
    if abs(a) == inf or abs(b) == inf:
        return inf if (a > 0) == (b > 0) else -inf
    return a * b


def unknown(at_least: Dim | None = 0, at_most: Dim | None = None, name: str | None = None) -> Dim:
    """A fresh symbol between two inclusive bounds, or the one value that they leave."""
    if at_least is not None and at_least == at_most:
        return at_least
    return Polynomial({(Symbol(at_least, at_most, name),): 1})


def lower_bound(dim: Dim) -> Bound:
    return dim.lower if isinstance(dim, Polynomial) else dim


def upper_bound(dim: Dim) -> Bound:
    return dim.upper if isinstance(dim, Polynomial) else dim


def bounds(dim: Dim) -> tuple[Bound, Bound]:
    return (dim.lower, dim.upper) if isinstance(dim, Polynomial) else (dim, dim)


def symbol_of(dim: Dim) -> Symbol | None:
    """The symbol that `dim` is, if it is nothing more."""
    return dim.symbol if isinstance(dim, Polynomial) else None


def symbols(dim: Dim) -> Iterator[Symbol]:
    """The symbols that `dim` is computed from, looking through formulas."""
    for monomial in _terms(dim):
        for symbol in monomial:
            if symbol.formula is None:
                yield symbol
            else:
                yield from symbols(symbol.formula[1])
                yield from symbols(symbol.formula[2])


def at_most(a: Dim, b: Dim) -> bool:
    """Whether `a <= b` on every call."""
    if upper_bound(a) <= lower_bound(b):
        return True
    gap = b - a
    if not isinstance(gap, Polynomial):
        return gap >= 0
    if gap.is_never_negative is None:
        gap.is_never_negative = _never_negative(gap, _PROOF_DEPTH)
    return gap.is_never_negative


def _never_negative(dim: Dim, depth: int) -> bool:
    if lower_bound(dim) >= 0:
        return True
    if not isinstance(dim, Polynomial) or dim.upper < 0 or not depth:
        return False
    # Put the newest symbol at its worst: its bounds speak of older symbols, which may cancel.
    newest = max(symbol for monomial in dim.terms for symbol in monomial)
    slope = _normal(
        {
            monomial[:-1]: factor
            for monomial, factor in dim.terms.items()
            if monomial and monomial[-1] is newest
        }
    )
    if any(monomial.count(newest) > 1 for monomial in dim.terms):
        return False
    rising = lower_bound(slope) >= 0
    if not rising and upper_bound(slope) > 0:
        return False
    worst = [newest.at_least if rising else newest.at_most]
    if newest.formula and newest.formula[0] == ("max" if rising else "min"):
        worst = list(newest.formula[1:])
    rest = dim - slope * Polynomial({(newest,): 1})
    return any(
        end is not None and _never_negative(rest + slope * end, (depth - 1) // len(worst))
        for end in worst
    )


def differ(a: Dim, b: Dim) -> bool:
    """Whether `a != b` on every call."""
    if isinstance(a, int) and isinstance(b, int):
        return a != b
    if upper_bound(a) < lower_bound(b) or upper_bound(b) < lower_bound(a):
        return True
    if _terms(a).keys().isdisjoint(_terms(b)):
        return False  # nothing cancels, so the difference tells no more
    low, high = bounds(a - b)
    return low > 0 or high < 0


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """The polynomial `q` with `q * b == a`, when one is evident."""
    if b == 0:
        return None
    if a == b:
        return 1
    # Long division by the leading term: highest degree first, then newest symbols.
    leading = max(_terms(b), key=_degree_order)
    quotient: Dim = 0
    for _ in range(_MOST_TERMS):
        if a == 0:
            return quotient
        monomial = max(_terms(a), key=_degree_order)
        factor, remainder = divmod(_terms(a)[monomial], _terms(b)[leading])
        rest = list(monomial)
        for symbol in leading:
            if symbol not in rest:
                return None
            rest.remove(symbol)
        if remainder:
            return None
        step = _normal({tuple(rest): factor})
        quotient, a = quotient + step, a - step * b
    return None


def _degree_order(monomial: Monomial) -> tuple[int, Monomial]:
    return len(monomial), monomial[::-1]


def floordiv(a: Dim, b: Dim) -> Dim:
    """`a // b`. The divisor is taken to be non-zero."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    if isinstance(b, int) and b > 0:
        whole = _normal({m: f // b for m, f in _terms(a).items() if f % b == 0 or not m})
        rest = a - whole * b
        if isinstance(rest, int):
            return whole
        low, high = (None if abs(end) == inf else int(end) // b for end in bounds(rest))
        return whole + _derive(("floordiv", rest, b), low, high)
    if lower_bound(a) >= 0 and lower_bound(b) >= 0:
        return _derive(("floordiv", a, b), 0, a)
    return _derive(("floordiv", a, b), None, None)


def ceildiv(a: Dim, b: int) -> Dim:
    return floordiv(a + (b - 1), b)


def minimum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b):
        return a
    if at_most(b, a):
        return b
    low = min(lower_bound(a), lower_bound(b))
    return _derive(("min", a, b), None if low == -inf else int(low), min(a, b, key=upper_bound))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b):
        return b
    if at_most(b, a):
        return a
    high = max(upper_bound(a), upper_bound(b))
    return _derive(("max", a, b), max(a, b, key=lower_bound), None if high == inf else int(high))


FORMULAS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": floordiv,
    "min": minimum,
    "max": maximum,
}


def _derive(formula: Formula, at_least: Dim | None, at_most: Dim | None) -> Dim:
    """The one symbol that stands for `formula`; its newest operand remembers it."""
    kind, a, b = formula
    operands = [s for dim in (a, b) for monomial in _terms(dim) for s in monomial]
    newest, weight = max(operands), 1 + sum(s.weight for s in operands)
    key = formula if kind == "floordiv" else (kind, frozenset((a, b)))
    if key not in newest.derived:
        dim = newest.derived[key] = unknown(at_least, at_most)
        if (symbol := symbol_of(dim)) and symbol > newest and weight <= _LARGEST_FORMULA:
            symbol.formula, symbol.weight = formula, weight
    return newest.derived[key]


def broadcast(a: Dim, b: Dim) -> Dim | None:
    """The size that two dims broadcast to, or `None` if they never do."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    a_may_stretch, b_may_stretch = not differ(a, 1), not differ(b, 1)
    if not (a_may_stretch or b_may_stretch):
        return None if differ(a, b) else b if isinstance(b, int) else a
    if not (a_may_stretch and b_may_stretch):
        return b if a_may_stretch else a
    left, right = covered(a), covered(b)
    if left >= right or right >= left:
        return a if left >= right else b
    high = max(upper_bound(a), upper_bound(b))
    joined = unknown(
        int(max(0, min(lower_bound(a), lower_bound(b)))), None if high == inf else int(high)
    )
    if (symbol := symbol_of(joined)) and len(left) + len(right) <= _MOST_TERMS:
        symbol.covers = left | right
    return joined


def covered(dim: Dim) -> frozenset[Dim]:
    """The dims that were broadcast to make `dim`, or else `dim` itself."""
    symbol = symbol_of(dim)
    return symbol.covers if symbol and symbol.covers else frozenset((dim,))


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """`dim` with some symbols replaced, inside formulas too."""
    total: Dim = 0
    for monomial, factor in _terms(dim).items():
        total = total + factor * product(_substituted(symbol, values) for symbol in monomial)
    return total


def _substituted(symbol: Symbol, values: Mapping[Symbol, Dim]) -> Dim:
    if symbol in values:
        return values[symbol]
    if symbol.formula is None:
        return Polynomial({(symbol,): 1})
    kind, a, b = symbol.formula
    return FORMULAS[kind](substitute(a, values), substitute(b, values))


def ordered_terms(dim: Dim) -> list[tuple[Monomial, int]]:
    """The terms, older symbols first and the constant last."""
    return sorted(_terms(dim).items(), key=lambda term: (not term[0], term[0]))


def format_dim(dim: Dim, label: Callable[[Symbol], str]) -> str:
    text = ""
    for monomial, factor in ordered_terms(dim):
        parts = [symbol.describe(label) for symbol in monomial]
        if abs(factor) != 1 or not parts:
            parts.insert(0, str(abs(factor)))
        sign = (" - " if text else "-") if factor < 0 else " + " if text else ""
        text += sign + "*".join(parts)
    return text


def format_interval(dim: Dim) -> str:
    """The bounds of a size, as OpenVINO spells them."""
    low, high = bounds(dim)
    if high == inf:
        return f"{low}.." if low > 0 else "?"
    return str(low) if low == high else f"{max(low, 0)}..{high}"
