"""Large rankers of Keras 3 and KerasRS."""

from typing import Any

import keras
import keras_rs
import numpy as np
import tensorflow as tf
from keras import layers, ops

from ...cases import Feeds
from ..sampling import (
    Draw,
    bagged,
    counts,
    floats,
    hexes,
    ids,
    mostly,
    padded,
    rng,
    vocabulary,
    words,
)
from .keras_helpers import export, inputs_like, mlp, save
from .saving import Tensors, randomise, specs_like, tensors
from .text import LEXICON, sentences


def music_session_ranker(path: str) -> Draw:
    """Music ranker.

    One listener against many tracks, 63 features, string vocabularies, self- and target
    attention over 40 plays.
    """
    listener = {f"listener_{k}": (50, 3000, 100000)[k % 3] for k in range(18)}
    track = {f"track_{k}": (30, 1000, 20000)[k % 3] for k in range(14)}
    stats = vocabulary("stat_", 24)

    def draw(batch: int) -> Feeds:
        plays = padded(words("track:", 400000, (1, 40)), 25)
        feeds = (
            {k: ids(rows * 2, 1) for k, rows in listener.items()}
            | {k: words("v", rows, batch) for k, rows in track.items()}
            | {k: counts(batch) for k in stats}
        )
        return feeds | {
            "track": words("track:", 400000, batch),
            "artist": words("artist:", 100000, batch),
            "plays": plays,
            "play_ages": counts((1, 40), 7),
            "listener": hexes(1),
            "audio": floats((batch, 32), 0, 0.3),
            "taste": floats((1, 32), 0, 0.3),
        }

    class Ranker(keras.Model):
        def __init__(self) -> None:
            super().__init__()

            def pair(first: Any, n: int, w: int) -> list[Any]:
                return [first, layers.Embedding(n, w)]

            tables = {k: pair(layers.Hashing(n), n, 12) for k, n in listener.items()} | {
                k: pair(layers.StringLookup(vocabulary=vocabulary("v", n)), n + 1, 12)
                for k, n in track.items()
            }
            tables |= {
                "track": pair(
                    layers.StringLookup(
                        vocabulary=vocabulary("track:", 400000), mask_token="", num_oov_indices=50
                    ),
                    400051,
                    32,
                ),
                "artist": pair(
                    layers.StringLookup(vocabulary=vocabulary("artist:", 100000)), 100001, 24
                ),
                "listener": pair(layers.Hashing(700000), 700000, 24),
                "play_ages": pair(layers.Discretization((2.0 ** np.arange(16)).tolist()), 17, 32),
            }
            for k, (index, table) in tables.items():
                setattr(self, "index_" + k, index)
                setattr(self, "table_" + k, table)
            self.attention = layers.MultiHeadAttention(2, 16)
            self.norm = layers.LayerNormalization()
            self.key = layers.Dense(32)
            self.scale = layers.Normalization(mean=[1.3] * 24, variance=[1.0] * 24)
            self.scale.build((None, 24))
            self.top = keras.Sequential(
                [
                    layers.Dense(384, "swish"),
                    layers.Dense(192, "swish"),
                    layers.Dense(96, "swish"),
                    layers.Dense(3, "sigmoid"),
                ]
            )

        def call(self, x: Tensors) -> Tensors:

            def embed(table: str, key: str) -> Any:
                return getattr(self, "table_" + table)(getattr(self, "index_" + table)(x[key]))

            target, present = embed("track", "track"), tf.not_equal(x["plays"], "")
            plays = embed("track", "plays") + embed("play_ages", "play_ages")
            plays = self.norm(
                plays + self.attention(plays, plays, attention_mask=present[:, None, :])
            )[0]
            weights = tf.nn.softmax(
                tf.where(present, tf.matmul(target, self.key(plays), transpose_b=True), -1e9)
            )
            user = tf.concat([embed(k, k) for k in [*listener, "listener"]] + [x["taste"]], 1)
            parts = [
                tf.repeat(user, tf.shape(target)[0], axis=0),
                target,
                weights @ plays,
                x["audio"],
                x["audio"] * x["taste"],
                *(embed(k, k) for k in [*track, "artist"]),
            ]
            y = self.top(
                tf.concat(
                    [*parts, self.scale(tf.math.log1p(tf.stack([x[k] for k in stats], 1)))], 1
                )
            )
            return {
                "play": y[:, 0],
                "skip": y[:, 1],
                "utility": y[:, 0] * (1 - y[:, 1]) + 0.5 * y[:, 2],
            }

    model = Ranker()
    model(tensors(draw(2)))
    randomise(model)
    single = [*listener, "plays", "play_ages", "listener", "taste"]
    specs = specs_like(draw(2), single)
    module = tf.Module()  # model.export loses track of this model's lookup tables
    module.weights = [w.value for w in model.weights]
    module.tables = [
        layer.lookup_table for layer in model.layers if isinstance(layer, layers.StringLookup)
    ]
    tf.saved_model.save(
        module, path, signatures=tf.function(lambda **x: model(x)).get_concrete_function(**specs)
    )
    return draw


def jobs_masknet_records(path: str) -> Draw:
    """Job matcher on records.

    112 features, sparse bags through EmbedReduce, quantile bins, MaskNet.
    """
    single = {"member": 900000, "job": 600000, "company": 200000} | {
        f"attribute_{k}": (100, 5000, 30000)[k % 3] for k in range(37)
    }
    bags = {
        f"{side}_{k}": k
        for side in ("member", "job")
        for k in ("skills", "titles", "places", "schools", "industries", "languages")
    }
    numbers = vocabulary("signal_", 60)
    spec = (
        {k: tf.io.FixedLenFeature([], tf.int64, 0) for k in single}
        | {k: tf.io.VarLenFeature(tf.string) for k in bags}
        | {k: tf.io.FixedLenFeature([], tf.float32, -1.0) for k in numbers}
    )

    class Jobs(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.tables = {
                k: layers.Embedding(n, 16 if n > 10**5 else 8) for k, n in single.items()
            }
            self.bags = {
                k: keras_rs.layers.EmbedReduce(100000, 16, combiner="sum")
                for k in sorted(set(bags.values()))
            }
            self.bins = [
                [
                    layers.Discretization(np.sort(rng.lognormal(1, 1.2, 20)).tolist()),
                    layers.Embedding(21, 4),
                ]
                for _ in range(20)
            ]
            self.norm = layers.LayerNormalization()
            self.blocks = [
                [
                    layers.Dense(96, "relu"),
                    layers.Dense(712),
                    layers.Dense(128, use_bias=False),
                    layers.LayerNormalization(),
                ]
                for _ in range(2)
            ]
            self.top = keras.Sequential([layers.Dense(128, "relu"), layers.Dense(1, "sigmoid")])

        def call(self, inputs: Tensors) -> Tensors:
            x = tf.io.parse_example(inputs["examples"], spec)
            parts = [self.tables[k](x[k] % n) for k, n in single.items()]
            pooled = {
                k: self.bags[table](
                    tf.sparse.map_values(tf.strings.to_hash_bucket_fast, x[k], 100000)
                )
                for k, table in bags.items()
            }
            parts += [
                *pooled.values(),
                *(embed(cut(x[k])) for k, (cut, embed) in zip(numbers, self.bins)),
            ]
            raw = tf.stack([x[k] for k in numbers[20:]], 1)
            parts += [
                tf.sign(raw) * tf.math.log1p(tf.abs(raw)) / 3,
                pooled["member_skills"] * pooled["job_skills"],
                pooled["member_titles"] * pooled["job_titles"],
                pooled["member_places"] * pooled["job_places"],
                pooled["member_industries"][:, :8] * pooled["job_industries"][:, :8],
            ]
            y = tf.concat(parts, 1)
            normal = self.norm(y)
            return {
                "apply": self.top(
                    tf.concat(
                        [
                            tf.nn.relu(norm(out(normal * mask(squeeze(y)))))
                            for squeeze, mask, out, norm in self.blocks
                        ],
                        1,
                    )
                )
            }

    def draw(batch: int) -> Feeds:
        drawn = {
            k: (lambda n, rows=rows: ids(rows * 3, n) * 7919 + 10**10, mostly(batch, 0.96))
            for k, rows in single.items()
        }
        drawn |= {
            k: (
                lambda n, t=t: words(t[:-1] + "_", 150000, n),
                rng.integers(0, 18 if t == "skills" else 5, batch),
            )
            for k, t in bags.items()
        }
        return {
            "examples": bagged(
                batch,
                drawn
                | {k: (lambda n: rng.lognormal(1, 1.2, n), mostly(batch, 0.8)) for k in numbers},
            )
        }

    model = Jobs()
    model(tensors(draw(4)))
    save(randomise(model), path, draw(2))
    return draw


def market_multihot_experts(path: str) -> Draw:
    """Marketplace ranker.

    50 features, padded multi-hot ids, quotient-remainder tables, dot interaction and experts.
    """
    fields = {
        f"field_{k}": ((300000, 100000, 2000, 200)[k % 4], (1, 1, 3, 1, 8, 1, 20)[k % 7])
        for k in range(20)
    }
    huge = ("buyer", "listing", "shop")

    def draw(batch: int) -> Feeds:
        return (
            {k: padded(ids(n, (batch, w), 1)) for k, (n, w) in fields.items()}
            | {k: ids(10**10, batch) for k in huge}
            | {f"count_{k}": counts((batch, 1)) for k in range(26)}
            | {"query": sentences(batch, 30000, 1, 6)[:, None]}
        )

    x = inputs_like(draw(1))
    bottom = mlp(ops.log1p(layers.Concatenate()([x[f"count_{k}"] for k in range(26)])), 128, 16)
    parts = [
        keras_rs.layers.EmbedReduce(n, 16, combiner="mean")(x[k], ops.cast(x[k] > 0, "float32"))
        for k, (n, _) in fields.items()
    ]
    parts += [
        layers.Embedding(100000, 16)(x[k] // 100000) + layers.Embedding(100000, 16)(x[k] % 100000)
        for k in huge
    ]
    parts.append(
        layers.GlobalAveragePooling1D()(
            layers.Embedding(30002, 16, mask_zero=True)(
                layers.TextVectorization(vocabulary=LEXICON[:30000], output_sequence_length=8)(
                    x["query"]
                )
            )
        )
    )
    y = layers.Concatenate()([bottom, keras_rs.layers.DotInteraction()([bottom, *parts])])
    experts = ops.stack([mlp(y, 192, 96) for _ in range(3)], 1)
    export(
        path,
        x,
        {
            task: layers.Dense(1, "sigmoid")(
                mlp(ops.einsum("be,bed->bd", layers.Dense(3, "softmax")(y), experts), 48)
            )
            for task in ("cart", "purchase")
        },
    )
    return draw


def bank_featurespace_cross(path: str) -> Draw:
    """Offer ranker: a FeatureSpace of 80 features and six crosses, low-rank crosses and a tower."""
    named = {f"code_{k}": (8, 60, 700)[k % 3] for k in range(24)}
    hashed = {f"key_{k}": (400000, 50000, 10000)[k % 3] for k in range(12)}
    numbered = vocabulary("branch_", 8)
    amounts = vocabulary("amount_", 36)

    def draw(batch: int) -> Feeds:
        return (
            {k: words("c", n, (batch, 1)) for k, n in named.items()}
            | {k: hexes((batch, 1), n * 2) for k, n in hashed.items()}
            | {k: ids(10**6, (batch, 1), dtype="int32") for k in numbered}
            | {k: floats((batch, 1), 50, 20) for k in amounts}
        )

    space = keras.utils.FeatureSpace
    features = (
        {k: space.string_categorical(output_mode="int") for k in named}
        | {k: space.string_hashed(n, output_mode="int") for k, n in hashed.items()}
        | {k: space.integer_hashed(5000, output_mode="int") for k in numbered}
        | {k: space.float_discretized(16, output_mode="int") for k in amounts[:10]}
        | {k: space.float_normalized() for k in amounts[10:]}
    )
    pairs = zip(list(named)[:6], amounts)
    crosses = [space.cross(pair, 2000, output_mode="int") for pair in pairs]
    space = space(features, crosses=crosses, output_mode="dict")
    space.adapt(tf.data.Dataset.from_tensors(draw(3000)))
    rows = hashed | {k: 2 * n + 2 for k, n in named.items()} | dict.fromkeys(amounts, 17)
    parts = [
        v
        if "float" in v.dtype
        else layers.Flatten()(layers.Embedding(rows.get(k, 5000), 16 if k in hashed else 8)(v))
        for k, v in space.get_encoded_features().items()
    ]
    first = y = layers.Concatenate()(parts)
    for _ in range(2):
        y = keras_rs.layers.FeatureCross(projection_dim=32)(first, y)
    x = space.get_inputs()
    export(path, x, {"accepts": layers.Dense(1, "sigmoid")(mlp(y, 256, 128))})
    return lambda batch: {
        k: v if v.dtype == object else v.astype(x[k].dtype) for k, v in draw(batch).items()
    }
