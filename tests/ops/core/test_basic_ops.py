import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

RNG = np.random.default_rng(0)
TABLE = RNG.standard_normal((6, 4), "float32")
CUBE = RNG.standard_normal((3, 4, 5), "float32")


def test_dense_layer():
    def layer(x):
        return tf.nn.softmax(tf.nn.relu(tf.nn.bias_add(tf.matmul(x, TABLE), TABLE[0])))

    assert_converts(layer, x=TABLE.T)


def test_strided_slices():
    def cut(x):
        return x[1:], x[:, ::-1], x[..., 1], x[None, -1, 1:3], x[-2:0:-1, ..., None], x[:, :-1:2]

    assert_converts(cut, x=CUBE)


def test_shape_arithmetic_leaves_no_ops():
    def flatten(x):
        return tf.reshape(x, [tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])])

    model = convert_function(flatten, x=tf.TensorSpec([None, 4, 5]))

    model.assert_matches_tensorflow(x=CUBE)
    model.assert_matches_tensorflow(x=CUBE[:0])
    assert model.layer_counts == {"Reshape": 1}


def test_where_range_tile_and_fill():
    def mixed(x):
        rows = tf.shape(x)[0]
        return tf.where(x > 0), tf.range(rows), tf.tile(x, [2, 1]), tf.fill([rows, 2], 7)

    assert_converts(mixed, x=TABLE)


@pytest.mark.parametrize("bad", [6, -1])
def test_gather_raises_on_a_bad_index_and_stays_usable(bad):
    def lookup(ids):
        return tf.gather(TABLE, ids, name="lookup")

    model = convert_function(lookup, ids=tf.TensorSpec([None], tf.int64))

    model.assert_matches_tensorflow(ids=[5, 0])
    model.assert_raises_like_tensorflow("lookup", ids=[1, bad, 2])
    model.assert_matches_tensorflow(ids=[3, 3, 1])
    model.assert_matches_tensorflow(ids=[])


def test_ignored_bad_indices_read_zeros():
    spec = tf.TensorSpec([None], tf.int64)
    model = convert_function(lambda ids: tf.gather(TABLE, ids), {"bad_indices": "ignore"}, ids=spec)

    (rows,) = model.run(ids=[-1, 2, 6])

    np.testing.assert_array_equal(rows, TABLE[[0, 2, 0]] * [[0], [1], [0]])


def test_all_unsupported_ops_are_reported_at_once():
    def decode(x):
        return tf.io.decode_png(tf.io.decode_compressed(x, name="inner")[0])

    with pytest.raises(ConversionError, match=r"(?s)DecodeCompressed \(1\).*'inner'.*DecodePng"):
        convert_function(decode, x=tf.TensorSpec([None], tf.string))
