"""What the models that are built as TensorFlow 1 graphs have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
columns = v1.feature_column


def mlp(x: Any, widths: Sequence[int], name: str) -> Any:
    for depth, width in enumerate(widths):
        with v1.variable_scope(f"{name}_{depth}"):
            kernel = v1.get_variable("kernel", [x.shape[-1], width])
            x = tf.nn.bias_add(tf.matmul(x, kernel), v1.get_variable("bias", [width]))
            x = tf.nn.relu(x) if width > 1 else x
    return x


def randomise(session: Any, rng: np.random.Generator) -> None:
    """Give every variable values that keep the final sigmoid off its flat ends."""
    for variable in v1.global_variables():
        shape = variable.shape.as_list()
        value = rng.standard_normal(shape, np.float32)
        if "kernel" in variable.name:
            value *= (1.5 / shape[0]) ** 0.5
        else:
            value *= 0.2 if "embedding" in variable.name else 0.08
        session.run(variable.initializer, {variable.initializer.inputs[1]: value})
