"""Asks tensorflow-text about each character, and writes characters.json."""

import argparse
import json
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as text

TABLES = Path(__file__).resolve().parent.parent / "ops/text/characters.json"
POINTS = np.arange(0x110000, dtype=np.int32)


def runs(values: Any) -> list[list[int]]:
    """Where each run of equal values begins, and its value."""
    starts = np.flatnonzero(np.diff(np.asarray(values, int), prepend=-1))
    return [starts.tolist(), np.asarray(values, int)[starts].tolist()]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    characters = tf.strings.unicode_encode(POINTS[:, None], "UTF-8")
    words = tf.strings.join(["a", characters, "a"])
    pieces = text.FastWordpieceTokenizer(["a", "[UNK]"]).tokenize(words).row_lengths().numpy()
    scripts = tf.strings.unicode_script(POINTS).numpy()
    known = [unicodedata.category(chr(point)) not in ("Cn", "Co", "Cs") for point in POINTS]
    assert np.array_equal(known, scripts != 103), "Python has another version of Unicode than ICU"
    tables = {
        "script": runs(scripts),
        "whitespace": runs(pieces == 2),
        "stands_alone": runs(pieces == 3),
        "ignorable": runs(text.case_fold_utf8(characters) == b""),
    }
    lines = (f'"{name}": {json.dumps(table)}' for name, table in tables.items())
    TABLES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
