"""`--verify` sees faults that only awkward values show, in the plan and in the layers."""

import sys

import numpy as np
import pytest
import tensorflow as tf
from support import spec

import mo_ext
from mo_ext import front, ops
from mo_ext.ir import Value
from mo_ext.plugins.registry import built_in
from mo_ext.testing import convert_function
from mo_ext.transforms.openvino.workarounds import float_edges


def through(dtype):
    return lambda x: ops.cast(ops.cast(x, np.dtype(dtype)) * 3, x.dtype)


@pytest.mark.parametrize(
    ("kind", "dtype", "function", "fault"),
    [
        ("epoch seconds", "int64", lambda y: y % 60, through("float32")),
        ("epoch milliseconds", "int64", lambda y: y % 60, lambda x: ops.minimum(x, 2**32) * 3),
        ("NaN", "float32", tf.tanh, lambda x: ops.where(ops.IsNaN(x), 0.0, x) * 3),
        (
            "values on boundaries",
            "float32",
            lambda y: tf.raw_ops.Bucketize(input=(y - 0.3) / 0.7, boundaries=[-1.1, 0.4, 2.3]),
            lambda x: x * 3.00001,
        ),
    ],
)
def test_a_fault_that_ordinary_values_hide(kind, dtype, function, fault, monkeypatch):
    @front.extractor("Mul")
    def multiply(x: Value, y: Value) -> Value:
        return fault(x)

    monkeypatch.setitem(built_in().extractors, "Mul", multiply)
    model = convert_function(lambda x: function(x * 3), x=spec(dtype, None, 4))

    with pytest.raises(mo_ext.VerificationError, match=f"On {kind}, the output"):
        model.converted.verify()


def test_float64_is_held_to_its_own_precision(monkeypatch):
    @front.extractor("Sqrt")
    def sqrt(x: Value) -> Value:
        return ops.Sqrt(x) * (1 + 1e-7)

    monkeypatch.setitem(built_in().extractors, "Sqrt", sqrt)
    doubles = spec("float64", None)
    convert_function(lambda x: tf.cast(tf.sqrt(x), tf.float32), x=doubles).converted.verify()
    with pytest.raises(mo_ext.VerificationError, match="differs"):
        convert_function(lambda x: tf.sqrt(x), x=doubles).converted.verify()


def test_the_layers_may_not_answer_otherwise(monkeypatch):
    monkeypatch.setattr(float_edges, "_keeping_nan", lambda op: None)
    model = convert_function(lambda x: tf.nn.relu(x * 2), x=spec("float32", None, 4))

    with pytest.raises(mo_ext.VerificationError, match=r"(?s)On NaN.*own layers differs.*Relu"):
        model.converted.verify()


def test_the_layers_may_raise_and_sizes_stay_small():
    def model(times, ids, count):
        return tf.cumsum(times) % 7, tf.equal(ids, 7), tf.range(count)

    specs = {"times": spec("int64", None, 4), "ids": spec("int64", None), "count": spec("int64")}
    outcome = convert_function(model, **specs).converted.verify()

    assert outcome.awkward_values == ["epoch seconds", "epoch milliseconds", "large ids"]
    assert "the IR's own layers raise: Cumsum" in outcome.layers


def test_strings_hold_odd_bytes_and_the_layers_need_the_tokenizers(monkeypatch):
    def model(words, ids):
        return tf.strings.to_hash_bucket_fast(words, 99), tf.gather([1, 2], ids)

    tested = convert_function(model, words=spec("string", None), ids=spec("int32", None))
    monkeypatch.setitem(sys.modules, "openvino_tokenizers", None)
    outcome = tested.converted.verify()

    assert outcome.awkward_values == ["unusual text", "bytes that are not text", "trailing NULs"]
    assert "not checked: they need openvino-tokenizers" in outcome.layers


def test_nan_that_enters_convolutions_is_answered():
    def model(image, ids):
        maps = tf.nn.relu(tf.nn.conv2d(image, tf.ones([3, 3, 1, 2]), 1, "SAME"))
        return maps, tf.gather([0.5, 2.0], ids)

    tested = convert_function(model, image=spec("float32", None, 4, 4, 1), ids=spec("int64", None))

    assert tested.instruction_counts["OpenVinoPart"] == 1
    assert "on NaN, the IR's own layers raise" in tested.converted.verify().layers


def test_what_follows_a_max_pool_is_not_judged_on_nan():
    def model(image):
        return tf.nn.conv2d(tf.nn.max_pool2d(image, 2, 2, "SAME"), tf.ones([2, 2, 1, 2]), 1, "SAME")

    outcome = convert_function(model, image=spec("float32", None, 4, 4, 1)).converted.verify()

    assert "NaN" not in outcome.awkward_values
