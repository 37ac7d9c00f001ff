"""Small models of Keras 3 and KerasRS."""

from typing import Any

import keras
import keras_rs
import numpy as np
import tensorflow as tf
from keras import layers, ops
from keras.utils import FeatureSpace

from ...cases import Feeds
from ..sampling import Draw, floats, ids, padded, rng, words
from .keras_helpers import export, inputs_like, mlp, save
from .saving import Tensors, randomise, tensors, without_ties
from .text import LEXICON, sentences


def krs_bag_retrieval(path: str) -> Draw:
    """EmbedReduce query tower with weights, BruteForceRetrieval top 20 of 10,000."""

    def draw(batch: int) -> Feeds:
        watched = padded(ids(10000, (batch, 24), 1, "int32"))
        return {
            "watched": watched,
            "weights": (rng.uniform(0.2, 1, (batch, 24)) * (watched > 0)).astype("float32"),
            "age": ids(8, batch, dtype="int32"),
            "region": ids(200, batch, dtype="int32"),
        }

    class Retrieve(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.bag = keras_rs.layers.EmbedReduce(10000, 32, combiner="sqrtn")
            self.age = layers.Embedding(8, 8)
            self.region = layers.Embedding(200, 8)
            self.tower = keras.Sequential([layers.Dense(64, "gelu"), layers.Dense(32)])
            self.retrieval = keras_rs.layers.BruteForceRetrieval(
                tf.constant(items), k=20, return_scores=False
            )

        def query(self, x: Tensors) -> Any:
            return self.tower(
                ops.concatenate(
                    [
                        self.bag(x["watched"], x["weights"]),
                        self.age(x["age"]),
                        self.region(x["region"]),
                    ],
                    1,
                )
            )

        def call(self, x: Tensors) -> Tensors:
            return {"predictions": self.retrieval(self.query(x))}

    items = floats((10000, 32), 0, 0.3)
    model = Retrieve()
    model(tensors(draw(2)))
    save(randomise(model), path, draw(2))
    return without_ties(
        draw, lambda f: tf.matmul(model.query(tensors(f)), items, transpose_b=True), 20
    )


def featurespace_grn(path: str) -> Draw:
    """FeatureSpace into gated residual and variable selection networks."""

    def draw(batch: int) -> Feeds:
        return (
            {
                k: words(k, n, (batch, 1))
                for k, n in {
                    "job": 12,
                    "marital": 4,
                    "education": 8,
                    "contact": 2,
                    "city": 900,
                }.items()
            }
            | {"campaign": ids(40, (batch, 1), dtype="int32")}
            | {k: floats((batch, 1), 40, 12) for k in ("age", "balance", "duration", "rate")}
        )

    features = {
        k: FeatureSpace.string_categorical(output_mode="int")
        for k in ("job", "marital", "education", "contact")
    }
    features |= {
        "city": FeatureSpace.string_hashed(256, output_mode="int"),
        "campaign": FeatureSpace.integer_hashed(16, output_mode="int"),
        "age": FeatureSpace.float_discretized(10, output_mode="int"),
        "balance": FeatureSpace.float_normalized(),
        "duration": FeatureSpace.float_rescaled(0.02),
        "rate": FeatureSpace.float_normalized(),
    }
    space = FeatureSpace(
        features,
        crosses=[FeatureSpace.cross(("age", "job"), 64, output_mode="int")],
        output_mode="dict",
    )
    space.adapt(tf.data.Dataset.from_tensors(draw(60)))

    def grn(x: Any, units: int = 16) -> Any:
        y = layers.Dense(units)(layers.Dense(units, "elu")(x))
        skip = x if x.shape[-1] == units else layers.Dense(units)(x)
        return layers.LayerNormalization()(
            skip + layers.Dense(units)(y) * layers.Dense(units, "sigmoid")(y)
        )

    parts = [
        layers.Dense(16)(v)
        if "float" in v.dtype
        else layers.Flatten()(layers.Embedding(256, 16)(v))
        for v in space.get_encoded_features().values()
    ]
    weights = ops.expand_dims(
        layers.Dense(len(parts), "softmax")(grn(layers.Concatenate()(parts))), 1
    )
    x = space.get_inputs()
    export(
        path,
        x,
        {
            "subscribed": layers.Dense(1, "sigmoid")(
                ops.squeeze(ops.matmul(weights, ops.stack([grn(p) for p in parts], 1)), 1)
            )
        },
    )
    return lambda batch: {
        k: v.astype(x[k].dtype) if v.dtype != object else v for k, v in draw(batch).items()
    }


def text_tfidf_multilabel(path: str) -> Draw:
    """TextVectorization tf-idf of bigrams, multi-label MLP."""
    terms = LEXICON[:6000] + [
        f"{first} {second}" for first in LEXICON[:45] for second in LEXICON[:45]
    ]

    def draw(batch: int) -> Feeds:
        return {"abstract": sentences(batch, 6000, 20, 120)[:, None]}

    x = inputs_like(draw(1))
    y = layers.TextVectorization(
        ngrams=2,
        output_mode="tf_idf",
        vocabulary=terms,
        idf_weights=np.log1p(np.arange(len(terms)) / 30 + 0.3),
    )(x["abstract"])
    export(path, x, {"labels": layers.Dense(40, "sigmoid")(mlp(y, 128, 64))})
    return draw


def krs_multitask_cross(path: str) -> Draw:
    """Biased matrix factorisation beside stacked full-rank FeatureCross, two tasks."""

    def draw(batch: int) -> Feeds:
        return {
            "user_id": ids(6041, batch, dtype="int32"),
            "movie_id": ids(3953, batch, dtype="int32"),
            "genres": padded(ids(19, (batch, 4), 1, "int32")),
            "year": floats((batch, 1), 1990, 12),
        }

    x = inputs_like(draw(1))
    user = layers.Embedding(6041, 24)(x["user_id"])
    movie = layers.Embedding(3953, 24)(x["movie_id"])
    affinity = (
        ops.sum(user * movie, 1, keepdims=True)
        + layers.Embedding(6041, 1)(x["user_id"])
        + layers.Embedding(3953, 1)(x["movie_id"])
    )
    genres = layers.GlobalAveragePooling1D()(layers.Embedding(19, 8, mask_zero=True)(x["genres"]))
    y = first = layers.Concatenate()(
        [user, movie, genres, layers.Normalization(mean=1990.0, variance=144.0)(x["year"])]
    )
    for _ in range(3):
        y = keras_rs.layers.FeatureCross(diag_scale=0.1, pre_activation="swish")(first, y)
    export(
        path, x, {"watch": ops.sigmoid(affinity), "rating": 1 + 4 * layers.Dense(1, "sigmoid")(y)}
    )
    return draw


def featurespace_tabtransformer(path: str) -> Draw:
    """FeatureSpace into a TabTransformer."""
    sizes = {
        "workclass": 9,
        "education": 16,
        "marital": 7,
        "occupation": 15,
        "relationship": 6,
        "race": 5,
        "gender": 2,
        "country": 42,
    }

    def draw(batch: int) -> Feeds:
        return {k: words(k, n, (batch, 1)) for k, n in sizes.items()} | {
            k: floats((batch, 1), 30, 10) for k in ("age", "gain", "loss", "hours")
        }

    space = FeatureSpace(
        {
            k: FeatureSpace.string_categorical(output_mode="int")
            if k in sizes
            else FeatureSpace.float_normalized()
            for k in draw(1)
        },
        output_mode="dict",
    )
    space.adapt(tf.data.Dataset.from_tensors(draw(80)))
    found = space.get_encoded_features()
    y = layers.Concatenate(axis=1)(
        [layers.Embedding(2 * n + 2, 16)(found[k]) for k, n in sizes.items()]
    )
    for _ in range(2):
        y = layers.LayerNormalization(epsilon=1e-6)(y + layers.MultiHeadAttention(4, 16)(y, y))
        y = layers.LayerNormalization(epsilon=1e-6)(y + layers.Dense(16, "gelu")(y))
    y = layers.Concatenate()(
        [
            layers.Flatten()(y),
            layers.LayerNormalization()(
                layers.Concatenate()([v for k, v in found.items() if k not in sizes])
            ),
        ]
    )
    for width in (128, 64):
        y = layers.Dense(width, "selu")(layers.BatchNormalization()(y))
    export(path, space.get_inputs(), {"income": layers.Dense(1, "sigmoid")(y)})
    return draw


def text_pair_trigrams(path: str) -> Draw:
    """Query and title matcher: TextVectorization of words and character trigrams, cosine."""

    def draw(batch: int) -> Feeds:
        return {
            "query": sentences(batch, 15000, 1, 5)[:, None],
            "title": sentences(batch, 15000, 4, 14)[:, None],
        }

    x = inputs_like(draw(1))
    grams = list(
        dict.fromkeys(" ".join(w[k : k + 3]) for w in LEXICON[:3000] for k in range(len(w) - 2))
    )
    readers = [
        (
            layers.TextVectorization(vocabulary=LEXICON[:15000], output_sequence_length=16),
            layers.Embedding(15002, 48, mask_zero=True),
        ),
        (
            layers.TextVectorization(
                split="character", ngrams=(3,), vocabulary=grams, output_sequence_length=96
            ),
            layers.Embedding(len(grams) + 2, 48),
        ),
    ]
    project = layers.Dense(64, "tanh")
    towers = [
        project(
            layers.Concatenate()(
                [layers.GlobalAveragePooling1D()(embed(read(v))) for read, embed in readers]
            )
        )
        for v in x.values()
    ]
    export(path, x, {"similarity": layers.Dot(1, normalize=True)(towers)}, 0.5)
    return draw
