"""Quantised integers, and the floats that they stand for."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ConversionError, ops
from mo_ext.testing import assert_converts, convert_function

TYPES = [tf.quint8, tf.qint8, tf.quint16, tf.qint16, tf.qint32]
MODES = ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
RANGES = [(-1.0, 1.0), (-3.0, 0.7), (0.25, 6.0), (2.0, 2.0)]


def levels(dtype, shape=(2, 3)):
    stored = np.iinfo(dtype.name[1:])
    top = min(stored.max, 2**31 - 128)  # TensorFlow overflows on levels that round to 2^31
    return np.linspace(stored.min, top, np.prod(shape)).astype(stored.dtype).reshape(shape)


def dequantize(x, low, high, **attributes):
    return tf.raw_ops.Dequantize(input=x, min_range=low, max_range=high, **attributes)


@pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: dtype.name)
def test_constants(dtype):
    def weights(x):
        stored = tf.constant(levels(dtype), dtype)
        return [
            x + dequantize(stored, *span, mode=mode, narrow_range=is_narrow)
            for mode in MODES
            for span in RANGES
            for is_narrow in (False, True)
        ]

    assert_converts(weights, 1e-6, x=0.0)


@pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: dtype.name)
def test_levels_and_ranges_from_inputs(dtype):
    def floats(x, low, high):
        # TensorFlow gives SCALED levels that are not constant to a oneDNN kernel, which can abort.
        scaled = dequantize(tf.constant(levels(dtype), dtype), low, high, mode="SCALED")
        return scaled, [dequantize(tf.bitcast(x, dtype), low, high, mode=m) for m in MODES[:2]]

    x, scalar = levels(dtype), tf.TensorSpec([])
    model = convert_function(floats, x=tf.TensorSpec([None, 3], x.dtype), low=scalar, high=scalar)
    for low, high in RANGES:
        model.assert_matches_tensorflow(x=x, low=low, high=high)
    model.assert_matches_tensorflow(x=x[:0], low=0, high=1)


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_range_for_each_slice(dtype, axis):
    x = levels(dtype, (2, 3, 4))
    ends = np.arange(x.shape[axis], dtype=np.float32)

    def floats(x, low, high):
        stored = tf.constant(levels(dtype, (2, 3, 4)), dtype)
        return (
            dequantize(tf.bitcast(x, dtype), low, high, axis=axis),
            dequantize(stored, low, high, mode="SCALED", axis=axis, narrow_range=True),
            dequantize(stored, -ends, ends + 1, axis=axis),
        )

    assert_converts(floats, x=x, low=-2 * ends, high=ends + 0.5)


def test_min_first_has_no_axis():
    def floats(x):
        return dequantize(tf.bitcast(x, tf.quint8), [0, 0], [1, 1], mode="MIN_FIRST", axis=0)

    with pytest.raises(ConversionError, match="MIN_FIRST"):
        assert_converts(floats, x=levels(tf.quint8))


def test_a_large_table_is_stored_and_its_lookup_fuses():
    def pooled(ids, rows):
        stored = tf.constant(levels(tf.quint8, (300_000, 16)), tf.quint8)
        table = dequantize(stored, -1.0, 2.0, mode="MIN_FIRST")
        entries = tf.SparseTensor(tf.stack([rows, ids], 1), ids, [3, 300_000])
        return tf.nn.safe_embedding_lookup_sparse(table, entries)

    spec = tf.TensorSpec([None], tf.int64)
    model = convert_function(pooled, ids=spec, rows=spec)
    model.assert_matches_tensorflow(ids=[5, 299_999, 150_000], rows=[0, 0, 2])
    (bag,) = (op for op in model.converted.stages["fuse"].ops if isinstance(op, ops.EmbeddingBag))
    assert ops.is_stored(bag.table)
