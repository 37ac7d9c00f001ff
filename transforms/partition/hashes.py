"""Brings hashes into the forms that their kernels take."""

from mo_ext import ops
from mo_ext.ir import I64, Value

from ..rewriter import rule

_MOST_FEATURES = 2


@rule(ops.CrossBucket, stage="kernels", is_needed=True)
def cross_in_steps(op: ops.CrossBucket) -> Value | None:
    """The hash of a cross's first features is the seed for the rest."""
    if len(op.features) <= _MOST_FEATURES:
        return None
    first, rest = op.features[:_MOST_FEATURES], op.features[_MOST_FEATURES:]
    return ops.CrossBucket(ops.CrossBucket(op.seed, first, None), rest, op.buckets)


@rule(ops.CrossBucket, ops.DecimalBucket, stage="kernels", is_needed=True)
def varying_buckets(op: ops.CrossBucket | ops.DecimalBucket) -> Value | None:
    """A bucket is a remainder. The kernels take it only by one constant."""
    if op.buckets is None or (op.buckets.const is not None and not op.buckets.rank):
        return None
    digest, buckets = (ops.cast(x, ops.U64) for x in (op.replace(buckets=None), op.buckets))
    return ops.cast(digest % buckets, I64)
