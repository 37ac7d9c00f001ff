"""Vocabulary files, read as TensorFlow's InitializeTableFromTextFile reads them."""

import math
import re
from pathlib import Path

import numpy as np

from mo_ext.errors import OpError, printable
from mo_ext.ir import Array

from .tensors import DataType
from .wire import map_file

LINE_NUMBER, WHOLE_LINE = -1, -2


def read_vocabulary(
    path: Path,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
    key_dtype: DataType,
    value_dtype: DataType,
) -> tuple[Array, Array]:
    """A table's keys and values, one pair a line, with repeated keys left for the table to judge.

    An index is a column, `LINE_NUMBER` or `WHOLE_LINE`. A `vocab_size` of -1 takes every line.
    """
    try:
        if len(delimiter) != 1:
            raise OpError("the delimiter must be one byte")
        lines = _read_lines(path, vocab_size)
        return (
            _read_column(lines, key_index, delimiter, offset, key_dtype),
            _read_column(lines, value_index, delimiter, offset, value_dtype),
        )
    except OpError as error:
        raise OpError(printable(f"TensorFlow rejects the vocabulary {path}: {error}")) from None


def _read_lines(path: Path, vocab_size: int) -> list[bytes]:
    # TensorFlow drops one carriage return from a line's end, and keeps a byte order mark.
    lines = [line.removesuffix(b"\r") for line in bytes(map_file(path)).split(b"\n")]
    if not lines[-1]:
        lines.pop()
    if vocab_size > len(lines):
        raise OpError(f"it has {len(lines):,} lines where the model expects {vocab_size:,}")
    if vocab_size != -1:
        del lines[max(vocab_size, 0) :]
    if not lines:
        raise OpError("it gives no entries")
    if not all(lines):
        raise OpError(f"line {lines.index(b'') + 1} is empty")
    return lines


def _read_column(
    lines: list[bytes], index: int, delimiter: bytes, offset: int, dtype: DataType
) -> Array:
    if index == LINE_NUMBER and dtype is DataType.int64:
        return np.arange(len(lines), dtype=np.int64) + np.int64(offset)
    if index == WHOLE_LINE and dtype.numpy.kind in "Oi":
        fields = lines
    elif index >= 0:
        fields = []
        for number, line in enumerate(lines, 1):
            columns = line.split(delimiter)
            if index >= len(columns):
                raise OpError(f"line {number} has fewer than {index + 1} columns")
            fields.append(columns[index])
    else:
        raise OpError(f"the index {index} cannot give {dtype.name}")

    if dtype is DataType.string:
        return np.fromiter(fields, object)
    if dtype not in (DataType.int32, DataType.int64, DataType.float32, DataType.float64):
        raise OpError(f"a column cannot be {dtype.name}")
    return _parse_numbers(fields, dtype, offset)


def _parse_numbers(fields: list[bytes], dtype: DataType, offset: int) -> Array:
    parse = _parse_integer if dtype.numpy.kind == "i" else _parse_float
    numbers = []
    for number, field in enumerate(fields, 1):
        try:
            numbers.append(parse(field.partition(b"\0")[0], dtype))  # It is read as a C string.
        except ValueError:
            raise OpError(f"line {number} holds {field[:40]!r}, which is no {dtype.name}") from None
    with np.errstate(over="ignore"):
        values = np.array(numbers, dtype.numpy)
    # Besides line numbers, TensorFlow adds the offset to int32 columns only.
    return values + np.int64(offset).astype(np.int32) if dtype is DataType.int32 else values


def _parse_integer(field: bytes, dtype: DataType) -> float:
    value = int(field)
    if b"_" in field or max(value, ~value) >> (31 if dtype is DataType.int32 else 63):
        raise ValueError
    return value


def _parse_float(field: bytes, dtype: DataType) -> float:
    if field.endswith(b")") and re.fullmatch(rb"(?i)\s*[+-]?nan\(\w*\)", field):
        return math.nan
    if b"_" in field:
        raise ValueError
    if b"x" in field.lower():
        try:
            return float.fromhex(field.decode())
        except OverflowError:
            return -math.inf if field.strip().startswith(b"-") else math.inf
    value = float(field)
    if dtype is DataType.float32 and math.frexp(value)[0] * 2**24 % 1 == 0.5:
        # Halfway between two float32 values, only the digits that float64 lost tell the way.
        from decimal import Decimal

        if (exact := Decimal(field.decode())) != value:
            return math.nextafter(value, math.inf if exact > value else -math.inf)
    return value
