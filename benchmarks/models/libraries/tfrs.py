"""Models of TensorFlow Recommenders, which needs Keras 2: `TF_USE_LEGACY_KERAS=1`."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras
from tensorflow_recommenders.layers.feature_multiplexing import unified_embedding as unified
from tf_keras import layers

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
from .saving import Tensors, randomise, serve, tensors, without_ties
from .text import LEXICON, sentences


def tower(names: list[str], width: int = 32) -> Any:
    return keras.Sequential(
        [
            layers.StringLookup(vocabulary=names, mask_token=None),
            layers.Embedding(len(names) + 1, width),
        ]
    )


def save(model: Any, path: str, draw: Draw, spread: float = 0.2) -> Draw:
    model(tensors(draw(2)))
    serve(randomise(model, spread), path, model, draw(2))
    return draw


def tfrs_context_towers(path: str) -> Draw:
    """Two towers, with timestamps and the text of titles."""
    titles = [
        " ".join(LEXICON[k].title() for k in ids(4000, rng.integers(1, 6))) + f" ({1930 + n % 69})"
        for n in range(1750)
    ]
    known = sorted(set(titles[:1660]))

    class Towers(tfrs.Model):
        def __init__(self) -> None:
            super().__init__()
            self.user, self.title = tower(vocabulary("", 943)), tower(known)
            self.time = keras.Sequential(
                [
                    layers.Discretization(np.linspace(8.747e8, 8.933e8, 1000).tolist()),
                    layers.Embedding(1001, 32),
                ]
            )
            self.norm = layers.Normalization(axis=None, mean=8.835e8, variance=2.8e13)
            terms = sorted({w.strip("()").lower() for t in known for w in t.split()})
            self.text = keras.Sequential(
                [
                    layers.TextVectorization(vocabulary=terms),
                    layers.Embedding(10000, 32, mask_zero=True),
                    layers.GlobalAveragePooling1D(),
                ]
            )
            self.query, self.candidate = (
                keras.Sequential([layers.Dense(64, "relu"), layers.Dense(32)]) for _ in range(2)
            )

        def call(self, x: Tensors) -> Tensors:
            query = self.query(
                tf.concat(
                    [
                        self.user(x["user_id"]),
                        self.time(x["timestamp"]),
                        tf.reshape(self.norm(x["timestamp"]), (-1, 1)),
                    ],
                    1,
                )
            )
            candidate = self.candidate(
                tf.concat([self.title(x["movie_title"]), self.text(x["movie_title"])], 1)
            )
            return {"score": tf.reduce_sum(query * candidate, 1)}

    return save(
        Towers(),
        path,
        lambda batch: {
            "user_id": words("", 943, batch),
            "timestamp": rng.integers(874700000, 893300000, batch),
            "movie_title": np.array([titles[k].encode() for k in ids(1750, batch)], object),
        },
    )


def tfrs_listwise(path: str) -> Draw:
    """A user against a list of 5 titles."""

    class Listwise(tfrs.Model):
        def __init__(self) -> None:
            super().__init__()
            self.user = tower(vocabulary("", 943))
            self.movie = tower(vocabulary("A Film Called ", 1664))
            self.score = keras.Sequential(
                [layers.Dense(256, "relu"), layers.Dense(64, "relu"), layers.Dense(1)]
            )

        def call(self, x: Tensors) -> Tensors:
            user = tf.repeat(
                tf.expand_dims(self.user(x["user_id"]), 1), [x["movie_title"].shape[1]], axis=1
            )
            return {"scores": self.score(tf.concat([user, self.movie(x["movie_title"])], 2))}

    return save(
        Listwise(),
        path,
        lambda batch: {
            "user_id": words("", 943, batch),
            "movie_title": words("A Film Called ", 1664, (batch, 5)),
        },
    )


def tfrs_unified_embedding(path: str) -> Draw:
    """UnifiedEmbedding: salted hashes into shared tables, MLP."""
    sizes = {
        "movie_id": 1682,
        "user_id": 943,
        "user_gender": 2,
        "user_zip_code": 795,
        "user_occupation_text": 21,
        "bucketized_user_age": 7,
    }

    class Unified(tfrs.Model):
        def __init__(self) -> None:
            super().__init__()
            config = unified.UnifiedEmbeddingConfig(
                buckets_per_table=1000, dim_per_table=16, num_tables=2, name="unified_table"
            )
            for k in sizes:
                config.add_feature(k, 2)
            self.embed = unified.UnifiedEmbedding(config, tf.tpu.experimental.embedding.SGD())
            self.network = keras.Sequential(
                [layers.Dense(128, "relu"), layers.Dense(64, "relu"), layers.Dense(1, "sigmoid")]
            )

        def call(self, x: Tensors) -> Tensors:
            return {"liked": self.network(tf.concat(self.embed(x), -1))}

    return save(Unified(), path, lambda batch: {k: words("", n, batch) for k, n in sizes.items()})


def tfrs_basket_exclusions(path: str) -> Draw:
    """Item-to-item BruteForce.query_with_exclusions over 20,000, normalised basket query."""

    class Basket(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.items = tower(vocabulary("sku-", 20000), 48)
            self.dense = layers.Dense(48, "tanh")

        def call(self, basket: Any) -> Any:
            present = tf.cast(basket != "", tf.float32)[..., None]
            return tf.math.l2_normalize(
                self.dense(tf.reduce_sum(self.items(basket) * present, 1)), -1
            )

    query = Basket()

    def draw(batch: int) -> Feeds:
        return {"basket": padded(words("sku-", 20000, (batch, 6)))}

    query(tf.constant(draw(2)["basket"]))
    randomise(query)
    items = tf.math.l2_normalize(
        query.dense(query.items(tf.constant(vocabulary("sku-", 20000)))), -1
    )
    index = tfrs.layers.factorized_top_k.BruteForce(query, k=10).index(
        items, tf.constant(vocabulary("sku-", 20000))
    )
    index(tf.constant(draw(2)["basket"]))
    serve(
        index,
        path,
        lambda x: dict(
            zip(("scores", "items"), index.query_with_exclusions(x["basket"], x["basket"]))
        ),
        draw(2),
    )
    return without_ties(
        draw, lambda f: tf.matmul(query(tf.constant(f["basket"])), items, transpose_b=True), 16
    )


def news_dcn_records(path: str) -> Draw:
    """News ranker on records.

    84 features, ragged bags of skewed lengths, MultiLayerDCN, two heads.
    """
    single = {"reader": (10**6, 16), "article": (400000, 24), "author": (100000, 16)} | {
        f"context_{k}": (2000, 8) for k in range(21)
    }
    bags = {
        "read_articles": "article",
        "skipped_articles": "article",
        "followed_authors": "author",
    } | {f"{side}_topics_{k}": "topic" for side in ("reader", "article") for k in range(6)}
    numbers, codes = vocabulary("stat_", 36), vocabulary("code_", 8)
    spec = {k: tf.io.FixedLenFeature([], tf.string, "") for k in single} | {
        k: tf.io.RaggedFeature(tf.string) for k in bags
    }
    spec |= (
        {k: tf.io.FixedLenFeature([1], tf.float32, [0.0]) for k in numbers}
        | {k: tf.io.FixedLenFeature([], tf.int64, -1) for k in codes}
        | {"content_vector": tf.io.FixedLenFeature([48], tf.float32)}
    )

    class News(tfrs.Model):
        def __init__(self) -> None:
            super().__init__()
            self.tables = {
                k: keras.Sequential([layers.Hashing(n), layers.Embedding(n, w)])
                for k, (n, w) in single.items()
            }
            self.tables["topic"] = tower(vocabulary("topic/", 120000), 16)
            self.tables.update(
                {
                    k: keras.Sequential(
                        [
                            layers.IntegerLookup(vocabulary=list(range(0, 900, 3))),
                            layers.Embedding(301, 4),
                        ]
                    )
                    for k in codes
                }
            )
            self.norm = layers.BatchNormalization()
            self.cross = tfrs.layers.feature_interaction.MultiLayerDCN(
                projection_dim=48, num_layers=2
            )
            self.top = tfrs.layers.blocks.MLP([256, 128], final_activation="relu")
            self.click, self.dwell = layers.Dense(1, "sigmoid"), layers.Dense(1, "softplus")

        def call(self, inputs: Tensors) -> Tensors:
            x = tf.io.parse_example(inputs["examples"], spec)
            parts = [self.tables[k](x[k]) for k in [*single, *codes]] + [x["content_vector"]]
            for k, table in bags.items():
                total = tf.reduce_sum(
                    x[k].with_flat_values(self.tables[table](x[k].flat_values)), 1
                )
                parts.append(
                    tf.math.divide_no_nan(
                        total, tf.sqrt(tf.cast(x[k].row_lengths(), tf.float32))[:, None]
                    )
                )
            parts.append(self.norm(tf.math.log1p(tf.concat([x[k] for k in numbers], 1))) * 0.3)
            y = self.top(self.cross(tf.concat(parts, 1)))
            return {"click": self.click(y), "dwell": self.dwell(y)}

    def draw(batch: int) -> Feeds:
        drawn = {
            k: (lambda n, rows=rows: hexes(n, rows * 2), mostly(batch, 0.97))
            for k, (rows, _) in single.items()
        }
        for k, table in bags.items():
            topic = table == "topic"
            drawn[k] = (
                (lambda n: words("topic/", 120000, n)) if topic else (lambda n: hexes(n, 800000)),
                np.minimum(rng.pareto(1.15, batch) * (1.2 if topic else 5), 800),
            )
        drawn |= {k: (counts, mostly(batch)) for k in numbers} | {
            k: (lambda n: ids(320, n) * 3, mostly(batch)) for k in codes
        }
        return {
            "examples": bagged(batch, drawn | {"content_vector": (lambda n: floats(n, 0, 0.2), 48)})
        }

    return save(News(), path, draw)


def grocery_towers_records(path: str) -> Draw:
    """Shopper and product towers on records: 71 features, a title, baskets, and a rating head."""
    sides = {
        "shopper": {"shopper": 600000} | {f"habit_{k}": (20, 600, 9000)[k % 3] for k in range(18)},
        "product": {"product": 250000} | {f"trait_{k}": (15, 400, 30000)[k % 3] for k in range(15)},
    }
    single, baskets = sides["shopper"] | sides["product"], vocabulary("basket_", 5)
    numbers = vocabulary("amount_", 30)
    spec = {k: tf.io.FixedLenFeature([], tf.string, "") for k in [*single, "title"]}
    spec |= {k: tf.io.RaggedFeature(tf.string) for k in baskets}
    spec |= {k: tf.io.FixedLenFeature([], tf.float32, 0.0) for k in numbers}

    class Grocery(tfrs.Model):
        def __init__(self) -> None:
            super().__init__()
            self.tables = {
                k: tower(vocabulary("v", n), 32 if n > 10**5 else 12) for k, n in single.items()
            }
            self.title = keras.Sequential(
                [
                    layers.TextVectorization(vocabulary=LEXICON[:20000]),
                    layers.Embedding(20002, 32, mask_zero=True),
                    layers.GlobalAveragePooling1D(),
                ]
            )
            self.bins = [
                keras.Sequential([layers.Discretization([1, 2, 4, 8, 16]), layers.Embedding(6, 4)])
                for _ in range(10)
            ]
            self.scale = layers.Normalization(mean=[5.0] * 20, variance=[80.0] * 20)
            self.towers = [tfrs.layers.blocks.MLP([256, 64]) for _ in sides]
            self.rating = tfrs.layers.blocks.MLP([128, 64, 1])

        def call(self, inputs: Tensors) -> Tensors:
            x = tf.io.parse_example(inputs["examples"], spec)
            shopper, product = ([self.tables[k](x[k]) for k in side] for side in sides.values())
            for k in baskets:
                bought = x[k].with_flat_values(self.tables["product"](x[k].flat_values))
                shopper.append(tf.reduce_sum(bought, 1) * 0.2)
            shopper.append(self.scale(tf.stack([x[k] for k in numbers[10:]], 1)))
            product += [self.title(x["title"]), *(f(x[k]) for f, k in zip(self.bins, numbers))]
            a, b = (f(tf.concat(parts, 1)) for f, parts in zip(self.towers, (shopper, product)))
            rating = self.rating(tf.concat([a, b, a * b], 1))
            return {"affinity": tf.reduce_sum(a * b, 1), "rating": rating}

    def draw(batch: int) -> Feeds:
        drawn = {k: (lambda n, m=m: words("v", m, n), mostly(batch)) for k, m in single.items()}
        drawn |= {
            k: (lambda n: words("v", 250000, n), rng.poisson(rng.gamma(1.5, 6, batch)))
            for k in baskets
        }
        drawn |= {k: (counts, mostly(batch)) for k in numbers}
        drawn["title"] = (lambda n: sentences(n, 20000, 3, 12), 1)
        return {"examples": bagged(batch, drawn)}

    return save(Grocery(), path, draw)
