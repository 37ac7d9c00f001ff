"""Small TensorFlow graphs, and their conversions."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf

import mo_ext
from mo_ext import front
from mo_ext.plugins.registry import built_in

v1 = tf.compat.v1


@contextmanager
def session():
    with tf.Graph().as_default(), v1.Session() as opened:
        yield opened


def save(folder, functions, **tracked):
    module = tf.Module()
    for name, value in tracked.items():
        setattr(module, name, value)
    tf.saved_model.save(module, str(folder), functions)
    return folder


def traced(function, **specs):
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def imported(model, input=None, *, shapes=None, outputs=(), batch=None, signature=None):
    if isinstance(model, Path):
        file = front.read_model(model)
    else:
        file = front.read_graph_def(model.graph_def.SerializeToString())
    selection = front.Selection(front.parse_inputs(input, shapes), outputs, batch, signature)
    return front.import_model(file, built_in().extractors, selection)


def inputs_of(model, *args, **options):
    parameters = imported(model, *args, **options).flow.parameters
    return {x.names[0]: repr(x).removeprefix("Parameter:") for x in parameters}


def runner(model, **options):
    with tempfile.TemporaryDirectory() as folder:
        source = model if isinstance(model, Path) else model.graph_def
        mo_ext.convert(source, **options).save(Path(folder) / "model.xml")
        return mo_ext.load(Path(folder) / "model.xml")


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    for name, want in expected.items():
        want = np.asarray(want)
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got[name], want, rtol=1e-5, atol=1e-6, strict=True)
        elif want.dtype.kind == "O":
            np.testing.assert_array_equal(got[name].astype(bytes), want.astype(bytes))
        else:
            np.testing.assert_array_equal(got[name], want, strict=True)
