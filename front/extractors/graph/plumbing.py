"""Nodes that compute nothing: constants, identities and assertions."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Const, DType, Value

from ...extractor import Handle, extractor
from ...files import Tensor
from ..math.complex_numbers import Complex


@extractor("Const")
def const(*, value: Tensor, dtype: DType) -> Value | Complex:
    array = value.array()
    if dtype.kind == "c":
        return Complex(Const(array.real.copy()), Const(array.imag.copy()))
    return ops.cast(Const(array), dtype)


@extractor("Identity", "RefIdentity", "Snapshot", "StopGradient", "DeepCopy", "GuaranteeConst")
def identity(x: Value | Handle) -> Value | Handle:
    return x


prevent_gradient = extractor("PreventGradient", irrelevant=["message"])(identity.function)


@extractor("IdentityN", takes_failed=True)
def identity_n(*inputs: Value | Handle) -> list[Value | Handle]:
    return list(inputs)


@extractor(
    "Print",
    irrelevant=["U", "message", "first_n", "summarize"],
    takes_failed=True,
    limits="Prints nothing.",
)
def print_(x: Value | Handle, *data: Value | Handle) -> Value | Handle:
    return x


@extractor(
    "PrintV2", irrelevant=["output_stream", "end"], takes_failed=True, limits="Prints nothing."
)
def print_v2(text: Value | Handle) -> None:
    return None


@extractor("NoOp")
def no_op() -> None:
    return None


@extractor("Assert", irrelevant=["summarize"], takes_failed=True)
def assert_(condition: Value | Handle, *data: Value | Handle) -> Handle | None:
    if isinstance(condition, Handle):
        return condition
    consts = [x.const for x in data if isinstance(x, Value)]
    texts = [x.item() for x in consts if x is not None and x.size == 1]
    message = " ".join(t.decode(errors="replace") for t in texts if isinstance(t, bytes))
    ops.check(~condition, f"assertion failed: {message[:200]}".removesuffix(": "))
    return None


@extractor("EnsureShape")
def ensure_shape(x: Value, *, shape: Sequence[int | None] | None) -> Value:
    if shape is None:
        return x
    if len(shape) != x.rank:
        raise OpError(f"the tensor does not have rank {len(shape)}")
    for length, wanted in zip(ops.sizes(x), shape):
        if wanted is not None and wanted >= 0:
            ops.check(ops.not_equal(length, wanted), f"the shape is not {list(shape)}")
    return x


@extractor("CheckNumerics", "CheckNumericsV2")
def check_numerics(x: Value, *, message: str) -> Value:
    ops.check(~ops.IsFinite(x), f"{message[:200]}: the tensor holds NaN or infinity")
    return x
