"""Models of DeepCTR and DeepMatch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from deepctr import models as deepctr_models
from deepctr.feature_column import DenseFeat, SparseFeat, VarLenSparseFeat
from deepmatch import models as deepmatch_models
from deepmatch.utils import NegativeSampler

from ....cases import Feeds
from ...sampling import Draw, hexes, ids, rng
from ..saving import Tensors, randomise, trained_value

v1 = tf.compat.v1


def fields(
    count: int, width: int, sizes: Sequence[int], prefix: str = "f", **options: Any
) -> list[Any]:
    return [
        SparseFeat(f"{prefix}{k}", sizes[k % len(sizes)], width, **options) for k in range(count)
    ]


def feeder(columns: list[Any], names: list[str]) -> Draw:
    """Requests for DeepCTR's feature columns."""

    def draw(batch: int) -> Feeds:
        feeds, lengths = {}, {}
        for column in columns:
            if isinstance(column, DenseFeat):
                feeds[column.name] = rng.random((batch, column.dimension), dtype="float32")
                continue
            shape = (batch, getattr(column, "maxlen", 1))
            values = (
                hexes(shape, column.vocabulary_size * 3)
                if column.dtype == "string"
                else ids(column.vocabulary_size, shape, 1, column.dtype)
            )
            if isinstance(column, VarLenSparseFeat):
                n = lengths.setdefault(
                    column.length_name or column.name,
                    rng.integers(1, column.maxlen + 1, (batch, 1), dtype="int32"),
                )
                values[np.arange(column.maxlen) >= n] = b"0" if column.dtype == "string" else 0
                if column.length_name:
                    feeds[column.length_name] = n
                if column.weight_name:
                    feeds[column.weight_name] = rng.random((*shape, 1), dtype="float32")
            feeds[column.name] = values
        return {k: v for k, v in feeds.items() if k in names}

    return draw


def save_ctr(path: str, model: Any, columns: list[Any], spread: float = 0.2) -> Draw:
    tf.saved_model.save(randomise(model, spread), path)
    return feeder(columns, model.input_names)


def save_match(
    path: str,
    build: Callable[[], tuple[list[Any], Tensors]],
    columns: list[Any],
    spread: float = 0.3,
) -> Draw:
    """DeepMatch wants graph mode. `build` gives the inputs, and the outputs by key."""
    with tf.Graph().as_default(), v1.Session() as session:
        inputs, outputs = build()
        session.run(v1.global_variables_initializer())
        for w in v1.global_variables():
            if w.trainable and (value := trained_value(w.name, w.shape, spread)) is not None:
                w.load(value, session)
        inputs = {x.name.split(":")[0].removesuffix("_1"): x for x in inputs}
        v1.saved_model.simple_save(session, path, inputs, outputs, v1.tables_initializer())
    return feeder(columns, list(inputs))


def deepctr_fibinet(path: str) -> Draw:
    """FiBiNET on 10 sparse and 4 dense features."""
    columns = fields(10, 8, (50, 3000, 20000)) + [DenseFeat(f"d{k}", 1) for k in range(4)]
    return save_ctr(path, deepctr_models.FiBiNET(columns, columns), columns)


def deepctr_mmoe(path: str) -> Draw:
    """MMOE, two tasks on census-like features."""
    columns = fields(28, 4, (9, 50, 17, 3)) + [DenseFeat(f"d{k}", 1) for k in range(7)]
    return save_ctr(
        path,
        deepctr_models.MMOE(columns, tower_dnn_hidden_units=[], task_names=["income", "marital"]),
        columns,
    )


def deepctr_pnn(path: str) -> Draw:
    """PNN with inner and outer products, hashed strings."""
    columns = [*fields(12, 6, (200, 10000), use_hash=True, dtype="string"), DenseFeat("picture", 8)]
    return save_ctr(path, deepctr_models.PNN(columns, use_outter=True), columns)


def deepctr_afm(path: str) -> Draw:
    """AFM with a weighted and a max-pooled sequence."""
    columns = [
        *fields(14, 8, (30, 5000, 700)),
        VarLenSparseFeat(SparseFeat("tags", 4000, 8), 10, "sum", "tags_length", "tags_weight"),
        VarLenSparseFeat(SparseFeat("apps", 2000, 8), 15, "max"),
    ]
    return save_ctr(path, deepctr_models.AFM(columns, columns), columns)


def deepmatch_comirec(path: str) -> Draw:
    """ComiRec self-attentive multi-interest user tower."""
    user = [
        SparseFeat(k, n, 16)
        for k, n in {"user_id": 6041, "gender": 3, "age": 8, "zip": 3440}.items()
    ]
    user.append(
        VarLenSparseFeat(
            SparseFeat("hist_movie_id", 3707, 32, embedding_name="movie_id"), 50, "mean", "hist_len"
        )
    )

    def build() -> tuple[list[Any], Tensors]:
        model = deepmatch_models.ComiRec(
            user,
            [SparseFeat("movie_id", 3707, 32)],
            k_max=2,
            user_dnn_hidden_units=(128, 32),
            sampler_config=NegativeSampler("uniform", 5, "movie_id"),
        )
        return model.user_input, {"interests": model.user_embedding}

    return save_match(path, build, user)


def deepmatch_ncf(path: str) -> Draw:
    """NCF: a factorisation and an MLP branch."""
    user = {"user_id": 6041, "gender": 3, "age": 8, "occupation": 22, "zip": 3440}
    item = {"movie_id": 3707}

    def build() -> tuple[list[Any], Tensors]:
        model = deepmatch_models.NCF(user, item, 20, 100, 20, 20, dnn_hidden_units=[128, 64, 32])
        return model.inputs, {"score": model.output}

    return save_match(path, build, [SparseFeat(k, n) for k, n in (user | item).items()])


def shop_ple(path: str) -> Draw:
    """Shop PLE with three tasks: 90 features, hashed strings, pooled histories."""
    columns = (
        fields(4, 16, (800000, 500000, 200000, 100000), "id", use_hash=True, dtype="string")
        + fields(16, 8, (100000, 5000), "key", use_hash=True, dtype="string")
        + fields(34, 6, (12, 300, 4000), "code")
    )
    columns += [
        VarLenSparseFeat(
            SparseFeat(
                f"history{k}",
                columns[1 + k % 3].vocabulary_size,
                16,
                use_hash=True,
                dtype="string",
                embedding_name=columns[1 + k % 3].name,
            ),
            (30, 12)[k // 3],
            "mean",
        )
        for k in range(6)
    ]
    columns += [DenseFeat(f"rate{k}", 1) for k in range(30)]
    return save_ctr(
        path,
        deepctr_models.PLE(
            columns,
            expert_dnn_hidden_units=(128,),
            task_types=["binary"] * 3,
            task_names=["click", "cart", "order"],
        ),
        columns,
    )


def apps_esmm(path: str) -> Draw:
    """App-install ESMM: 180 features, integer ids, weighted sequences, batch norm."""
    columns = fields(3, 12, (10**6, 600000, 300000), "id", use_hash=True, dtype="int64") + fields(
        117, 4, (100000, 20, 500, 8000, 60, 3), "slot"
    )
    columns += [
        VarLenSparseFeat(
            SparseFeat(f"usage{k}", 100000, 8), 20, "sum", f"usage{k}_length", f"usage{k}_weight"
        )
        for k in range(10)
    ] + [DenseFeat(f"ratio{k}", 1) for k in range(50)]
    return save_ctr(path, deepctr_models.ESMM(columns, (256, 128, 64), dnn_use_bn=True), columns)


def video_deepfm(path: str) -> Draw:
    """Short-video DeepFM: 106 features, hashed strings and integer ids, four pooled histories."""
    columns = fields(6, 10, (900000, 400000, 60000), "id", use_hash=True, dtype="string")
    columns += fields(24, 10, (20000, 1500), "key", use_hash=True, dtype="string")
    columns += fields(32, 10, (8, 100, 2500), "code")
    columns += [
        VarLenSparseFeat(SparseFeat(f"history{k}", 150000, 10), (40, 15)[k % 2], "mean")
        for k in range(4)
    ]
    columns += [DenseFeat(f"rate{k}", 1) for k in range(40)]
    return save_ctr(path, deepctr_models.DeepFM(columns, columns), columns, 0.03)
