"""Our time for single ops over TensorFlow's, on a small and a large input.

    python -m benchmarks.single_ops [WORD...]

Words choose the rows that have one of them in their name. The engines take turns in one process.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from timeit import Timer
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as text
from tensorflow.core.protobuf.config_pb2 import CallableOptions

from mo_ext.testing import convert_function

from .cases import Array

_BATCHES, _ROUNDS, _SECONDS = (1, 1024), 5, 0.01
_RANDOM = np.random.default_rng(0)
_TEXT = "the a of Running shoes, café 4K <br /> size-42 12-345 user@shop.com http://a.io/b"
_WORDS = re.findall(r"<.*>|\S+", _TEXT)
_PIECES = ["[UNK]", *dict.fromkeys([*_WORDS, *"abcdefghio", *(f"##{x}" for x in "aeginorsu")])]


def floats(*shape: int) -> Callable[[int], Array]:
    return lambda rows: _RANDOM.normal(size=(rows, *shape)).astype(np.float32)


vectors, images = floats(64), floats(8, 8, 4)


def words(rows: int, count: int = 16) -> Array:
    return _RANDOM.choice(np.array([*map(str.encode, _WORDS)], object), (rows, count))


def sentences(rows: int) -> Array:
    return np.array([b" ".join(row) for row in words(rows)], object)


def encoded(rows: int) -> Array:
    return tf.io.encode_base64(sentences(rows)).numpy()


def definite(rows: int) -> Array:
    x = floats(16, 16)(rows)
    return x @ x.mT + 16 * np.eye(16, dtype=np.float32)


def messages(rows: int) -> Array:
    protos = [tf.make_tensor_proto([x, x[:5]]) for x in sentences(rows)]
    return np.array([x.SerializeToString() for x in protos], object)


def replace(pattern: str, rewrite: str = " ") -> Callable[[tf.Tensor], Any]:
    return lambda x: tf.strings.regex_replace(x, pattern, rewrite)


def seeded(draw: Callable[..., Any], **options: Any) -> Callable[[tf.Tensor], Any]:
    return lambda x: draw(tf.shape(x), [tf.size(x), 1], **options)


def gradient(function: Callable[..., Any], *weight_shape: int) -> Callable[[tf.Tensor], Any]:
    weights = [floats(*weight_shape[1:])(weight_shape[0])] if weight_shape else []
    return lambda x: tf.gradients(tf.square(function(x, *weights)), x)


def beam_search(x: tf.Tensor) -> Any:
    return tf.nn.ctc_beam_search_decoder(tf.transpose(x, [1, 0, 2]), tf.fill([batch(x)], 12), 4)


def batch(x: tf.Tensor) -> tf.Tensor:
    return tf.shape(x)[0]


def decode_proto(x: tf.Tensor) -> Any:
    fields, types = ["dtype", "string_val"], [tf.int32, tf.string]
    return tf.io.decode_proto(x, "tensorflow.TensorProto", fields, types)


def bags(x: tf.Tensor) -> Any:
    return tf.sparse.segment_mean(x, rows := tf.range(batch(x)), rows // 4)


def least_squares(fast: bool) -> Callable[[tf.Tensor], Any]:
    return lambda x: tf.linalg.lstsq(x[..., :8], x[..., 8:], fast=fast)


def bert(x: tf.Tensor) -> Any:
    pieces = tf.lookup.KeyValueTensorInitializer(_PIECES, np.arange(len(_PIECES)))
    return text.BertTokenizer(tf.lookup.StaticVocabularyTable(pieces, 1), lower_case=True).tokenize(
        x
    )


ROWS: dict[str, tuple[Callable[[int], Array], Callable[[tf.Tensor], Any]]] = {
    "regex: a literal": (sentences, replace("<br />")),
    "regex: a class": (sentences, replace("[^a-z0-9 ]")),
    "regex: anchors": (sentences, replace(r"^\s+|\s+$")),
    "regex: stop words": (sentences, replace(r"(?i)\b(the|a|of|and|to)\b")),
    "regex: addresses": (sentences, replace(r"https?://\S+|\w+@\w+\.\w+")),
    "regex: groups": (sentences, replace(r"(\d+)-(\d+)", r"\2 \1")),
    "regex: Unicode": (sentences, replace(r"[^\pL\pN]+")),
    "regex: full match": (sentences, lambda x: tf.strings.regex_full_match(x, r".*\d{3}.*|the.*")),
    "regex: split": (sentences, lambda x: text.regex_split(x, r"\s*,\s*|<br />| ", "<br />")),
    "tokenizer: whitespace": (sentences, lambda x: text.WhitespaceTokenizer().tokenize(x)),
    "tokenizer: scripts": (sentences, lambda x: text.UnicodeScriptTokenizer().tokenize(x)),
    "tokenizer: BERT": (sentences, bert),
    "tokenizer: fast BERT": (sentences, lambda x: text.FastBertTokenizer(_PIECES).tokenize(x)),
    "base64: encode": (sentences, tf.io.encode_base64),
    "base64: decode": (encoded, tf.io.decode_base64),
    "sets: intersection": (words, lambda x: tf.sets.intersection(x[:, :8], x[:, 8:])),
    "sets: union": (words, lambda x: tf.sets.union(x[:, :8], tf.sparse.from_dense(x[:, 8:]))),
    "sets: size": (words, lambda x: tf.sets.size(tf.sparse.from_dense(x))),
    "gradient: dense": (vectors, gradient(lambda x, w: tf.tanh(tf.nn.relu(x @ w)), 64, 64)),
    "gradient: activations": (
        vectors,
        gradient(lambda x: tf.sigmoid(tf.nn.elu(tf.nn.softplus(x)))),
    ),
    "gradient: slice": (vectors, gradient(lambda x: x[:, 3:50:2])),
    "gradient: bags": (vectors, gradient(bags)),
    "gradient: convolution": (
        images,
        gradient(partial(tf.nn.conv2d, strides=1, padding="SAME"), 3, 3, 4, 8),
    ),
    "gradient: max pool": (images, gradient(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"))),
    "gradient: mean pool": (images, gradient(lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"))),
    "gradient: resize": (images, gradient(lambda x: tf.image.resize(x, (12, 12)))),
    "random: uniform": (vectors, seeded(tf.random.stateless_uniform)),
    "random: integers": (vectors, seeded(tf.random.stateless_uniform, maxval=99, dtype=tf.int32)),
    "random: normal": (vectors, seeded(tf.random.stateless_normal)),
    "random: truncated": (vectors, seeded(tf.random.stateless_truncated_normal)),
    "random: classes": (floats(8), lambda x: tf.random.stateless_categorical(x, 4, [1, 2])),
    "random: shuffle": (vectors, lambda x: tf.random.experimental.stateless_shuffle(x, [1, 2])),
    "solver: Cholesky": (definite, tf.linalg.cholesky),
    "solver: triangular": (definite, lambda x: tf.linalg.triangular_solve(x, x[..., :2])),
    "solver: solve": (definite, lambda x: tf.linalg.solve(x, x[..., :2] + 1)),
    "solver: inverse": (definite, tf.linalg.inv),
    "solver: determinant": (definite, tf.linalg.slogdet),
    "solver: lstsq": (floats(24, 10), least_squares(True)),
    "solver: lstsq(fast=False)": (floats(24, 10), least_squares(False)),
    "CTC beam search": (floats(12, 10), beam_search),
    "DecodeProtoV2": (messages, decode_proto),
}


def seconds(*calls: Callable[[], object]) -> list[float]:
    timers = [*map(Timer, calls)]
    counts = [1 + int(_SECONDS / min(timer.repeat(2, 1))) for timer in timers]
    rounds = [[x.timeit(n) / n for x, n in zip(timers, counts)] for _ in range(_ROUNDS)]
    return [*map(median, zip(*rounds))]


def cells(make: Callable[[int], Array], function: Callable[[tf.Tensor], Any]) -> list[str]:
    requests = [*map(make, _BATCHES)]
    spec = tf.TensorSpec([None, *requests[0].shape[1:]], requests[0].dtype)
    model = convert_function(lambda x: function(x), x=spec)
    options = CallableOptions(feed=["x:0"], fetch=model.runner.output_names)
    theirs, found = model._session._make_callable_from_options(options), []
    for x in requests:
        ours, tensorflow = seconds(partial(model.runner, x=x), partial(theirs, x))
        found += f"{ours * 1e6:,.0f}", f"{ours / tensorflow:.2f}"
    return found


def main() -> None:
    print("| Op |", *(f"Batch {n}, µs | Over TensorFlow |" for n in _BATCHES))
    print("|---" + "|--:" * 2 * len(_BATCHES) + "|")
    for name, row in ROWS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            print("|", " | ".join([name, *cells(*row)]), "|", flush=True)


if __name__ == "__main__":
    main()
