"""The stable sort that the sparse ops stand on, reached through SparseReorder."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import convert_function


def reorder_model(count):
    def order(indices):
        positions = tf.range(tf.shape(indices)[0])
        return tf.sparse.reorder(tf.SparseTensor(indices, positions, [9, 9])).values

    return convert_function(order, indices=tf.TensorSpec([count, 2], tf.int64))


def assert_sorts_stably(model, count):
    random = np.random.default_rng(count)
    for low, high in [(0, 1), (0, 3), (0, 2**16 + 1), (-5, 5), (1 - 2**31, 2**31 - 1)]:
        indices = random.choice(random.integers(low, high, 40), (count, 2))
        for given in (indices, indices[np.lexsort(indices.T[::-1])]):
            # TensorFlow leaves the order of repeats open, so numpy is the reference.
            np.testing.assert_array_equal(model.run(indices=given)[0], np.lexsort(given.T[::-1]))


def test_any_number_of_entries():
    model = reorder_model(None)
    for count in (0, 1, 2, 3, 256, 257, 70_000, 0):
        assert_sorts_stably(model, count)


@pytest.mark.parametrize("count", [0, 1, 128, 129, 4096])
def test_a_fixed_number_of_entries(count):
    assert_sorts_stably(reorder_model(count), count)
