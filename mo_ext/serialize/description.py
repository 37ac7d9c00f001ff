"""Reads what an IR's interface record says about its outputs, without loading the model."""

import json
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np


class Description(NamedTuple):
    outputs: dict[str, tuple[np.dtype[Any], list[int | None]]]
    """The type and shape of each output that has them recorded."""
    is_elementwise: bool
    """Whether each element of the outputs depends on that element of the only input alone."""


def read_description(xml: Path) -> Description:
    entry = ElementTree.parse(xml).find("rt_info/mo_convert/interface")
    record = {} if entry is None else json.loads(entry.attrib["value"])
    outputs = (y for y in record.get("outputs", ()) if "type" in y)
    return Description(
        {y["name"]: (np.dtype(y["type"]), y["shape"]) for y in outputs},
        record.get("elementwise", False),
    )
