"""Compressed weights: what is compressed, how far answers move, and the memory it takes."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from support import EXAMPLE

from mo_ext import ops
from mo_ext.cli import main as cli
from mo_ext.testing import convert_function

F16, INT8 = {"compress_to_fp16": True}, {"compress_tables": "int8"}
RNG = np.random.default_rng(0)
TABLE = RNG.standard_normal((300, 16), np.float32)
IDS = tf.TensorSpec([None, 3], tf.int64)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def stored_types(model):
    return sorted(x.dtype.name for x in ops.compressed_weights(model.converted.flow))


def bag(table, ids):
    return tf.nn.safe_embedding_lookup_sparse(table, tf.sparse.from_dense(ids))


@pytest.mark.parametrize(
    ("options", "types", "tolerance"),
    [
        (F16, ["float16"] * 4, 2e-3),
        (INT8, ["int8"] * 2, 2e-2),
        (F16 | INT8, ["float16", "float16", "int8", "int8"], 2e-2),
    ],
)
def test_tables_and_layers(options, types, tolerance):
    table = TABLE * (np.arange(300) != 7)[:, None].astype(np.float32)

    def model(ids):
        pooled = bag(tf.constant(table), ids) @ TABLE.T
        return pooled, tf.gather(TABLE[:, :9].copy(), ids), tf.gather(TABLE[:, 0].copy(), ids)

    converted = convert_function(model, options, ids=IDS)
    assert stored_types(converted) == types
    for ids in [[1, 299, 0], [0, 0, 0], [7, 7, 7]], [[5, 0, 0]], []:
        converted.assert_matches_tensorflow(tolerance, ids=ids)
    converted.assert_raises_like_tensorflow("embedding_lookup_sparse", ids=[[300, 0, 0]])


def test_each_row_has_its_own_scale():
    table = TABLE * np.logspace(-30, 30, 300, dtype=np.float32)[:, None]
    model = convert_function(lambda ids: tf.gather(table, ids), INT8, ids=IDS)
    (rows,) = model.run(ids=np.arange(300).reshape(-1, 3))
    error = np.abs(rows.reshape(table.shape) - table).max(1) / np.abs(table).max(1)
    assert 0 < error.max() < 0.51 / 127


@pytest.mark.parametrize(
    ("options", "table"),
    [
        (F16, np.vstack([TABLE[1:], TABLE[:1] * 1e5])),
        (F16, TABLE * 1e-6),
        (INT8, np.vstack([TABLE[1:], TABLE[:1] * np.inf])),
    ],
    ids=["large", "tiny", "infinite"],
)
def test_a_weight_that_does_not_fit_stays(options, table):
    model = convert_function(lambda ids: tf.gather(table, ids), options, ids=IDS)
    np.testing.assert_array_equal(model.run(ids=[[0, 1, 299]])[0][0], table[[0, 1, 299]])


def test_constants_that_decide_stay():
    def decide(ids, x):
        return (
            tf.raw_ops.Bucketize(input=x, boundaries=np.linspace(-2, 2, 400).tolist()),
            tf.cast(tf.gather(TABLE * 3000, ids), tf.int32),
            tf.gather(TABLE + 1, ids) > 0.5,
            tf.floor(x @ TABLE.T),
            x[:, :1] + TABLE.ravel(),
        )

    model = convert_function(decide, F16 | INT8, ids=IDS, x=tf.TensorSpec([None, 16]))
    assert stored_types(model) == []
    model.assert_matches_tensorflow(ids=[[1, 2, 3]], x=TABLE[:2])


def test_a_classifier_is_compressed():
    model = convert_function(
        lambda ids: tf.argmax(bag(tf.constant(TABLE), ids) @ TABLE.T, 1), F16, ids=IDS
    )
    assert stored_types(model) == ["float16"] * 2
    model.assert_matches_tensorflow(ids=[[1, 0, 0], [9, 9, 0]])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--compress_to_fp16"], "as float16"),
        (["--compress_tables", "int8", "--pack_inputs"], "as int8"),
        (["--compress_to_fp16=False"], None),
    ],
)
def test_the_command_verifies_and_reports(flags, said, tmp_path, capsys):
    assert cli.run([*flags, EXAMPLE, "-o", str(tmp_path), "--verify"]) == 0
    printed = capsys.readouterr().out
    assert "largest difference" in printed
    assert said in printed if said else "Weights" not in printed


TABLE_MB = 128


@pytest.fixture(scope="module")
def large_model(tmp_path_factory):
    class Lookup(tf.Module):
        table = tf.Variable(tf.random.uniform([TABLE_MB << 13, 32]))

        @tf.function(input_signature=[IDS])
        def __call__(self, ids):
            return bag(self.table, ids)

    folder = tmp_path_factory.mktemp("large")
    module = Lookup()
    module.kept = module.table
    tf.saved_model.save(module, folder, module.__call__)
    return folder


def megabytes_after(code, *arguments):
    """What a fresh process says of its memory, as `mark()` finds it each time."""
    mark = "mark = lambda key: print(open('/proc/self/status').read().split(key)[1].split()[1])\n"
    command = [sys.executable, "-c", f"import sys, mo_ext\n{mark}{code}", *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [int(word) >> 10 for word in printed.split()]


@on_linux
@pytest.mark.parametrize(("options", "share"), [({}, 1), (F16, 0.5), (INT8, 0.29)])
def test_a_table_is_never_held_whole(large_model, tmp_path, options, share):
    xml = tmp_path / "model.xml"
    before, peak = megabytes_after(
        "convert = mo_ext.convert; mark('VmHWM')\n"
        f"convert(sys.argv[1], **{options}).save(sys.argv[2]); mark('VmHWM')",
        *(large_model, xml),
    )
    assert peak - before < TABLE_MB / 2
    assert xml.with_suffix(".bin").stat().st_size >> 20 <= TABLE_MB * share
    before, loaded = megabytes_after(
        "mo_ext.Runner; import openvino; mark('RssAnon')\n"
        "model = mo_ext.load(sys.argv[1], mapped=True, join_inputs=False)\n"
        "model(ids=[[1, 2, 3]]); mark('RssAnon')",
        xml,
    )
    assert loaded - before < TABLE_MB / 3


@pytest.mark.parametrize("options", [F16, INT8])
def test_a_static_ir_stays_static(options):
    static = options | {"static_shape": True, "input": "ids[1..4,3]"}
    model = convert_function(lambda ids: bag(tf.constant(TABLE), ids), static, ids=IDS)
    assert stored_types(model) and model.converted.flow.is_static
    model.assert_matches_tensorflow(2e-2, ids=[[1, 299, 0], [0, 0, 0]])
