"""Replaces every op that OpenVINO lacks by those that it has."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.ir import Check, Op

from .rewriter import Replacement, rule


@rule(Op, stage="lower")
def lower(op: Op) -> Replacement:
    """An op without an opset is its lowering."""
    if op.opset is not None or isinstance(op, Check | ops.Assume | ops.WordMarker):
        return None
    return op.lower()
