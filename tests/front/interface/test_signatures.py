"""SavedModels convert as they were exported: signatures, variables and parsed examples."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError, InferenceError, UsageError

from ..graphs import assert_same, imported, inputs_of, runner, save, session, traced, v1

TABLE = np.arange(1200, dtype=np.float32).reshape(300, 4)


def test_signature_choice(tmp_path):
    spec = tf.TensorSpec([None], tf.float32)
    functions = {
        "double": traced(lambda x, spare: {"y": x * 2, "z": spare}, x=spec, spare=spec),
        "negate": traced(lambda x, spare: {"minus": -x}, x=spec, spare=spec),
    }
    save(tmp_path, functions)
    with pytest.raises(UsageError, match="--signature as 'double' or 'negate'"):
        imported(tmp_path)
    with pytest.raises(UsageError, match="no signature 'triple'"):
        imported(tmp_path, signature="triple")
    found = imported(tmp_path, "x[3]", signature="negate")
    assert found.fed == {"x": "negate_x:0", "spare": "negate_spare:0"}
    assert "'negate'" in found.notes[0]
    run = runner(tmp_path, signature="double", output="y", input="spare->[0]")
    assert_same(run(x=[1.5]), {"y": np.float32([3])})


def test_a_model_without_signatures_says_how_to_add_one(tmp_path):
    with pytest.raises(ConversionError, match="signatures="):
        imported(save(tmp_path, None, weights=tf.Variable(1.0)))


def test_resource_variables(tmp_path):
    table, cube = tf.Variable(TABLE), tf.Variable(np.arange(24).reshape(2, 3, 4))

    def serve(ids):
        return {
            "rows": tf.gather(table, ids),
            "cells": table.gather_nd(ids),
            "batched": tf.raw_ops.ResourceGather(
                resource=cube.handle, indices=ids, dtype=cube.dtype, batch_dims=1
            ),
            "shape": tf.raw_ops.VariableShape(input=cube.handle, out_type=tf.int64),
            "ready": table.is_initialized(),
        }

    function = traced(serve, ids=tf.TensorSpec([None, 2], tf.int32))
    run = runner(save(tmp_path, function, table=table, cube=cube))
    ids = [[2, 1], [0, 2]]
    assert_same(run(ids=ids), function(tf.constant(ids)))
    with pytest.raises(InferenceError, match="out of range"):
        run(ids=[[300, 0], [0, 0]])


def test_writing_a_variable_is_refused_by_name(tmp_path):
    calls = tf.Variable(0.0)
    function = traced(lambda x: x + calls.assign_add(1), x=tf.TensorSpec([]))
    with pytest.raises(ConversionError, match=r"AssignAddVariableOp.*keeps state"):
        imported(save(tmp_path, function, calls=calls))


@pytest.mark.parametrize("use_resource", [False, True])
def test_partitioned_and_local_variables_of_a_session(tmp_path, use_resource):
    with session() as s, v1.variable_scope("", use_resource=use_resource):
        ids = v1.sparse_placeholder(tf.int64, [None, None], "ids")
        table = v1.get_variable("table", [300, 4], partitioner=v1.fixed_size_partitioner(3))
        local = v1.get_local_variable("local", initializer=[1.0, 2, 3, 4])
        reset = v1.get_variable("reset", initializer=5.0)
        rows = tf.gather(tf.convert_to_tensor(table), ids.values) * local + reset
        init = tf.group(v1.local_variables_initializer(), reset.assign(7.0))
        s.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(s, str(tmp_path), {"ids": ids}, {"rows": rows}, init)
        s.run(init)
        expected = {"rows": s.run(rows, {ids.values: [299, 0]})}
    feeds = {"ids/indices": [[0, 0], [0, 1]], "ids/values": [299, 0], "ids/dense_shape": [1, 2]}
    assert_same(runner(tmp_path)(feeds), expected)


def test_keras_3_export(tmp_path):
    ids = keras.Input([3], dtype="int32", name="ids")
    pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(9, 4)(ids))
    hidden = keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(pooled))
    model = keras.Model(ids, {"score": keras.layers.Dense(1)(hidden)})
    model.export(tmp_path, verbose=False)
    feed = np.int32([[1, 8, 0], [2, 2, 2]])
    assert_same(runner(tmp_path)(ids=feed), model(feed))


FEATURES = {
    "age": tf.io.FixedLenFeature([2], tf.float32),
    "tags": tf.io.VarLenFeature(tf.int64),
    "clicks": tf.io.RaggedFeature(tf.float32),
}


def example(age, tags, clicks):
    made = tf.train.Example()
    made.features.feature["age"].float_list.value.extend(age)
    made.features.feature["tags"].int64_list.value.extend(tags)
    made.features.feature["clicks"].float_list.value.extend(clicks)
    return made.SerializeToString()


def test_parsing_inside_a_function_is_cut(tmp_path):
    def serve(examples):
        features = tf.io.parse_example(examples, FEATURES)
        return {
            "older": features["age"] + 1,
            "tags": tf.sparse.to_dense(features["tags"]),
            "clicks": features["clicks"].to_tensor(),
            "ones": tf.ones(tf.shape(examples)),
        }

    function = traced(serve, examples=tf.TensorSpec([None], tf.string))
    save(tmp_path, function)
    serialized = tf.constant([example([1, 2], [7, 8], []), example([3, 4], [], [0.5])])
    parsed = tf.io.parse_example(serialized, FEATURES)
    feeds = {
        "age": parsed["age"],
        **{f"tags/{k}": getattr(parsed["tags"], k) for k in ("indices", "values", "dense_shape")},
        **{f"clicks/{k}": getattr(parsed["clicks"], k) for k in ("values", "row_splits")},
    }
    run = runner(tmp_path)
    assert_same(run(feeds), function(serialized))
    with pytest.raises(InferenceError, match="another batch size"):
        run(feeds | {"tags/dense_shape": [3, 2]})
    assert "Cut at ParseExample" in imported(tmp_path).notes[0]
    assert inputs_of(tmp_path)["age"] == "float32[batch, 2]"
    assert inputs_of(tmp_path, batch=4)["age"] == "float32[4, 2]"
    assert inputs_of(tmp_path, "age[4,2]")["clicks/row_splits"] == "int32[5]"
    assert inputs_of(tmp_path, "tags/indices[9,2]")["tags/values"] == "int64[9]"
    with pytest.raises(UsageError, match="Did you mean 'age'"):
        imported(tmp_path, "ages[1,2]")


@pytest.mark.parametrize("op", ["ParseExample", "ParseSingleExample", "ParseExampleV2"])
def test_other_parsers_are_cut(op):
    with session() as s:
        serialized = v1.placeholder(tf.string, [] if op == "ParseExampleV2" else None)
        common = {
            "serialized": serialized, "sparse_keys": ["tags"], "sparse_types": [tf.int64],
            "dense_keys": ["age"], "dense_defaults": [[0.0, 0.0]], "dense_shapes": [[2]],
        }  # fmt: skip
        own = {
            "ParseExample": {"names": []},
            "ParseSingleExample": {"num_sparse": 1},
            "ParseExampleV2": {
                "names": [], "num_sparse": 1, "ragged_keys": [], "ragged_value_types": [],
                "ragged_split_types": [],
            },
        }  # fmt: skip
        indices, values, shape, age = tf.nest.flatten(getattr(tf.raw_ops, op)(**common, **own[op]))
        tf.raw_ops.SparseToDense(
            sparse_indices=indices,
            output_shape=shape, sparse_values=values, default_value=np.int64(0), name="tags",
        )  # fmt: skip
        tf.negative(age, "minus")
        fed = example([1, 2], [7, 8], [])
        feeds = {serialized: [fed] if op == "ParseExample" else fed}
        parsed = s.run(imported(s).fed, feeds)
        assert_same(runner(s)(parsed), s.run({name: name for name in ("tags:0", "minus:0")}, feeds))
