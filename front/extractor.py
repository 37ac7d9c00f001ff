"""Extractors: TensorFlow's ops, written as array code."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from mo_ext.errors import OpError
from mo_ext.ir import Value
from mo_ext.limits import MAX_OUTPUTS

from . import bfloat16
from .files import DataType, FunctionRef, Node, Tensor

IMPLIED_ATTRIBUTES = frozenset(
    {
        "Index", "N", "T", "Taxis", "Tidx", "Tindex", "Tindices", "Tlen", "Tmultiples",
        "Tnumsegments", "Tpaddings", "Tparams", "Tperm", "Tsegmentids", "Tshape", "Tdim",
    }
)  # fmt: skip
"""Attributes that only restate the types or the number of a node's inputs."""

_OUTPUT_COUNTS = ("num", "num_partitions", "num_split")
_STORED_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,), "int": (int,), "float": (float, int), "str": (bytes,), "bytes": (bytes,),
    "DType": (DataType,), "DataType": (DataType,), "Shape": (tuple, type(None)),
    "Tensor": (Tensor,), "FunctionRef": (FunctionRef,),
}  # fmt: skip


class Handle:
    """What flows along an edge of a TensorFlow graph but is no tensor: a table, a variable, a list.

    It reaches only those parameters of an extractor that are not annotated as `Value`.
    """

    description = "a handle"

    def stand_in(
        self, node: Node, inputs: Sequence[Any], extract: Callable[[Sequence[Any]], Any]
    ) -> Any:
        """The outputs of a node that wants a tensor in this handle's place; `None` refuses it.

        `extract` converts the node on other inputs.
        """
        return None


class _Signature(NamedTuple):
    fewest: int
    takes_tensor: tuple[bool, ...]
    rest_takes_tensor: bool | None
    attributes: Mapping[str, str]
    required: frozenset[str]


class Extractor:
    """A function that builds the ops for some TensorFlow op types. See `extractor`."""

    def __init__(
        self,
        function: Callable[..., Any],
        op_types: Sequence[str],
        irrelevant: Sequence[str] = (),
        limits: str = "",
        overrides: bool = False,
        takes_failed: bool = False,
    ) -> None:
        self.function = function
        self.op_types = tuple(op_types)
        self.irrelevant = frozenset(irrelevant)
        self.limits = limits
        self.overrides = overrides
        self.takes_failed = takes_failed

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        return self.function(*inputs, **attributes)

    @cached_property
    def signature(self) -> _Signature:
        import inspect
        from annotationlib import Format

        signature = inspect.signature(self.function, annotation_format=Format.STRING)
        parameters = signature.parameters.values()
        positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        keywords = [p for p in parameters if p.kind == p.KEYWORD_ONLY]
        rest = [_is_tensor(p.annotation) for p in parameters if p.kind == p.VAR_POSITIONAL]
        return _Signature(
            fewest=sum(p.default is p.empty for p in positional),
            takes_tensor=tuple(_is_tensor(p.annotation) for p in positional),
            rest_takes_tensor=rest[0] if rest else None,
            attributes={p.name: str(p.annotation) for p in keywords},
            required=frozenset(p.name for p in keywords if p.default is p.empty),
        )

    def takes_tensor(self, position: int) -> bool:
        fixed = self.signature.takes_tensor
        return fixed[position] if position < len(fixed) else bool(self.signature.rest_takes_tensor)

    def extract(self, node: Node, inputs: Sequence[object], context: object) -> Any:
        """Call the function with a node's inputs and attributes."""
        signature = self.signature
        too_many = signature.rest_takes_tensor is None and len(inputs) > len(signature.takes_tensor)
        if too_many or len(inputs) < signature.fewest:
            raise OpError(f"it cannot take {len(inputs)} inputs")
        for position, value in enumerate(inputs):
            if isinstance(value, Handle) and self.takes_tensor(position):
                made = value.stand_in(node, inputs, lambda new: self.extract(node, new, context))
                if made is not None:
                    return made
                raise OpError(f"input {position} must be a tensor, not {value.description}")
        attributes = {}
        for name, attribute in bfloat16.attributes_of(node).items():
            if name in signature.attributes:
                _check_attribute(name, attribute, signature.attributes[name])
                attributes[name] = _as_annotated(attribute, signature.attributes[name])
            elif name not in IMPLIED_ATTRIBUTES and name not in self.irrelevant:
                raise OpError(f"its attribute '{name}' is not supported")
        if "context" in signature.attributes:
            attributes["context"] = context
        if missing := signature.required - attributes.keys():
            raise OpError(f"its attribute '{min(missing)}' is missing")
        return bfloat16.rounded(node, inputs, self.function(*inputs, **attributes))


def _is_tensor(annotation: object) -> bool:
    """Whether an annotation admits values alone. Having none counts as `Value`."""
    if isinstance(annotation, str):
        return annotation.removesuffix(" | None").rpartition(".")[2] == "Value"
    return annotation in (Value, Value | None) or getattr(annotation, "__name__", "") == "_empty"


def _check_attribute(name: str, attribute: Any, annotation: str) -> None:
    if not _fits(attribute, annotation):
        raise OpError(f"its attribute '{name}' has the wrong type")
    if name in _OUTPUT_COUNTS and attribute > MAX_OUTPUTS:
        raise OpError(f"its attribute '{name}' is past the limit of {MAX_OUTPUTS:,}")


def _fits(attribute: object, annotation: str) -> bool:
    """An annotation that names none of the stored types admits anything."""
    if annotation in _STORED_TYPES:
        return type(attribute) in _STORED_TYPES[annotation]
    outer, _, inner = annotation.removesuffix("]").partition("[")
    if outer in ("Sequence", "list") and inner in _STORED_TYPES:
        return type(attribute) is list and all(_fits(item, inner) for item in attribute)
    return True


def _as_annotated(attribute: object, annotation: str) -> object:
    if isinstance(attribute, list):
        return [_as_annotated(item, annotation) for item in attribute]
    if isinstance(attribute, DataType) and "DataType" not in annotation:
        return attribute.numpy
    if isinstance(attribute, bytes) and "bytes" not in annotation:
        return attribute.decode(errors="backslashreplace")
    return attribute


def extractor(
    *op_types: str,
    irrelevant: Sequence[str] = (),
    limits: str = "",
    overrides: bool = False,
    takes_failed: bool = False,
) -> Callable[[Callable[..., Any]], Extractor]:
    """Declare that a function converts these TensorFlow op types.

    Its positional parameters are the node's inputs. Its keyword parameters are the attributes, with
    TensorFlow's defaults; types arrive as numpy's and strings as `str`, unless annotated `DataType`
    or `bytes`. A keyword named `context` receives the `Context`. Any other attribute refuses the
    node, unless it is implied by the inputs or listed as `irrelevant` to the result.

    It returns a value, a list for a list output, or a dict from TensorFlow's output names to
    either. `limits` tells users which part of the op's definition is refused. One that
    `takes_failed` is called even where an input could not be converted, and may ignore it.
    """
    return lambda function: Extractor(
        function, op_types, irrelevant, limits, overrides, takes_failed
    )
