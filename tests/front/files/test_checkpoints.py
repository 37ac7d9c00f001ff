"""A checkpoint's checksums, and an index that is compressed."""

from pathlib import Path

import cramjam
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.internal.encoder import _VarintBytes as varint

from mo_ext.errors import ConversionError
from mo_ext.front.files import Checkpoint
from mo_ext.front.files.checksum import masked_crc32c
from mo_ext.front.files.index import INDEX_MAGIC, read_index

TENSORS = {
    "numbers": np.arange(1_000_003, dtype=np.float32),
    "strings": np.array(
        [b"", *(bytes([letter]) * 150_000 for letter in b"abcdefghijklmnopq")], object
    ),
    "none": np.array([], object),
}


@pytest.fixture
def prefix(tmp_path):
    names, tensors = list(TENSORS), list(TENSORS.values())
    tensors[-1] = tf.constant([], tf.string)
    path = str(tmp_path / "saved")
    tf.raw_ops.SaveV2(prefix=path, tensor_names=names, shape_and_slices=[""] * 3, tensors=tensors)
    return tmp_path / "saved"


def assert_whole(prefix):
    checkpoint = Checkpoint(prefix)
    for key, values in TENSORS.items():
        np.testing.assert_array_equal(checkpoint.tensor(key).array(), values, strict=True)


@pytest.mark.parametrize(("key", "last"), [("numbers", TENSORS["numbers"][-3:]), ("strings", b"q")])
def test_the_last_byte_of_a_large_tensor_is_checked(prefix, key, last):
    assert_whole(prefix)
    (shard,) = prefix.parent.glob("*.data-*")
    data = bytearray(shard.read_bytes())
    data[data.rindex(bytes(last)) + len(bytes(last)) - 1] ^= 1
    shard.write_bytes(data)
    with pytest.raises(tf.errors.OpError, match="Checksum does not match"):
        tf.train.load_variable(str(prefix), key)
    with pytest.raises(ConversionError, match=f"'{key}' in .* fails its checksum"):
        Checkpoint(prefix).tensor(key)


def compress_index(prefix, compress=cramjam.snappy.compress_raw, kind=1):
    index, file = Path(f"{prefix}.index"), bytearray()

    def add_block(entries):
        rows = (varint(0) + varint(len(k)) + varint(len(v)) + k + v for k, v in entries.items())
        block = bytes(compress(b"".join(rows) + np.uint32([0, 1]).tobytes())) + bytes([kind])
        location = varint(len(file)) + varint(len(block) - 1)
        file.extend(block + masked_crc32c([block]).to_bytes(4, "little"))
        return location

    entries = add_block(read_index(index.read_bytes()))
    footer = add_block({}) + add_block({b"z": entries})
    index.write_bytes(file + footer.ljust(40, b"\0") + INDEX_MAGIC)


def test_a_compressed_index(prefix):
    compress_index(prefix)
    np.testing.assert_array_equal(
        tf.train.load_variable(str(prefix), "numbers"), TENSORS["numbers"]
    )
    assert_whole(prefix)


@pytest.mark.parametrize(
    ("block", "kind", "message"),
    [
        (b"\5\xff\xff", 1, "cannot be unpacked"),
        (varint(2**32 - 1), 1, "claims more"),
        (b"", 1, "ends in the middle"),
        (b"", 2, "unknown way"),
    ],
)
def test_a_badly_compressed_index(prefix, block, kind, message):
    compress_index(prefix, lambda _: block, kind)
    with pytest.raises(ConversionError, match=f"saved.index is .*{message}"):
        Checkpoint(prefix)
