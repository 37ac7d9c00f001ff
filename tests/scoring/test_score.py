"""`mo-score` gives TensorFlow's answers, row by row and in order."""

import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.errors import DataError, UsageError
from mo_ext.scoring.command import score

from ..serving.harness import example, save_signatures, v1

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TABLE = np.float32([1, 10, 100])
ROWS = {
    "key": ["a", "b", "c", "d", "e"],
    "age": [1.0, 2.0, 3.0, 4.0, 5.0],
    "pair": [[0, 1], [1, 1], [2, 0], [0, 0], [2, 2]],
    "ragged": [[0], [], [1, 2, 2], None, [1]],
    "sparse": [[], [2, 2], None, [0], []],
    "word": ["x", "é", "", "x", "y"],
}
TOTALS = [13, 222, 314, 7, 215]


def total(age, pair, ragged, sparse):
    from_sparse = tf.math.unsorted_segment_sum(
        tf.gather(TABLE, sparse.values), sparse.indices[:, 0], sparse.dense_shape[0]
    )
    lists = sum(tf.reduce_sum(tf.gather(TABLE, ids), 1) for ids in (pair, ragged))
    return age + (lists + from_sparse)[:, None]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    specs = [
        tf.TensorSpec([None, 1], tf.float32),
        tf.TensorSpec([None, 2], tf.int64),
        tf.RaggedTensorSpec([None, None], tf.int64),
        tf.SparseTensorSpec([None, None], tf.int64),
        tf.TensorSpec([None], tf.string),
    ]

    @tf.function(input_signature=specs, autograph=False)
    def function(age, pair, ragged, sparse, word):
        others = {"doubled": pair * 2, "text": word, "shifted": ragged + 1}
        return {"total": total(age, pair, ragged, sparse), **others}

    folder = tmp_path_factory.mktemp("model")
    tf.saved_model.save(tf.Module(), folder, function.get_concrete_function())
    return mo_ext.convert(folder).save(folder / "model.xml")


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    def build():
        records = v1.placeholder(tf.string, [None])
        features = {
            "age": tf.io.FixedLenFeature([1], tf.float32, 0.0),
            "pair": tf.io.FixedLenFeature([2], tf.int64),
            "ragged": tf.io.RaggedFeature(tf.int64),
            "sparse": tf.io.VarLenFeature(tf.int64),
        }
        outputs = {"total": total(**tf.io.parse_example(records, features))}
        return {"serving_default": ({"examples": records}, outputs, "predict")}

    save_signatures(folder := tmp_path_factory.mktemp("parser") / "1", build)
    return mo_ext.convert(folder).save(folder / "model.xml")


def records_of(rows):
    def listed(value):
        value = value.encode() if isinstance(value, str) else value
        return value if value is None or isinstance(value, list) else [value]

    table = pa.table(rows).to_pylist()
    return [example(**{k: listed(x) for k, x in row.items()}).SerializeToString() for row in table]


def write(name, rows):
    if name.endswith(".parquet"):
        pq.write_table(pa.table(rows), name, row_group_size=3)
        return name
    with tf.io.TFRecordWriter(name, "GZIP" if name.endswith(".gz") else "") as file:
        for record in records_of(rows):
            file.write(record)
    return name


def scores(*arguments):
    score([*map(str, arguments), "--output=scores.parquet"])
    return pq.read_table("scores.parquet").to_pydict()


@pytest.mark.parametrize("batch_size", [1, 2, 100])
@pytest.mark.parametrize("name", ["data.parquet", "data.tfrecord", "data.gz"])
def test_columns_and_features_feed_inputs_by_name(model, name, batch_size):
    found = scores(model, write(name, ROWS), name, "--keep=key,age", f"--batch_size={batch_size}")
    keys = ROWS["key"] if name.endswith(".parquet") else [key.encode() for key in ROWS["key"]]
    assert found == {
        "key": keys * 2,
        "age": ROWS["age"] * 2,
        "total": TOTALS * 2,
        "doubled": (np.array(ROWS["pair"] * 2) * 2).tolist(),
        "text": [word.encode() for word in ROWS["word"]] * 2,
        "shifted": [[x + 1 for x in row or ()] for row in ROWS["ragged"]] * 2,
    }


def test_a_parser_takes_records_features_or_a_column_of_records(parser):
    write("records.parquet", {"examples": records_of(ROWS)})
    files = write("data.gz", ROWS), write("features.parquet", ROWS), "records.parquet"
    assert scores(parser, *files, "--batch_size=2") == {"total": TOTALS * 3}
    write("ageless.parquet", {key: column for key, column in ROWS.items() if key != "age"})
    assert scores(parser, "ageless.parquet")["total"] == np.subtract(TOTALS, ROWS["age"]).tolist()


def test_columns_may_have_the_types_of_other_writers(model, tmp_path):
    types = {
        "pair": pa.list_(pa.int8(), 2),
        "ragged": pa.large_list(pa.int32()),
        "word": pa.dictionary(pa.int32(), pa.string()),
        "key": pa.large_string(),
    }
    rows = {key: pa.array(column, types.get(key)) for key, column in ROWS.items()}
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    write("parts/1.parquet", rows | {"sparse": [None, 2, None, 0, None]})
    write("parts/0.parquet", ROWS)
    found = scores(model, "parts", "--keep", "key")
    assert (found["key"], found["total"]) == (ROWS["key"] * 2, [*TOTALS, 13, 122, 314, 7, 215])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a.parquet", {"ragged": [[], [], [], [], [3]]}, "Row 5 of a.parquet: .*out of range"),
        ("a.gz", {"ragged": [[], [3], [], [], [3]]}, "Record 2 of a.gz: .*out of range"),
        ("a.parquet", {"age": [1, None, 1, 1, 1]}, "Row 2 of a.parquet: .*'age' has a null"),
        ("a.parquet", {"pair": [[0, 0], [0]] + [[0, 0]] * 3}, "Row 2 of a.parquet: .*'pair'"),
        ("a.parquet", {"pair": [[0, 0.5]] * 5}, "Row 1 .*cannot hold 0.5"),
        ("a.parquet", {"ragged": [1] * 5}, "'ragged' has 0 levels of lists"),
        ("a.parquet", {"word": None}, "nothing named 'word'"),
        ("a.parquet", {"key": None}, "no column 'key' to --keep"),
        ("a.gz", {"key": [[1], [2], [3, 4], [5], [6]]}, "Record 3 .*must have one value"),
    ],
)
def test_a_bad_row_is_named_and_the_old_output_stays(model, tmp_path, name, change, message):
    write(name, {key: column for key, column in (ROWS | change).items() if column})
    (tmp_path / "scores.parquet").write_text("old")
    with pytest.raises(DataError, match=message):
        scores(model, name, "--keep=key")
    assert {path.name for path in tmp_path.iterdir()} == {name, "scores.parquet"}
    assert (tmp_path / "scores.parquet").read_text() == "old"


def test_damaged_or_missing_files_are_named_and_data_is_never_replaced(model, tmp_path):
    path = tmp_path / write("scores.parquet", ROWS)
    with pytest.raises(UsageError, match="one of the files being read"):
        scores(model, path)
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-20])
    for name in "cut", "missing":
        with pytest.raises(DataError, match=f"Cannot read {name}"):
            scores(model, name)


def test_the_command_converts_a_saved_model_and_shows_progress(model):
    command = [sys.executable, "-m", "mo_ext.scoring", model.parent, write("a.parquet", ROWS)]
    done = subprocess.run(
        [*command, "-o", "b.parquet", "--progress"], capture_output=True, text=True
    )
    assert done.stdout.startswith("Scored 5 rows") and re.search(r"\[#+\].*scoring", done.stderr)
    assert pq.read_table("b.parquet")["total"].to_pylist() == TOTALS
    done = subprocess.run([*command, "-o", "."], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "mo-score: . is not a file. Choose another --output.\n",
    )


def test_a_model_that_takes_only_records_gets_them_as_they_are():
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "records")], autograph=False)
    def ages(records):
        feature = {"age": tf.io.FixedLenFeature([], tf.float32)}
        parse = lambda record: tf.io.parse_single_example(record, feature)["age"]  # noqa: E731
        return {"age": tf.map_fn(parse, records, fn_output_signature=tf.float32)}

    xml = mo_ext.convert(ages).save("ages.xml")

    assert scores(xml, write("data.tfrecord", ROWS)) == {"age": ROWS["age"]}
