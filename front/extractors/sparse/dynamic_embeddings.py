"""The tables of TensorFlow Recommenders Addons, as they were saved, and its copies of core ops."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, DType, Value, dims

from ...extractor import Handle, extractor
from ...files import Shape
from ...importer import Context
from ...state.resources import Table
from . import tables
from .entries import sparse_fill_empty_rows
from .segments import dynamic_partition, dynamic_stitch

_FLAVOURS = ("TFRA>CuckooHashTable", "TFRA>HkvHashTable", "TFRA>RedisTable")
_TYPES = ["Tin", "Tout", "Tkeys", "Tvalues", "key_dtype", "value_dtype"]
_SHARING = ["container", "shared_name", "use_node_name_sharing"]
_CAPACITY = [
    "init_size", "init_capacity", "max_capacity", "max_hbm_for_vectors", "step_per_epoch",
    "strategy", "reserved_key_start_bit",
]  # fmt: skip
_SERVER = ["embedding_name", "redis_config_abs_dir", "redis_config_abs_dir_env"]


def _of_each_flavour(action: str) -> list[str]:
    return [flavour + action for flavour in _FLAVOURS]


@extractor(*_of_each_flavour("OfTensors")[:2], irrelevant=[*_SHARING, *_CAPACITY])
def local_table(
    *, key_dtype: DType, value_dtype: DType, value_shape: Shape = (), context: Context
) -> Table:
    if value_shape is None or len(value_shape) != 1:
        raise OpError("its values must be vectors")
    table: Table = tables.table_of_tensors(
        key_dtype=key_dtype, value_dtype=value_dtype, value_shape=value_shape, context=context
    )
    return table


@extractor(
    "TFRA>RedisTableOfTensors",
    irrelevant=[*_SHARING, *_SERVER],
    limits="the entries that were saved with the model; Redis is not asked",
)
def redis_table(
    *, key_dtype: DType, value_dtype: DType, value_shape: Shape = (), context: Context
) -> Table:
    table: Table = local_table(
        key_dtype=key_dtype, value_dtype=value_dtype, value_shape=value_shape, context=context
    )
    # A table that stays in Redis, or dumps itself elsewhere, saves one meaningless entry or none.
    saved = table.resources.saved
    if table.name not in saved or saved[table.name][0].shape < (2,):
        raise OpError(
            "its entries are in Redis, not in the model.\nExport it with checkpoint=True and "
            "table_store_mode 0, or with a FileSystemSaver"
        )
    return table


def _default_rows(default: Value, keys: Value, width: int) -> Value:
    """There is a row for each key, or else the first row serves all."""
    match default:
        case ops.Broadcast(x) if x.const is not None and x.size in (1, width) and x.rank < 2:
            return ops.broadcast_to(x, [width])
    rows = ops.reshape(default, [-1, width])
    if rows.shape[0] == 1:
        return rows[0]
    count = ops.size(keys, dtype=I32)
    is_full = ops.equal(ops.size(rows, 0, I32), count)
    if dims.differ(rows.shape[0], keys.size) or not is_full.is_always(True):
        rows = ops.take(rows, ops.arange(count, I32) * ops.cast(is_full, I32))
    return ops.reshape(rows, [*ops.sizes(keys), width])


@extractor(*_of_each_flavour("Find"), irrelevant=_TYPES)
def find(table_handle: Value | Handle, keys: Value, default_value: Value) -> Value:
    (width,) = tables.require_table(table_handle).value_shape
    found: Value = tables.find(table_handle, keys, _default_rows(default_value, keys, width))
    return found


@extractor(*_of_each_flavour("FindWithExists"), irrelevant=_TYPES)
def find_with_exists(
    table_handle: Value | Handle, keys: Value, default_value: Value
) -> dict[str, Value]:
    values = find(table_handle, keys, default_value)
    known, _ = tables.require_table(table_handle).entries
    return {"values": values, "exists": tables.positions_of(keys, known) < len(known)}


@extractor("TFRA>SparseSegmentSum", "TFRA>SparseSegmentSumWithNumSegments")
def sparse_segment_sum(
    data: Value, indices: Value, segment_ids: Value, num_segments: Value | None = None
) -> Value:
    return ops.SegmentReduce(ops.take(data, indices), segment_ids, num_segments, "sum", True)


_STITCHES = ("TFRA>DynamicStitch", "TFRA>DynamicStitchFast", "TFRA>ParallelDynamicStitch")
ALIASES = [
    extractor(*_of_each_flavour("Size"), irrelevant=_TYPES)(tables.size.function),
    extractor(
        *_of_each_flavour("Export"), irrelevant=_TYPES, limits="entries in their saved order"
    )(tables.export.function),
    extractor("TFRA>DynamicPartition")(dynamic_partition.function),
    extractor(*_STITCHES)(dynamic_stitch.function),
    extractor("TfraSparseFillEmptyRows")(sparse_fill_empty_rows.function),
]
