"""What stands in for a tensor where a node reads a handle."""

import numpy as np
import tensorflow as tf

from mo_ext.testing import assert_converts


def test_shape_n_of_encoded_ragged_tensors():
    def shapes(values, splits):
        rows, whole = (
            tf.raw_ops.RaggedTensorToVariant(
                rt_nested_splits=[splits], rt_dense_values=values, batched_input=is_batch
            )
            for is_batch in (True, False)
        )
        return tf.shape_n([rows, whole])

    assert_converts(shapes, values=[1.0, 2.0, 3.0], splits=np.int64([0, 1, 3]))
