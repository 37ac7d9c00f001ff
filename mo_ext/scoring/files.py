"""Reads TFRecord and Parquet files as batches of rows."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from mo_ext.errors import DataError

from .tfrecord import read_records


class Part(NamedTuple):
    """What can be read apart from the rest: a TFRecord file, or a Parquet file's row group."""

    path: Path
    size: float
    """Its share of the file's bytes."""
    row_group: int | None = None
    first_row: int = 0


class Batch(NamedTuple):
    rows: Any
    """A list of serialized records, or an Arrow record batch. Both have slices and a length."""
    path: Path
    first_row: int
    size: float = 0

    def place(self) -> str:
        """Where the first row is, counting from one."""
        unit = "Record" if isinstance(self.rows, list) else "Row"
        return f"{unit} {self.first_row + 1:,} of {self.path}"

    def halves(self) -> tuple[Batch, Batch]:
        middle = len(self.rows) // 2
        later = self._replace(rows=self.rows[middle:], first_row=self.first_row + middle)
        return self._replace(rows=self.rows[:middle]), later


def data_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for its files, but for hidden ones and marks such as `_SUCCESS`."""
    files = []
    for path in paths:
        with _reading(path):
            found = sorted(path.iterdir()) if path.is_dir() else None
        listed = [x for x in found or () if not x.name.startswith((".", "_"))]
        files += [path] if found is None else data_files(listed)
    return files


def parts_of(path: Path) -> list[Part]:
    """A file's kind is read from its contents."""
    with _reading(path):
        size = path.stat().st_size
        if not path.is_file():
            raise DataError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            if file.read(4) != b"PAR1":
                return [Part(path, size)]
        metadata = pq.read_metadata(path)
    parts, first = [], 0
    for group in range(metadata.num_row_groups):
        if count := metadata.row_group(group).num_rows:
            parts.append(Part(path, size * count / metadata.num_rows, group, first))
        first += count
    return parts


def read_batches(parts: Sequence[Part], columns: Collection[str], size: int) -> Iterator[Batch]:
    """Of a Parquet file, only those of `columns` that it has are read."""
    opened: tuple[Path, Any] | None = None
    for part in parts:
        first, done = part.first_row, 0
        if part.row_group is None:
            for records, bytes_read in read_records(part.path, size):
                yield Batch(records, part.path, first, bytes_read - done)
                first, done = first + len(records), bytes_read
            continue
        with _reading(f"{part.path} from row {first + 1:,} on"):
            if not opened or opened[0] != part.path:
                opened = part.path, _open_parquet(part.path)
            file = opened[1]
            present = [name for name in file.schema_arrow.names if name in columns]
            share = part.size / file.metadata.row_group(part.row_group).num_rows
            for rows in file.iter_batches(size, [part.row_group], present, use_threads=False):
                yield Batch(rows, part.path, first, share * len(rows))
                first += len(rows)


def _open_parquet(path: Path) -> Any:
    # With a buffer, a row group of any size is read piece by piece.
    return pq.ParquetFile(
        path, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
    )


@contextmanager
def _reading(subject: object) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        problem = getattr(error, "strerror", None) or str(error).strip()
        raise DataError(f"Cannot read {subject}: {problem.rstrip('.')}.") from None
