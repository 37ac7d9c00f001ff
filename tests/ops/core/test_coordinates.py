"""GatherNd, the scatters and OneHot."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 7
PAIRS = np.array([[1, 2], [0, 0], [1, 2], [0, 1]])
UPDATES = np.arange(16, dtype=np.float32).reshape(4, 4) * [1, -1, 2, -3]
UPDATERS = [
    raw.TensorScatterUpdate,
    raw.TensorScatterAdd,
    raw.TensorScatterSub,
    raw.TensorScatterMin,
    raw.TensorScatterMax,
]


def as_type(array, dtype):
    if dtype is bytes:
        return array.astype(int).astype(bytes).astype(object)
    return array > 2 if dtype is bool else array.astype(dtype)


def all_updates(tensor, indices, updates, policy=""):
    given = {"indices": indices, "updates": updates, "bad_indices_policy": policy}
    return [
        *(update(tensor=tensor, **given) for update in UPDATERS),
        raw.ScatterNdNonAliasingAdd(input=tensor, **given),
        raw.ScatterNd(shape=tf.shape(tensor, indices.dtype), **given),
    ]


def dynamic_model(function, options=None, dtype=tf.float32):
    return convert_function(
        function,
        options,
        tensor=tf.TensorSpec([None, None, None], dtype),
        indices=tf.TensorSpec([None, 2], tf.int64),
        updates=tf.TensorSpec([None, None], dtype),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool, bytes])
def test_gather_nd_at_every_depth(dtype):
    def gathers(params, flat):
        indices = tf.reshape(flat, [-1, 2, 3])
        nested = [tf.gather_nd(params, indices[..., :depth]) for depth in range(4)]
        return [*nested, tf.gather_nd(params, tf.cast(indices[0, 0], tf.int16))]

    assert_converts(gathers, params=as_type(CUBE, dtype), flat=[1, 2, 3, 0, 0, 0, 0, 2, 1, 1, 1, 1])


def test_gather_nd_of_unknown_depth_is_refused():
    with pytest.raises(ConversionError, match="--input"):
        convert_function(
            lambda indices: tf.gather_nd(CUBE, indices),
            indices=tf.TensorSpec([None, None], tf.int32),
        )


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_scatters_with_repeats(dtype):
    feeds = {"tensor": CUBE.astype(dtype), "updates": UPDATES.astype(dtype)}
    assert_converts(all_updates, indices=PAIRS, **feeds)


def test_scatters_of_single_elements_at_nested_indices():
    indices = np.array([[[1, 2, 3], [0, 0, 0]], [[1, 2, 3], [0, 1, 2]]], np.int32)
    assert_converts(all_updates, tensor=CUBE, indices=indices, updates=CUBE[:, :2, 1])


def test_integer_scatters_are_exact_beyond_the_precision_of_floats():
    large = {"tensor": CUBE.astype(np.int32) + 2**28, "updates": UPDATES.astype(np.int32) + 2**28}
    assert_converts(all_updates, indices=PAIRS, **large)


@pytest.mark.parametrize("dtype", [bool, bytes])
def test_scatters_of_other_types(dtype):
    def scatters(tensor, indices, updates):
        distinct = slice(0 if dtype is bool else 1, None)
        return (
            tf.tensor_scatter_nd_update(tensor, indices, updates),
            tf.tensor_scatter_nd_update(tensor[..., 0], indices, updates[:, 2]),
            tf.scatter_nd(indices[distinct], updates[distinct], tf.shape(tensor, tf.int64)),
        )

    feeds = {"tensor": as_type(CUBE, dtype), "updates": as_type(UPDATES, dtype)}
    assert_converts(scatters, indices=PAIRS, **feeds)


def test_strings_at_a_repeated_index_are_joined():
    model = convert_function(
        lambda indices: tf.scatter_nd(indices, ["a", "b"], [3]),
        indices=tf.TensorSpec([2, 1], tf.int32),
    )
    model.assert_only_load_matches("repeated index", indices=[[1], [1]])


def test_the_last_of_many_repeated_updates_wins():
    model = dynamic_model(tf.tensor_scatter_nd_update)
    updates = np.arange(80_000).reshape(-1, 4)
    (result,) = model.run(tensor=CUBE, indices=np.tile([1, 1], (len(updates), 1)), updates=updates)
    assert result[1, 1].tolist() == updates[-1].tolist()


BAD = [[0, 3], [1, 1], [-1, 0], [2, -(2**31)]]


def read_and_update(policy):
    def function(tensor, indices, updates):
        read = raw.GatherNd(params=tensor, indices=indices, bad_indices_policy=policy)
        return [read, *all_updates(tensor, indices, updates, policy)]

    return function


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32])
def test_bad_indices_raise_or_are_ignored(dtype):
    strict = dynamic_model(read_and_update("ERROR"), None, dtype)
    lenient = dynamic_model(read_and_update("IGNORE"), None, dtype)
    by_option = dynamic_model(read_and_update(""), {"bad_indices": "ignore"}, dtype)
    feeds = {"tensor": CUBE, "indices": BAD, "updates": UPDATES}

    strict.assert_raises_like_tensorflow("out of range", **feeds)
    for model in (strict, lenient):
        problem = "out of range" if model is strict else "empty tensor"
        model.assert_raises_like_tensorflow(
            problem, tensor=CUBE[:0], indices=PAIRS, updates=UPDATES
        )
        model.assert_raises_like_tensorflow(
            "TensorScatter", tensor=CUBE, indices=PAIRS, updates=UPDATES[:3]
        )
        model.assert_matches_tensorflow(tensor=CUBE, indices=PAIRS[:0], updates=UPDATES[:0])
        model.assert_matches_tensorflow(tensor=CUBE, indices=PAIRS, updates=UPDATES)
    lenient.assert_matches_tensorflow(**feeds)
    for got, expected in zip(by_option.run(**feeds), lenient.run(**feeds), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_an_index_beyond_32_bits_is_out_of_range():
    model = dynamic_model(read_and_update(""))
    model.assert_raises_like_tensorflow(
        "out of range", tensor=CUBE, indices=PAIRS + 2**32, updates=UPDATES
    )


@pytest.mark.parametrize(("on", "off"), [(2.5, -1.0), (7, 1), (True, False), ("yes", "")])
def test_one_hot_on_every_axis(on, off):
    def encode(indices, depth):
        return [tf.one_hot(indices, depth, on, off, axis) for axis in (0, 1, -1)]

    assert_converts(encode, indices=np.array([[0, 3, -1], [4, 2, 9]]), depth=4)


def test_one_hot_of_bytes_scalars_and_odd_depths():
    model = convert_function(
        lambda index, depth: tf.one_hot(index, depth),
        index=tf.TensorSpec([], tf.uint8),
        depth=tf.TensorSpec([], tf.int32),
    )
    model.assert_matches_tensorflow(index=200, depth=300)
    model.assert_raises_like_tensorflow("one_hot", index=1, depth=-2)
    model.assert_matches_tensorflow(index=0, depth=0)
