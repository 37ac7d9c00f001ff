"""Asking for run-time errors where TensorFlow has them."""

from collections.abc import Sequence

from mo_ext.ir import Check, Operand, Value, current_scope

from .constants import zero_of
from .elementwise import where
from .logic import not_equal
from .shapes import expand_to_rank, size


def check(violation: Value, problem: str) -> None:
    """Make the model raise, naming the current node, when any element of `violation` is true.

    A check protects nothing, so the code after it must stay inside its tensors all the same.
    """
    scope = current_scope()
    made = Check(violation, (f"{scope.origin}: {problem}",))
    if not made.is_idle:
        scope.checks.append(made)


def check_index(violation: Value, problem: str) -> None:
    """A check that `--bad_indices ignore` drops: bad positions then read zeros or are skipped."""
    if not current_scope().ignores_bad_indices:
        check(violation, problem)


def check_columns(violation: Value, messages: Sequence[str], is_about_index: bool = True) -> None:
    """One check for many nodes: position k of the last axis raises message k, naming its node."""
    scope = current_scope()
    made = Check(violation, tuple(messages if len(set(messages)) > 1 else messages[:1]))
    if not (made.is_idle or (is_about_index and scope.ignores_bad_indices)):
        scope.checks.append(made)


def check_same_size(a: Value, a_axis: int, b: Value, b_axis: int, problem: str) -> None:
    """Raise when two axes differ in length, for ops whose lowering would not notice."""
    if a.shape[a_axis] != b.shape[b_axis]:
        check(not_equal(size(a, a_axis), size(b, b_axis)), problem)


def outside(positions: Value, count: Operand) -> Value:
    """Whether each position lies outside `0..count-1`."""
    return (positions < 0) | (positions >= count)


def zero_where_ignored(bad: Value, value: Value) -> Value:
    """Under `--bad_indices ignore`, `value` with zeros wherever its leading axes are `bad`."""
    if not current_scope().ignores_bad_indices or bad.is_always(False):
        return value
    return where(expand_to_rank(bad, value.rank), zero_of(value.dtype), value)
