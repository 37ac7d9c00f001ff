"""What test files of several folders share."""

from pathlib import Path

import tensorflow as tf

EXAMPLE = str(Path(__file__).parent.parent / "examples" / "wide_deep.pb")


def spec(dtype, *shape):
    return tf.TensorSpec(shape, dtype)


def sparse_where(x, mask):
    """The elements of `x` at which `mask` holds, as a sparse tensor."""
    indices = tf.where(mask)
    return tf.SparseTensor(indices, tf.gather_nd(x, indices), tf.shape(x, tf.int64))
