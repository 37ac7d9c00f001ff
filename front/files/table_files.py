"""The files in which Recommenders Addons saves a table: raw keys, and raw rows of values."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mo_ext.errors import ConversionError, printable
from mo_ext.ir import Array

from .checkpoint import StoredTensor
from .graph import Node
from .model import ModelFile
from .paths import confined
from .tensors import DataType
from .wire import map_file

_DEFAULT_FOLDER = "TFRADynamicEmbedding"
_SHARD_MARK = "_mht_"
_ONLY_SHARD = f"{_SHARD_MARK}1of1_rank0_size1"


class TableFiles(NamedTuple):
    """Where a table is loaded from."""

    folder: str | None
    """`None` is the default place beside the checkpoint."""
    stem: str


def read_table(model: ModelFile, table: Node, files: TableFiles) -> tuple[StoredTensor, ...]:
    """A table's keys and values, as views of its files."""
    match table.attrs:
        case {"key_dtype": DataType() as key, "value_dtype": DataType() as value, "value_shape": (
            int(width),
        )} if width > 0 and DataType.string not in (key, value):  # fmt: skip
            pass
        case _:
            raise _refused(table, "only numbers can be read from its files")
    keys, values = [], []
    for stem in _stems(model, table, files):
        keys.append(_mapped(model, Path(f"{stem}-keys"), key))
        values.append(_mapped(model, Path(f"{stem}-values"), value))
        if values[-1].size != keys[-1].size * width:
            raise _refused(table, f"{stem}-values does not hold {width} values for each key")
    count = sum(map(len, keys))
    rows = [piece.reshape(-1, width) for piece in values]
    return StoredTensor(key, (count,), keys), StoredTensor(value, (count, width), rows)


def _stems(model: ModelFile, table: Node, files: TableFiles) -> Sequence[Path]:
    """The table's own files. An only shard also gathers those that several workers wrote."""
    assert model.checkpoint
    folder = Path(files.folder or model.checkpoint.prefix.parent / _DEFAULT_FOLDER)
    if (folder / f"{files.stem}-keys").exists():
        return [folder / files.stem]
    start = files.stem.rpartition(_SHARD_MARK)[0] + _SHARD_MARK
    shards = sorted(path for path in folder.glob("*-keys") if path.name.startswith(start))
    if not shards:
        raise _refused(table, f"{folder / files.stem}-keys is missing")
    if not files.stem.endswith(_ONLY_SHARD):
        raise _refused(table, "its files were written for another number of shards")
    return [path.with_name(path.name.removesuffix("-keys")) for path in shards]


def _mapped(model: ModelFile, path: Path, dtype: DataType) -> Array:
    model.files.append(confined(model.folder, str(path.absolute()), model.allowed))
    data = map_file(path)
    if len(data) % dtype.numpy.itemsize:
        raise ConversionError(printable(f"{path} is cut short.\nCopy the model again."))
    return np.frombuffer(data, dtype.numpy)


def _refused(table: Node, problem: str) -> ConversionError:
    return ConversionError(
        printable(
            f"Cannot load the dynamic embedding table '{table.name}': {problem}.\n"
            "Copy the model with all of its files, or load it and export it again."
        )
    )
