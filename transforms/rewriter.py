"""Applies rules until none matches, folding constants and merging duplicates on the way."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mo_ext.errors import ConversionError, OpError, printable
from mo_ext.ir import Const, Graph, Op, Scope, Value

type Replacement = Value | Sequence[Value] | None

_NEEDED_STAGES = ("lower", "strings", "finish")
_MOST_PENDING = 100_000  # rewrites that wait for one another; only rules that never end get there


class Declined(Exception):
    """Raised by a rule that leaves an op as it is, to tell the report why."""


class Rule:
    """An identity that replaces one op. See `rule`."""

    is_from_plugin = False

    def __init__(
        self,
        function: Callable[[Any], Replacement],
        roots: tuple[type[Op], ...],
        stage: str,
        overrides: bool,
        is_needed: bool,
    ) -> None:
        self.function = function
        self.name = function.__name__
        self.roots = roots
        self.stage = stage
        self.overrides = overrides
        self.is_needed = is_needed or stage in _NEEDED_STAGES


def rule(
    *roots: type[Op], stage: str = "simplify", overrides: bool = False, is_needed: bool = False
) -> Callable[[Callable[[Any], Replacement]], Rule]:
    """Declare that a function rewrites ops of these classes, or their subclasses, in a stage.

    It gets an op whose inputs no rule changes any further, and returns the values that replace its
    outputs, or `None`. It may ask for checks. A `Check` is replaced by another, or by `()`.
    Where users would want to know why it does not apply, it raises `Declined` instead.
    A rule `is_needed` if the IR is wrong without it, and not only slow.
    """
    return lambda function: Rule(function, roots, stage, overrides, is_needed)


def rewrite(flow: Graph, rules: Iterable[Rule], applied: Counter[str] | None = None) -> Graph:
    """`flow` with no op left that a rule matches. `applied` counts the rules' uses by name.

    The result's `graph["declined"]` has the reason for each op that a rule declined.
    """
    with Scope() as scope:
        rewriter = _Rewriter(list(rules), scope, Counter() if applied is None else applied)
        for op in flow.ops:
            rewriter.settle(op)
        checks = []
        while scope.checks:
            asked, scope.checks = scope.checks, []
            for check in asked:
                rewriter.settle(check)
            checks += [rewriter.settled[check] for check in asked]
    result = flow.with_terminals(rewriter.settled, checks)
    result.graph["declined"] = rewriter.declined
    return result


class _Rewriter:
    def __init__(self, rules: list[Rule], scope: Scope, applied: Counter[str]) -> None:
        self.rules = rules
        self.scope = scope
        self.applied = applied
        self.rules_by_class: dict[type[Op], list[Rule]] = {}
        self.declined: dict[Op, str] = {}
        self.rewritten: set[Op] = set()
        self.final: dict[Value, Value] = {}
        self.settled: dict[Op, Op] = {}
        """What stands for each finished op. Of a replaced op, only `final` tells."""

    def settle(self, root: Op) -> None:
        settled = self.settled
        stack = [root]
        waiting: dict[Op, Sequence[Value]] = {}  # ops whose replacements are not settled yet
        while stack:
            op = stack[-1]
            if op in settled:
                stack.pop()
                continue
            needed = waiting.get(op, op.inputs)
            if unsettled := [value.op for value in needed if value.op not in settled]:
                if len(waiting) > _MOST_PENDING:
                    raise ConversionError(printable(f"The rules never finish with '{op.origin}'."))
                for source in unsettled:
                    if source in waiting and source in self.rewritten:
                        del waiting[source]  # its replacement leads back to it, so it stays
                        self._keep(source)
                stack += unsettled
            elif op in waiting:
                self._finish(op, waiting.pop(op))
            elif (replacement := self._step(op)) is not None:
                waiting[op] = replacement
            else:
                self._keep(op)

    def _keep(self, op: Op) -> None:
        self.settled[op] = op
        for value in op.outputs:
            self.final[value] = value

    def _finish(self, op: Op, replacement: Sequence[Value]) -> None:
        if op.outputs:
            self.settled[op] = op
            self.final.update(
                zip(op.outputs, map(self.final.__getitem__, replacement), strict=True)
            )
        else:
            self.settled[op] = self.settled[replacement[0].op] if replacement else _DROPPED

    def _step(self, op: Op) -> Sequence[Value] | None:
        """What replaces an op whose inputs are settled, if anything does."""
        scope, final = self.scope, self.final
        scope.origin = op.origin
        try:
            for value in op.inputs:
                if final[value] is not value:
                    same = op.map_inputs(final.__getitem__)
                    break
            else:
                same = scope.ops.setdefault(op.key, op)
            if same is not op:
                return same.outputs or (same,)
            if op.inputs and op.outputs and op.outputs[0].const is not None:
                consts = [Const(value.const) for value in op.outputs if value.const is not None]
                if len(consts) == len(op.outputs):
                    return consts
            return self._apply_rules(op)
        except OpError as error:
            raise ConversionError(printable(f"Node '{op.origin}': {error}.")) from error
        except Exception as error:
            error.add_note(f"Node '{op.origin}'")
            raise

    def _apply_rules(self, op: Op) -> Sequence[Value] | None:
        kind = type(op)
        if kind not in self.rules_by_class:
            self.rules_by_class[kind] = [r for r in self.rules if issubclass(kind, r.roots)]
        for candidate in self.rules_by_class[kind]:
            try:
                made = candidate.function(op)
            except Declined as reason:
                self.declined[op] = str(reason)
                continue
            if made is None or made is op:
                continue
            self.applied[candidate.name] += 1
            self.rewritten.add(op)
            if not isinstance(made, Value):
                return made
            return made.outputs if isinstance(made, Op) and made.outputs else (made,)
        return None


_DROPPED: Op = object.__new__(Op)
