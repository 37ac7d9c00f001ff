"""What the outputs are tied to."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext import ops
from mo_ext.ir import in_order
from mo_ext.testing import convert_function
from mo_ext.transforms.openvino.guards import attach_checks


@pytest.mark.parametrize(
    ("to_every_output", "tied"), [(False, [False, True]), (True, [True, True])]
)
def test_any_output_that_may_be_used_alone_keeps_float32(to_every_output, tied):
    def network(x):
        y = tf.exp(x) * x @ np.ones((4, 3), "f")
        return tf.tanh(y), tf.sigmoid(y)

    stages = convert_function(network, x=spec("float32", None, 4)).converted.stages
    results = attach_checks(stages["f32"], to_every_output=to_every_output).results

    assert [any(isinstance(op, ops.BelowItself) for op in in_order([y])) for y in results] == tied
