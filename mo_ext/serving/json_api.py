"""The bodies of TensorFlow Serving's REST requests and responses."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mo_ext.limits import MAX_RANK

from . import messages
from .methods import Version
from .status import RequestError
from .tensors import Arrays, numpy_type

# The JSON values that each kind of numpy type takes.
_ACCEPTED: dict[str, set[type]] = {
    "b": {bool},
    "i": {int},
    "u": {int},
    "f": {int, float},
    "O": {str, bytes},
}
_WORDS = {
    bool: "a boolean", int: "an integer", float: "a decimal", str: "a string", bytes: "b64",
    dict: "an object", list: "a list", type(None): "null",
}  # fmt: skip


def answer(version: Version, method: str, body: bytes) -> bytes:
    """The response to `:predict`, `:classify` or `:regress`."""
    request = _parse(body)
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise RequestError("signature_name must be a string")
    try:
        if method == "predict":
            return dump(_predict(version, name, request))
        examples = _examples(request)
    except UnicodeEncodeError:
        raise RequestError('a string is not valid Unicode; send it as {"b64": ...}') from None
    if method == "regress":
        return dump({"results": version.regressions(name, examples).tolist()})
    return dump({"results": np.stack(version.classes(name, examples), -1, dtype=object).tolist()})


def dump(response: object) -> bytes:
    return json.dumps(response, default=_as_text).encode()


def _as_text(data: bytes) -> object:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _as_b64(data)


def _as_b64(data: bytes) -> object:
    return {"b64": base64.b64encode(data).decode()}


def _from_b64(item: dict[str, Any]) -> object:
    if len(item) != 1 or not isinstance(text := item.get("b64"), str):
        return item
    try:
        digits = "".join(text.split()).rstrip("=")  # Tools wrap lines, and some do not pad.
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise RequestError(f"{text[:40]!r} is not base64") from None


def _parse(body: bytes) -> dict[str, Any]:
    try:
        request = json.loads(body, object_hook=_from_b64)
    except RecursionError:
        raise RequestError(f"the JSON nests past the limit of {MAX_RANK} dimensions") from None
    except ValueError as error:
        raise RequestError(f"JSON Parse error: {error}") from None
    if not isinstance(request, dict):
        raise RequestError("the body must be a JSON object")
    return request


def _predict(version: Version, name: str, request: Mapping[str, Any]) -> object:
    signature = version.signature(name)
    if (by_rows := "instances" in request) == ("inputs" in request):
        raise RequestError("the request must have either 'instances' or 'inputs'")
    given = _as_columns(request["instances"]) if by_rows else request["inputs"]
    if not isinstance(given, dict):
        if len(signature.types) != 1:
            raise RequestError(f"the request must name its inputs, {sorted(signature.types)}")
        given = dict.fromkeys(signature.types, given)
    if unknown := given.keys() - signature.types.keys():
        raise RequestError(
            f"there is no input {min(unknown)!r}; there are {sorted(signature.types)}"
        )
    results = signature(
        {k: _array(k, x, numpy_type(k, signature.types[k])) for k, x in given.items()}
    )
    return {"predictions": _rows(results)} if by_rows else {"outputs": _columns(results)}


def _as_columns(rows: object) -> Any:
    if not isinstance(rows, list) or not rows:
        raise RequestError("'instances' must be a list with at least one element")
    if not isinstance(rows[0], dict):
        return rows
    keys = rows[0].keys()
    for number, row in enumerate(rows):
        if not isinstance(row, dict) or row.keys() != keys:
            raise RequestError(f"instance {number} must have the keys of the first, {list(keys)}")
    return {key: [row[key] for row in rows] for key in keys}


def _array(name: str, value: object, dtype: np.dtype[Any]) -> NDArray[Any]:
    items = np.array(value, object)
    if items.ndim > MAX_RANK:
        raise RequestError(f"input {name!r} nests past the limit of {MAX_RANK} dimensions")
    flat = items.ravel().tolist()
    if wrong := set(map(type, flat)) - _ACCEPTED[dtype.kind]:
        if list in wrong:
            raise RequestError(f"input {name!r} has lists of unequal length")
        wanted = "strings" if dtype.hasobject else dtype
        raise RequestError(
            f"input {name!r} takes {wanted}, not {min(map(_WORDS.__getitem__, wrong))}"
        )
    if dtype.hasobject:
        return np.fromiter(_encoded(flat), object, len(flat)).reshape(items.shape)
    try:
        with np.errstate(over="ignore"):
            return np.array(flat, dtype).reshape(items.shape)
    except OverflowError:
        raise RequestError(f"input {name!r} has a number that {dtype} cannot hold") from None


def _encoded(strings: list[Any]) -> list[bytes]:
    return [item.encode() if type(item) is str else item for item in strings]


def _listed(name: str, array: NDArray[Any]) -> Any:
    if array.dtype.kind == "c":
        raise RequestError(f"output {name!r} is complex, which JSON cannot hold")
    if array.dtype.hasobject and name.endswith("_bytes"):
        array = np.asarray(np.frompyfunc(_as_b64, 1, 1)(array))
    return array.tolist()


def _columns(results: Arrays) -> Any:
    columns = {name: _listed(name, array) for name, array in results.items()}
    return columns if len(columns) > 1 else columns.popitem()[1]


def _rows(results: Arrays) -> Any:
    counts = {array.shape[:1] for array in results.values()}
    if len(counts) > 1 or () in counts:
        raise RequestError("the outputs have no common batch axis; send 'inputs', not 'instances'")
    columns = _columns(results)
    return (
        [dict(zip(columns, row)) for row in zip(*columns.values())] if len(results) > 1 else columns
    )


def _examples(request: Mapping[str, Any]) -> Any:
    if not isinstance(examples := request.get("examples"), list):
        raise RequestError("the request must have a list of 'examples'")
    context = _serialized(request["context"]) if "context" in request else b""
    listed = {"examples": map(_serialized, examples), "context": context}
    return messages.Input(example_list_with_context=listed)


def _serialized(features: object) -> Any:
    """A `tf.train.Example`. As in TensorFlow Serving, 1 is an integer and 1.0 a float."""
    if not isinstance(features, dict):
        raise RequestError("each example, and the context, must be a JSON object")
    example = messages.Example()
    for name, value in features.items():
        feature = example.features.feature[name]
        values = value if isinstance(value, list) else [value]
        kinds = set(map(type, values))
        if not kinds:
            continue
        if kinds <= {str, bytes}:
            feature.bytes_list.value.extend(_encoded(values))
        elif kinds <= {int, bool} and -(2**63) <= min(values) <= max(values) < 2**63:
            feature.int64_list.value.extend(map(int, values))
        elif float in kinds and kinds <= {int, float}:
            feature.float_list.value.extend(_array(name, values, np.dtype("f4")).tolist())
        else:
            raise RequestError(f"feature {name!r} must hold only strings, decimals or int64 values")
    return example.SerializeToString()
