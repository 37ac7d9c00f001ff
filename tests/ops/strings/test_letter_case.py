"""The stored tables of letter case, and other text that must not depend on Python's Unicode."""

import unicodedata

import numpy as np
import tensorflow as tf

from mo_ext.errors import printable
from mo_ext.ops.strings.letter_case import sigma_contexts
from mo_ext.testing import convert_function


def test_final_sigma_follows_tensorflow_at_both_ends_of_every_range():
    changes = np.flatnonzero(np.diff(sigma_contexts()))
    points = {*changes, *(changes + 1), 0x295, 0x1ACF, 0xA7CE, 0x10FFFF}  # some changed in 17
    forms = "{}Σ", "a{}Σ", "aΣ{}", "aΣ{}a"
    model = convert_function(
        lambda x: tf.strings.lower(x, "utf-8"), x=tf.TensorSpec([None], tf.string)
    )
    model.assert_matches_tensorflow(x=[form.format(chr(p)) for p in points for form in forms])


def test_printable_spells_out_controls_and_keeps_letters_of_any_unicode():
    hidden = {"Cc", "Cf", "Cs", "Zl", "Zp", "Zs"}
    controls = "".join(c for c in map(chr, range(0xE1000)) if unicodedata.category(c) in hidden)
    assert printable(controls).isascii()
    assert printable(controls).replace("\n", "").isprintable()
    assert printable("żółć \ua7ce\u0378") == "żółć \ua7ce\u0378"
