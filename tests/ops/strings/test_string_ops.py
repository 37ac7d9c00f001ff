"""TensorFlow's string ops that need no more than the stock runtime."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError, InferenceError
from mo_ext.testing import assert_converts, convert_function

VECTOR = tf.TensorSpec([None], tf.string)
TEXTS = [
    "The quick, brown  Fox",
    "",
    "  a\tb \n",
    ",a,,b,",
    ":::x::::y::",
    "ababa baba",
    "żÓłć 日本",
]
BATCHES = [TEXTS, [], [""], ["", " "], ["one"], [], [b"\xff\x80 A\xc3", b"\x80\x80a"], TEXTS[::-1]]


def assert_right_on_every_batch(function, batches=BATCHES):
    model = convert_function(function, x=VECTOR)
    for batch in batches:
        model.assert_matches_tensorflow(x=batch)
    static = convert_function(function, x=tf.TensorSpec([len(batches[0])], tf.string))
    static.assert_matches_tensorflow(x=batches[0])
    static.assert_matches_tensorflow(x=batches[0][::-1])


@pytest.mark.parametrize(
    "cases",
    [
        [("", -1), ("", 0), ("", 1), ("", 2)],
        [(",", -1), (",", 2), (", ", -1), ("ł", -1)],
        [("::", -1), ("::", 1), ("aba", -1)],
    ],
    ids=["whitespace", "plain", "overlapping"],
)
def test_split_v2(cases):
    split = tf.raw_ops.StringSplitV2
    assert_right_on_every_batch(lambda x: [split(input=x, sep=s, maxsplit=n) for s, n in cases])


def test_split_at_any_of_some_bytes():
    cases = [(" ,", True), (" ,", False), ("", True)]
    split = tf.raw_ops.StringSplit
    assert_right_on_every_batch(
        lambda x: [split(input=x, delimiter=d, skip_empty=skip) for d, skip in cases]
    )


def test_lengths_case_and_stripping():
    def measure(x):
        stripped = tf.strings.strip(x)
        lengths = [tf.strings.length(stripped, unit=unit) for unit in ("BYTE", "UTF8_CHAR")]
        return stripped, lengths, tf.strings.lower(x[::-1]), tf.strings.upper(x[:, None])

    assert_right_on_every_batch(measure)


def test_case_in_utf8():
    def cases(x):
        return tf.strings.lower(x, "utf-8"), tf.strings.upper(x, "utf-8")

    special = ["ΩΔΩΣ Σ ΩΣΩ Ω.Σ. ΩΣ'Ω", "Σ", "ΩΣ", "Ω", "İŉ straße ǅ ﬃ 𐐀𐐨", "A\0B", "", "Ⱥɐ"]
    everything = ["".join(map(chr, span)) for span in (range(1, 0xD800), range(0xE000, 0x20000))]
    assert_right_on_every_batch(cases, [special, [], [""], TEXTS, everything])


def test_joins():
    def joins(x, y):
        cube = tf.stack([x, y])
        return [
            tf.strings.join([x, "<>", y], separator=", "),
            tf.strings.join([x]),
            x + y,
            tf.strings.reduce_join(cube),
            tf.strings.reduce_join(cube, 1, separator="--"),
            tf.strings.reduce_join(cube, [2, 0], keepdims=True, separator="é"),
            tf.strings.reduce_join(cube[:, :0], 1, separator="-"),
        ]

    assert_converts(
        joins, x=[["a", "", "ccc"], ["d", "é", ""]], y=[["1", "", ""], ["22", "3", "4"]]
    )
    assert_right_on_every_batch(lambda x: [x + "!", tf.strings.reduce_join(x, separator="+")])


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substr(unit):
    def substr(x, pos, length):
        return tf.strings.substr(x, pos, length, unit, name="cut")

    scalar = tf.TensorSpec([], tf.int64)
    model = convert_function(substr, x=VECTOR, pos=scalar, length=scalar)
    texts = ["żółć", "abcdef", b"\x80\x80a\xffbc"]
    for pos, length in [(0, 0), (0, 2), (1, 99), (4, 1), (-1, 1), (-4, 2), (-3, 9), (2, -1)]:
        model.assert_matches_tensorflow(x=texts, pos=pos, length=length)
    model.assert_matches_tensorflow(x=[], pos=1, length=1)
    for pos in (7, -7):
        model.assert_raises_like_tensorflow("cut", x=texts, pos=pos, length=1)
    assert_converts(substr, x=[["żółć"], ["abcdef"]], pos=[0, 1, -2], length=[1, 2, 3])


@pytest.mark.parametrize(
    ("widths", "pad_width", "keeps_short"),
    [([1, 2], 0, False), ([3, 1, 2], -1, False), ([5], 1, True), ([3, 4], 0, True)],
)
def test_ngrams(widths, pad_width, keeps_short):
    def ngrams(x, splits):
        return tf.raw_ops.StringNGrams(
            data=x, data_splits=splits, separator="__", ngram_widths=widths, left_pad="<",
            right_pad=">>", pad_width=pad_width, preserve_short_sequences=keeps_short, name="grams",
        )  # fmt: skip

    model = convert_function(ngrams, x=VECTOR, splits=tf.TensorSpec([None], tf.int64))
    for bad in ([1, 7], [0, 5, 2, 7], [0, 9]):
        model.assert_raises_like_tensorflow("grams", x=TEXTS, splits=bad)
    for x, splits in [(TEXTS, [0, 4, 4, 5, 7]), ([], [0, 0]), ([], [0]), (TEXTS, [0, 7])]:
        model.assert_matches_tensorflow(x=x, splits=splits)


def test_replacing_ascii_characters_takes_any_bytes_and_no_library():
    def replace(x):
        punctuation = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'
        rewrites = [(punctuation, ""), (r"\s", "_"), ("([[:lower:]])", r"<<<<\1\0>>>>")]
        return [tf.strings.regex_replace(tf.strings.lower(x), *rewrite) for rewrite in rewrites]

    assert_right_on_every_batch(replace)
    assert "RegexNormalization" not in convert_function(replace, x=VECTOR).layer_counts


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integers_as_strings(dtype):
    limits = np.iinfo(dtype)
    powers = [sign * 10**k + step for k in range(20) for sign in (1, -1) for step in (-1, 0)]
    numbers = [limits.min, limits.max, *(n for n in powers if limits.min <= n <= limits.max)]
    model = convert_function(lambda x: tf.as_string(x), x=tf.TensorSpec([None], dtype))
    for batch in (numbers, [], [7]):
        model.assert_matches_tensorflow(x=np.array(batch, dtype))


def test_floats_as_strings():
    def formats(x):
        settings = [(-1, -1, ""), (0, -1, ""), (2, 8, "0"), (9, -1, "+"), (0, 5, "#")]
        return [tf.as_string(x, digits, width=width, fill=fill) for digits, width, fill in settings]

    random = np.random.default_rng(0)
    numbers = random.normal(size=2000) * 10.0 ** random.integers(-12, 38, 2000)
    ties = [0.5, 1.5, 2.5, 0.125, 0.375, 9.9999999, 0.999, 0.0, -0.0, 1e-30, 3.4028235e38]
    model = convert_function(formats, x=tf.TensorSpec([None]))
    for batch in (numbers, [*ties, np.inf, -np.inf, np.nan], []):
        model.assert_matches_tensorflow(x=batch)


def test_as_string_formats():
    def formats(x, text):
        filled = [tf.as_string(x, width=5, fill=fill) for fill in ("", " ", "+", "-", "0", "#")]
        justified = [tf.as_string(text, width=3, fill=fill) for fill in ("", "-", "0")]
        return (
            filled,
            justified,
            tf.as_string(x > 0, width=9),
            tf.as_string(x[0, 0], width=30, fill="0"),
        )

    assert_converts(formats, x=[[-12, 0], [1234567, 99]], text=["", "é", "long"])


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "uint64"])
def test_strings_as_integers(dtype):
    model = convert_function(lambda x: tf.strings.to_number(x, dtype, name="read"), x=VECTOR)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    good = [str(low), str(high), "+1", " 12\n", "0" * 40 + "7", "1000000000", str(low // 3)]
    for bad in (str(low - 1), str(high + 1), "", "-", "1.", "- 1", "1 2", "1" + "0" * 30, "9" * 20):
        model.assert_raises_like_tensorflow("read", x=["1", bad])
    for batch in (good, []):
        model.assert_matches_tensorflow(x=batch)


def test_strings_as_floats_are_rounded_to_the_same_bit():
    model = convert_function(lambda x: tf.strings.to_number(x, name="read"), x=VECTOR)
    random = np.random.default_rng(0)
    numbers = random.uniform(1, 10, 3000) * 10.0 ** random.integers(-37, 38, 3000)
    texts = [f"{number:.{k % 22}{'efg'[k % 3]}}" for k, number in enumerate(numbers)]
    texts += ["16777217", "16777219", "8388608.5", "8388609.5", "0.3", "-0", "0e99", "1.", " .5 "]
    texts += ["1E+2", "-Infinity", "inf", "NaN", "1e99", "1e-99", "3.4028235e38", "1e-12345678901"]
    for batch in (texts, []):
        np.testing.assert_array_equal(model.run(x=batch), model.run_tensorflow(x=batch))
    for bad in ("", ".", "e5", "1e", "1e+", "1.2.3", "1e2.5", "infinit", "1f", "+-1"):
        model.assert_raises_like_tensorflow("read", x=[bad])


def test_every_format_of_floats_and_strings():
    def formats(x, text):
        notations = [{"scientific": True}, {"shortest": True}, {}]
        settings = [(-1, -1, ""), (0, 9, "#"), (17, 30, "+"), (3, 12, "-"), (2, -1, " ")]
        floats = [
            tf.as_string(y, digits, width=width, fill=fill, **notation)
            for y in (x, tf.cast(x, tf.float32))
            for notation in notations
            for digits, width, fill in settings
        ]
        return floats, [tf.as_string(text, 3, width=width) for width in (-1, 4)]

    numbers = [0.1, -0.0, 2.5, 1e-310, 1e-40, 123456789.125, 1e300, -np.inf, np.nan, -np.nan]
    model = convert_function(formats, x=tf.TensorSpec([None], tf.float64), text=VECTOR)
    model.assert_matches_tensorflow(x=numbers, text=TEXTS)
    assert "float64" in str(model.converted.needs_load)
    with pytest.raises(ConversionError, match="takes a width only without zeros"):
        assert_converts(lambda x: tf.as_string(x, shortest=True, width=9, fill="0"), x=1e-40)


def test_doubles_and_hexadecimal_floats_are_rounded_to_the_same_bit():
    model = convert_function(
        lambda x: [tf.strings.to_number(x, dtype) for dtype in (tf.float64, tf.float32)], x=VECTOR
    )
    random = np.random.default_rng(0)
    numbers = random.uniform(1, 10, 2000) * 10.0 ** random.integers(-30, 30, 2000)
    texts = [f"{number:.{k % 22}{'efg'[k % 3]}}" for k, number in enumerate(numbers)]
    texts += [*map(float.hex, numbers[:50]), "-0X1.8P+1", "0x.8", "0x1e", "nan(a_1)", "1e-310"]
    texts += [
        "1e-40",
        "9007199254740993",
        "16777217.000000001",
        "1" * 400,
        "0." + "0" * 400 + "1e400",
    ]
    for got, want in zip(model.run(x=texts), model.run_tensorflow(x=texts)):
        np.testing.assert_array_equal(got, want)
    for bad in ("0x", "0x1p", "0x-1", "0xinf", "nan(", "nan(a-b)", "inf()", "1\0", "1_0"):
        model.assert_raises_like_tensorflow("StringToNumber", x=[bad])


def test_separators_that_a_request_gives():
    def splits(x, sep):
        words = [tf.raw_ops.StringSplitV2(input=x, sep=sep, maxsplit=n) for n in (-1, 0, 2)]
        cut = [tf.raw_ops.StringSplit(input=x, delimiter=sep, skip_empty=s) for s in (True, False)]
        return words, cut, tf.raw_ops.StringSplitV2(input=x, sep="aabaa")

    model = convert_function(splits, x=VECTOR, sep=tf.TensorSpec([], tf.string))
    random = np.random.default_rng(0)
    texts = ["".join(random.choice([*"aaab "], n)) for n in (*range(40), 255, 256, 257, 3000)]
    for sep in ("", "a", " b", "aa", "aab", "abaab"):
        model.assert_matches_tensorflow(x=[*texts, *TEXTS], sep=sep)
    assert "separator" in str(model.converted.needs_load)


def test_joins_broadcast():
    matrix = tf.TensorSpec([None, None], tf.string)
    model = convert_function(lambda x, y: tf.add(x, y, name="join"), x=matrix, y=matrix)
    for shapes in [((3, 1), (1, 2)), ((1, 1), (2, 2)), ((0, 1), (1, 2)), ((2, 3), (2, 3))]:
        x, y = (np.resize(np.array(TEXTS, object), shape) for shape in shapes)
        model.assert_matches_tensorflow(x=x, y=y)
    with pytest.raises(InferenceError, match=r"join.* do not broadcast"):
        model.run(x=x, y=y.T)


def test_an_error_in_a_long_batch_names_its_own_node():
    def read(x):
        return tf.strings.to_number(tf.strings.substr(x, 1, 9, name="cut"), name="read") * 2

    model = convert_function(read, x=VECTOR)
    model.assert_raises_like_tensorflow("cut", x=["$1"] * 20_000 + [""])
    model.assert_raises_like_tensorflow("read", x=["$1"] * 20_000 + ["$"])
