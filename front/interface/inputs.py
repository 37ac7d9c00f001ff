"""Makes the IR's inputs from what the model declares and what the user adds."""

from collections.abc import Iterable, Sequence
from math import inf, prod
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.errors import ConversionError, UsageError, printable
from mo_ext.ir import (
    MOST_ITEMS,
    STRING,
    Array,
    Const,
    Dim,
    DType,
    Parameter,
    Value,
    current_scope,
    dims,
    type_name,
)
from mo_ext.limits import MAX_SPLAT_BYTES

from ..files import Shape
from .input_spec import DimSpec, InputSpec, Selection, typed_value, value_bounds
from .parsing import Cut

type Sizes = tuple[int | DimSpec, ...]
USUAL_SPARSE_RANK = 2
_RAGGED = (
    "--batch does not suit the values and row splits of a ragged tensor. "
    "If there is one, give each input its shape with --input instead."
)


class Declared(NamedTuple):
    """What the model says of a tensor. `None` is an unknown rank."""

    dtype: DType
    shape: Sizes | None


def stored_sizes(shape: Shape) -> Sizes | None:
    return None if shape is None else tuple(DimSpec() if size is None else size for size in shape)


def inferred_size(dim: Dim) -> int | DimSpec:
    low, high = dims.bounds(dim)
    if isinstance(dim, int):
        return dim
    return DimSpec(int(max(low, 0)), None if high == inf else int(high))


def common_size(a: int | DimSpec, b: int | DimSpec) -> int | DimSpec | None:
    """The sizes that both allow, under the first name, or `None` if there are none."""
    spans = [DimSpec(size, size) if isinstance(size, int) else size for size in (a, b)]
    low = max(span.low for span in spans)
    high = min((span.high for span in spans if span.high is not None), default=None)
    name = spans[0].name or spans[1].name
    if high is not None and high < low:
        return None
    return low if low == high and not name else DimSpec(low, high, name)


def format_sizes(shape: Iterable[object]) -> str:
    return f"[{','.join(map(str, shape))}]"


class Inputs:
    """The inputs of one conversion, in the order in which they were made."""

    def __init__(self, selection: Selection, cuts_parsing: bool = True) -> None:
        self.scope = current_scope()
        self.cuts_parsing = cuts_parsing
        """Whether parsed features become inputs."""
        self.cuts: list[Cut] = []
        self.batch = selection.batch
        self.tensors: dict[Parameter, str] = {}
        """The TensorFlow tensor that each input replaces."""
        self.frozen: dict[str, Array] = {}
        self.unplaced: dict[str, InputSpec] = {}
        """What the user said of names that are no nodes. They may turn out to be features."""
        self.features: dict[str, tuple[Declared, Value]] = {}
        self.meanings: dict[str, object] = {}
        """Which part of which feature of which records each of those stands for."""
        self.optional: set[Value] = set()
        """The inputs that the IR has only if it reads them."""
        self.batch_sizes: dict[object, Value | None] = {}
        """For each tensor of serialized examples, its length as its features tell it."""
        self.sparse: list[tuple[Value, Value]] = []
        """The indices and dense shape of sparse inputs."""
        self._greatest_values = selection.greatest_values
        self.notes: list[str] = []
        self.hints: list[str] = []
        """What may help, should the conversion fail."""
        self._spans: dict[str, tuple[DimSpec, str]] = {}
        self._symbols: dict[str, Dim] = {}
        for spec in selection.inputs:
            self.narrow(spec.shape or (), spec.place or "")

    def narrow(self, shape: Sizes, owner: str) -> None:
        """Note the bounds that one input's shape puts on named dims."""
        for size in shape:
            if isinstance(size, DimSpec) and size.name:
                known, source = self._spans.get(size.name, (size, owner))
                if not isinstance(common := common_size(known, size), DimSpec):
                    raise UsageError(
                        printable(
                            f"One dim cannot be {known} in '{source}' and {size} in '{owner}'."
                        )
                    )
                self._spans[size.name] = common, source if common == known else owner

    def note_assumed_rank(self, indices: str, dense_shape: str) -> None:
        note = (
            f"The sparse input '{indices}' states no rank, so it takes rank {USUAL_SPARSE_RANK}. "
            f"For another, give --input '{indices}[?,3],{dense_shape}[3]'."
        )
        self.notes.append(note)
        self.hints.append(note)

    @property
    def splits_length(self) -> int | DimSpec:
        """The length of a ragged input's row splits under `--batch`."""
        if isinstance(self.batch, int):
            return self.batch + 1
        most = self.batch.high if self.batch else None
        return DimSpec(1, most and most + 1)

    def batched_extent(self, name: str, dense_shape: Value) -> Value:
        """The dense shape of a sparse input under `--batch`."""
        if self.batch is None:
            return dense_shape
        if isinstance(self.batch, DimSpec):
            rows = ops.clamp(dense_shape[:1], 0, self.batch.high or 0)
            problem = f"the sparse tensor must have 0..{self.batch.high} rows, as --batch says"
            ops.check(ops.not_equal(dense_shape[:1], rows), problem)
            return ops.concat([rows, dense_shape[1:]])
        problem = f"the sparse tensor must have {self.batch} rows, as --batch says"
        is_other = ops.not_equal(dense_shape[0], self.batch)
        if is_other.is_always(True):
            raise UsageError(printable(f"'{name}' does not fit: {problem}."))
        ops.check(is_other, problem)
        return ops.concat([ops.const([self.batch], dense_shape.dtype), dense_shape[1:]])

    def fitted(self, name: str, declared: Declared, spec: InputSpec) -> Sizes | None:
        """The shape that both the model and the user allow."""
        given, own = spec.shape, declared.shape
        if given is None or own is None:
            return own if given is None else given
        sizes = [size for size in map(common_size, given, own) if size is not None]
        if not len(given) == len(own) == len(sizes):
            raise UsageError(
                printable(
                    f"The shape {format_sizes(given)} given for '{name}' contradicts the model's "
                    f"own, {format_sizes(own)}."
                )
            )
        return tuple(sizes)

    def batched(self, name: str, shape: Sizes) -> Sizes:
        """`shape` under `--batch`."""
        if self.batch is None or not shape:
            return shape
        if shape[0] not in (0, 1) and common_size(shape[0], self.batch) is None:
            raise UsageError(
                printable(
                    f"--batch {self.batch} does not fit '{name}', whose shape is "
                    f"{format_sizes(shape)}.\nGive each input its shape with --input instead."
                )
            )
        return (self.batch, *shape[1:])

    def add(
        self,
        names: Sequence[str],
        tensor: str,
        declared: Declared,
        spec: InputSpec,
        has_batch: bool = True,
    ) -> Value:
        """A new input, or the constant that it is frozen to, in the type that the model reads."""
        name, dtype = names[0], declared.dtype if spec.dtype is None else spec.dtype
        if (dtype == STRING) != (declared.dtype == STRING):
            raise UsageError(
                printable(
                    f"The type {type_name(dtype)} given for '{name}' contradicts the model's own, "
                    f"{type_name(declared.dtype)}."
                )
            )
        shape = self.fitted(name, declared, spec)
        current_scope().origin = name.removesuffix(":0")
        ranges = None if spec.value is None else value_bounds(spec.value, dtype)
        if ranges and spec.value is not None and spec.value.ndim:
            shape = _in_shape(spec.value, shape, name).shape
        elif spec.value is not None and not ranges:
            array = _in_shape(typed_value(spec.value, dtype, name), shape, name)
            self.frozen[tensor] = array.astype(declared.dtype)
            return Const(self.frozen[tensor])
        elif not ranges and name in self._greatest_values:
            ranges = [DimSpec(0, self._greatest_values[name])]
        if shape is None:
            raise ConversionError(printable(f"The input '{name}' {missing_rank(name)}."))
        if has_batch and spec.shape is None:
            shape = self.batched(name, shape)
            if self.batch and len(shape) == 1 and dtype.kind == "i" and _RAGGED not in self.hints:
                self.hints.append(_RAGGED)
        self.narrow(shape, name)
        label = name.removesuffix(":0")
        sizes = tuple(self._dim(size, f"{label}.{axis}") for axis, size in enumerate(shape))
        fields = tuple(names), dtype, sizes
        parameter = _bounded(*fields, ranges) if ranges else Parameter(*fields)
        self.tensors[parameter] = tensor
        return ops.cast(parameter, declared.dtype)

    def _dim(self, size: int | DimSpec, label: str) -> Dim:
        if isinstance(size, int):
            return size
        if size.name is None:
            return dims.unknown(size.low, size.high, label)
        span = self._spans[size.name][0]
        if span.low == span.high:
            return span.low
        return self._symbols.setdefault(size.name, dims.unknown(*span))


def _bounded(
    names: tuple[str, ...], dtype: DType, shape: tuple[Dim, ...], ranges: Sequence[int | DimSpec]
) -> Parameter:
    """An input with one range for all its elements, or a short vector with a range for each."""
    spans = [(r, r) if isinstance(r, int) else (r.low, r.high or 0) for r in ranges]
    is_open = any(isinstance(r, DimSpec) and (r.high is None or r.name) for r in ranges)
    if is_open or (spans[1:] and (len(shape) > 1 or len(spans) > MOST_ITEMS)):
        raise UsageError(
            printable(
                f"Cannot bound the values of '{names[0]}' like that. Give one range for all of "
                f"them, as in '->..63', or one for each of at most {MOST_ITEMS}: '->[..64,20]'."
            )
        )
    items = tuple(dims.unknown(*span) for span in spans) if spans[1:] else None
    bounds = min(low for low, _ in spans), max(high for _, high in spans)
    return ops.BoundedInput(names, dtype, shape, bounds, items)


def missing_rank(name: str) -> str:
    return f"has no known rank; give its shape as in --input '{name}[?,10]', or [] for a scalar"


def _in_shape(array: Array, shape: Sizes | None, name: str) -> Array:
    """A frozen value in the shape of its place, which a scalar fills and a flat list spells out."""
    if shape is None:
        return array
    if array.ndim == len(shape) and None not in map(common_size, shape, array.shape):
        return array
    fixed = [size for size in shape if isinstance(size, int)]
    if len(fixed) == len(shape):
        if array.ndim <= 1 and array.size == prod(fixed):
            return array.reshape(fixed)
        if not array.ndim and prod(fixed) * array.itemsize <= MAX_SPLAT_BYTES:
            return np.full(fixed, array)
    raise UsageError(
        printable(
            f"The value for '{name}' has the shape {format_sizes(array.shape)}, "
            f"where {format_sizes(shape)} is needed."
        )
    )
