"""Matrix products and the layers around them."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import DType, Value

from ...extractor import extractor
from ..array.sizes import check_length, check_same_length, check_same_shape


@extractor("MatMul", irrelevant=["grad_a", "grad_b"])
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    if a.rank != 2 or b.rank != 2:
        raise OpError("both inputs must be matrices")
    return ops.MatMul(a, b, transpose_a, transpose_b)


_SPARSITY = ["Ta", "Tb", "a_is_sparse", "b_is_sparse"]
sparse_matmul = extractor("SparseMatMul", irrelevant=_SPARSITY)(matmul.function)


@extractor("BatchMatMul", "BatchMatMulV2", irrelevant=["grad_x", "grad_y"])
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return ops.MatMul(x, y, adj_x, adj_y)


@extractor("BatchMatMulV3", irrelevant=["Ta", "Tb", "grad_x", "grad_y"])
def batch_matmul_v3(
    x: Value, y: Value, *, Tout: DType, adj_x: bool = False, adj_y: bool = False
) -> Value:
    return ops.MatMul(ops.cast(x, Tout), ops.cast(y, Tout), adj_x, adj_y)


@extractor("BiasAdd")
def bias_add(x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    if bias.rank != 1 or x.rank < 2:
        raise OpError("it takes a tensor of rank 2 or more, and a vector")
    channels = 1 if data_format == "NCHW" else x.rank - 1
    check_same_length(x, channels, bias, 0, "each channel needs one bias")
    return x + ops.expand_to_rank(bias, x.rank - channels)


bias_add_v1 = extractor("BiasAddV1")(lambda x, bias: bias_add(x, bias))


@extractor("Cross")
def cross(a: Value, b: Value) -> Value:
    check_same_shape(a, b, "the inputs differ in shape")
    check_length(a, -1, 3, "the last axis must have length 3")
    (a_next, a_previous), (b_next, b_previous) = (
        [ops.take(x, ops.const(order), -1) for order in ([1, 2, 0], [2, 0, 1])] for x in (a, b)
    )
    return a_next * b_previous - a_previous * b_next
