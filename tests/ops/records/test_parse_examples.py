"""Parsing of `Example`s and `SequenceExample`s, in each of TensorFlow's ops."""

import random

import numpy as np
import pytest
import tensorflow as tf
from fuzz import records as fuzzer
from records import RECORDS, example, sequence
from support import spec

from mo_ext.errors import InferenceError
from mo_ext.testing import convert_function

io = tf.io
FEATURES = {
    "age": io.FixedLenFeature([2], tf.float32),
    "city": io.FixedLenFeature([], tf.string, b"nowhere"),
    "pairs": io.FixedLenSequenceFeature([2], tf.int64, True, -1),
    "tags": io.VarLenFeature(tf.string),
    "clicks": io.RaggedFeature(tf.int64),
}
FULL = example(
    age=[1.0, 2.5], city=[b"Oslo"], pairs=[1, -2, 2**62, 4], tags=[b"a", b""], clicks=[7], other=[1]
)
LEAST = example(age=[0.0, 3.0])


@pytest.fixture(scope="module")
def model():
    return convert_function(lambda records: io.parse_example(records, FEATURES), records=RECORDS)


@pytest.mark.parametrize(
    "records",
    [
        [FULL, LEAST, FULL],
        [],
        [FULL + LEAST],
        [FULL + example(city=[], tags=[])],
        [example(age=[b"wrong type"]) + LEAST],
        [b"\x3a\x01x" + LEAST],
        [FULL, LEAST, LEAST] * 400,
    ],
    ids=["mixed", "none", "joined", "no kind", "replaced", "unknown field", "many"],
)
def test_every_kind_of_feature(model, records):
    model.assert_matches_tensorflow(records=records)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (FULL[:-1], "record 70 is not a valid Example"),
        (b"", "record 70 lacks the feature 'age', which has no default"),
        (example(age=[1, 2]), "'age' of record 70 is not a list of floats"),
        (example(age=[1.0]), "'age' of record 70 has 1 values, but takes 2"),
        (LEAST + example(pairs=[1, 2, 3]), "has 3 values, but takes a multiple of 2"),
        (LEAST + example(clicks=[300]).replace(b"\xac\x02", b"\xac\x82"), "'clicks' .* malformed"),
    ],
    ids=["cut short", "missing", "type", "size", "steps", "number"],
)
def test_an_error_names_the_row_and_the_feature(model, bad, problem):
    records = [LEAST] * 70 + [bad] + [FULL] * 300
    model.assert_raises_like_tensorflow("ParseExampleV2", records=records)
    with pytest.raises(InferenceError, match=problem):
        model.run(records=records)
    model.assert_matches_tensorflow(records=[FULL])


def test_a_default_given_with_the_request():
    def parse(records, default):
        parsed = tf.raw_ops.ParseExample(
            serialized=records, names=[], sparse_keys=["tags"], sparse_types=[tf.string],
            dense_keys=["pair"], dense_defaults=[default], dense_shapes=[[2]],
        )  # fmt: skip
        return list(parsed)

    model = convert_function(parse, records=RECORDS, default=spec(tf.int64, None))
    records = [FULL, example(pair=[3, 4])]
    model.assert_matches_tensorflow(records=records, default=[8, 9])
    model.assert_matches_tensorflow(records=records[1:], default=[])
    model.assert_raises_like_tensorflow("lacks the feature 'pair'", records=records, default=[])
    model.assert_raises_like_tensorflow("default of the feature", records=records, default=[1])


def test_one_record():
    def parse(record):
        old = tf.raw_ops.ParseSingleExample(
            serialized=record, num_sparse=1, sparse_keys=["other"], sparse_types=[tf.int64],
            dense_keys=["size"], dense_defaults=[[0.5]], dense_shapes=[[1]],
        )  # fmt: skip
        return io.parse_single_example(record, FEATURES), list(old)

    model = convert_function(parse, record=spec(tf.string))
    for record in FULL, LEAST, FULL + example(tags=[]):
        model.assert_matches_tensorflow(record=record)


def test_parsing_in_a_loop_needs_load():
    def parse(records):
        def total(record):
            features = io.parse_single_example(record, FEATURES)
            return tf.reduce_sum(features["pairs"]) + tf.reduce_sum(features["clicks"])

        return tf.map_fn(total, records, fn_output_signature=tf.int64)

    model = convert_function(parse, records=RECORDS)
    assert "ParseExampleV2" in model.converted.needs_load.node
    model.assert_matches_tensorflow(records=[FULL, LEAST, FULL])
    model.assert_raises_like_tensorflow("lacks the feature 'age'", records=[FULL, b""])


CONTEXT = {"user": io.FixedLenFeature([], tf.int64, 0), "words": io.VarLenFeature(tf.string)}
LISTS = {
    "times": io.FixedLenSequenceFeature([2], tf.float32),
    "names": io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "items": io.VarLenFeature(tf.int64),
    "views": io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
}
SESSION = sequence(
    {"user": [5], "words": [b"x"]},
    times=[[1.0, 2.0], [3.0, 4.0]],
    names=[[b"n"]],
    items=[[1, 2], [], [3]],
    views=[[], [4, 5]],
)
NEW_SESSION = sequence({}, times=[])


def test_sequences():
    model = convert_function(
        lambda records: io.parse_sequence_example(records, CONTEXT, LISTS), records=RECORDS
    )
    assert "views/step_splits" in [x.name for x in model.layers.inputs]
    for records in [SESSION, NEW_SESSION, SESSION] * 30, [NEW_SESSION], []:
        model.assert_matches_tensorflow(records=records)
    model.assert_raises_like_tensorflow("1 lacks the feature 'times'", records=[SESSION, b""])
    short = sequence({}, times=[[1.0, 2.0], [3.0]])
    model.assert_raises_like_tensorflow("has 1 values, but takes 2 in each step", records=[short])


def test_the_other_ops_for_sequences():
    def parse(record):
        common = {
            "context_sparse_keys": ["words"], "context_sparse_types": [tf.string],
            "context_dense_keys": ["user"], "context_dense_defaults": [np.int64(0)],
            "context_dense_shapes": [[]], "feature_list_sparse_keys": ["items"],
            "feature_list_sparse_types": [tf.int64], "feature_list_dense_keys": ["names"],
            "feature_list_dense_types": [tf.string], "feature_list_dense_shapes": [[]],
            "feature_list_dense_missing_assumed_empty": ["names"],
        }  # fmt: skip
        kinds = "context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense"
        counts = {f"N{kind}": 1 for kind in kinds}
        batch = tf.stack([record, record])
        return (
            io.parse_single_sequence_example(record, CONTEXT, LISTS),
            [*tf.raw_ops.ParseSingleSequenceExample(serialized=record, debug_name="", **common)],
            [*tf.raw_ops.ParseSequenceExample(serialized=batch, debug_name=[], **common, **counts)],
        )

    model = convert_function(parse, record=spec(tf.string))
    for record in SESSION, NEW_SESSION:
        model.assert_matches_tensorflow(record=record)


def test_odd_and_damaged_records_fare_as_in_tensorflow():
    requests = [fuzzer.draw(random.Random(seed)) for seed in range(400)]
    outcomes = {(request[0], fuzzer.check(request)) for request in requests}
    assert len(outcomes) == 2 * len(fuzzer.GRAMMARS)
