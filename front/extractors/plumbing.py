"""Nodes that compute nothing: constants, identities and assertions."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.ir import Const, DType, Value

from ..extractor import Handle, extractor
from ..files import Tensor


@extractor("Const")
def const(*, value: Tensor, dtype: DType) -> Value:
    return ops.cast(Const(value.array()), dtype)


@extractor("Identity", "Snapshot", "StopGradient")
def identity(x: Value | Handle) -> Value | Handle:
    return x


@extractor("IdentityN")
def identity_n(*inputs: Value | Handle) -> list[Value | Handle]:
    return list(inputs)


@extractor("NoOp")
def no_op() -> None:
    return None


@extractor("Assert", irrelevant=["summarize"])
def assert_(condition: Value, *data: Value) -> None:
    texts = [x.const.item() for x in data if x.const is not None and x.const.size == 1]
    message = " ".join(t.decode(errors="replace") for t in texts if isinstance(t, bytes))
    ops.check(~condition, f"assertion failed: {message[:200]}".removesuffix(": "))
