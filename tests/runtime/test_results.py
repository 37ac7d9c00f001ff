"""The arrays that a call returns belong to the caller."""

import gc
from itertools import chain

import numpy as np
import tensorflow as tf

from mo_ext.testing import convert_function


def test_large_results_outlive_later_calls_and_the_model():
    def function(ids):
        rows = tf.one_hot(ids, 64)
        return rows, tf.reshape(rows, [-1]), tf.identity(rows)

    model = convert_function(function, ids=tf.TensorSpec([None], tf.int32))
    requests = [np.arange(start, start + 9000, dtype="i") % 64 for start in range(3)]
    results = [model.run(ids=ids) for ids in requests]
    wanted = [model.run_tensorflow(ids=ids) for ids in requests]
    del model
    gc.collect()
    for got, want in zip(chain(*results), chain(*wanted), strict=True):
        np.testing.assert_array_equal(got, want)
        got[...] = -1  # which no other result may see
