import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext.testing import convert_function

AGES = np.arange(18, 92, dtype="float32")


@pytest.mark.parametrize(("deviation", "is_folded"), [(21.31, True), (-21.31, False)])
def test_rising_steps_fold_into_the_boundaries(deviation, is_folded):
    edges = np.sort((AGES - np.float32(53.47)) / np.float32(deviation))

    def buckets(x):
        boundaries = [-np.inf, *edges.tolist(), np.inf]
        return tf.raw_ops.Bucketize(input=(x - 53.47) / deviation, boundaries=boundaries)

    model = convert_function(buckets, x=spec("float32", None))

    neighbours = [np.nextafter(AGES, np.float32(end)) for end in (0, 100)]
    model.assert_matches_tensorflow(
        x=np.concatenate([AGES, *neighbours, [np.inf, -np.inf, np.nan]])
    )
    assert (model.op_counts == {"Bucketize": 1}) == is_folded
