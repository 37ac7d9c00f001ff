"""Strings to code points and back."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

TEXTS = ["café", "", "a\x01€😀\x7f\u0080߿ࠀ\uffff", "\ufeff\U0010ffff", ""]
POINTS = [65, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFD, 0x10000, 0x10FFFD]
STRANGE = [-1, 0xD800, 0xDFFF, 0xFDD0, 0xFDEF, 0xFDF0, 0xFFFE, 0xFFFF, 0x1FFFE, 0x110000]


def decode(x):
    return (
        tf.strings.unicode_decode_with_offsets(x, "UTF-8"),
        tf.strings.unicode_decode(x, "utf8", replace_control_characters=True, replacement_char=63),
    )


def test_decoding():
    model = convert_function(decode, x=tf.TensorSpec([None], tf.string))
    for texts in (TEXTS, [], [""]):
        model.assert_matches_tensorflow(x=texts)
    assert_converts(decode, x=[TEXTS[:2], TEXTS[2:4]])


def test_text_that_is_not_valid():
    def use(x):
        options = [
            {"errors": errors, "replace_control_characters": controls, "replacement_char": 0xD800}
            for errors, controls in [("replace", False), ("ignore", False), ("replace", True)]
        ]
        return (
            [tf.strings.unicode_decode_with_offsets(x, "UTF-8", **some) for some in options],
            [tf.strings.unicode_transcode(x, "UTF-8", "UTF-8", **some) for some in options],
            tf.strings.lower(x, "utf-8"),
            tf.strings.upper(x, "utf-8"),
            tf.strings.substr(x + "ab", -2, 1, "UTF8_CHAR"),
        )

    edges = b"\x01Aa\x80\x8f\x90\x9f\xa0\xa3\xbf\xc1\xc2\xce\xe0\xe2\xed\xf0\xf1\xf4\xf5"
    random = np.random.default_rng(0)
    texts = [bytes(random.choice([*edges], k % 9).tolist()) for k in range(3000)]
    model = convert_function(use, x=tf.TensorSpec([None], tf.string))
    model.assert_matches_tensorflow(x=TEXTS)
    model.assert_only_load_matches("not valid UTF-8", x=texts)


def test_control_characters_in_each_mode():
    def use(x):
        return [
            tf.strings.unicode_decode(x, "UTF-8", errors, replace_control_characters=True)
            for errors in ("strict", "ignore")
        ]

    assert_converts(use, x=TEXTS)


def test_splitting_raises_on_a_character_that_is_cut_in_two():
    model = convert_function(
        lambda x: tf.strings.unicode_split(x, "UTF-8", "strict"), x=tf.TensorSpec([None], tf.string)
    )
    model.assert_raises_like_tensorflow("UnicodeDecode", x=[b"\xc3", b"\xa9"])
    for texts in (["café", "", "€😀"], [], [""]):
        model.assert_matches_tensorflow(x=texts)


@pytest.mark.parametrize("errors", ["replace", "ignore", "strict"])
def test_encoding(errors):
    def encode(points, splits):
        return tf.raw_ops.UnicodeEncode(
            input_values=points, input_splits=splits, output_encoding="UTF-8", errors=errors
        )

    vector = tf.TensorSpec([None], tf.int32)
    model = convert_function(encode, points=vector, splits=vector)
    model.assert_matches_tensorflow(points=POINTS, splits=[0, 3, 3, 10])
    model.assert_matches_tensorflow(points=[], splits=[0, 0])
    if errors == "strict":
        model.assert_raises_like_tensorflow("UnicodeEncode", points=[0xD800], splits=[0, 1])
    else:
        model.assert_matches_tensorflow(points=STRANGE, splits=list(range(11)))


def test_other_encodings_are_refused():
    with pytest.raises(ConversionError, match="must be UTF-8"):
        assert_converts(lambda x: tf.strings.unicode_decode(x, "UTF-16-BE"), x=["ab"])
