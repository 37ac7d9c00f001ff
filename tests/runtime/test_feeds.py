"""Python's own lists and strings as the inputs of a converted model."""

import pytest
import tensorflow as tf

from mo_ext import InferenceError
from mo_ext.testing import convert_function


@pytest.mark.parametrize(
    ("dtype", "ids"),
    [(tf.uint64, [2**63 + 1, 5]), (tf.int64, [2**53 + 1, -1.0])],
    ids=["beyond int64", "beside a float"],
)
def test_a_list_of_large_ids_keeps_every_bit(dtype, ids):
    model = convert_function(lambda x: x % 1000, x=tf.TensorSpec([None], dtype))

    (expected,) = model.run_tensorflow(x=ids)

    assert model.runner(x=ids)["output_0"].tolist() == expected.tolist()


def test_text_that_has_no_utf8_form_is_rejected():
    model = convert_function(tf.strings.length, input=tf.TensorSpec([None], tf.string))

    with pytest.raises(InferenceError, match=r"'input:0' has a string that is not valid Unicode"):
        model.runner(input=["\udc80"])
