"""Lets kernels do more of the work on strings, in fewer passes."""

from mo_ext import ops
from mo_ext.ir import Value

from ..rewriter import rule

_MOST_CLASSES = 64


@rule(ops.ReplacePattern, stage="kernels")
def replace_classes(op: ops.ReplacePattern) -> Value | None:
    """Matching one class after another takes one pass, where an automaton takes two."""
    if not op.everywhere or op.pattern.const is None or op.rewrite.const is None:
        return None
    found = ops.class_sequence(op.pattern.const.item())
    rewrite = ops.Rewrite.of(op.rewrite.const.item())
    if not (found and 0 < len(found[0]) <= _MOST_CLASSES) or rewrite.reads or rewrite.last_group:
        return None
    return ops.ReplaceClasses(op.x, *found, rewrite.literal)


@rule(ops.ReplacePattern, stage="kernels")
def replace_by_automaton(op: ops.ReplacePattern) -> Value | None:
    """A constant pattern has an automaton. A rewrite that RE2 finds fault with is left to it."""
    if op.pattern.const is None or op.rewrite.const is None:
        return None
    pattern, rewrite = op.pattern.const.item(), ops.Rewrite.of(op.rewrite.const.item())
    if not rewrite.is_valid or rewrite.last_group > ops.compile_pattern(pattern).groups:
        return None
    items = [x for part in rewrite.parts for x in ([256 + part] if isinstance(part, int) else part)]
    tables = ops.automaton(pattern, {item - 256 for item in items})
    return ops.ReplaceAutomaton(op.x, tables, tuple(items), op.everywhere) if tables else None


@rule(ops.MatchPattern, stage="kernels")
def match_by_automaton(op: ops.MatchPattern) -> Value | None:
    """A constant pattern has an automaton."""
    if op.pattern.const is None:
        return None
    tables = ops.automaton(op.pattern.const.item(), is_whole=True)
    return ops.MatchAutomaton(op.x, tables) if tables else None


@rule(ops.ReplaceBytes, stage="kernels")
def replace_bytes_once(op: ops.ReplaceBytes) -> Value | None:
    """Two tables for bytes, one after the other, are one table."""
    if not isinstance(op.x, ops.ReplaceBytes) or max(map(len, op.x.table)) > 1:
        return None
    return ops.ReplaceBytes(op.x.x, tuple(text and op.table[text[0]] for text in op.x.table))
