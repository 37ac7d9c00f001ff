"""Function calls are inlined."""

import pytest
import tensorflow as tf

from mo_ext.conversion.converted import convert
from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

VECTOR = tf.TensorSpec([None], tf.float32)


def unsupported(x):
    return tf.raw_ops.PyFuncStateless(input=[x], token="none", Tout=[tf.float32])[0]


def test_nested_calls():
    inner = tf.function(lambda x, y: (x + y, x * y))
    outer = tf.function(lambda x: inner(*inner(x, x + 1)))
    assert_converts(lambda x: outer(x), x=[1.0, 2.0])


def test_unread_outputs_may_be_unsupported():
    function = tf.function(lambda x: (x + 1, unsupported(x)))
    model = convert_function(lambda x: function(x)[0], x=VECTOR)
    assert model.run(x=[1.0]) == [2.0]


def test_side_effects_run():
    @tf.function
    def checked(x):
        tf.raw_ops.Assert(condition=x[0] > 0, data=["not positive"])
        return x + 1

    model = convert_function(lambda x: checked(x), x=VECTOR)
    model.assert_raises_like_tensorflow("not positive", x=[-1.0])
    model.assert_matches_tensorflow(x=[1.0])


def test_unsupported_ops_are_reported_together():
    function = tf.function(unsupported)
    with pytest.raises(ConversionError, match=r"PyFuncStateless \(2\)"):
        convert_function(lambda x: function(unsupported(x)), x=VECTOR)


def chain_of_functions(length, last):
    """A graph in which each function uses the next one as an op."""
    graph = tf.compat.v1.GraphDef()
    x = graph.node.add(name="x", op="Placeholder")
    x.attr["dtype"].type = tf.float32.as_datatype_enum
    x.attr["shape"].shape.dim.add(size=1)
    graph.node.add(name="y", op="f0", input=["x"])
    for level in range(length):
        function = graph.library.function.add()
        function.signature.name = f"f{level}"
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="same")
        function.signature.output_arg.add(name="y")
        callee = f"f{level + 1}" if level + 1 < length else last
        function.node_def.add(name="n", op=callee, input=["x"])
        function.ret.update(same="x", y="n:y:0")
    return graph


def test_function_as_an_op():
    flow = convert(chain_of_functions(40, "Tanh"), output=["y:1"]).flow
    assert flow.op_counts == {"Tanh": 1}
