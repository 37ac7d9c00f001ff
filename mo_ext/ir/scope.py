"""The surroundings in which ops are made: whose they are, and what exists already."""

from contextvars import ContextVar, Token
from typing import Any

from mo_ext import limits


class Scope:
    """One graph under construction. Use it in a `with` statement.

    Inside a scope, making an op that exists already gives the existing one, so equal values are
    identical. A body of a branch or loop gets a scope of its own, which inherits the settings.
    """

    origin = ""
    """The TensorFlow node that new ops stand for."""
    fold_limit = limits.FOLDED_GROWTH
    """How many elements a constant may grow to by folding."""
    ignores_bad_indices = False
    """Whether a bad index reads zeros and skips updates, instead of raising."""

    def __init__(self) -> None:
        if outer := _current.get():
            self.origin = outer.origin
            self.fold_limit = outer.fold_limit
            self.ignores_bad_indices = outer.ignores_bad_indices
        self.ops: dict[object, Any] = {}
        """The ops that were made here, by their keys."""
        self.checks: list[Any] = []
        """The run-time checks that were asked for here, until the graph's builder takes them."""
        self.folded = 0
        """How many elements the large results of folding have."""
        self._tokens: list[Token[Scope | None]] = []

    def __enter__(self) -> Scope:
        self._tokens.append(_current.set(self))
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._tokens.pop())


_current: ContextVar[Scope | None] = ContextVar("scope", default=None)


def current_scope() -> Scope:
    """The innermost scope. Outside any, ops are made one by one and merged by the next stage."""
    return _current.get() or Scope()
