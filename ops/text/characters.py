"""Properties of characters, as tensorflow-text has them from ICU 77, which is Unicode 16.

They are stored, since Python lacks some and changes others from one release to the next.
scripts/make_character_tables.py writes them.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mo_ext.ir import I32, Array, Const

type CharacterProperty = Literal["script", "whitespace", "stands_alone", "ignorable"]
"""What stands alone is a word by itself to BERT: punctuation and Chinese characters."""

CODE_POINTS = 0x110000
_PAGE = 128


@cache
def _tables() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


def property_runs(name: CharacterProperty) -> tuple[Array, Array]:
    """The code points at which a property changes, and its value from each of them on."""
    starts, values = _tables()[name]
    return np.array(starts, I32), np.array(values, I32)


def character_property(name: CharacterProperty) -> Array:
    """Its value for each code point."""
    starts, values = property_runs(name)
    return np.repeat(values, np.diff(starts, append=CODE_POINTS))


def character_table(values: Array) -> Const:
    """An int32 for each code point, in little room: `table[table[point >> 7] + (point & 127)]`."""
    pages = [page.tobytes() for page in values.astype(I32).reshape(-1, _PAGE)]
    places = {page: len(pages) + _PAGE * k for k, page in enumerate(dict.fromkeys(pages))}
    index = np.array([places[page] for page in pages], I32)
    return Const(np.concatenate([index, np.frombuffer(b"".join(places), I32)]))
