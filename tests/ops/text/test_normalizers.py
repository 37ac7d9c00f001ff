"""The normalizers of tensorflow-text."""

import unicodedata

import numpy as np
import tensorflow as tf
import tensorflow_text as text

from mo_ext.testing import convert_function


def test_normal_forms_and_case_folding(texts, characters):
    def normalize(x):
        forms = [text.normalize_utf8(x, form) for form in ("NFC", "nfd", "NFKC", "NFKD")]
        return text.case_fold_utf8(x), forms

    model = convert_function(normalize, x=tf.TensorSpec([None, None], tf.string))
    decomposed = [unicodedata.normalize("NFD", line.decode()).encode() for line in characters]
    marked = [line.replace(b"a", "\u0323\u0301".encode()) for line in characters[:20]]
    long_run = ["a" + "\u0301\u0323\u0345" * 500]
    for x in texts, characters, decomposed, marked, long_run, []:
        model.assert_matches_tensorflow(x=np.array(x, object)[None])


def test_the_fast_normalizer(texts, characters):
    def normalize(x):
        plain, lower = map(text.FastBertNormalizer, (False, True))
        return plain.normalize(x), lower.normalize(x), lower.normalize_with_offsets(x)

    model = convert_function(normalize, x=tf.TensorSpec([None], tf.string))
    for x in texts, characters, [], [""]:
        model.assert_matches_tensorflow(x=x)
