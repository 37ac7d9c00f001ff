"""Made-up words and sentences."""

import numpy as np

from ...cases import Array
from ..sampling import rng


def _lexicon(draws: int = 70_000) -> list[str]:
    own = np.random.default_rng(1)
    starts = ["", *"bcdfghklmnprstw", "th", "st", "ch"]
    syllables = [start + vowel for start in starts for vowel in "aeiou"]
    rows = own.integers(0, len(syllables), (draws, 4)).tolist()
    lengths, endings = own.integers(1, 5, draws), own.integers(0, 5, draws)
    spelled = (
        "".join(syllables[k] for k in row[:length]) + ("", "", "s", "n", "d")[ending]
        for row, length, ending in zip(rows, lengths, endings)
    )
    return list(dict.fromkeys(spelled))


LEXICON = _lexicon()


def _as_written(word: str, chance: float) -> str:
    if chance < 0.1:
        return word.title()
    return word + ("," if chance < 0.17 else "." if chance < 0.22 else "é" * int(chance < 0.225))


def sentences(batch: int, known: int, least: int, most: int) -> Array:
    """Words by Zipf's law, with capitals, punctuation, accents and some beyond the `known`."""
    lines = []
    for _ in range(batch):
        length = rng.integers(least, most + 1)
        ranks = (float(known * 1.3) ** rng.random(length)).astype(int) - 1
        line = " ".join(map(_as_written, (LEXICON[k] for k in ranks), rng.random(length)))
        lines.append((line + ".!?"[rng.integers(3)]).encode())
    return np.array(lines, object)
