"""Files that TensorFlow wrote are read, and any damage is placed."""

import gzip
import random

import pytest
import tensorflow as tf

from mo_ext.errors import DataError
from mo_ext.scoring.tfrecord import read_records


def write(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as file:
        for record in records:
            file.write(record)
    return path


def read(path, batch_size=3):
    return [record for batch in read_records(path, batch_size) for record in batch.records]


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("lengths", [[], [0], [0x8B1F, 0, 3 << 20, 5], range(2000)], ids=len)
def test_records_of_any_length(tmp_path, compression, lengths):
    records = [random.randbytes(length) for length in lengths]
    assert read(write(tmp_path / "data", records, compression)) == records


def test_every_flipped_byte_and_every_cut_is_placed(tmp_path):
    path = write(tmp_path / "data", [b"four"] * 3)
    whole = path.read_bytes()
    for position in range(20, len(whole)):
        number, start = position // 20 + 1, position // 20 * 20
        flipped = whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        for damaged in {flipped, whole[: max(position, start + 1)]}:
            path.write_bytes(damaged)
            with pytest.raises(DataError, match=f"Record {number} of {path}, at byte {start},"):
                read(path)


def test_a_cut_gzip_file_and_a_foreign_file_are_named(tmp_path):
    path = write(tmp_path / "data", [random.randbytes(1000) for _ in range(1500)])
    path.write_bytes(gzip.compress(path.read_bytes(), 1)[:-9])
    with pytest.raises(DataError, match=r"Record 1,033 .* is damaged"):
        read(path)
    path.write_text("id,age\n1,30\n2,41\n")
    with pytest.raises(DataError, match="is no TFRecord file"):
        read(path)
