"""Translating axes and per-axis settings from one data format to another."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value, dims

from ...extractor import extractor
from .sizes import check_length


def _places(letters: str, within: str) -> list[int]:
    if sorted(letters) != sorted(set(within)) or len(letters) != len(within):
        raise OpError("the formats must be permutations of each other")
    return [within.index(letter) for letter in letters]


def _rank_of(data_format: str) -> int:
    if len(data_format) not in (4, 5):
        raise OpError("a format must have four or five letters")
    return len(data_format)


@extractor("DataFormatDimMap")
def dim_map(axes: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    rank = _rank_of(src_format)
    wrapped = ops.cast(axes % rank, I32)
    # TensorFlow's remainder is negative below -rank, and all such count as the last axis.
    wrapped = ops.where((axes < -rank) & (wrapped > 0), rank - 1, wrapped)
    return ops.gather(ops.const(_places(src_format, dst_format), axes.dtype), wrapped)


@extractor("DataFormatVecPermute")
def vec_permute(x: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    rank = _rank_of(src_format)
    orders = {rank: _places(dst_format, src_format)}
    spatial = "DHW"[5 - rank :]
    if set(spatial) <= set(src_format):
        source, target = ("".join(c for c in f if c in spatial) for f in (src_format, dst_format))
        orders[rank - 2] = _places(target, source)
    orders = {n: order for n, order in orders.items() if x.rank and not dims.differ(x.shape[0], n)}
    problem = "it takes a number or a pair for each axis, or for each spatial one"
    if not orders or x.rank > 2:
        raise OpError(problem)
    if x.rank == 2:
        check_length(x, 1, 2, problem)
    length = ops.size(x, 0, I32)
    ops.check(ops.reduce_all(ops.not_equal(length, ops.const(list(orders), I32))), problem)
    if isinstance(x.shape[0], int):
        return ops.gather(x, ops.const(orders[x.shape[0]], I32))
    # Row n holds the order for length n. Lengths that raise read the first element throughout.
    table = [(orders.get(n, []) + [0] * rank)[:rank] for n in range(rank + 1)]
    order = ops.gather(ops.const(table, I32), ops.minimum(length, rank))
    return ops.gather(x, ops.gather(order, ops.minimum(ops.arange(length, I32), rank - 1)))
