"""The model `ads_examples` as a server finds it, and a file of records for it."""

from pathlib import Path

import tensorflow as tf

from .models import features, sampling

RECORDS = 10_000


def build(folder: Path) -> tuple[Path, Path]:
    """The SavedModel and a file of records for it, written unless they are there."""
    model, records = folder / "ads_examples/1", folder / "ads_examples.tfrecord"
    if not records.exists():
        sampling.seed_for("ads_examples")
        examples = features.ads_examples(str(model))(RECORDS)["examples"]
        with tf.io.TFRecordWriter(str(records)) as file:
            for example in examples:
                file.write(example)
    return model, records
