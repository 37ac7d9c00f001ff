"""Writes that every request repeats alike are made at conversion. Others are state."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError

from ..graphs import assert_same, imported, runner, save, session, traced, v1

TABLE = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
ROWS = tf.IndexedSlices(np.float32([[5, 5, 5], [2, 7, 4], [1, 9, 3]]), np.int32([2, 0, 2]))
CELLS = np.int32([[1, 2], [3, 0]]), np.float32([-1, 20])
IDS = np.int32([0, 1, 2, 3])

REPEATABLE = {
    "assign": lambda v: v.assign(-TABLE),
    "update": lambda v: v.scatter_update(ROWS),
    "min": lambda v: v.scatter_min(ROWS),
    "max": lambda v: v.scatter_max(ROWS),
    "cells": lambda v: v.scatter_nd_update(*CELLS),
    "slice": lambda v: v[::-2, 1].assign([0, -1]),
}
ACCUMULATING = {
    "add": lambda v: v.assign_add(TABLE),
    "sub": lambda v: v.assign_sub(TABLE * 3),
    "add_rows": lambda v: v.scatter_add(ROWS),
    "sub_rows": lambda v: v.scatter_sub(ROWS),
    "mul_rows": lambda v: v.scatter_mul(ROWS),
    "div_rows": lambda v: v.scatter_div(ROWS),
    "add_cells": lambda v: v.scatter_nd_add(*CELLS),
    "sub_cells": lambda v: v.scatter_nd_sub(*CELLS),
}


def test_resource_variables(tmp_path):
    variables = {name: tf.Variable(TABLE) for name in REPEATABLE | ACCUMULATING}

    def serve(ids):
        results = {}
        for name, v in variables.items():
            if name in ACCUMULATING:
                v.assign(TABLE + 1)
                results[f"{name}_before"] = tf.gather(v, ids)
            (REPEATABLE | ACCUMULATING)[name](v)
            results[name] = tf.gather(v, ids)
        return results

    function = traced(serve, ids=tf.TensorSpec([None], tf.int32))
    model = runner(save(tmp_path, function, tracked=variables))
    for _ in range(2):
        assert_same(model(ids=IDS), function(tf.constant(IDS)))


def save_session(opened, folder, ids, outputs):
    opened.run(v1.global_variables_initializer())
    v1.saved_model.simple_save(opened, str(folder), {"ids": ids}, outputs)
    return folder


def test_reference_variables_with_a_read_that_races_the_write(tmp_path):
    with session() as opened:
        ids, outputs = v1.placeholder(tf.int32, [None]), {}
        for name, write in REPEATABLE.items():
            v = v1.Variable(TABLE, use_resource=False)
            if name != "assign":  # which may move the variable away from under a reader
                outputs[f"any_{name}"] = tf.gather(v, ids)
            with tf.control_dependencies([write(v)]):
                outputs[name] = tf.gather(v.read_value(), ids)
        model = runner(save_session(opened, tmp_path, ids, outputs))
        opened.run(outputs, {ids: IDS})
        assert_same(model(ids=IDS), opened.run(outputs, {ids: IDS}))


def after_a_read(v, ids):
    old = v.read_value() * 1
    with tf.control_dependencies([old]), tf.control_dependencies([v.scatter_update(ROWS).op]):
        return tf.identity(old)


def in_a_branch(v, ids):
    v1.disable_control_flow_v2()  # whose functions cannot take a reference variable
    try:
        return v1.cond(ids[0] > 0, lambda: v.assign(-TABLE) * 1, lambda: tf.constant(TABLE))
    finally:
        v1.enable_control_flow_v2()


@pytest.mark.parametrize("use_resource", [True, False])
@pytest.mark.parametrize(
    "serve",
    [
        after_a_read,
        lambda v, ids: v.assign_add(TABLE),
        lambda v, ids: v.assign(v + 1),
        lambda v, ids: v.assign(tf.gather(TABLE, ids)),
        in_a_branch,
    ],
    ids=["after_a_read", "counter", "own_value", "from_the_request", "in_a_branch"],
)
def test_state_is_refused(tmp_path, serve, use_resource):
    with session() as opened:
        ids = v1.placeholder(tf.int32, [4])
        y = tf.identity(serve(v1.Variable(TABLE, use_resource=use_resource), ids))
        save_session(opened, tmp_path, ids, {"y": y})
    with pytest.raises(ConversionError, match="keeps state between requests"):
        imported(tmp_path)
