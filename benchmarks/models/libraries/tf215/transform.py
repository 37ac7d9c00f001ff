"""Keras models behind TensorFlow Transform, which take serialized records."""

import tempfile
from collections.abc import Callable
from typing import Any

import apache_beam as beam
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from tensorflow import keras
from tfx_bsl.public import tfxio

from ....cases import Array
from ...sampling import Draw, bagged, floats, hexes, ids, mostly, rng, serialized, vocabulary, words
from ..saving import Tensors, randomise, serve
from ..text import sentences

v1, layers = tf.compat.v1, keras.layers


def save_transformed(
    path: str,
    preprocess: Callable[[Tensors], Tensors],
    spec: dict[str, Any],
    rows: Array,
    build: Callable[[Tensors], Tensors],
    spread: float = 0.2,
) -> None:
    """Analyze `rows` (records) with Beam's in-process runner; the model serves records."""
    with tempfile.TemporaryDirectory() as scratch:
        source = tfxio.TFExampleBeamRecord(
            "inmemory", ["bench"], schema=tft.DatasetMetadata.from_feature_spec(spec).schema
        )
        with beam.Pipeline(FnApiRunner()) as pipeline, tft_beam.Context(scratch + "/tmp"):
            data = (
                pipeline | beam.Create(list(rows), reshuffle=False) | source.BeamSource(len(rows))
            )
            fn = (data, source.TensorAdapterConfig()) | tft_beam.AnalyzeDataset(preprocess)
            fn | tft_beam.WriteTransformFn(scratch + "/out")
        output = tft.TFTransformOutput(scratch + "/out")
        layer = output.transform_features_layer()
        inputs = {}
        for key, value in layer(tf.io.parse_example(rows[:2], spec)).items():
            sparse = isinstance(value, tf.SparseTensor)
            inputs[key] = keras.Input(
                [None] if sparse else value.shape[1:], name=key, dtype=value.dtype, sparse=sparse
            )
        model = randomise(keras.Model(inputs, build(inputs)), spread)
        model.tft_layer = layer
        serve(
            model,
            path,
            lambda x: model(layer(tf.io.parse_example(x["examples"], spec))),
            {"examples": rows},
        )


class SparseBag(layers.Layer):
    def __init__(self, rows: int, width: int, combiner: str) -> None:
        super().__init__()
        self.embeddings = self.add_weight("embeddings", (rows, width))
        self.combiner = combiner

    def call(self, x: Any, weights: Any = None) -> Any:
        return tf.nn.safe_embedding_lookup_sparse(
            self.embeddings, x, weights, combiner=self.combiner
        )


def filled(x: Any) -> Any:
    default = "" if x.dtype == tf.string else 0
    return tf.squeeze(
        tf.sparse.to_dense(tf.SparseTensor(x.indices, x.values, [x.dense_shape[0], 1]), default), 1
    )


def tft_sentiment(path: str) -> Draw:
    """Sentiment of reviews in records: split, vocabulary, tf-idf and a linear model."""

    def records(batch: int) -> Array:
        return serialized({"review": s} for s in sentences(batch, 5000, 15, 120)[:, None])

    def preprocess(x: Tensors) -> Tensors:
        tokens = v1.string_split(x["review"], ".,!?() ")
        indices, weights = tft.tfidf(tft.compute_and_apply_vocabulary(tokens, top_k=3000), 3001)
        return {"indices": indices, "weights": weights}

    def build(x: Tensors) -> Tensors:
        return {"positive": tf.sigmoid(SparseBag(3001, 1, "sum")(x["indices"], x["weights"]))}

    save_transformed(
        path, preprocess, {"review": tf.io.FixedLenFeature([], tf.string)}, records(500), build, 1.0
    )
    return lambda batch: {"examples": records(batch)}


def tft_taxi(path: str) -> Draw:
    """Taxi trips in records: missing values, z-scores, quantile buckets, wide and deep."""
    real = ("miles", "fare", "seconds")
    places = ("pickup_lat", "pickup_lon", "dropoff_lat", "dropoff_lon")
    listed = {"payment": 8, "company": 70}
    codes = {"hour": 24, "day": 31, "month": 13, "pickup_area": 80, "dropoff_area": 80}
    spec = {
        k: tf.io.VarLenFeature(t)
        for keys, t in ((real + places, tf.float32), (listed, tf.string), (codes, tf.int64))
        for k in keys
    }

    def records(batch: int) -> Array:
        return bagged(
            batch,
            {k: (lambda n: rng.lognormal(2, 0.6, n), mostly(batch)) for k in real}
            | {k: (lambda n: floats(n, 41.9, 0.1), mostly(batch)) for k in places}
            | {k: (lambda n, k=k: words(k, listed[k], n), mostly(batch)) for k in listed}
            | {k: (lambda n, k=k: ids(codes[k], n), mostly(batch)) for k in codes},
        )

    def preprocess(x: Tensors) -> Tensors:
        x = {k: filled(v) for k, v in x.items()}
        return (
            {k: tft.scale_to_z_score(x[k]) for k in real}
            | {k: tft.bucketize(x[k], 10) for k in places}
            | {
                k: tft.compute_and_apply_vocabulary(x[k], top_k=1000, num_oov_buckets=10)
                for k in listed
            }
            | {k: x[k] for k in codes}
        )

    def build(x: Tensors) -> Tensors:
        deep = tf.stack([x[k] for k in real], 1)
        for width in (100, 70, 48, 34):
            deep = layers.Dense(width, "relu")(deep)
        wide = [
            layers.CategoryEncoding(n, "one_hot")(x[k])
            for k, n in (dict.fromkeys(places, 10) | dict.fromkeys(listed, 1010) | codes).items()
        ]
        return {"big_tip": layers.Dense(1, "sigmoid")(layers.concatenate([deep, *wide]))}

    save_transformed(path, preprocess, spec, records(400), build)
    return lambda batch: {"examples": records(batch)}


def hotel_transform_records(path: str) -> Draw:
    """Hotel search on records.

    62 features, z-scores, quantiles, vocabularies, hashes, residual tower.
    """
    real = vocabulary("measure_", 24)
    binned = vocabulary("price_", 6)
    listed = vocabulary("category_", 16)
    hashed = {
        "guest": 10**6,
        "hotel": 500000,
        "destination": 100000,
        "chain": 100000,
    } | dict.fromkeys(vocabulary("key_", 6), 50000)
    bags = vocabulary("list_", 5)
    spec = (
        {k: tf.io.FixedLenFeature([], tf.float32) for k in real}
        | {k: tf.io.VarLenFeature(tf.float32) for k in binned}
        | {k: tf.io.FixedLenFeature([], tf.string) for k in [*hashed, "query"]}
        | {k: tf.io.VarLenFeature(tf.string) for k in bags + listed}
    )

    def records(batch: int) -> Array:
        return bagged(
            batch,
            {
                k: (lambda n: rng.lognormal(2, 0.7, n), 1 if k in real else mostly(batch))
                for k in real + binned
            }
            | {k: (lambda n: words("Kind ", 120, n), mostly(batch)) for k in listed}
            | {k: (lambda n: hexes(n, 2 * 10**6), 1) for k in hashed}
            | {k: (lambda n: words("amenity_", 2000, n), rng.integers(0, 13, batch)) for k in bags}
            | {"query": (lambda n: sentences(n, 20000, 1, 7), 1)},
        )

    def preprocess(x: Tensors) -> Tensors:
        x = x | {k: filled(x[k]) for k in binned + listed}
        y = {k: tft.scale_to_z_score(tf.math.log1p(x[k])) for k in real} | {
            k: tft.bucketize(x[k], 32) for k in binned
        }
        y |= {
            k: tft.compute_and_apply_vocabulary(
                tf.strings.lower(x[k]), top_k=120, num_oov_buckets=4
            )
            for k in listed
        } | {k: tft.hash_strings(x[k], n) for k, n in hashed.items()}
        y |= {k: tft.hash_strings(x[k], 10000) for k in bags}
        y["guest_destination"] = tft.hash_strings(
            tf.strings.join([x["category_0"], x["destination"]], "_"), 200000
        )
        y["query"] = tft.hash_strings(
            tft.ngrams(v1.string_split(tf.strings.lower(x["query"]), " ,.!?"), (1, 2), " "), 200000
        )
        return y

    def build(x: Tensors) -> Tensors:
        sizes = (
            dict.fromkeys(binned, (32, 6))
            | dict.fromkeys(listed, (124, 8))
            | {k: (n, 16) for k, n in (hashed | {"guest_destination": 200000}).items()}
        )
        parts = (
            [layers.Embedding(*size)(x[k]) for k, size in sizes.items()]
            + [SparseBag(10000, 12, "mean")(x[k]) for k in bags]
            + [SparseBag(200000, 24, "sqrtn")(x["query"]), tf.stack([x[k] for k in real], 1)]
        )
        y = layers.Dense(256)(layers.concatenate(parts))
        for _ in range(2):
            y += layers.Dense(256)(
                layers.PReLU()(layers.Dense(128)(layers.BatchNormalization()(y)))
            )
        return {"book": layers.Dense(1, "sigmoid")(layers.ReLU()(y))}

    save_transformed(path, preprocess, spec, records(400), build)
    return lambda batch: {"examples": records(batch)}
