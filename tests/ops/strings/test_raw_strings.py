"""Strings read as numbers, and joined by segment."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

R = tf.raw_ops
STRINGS, COUNT = tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)
RAW = [bytes(range(60, 76)), bytes([200, 129, 0, 190] * 4), bytes([0, 1, 1, 0] * 3 + [65] * 4)]
PADDED_TYPES = ["uint8", "int8", "int16", "uint16", "int32", "int64", "float32"]


def texts(nested):
    return np.array(nested, object)


@pytest.mark.parametrize("dtype", PADDED_TYPES)
def test_decode_raw(dtype):
    def numbers(x):
        return [
            tf.io.decode_raw(x, dtype, is_little, length)
            for is_little in (True, False)
            for length in (None, 8, 24)
        ]

    assert_converts(numbers, 0, x=texts([RAW[:1], RAW[1:2]]))


@pytest.mark.parametrize("is_little", [True, False])
def test_decode_raw_of_halves(is_little):
    assert_converts(lambda x: tf.io.decode_raw(x, tf.float16, is_little), 0, x=RAW)


def test_decode_raw_of_booleans_and_of_a_scalar():
    assert_converts(lambda x: tf.io.decode_raw(x, tf.bool), x=b"\1\0\1")


def test_decode_raw_needs_whole_numbers_and_one_length():
    model = convert_function(lambda x: tf.io.decode_raw(x, tf.int32), x=STRINGS)
    for bad in ([b"abcd", b"abcdefgh"], [b"", b"abcd"], [b"abc"]):
        model.assert_raises_like_tensorflow("DecodeRaw", x=bad)
    for x in (RAW, [], [b"", b""], [b"\0\0\0a"]):
        model.assert_matches_tensorflow(x=x)


@pytest.mark.parametrize("is_little", [True, False])
def test_decode_padded_raw(is_little):
    def numbers(x, n):
        return R.DecodePaddedRaw(
            input_bytes=x, fixed_length=n, out_type=tf.int16, little_endian=is_little
        )

    model = convert_function(numbers, x=STRINGS, n=COUNT)
    for bad in (0, -2, 3):
        model.assert_raises_like_tensorflow("DecodePaddedRaw", x=RAW, n=bad)
    for x in ([b"abc", b"", b"abcdefg"], [], [b""]):
        model.assert_matches_tensorflow(x=x, n=6)


def test_decode_raw_keeps_every_bit_and_trailing_zeros():
    def numbers(x):
        doubles = [tf.io.decode_raw(x, tf.float64, is_little) for is_little in (True, False)]
        floats = [*doubles, tf.io.decode_raw(x, tf.float32), tf.io.decode_raw(x, tf.float16)]
        return [tf.bitcast(y, tf.int32) for y in floats[:3]], tf.bitcast(floats[3], tf.uint8)

    model = convert_function(numbers, x=STRINGS)
    for x in ([np.int32([1, 2, -1, 0]).tobytes(), *RAW], []):
        model.assert_matches_tensorflow(x=texts(x))
    assert model.converted.needs_load


def test_base64():
    def code(x, y):
        encoded = [tf.io.encode_base64(x, pad) for pad in (False, True)]
        ranks = (
            tf.io.encode_base64(tf.stack([x, x])),
            tf.io.encode_base64(tf.strings.reduce_join(x)),
        )
        encoded += ranks
        return encoded, [*map(tf.io.decode_base64, encoded)], tf.io.decode_base64(y, name="read")

    model = convert_function(code, x=STRINGS, y=STRINGS)
    every_length = [bytes(range(255, 255 - n, -1)) for n in (*range(9), 256)]
    model.assert_matches_tensorflow(x=texts(every_length), y=["", "QR", "QUJ", "-_-_", "QQ=="])
    model.assert_matches_tensorflow(x=[], y=[])
    for bad in ("Q", "QUJDQ", "QQ=", "Q===", "====", "QQ=Q", "+/+/", "QQ==QQ==", "QQ\n", "éé"):
        model.assert_raises_like_tensorflow("read", x=[], y=[bad])


def join(x, ids, count, separator=", "):
    return R.UnsortedSegmentJoin(inputs=x, segment_ids=ids, num_segments=count, separator=separator)


@pytest.mark.parametrize(
    ("x", "ids"),
    [
        (["", "a", "", "bc", "", "d", ""], [2, 2, 2, 2, 2, 0, 3]),
        ([["a", ""], ["b", "c"], ["", "d"]], np.int64([1, 0, 1])),
        ([["a", "b"], ["c", "d"]], [[3, 1], [1, 1]]),
        (np.zeros((0, 2)), np.int32([])),
        (np.zeros((2, 0)), [0, 1]),
    ],
    ids=["vector", "rows", "matrix of ids", "no rows", "empty rows"],
)
def test_unsorted_segment_join(x, ids):
    def joined(x, ids):
        return [join(x, ids, 4, separator) for separator in ("", ", ", "-\0-")]

    assert_converts(joined, x=texts(x), ids=ids)


def test_unsorted_segment_join_checks_its_ids():
    model = convert_function(join, x=STRINGS, ids=tf.TensorSpec([None], tf.int64), count=COUNT)
    for ids, count in ([0, 2], 2), ([-1, 0], 2), ([2**32, 0], 2), ([0], 2), ([0, 0], -1):
        model.assert_raises_like_tensorflow(
            "UnsortedSegmentJoin", x=["a", "b"], ids=ids, count=count
        )
    model.assert_matches_tensorflow(x=["a", "b"], ids=[1, 1], count=3)
    model.assert_matches_tensorflow(x=[], ids=[], count=0)


def test_joining_ragged_rows():
    def joined(x):
        return tf.strings.reduce_join(tf.strings.split(x)[:, :2], 1, separator="_")

    assert_converts(joined, x=["a b c", "", "d"])
