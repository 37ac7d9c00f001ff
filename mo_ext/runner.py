"""Calls a converted model with named arrays."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .engine import Engine, holds_strings
from .errors import InferenceError, printable
from .padded_calls import PaddedCalls

_INTERFACE_KEY = ["mo_convert", "interface"]


def load(
    path: str | os.PathLike[str],
    *,
    device: str = "CPU",
    config: Mapping[str, object] | None = None,
) -> "Runner":
    """Compile the IR at `path`, in f32 unless the OpenVINO properties in `config` say otherwise."""
    return Runner(Engine(os.fspath(path), device, config or {}))


@dataclass(frozen=True, slots=True)
class Input:
    """What one input takes. Dims with the same name have the same size in every input."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    sizes: tuple[range, ...]

    def convert(self, value: ArrayLike) -> NDArray[Any]:
        """`value` in this input's type. Only a float may be rounded."""
        if self.dtype.kind == "S":
            return self._encode(value)
        try:
            array = np.asarray(value)
        except ValueError:
            raise self.error("has rows of unequal length; pad them") from None
        if array.dtype.kind == "O":
            array = np.array(array.tolist())
        if array.size and array.dtype.kind not in "biuf":
            raise self.error(f"takes {self.dtype}, not {array.dtype}")
        with np.errstate(invalid="ignore"):
            converted = array.astype(self.dtype)
        if self.dtype.kind != "f" and not np.array_equal(converted, array):
            raise self.error(
                f"takes {self.dtype}, which cannot hold {array[converted != array][0]}"
            )
        return converted

    def _encode(self, value: ArrayLike) -> NDArray[Any]:
        if isinstance(value, np.ndarray) and value.dtype.kind == "S":
            return value
        items = np.asarray(value, object)
        texts = [item.encode() if isinstance(item, str) else item for item in items.flat]
        for text in texts:
            if not isinstance(text, bytes):
                raise self.error(f"takes strings, not {type(text).__name__}")
            if text.endswith(b"\0"):
                raise self.error("has a string that ends in a NUL byte, which OpenVINO would drop")
        return np.array(texts, bytes).reshape(items.shape)

    def error(self, problem: str) -> InferenceError:
        return InferenceError(printable(f"input {self.name!r} {problem}"))


class Results(dict[str, NDArray[Any]]):
    """Outputs by primary name. Their other names, such as `y` for `y:0`, also index."""

    aliases: Mapping[str, str]

    def __missing__(self, name: str) -> NDArray[Any]:
        if self.aliases.get(name, name) == name:
            raise KeyError(name)
        return self[self.aliases[name]]


class Runner:
    """A model as a function from named arrays to named arrays. Any thread may call it."""

    def __init__(self, engine: Engine) -> None:
        model = engine.model
        interface = _read_interface(model)
        self._engine = PaddedCalls(engine, interface) if "input_lengths" in interface else engine
        self.inputs = tuple(map(_describe_input, interface["inputs"], model.inputs))
        self.output_names: tuple[str, ...] = tuple(entry["name"] for entry in interface["outputs"])
        self._positions = _positions_by_name([spec.name for spec in self.inputs], model.inputs)
        self._output_aliases = {
            name: self.output_names[position]
            for name, position in _positions_by_name(self.output_names, model.outputs).items()
        }
        self._accepted_shapes: list[tuple[int, ...]] = []

    def __call__(
        self, feeds: Mapping[str, ArrayLike] | None = None, /, **more_feeds: ArrayLike
    ) -> Results:
        arrays = self.arrange(feeds or {}, more_feeds)
        shapes = [array.shape for array in arrays]
        if shapes != self._accepted_shapes:
            self._check_shapes(shapes)
            self._accepted_shapes = shapes
        results = Results(zip(self.output_names, self._engine.run(arrays), strict=True))
        results.aliases = self._output_aliases
        return results

    def arrange(self, *groups: Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
        """One array for each input, in the inputs' order and types."""
        inputs, positions = self.inputs, self._positions
        arrays: list[Any] = [None] * len(inputs)
        for feeds in groups:
            for name, value in feeds.items():
                position = positions.get(name)
                if position is None:
                    known = _listed([spec.name for spec in inputs])
                    raise InferenceError(f"the model has no input {name!r}; it takes {known}")
                spec = inputs[position]
                if arrays[position] is not None:
                    raise spec.error("is given twice")
                ready = type(value) is np.ndarray and value.dtype == spec.dtype
                arrays[position] = value if ready else spec.convert(value)
        if sum(map(len, groups)) < len(inputs):
            missing = [spec.name for spec, a in zip(inputs, arrays, strict=True) if a is None]
            raise InferenceError(f"missing inputs: {_listed(missing)}")
        return arrays

    def _check_shapes(self, shapes: Sequence[tuple[int, ...]]) -> None:
        named_dims: dict[str, tuple[int, str]] = {}
        for spec, shape in zip(self.inputs, shapes, strict=True):
            if len(shape) != len(spec.sizes) or not all(map(range.__contains__, spec.sizes, shape)):
                expected = ", ".join(map(_spelled, spec.shape, spec.sizes))
                raise spec.error(f"takes shape [{expected}], not {list(shape)}")
            for dim, size in zip(spec.shape, shape, strict=True):
                if isinstance(dim, str) and dim.isidentifier():
                    first_size, source = named_dims.setdefault(dim, (size, spec.name))
                    if size != first_size:
                        raise spec.error(f"has {dim} = {size}, but {source!r} has {first_size}")


def _spelled(dim: int | str, sizes: range) -> str:
    is_bounded_name = str(dim).isidentifier() and sizes.stop < 2**62
    return f"{dim}:{sizes.start}..{sizes[-1]}" if is_bounded_name else str(dim)


def _read_interface(model: Any) -> Any:
    """The names and shapes that the converter recorded, or else those of the ports."""
    if model.has_rt_info(_INTERFACE_KEY):
        return json.loads(model.get_rt_info(_INTERFACE_KEY).astype(str))
    return {
        "inputs": [
            {"name": _port_name(port), "shape": [str(dim) for dim in port.get_partial_shape()]}
            for port in model.inputs
        ],
        "outputs": [{"name": _port_name(port)} for port in model.outputs],
    }


def _port_name(port: Any) -> str:
    return str(min(port.get_names(), default=port.get_node().get_friendly_name()))


def _describe_input(entry: Any, port: Any) -> Input:
    dtype = np.dtype(bytes if holds_strings(port) else port.get_element_type().to_dtype())
    bounds = entry.get("bounds") or [(d.min_length, d.max_length) for d in port.get_partial_shape()]
    sizes = tuple(range(low, high + 1 if high >= 0 else 2**62) for low, high in bounds)
    return Input(entry["name"], dtype, tuple(entry["shape"]), sizes)


def _positions_by_name(primary_names: Sequence[str], ports: Sequence[Any]) -> dict[str, int]:
    """Where each name leads. A primary name wins over a port's name, and that over a short form."""
    described = enumerate(ports[: len(primary_names)])  # a static IR's lengths come last
    positions = {name: position for position, port in described for name in port.get_names()}
    positions |= {name: position for position, name in enumerate(primary_names)}
    return {name.removesuffix(":0"): position for name, position in positions.items()} | positions


def _listed(names: Sequence[str], limit: int = 8) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + rest
