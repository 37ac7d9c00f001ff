"""Encoding ragged tensors as variants and back, as `tf.map_fn` does around its loop."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ...control_flow.ragged_lists import Encoded, Pool
from ...extractor import Handle, extractor
from .ragged import item_counts, ragged_gather, whole_rows


@extractor(
    "RaggedTensorToVariant",
    irrelevant=["RAGGED_RANK", "Tvalues"],
    limits="The result goes only to tensor lists, shape ops and RaggedTensorFromVariant. The "
    "values have an axis, and a batch has row splits. The model raises unless the splits cover "
    "the values in order.",
)
def to_variant(first: Value, *rest: Value, batched_input: bool, Tsplits: DType = I64) -> Encoded:
    *splits, values = first, *rest
    if not values.rank:
        raise OpError("the values must have an axis")
    if not batched_input:
        count = ops.size(splits[0][1:] if splits else values, 0, I32)
        splits.insert(0, ops.vector([0, count], I32))
    levels = list(map(whole_rows, splits, item_counts(splits, values)))
    pool = Pool([ops.concat([ops.const([0], I32), rows.ends]) for rows in levels], values, Tsplits)
    return Encoded(ops.arange(levels[0].nrows, I32) if batched_input else ops.const(0, I32), pool)


@extractor(
    "RaggedTensorFromVariant",
    limits="The input comes from RaggedTensorToVariant within the model. The values of no "
    "tensors at all keep their inner axes, which TensorFlow drops.",
)
def from_variant(
    encoded: Value | Handle,
    *,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: DType,
    Tsplits: DType = I64,
) -> dict[str, Value | list[Value]]:
    if not isinstance(encoded, Encoded):
        raise OpError("its input must come from RaggedTensorToVariant")
    splits, values, splits_type = encoded.pool
    rank = len(splits) - 1
    if input_ragged_rank not in (-1, rank) or output_ragged_rank != rank + encoded.slots.rank:
        raise OpError(f"the encoded tensors have ragged rank {rank}")
    if (Tvalues, Tsplits) != (values.dtype, splits_type):
        raise OpError("the encoded tensors have other types")
    rows: dict[str, Value | list[Value]] = ragged_gather(
        *splits, values, encoded.slots, Tsplits=Tsplits
    )
    return rows
