"""Ragged tensors as the elements of variant tensors and of tensor lists."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, DType, Value

from ..extractor import Handle
from ..files import Node
from ..interface.readers import SHAPE_READERS
from .lists import Carried, KnownSize


class Pool(NamedTuple):
    """A ragged tensor, with int32 splits, each of whose rows is one encoded tensor."""

    splits: Sequence[Value]
    values: Value
    splits_type: DType

    def followed_by(self, other: Pool) -> Pool:
        if (len(self.splits), self.values.rank) != (len(other.splits), other.values.rank):
            raise OpError("the list's ragged tensors differ in rank")
        splits = [ops.concat([a, b[1:] + a[-1]]) for a, b in zip(self.splits, other.splits)]
        values = ops.fit_rows(self.values, other.values, ops.const(False))
        return self._replace(splits=splits, values=ops.concat([values, other.values]))


class Encoded(Handle):
    """A variant tensor, each of whose elements is the row of a pool that `slots` names."""

    description = "an encoded ragged tensor"

    def __init__(self, slots: Value, pool: Pool) -> None:
        self.slots, self.pool = slots, pool

    def stand_in(
        self, node: Node, inputs: Sequence[Any], extract: Callable[[Sequence[Any]], Any]
    ) -> Any:
        if node.op == "TensorListFromTensor" and self.slots.rank:
            return RaggedList(self.slots, self.pool)
        if node.op in SHAPE_READERS:
            return extract([x.slots if isinstance(x, Encoded) else x for x in inputs])
        return None


class RaggedList(Carried):
    """A list of `Encoded` tensors. A blank one has no pool, and an unwritten slot is -1."""

    description = "a list of ragged tensors"

    def __init__(self, slots: Value, pool: Pool | None = None) -> None:
        self.slots, self.pool = slots, pool

    @property
    def form(self) -> Hashable:
        return self.pool is None

    @property
    def parts(self) -> list[Value]:
        return [self.slots, *((*self.pool.splits, self.pool.values) if self.pool else ())]

    def holding(self, *parts: Value) -> RaggedList:
        pool = self.pool and self.pool._replace(splits=parts[1:-1], values=parts[-1])
        return RaggedList(parts[0], pool)

    def shaped_like(self, other: Carried, known: KnownSize) -> RaggedList:
        if self.pool or not (isinstance(other, RaggedList) and other.pool):
            return self
        splits, values, splits_type = other.pool
        sizes = [known(dim) or 0 for dim in values.shape[1:]]
        nothing = ops.broadcast_to(ops.zero_of(values.dtype), [0, *sizes])
        return RaggedList(
            self.slots, Pool([ops.const([0], I32)] * len(splits), nothing, splits_type)
        )

    def encoded(self) -> Encoded:
        if self.pool is None:
            raise OpError("it reads a list of variants to which nothing was written")
        return Encoded(self.slots, self.pool)

    def put(self, position: Value, item: Encoded, grows: bool) -> RaggedList:
        slot, pool = item.slots, item.pool
        if slot.rank or self.slots.rank != 1:
            raise OpError("each element of the list must be one ragged tensor")
        if self.pool:
            slot, pool = (
                slot + ops.size(self.pool.splits[0], 0, I32) - 1,
                self.pool.followed_by(pool),
            )
        # A list grows by zeros, which have to mean unwritten.
        slots = ops.Put(
            self.slots + 1, ops.reshape(position, []), slot + 1, ops.const(False), grows
        )
        return RaggedList(slots - 1, pool)
