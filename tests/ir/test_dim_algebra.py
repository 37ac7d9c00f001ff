"""The algebra of dims against plain integers."""

import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from mo_ext.ir import EqualDims, Equality, dims

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)
small = st.integers(-4, 6)
OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.floordiv, operator.floordiv),
    (dims.minimum, min),
    (dims.maximum, max),
    (lambda a, _: -a, lambda a, _: -a),
    (lambda a, _: dims.ceildiv(a, 3), lambda a, _: -(-a // 3)),
]


@st.composite
def runs(draw):
    """Some dims, each with its number in one run, and the numbers of their symbols."""
    pairs, numbers = [(n, n) for n in draw(st.lists(small, min_size=1, max_size=2))], {}
    for step in range(draw(st.integers(3, 9))):
        (a, x), (b, y) = (draw(st.sampled_from(pairs[::-1])) for _ in range(2))
        if step < 2 or not draw(st.integers(0, 3)):
            (low, least), (high, most) = sorted([(a, x), (b, y)], key=operator.itemgetter(1))
            low, high = (draw(st.sampled_from([end, end, None])) for end in (low, high))
            number = draw(st.integers(least - 3 * (low is None), most + 3 * (high is None)))
            dim = dims.unknown(low, high, draw(st.sampled_from([None, f"s{step}", f"x.{step}"])))
            if (symbol := dims.symbol_of(dim)) and dim not in (low, high):
                numbers[symbol] = number
            pairs.append((dim, number))
        else:
            symbolic, plain = draw(st.sampled_from(OPERATIONS))
            if y or plain is not operator.floordiv:
                pairs.append((symbolic(a, b), plain(x, y)))
    return pairs, numbers


def every_two(pairs):
    return [(*first, *second) for first in pairs for second in pairs]


def allows(dim, numbers, number):
    """A product that is too large to keep is a symbol of its own, which only has bounds."""
    low, high = dims.bounds(dims.substitute(dim, numbers))
    return low <= number <= high


@seeded
@given(runs())
def test_operations_and_their_bounds(run):
    pairs, numbers = run
    for dim, number in pairs:
        assert dims.lower_bound(dim) <= number <= dims.upper_bound(dim)
        assert allows(dim, numbers, number)


@seeded
@given(runs())
def test_comparisons_claim_only_what_holds(run):
    for a, x, b, y in every_two(run[0]):
        assert x <= y or not dims.at_most(a, b)
        assert x != y or not dims.differ(a, b)
        assert x == y or a != b


@seeded
@given(runs())
def test_exact_quotients(run):
    pairs, numbers = run
    for a, x, b, y in every_two(pairs):
        if y and (quotient := dims.exact_quotient(a, b)) is not None:
            assert x % y == 0 and allows(quotient, numbers, x // y)


@seeded
@given(runs())
def test_broadcasting(run):
    pairs, numbers = run
    for a, x, b, y in every_two(pairs):
        if min(x, y) >= 0 and (x == y or 1 in (x, y)):
            joined = dims.broadcast(a, b)
            assert joined is not None and allows(joined, numbers, y if x == 1 else x)


@seeded
@given(runs(), st.data())
def test_substituting_some_symbols(run, data):
    pairs, numbers = run
    some = {symbol: n for symbol, n in numbers.items() if data.draw(st.booleans())}
    for dim, number in pairs:
        assert allows(dims.substitute(dim, some), numbers, number)


@seeded
@given(runs())
def test_equalities_that_hold_lead_to_equal_dims(run):
    pairs, numbers = run
    equal = EqualDims(Equality(a, b, "node") for a, x, b, y in every_two(pairs) if x == y)
    assert equal.contradiction is None
    for dim, number in pairs:
        representative = equal.representative(dim)
        low, high = equal.bounds(representative)
        assert low <= number <= high and allows(representative, numbers, number)


def test_a_long_chain_of_equalities():
    chain = [dims.unknown(name=f"x.{k}") for k in range(3000)]
    equal = EqualDims(Equality(a, b, "node") for a, b in zip(chain[::-1], chain[-2::-1]))
    assert equal.representative(2 * chain[-1]) == 2 * chain[0]
