"""`--verify`: it passes right models on telling inputs, and nothing else."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext import front, ops
from mo_ext.cli import main as cli
from mo_ext.ir import Value
from mo_ext.plugins.registry import built_in
from mo_ext.testing import convert_function
from mo_ext.verification.comparison import mismatch
from mo_ext.verification.inputs import Generator

v1 = tf.compat.v1
TABLE = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
FLOATS = tf.TensorSpec([None, 3])
IDS = tf.TensorSpec([None], tf.int64)
INDICES = tf.TensorSpec([None, 2], tf.int64)
SHAPE = tf.TensorSpec([2], tf.int64)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def draws(model):
    """The boldest draws by input name, each of which TensorFlow accepts."""
    flow = model.converted.imported.flow
    generator = Generator(flow)
    names = [x.names[-1] for x in flow.parameters]
    drawn = [dict(zip(names, generator.draw(seed, 6))) for seed in range(5)]
    for feeds in drawn:
        model.run_tensorflow(**feeds)
    return drawn


@pytest.fixture
def wrong_tanh(monkeypatch):
    @front.extractor("Tanh")
    def tanh(x: Value) -> Value:
        return ops.Tanh(x) * 1.001

    monkeypatch.setitem(built_in().extractors, "Tanh", tanh)


def saved(function, **specs):
    Path("m.pb").write_bytes(convert_function(function, **specs).graph_def.SerializeToString())
    return "m.pb"


def test_weighted_sparse_triples_are_consistent():
    def lookup(a, b, c, d, e, f, g):
        ids, weights = tf.SparseTensor(a, b, c), tf.SparseTensor(d, e, f)
        return tf.nn.safe_embedding_lookup_sparse(TABLE, ids, weights) + g, tf.sparse.to_dense(
            weights
        )

    specs = {"a": INDICES, "b": IDS, "c": SHAPE, "d": INDICES, "e": tf.TensorSpec([None])}
    model = convert_function(lookup, **specs, f=SHAPE, g=FLOATS)
    drawn = draws(model)
    for feeds in drawn:
        coordinates = list(map(tuple, feeds["a"]))
        assert coordinates == sorted(set(coordinates)) and (feeds["a"] < feeds["c"]).all()
        assert len(set(feeds["a"][:, 0])) < feeds["c"][0] == len(feeds["g"])
        np.testing.assert_array_equal(feeds["a"], feeds["d"])
    assert set(np.concatenate([feeds["b"] for feeds in drawn])) == set(range(-1, 7))
    assert model.converted.verify().runs == 4


def test_padded_weights_match_their_ids():
    def linear(a, b):
        ids = v1.feature_column.categorical_column_with_identity("a", 9)
        column = v1.feature_column.weighted_categorical_column(ids, "b")
        return v1.feature_column.linear_model({"a": a, "b": b}, [column])

    model = convert_function(
        linear, a=tf.TensorSpec([None, 4], tf.int64), b=tf.TensorSpec([None, 4])
    )
    for feeds in draws(model):
        assert (feeds["a"] == -1).all(axis=1).any() and feeds["a"].max() > 1
        np.testing.assert_array_equal(feeds["a"] == -1, feeds["b"] == 0)


@pytest.mark.parametrize("partition", ["row_splits", "row_lengths"])
def test_ragged_rows_cover_their_values(partition):
    def pool(a, b):
        rows = getattr(tf.RaggedTensor, f"from_{partition}")(tf.gather(TABLE, a), b)
        return tf.reduce_sum(rows, axis=1)

    for feeds in draws(convert_function(pool, a=IDS, b=IDS)):
        lengths = np.diff(feeds["b"]) if partition == "row_splits" else feeds["b"]
        assert len(lengths) == 6 and lengths.min() == 0 and lengths.sum() == len(feeds["a"])


def test_ids_reach_every_shard():
    def lookup(a):
        return v1.nn.embedding_lookup([TABLE, TABLE * 2], a, partition_strategy="div")

    drawn = draws(convert_function(lookup, a=IDS))
    assert max(feeds["a"].max() for feeds in drawn) > len(TABLE)


def test_a_vocabulary_file_that_has_moved():
    Path("elsewhere").mkdir()
    Path("elsewhere/words.txt").write_text("red\ngreen\n")

    def lookup(a):
        words = tf.lookup.TextFileInitializer("elsewhere/words.txt", tf.string, -2, tf.int64, -1)
        return tf.gather(TABLE, tf.lookup.StaticHashTable(words, 2).lookup(a))

    model = convert_function(
        lookup, {"allow_path": "elsewhere"}, a=tf.TensorSpec([None], tf.string)
    )
    words = {word for feeds in draws(model) for word in feeds["a"]}
    assert words > {b"red", b"green"}
    Path("m.pb").write_bytes(model.graph_def.SerializeToString())
    Path("elsewhere").rename("moved")
    assert cli.run(["m.pb", "--verify"]) == 1
    assert cli.run(["m.pb", "--verify", "--allow_path", "moved"]) == 0


@pytest.mark.parametrize(
    "options",
    [
        ["--input", "inner[1,3]"],
        ["--input", "0:sum[1,3],x"],
        ["--input", "x{f16}"],
        ["--input", "x,gain->3", "--batch", "4"],
        ["--input", "x,1:inner[]->3"],
        ["--output", "inner"],
    ],
)
def test_cuts_and_frozen_values(options, capsys):
    def model(x, gain):
        inner = tf.multiply(x, gain, "inner")
        return tf.add(inner, tf.tanh(inner), "sum") * gain

    path = saved(model, x=tf.TensorSpec([1, 3]), gain=tf.TensorSpec([]))

    assert cli.run([path, "--verify", *options]) == 0
    assert "largest difference" in capsys.readouterr().out


def test_a_saved_model_that_parses_examples():
    root = tf.Module()
    root.table = tf.Variable(TABLE)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(examples):
        spec = {"ids": tf.io.VarLenFeature(tf.int64), "x": tf.io.FixedLenFeature([3], tf.float32)}
        features = tf.io.parse_example(examples, spec)
        pooled = tf.nn.safe_embedding_lookup_sparse(root.table, features["ids"])
        return {"y": pooled + features["x"], "count": tf.shape(examples)}

    tf.saved_model.save(root, "saved", serve)
    outcome = mo_ext.convert("saved", verify=True).verification
    assert outcome.runs == 4 and "serialized records" in outcome.awkward_values


@pytest.mark.parametrize("batch", [[None], []])
def test_generated_records_show_a_fault_in_parsing(batch, monkeypatch):
    def parse(records):
        context = {"n": tf.io.FixedLenFeature([], tf.int64, 3), "w": tf.io.VarLenFeature(tf.string)}
        lists = {
            "a": tf.io.FixedLenSequenceFeature([2], tf.float32),
            "b": tf.io.VarLenFeature(tf.int64),
            "c": tf.io.RaggedFeature(tf.float32),
        }
        one, many = tf.io.parse_single_sequence_example, tf.io.parse_sequence_example
        first, second, *_ = (many if batch else one)(records, context, lists)
        sums = [
            tf.reduce_sum(x) for x in (second["a"], second["b"].values, second["c"].flat_values)
        ]
        return first["n"] + 1, tf.size(first["w"].values), *sums

    specs = {"records": tf.TensorSpec(batch, tf.string)}
    assert (
        "serialized records" in convert_function(parse, **specs).converted.verify().awkward_values
    )
    parse_examples = ops.parse_examples

    def doubled(*arguments):
        return [
            [parts[0] * 2] if len(parts) == 1 else parts for parts in parse_examples(*arguments)
        ]

    monkeypatch.setattr(ops, "parse_examples", doubled)
    with pytest.raises(mo_ext.VerificationError, match="the cause lies in parsing"):
        convert_function(parse, **specs).converted.verify()


def test_a_mismatch_is_traced_and_keeps_the_old_files(wrong_tanh, capsys):
    path = saved(lambda x: tf.nn.relu(tf.tanh(tf.exp(x) - 1, "bent") + 1) * 2, x=FLOATS)
    Path("m.xml").write_text("old")
    assert cli.run([path, "--verify"]) == 1
    assert "first tensor that goes wrong is 'bent:0' (Tanh)" in capsys.readouterr().err
    assert sorted(map(str, Path().iterdir())) == ["m.pb", "m.xml"]
    assert Path("m.xml").read_text() == "old"


def test_a_mismatch_is_traced_into_functions(wrong_tanh):
    weights = tf.Variable(TABLE.T)
    function = tf.function(lambda x: tf.tanh(x @ weights, "bent") * 2, input_signature=[FLOATS])
    with pytest.raises(mo_ext.VerificationError, match=r"first tensor .*/bent:0' \(Tanh\)"):
        mo_ext.convert(function, verify=True)


def test_given_inputs(capsys):
    def model(ids, words):
        return tf.gather(TABLE, ids), tf.strings.to_hash_bucket_fast(words, 9)

    path = saved(model, ids=IDS, words=tf.TensorSpec([None], tf.string))
    np.savez("good.npz", ids=[6, 0], words=["é"])
    assert cli.run([path, "--verify_inputs", "good.npz"]) == 0
    assert "7 values in 1 run," in capsys.readouterr().out
    np.savez("bad.npz", ids=[7], words=["a"])
    np.savez("short.npz", ids=[1])
    np.savez("empty.npz", ids=[], words=["a"])
    np.savez("pickled.npz", ids=[1], words=np.array(["a"], object))
    for name, message in {
        "bad.npz": "TensorFlow rejects",
        "short.npz": "missing inputs",
        "empty.npz": "Nothing was compared",
        "pickled.npz": "strings as str or bytes",
        "m.pb": "numpy.savez",
        "absent.npz": "No such file",
    }.items():
        assert cli.run([path, "--verify_inputs", name]) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tf.sqrt(-1 - x * x), "Nothing was compared"),
        (lambda x: tf.gather(TABLE, tf.cast(x * x, tf.int32) + 7), "No generated inputs"),
        (lambda x: x + tf.random.uniform([3]), "cannot compare random ops"),
    ],
)
def test_it_never_passes_on_nothing(function, message):
    with pytest.raises(mo_ext.VerificationError, match=message):
        convert_function(function, x=FLOATS).converted.verify()


def test_random_outputs_are_named_and_left_out():
    model = convert_function(lambda x: (x + 1, x + tf.random.normal([3])), x=FLOATS)
    assert "cannot compare output_1:0" in str(model.converted.verify())


@pytest.mark.parametrize(
    ("got", "want", "differs"),
    [
        ([1.00001, np.nan, np.inf], [1, np.nan, np.inf], False),
        ([1e-5], [2e-5], True),
        ([np.nan], [1.0], True),
        ([1.0], [np.nan], True),
        ([-np.inf], [np.inf], True),
        ([2**60 + 1], [2**60], True),
        ([1], [1.0], True),
        ([[1.0]], [1.0], True),
        ([[1.7e9, 0.501]], [[1.7e9, 0.5]], True),
        ([0.0, 0.0, 128.0, 1e8], [5.0, 50.0, 100.0, 1e8], True),
        ([[1e-6, 1.0, 2.0, -3.0, 4.0]], [[2e-6, 1.0, 2.0, -3.0, 4.0]], False),
    ],
)
def test_what_counts_as_a_mismatch(got, want, differs):
    assert bool(mismatch(np.array(got), np.array(want))) == differs
