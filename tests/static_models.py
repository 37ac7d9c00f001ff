"""Converts test functions with --static_shape, and holds the IR to its promise."""

import numpy as np

from mo_ext.testing import convert_function


def assert_static(model):
    """As OpenVINO reads it back, bodies included."""
    for op in model.get_ops():
        assert all(port.get_partial_shape().is_static for port in op.outputs()), op
        if op.get_type_name() == "If":
            assert_static(op.get_then_body())
            assert_static(op.get_else_body())
        elif op.get_type_name() == "Loop":
            assert_static(op.get_function())


def convert_static(function, inputs=None, options=None, /, **specs):
    given = {"static_shape": True, "input": inputs, **(options or {})}
    model = convert_function(function, given, **specs)
    assert_static(model.converted.to_openvino())
    return model


def poisoned(array, capacity):
    """`array` at a capacity, with padding that would show in any result that it reached."""
    filler = np.nan if array.dtype.kind == "f" else np.iinfo(array.dtype).min + 1
    padded = np.full(capacity, filler, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
