"""A quick slice of the comparison. `python -m differential` runs any number of graphs."""

from collections import Counter

from hypothesis import HealthCheck, given, settings, strategies

from .__main__ import supervise
from .comparison import compare


def test_seeded_graphs_match_tensorflow():
    counts = Counter()

    assert dict(supervise(range(120), counts)) == {}
    # The generator is of no use if its graphs are refused, or its requests are all of one kind.
    assert counts["graphs compared"] > 100
    assert counts["requests answered alike"] > 400
    assert counts["requests that both reject"] > 50
    assert counts["rule bag_of_segments"] > 5


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(strategies.randoms())
def test_drawn_graphs_match_tensorflow(random):
    """Hypothesis makes every choice, and so can shrink a failing graph."""
    compare(random)
