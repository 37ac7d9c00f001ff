"""Asks TensorFlow how it changes the case of each character, and writes letter_case.json."""

import argparse
import json
from pathlib import Path

import tensorflow as tf

TABLES = Path(__file__).resolve().parent.parent / "ops/strings/letter_case.json"
CHARACTERS = [chr(point) for point in (*range(1, 0xD800), *range(0xE000, 0x110000))]


def changed(case: str, template: str = "{}") -> list[str]:
    texts = getattr(tf.strings, case)(list(map(template.format, CHARACTERS)), "utf-8")
    return [text.decode() for text in texts.numpy()]


def making_sigma_final(template: str) -> set[int]:
    return {ord(old) for old, new in zip(CHARACTERS, changed("lower", template)) if new[-1] == "ς"}


def edges(points: set[int]) -> list[int]:
    """Where each range of these code points begins, and where it has ended."""
    return sorted(points ^ {point + 1 for point in points})


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    tables: dict[str, object] = {
        case: {old: new for old, new in zip(CHARACTERS, changed(case)) if new != old}
        for case in ("lower", "upper")
    }
    cased = making_sigma_final("{}Σ")
    tables |= {"cased": edges(cased), "ignored": edges(making_sigma_final("a{}Σ") - cased)}
    lines = (f'"{name}": {json.dumps(table)}' for name, table in tables.items())
    TABLES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
