"""CTC beam search finds TensorFlow's paths."""

import numpy as np
import tensorflow as tf

from mo_ext.testing import convert_function

LENGTHS = tf.TensorSpec([None], tf.int32)
LOGITS = tf.TensorSpec([None] * 3)


def search(logits, lengths, width, paths, merges=True):
    return tf.raw_ops.CTCBeamSearchDecoder(
        inputs=logits,
        sequence_length=lengths,
        beam_width=width,
        top_paths=paths,
        merge_repeated=merges,
    )


def test_widths_paths_and_repeats():
    def decode(logits, lengths):
        options = (1, 1, True), (2, 2, False), (5, 3, True), (100, 2, False)
        precise = search(tf.cast(logits, tf.float64), lengths, 4, 2)
        return precise, [search(logits, lengths, *x) for x in options]

    model = convert_function(decode, logits=LOGITS, lengths=LENGTHS)
    random = np.random.default_rng(0)
    for steps, batch, classes in (1, 1, 4), (25, 30, 3), (12, 5, 40):
        logits = random.normal(0, 2, (steps, batch, classes))
        model.assert_matches_tensorflow(logits=logits, lengths=random.integers(1, steps + 1, batch))
    model.assert_raises_like_tensorflow("CTCBeamSearch", logits=logits, lengths=[0, 1, 1, 1, 1])


def test_empty_and_impossible_sequences():
    model = convert_function(lambda x, n: search(x, n, 3, 1), x=LOGITS, n=LENGTHS)
    x = np.random.default_rng(1).normal(size=(4, 3, 5))
    x[:, 1, ::2] = -np.inf
    model.assert_matches_tensorflow(x=x, n=[0, 4, -1])
    model.assert_matches_tensorflow(x=x[:, :1, :1], n=[4])
    for logits, lengths in (x, [5, 1, 1]), (x, [1, 1]), (x[:0], [0, 0, 0]), (x[:, :0], []):
        model.assert_raises_like_tensorflow("CTCBeamSearch", x=logits, n=lengths)
