"""Canned Estimators on feature columns, as they export themselves."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import feature_column, keras

from ....cases import Array, Feeds
from ...sampling import (
    Draw,
    bagged,
    counts,
    floats,
    hexes,
    ids,
    mostly,
    padded,
    rng,
    serialized,
    vocabulary,
    words,
)

SIGNATURE = "predict"
v1 = tf.compat.v1


def save_estimator(
    path: str,
    make: Callable[..., Any],
    columns: Any,
    records: Callable[[int], Array],
    label: Callable[[int], Any],
    receiver: Any = None,
    spread: float = 0.15,
) -> None:
    """One training step, random values where it leaves zeros, and the Estimator's own export."""
    spec = columns if isinstance(columns, dict) else feature_column.make_parse_example_spec(columns)

    class Randomise(tf.estimator.SessionRunHook):
        def after_create_session(self, session: Any, _: Any) -> None:
            for w in session.graph.get_collection("trainable_variables"):
                if "linear" in w.name or "bias" in w.name:
                    w.load(floats(tuple(w.shape), 0, spread), session)

    with tempfile.TemporaryDirectory() as scratch:
        estimator = make(
            model_dir=scratch, config=tf.estimator.RunConfig(save_summary_steps=0, tf_random_seed=1)
        )
        rows = records(8)
        estimator.train(
            lambda: (tf.io.parse_example(rows, spec), tf.nest.map_structure(tf.constant, label(8))),
            steps=1,
            hooks=[Randomise()],
        )
        receiver = receiver or tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
        shutil.move(estimator.export_saved_model(scratch + "/export", receiver).decode(), path)


def sgd() -> Any:
    return keras.optimizers.legacy.SGD(1e-3)


def estimator_dnn_multiclass(path: str) -> Draw:
    """Seven-class DNNClassifier on records: shared embeddings, indicators, batch norm."""

    def make_columns() -> list[Any]:
        products = [
            feature_column.categorical_column_with_vocabulary_list(
                k, vocabulary("product", 3000), num_oov_buckets=20
            )
            for k in ("viewed", "bought")
        ]
        return [
            *feature_column.shared_embeddings(products, 16, combiner="sqrtn"),
            feature_column.indicator_column(
                feature_column.categorical_column_with_identity("weekday", 7)
            ),
            feature_column.indicator_column(
                feature_column.categorical_column_with_vocabulary_list("plan", [10, 20, 35, 50])
            ),
            feature_column.embedding_column(
                feature_column.crossed_column(["channel", "region"], 2000), 8, max_norm=1.0
            ),
            feature_column.numeric_column("usage", (12,)),
            feature_column.bucketized_column(
                feature_column.numeric_column("tenure", default_value=0.0), [1, 3, 6, 12, 24]
            ),
        ]

    with tf.Graph().as_default():
        columns = make_columns()

    def records(batch: int) -> Array:
        return bagged(
            batch,
            {
                k: (lambda n: words("product", 3000, n), rng.integers(0, top, batch))
                for k, top in (("viewed", 15), ("bought", 4))
            }
            | {
                "weekday": (lambda n: ids(7, n), 1),
                "plan": (lambda n: rng.choice([10, 20, 35, 50, 99], n), mostly(batch)),
                "channel": (lambda n: words("channel", 9, n), 1),
                "region": (lambda n: words("region", 80, n), mostly(batch)),
                "usage": (floats, 12),
                "tenure": (counts, mostly(batch)),
            },
        )

    save_estimator(
        path,
        lambda **options: tf.estimator.DNNClassifier(
            [96, 48],
            columns,
            n_classes=7,
            label_vocabulary=vocabulary("intent", 7),
            batch_norm=True,
            optimizer=sgd,
            **options,
        ),
        columns,
        records,
        lambda batch: rng.choice(vocabulary("intent", 7), batch),
        spread=0.05,
    )
    return lambda batch: {"examples": records(batch)}


def estimator_raw_regressor(path: str) -> Draw:
    """DNNLinearCombinedRegressor on raw tensors: vocabulary file, padded bags, three outputs."""
    listing = Path(path).with_name("stores.txt")
    listing.write_text("\n".join(vocabulary("store-", 4000)))
    store = feature_column.categorical_column_with_vocabulary_file(
        "store", str(listing), 4000, num_oov_buckets=3
    )
    item = feature_column.categorical_column_with_hash_bucket("item", 30000, tf.int64)
    offers = feature_column.categorical_column_with_hash_bucket("offers", 300)
    price = feature_column.numeric_column("price", normalizer_fn=tf.math.log1p)
    month = feature_column.categorical_column_with_identity("month", 12)
    wide = [
        store,
        item,
        offers,
        feature_column.crossed_column([month, "item"], 50000),
        feature_column.crossed_column(
            [feature_column.bucketized_column(price, [0.5, 1, 1.5, 2, 3]), "offers"], 4000
        ),
    ]
    deep = [
        price,
        feature_column.numeric_column("sales", (14,)),
        feature_column.embedding_column(store, 12),
        feature_column.embedding_column(item, 12),
        feature_column.indicator_column(month),
        feature_column.embedding_column(offers, 6, "sum"),
    ]

    def draw(batch: int) -> Feeds:
        return {
            "store": words("store-", 4000, (batch, 1)),
            "item": ids(10**6, (batch, 1)),
            "offers": padded(words("offer", 200, (batch, 4)), 0),
            "price": counts((batch, 1)) + np.float32(0.99),
            "month": rng.integers(0, 12, (batch, 1)),
            "sales": floats((batch, 14)),
        }

    spec = {
        k: tf.io.FixedLenFeature(
            v.shape[1:], tf.string if v.dtype == object else tf.as_dtype(v.dtype)
        )
        for k, v in draw(1).items()
    }

    def receiver() -> Any:
        x = {k: v1.placeholder(f.dtype, (None, *f.shape), k) for k, f in spec.items()}
        return tf.estimator.export.ServingInputReceiver(dict(x), x)

    def make(**options: Any) -> Any:
        return tf.estimator.DNNLinearCombinedRegressor(
            linear_feature_columns=wide,
            dnn_feature_columns=deep,
            dnn_hidden_units=[64, 32],
            dnn_activation_fn=tf.nn.leaky_relu,
            label_dimension=3,
            linear_optimizer=sgd,
            dnn_optimizer=sgd,
            **options,
        )

    save_estimator(
        path,
        make,
        spec,
        lambda batch: serialized({k: v[0] for k, v in draw(1).items()} for _ in range(batch)),
        lambda batch: floats((batch, 3)),
        receiver,
    )
    return draw


def feed_multihead_records(path: str) -> Draw:
    """Video feed on records: 96 features, skewed and weighted bags, shared tables, three heads."""

    def hashed(k: str, n: int, t: Any = tf.string) -> Any:
        return feature_column.categorical_column_with_hash_bucket(k, n, t)

    videos = ("video", "watched", "liked", "shared", "skipped")
    makers = ("creator", "followed", "blocked")
    interests = vocabulary("interest_", 8)
    context = vocabulary("context_", 24)
    rates = vocabulary("rate_", 30)
    totals = vocabulary("total_", 16)
    with tf.Graph().as_default():
        columns = feature_column.shared_embeddings(
            [hashed(k, 600000, tf.int64) for k in videos], 32
        ) + feature_column.shared_embeddings([hashed(k, 200000) for k in makers], 24, "sqrtn")
    columns += [
        feature_column.embedding_column(hashed("viewer", 800000), 16),
        feature_column.numeric_column("cover", (32,)),
    ]
    columns += [
        feature_column.embedding_column(
            feature_column.weighted_categorical_column(hashed(k, 20000), k + "_score"), 12, "mean"
        )
        for k in interests
    ]
    columns += [
        feature_column.embedding_column(
            feature_column.categorical_column_with_vocabulary_list(
                k, vocabulary("c", 300), num_oov_buckets=1
            ),
            6,
        )
        for k in context
    ]
    columns += [
        feature_column.embedding_column(feature_column.crossed_column(["creator", k], 100000), 4)
        for k in context[:4]
    ]
    columns += [feature_column.numeric_column(k, default_value=0.0) for k in rates] + [
        feature_column.bucketized_column(
            feature_column.numeric_column(k, default_value=-1.0), [0, 1, 2, 4, 8, 16, 64]
        )
        for k in totals
    ]

    def records(batch: int) -> Array:
        activity = rng.lognormal(0, 1.3, batch)  # a few viewers have long lists of every kind

        def skewed(mean: float) -> Array:
            return np.minimum(rng.poisson(activity * mean), 1000)

        drawn = {
            k: (lambda n: ids(2 * 10**6, n) * 104729 + 7 * 10**17, skewed(m) if m else 1)
            for k, m in zip(videos, (0, 14, 3, 0.5, 6))
        }
        drawn |= {
            k: (lambda n: words("@creator", 400000, n), skewed(m) if m else 1)
            for k, m in zip(makers, (0, 5, 0.2))
        }
        for k in interests:
            n = skewed(1.2)
            drawn |= {
                k: (lambda n: words("#tag", 30000, n), n),
                k + "_score": (lambda n: rng.uniform(0.05, 1, n), n),
            }
        drawn |= (
            {k: (lambda n: words("c", 300, n), mostly(batch)) for k in context}
            | {k: (lambda n: rng.beta(1, 4, n), mostly(batch)) for k in rates}
            | {k: (counts, mostly(batch)) for k in totals}
        )
        return bagged(
            batch, drawn | {"viewer": (hexes, 1), "cover": (lambda n: floats(n, 0, 0.2), 32)}
        )

    head = tf.estimator.MultiHead(
        [
            tf.estimator.RegressionHead(name=k, inverse_link_fn=link)
            for k, link in (("finish", tf.sigmoid), ("like", tf.sigmoid), ("seconds", tf.exp))
        ]
    )

    def make(**options: Any) -> Any:
        return tf.estimator.DNNEstimator(head, [400, 200, 100], columns, optimizer=sgd, **options)

    save_estimator(
        path,
        make,
        columns,
        records,
        lambda batch: {k: floats((batch, 1)) for k in ("finish", "like", "seconds")},
        spread=0.05,
    )
    return lambda batch: {"examples": records(batch)}


def travel_wide_deep_records(path: str) -> Draw:
    """Wide and deep on records: 92 features, twelve crosses, indicators and lists of places."""
    column = feature_column
    hashed = {"traveller": 700000, "listing": 400000, "host": 150000} | {
        f"place_{k}": (50000, 8000)[k % 2] for k in range(13)
    }
    kinds = {f"kind_{k}": (6, 12, 40, 250)[k % 4] for k in range(24)}
    lists = {f"seen_{k}": (25, 8, 4)[k % 3] for k in range(8)}
    numbers = vocabulary("measure_", 44)
    keyed = {k: column.categorical_column_with_hash_bucket(k, n) for k, n in hashed.items()}
    keyed |= {k: column.categorical_column_with_hash_bucket(k, 200000, tf.int64) for k in lists}
    named = {
        k: column.categorical_column_with_vocabulary_list(k, vocabulary("k", n), num_oov_buckets=1)
        for k, n in kinds.items()
    }
    plain = [column.numeric_column(k, default_value=0.0) for k in numbers]
    binned = [column.bucketized_column(x, [0, 1, 3, 10, 30, 100]) for x in plain[:12]]
    crosses = [column.crossed_column([f"place_{k}", binned[k]], 100000) for k in range(12)]
    wide = [*keyed.values(), *named.values(), *binned, *crosses]
    deep = [column.embedding_column(x, 16) for x in keyed.values()] + plain[12:]
    deep += [
        column.indicator_column(x) if kinds[k] < 20 else column.embedding_column(x, 8)
        for k, x in named.items()
    ]

    def records(batch: int) -> Array:
        drawn = {
            k: (lambda n, rows=rows: hexes(n, rows * 2), mostly(batch, 0.97))
            for k, rows in hashed.items()
        }
        drawn |= {k: (lambda n, m=m: words("k", m, n), mostly(batch)) for k, m in kinds.items()}
        drawn |= {
            k: (lambda n: ids(10**7, n), rng.geometric(1 / mean, batch) - 1)
            for k, mean in lists.items()
        }
        drawn |= {k: (counts, mostly(batch)) for k in numbers[:12]}
        return bagged(batch, drawn | {k: (floats, mostly(batch)) for k in numbers[12:]})

    def make(**options: Any) -> Any:
        return tf.estimator.DNNLinearCombinedClassifier(
            linear_feature_columns=wide,
            dnn_feature_columns=deep,
            dnn_hidden_units=[300, 150, 75],
            linear_optimizer=sgd,
            dnn_optimizer=sgd,
            **options,
        )

    save_estimator(path, make, wide + deep, records, lambda n: ids(2, n), spread=0.05)
    return lambda batch: {"examples": records(batch)}
