"""`--verify_inputs` replays TFRecord and Parquet files."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

import mo_ext
from mo_ext.cli import main as cli

from ..serving.harness import example, lookup, predict_request, save_signatures, v1

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def write_records(messages):
    with tf.io.TFRecordWriter("records") as file:
        for message in messages:
            file.write(message.SerializeToString())
    return "records"


def write_ids(ids):
    pq.write_table(pa.table({"ids": pa.array(ids, pa.int32())}), "ids.parquet")
    return "ids.parquet"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    save_signatures(folder := tmp_path_factory.mktemp("model") / "1", lambda: lookup(0.5))
    return str(folder)


def test_it_prints_the_difference_and_both_latencies(model, capsys):
    assert cli.run([model, "--verify_inputs", write_ids([3] * 128 + [1, 16, 2])]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "130 values in 3 runs, largest difference 0 130 rows, 1 rejected by both" in printed
    assert re.search(r"a call takes [\d.]+ ms, and [\d.]+ ms in TensorFlow", printed)


def test_logged_requests_run_as_they_are(model):
    requests = [predict_request("m", name, ids=np.int64([1, 2])) for name in ("", "other", "")]
    logs = (prediction_log_pb2.PredictionLog(predict_log={"request": x}) for x in requests)
    outcome = mo_ext.convert(model, verify_inputs=write_records(logs)).verification
    assert (outcome.runs, outcome.values) == (2, 4) and min(outcome.seconds) > 0
    assert "2 requests, 1 for other signatures" in str(outcome)


def test_what_proves_nothing_fails(model):
    with pytest.raises(mo_ext.VerificationError, match=r"Nothing in .* compared\. Row 1 "):
        mo_ext.convert(model, verify_inputs=write_ids([16]))
    with pytest.raises(mo_ext.VerificationError, match=r"Row 2 .*IR answers, but TensorFlow rej"):
        mo_ext.convert(model, verify_inputs=write_ids([1, 16]), bad_indices="ignore")


def test_a_difference_is_placed():
    def build():
        ((inputs, outputs, method),) = lookup(1000.3, rows=300).values()
        return {"only": (inputs, {"y": outputs["y"] - 1000}, method)}

    save_signatures("model", build)
    data = write_ids([299] * 128 + [0])
    assert mo_ext.convert("model", verify_inputs=data, compress_to_fp16=True).verification
    with pytest.raises(mo_ext.VerificationError, match=r"Row 1 of ids.parquet on, the output 'y'"):
        mo_ext.convert("model", verify_inputs=write_ids([0]), compress_to_fp16=True)


def test_tensorflow_parses_the_records_itself():
    def build():
        records = v1.placeholder(tf.string, [None])
        x = tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([], tf.float32, 7.0)})["x"]
        return {"serving_default": ({"examples": records}, {"y": x * v1.Variable(2.0)}, "predict")}

    save_signatures("model", build)
    records = write_records([example(x=[1.0]), example(), example(x=[b"text"])])
    outcome = mo_ext.convert("model", verify_inputs=records).verification
    assert outcome.values == 2 and "2 rows, 1 rejected by both" in str(outcome)
