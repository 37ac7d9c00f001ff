"""The tokenizers of tensorflow-text."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.python.ops import (
    fast_wordpiece_tokenizer,
    unicode_script_tokenizer,
    whitespace_tokenizer,
)

from mo_ext.errors import ConversionError, InferenceError
from mo_ext.testing import convert_function

STRINGS = tf.TensorSpec([None], tf.string)
PIECES = [
    *[
        "[UNK]",
        "a",
        "ab",
        "abc",
        "aab",
        "b",
        "##a",
        "##b",
        "##bc",
        "##cab",
        ",",
        "#",
        "###",
        "##,",
        "中",
        "é",
        "##é",
        "e",
        "##1",
        "ж",
    ],
    "[CLS]",
]


def table(pieces=PIECES):
    ids = tf.constant([-1 if piece == "aab" else k for k, piece in enumerate(pieces)], tf.int64)
    return tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(pieces, ids), 1)


def check(function, *batches):
    model = convert_function(function, x=STRINGS)
    for x in *batches, [], [""]:
        model.assert_matches_tensorflow(x=x)
    return model


def test_whitespace_and_scripts(texts, characters):
    def tokenize(x):
        tokenizer = text.WhitespaceTokenizer()
        by_script = text.UnicodeScriptTokenizer().tokenize_with_offsets(tf.concat([x, ["a"]], 0))
        return (
            tokenizer.tokenize_with_offsets(x),
            tokenizer.tokenize(tf.stack([x, x], 1)),
            by_script,
        )

    check(tokenize, texts, characters)


def test_patterns_of_single_characters_run_in_a_kernel(texts, characters):
    def tokenize(x):
        patterns = (r"\s", ""), (r"[a-c]+|\p{Lu}|\.|,", r",|1|\p{Lu}+"), (r"\x{4e2d}|[\s#]", r"\s")
        return [text.regex_split_with_offsets(x, *pair) for pair in patterns]

    assert check(tokenize, texts, characters[:30]).instruction_counts["SplitAtCharacters"] == 3


def test_other_patterns(texts):
    def tokenize(x):
        patterns = ("a+", "a"), (r"^a|\bb", ""), ("(b)c|##", ".*c"), ("[^a]", r"\S")
        patterns += (r"(?m)^.|\B#+|1$", r"^#\B.*"), (r"(?:a*b?)+c", "abc"), ("ab?", r"\C")
        return [text.regex_split_with_offsets(x, *pair) for pair in patterns]

    counts = check(tokenize, texts[:500]).instruction_counts
    assert (counts["SplitAtAutomaton"], counts["SplitAtPattern"]) == (5, 2)


def test_scripts_of_code_points(texts):
    def tokenize(points, splits):
        by_script = unicode_script_tokenizer.gen_unicode_script_tokenizer
        by_space = whitespace_tokenizer.gen_whitespace_tokenizer
        return (
            by_script.unicode_script_tokenize_with_offsets(points, splits),
            by_script.unicode_script_tokenize_with_offsets(points, splits, keep_whitespace=True),
            by_space.whitespace_tokenize_with_offsets(points, tf.cast(splits, tf.int32)),
            tf.strings.unicode_script(points),
        )

    specs = {"points": tf.TensorSpec([None], tf.int32), "splits": tf.TensorSpec([None], tf.int64)}
    model = convert_function(tokenize, **specs)
    rows = tf.strings.unicode_decode(texts, "UTF-8")
    model.assert_matches_tensorflow(points=rows.values, splits=rows.row_splits)
    points = [*range(-2, 0x34000), *range(0xE0000, 0xE0200), 0x10FFFF, 0x110000]
    model.assert_matches_tensorflow(points=points, splits=[0, len(points)])
    for run in model.run, model.run_layers:  # TensorFlow crashes on these
        assert [y.tolist() for y in run(points=[], splits=[0, 0])[:5]] == [[], [0], [], [], [0, 0]]
        with pytest.raises(InferenceError, match="do not cover"):
            run(points=[97], splits=[0, 2])


def test_wordpiece(texts):
    def tokenize(x):
        options = [
            {"token_out_type": tf.int64},
            {"max_bytes_per_word": 4, "max_chars_per_token": 2},
            {"unknown_token": None, "max_bytes_per_word": 9},
            {"split_unknown_characters": True},
            {"split_unknown_characters": True, "unknown_token": None, "suffix_indicator": ""},
        ]
        pieces, plain = table(), {"token_out_type": tf.string}
        return [
            text.WordpieceTokenizer(pieces, **plain | own).tokenize_with_offsets(x)
            for own in options
        ]

    check(tokenize, texts, words())


def words():
    random = np.random.default_rng(1)
    return ["".join(random.choice([*"aabbc#é ,"], random.integers(8))) for _ in range(3000)]


@pytest.mark.parametrize("is_whole", [False, True])
def test_fast_wordpiece(texts, is_whole):
    def tokenize(x):
        options = [
            {"token_out_type": tf.string},
            {"max_bytes_per_word": 4},
            {"vocab": [*PIECES, "##", "###c"], "token_out_type": tf.string},
            *({"suffix_indicator": x, "token_out_type": tf.string} for x in ("", "a") if is_whole),
        ]
        usual = {"vocab": PIECES, "no_pretokenization": is_whole}
        made = [text.FastWordpieceTokenizer(**usual | x) for x in options]
        return [tokenizer.tokenize_with_offsets(x) for tokenizer in made]

    check(tokenize, texts, words())


def test_bert_tokenizers(texts, characters):
    def tokenize(x):
        slow = text.BertTokenizer(table(), lower_case=True, token_out_type=tf.string)
        fast = text.FastBertTokenizer(PIECES, lower_case_nfd_strip_accents=True)
        return slow.tokenize_with_offsets(x), fast.tokenize_with_offsets(x)

    assert "SplitAtPattern" not in check(tokenize, texts, characters[::4]).instruction_counts


def test_detokenizing():
    def detokenize(ids, lengths):
        rows = tf.RaggedTensor.from_row_lengths(ids, lengths)
        pieces = tf.lookup.KeyValueTensorInitializer(PIECES, tf.range(len(PIECES), dtype=tf.int64))
        slow = text.WordpieceTokenizer(tf.lookup.StaticVocabularyTable(pieces, 1))
        fast = text.FastWordpieceTokenizer(PIECES, support_detokenization=True)
        return fast.detokenize(rows), slow.detokenize(rows)

    model = convert_function(
        detokenize, ids=tf.TensorSpec([None], tf.int32), lengths=tf.TensorSpec([None], tf.int64)
    )
    # The table is exported in another order on the way, so only the outputs are compared.
    for ids, lengths in ([1, 7, 2, 6, 8, 14, 0], [3, 0, 3, 1]), ([], [0]):
        expected = [x.tolist() for x in model.run_tensorflow(ids=ids, lengths=lengths)]
        assert [x.tolist() for x in model.run(ids=ids, lengths=lengths)] == expected


@pytest.mark.parametrize("model", [b"", b"\x08\0\0\0" + bytes(3), b"\xff" * 40])
def test_a_damaged_model_is_refused(model):
    raw = fast_wordpiece_tokenizer.gen_fast_wordpiece_tokenizer
    with pytest.raises(ConversionError, match="its model is damaged"):
        convert_function(
            lambda x: raw.fast_wordpiece_tokenize_with_offsets(x, np.frombuffer(model, np.uint8)),
            x=STRINGS,
        )


@pytest.mark.parametrize(
    ("pieces", "indicator", "problem"), [(["a b"], "##", "whitespace"), ([], "", "punctuation")]
)
def test_fast_models_that_match_across_words_are_refused(pieces, indicator, problem):
    with pytest.raises(ConversionError, match=problem):
        check(lambda x: text.FastWordpieceTokenizer(PIECES + pieces, indicator).tokenize(x))
