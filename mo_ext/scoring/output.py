"""Writes tables to one Parquet file, which appears whole or not at all."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mo_ext.errors import DataError

_ROW_GROUP_BYTES = 8 << 20


def write_parquet(tables: Iterable[Any], path: Path) -> int:
    """Returns the number of rows."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".mo-score-", dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            with draft.open("wb") as file:
                count = _write(tables, file)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o777)
            draft.replace(path)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from None
    return count


def _write(tables: Iterable[Any], file: Any) -> int:
    remaining = iter(tables)
    if (first := next(remaining, None)) is None:
        raise DataError("The data has no rows.")
    count, size, waiting = 0, 0, []
    with pq.ParquetWriter(file, first.schema, write_page_checksum=True) as writer:
        for table in chain([first], remaining):
            if table.schema != first.schema:
                table = _cast(table, first.schema)
            waiting.append(table)
            count, size = count + len(table), size + table.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                size, waiting = 0, []
        if waiting:
            writer.write_table(pa.concat_tables(waiting))
    return count


def _cast(table: Any, schema: Any) -> Any:
    """Files from different writers spell one type differently, as with `large_string`."""
    try:
        return table.cast(schema)
    except pa.ArrowException as error:
        raise DataError(f"A column to --keep changes its type between files: {error}") from None
