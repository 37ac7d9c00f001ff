"""Matrix products and the layers around them."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ..extractor import extractor


@extractor("MatMul", irrelevant=["grad_a", "grad_b"])
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    if a.rank != 2 or b.rank != 2:
        raise OpError("both inputs must be matrices")
    return ops.MatMul(a, b, transpose_a, transpose_b)


@extractor("BatchMatMul", "BatchMatMulV2", irrelevant=["grad_x", "grad_y"])
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return ops.MatMul(x, y, adj_x, adj_y)


@extractor("BiasAdd")
def bias_add(x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    if bias.rank != 1 or x.rank < 2:
        raise OpError("it takes a tensor of rank 2 or more, and a vector")
    return x + (ops.expand_to_rank(bias, x.rank - 1) if data_format == "NCHW" else bias)


@extractor("Softmax")
def softmax(logits: Value) -> Value:
    return ops.Softmax(logits, ops.normal_axis(-1, logits.rank))
