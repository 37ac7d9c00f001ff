"""Vocabulary files give the table that TensorFlow builds, or fail where it fails."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.front.files import DataType, read_vocabulary

NUMBERS = [
    *(
        "7",
        " 7 ",
        "\v7\f",
        "+7",
        "-7",
        "- 7",
        "+-7",
        "007",
        "1_0",
        "",
        " ",
        "7x",
        "7\0",
        "7\0x",
        "٣",
    ),
    *("2147483647", "2147483648", "-2147483648", "-9223372036854775808", "9223372036854775808"),
    *("1.5", ".5", "5.", ".", "1e3", "1E-3", "1e", "1.5f", "1e39", "-1e999", "1e-46", "1e-999"),
    *("inf", "-INF", "Infinity", "nan", "-NaN", "nan(1)", "0x10", "-0X1f", "0x1.8p1", "0x", "1x"),
    *("1.00000005960464477539062500001", "0." + "3" * 60, "0" * 40 + "1", "0x1p99999", "-0"),
]


def pairs_or_failure(read, error):
    try:
        keys, values = (np.asarray(column) for column in read())
    except error:
        return "fails"
    return {key: repr(value) for key, value in zip(keys.tolist(), values.tolist())}


def assert_same(path, contents, indices=(-2, -1), types=("string", "int64"), size=-1, offset=0):
    path.write_bytes(contents)

    def with_tensorflow():
        table = tf.raw_ops.AnonymousHashTable(key_dtype=types[0], value_dtype=types[1])
        tf.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table,
            filename=str(path),
            key_index=indices[0],
            value_index=indices[1],
            vocab_size=size,
            delimiter=",",
            offset=offset,
        )
        return tf.raw_ops.LookupTableExportV2(table_handle=table, Tkeys=types[0], Tvalues=types[1])

    def with_ours():
        return read_vocabulary(path, *indices, size, b",", offset, *(DataType[t] for t in types))

    expected = pairs_or_failure(with_tensorflow, tf.errors.OpError)
    assert pairs_or_failure(with_ours, ConversionError) == expected


@pytest.mark.parametrize("size", [-1, 0, 1, 2, 3])
@pytest.mark.parametrize(
    "contents",
    [
        *(b"a\nb\n", b"a\nb", b"a\r\nb\r\n", b"a\rb\nc\r\r\n", b"a\nb\n\r", b"a\rb\r"),
        *(b"", b"\n", b"a\n\nb\n", b"a\nb\n\n", b"a\n\r\nb", b" a \n\t\n"),
        *(b"\xef\xbb\xbfa\nb\n", b"\xff\0\n\0\n", b"a\x0bb\x85\nc,d\n"),
    ],
)
def test_lines(contents, size, tmp_path):
    assert_same(tmp_path / "v", contents, size=size)


@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize("indices", [(0, 1), (1, 0), (2, -1), (-1, -2), (-1, 0), (-2, 1), (3, 0)])
@pytest.mark.parametrize(
    "types", [("string", "int64"), ("int64", "string"), ("int32", "int32"), ("int64", "float32")]
)
@pytest.mark.parametrize("contents", [b"1,2,\n3,4,x\n", b"8\n9\n"])
def test_columns(contents, types, indices, offset, tmp_path):
    assert_same(tmp_path / "v", contents, indices, types, offset=offset)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("number", NUMBERS)
def test_numbers(number, dtype, tmp_path):
    assert_same(tmp_path / "v", f"key,{number}\n".encode(), (0, 1), ("string", dtype))
