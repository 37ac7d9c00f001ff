"""Gives a model weights like trained ones, and saves it."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ...cases import Array, Feeds
from ..sampling import Draw, rng

Tensors = dict[str, Any]


def trained_value(name: str, shape: Sequence[int], spread: float) -> Array | None:
    """A value for the kinds of weight that start out constant or tiny."""
    kind = name.lower().split(":")[0].split("/")[-1]
    if kind in ("moving_variance", "gamma"):
        return rng.uniform(0.7, 1.3, tuple(shape)).astype("float32")
    is_offset = "bias" in kind or "alpha" in kind or kind in ("beta", "moving_mean")
    if scale := spread if kind.startswith("embedding") else 0.05 * is_offset:
        return rng.standard_normal(tuple(shape), dtype="float32") * np.float32(scale)
    return None


def randomise(model: Any, spread: float = 0.2) -> Any:
    for weight in (x for x in model.weights if "float" in str(x.dtype)):
        value = trained_value(getattr(weight, "path", weight.name), weight.shape, spread)
        if value is not None:
            weight.assign(value)
    return model


def without_ties(draw: Draw, scores: Callable[[Feeds], Any], k: int) -> Draw:
    """Keeps the rows whose best k + 1 scores are so far apart that rounding cannot reorder them."""

    def draw_clear(batch: int) -> Feeds:
        kept: list[Feeds] = []
        while len(kept) < batch:
            feeds = draw(32)
            best = tf.math.top_k(scores(feeds), k + 1).values.numpy()
            is_clear = (-np.diff(best)).min(1) > 1e-4 * np.abs(best).max(1)
            kept += [{key: x[row] for key, x in feeds.items()} for row in np.flatnonzero(is_clear)]
        return {
            key: np.array([row[key] for row in kept[:batch]], x.dtype) for key, x in feeds.items()
        }

    return draw_clear


def specs_like(example: Feeds, single: Container[str] = ()) -> Tensors:
    """The batch size is open, but for the `single` inputs, which have one row."""
    return {
        key: tf.TensorSpec(
            (1 if key in single else None, *x.shape[1:]),
            tf.string if x.dtype == object else x.dtype,
            key,
        )
        for key, x in example.items()
    }


def serve(model: Any, path: str, call: Callable[[Tensors], Tensors], example: Feeds) -> None:
    """Saves the model with `call` as its signature."""
    signature = tf.function(lambda **x: call(x)).get_concrete_function(**specs_like(example))
    tf.saved_model.save(model, path, signatures=signature)


def tensors(feeds: Feeds) -> Tensors:
    return {key: tf.constant(x) for key, x in feeds.items()}
