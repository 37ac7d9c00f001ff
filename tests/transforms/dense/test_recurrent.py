"""Recurrent layers give TensorFlow's answers, on the runtime's fused kernels where those fit."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from mo_ext.ir import bodies_of
from mo_ext.testing import assert_converts, convert_function

RANDOM = np.random.default_rng(0)
SEQUENCES = tf.TensorSpec([None, None, 3], tf.float32)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def with_gaps(batch, steps):
    """Sequences in which any step may be zeros. The first has nothing else."""
    x = normal(batch, steps, 3) * (RANDOM.random((batch, steps, 1)) < 0.6)
    x[:1] = 0
    return x


def count_kernels(flow):
    inside = (count_kernels(body) for op in flow.ops for body in bodies_of(op).values())
    return flow.op_counts["Recurrence"] + sum(inside)


def frozen(function, **specs):
    traced = tf.function(function, autograph=False).get_concrete_function(**specs)
    made = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    graph, outputs = made.graph.as_graph_def(), [x.name for x in made.outputs]
    return lambda **inputs: tf.import_graph_def(graph, inputs, outputs)


def convert_layers(layers, spec=SEQUENCES, masked=False):
    def apply(x):
        mask = tf.reduce_any(tf.not_equal(x, 0), 2) if masked else None
        return [layer(x, mask=mask) for layer in layers]

    apply(tf.ones([1, 2, 3]))
    for weight in (weight for layer in layers for weight in layer.weights):
        if "float" in str(weight.dtype):
            weight.assign(normal(*weight.shape) / 2)
    return convert_function(frozen(apply, x=spec), x=spec)


@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
@pytest.mark.parametrize("layers", [keras.layers, tf_keras.layers], ids=["keras3", "keras2"])
def test_keras_layers_are_fused(layers, masked):
    model = convert_layers(
        [
            layers.LSTM(4, return_state=True),
            layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
            layers.GRU(4, return_sequences=True),
            layers.GRU(4, reset_after=False, go_backwards=True),
            layers.SimpleRNN(4, use_bias=False, activation="relu"),
        ],
        masked=masked,
    )
    for batch, steps in ((4, 7), (1, 1), (0, 3), (3, 2)):
        model.assert_matches_tensorflow(x=with_gaps(batch, steps))
    assert model.op_counts["Recurrence"] == 6
    assert "Loop" not in model.op_counts


@pytest.mark.parametrize("shape", [(2, 5, 3), (None, 5, 3), (2, None, 3)])
def test_runtime_keeps_the_kernel(shape, tmp_path):
    import openvino

    model = convert_layers([keras.layers.LSTM(4)], tf.TensorSpec(shape), masked=True)
    model.assert_matches_tensorflow(x=with_gaps(2, 5))
    model.converted.save(tmp_path / "model.xml")
    running = openvino.Core().compile_model(tmp_path / "model.xml", "CPU").get_runtime_model()
    assert "RNNSeq" in {op.get_rt_info()["layerType"].astype(str) for op in running.get_ops()}


def test_inputs_with_batch_sizes_of_their_own():
    layer = keras.layers.GRU(4, return_state=True)
    layer(tf.ones([1, 2, 3]))
    specs = {
        "x": SEQUENCES,
        "mask": tf.TensorSpec([None, None], tf.bool),
        "start": tf.TensorSpec([None, 4]),
    }
    apply = frozen(lambda x, mask, start: layer(x, [start], mask=mask), **specs)
    model = convert_function(apply, **specs)
    for mask_rows in (3, 1, 3):
        mask = RANDOM.random((mask_rows, 5)) < 0.6
        model.assert_matches_tensorflow(x=normal(3, 5, 3), mask=mask, start=normal(3, 4))
    assert count_kernels(model.converted.stages["fuse"]) == 1


def test_other_cells_stay_loops():
    layers = [
        keras.layers.LSTM(4, activation="relu", return_sequences=True),
        keras.layers.GRU(4, recurrent_activation="tanh"),
    ]
    model = convert_layers(layers, masked=True)
    for batch, steps in ((4, 7), (1, 1)):
        model.assert_matches_tensorflow(x=with_gaps(batch, steps))
    assert model.op_counts["Loop"] == 2


@pytest.fixture
def tensorflow_1():
    tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("batch", [3, None])
def test_dynamic_rnn(tensorflow_1, batch):
    from tf_keras.src.layers.rnn import legacy_cells

    def function(x, lengths):
        cells = legacy_cells.LSTMCell(4), legacy_cells.GRUCell(4)
        return [
            tf.compat.v1.nn.dynamic_rnn(cell, x, given, dtype=tf.float32)
            for cell in cells
            for given in (None, lengths)
        ]

    specs = {"x": tf.TensorSpec([batch, None, 3]), "lengths": tf.TensorSpec([batch], tf.int32)}
    model = convert_function(function, **specs)
    for lengths in ([5, 0, 2], [0, 0, 0], [1, 3, 9]):
        model.assert_matches_tensorflow(x=normal(3, 5, 3), lengths=lengths)
    assert count_kernels(model.converted.stages["fuse"]) == 4


def test_block_cells():
    lstm = {"w": normal(7, 16), "b": normal(16)} | {k: normal(4) for k in ("wci", "wcf", "wco")}
    gru = {"w_ru": normal(7, 8), "w_c": normal(7, 4), "b_ru": normal(8), "b_c": normal(4)}

    def function(x, h, c, count):
        raw, inputs = tf.raw_ops, {"cs_prev": c, "h_prev": h, **lstm}
        whole = {"seq_len_max": tf.shape(x, tf.int64)[0], "x": x, **inputs}
        return (
            tuple(raw.LSTMBlockCell(x=x[0], **inputs)),
            tuple(raw.LSTMBlockCell(x=x[0], use_peephole=True, cell_clip=0.5, **inputs)),
            tuple(raw.GRUBlockCell(x=x[0], h_prev=h, **gru)),
            tuple(raw.BlockLSTM(use_peephole=True, forget_bias=0.5, **whole)),
            tuple(raw.BlockLSTMV2(**whole)),
            raw.BlockLSTMV2(seq_len_max=tf.cast(count, tf.int64), x=x, **inputs).h,
        )

    assert_converts(function, x=normal(5, 2, 3), h=normal(2, 4), c=normal(2, 4), count=3)
