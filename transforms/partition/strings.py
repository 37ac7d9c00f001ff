"""Lets kernels do more of the work on strings, in fewer passes."""

from mo_ext import ops
from mo_ext.ir import Value

from ..rewriter import rule

_MOST_CLASSES = 64


@rule(ops.ReplacePattern, stage="kernels")
def replace_classes(op: ops.ReplacePattern) -> Value | None:
    """Matching one class after another needs no automaton."""
    if not op.everywhere or op.pattern.const is None or op.rewrite.const is None:
        return None
    found = ops.ClassSequence.of(op.pattern.const.item())
    rewrite = ops.Rewrite.of(op.rewrite.const.item())
    is_short = found and 0 < len(found.classes) <= _MOST_CLASSES
    if not (found and is_short) or rewrite.reads or rewrite.last_group:
        return None
    return ops.ReplaceClasses(op.x, *found, rewrite.literal)


@rule(ops.MatchPattern, stage="kernels")
def match_classes(op: ops.MatchPattern) -> Value | None:
    """A full match is anchored anyway, and one class after another needs no automaton."""
    if op.pattern.const is None:
        return None
    pattern = op.pattern.const.item().removeprefix(b"^").removesuffix(b"$")
    found = ops.ClassSequence.of(pattern, is_full_match=True)
    return found and ops.MatchClasses(op.x, *found)


@rule(ops.ReplaceBytes, stage="kernels")
def replace_bytes_once(op: ops.ReplaceBytes) -> Value | None:
    """Two tables for bytes, one after the other, are one table."""
    if not isinstance(op.x, ops.ReplaceBytes) or max(map(len, op.x.table)) > 1:
        return None
    return ops.ReplaceBytes(op.x.x, tuple(text and op.table[text[0]] for text in op.x.table))
