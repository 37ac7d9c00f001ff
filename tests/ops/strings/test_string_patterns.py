"""Regular expressions mean in the IR what they mean to TensorFlow."""

import os
import random
import time

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.ops import compile_pattern
from mo_ext.testing import assert_converts, convert_function

pytest.importorskip("openvino_tokenizers")

VECTOR = tf.TensorSpec([None], tf.string)
TEXTS = [
    "baac", "", "a\n", "\nab\nb a", "Żółć_9 ٣ x\u00a0y\v", "<br />Hi<b>", "  K\u212a k  ",
    "a{,2}$1", "\0\nab", "αβγ 日本語", "12-345 6-7", "a\rb",
]  # fmt: skip
BROKEN = [b"a\xc3", b"\xe0\x80\x80a\xed\xa0\x80", b"\xf4\x90\x80\x80\xc0\x80 a\xe2\x82a\xff"]
REWRITES = [
    ("a$", "X"), ("(?m)^.|b$", "X"), (r"\w+", r"<\0>"), (r"\d+|\s+", "$1"), (r"\bx|a\B", "_"),
    (r"[^a-z0-9 ]", ""), ("<[^>]*>", " "), (r"^\s*|\s*$", ""), ("^", ">"), ("a*", ""),
    (r"(\d+)-(?P<n>\d+)", r"\2\\x\1"), ("(?i)k+", "é"), (r"(?i)\W", "."), ("(?U)a+", "-"),
    (r"\p{Greek}|\p{Lu}", "?"), (r"[\PL[:^ascii:]]", ""), ("a{,2}", "!"), (r"\Q$1\E|\x61{2}", "0"),
    ("(?s)a.", "|"), ("a.b", "|"), (r"[]\-a]\101?", "#"), (r"(a)(?:a|b)(c)?", r"\1"),
]  # fmt: skip


@pytest.mark.parametrize("everywhere", [True, False])
def test_replace(everywhere):
    rewrites = REWRITES if everywhere else [*REWRITES[:4], ("a*", "-"), ("$", "!"), ("[ab]", "")]
    model = convert_function(
        lambda x: [tf.strings.regex_replace(x, *rewrite, everywhere) for rewrite in rewrites],
        x=VECTOR,
    )
    for batch in (TEXTS, [], [""], TEXTS[:3]):
        model.assert_matches_tensorflow(x=batch)


def test_full_match():
    patterns = [
        "",
        "a$",
        "b|ba|baac",
        r"(?s).*\pL",
        r"[\d -]+",
        "^a.b$",
        "[^b]*",
        "b.*?a.",
        "b[^c]*c",
        "<.*?>",
        r".*\$",
        r"a\\$",
    ]
    model = convert_function(
        lambda x: [tf.strings.regex_full_match(x, p) for p in patterns], x=VECTOR
    )
    for batch in (TEXTS, [], [""]):
        model.assert_matches_tensorflow(x=batch)
    model.assert_only_load_matches("not valid UTF-8", x=BROKEN)
    assert model.instruction_counts["MatchAutomaton"] == len(patterns)


def test_long_strings():
    def use(x):
        cleaned = [tf.strings.regex_replace(x, p, " ") for p in ("<[^>]*>", r"(?i)\w+", "(?s).+")]
        return cleaned, tf.strings.regex_full_match(x, "<.*>.*")

    assert_converts(use, x=["<" + "long" * 50_000 + ">" + " and short" * 5000])


def test_patterns_as_tensors_on_other_ranks():
    def use(x):
        pattern = tf.constant("a+")
        replaced = tf.strings.regex_replace(x, pattern, tf.constant("é"))
        return replaced, tf.strings.regex_full_match(x[0, 0], pattern)

    assert_converts(use, x=[["aa", "b"], ["", "caat"]])


@pytest.mark.parametrize(
    ("pattern", "text", "problem"),
    [
        ("ab", "ab" * 400, "four times as long"),
        ("(?:a+)+b|c", "a" * 40 + "cb", "too many steps"),
        ("ab", b"ab\xf0\x9f", "not valid UTF-8"),
        ("ab", b"\xed\xa0\x80", "not valid UTF-8"),
    ],
)
def test_the_layers_raise_where_their_library_would_be_silently_wrong(pattern, text, problem):
    model = convert_function(lambda x: tf.strings.regex_replace(x, pattern, "-" * 12), x=VECTOR)
    model.assert_only_load_matches(problem, x=["ab", text])
    model.assert_matches_tensorflow(x=["ab", "xyz"])


@pytest.mark.parametrize(
    ("pattern", "rewrite", "problem"),
    [
        ("a*", "-", "can be empty"),
        ("(a)|b", r"\1", "group 1"),
        ("(a*b?)+", "", "repeats what can be empty"),
        (r"\B", "", "can be empty"),
        (r"\C", "", "not supported"),
        ("a+", "b\\x", "backslash"),
    ],
)
def test_patterns_that_only_load_takes(pattern, rewrite, problem):
    def replace(x):
        return [tf.strings.regex_replace(x, pattern, rewrite, every) for every in (True, False)]

    model = convert_function(replace, x=VECTOR)
    model.assert_matches_tensorflow(x=[*TEXTS, *BROKEN])
    assert problem in str(model.converted.needs_load)


@pytest.mark.parametrize("pattern", ["(?=a)", "[a"])
def test_invalid_patterns_are_refused(pattern):
    with pytest.raises(ConversionError, match="the pattern is invalid"):
        convert_function(lambda x: tf.strings.regex_replace(x, pattern, ""), x=VECTOR)


def test_patterns_that_a_request_gives():
    def use(x, pattern, rewrite):
        replaced = [tf.strings.regex_replace(x, pattern, rewrite, every) for every in (True, False)]
        return replaced, tf.strings.regex_full_match(x, pattern)

    scalar = tf.TensorSpec([], tf.string)
    model = convert_function(use, x=VECTOR, pattern=scalar, rewrite=scalar)
    for pattern, rewrite in [*REWRITES, ("(a)", r"\2"), ("a", "b\\"), ("a", r"\\1"), ("", "-")]:
        model.assert_matches_tensorflow(x=[*TEXTS, *BROKEN], pattern=pattern, rewrite=rewrite)
    model.assert_raises_like_tensorflow("Regex", x=TEXTS, pattern="(", rewrite="")


def test_sequences_of_classes_run_in_a_kernel_on_any_bytes():
    patterns = ["<br />", r"\s+", "[^a-z0-9 ]", r"[^\x00-\x7F]+", r"a\W", "(..)", r"[]a]\S+", "a.*"]
    patterns += ["<[^>]*>", "<.*?>", "a.+?[^a<]", "[^b]<[^ >]+ "]
    draws = np.random.default_rng(0)
    pieces = [*map(str.encode, "<<>ab \né"), b"\xc3", b"\xa9"]
    texts = [b"".join(draws.choice(pieces, k % 30)) for k in range(2000)]
    model = convert_function(
        lambda x: [tf.strings.regex_replace(x, p, new) for p in patterns for new in ("", "<->")],
        x=VECTOR,
    )
    model.assert_only_load_matches("not valid UTF-8", x=[*TEXTS, *BROKEN, *texts])
    assert model.instruction_counts["ReplaceClasses"] == 2 * len(patterns)
    started = time.process_time()
    model.run(x=["<" * 200_000])
    assert time.process_time() - started < 2


def test_time_is_linear_where_each_search_of_re2_reads_the_whole_rest():
    model = convert_function(lambda x: tf.strings.regex_replace(x, "a*b|a", "<>"), x=VECTOR)
    model.run(x=[""])
    started = time.process_time()
    assert model.run(x=["a" * 300_000])[0] == [b"<>" * 300_000]
    assert time.process_time() - started < 2


def test_patterns_that_are_left_to_re2():
    patterns = ["[ab]{16}a", "[Kk]|x", "(?:K|k)|x", "[^é]|é"]
    model = convert_function(
        lambda x: [tf.strings.regex_replace(x, p, "-") for p in patterns], x=VECTOR
    )
    model.assert_only_load_matches("not valid UTF-8", x=[*TEXTS, *BROKEN, "ab" * 20])
    assert model.instruction_counts["ReplacePattern"] == len(patterns)


ATOMS = [*"aabbkKsé.", *map(r"\{}".format, "nwWdsS"), r"\pL", r"\p{^Greek}", "(?s:.)"]
ATOMS += ["[ab]", "[^a]", "[^é]", "[Aa]", "[Kk]"]
PIECES = [*map(str.encode, "aaabbAkK1 \né\u212a\u017fλ😀\0"), b"\xc3", b"\xa9", *BROKEN[1:]]


def random_pattern(draw, depth=3):
    def parts():
        return [random_pattern(draw, depth - 1) for _ in range(draw.randint(1, 3))]

    opening = draw.choice(["(", "(", "(?:", "(?i:", "(?m:", "(?U:"])
    match draw.randrange(7) if depth else 0:
        case 0:
            return draw.choice(ATOMS)
        case 1:
            return draw.choice([*"^$", r"\b", r"\B", r"\A", r"\z", "", *ATOMS[:4]])
        case 2 | 3:
            return "".join(parts())
        case 4:
            return f"{opening}{'|'.join(parts())})"
    times = draw.choice([*"**++??", "{2}", "{1,3}", "{0,2}", "{2,}"]) + draw.choice(["", "", "?"])
    return f"{opening}{random_pattern(draw, depth - 1)}){times}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PATTERN_SEEDS", 1))))
def test_random_patterns(seed):
    def use(x):
        for pattern in patterns:
            groups = range(min(compile_pattern(pattern.encode()).groups, 9) + 1)
            rewrite = draw.choice(["-", *2 * [",".join(rf"<\{k}>" for k in groups)]])
            yield tf.strings.regex_replace(x, pattern, rewrite, draw.random() < 0.8)
            yield tf.strings.regex_full_match(x, pattern)
        yield tf.io.encode_base64(x)  # which spares the test the IR's layers

    draw = random.Random(seed)
    patterns = [random_pattern(draw) for _ in range(60)]
    texts = [b"".join(draw.choices(PIECES, k=k % 9)) for k in range(600)]
    model = convert_function(lambda x: [*use(x)], x=VECTOR)
    for k, pair in enumerate(zip(model.run(x=texts), model.run_tensorflow(x=texts))):
        wrong = [case for case in zip(texts, *pair) if case[1] != case[2]]
        assert not wrong, (patterns[k // 2], wrong[0])
    assert model.instruction_counts["ReplaceAutomaton"] > len(patterns) / 4
