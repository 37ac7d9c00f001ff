"""Reads a converted model's two files, and makes sure that they belong together."""

import io
import json
import os
from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple
from xml.etree import ElementTree

import google_crc32c
import numpy as np

from mo_ext.errors import InferenceError, printable

from .weights import Weights

_RECORD = b"<rt_info><mo_convert>"
_LATEST_PLAN = 1


class ModelFiles(NamedTuple):
    """All that a model needs of its files."""

    path: str
    xml: bytes
    """Empty if the plan runs, and not the layers."""
    interface: Any
    plan: Any
    weights: Weights


def read_files(path: str, wants_plan: bool, packed: bool, mapped: bool) -> ModelFiles:
    weights_path = f"{os.path.splitext(path)[0]}.bin"
    try:
        with open(path, "rb") as file:
            xml = file.read()
        record = _record(xml)
        checksums = json.loads(record.get("checksums", "{}"))
        interface = json.loads(record.get("interface", "{}"))
        plan = _plan(record, checksums)
        if "inputs" in interface and (not wants_plan or (packed and "packed" in interface)):
            plan = None
        if not checksums and not os.path.exists(weights_path):
            return ModelFiles(path, xml, interface, None, Weights.read(io.BytesIO(), 0, ()))
        with open(weights_path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if checksums.get("weights_size", size) != size:
                raise _foreign(weights_path, path)
            ranges = _ranges(plan) if plan and not _has_parts(record["plan"]) else [(0, size)]
            weights = Weights.mapped(file, size) if mapped else Weights.read(file, size, ranges)
    except OSError as error:
        problem = f"cannot read {error.filename or path}: {error.strerror}"
        raise InferenceError(printable(problem)) from None
    except (ValueError, LookupError, TypeError, ElementTree.ParseError) as error:
        problem = f"cannot read {path}: it is damaged ({error}); convert the model again"
        raise InferenceError(printable(problem)) from error
    if checksums.get("weights", weights.checksum) != weights.checksum:
        raise _foreign(weights_path, path)
    return ModelFiles(path, b"" if plan else xml, interface, plan, weights)


def _record(xml: bytes) -> dict[str, str]:
    """What the converter wrote after the layers. It is void once another tool has changed them."""
    start = xml.rfind(_RECORD)
    if start < 0:
        return {}
    entries = ElementTree.fromstring(xml[start:].rstrip().removesuffix(b"</net>"))[0]
    record = {entry.tag: entry.attrib["value"] for entry in entries}
    layers = xml[xml.find(b"<layers>") : start].replace(b"\r\n", b"\n")
    expected = json.loads(record.get("checksums", "{}")).get("layers")
    return record if expected == google_crc32c.value(layers) else {}


def _plan(record: dict[str, str], checksums: Any) -> Any:
    if "plan" not in record:
        return None
    if checksums["plan"] != google_crc32c.value(record["plan"].encode()):
        raise ValueError("its plan does not match its checksum")
    plan = json.loads(record["plan"])
    if plan["version"] > _LATEST_PLAN:
        raise InferenceError(printable(f"the model needs mo_ext {record['version']}: upgrade it"))
    return plan


def _has_parts(plan: str) -> bool:
    """OpenVINO wants the weights in one piece."""
    return '["openvino",' in plan


def _ranges(plan: Any) -> Iterator[tuple[int, int]]:
    for entry in plan["constants"].values():
        for offset, dtype, shape in filter(None, map(entry.get, ("data", "row_scales", "ends"))):
            yield offset, offset + prod(shape) * np.dtype(dtype).itemsize


def _foreign(weights: str, xml: str) -> InferenceError:
    return InferenceError(
        printable(
            f"{weights} is not the file that was written with {xml}: it is damaged, or from "
            "another conversion. Copy both files again, or convert the model again"
        )
    )
