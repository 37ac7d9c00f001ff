"""A model that parses records takes them, or their features."""

import numpy as np
import pytest
import tensorflow as tf
from records import RECORDS, example
from support import spec

from mo_ext.cli.summary import summary
from mo_ext.errors import InferenceError
from mo_ext.testing import convert_function

io = tf.io
FEATURES = {
    "id": io.FixedLenFeature([], tf.int64),
    "size": io.FixedLenFeature([2], tf.float32, [0.5, 1.5]),
    "city": io.FixedLenFeature([], tf.string, b"\xff\0"),
    "steps": io.FixedLenSequenceFeature([], tf.float32, True),
    "tags": io.VarLenFeature(tf.int64),
    "words": io.VarLenFeature(tf.string),
    "clicks": io.RaggedFeature(tf.float32),
}
BATCH = [example(id=[1], size=[3.0, 4.0], tags=[7, 8]), example(id=[2], clicks=[0.5])]


def parse(records):
    return io.parse_example(records, FEATURES)


def parse_ids(records):
    return io.parse_example(records, {"id": FEATURES["id"]})["id"]


def size_times(records, factor):
    return (
        io.parse_example(records, {key: FEATURES[key] for key in ("id", "size")})["size"] * factor
    )


def names(inputs):
    return [x.name for x in inputs]


@pytest.fixture(scope="module")
def model():
    return convert_function(parse, records=RECORDS)


def test_both_forms_are_listed(model, tmp_path):
    assert names(model.runner.signature_inputs) == ["records:0"]
    assert names(model.runner.inputs) == names(model.layers.inputs)
    printed = summary(model.converted, model.converted.save(tmp_path / "model.xml"))
    assert printed.startswith("Takes     records:0  string[")
    assert "take the records, or their features" in printed


def test_features_that_are_left_out_are_those_of_records_without_them(model):
    expected = model.run_tensorflow(records=[example(id=[k]) for k in (4, 5, 6)])
    for want, have in zip(expected, model.runner(id=[4, 5, 6]).values(), strict=True):
        assert (have.dtype, have.shape, have.tolist()) == (want.dtype, want.shape, want.tolist())


@pytest.mark.parametrize(
    ("feeds", "problem"),
    [
        ({"size": [[1, 2]]}, "missing inputs: 'id'$"),
        ({"id": [1], "tags/values": [3]}, "missing inputs: 'tags/indices', 'tags/dense_shape'$"),
        ({"id": [1], "tag": [3]}, "no input 'tag'"),
        ({"id": [1], "records": BATCH}, "no input 'id'"),
        ({}, "missing inputs: 'records:0'"),
        (
            {"id": [1], "tags/indices": [[0, 0]], "tags/values": [3], "tags/dense_shape": [2, 1]},
            "'tags/dense_shape' has another batch size",
        ),
    ],
)
def test_what_cannot_be_left_out(model, feeds, problem):
    with pytest.raises(InferenceError, match=problem):
        model.runner(feeds)


def test_the_rows_of_sparse_features_are_checked_in_one_step(model):
    assert model.instruction_counts["Stack"] == 0
    assert model.instruction_counts["Check"] == 2  # and one for the ragged feature


@pytest.mark.parametrize("shape", ["tags/indices[3,2]", "steps[?,2]"])
def test_a_feature_that_cannot_be_empty_is_not_made_up(shape):
    with pytest.raises(InferenceError, match="takes shape"):
        convert_function(parse, {"input": shape}, records=RECORDS).runner(id=[1])


def test_a_made_up_batch_size_fills_no_memory():
    features = {key: FEATURES[key] for key in ("size", "tags")}
    model = convert_function(lambda records: io.parse_example(records, features), records=RECORDS)
    tags = {"tags/indices": np.zeros((0, 2)), "tags/values": [], "tags/dense_shape": [2**40, 1]}
    with pytest.raises(InferenceError, match="limit of memory"):
        model.runner(tags)


@pytest.mark.parametrize(
    "options", [{"batch": 2}, {"batch": "..2"}, {"input": "records[n:1..2],factor[n,1]"}]
)
def test_a_batch_size_holds_for_records(options):
    specs = {"records": RECORDS, "factor": spec(tf.float32, None, 1)}
    model = convert_function(size_times, options, **specs)
    assert names(model.runner.signature_inputs) == ["records:0", "factor:0"]
    assert sorted(names(model.runner.inputs)) == ["factor:0", "id", "size"]
    model.assert_matches_tensorflow(records=BATCH, factor=[[2], [3]])
    with pytest.raises(InferenceError, match="takes shape"):
        model.run(records=BATCH * 2, factor=[[2]] * 4)


def test_options_on_features_hold_for_records():
    options = {"input": "id{i32},steps[?,..1],city[3]->Rome", "mean_values": "size[1,2]"}
    model = convert_function(parse, options | {"layout": "size(nc->cn)"}, records=RECORDS)
    city, _, _, ids, size, *_ = model.run(records=[example(id=[1], city=[2]), *BATCH])
    assert (city.tolist(), ids.tolist()) == ([b"Rome"] * 3, [1, 1, 2])
    assert size.tolist() == [[-0.5, -0.5], [2, 2], [-0.5, -0.5]]
    with pytest.raises(InferenceError, match="'id' has a value that int32 cannot hold"):
        model.run(records=[example(id=[2**40])] * 3)
    with pytest.raises(InferenceError, match="'steps' takes shape"):
        model.run(records=[example(id=[1], steps=[1.0, 2.0])] * 3)


def test_a_new_layout_of_another_input():
    specs = {"records": RECORDS, "factor": spec(tf.float32, None, 1)}
    model = convert_function(size_times, {"layout": "factor(nc->cn)"}, **specs)
    (scaled,) = model.runner(records=BATCH, factor=[[2, 4]]).values()
    assert scaled.tolist() == [[6, 8], [2, 6]]


def test_records_of_no_stated_rank_are_a_batch():
    model = convert_function(parse_ids, records=tf.TensorSpec(None, tf.string))
    model.assert_matches_tensorflow(records=BATCH)


def test_a_record_of_no_stated_rank_is_a_scalar_if_that_is_asserted():
    model = convert_function(
        lambda record: io.parse_single_example(record, {"id": FEATURES["id"]}),
        record=tf.TensorSpec(None, tf.string),
    )
    model.assert_matches_tensorflow(record=BATCH[0])


def test_chained_parsers_behind_other_ops():
    def parse_twice(lists):
        outer = {"id": FEATURES["id"], "items": io.FixedLenFeature([2], tf.string)}
        with tf.control_dependencies([tf.debugging.assert_positive(tf.size(lists))]):
            first = io.parse_example(tf.reshape(lists, [-1]), outer)
        return first["id"], parse_ids(tf.reshape(first["items"], [-1]))

    model = convert_function(parse_twice, lists=spec(tf.string, None, 1))
    assert names(model.runner.signature_inputs) == ["lists:0"]
    assert not {"lists:0", "items"} & {*names(model.runner.inputs)}
    model.assert_matches_tensorflow(lists=[[example(id=[9], items=BATCH)]])
    model.assert_raises_like_tensorflow("assert_positive", lists=[])


def test_a_model_that_also_reads_the_records():
    model = convert_function(lambda records: (parse_ids(records), records[::-1]), records=RECORDS)
    assert "records:0" in names(model.runner.inputs)
    model.assert_matches_tensorflow(records=BATCH)
    assert model.runner(records=BATCH, id=[5, 6])["output_0"].tolist() == [5, 6]


def test_records_with_the_key_of_a_feature():
    model = convert_function(lambda id: parse_ids(id), id=RECORDS)
    assert model.runner(id=BATCH)["output_0"].tolist() == [1, 2]
    assert model.runner(id=[5, 6])["output_0"].tolist() == [5, 6]


@pytest.mark.parametrize(
    "second",
    [
        lambda records, size: size,
        lambda records, size: io.parse_example(records, {"size": FEATURES["steps"]}),
    ],
    ids=["another input", "another shape"],
)
def test_a_model_stays_whole_if_a_key_is_taken(second):
    model = convert_function(
        lambda records, size: (parse(records)["size"], second(records, size)),
        records=RECORDS,
        size=spec(tf.float32),
    )
    assert model.converted.needs_load
    model.assert_matches_tensorflow(records=BATCH, size=2)


def test_a_note_says_why_records_are_not_taken():
    def parse_twice(records):
        other = io.parse_example(records, {"size": io.FixedLenFeature([2], tf.float32, [0, 0])})
        return size_times(records, other["size"])

    def behind_an_unknown_op(records):
        return parse_ids(tf.ensure_shape(io.decode_compressed(records), [None]))

    for function, cause in (parse_twice, "different defaults"), (behind_an_unknown_op, "computed"):
        model = convert_function(function, records=RECORDS)
        assert model.runner.signature_inputs == model.runner.inputs
        assert cause in model.converted.imported.notes[-1]
        model.assert_matches_tensorflow(records=BATCH[:1])
