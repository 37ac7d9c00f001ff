"""Lookup tables, whose contents are known at conversion."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Array, Const, DType, Value, current_scope

from ...extractor import Handle, extractor
from ...files import DataType, Shape, read_vocabulary
from ...importer import Context
from ...state.resources import KEEPS_STATE, Entries, Table

_SHARING = ["container", "shared_name", "use_node_name_sharing"]
_TYPES = ["Tin", "Tout"]
_AT_LOADING = "the keys and values must be known at conversion"


def _declare(context: Context, key_type: DType, value_type: DType, is_mutable: bool) -> Table:
    resources, prefix = context.frame.importer.resources, context.frame.prefix
    new = Table(resources, prefix + context.node.name, key_type, value_type, is_mutable)
    table = resources.tables.setdefault(resources.identity(context.node, prefix), new)
    if (table.key_type, table.value_type, table.is_mutable) != (key_type, value_type, is_mutable):
        raise OpError(f"it shares its name with '{table.name}', a table of another type")
    if table is new:
        table.restore()
    return table


def require_table(handle: Value | Handle) -> Table:
    if not isinstance(handle, Table):
        raise OpError("its first input must be a lookup table")
    return handle


@extractor("HashTable", "HashTableV2", "AnonymousHashTable", irrelevant=_SHARING)
def hash_table(*, key_dtype: DType, value_dtype: DType, context: Context) -> Table:
    return _declare(context, key_dtype, value_dtype, is_mutable=False)


@extractor(
    "MutableHashTable", "MutableHashTableV2", "AnonymousMutableHashTable", irrelevant=_SHARING
)
def mutable_table(*, key_dtype: DType, value_dtype: DType, context: Context) -> Table:
    return _declare(context, key_dtype, value_dtype, is_mutable=True)


@extractor(
    "MutableHashTableOfTensors",
    "MutableHashTableOfTensorsV2",
    "AnonymousMutableHashTableOfTensors",
    irrelevant=_SHARING,
)
def table_of_tensors(
    *, key_dtype: DType, value_dtype: DType, value_shape: Shape = (), context: Context
) -> Table:
    if value_shape is None or None in value_shape:
        raise OpError("the shape of its values must be known")
    table = _declare(context, key_dtype, value_dtype, is_mutable=True)
    table.value_shape = tuple(size or 0 for size in value_shape)
    return table


@extractor(
    "MutableDenseHashTable",
    "MutableDenseHashTableV2",
    "AnonymousMutableDenseHashTable",
    irrelevant=[*_SHARING, "initial_num_buckets", "max_load_factor"],
    limits="scalar keys",
)
def dense_table(
    empty_key: Value,
    deleted_key: Value | None = None,
    *,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    context: Context,
) -> Table:
    if empty_key.rank:
        raise OpError("keys that are vectors are not supported")
    table: Table = table_of_tensors(
        key_dtype=key_dtype, value_dtype=value_dtype, value_shape=value_shape, context=context
    )
    table.vacant_keys = [key.constant("a vacant key") for key in (empty_key, deleted_key) if key]
    return table


def _fill(handle: Value | Handle, keys: Value, values: Value, replaces: bool) -> None:
    if keys.const is None or values.const is None:
        raise OpError(f"it writes to a table what each request gives, {KEEPS_STATE}")
    entries = keys.const, values.const
    require_table(handle).fill(lambda: entries, replaces)


@extractor(
    "LookupTableImport",
    "LookupTableImportV2",
    "InitializeTable",
    "InitializeTableV2",
    irrelevant=[*_TYPES, "Tkey", "Tval"],
    limits=_AT_LOADING,
)
def import_entries(
    table_handle: Value | Handle, keys: Value, values: Value, *, context: Context
) -> None:
    _require_unconditional(table_handle, context)
    _fill(table_handle, keys, values, replaces=True)


@extractor("LookupTableInsert", "LookupTableInsertV2", irrelevant=_TYPES, limits=_AT_LOADING)
def insert(table_handle: Value | Handle, keys: Value, values: Value, *, context: Context) -> None:
    _require_unconditional(table_handle, context)
    _fill(table_handle, keys, values, replaces=False)


def _require_unconditional(handle: Value | Handle, context: Context) -> None:
    if (
        require_table(handle).is_mutable
        and current_scope() is not context.frame.importer.inputs.scope
    ):
        raise OpError(f"it writes to a table inside a branch or loop, {KEEPS_STATE}")


@extractor("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def initialize_from_file(
    table_handle: Value | Handle,
    filename: Value,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: bytes = b"\t",
    offset: int = 0,
    context: Context,
) -> None:
    table, names = require_table(table_handle), filename.constant("the file name").ravel().tolist()
    if len(names) != 1 or not isinstance(names[0], bytes):
        raise OpError("the file name must be one string")
    types = [
        DataType.string if dtype.hasobject else DataType[dtype.name]
        for dtype in (table.key_type, table.value_type)
    ]

    def read() -> Entries:
        path = context.frame.importer.model.find_vocabulary(names[0])
        return read_vocabulary(path, key_index, value_index, vocab_size, delimiter, offset, *types)

    table.fill(read)


@extractor("LookupTableFind", "LookupTableFindV2", irrelevant=_TYPES)
def find(table_handle: Value | Handle, keys: Value, default_value: Value) -> Value:
    table = require_table(table_handle)
    known, values = table.entries
    if (keys.dtype, default_value.dtype) != (table.key_type, table.value_type):
        raise OpError(f"its types are not those of the table '{table.name}'")
    for vacant in table.vacant_keys:
        ops.check(ops.equal(keys, vacant), "a key is the table's empty or deleted key")
    positions = positions_of(keys, known)
    default = default_value.const
    if default is not None and default.shape == table.value_shape:
        return ops.gather(_with_last_row(values, default), positions)
    filler = np.broadcast_to(ops.zero_of(values.dtype).constant("zero"), table.value_shape)
    found = ops.gather(_with_last_row(values, filler), positions)
    if default_value.rank > found.rank:
        default_value = ops.reshape(default_value, table.value_shape)
    missing = ops.expand_to_rank(ops.equal(positions, len(known)), found.rank)
    return ops.where(missing, default_value, found)


def positions_of(keys: Value, known: Array) -> Value:
    """Where each key is among those of a table. A missing one comes after all of them."""
    return ops.find_key(keys, known) if len(known) else ops.full_like(keys, 0, I32)


def _with_last_row(rows: Array, last: Array) -> Value:
    if rows.dtype.kind == "f" and rows.ndim > 1 and len(rows):  # embeddings, which stay unread
        return ops.join_rows([Const(rows), Const(last[np.newaxis])])
    return Const(np.concatenate([rows, last[np.newaxis]]))


@extractor("LookupTableSize", "LookupTableSizeV2")
def size(table_handle: Value | Handle) -> Value:
    return ops.const(len(require_table(table_handle).entries[0]), I64)


@extractor(
    "LookupTableExport",
    "LookupTableExportV2",
    irrelevant=["Tkeys", "Tvalues"],
    limits="no dense tables; entries come in the order in which they were added",
)
def export(table_handle: Value | Handle) -> dict[str, Value]:
    table = require_table(table_handle)
    if table.vacant_keys:
        raise OpError("exporting the slots of a dense table is not supported")
    keys, values = table.entries
    return {"keys": Const(keys), "values": Const(values)}
