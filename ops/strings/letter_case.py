"""TensorFlow's tables for changing the case of UTF-8 text, which are those of Unicode 16.

They are stored, since Python's own differ from one release to the next.
scripts/make_case_tables.py writes them.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mo_ext.ir import Array

type Case = Literal["lower", "upper"]

IGNORED, CASED, UNCASED = range(3)


@cache
def _tables() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


@cache
def case_mapping(case: Case) -> Mapping[int, bytes]:
    """The UTF-8 text that each code point becomes, if it changes, in the order of code points."""
    return {ord(old): new.encode() for old, new in _tables()[case].items()}


@cache
def sigma_contexts() -> Array:
    """`IGNORED`, `CASED` or `UNCASED` for each code point. Those past the end are like the last.

    A capital sigma becomes a final one if, ignored characters aside, a cased one comes before it
    and none after it.
    """
    ranges = {CASED: _tables()["cased"], IGNORED: _tables()["ignored"]}
    kinds = np.full(max(map(max, ranges.values())) + 1, UNCASED, np.int8)
    for kind, edges in ranges.items():
        for begin, end in zip(edges[::2], edges[1::2]):
            kinds[begin:end] = kind
    return kinds
