import tensorflow as tf
import unit_rows
from tensorflow.python.framework.function import Defun

from mo_ext.testing import convert_function

# In place of a compiled kernel: TensorFlow runs a node as the library function of its op's name.
custom_op = Defun(tf.float32, func_name="UnitRows")(lambda x: tf.nn.l2_normalize(x, -1))


def test_only_the_lookup_is_left():
    model = convert_function(
        lambda ids: custom_op(tf.gather([[3.0, 4.0], [1.0, 0.5]], ids)),
        {"extensions": unit_rows},
        ids=tf.TensorSpec([None], tf.int32),
    )
    model.assert_matches_tensorflow(ids=[1, 0, 1])
    assert "UnitRows" in model.converted.stages["import"].op_counts
    assert "UnitRows" not in model.op_counts
