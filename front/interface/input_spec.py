"""What users say about a model's inputs and outputs, and the syntax of `--input`."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mo_ext.errors import UsageError, printable
from mo_ext.ir import BOOL, F16, F32, F64, INT32_MAX, STRING, TYPE_BOUNDS, Array, DType
from mo_ext.ir import element_type as short_name
from mo_ext.ir import type_name as long_name
from mo_ext.limits import MAX_RANK

_FORM = "Write NAME[SHAPE]{TYPE}->VALUE, each part optional, as in 'ids[batch,1..20]{i64},n->5'."
_ENTRY = r"(?s)([^\[\]{}]*)(?:\{([^{}]*)\}\s*)?(?:\[([^\[\]]*)\]\s*)?(?:\{([^{}]*)\}\s*)?"
_SIZE = r"([0-9]{1,18})"
_QUOTES = "\"'\u2018\u2019\u201c\u201d"


class DimSpec(NamedTuple):
    """A size that varies within inclusive bounds. Dims of one name are equal on every call."""

    low: int = 0
    high: int | None = None
    name: str | None = None

    def __str__(self) -> str:
        span = f"{self.low or ''}..{'' if self.high is None else self.high}"
        span = str(self.low) if self.low == self.high else span
        if span == "..":
            return self.name or "?"
        return f"{self.name}:{span}" if self.name else span


class InputSpec(NamedTuple):
    """One entry of `--input`. What it leaves out comes from the model."""

    place: str | None = None
    """A signature key, `node`, `node:output` or `input:node`. `None` is the model's next input."""
    shape: tuple[int | DimSpec, ...] | None = None
    dtype: DType | None = None
    value: Array | None = None
    """What the place is frozen to. Text is read once the type is known."""


class Selection(NamedTuple):
    """The part of a model to convert, and the shapes to convert it for."""

    inputs: Sequence[InputSpec] = ()
    outputs: Sequence[str] = ()
    batch: int | DimSpec | None = None
    signature: str | None = None
    exposed: Sequence[str] = ()
    """Further nodes to take out of their functions, as those of the inputs and outputs are."""
    greatest_values: Mapping[str, int] = {}
    """Bounds on the values of some inputs, for those whose entries give none."""


def parse_inputs(
    input: str | None, input_shape: str | None = None, freeze: str | None = None
) -> list[InputSpec]:
    """Read `--input`, `--input_shape` and `--freeze_placeholder_with_value` as one list."""
    specs = [_parse_entry(entry) for entry in _split(input or "")]
    if shapes := _parse_shapes(input_shape or ""):
        specs = _with_shapes(specs, shapes)
    for entry in _split(freeze or ""):
        frozen = _parse_entry(entry)
        if frozen.value is None:
            raise _bad(entry, "it has no value", "Write NAME->VALUE, in quotes for the shell.")
        places = [spec.place if spec.value is None else None for spec in specs]
        if frozen.place in places:
            position = places.index(frozen.place)
            specs[position] = specs[position]._replace(value=frozen.value)
        else:
            specs.append(frozen)
    return specs


def _bad(text: str, problem: str, remedy: str = _FORM) -> UsageError:
    return UsageError(printable(f"Cannot read '{text[:200]}': {problem}.\n{remedy}"))


def _unquoted(text: str) -> str:
    """Without the spaces around it, or the quotes that a shell such as cmd.exe leaves."""
    text = text.strip()
    inside = text[1:-1]
    if len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES and text[0] not in inside:
        return inside.strip()
    return text


def _split(text: str) -> list[str]:
    """The entries between the commas that no bracket encloses."""
    text = _unquoted(text)
    entries, start, depth = [], 0, 0
    for position, character in enumerate(text):
        depth += (character in "[({") - (character in "])}")
        if depth < 0:
            break
        if character == "," and not depth:
            entries.append(text[start:position])
            start = position + 1
    if depth:
        raise _bad(text, "its brackets do not match")
    return [entry for entry in map(_unquoted, [*entries, text[start:]]) if entry]


def _parse_entry(entry: str) -> InputSpec:
    head, arrow, value = entry.partition("->")
    if not (parts := re.fullmatch(_ENTRY, head)) or None not in (parts[2], parts[4]):
        raise _bad(entry, "it is not one name with a shape and a type")
    place, dtype = _unquoted(parts[1]), parts[4] if parts[2] is None else parts[2]
    if place.endswith(")"):
        raise _bad(entry, "a shape takes square brackets here")
    if head.endswith("-") and not arrow:
        raise _bad(entry, "the shell took '>' for a redirection", "Put the whole value in quotes.")
    if arrow and not place:
        raise _bad(entry, "a frozen value needs a name")
    return InputSpec(
        place or None,
        None if parts[3] is None else _parse_dims(parts[3]),
        None if dtype is None else _parse_type(dtype),
        _parse_value(value) if arrow else None,
    )


def _parse_shapes(text: str) -> list[tuple[int | DimSpec, ...]]:
    entries = _split(text)
    if entries and not any(entry[0] in "[(" for entry in entries):
        entries = [f"[{','.join(entries)}]"]
    for entry in entries:
        if entry[0] + entry[-1] not in ("[]", "()"):
            raise _bad(entry, "it is no shape", "Write shapes as in '[1,20],[?,3]'.")
    return [_parse_dims(entry[1:-1]) for entry in entries]


def _with_shapes(
    specs: list[InputSpec], shapes: list[tuple[int | DimSpec, ...]]
) -> list[InputSpec]:
    if not specs:
        return [InputSpec(shape=shape) for shape in shapes]
    if any(spec.shape is not None for spec in specs):
        raise UsageError("Give shapes in --input or in --input_shape, not in both.")
    shaped = [k for k, spec in enumerate(specs) if spec.value is None or len(shapes) == len(specs)]
    if len(shaped) != len(shapes):
        raise UsageError(
            f"--input names {len(shaped)} inputs, but --input_shape has {len(shapes)} shapes.\n"
            "Give one shape for each, in the same order."
        )
    by_position = dict(zip(shaped, shapes))
    return [spec._replace(shape=by_position.get(k)) for k, spec in enumerate(specs)]


def _parse_dims(text: str) -> tuple[int | DimSpec, ...]:
    # Spaces separate dims, so those inside one go first. "1.. 5" stays two dims.
    tight = re.sub(r" ?([:=,]) ?", r"\1", " ".join(text.split())).replace(" .. ", "..")
    words = re.split("[, ]", tight.removesuffix(",")) if tight else []
    if len(words) > MAX_RANK:
        raise _bad(text, f"it is past the limit of {MAX_RANK} dims")
    return tuple(_parse_dim(word, text) for word in words)


def _parse_dim(word: str, shape: str) -> int | DimSpec:
    if word in ("?", "-1", "None"):
        return DimSpec()
    if word.isidentifier():
        return DimSpec(name=word)
    parts = re.fullmatch(rf"(?:([^\W\d]\w*)[:=])?(?:{_SIZE}|{_SIZE}?\.\.{_SIZE}?)", word)
    if not parts:
        remedy = "A dim is a size, ?, bounds such as 1..20 or ..20, a name, or NAME:BOUNDS."
        raise _bad(f"[{shape}]", f"'{word[:40]}' is no dim", remedy)
    name, low, high = parts[1], int(parts[2] or parts[3] or 0), parts[2] or parts[4]
    dim = DimSpec(low, None if high is None else int(high), name)
    if not low <= (INT32_MAX if dim.high is None else dim.high) <= INT32_MAX:
        raise _bad(f"[{shape}]", f"no tensor has the size {word}", "Sizes run from 0 to 2^31-1.")
    return low if low == dim.high and not name else dim


def _parse_type(text: str) -> DType:
    types = [F16, F32, F64, *TYPE_BOUNDS, STRING]
    for dtype in types:
        if text.strip().lower() in (short_name(dtype), long_name(dtype)):
            return dtype
    raise _bad(f"{{{text}}}", "it is no type", f"Use one of {' '.join(map(short_name, types))}.")


def _parse_value(text: str) -> Array:
    """The words of a scalar or of nested lists, in their shape."""
    text = text.strip()
    if not text:
        raise _bad("->", "no value follows")
    if not text.startswith("["):
        return np.array(_unquoted(text), object)
    lists: list[list[object]] = [[]]
    for token in re.findall(r"""[\[\]]|"[^"]*"|'[^']*'|[^\s,\[\]]+""", text):
        if token == "[" and len(lists) <= MAX_RANK:
            lists.append([])
        elif token == "]" and len(lists) > 1:
            finished = lists.pop()
            lists[-1].append(finished)
        else:
            lists[-1].append(_unquoted(token))
    try:
        (nested,) = lists[0]
        np.array(nested, str)  # refuses rows of different lengths
    except ValueError:
        raise _bad(text, "it is not one list with rows of equal length") from None
    return np.array(nested, object)


def value_bounds(value: Array, dtype: DType) -> list[int | DimSpec] | None:
    """The range of each element, if an integer input's value is given as in `[..64,20]`."""
    words = [str(element) for element in value.flat]
    if dtype.kind not in "iu" or not any(".." in word for word in words):
        return None
    return [_parse_dim(word, ",".join(words)) for word in words]


def typed_value(value: Array, dtype: DType, place: str) -> Array:
    """A frozen value in the type of its place, which must hold it exactly or be a float."""
    elements = []
    for element in value.ravel().tolist():
        try:
            elements.append(_typed_element(element, dtype))
        except ValueError, TypeError, OverflowError:
            raise UsageError(
                printable(f"Cannot freeze '{place}' to {element!r}: it is no {long_name(dtype)}.")
            ) from None
    with np.errstate(over="ignore"):
        return np.array(elements, dtype).reshape(value.shape)


def _typed_element(element: object, dtype: DType) -> object:
    if dtype == STRING:
        return (
            element if isinstance(element, bytes) else str(element).encode(errors="surrogateescape")
        )
    text = str(element).lower()
    text = {"true": "1", "false": "0"}.get(text, text)
    if dtype.kind == "f":
        return float(text)
    number = int(text.removesuffix(".0"))
    low, high = TYPE_BOUNDS.get(dtype, TYPE_BOUNDS[BOOL])
    if not low <= number <= high:
        raise ValueError
    return number
