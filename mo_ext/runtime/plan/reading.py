"""Reads the JSON of a plan, whose format `docs/plan.md` describes."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ..weights import Weights
from .binding import (
    F32,
    I32,
    STRING,
    U8,
    Array,
    Body,
    Instruction,
    InvalidPlan,
    PlanContext,
    Register,
    Stored,
)

type Visible = MutableMapping[int, Register]


def _dtype(name: str) -> np.dtype[Any]:
    dtype = STRING if name == "string" else np.dtype(name)
    if name != "string" and (dtype.kind not in "biuf" or dtype.name != name):
        raise InvalidPlan(f"it has the unknown type {name!r}")
    return dtype


class PlanReader:
    """Holds each register to one definition, which comes before all of its uses."""

    def __init__(self, plan: Any, weights: Weights, context: PlanContext) -> None:
        self._types, self._weights, self._context = plan["tensors"], weights, context
        self._defined: Visible = {}
        self._constants: Visible = {}
        for key, entry in plan["constants"].items():
            register = self._define(int(key), self._constants)
            register.stored = self._stored(entry, register)

    def body(self, entry: Any, outer: Visible | None = None) -> Body:
        visible: Visible = ChainMap(dict(outer or {}), self._constants)
        inputs = tuple(self._define(number, visible) for number in entry["inputs"])
        instructions = [self._instruction(visible, *fields) for fields in entry["steps"]]
        return Body(inputs, instructions, tuple(visible[number] for number in entry["outputs"]))

    def registers(self, numbers: Sequence[int]) -> list[Register]:
        return [self._defined[number] for number in numbers]

    def _define(self, number: int, visible: Visible) -> Register:
        if number in self._defined or number < 0:
            raise InvalidPlan(f"it sets tensor {number} twice")
        dtype, shape = self._types[number]
        visible[number] = self._defined[number] = Register(_dtype(dtype), shape)
        return visible[number]

    def _instruction(
        self, visible: Visible, name: str, node: str, ports: Any, attributes: Any, outputs: Any
    ) -> Instruction:
        fields: dict[str, Any] = {}
        read: list[int] = []
        for port, given in ports.items():
            if isinstance(given, list):
                fields[port] = tuple(visible[number] for number in given)
                read += given
            elif given is None:
                fields[port] = None
            else:
                fields[port] = visible[given]
                read.append(given)
        inputs = tuple(visible[number] for number in read)
        for key, value in attributes.items():
            fields[key] = self._attribute(value, read, inputs)
        made = tuple(self._define(number, visible) for number in outputs)
        return Instruction(name, str(node), fields, inputs, made, self._context)

    def _attribute(self, value: Any, read: list[int], inputs: tuple[Register, ...]) -> Any:
        match value:
            case list():
                return tuple(self._attribute(item, read, inputs) for item in value)
            case {"bytes": text}:
                return text.encode("latin-1")
            case {"type": name}:
                return _dtype(name)
            case {"tensor": number}:
                return self._constants[number]
            case {"steps": _}:
                return self.body(value, dict(zip(read, inputs)))
        return value

    def _array(self, offset: int, dtype: str, shape: list[int]) -> Array:
        if min([offset, *shape]) < 0 or dtype == "string":
            raise InvalidPlan("a constant has an impossible place or shape")
        return self._weights.array(offset, _dtype(dtype), shape)

    def _stored(self, entry: Any, register: Register) -> Stored:
        array = self._array(*entry["data"])
        size = prod(register.shape)  # type: ignore[arg-type]
        if register.dtype == STRING:
            ends = self._array(*entry["ends"]).ravel()
            steps = np.diff(ends, prepend=0, append=array.size)
            if (array.dtype, ends.dtype, ends.size) != (U8, I32, size) or steps.min() < 0:
                raise InvalidPlan("the strings of a constant overlap or lie outside it")
            return Stored(array, ends=ends)
        for axis, order in entry.get("rearranged", ()):
            array = array.T if order is None else np.take(array, order, axis)
        if entry.get("is_repeated"):
            array = np.broadcast_to(array, register.shape)  # type: ignore[arg-type]
        scales = self._array(*entry["row_scales"]) if "row_scales" in entry else None
        fits = scales is None or (scales.dtype, scales.shape) == (F32, array.shape[:1])
        if array.shape != register.shape or not fits:
            raise InvalidPlan("a constant does not have its tensor's shape")
        return Stored(array, scales)
