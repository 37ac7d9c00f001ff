"""What users give to a static IR and get from it: lengths, capacities, guards and refusals."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from static_models import convert_static

import mo_ext
from mo_ext.errors import ConversionError, InferenceError, UsageError
from mo_ext.testing import convert_function

TABLE = np.random.default_rng(0).standard_normal((10, 4)).astype(np.float32)
IDS = tf.TensorSpec([None], tf.int64)
SPARSE = {
    "indices": tf.TensorSpec([None, 2], tf.int64),
    "values": IDS,
    "shape": tf.TensorSpec([2], tf.int64),
    "price": tf.TensorSpec([None, 1]),
}
CAPACITIES = "indices[nnz:..12,2],values[nnz],shape->[..4,..5],price[..4,1]"


def recommend(indices, values, shape, price):
    tags = tf.nn.safe_embedding_lookup_sparse(TABLE, tf.SparseTensor(indices, values, shape))
    features = tf.concat([tags, price], 1)
    return features - tf.reduce_mean(features, 0)  # the rows of a batch interact


def request(rows):
    indices = [(row, k) for row, ids in enumerate(rows) for k in range(len(ids))]
    return {
        "indices": indices,
        "values": [id_ for ids in rows for id_ in ids],
        "shape": [len(rows), max(map(len, rows))],
        "price": np.arange(len(rows))[:, None],
    }


@pytest.fixture(scope="module")
def recommender():
    return convert_static(recommend, CAPACITIES, **SPARSE)


@pytest.mark.parametrize(
    "rows", [[[1, 2, 3]] * 4, [[4], [], [9, -1, 9]], [[]], [[0, 1, 2, 3, 4]]], ids=str
)
def test_one_ir_serves_every_request_within_its_capacities(recommender, rows):
    recommender.assert_matches_tensorflow(**request(rows))


def test_requests_past_a_capacity_are_rejected(recommender):
    with pytest.raises(InferenceError, match=r"takes shape \[nnz:0..12, 2\], not \[15, 2\]"):
        recommender.run(**request([[1] * 5] * 3))
    with pytest.raises(
        InferenceError, match=r"shape: a value lies outside the declared 0..4, 0..5"
    ):
        recommender.run(**request([[1] * 6]))


def test_a_row_in_the_padding_of_the_batch_raises(recommender):
    recommender.assert_raises_like_tensorflow(
        "SparseFillEmptyRows", **request([[1], [2]]) | {"indices": [[0, 0], [2, 0]]}
    )
    recommender.assert_raises_like_tensorflow("concat", **request([[1], [2]]) | {"price": [[1]]})
    recommender.assert_matches_tensorflow(**request([[1], [2]]))


def test_verification_draws_requests_within_the_capacities(recommender):
    assert recommender.converted.verify().runs > 1


def test_a_batch_may_be_a_capacity():
    specs = {"a": tf.TensorSpec([None, 2]), "b": tf.TensorSpec([None, 2])}
    model = convert_static(lambda a, b: tf.nn.softmax(a + b, 0), None, {"batch": "..4"}, **specs)

    model.assert_matches_tensorflow(a=np.eye(2), b=np.ones((2, 2)))
    assert [x.names[0] for x in model.converted.flow.parameters] == ["a:0", "b:0", "a:0/length"]


def test_a_batch_capacity_bounds_the_rows_of_sparse_inputs():
    model = convert_static(
        recommend, "indices[n:..12,2],values[n],shape,price", {"batch": "..4"}, **SPARSE
    )

    model.assert_matches_tensorflow(**request([[4], [], [9, 9]]))
    with pytest.raises(InferenceError, match=r"must have 0\.\.4 rows"):
        model.run(**request([[1]]) | {"shape": [5, 1]})


def test_the_bare_ir_takes_and_gives_lengths():
    model = convert_static(lambda ids: tf.unique(ids).y, "ids[..4]", ids=IDS)
    compiled = ov.compile_model(model.converted.to_openvino(), "CPU")

    results = compiled({"ids": np.array([7, 5, 7, 9]), "ids:0/length": np.array(3, np.int32)})

    assert results["output_0:0"].tolist() == [7, 5, 0, 0]
    assert results["output_0:0/length"] == 2
    assert model.runner.output_names == ("output_0:0",)


def test_a_guard_names_only_its_node_and_leaves_the_model_sound():
    def lookups(a, b):
        return tf.gather(TABLE, a, name="first") + tf.gather(TABLE, b, name="second")

    model = convert_static(lookups, "a[2],b[2]", a=IDS, b=IDS)

    for k in range(50):
        with pytest.raises(InferenceError, match=r"^second: an id is out of range$"):
            model.run(a=[1, 2], b=[3, 10 + k])
        model.assert_matches_tensorflow(a=[k % 10, 2], b=[3, 9])


def test_ignored_indices_read_zeros_and_never_the_padding():
    specs = {"x": tf.TensorSpec([None]), "ids": IDS}
    model = convert_static(
        lambda x, ids: tf.gather(x + 1, ids), "x[..4],ids[3]", {"bad_indices": "ignore"}, **specs
    )

    assert model.run(x=[5, 6], ids=[1, 2, -1])[0].tolist() == [7, 0, 0]


def test_bounds_on_values_bound_the_sizes_that_they_set():
    def pool(ids):
        return tf.math.segment_sum(tf.gather(TABLE, ids), ids)

    with pytest.raises(ConversionError, match=r"tensor '.*' has no bound.*values of 'ids'"):
        convert_static(pool, "ids[3]", ids=IDS)
    model = convert_static(pool, "ids[..3]->..5", ids=IDS)

    model.assert_matches_tensorflow(ids=[1, 1, 4])
    model.assert_matches_tensorflow(ids=[])
    with pytest.raises(InferenceError, match=r"outside the declared 0..5"):
        model.run(ids=[6])


@pytest.mark.parametrize(
    ("function", "inputs", "message"),
    [
        (tf.abs, None, r"needs a size for axis 0 of the input 'x:0'.\n.*'x\[..64\]'"),
        (lambda x: tf.unique(x).y[None], "x[3]", "'output_0:0' cannot be static: its axis 1"),
        (lambda x: tf.range(x[0]), "x[2]->[1..,2]", "Cannot bound the values of 'x:0'"),
        (
            lambda x: tf.nn.max_pool1d(tf.cast(x, tf.float32)[None, :, None], 2, 1, "SAME"),
            "x[..9]",
            "MaxPool cannot skip the padding",
        ),
    ],
)
def test_refusals_name_their_cause(function, inputs, message):
    with pytest.raises(ConversionError, match=message):
        convert_static(lambda x: function(x), inputs, x=IDS)


def test_a_loop_of_no_steps_is_static():
    def running_sums(x):
        return tf.scan(tf.add, x, tf.zeros([2]))

    model = convert_static(running_sums, "x[..3,2]", x=tf.TensorSpec([None, 2]))
    empty = convert_static(running_sums, "x[0,2]", x=tf.TensorSpec([None, 2]))

    assert model.run(x=[])[0].shape == empty.run(x=[])[0].shape == (0, 2)


def test_string_inputs_are_refused():
    with pytest.raises(ConversionError, match="reads a string input"):
        convert_static(lambda x: tf.strings.length(x), x=tf.TensorSpec([2], tf.string))


def test_bounds_on_values_need_the_flag():
    with pytest.raises(UsageError, match="need --static_shape"):
        convert_function(lambda ids: tf.abs(ids), {"input": "ids->..5"}, ids=IDS)


def test_a_saved_ir_keeps_its_capacities(recommender, tmp_path):
    runner = mo_ext.load(recommender.converted.save(tmp_path / "model.xml"))

    (features,) = runner(request([[1], [2, 3]])).values()

    assert features.shape == (2, 5)
    assert [x.name for x in runner.inputs] == ["indices:0", "values:0", "shape:0", "price:0"]
