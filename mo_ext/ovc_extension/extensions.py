"""One `ConversionExtension` for each op type: it converts a node as a small model of its own."""

from collections.abc import Collection, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from mo_ext import front, ops
from mo_ext.conversion.options import parse_options
from mo_ext.errors import ConversionError, OpError, UsageError, printable
from mo_ext.ir import INT32_MAX, INT32_MIN, Const, Parameter, Scope, Value, unknown
from mo_ext.plugins.blame import blaming_plugins
from mo_ext.plugins.loading import registry_for
from mo_ext.plugins.registry import Registry, built_in

from .reading import (
    Place,
    attributes_of,
    constant_of,
    dtype_of,
    is_model_input,
    openvino,
    place_of,
    shape_of,
    with_forced_ranks,
)
from .seams import behind_seam, seamed
from .splicing import Sources, is_64_bit, is_exact, narrowed, splice

# OpenVINO lacks these, or gives other answers than TensorFlow on empty, unsorted or bad input.
_FAMILIES = (
    "cross", "histograms", "one_hot", "ragged", "scatter", "segments", "sets", "entries",
    "arithmetic", "union",
)  # fmt: skip
_SINGLE_OPS = (
    "CTCGreedyDecoder", "FloorDiv", "Gather", "GatherV2", "LowerBound", "UpperBound", "Where",
)  # fmt: skip

_LARGEST_COPIED = 4096  # larger weights stay where they are in OpenVINO's graph


def openvino_extensions(extensions: Any = None, *, skip: Collection[str] = ()) -> list[Any]:
    """What `openvino.convert_model` takes as `extension`, to convert sparse ops as mo-convert does.

    The ops of plugins, named as for `convert` or installed, are among them. The op types in `skip`
    are left to OpenVINO.
    """
    registry = registry_for(parse_options({"extensions": extensions}).extensions)
    offered = offered_extractors(registry)
    skip = [skip] if isinstance(skip, str) else skip
    if unknown_types := set(skip) - offered.keys():
        raise UsageError(printable(f"There is no extension for {min(unknown_types)} to skip."))
    return [
        openvino.frontend.ConversionExtension(op_type, partial(_convert, op_type, registry))
        for op_type in offered
        if op_type not in skip
    ]


def offered_extractors(registry: Registry) -> dict[str, front.Extractor]:
    families = Registry()
    for family in _FAMILIES:
        families.add_module(import_module(f"mo_ext.front.extractors.sparse.{family}"))
    return {
        op_type: extractor
        for op_type, extractor in registry.extractors.items()
        if op_type in families.extractors
        or op_type in _SINGLE_OPS
        or extractor is not built_in().extractors.get(op_type)
        if "context" not in extractor.signature.attributes  # which only our importer has
    }


def _convert(op_type: str, registry: Registry, context: Any) -> list[Any]:
    try:
        with blaming_plugins(), Scope() as scope:
            inputs = [context.get_input(port) for port in range(context.get_input_size())]
            scope.origin = _describe(op_type, inputs)
            return _convert_node(op_type, registry, context, list(map(behind_seam, inputs)))
    except ConversionError as error:
        raise ConversionError(
            f"mo_ext cannot convert this {op_type}: {str(error).rstrip('.')}. Convert the model "
            f"with mo_ext.convert(...).to_openvino(), or pass skip=['{op_type}']."
        ) from None


def _describe(op_type: str, inputs: Sequence[Any]) -> str:
    """OpenVINO does not tell a node's name, so messages name what it reads."""
    names = [min(tensor.names) for tensor in inputs if tensor.names]
    return f"{op_type}({', '.join(names[:2])})"


def _convert_node(op_type: str, registry: Registry, context: Any, inputs: list[Any]) -> list[Any]:
    extractor = registry.extractors[op_type]
    place = place_of(context, inputs)
    sources: Sources = {}
    shapes = with_forced_ranks(op_type, list(map(shape_of, inputs)))
    values = [_value(x, shape, place, sources) for x, shape in zip(inputs, shapes)]
    node = front.Node(op_type, op_type, [], [], attributes_of(context, extractor))
    produced = extractor.extract(node, values, None)
    if isinstance(produced, dict) and len(produced) > 1 and place is Place.FUNCTION:
        raise OpError(
            "inside a function, as in any SavedModel, OpenVINO would hand every reader the first "
            "of its outputs; freezing the model avoids that"
        )
    outputs = splice(sources, front.flat_outputs(produced), list(registry.rules.values()))
    if place is Place.MAIN_GRAPH:
        return seamed(outputs, inputs, place)
    # A function's results may go to any of OpenVINO's ops.
    outputs = [narrowed(output) if is_exact(output) else output for output in outputs]
    return seamed(outputs, inputs, place) if place is Place.MEMORY else outputs


def _value(
    tensor: Any, shape: Sequence[int | None] | None, place: Place, sources: Sources
) -> Value:
    """What stands for one of OpenVINO's tensors in our graph."""
    dtype, array = dtype_of(tensor.element_type), constant_of(tensor)
    if array is not None and (dtype.kind != "f" or array.size <= _LARGEST_COPIED):
        return Const(array.copy())
    if shape is None:
        raise OpError("OpenVINO does not know the rank of an input; give it the model's shapes")
    in_main_graph = place is Place.MAIN_GRAPH
    if in_main_graph and is_model_input(tensor) and shape_of(tensor) is None:
        # No device would take it as it is.
        tensor.node.set_partial_shape(openvino.PartialShape([-1] * len(shape)))
        tensor.node.validate_and_infer_types()
    bounds = None
    if is_64_bit(tensor) and not (in_main_graph and is_exact(tensor)):
        bounds = (INT32_MIN if dtype.kind == "i" else 0, INT32_MAX)  # all that its own ops keep
        tensor = narrowed(tensor) if tensor.node.get_type_name() == "Parameter" else tensor
    declared = tuple(unknown() for _ in shape) if array is None else array.shape
    parameter = Parameter((), dtype, declared, bounds)
    sources[parameter] = tensor
    return _with_sizes(parameter, shape)


def _with_sizes(x: Value, shape: Sequence[int | None]) -> Value:
    """A lowering builds on the sizes known now, but `reshape` or a loop may change them."""
    sizes = list(ops.sizes(x))
    problem = "an input's size has changed since conversion"
    for axis, size in enumerate(shape):
        if size is not None:
            ops.check(ops.not_equal(sizes[axis], size), problem)
    return ops.reshape(x, [old if new is None else new for old, new in zip(sizes, shape)])
