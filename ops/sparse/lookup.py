"""Finding integers and strings among constant keys."""

from mo_ext.ir import I32, I64, STRING, Array, Const, Fact, Value

from ..core.elementwise import Elementwise


class FindKey(Elementwise):
    """The position of each integer among distinct `keys`, or their number if it is none of them."""

    x: Value
    keys: Const

    def infer(self) -> Fact:
        self.require(self.x.is_integer, "the keys are integers, but the queries are not")
        return Fact(I32, self.x.shape, (0, self.keys.array.size))


class FindString(Elementwise):
    """The position of each string among `keys`, or the number of keys if it is none of them."""

    x: Value
    keys: Const

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(I32, self.x.shape, (0, self.keys.array.size))


class IdOrBucket(Elementwise):
    """`ids[position]`, or at the last position `first` plus the bucket of `x`, as text."""

    x: Value
    positions: Value
    ids: Const
    buckets: int
    first: int

    def infer(self) -> Fact:
        least, most = int(self.ids.array[:-1].min()), int(self.ids.array[:-1].max())
        bounds = min(least, self.first), max(most, self.first + self.buckets - 1)
        return Fact(I64, self.broadcast_shape(), bounds)


def find_key(queries: Value, keys: Array) -> Value:
    """The int32 position of each query in a vector of distinct keys, or `len(keys)` if absent."""
    if queries.dtype == STRING:
        return FindString(queries, Const(keys))
    return FindKey(queries, Const(keys))
