"""Feature crosses, as strings or as hashes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, I64, STRING, DType, Value

from ...extractor import extractor
from .ragged import whole_rows
from .sparse_tensor import SparseTensor

_SEPARATOR = b"_X_"
_ALL_BUCKETS = 2**63 - 1

_Combiner = Callable[[Sequence[Value]], Value]


class _Column(NamedTuple):
    rows: Value
    values: Value
    batch: Value

    @property
    def is_dense(self) -> bool:
        return self.values.rank == 2


def _sparse(indices: Value, values: Value, shape: Value) -> _Column:
    tensor = SparseTensor.of(indices, values, shape)
    if tensor.rank != 2:
        raise OpError("a sparse input must be a matrix")
    return _Column(tensor.indices[:, 0], tensor.values, tensor.shape[0])


def _dense(x: Value) -> _Column:
    if x.rank != 2:
        raise OpError("a dense input must be a matrix")
    return _Column(ops.full_like(x, True, BOOL), x, ops.size(x, 0))


def _ragged(values: Value, splits: Value) -> _Column:
    if values.rank != 1 or splits.rank != 1:
        raise OpError("a ragged input must be a matrix")
    count = ops.size(values, 0, I32)
    rows = whole_rows(splits, count)
    return _Column(rows.row_of(ops.arange(count, I32)), values, ops.size(splits, 0) - 1)


def _columns(inputs: Sequence[Value], count: int) -> list[_Column]:
    """The columns of the SparseCross ops: `count` sparse ones, then the dense ones."""
    sparse = map(_sparse, inputs[:count], inputs[count:], inputs[2 * count :])
    return [*sparse, *map(_dense, inputs[3 * count :])]


def _cross(
    columns: Sequence[_Column], feature: Callable[[_Column], Value], combine: _Combiner
) -> tuple[Value, Value, Value]:
    """The number of crosses in each row, their indices and their values."""
    if not columns:
        raise OpError("there is nothing to cross")
    batch = columns[0].batch
    for column in columns[1:]:
        ops.check(ops.not_equal(column.batch, batch), "the inputs differ in their number of rows")
    rows, features = tuple(column.rows for column in columns), tuple(map(feature, columns))
    batch = ops.checked_size(batch, "the number of rows")
    lengths, indices, *picked = ops.Combinations(rows, features, batch).outputs
    return lengths, indices, combine(picked)


def _as_sparse(lengths: Value, indices: Value, values: Value) -> dict[str, Value]:
    shape = ops.vector([ops.size(lengths, 0), ops.longest_row(lengths)])
    return SparseTensor(indices, values, shape).outputs


def _text(column: _Column) -> Value:
    return ops.as_string(column.values)


def _joined(separator: Value, parts: Sequence[Value]) -> Value:
    return ops.join_strings([piece for part in parts for piece in (separator, part)][1:])


def _fingerprint(column: _Column) -> Value:
    x = column.values
    return ops.StringFingerprint(x) if x.dtype == STRING else x


def _hashed(buckets: int, seed: Value, *features: Value) -> Value:
    return ops.CrossBucket(seed, features, ops.const(buckets if buckets > 0 else _ALL_BUCKETS))


def _keyed_cross(
    columns: Sequence[_Column], out_type: DType, buckets: int, key: int
) -> tuple[Value, Value, Value]:
    if out_type == STRING:
        return _cross(columns, _text, partial(_joined, ops.const(_SEPARATOR)))
    seed = ops.const((key + 2**63) % 2**64 - 2**63, I64)
    return _cross(columns, _fingerprint, lambda features: _hashed(buckets, seed, *features))


_TYPE_LISTS = ["sparse_types", "dense_types"]


# The kernel goes by out_type alone.
@extractor("SparseCross", irrelevant=[*_TYPE_LISTS, "internal_type", "hashed_output"])
def sparse_cross(
    *inputs: Value, N: int, num_buckets: int, hash_key: int, out_type: DType
) -> dict[str, Value]:
    return _as_sparse(*_keyed_cross(_columns(inputs, N), out_type, num_buckets, hash_key))


@extractor("SparseCrossV2", irrelevant=_TYPE_LISTS)
def sparse_cross_v2(*inputs: Value, N: int) -> dict[str, Value]:
    *features, separator = inputs
    return _as_sparse(*_cross(_columns(features, N), _text, partial(_joined, separator)))


@extractor(
    "SparseCrossHashed",
    irrelevant=_TYPE_LISTS,
    limits="`num_buckets`, `strong_hash` and `salt` are constants. A strong hash takes no dense "
    "integers.",
)
def sparse_cross_hashed(*inputs: Value, N: int) -> dict[str, Value]:
    *features, num_buckets, strong_hash, salt = inputs
    buckets, is_strong = (
        int(num_buckets.constant("num_buckets")),
        strong_hash.constant("strong_hash"),
    )
    if salt.shape != (2,):
        raise OpError("the salt must be two integers")

    def feature(column: _Column) -> Value:
        # Of a sparse integer, TensorFlow hashes only four bytes.
        x = column.values
        if not is_strong:
            return (
                _fingerprint(column)
                if x.dtype == STRING or column.is_dense
                else ops.WordFingerprint(x)
            )
        if column.is_dense and x.dtype != STRING:
            raise OpError("TensorFlow reads dense integers as addresses under a strong hash")
        first, second = salt.constant("the salt").tolist()
        return ops.SipBucket(x if x.dtype == STRING else ops.LowBytes(x), 2**64, (first, second))

    return _as_sparse(*_cross(_columns(features, N), feature, lambda xs: _hashed(buckets, *xs)))


@extractor(
    "RaggedCross",
    irrelevant=["hashed_output"],
    limits="On OpenVINO alone, a sparse input whose rows are not in order raises.",
)
def ragged_cross(
    *inputs: Value,
    input_order: str,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
    Nsparse: int,
    ragged_values_types: Sequence[DType],
    ragged_splits_types: Sequence[DType],
    sparse_values_types: Sequence[DType],
    dense_types: Sequence[DType],
) -> dict[str, Value]:
    counts = len(ragged_values_types), len(sparse_values_types), len(dense_types)
    if sorted(input_order) != sorted("R" * counts[0] + "S" * counts[1] + "D" * counts[2]):
        raise OpError("input_order does not fit the inputs")
    given = iter(inputs)
    ragged = [
        list(islice(given, len(types))) for types in (ragged_values_types, ragged_splits_types)
    ]
    others = _columns(list(given), Nsparse)
    kinds: dict[str, Iterator[_Column]] = {
        "R": map(_ragged, *ragged),
        "S": (x._replace(rows=ops.RunningMax(x.rows)) for x in others[:Nsparse]),
        "D": iter(others[Nsparse:]),
    }
    columns = [next(kinds[kind]) for kind in input_order]
    lengths, _, values = _keyed_cross(columns, out_values_type, num_buckets, hash_key)
    splits = ops.cast(ops.splits_of(lengths), out_row_splits_type)
    return {"output_values": values, "output_row_splits": splits}
