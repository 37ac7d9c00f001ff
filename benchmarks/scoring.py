"""Times `mo-score` beside a `tf.data` loop, each from its model's files to a Parquet file."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import mo_ext

from . import ads_examples


def tensorflow_loop(model: Path, files: list[str], output: Path, batch_size: int) -> float:
    """Returns the seconds of the loop alone, without loading the model or its first call."""
    loaded = tf.saved_model.load(str(model))
    predict = loaded.signatures["serving_default"]
    batches = tf.data.TFRecordDataset(files).batch(batch_size).prefetch(tf.data.AUTOTUNE)
    predict(examples=next(iter(batches)))
    start = time.perf_counter()
    scores = np.concatenate([predict(examples=batch)["probability"] for batch in batches])
    pq.write_table(pa.table({"probability": scores.ravel()}), output)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scoring", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="for models")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--tensorflow_batch", type=int, default=4096)
    options = parser.parse_args()
    model, records = ads_examples.build(options.folder)
    files = [str(records)] * max(1, options.records // ads_examples.RECORDS)
    ours, theirs = options.folder / "mo-score.parquet", options.folder / "tensorflow.parquet"
    xml = mo_ext.convert(model).save(options.folder / "ads_examples.xml")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "mo_ext.scoring", xml, *files, "-o", ours], check=True)
    seconds = {"mo-score, the whole command": time.perf_counter() - start}
    seconds["tf.data, the loop alone"] = tensorflow_loop(
        model, files, theirs, options.tensorflow_batch
    )
    got, want = (pq.read_table(path)["probability"].to_numpy() for path in (ours, theirs))
    np.testing.assert_allclose(got, want, atol=1e-5)
    for name, taken in seconds.items():
        print(f"{name}: {taken:.1f} s, {len(want) / taken:,.0f} records a second")


if __name__ == "__main__":
    main()
