"""Puts our ops into OpenVINO's graph: written as an IR, read back, and connected to its tensors."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from mo_ext import ops
from mo_ext.conversion.options import Options
from mo_ext.conversion.pipeline import chosen_stages
from mo_ext.ir import F32, I32, Graph, Parameter, Result, Scope, Value, current_scope, unknown
from mo_ext.plugins.registry import built_in
from mo_ext.runtime.openvino.engine import core_for
from mo_ext.serialize.weights import WeightsFile
from mo_ext.serialize.writer import wrap_layers, write_layers
from mo_ext.transforms import Rule

from .reading import is_model_input, openvino

type Sources = dict[Parameter, Any]
"""The tensor of OpenVINO's that each parameter stands for."""


def splice(sources: Sources, values: Sequence[Value], rules: Sequence[Rule]) -> list[Any]:
    """OpenVINO's tensors for `values`. Each raises if one of the current scope's checks fails."""
    flow = Graph(sources, map(Result, values), current_scope().checks)
    for stage in chosen_stages(Options(bf16=True)):  # precision is the host model's matter
        if stage.name == "checks" and stage.function:  # the model may use any one output alone
            stage = stage._replace(function=partial(stage.function, to_every_output=True))
        with Scope():
            flow = stage.run(flow, rules, Counter())
    weights = io.BytesIO()
    xml = wrap_layers("splice", write_layers(flow, WeightsFile(weights.write)), {}).encode()
    libraries = set(re.findall(rb' version="(?!opset|\d)\w+"', xml))
    model = _lasting_core(b"".join(libraries)).read_model(xml, weights.getvalue())
    layers = model.get_ordered_ops()
    for parameter, tensor in zip(model.get_parameters(), sources.values(), strict=True):
        for key in _marks(parameter):
            tensor.node.set_rt_info(parameter.rt_info[key], key)
        for reader in parameter.output(0).get_target_inputs():
            reader.replace_source_output(tensor)
    for layer in layers:
        layer.validate_and_infer_types()
    return [result.input_value(0) for result in model.get_results()]


@cache
def _lasting_core(libraries: bytes) -> Any:
    """A core unloads its libraries when it ends, and their layers would then crash the process."""
    return core_for(libraries)


def _marks(node: Any) -> list[str]:
    """The keys of what tells the runtime to leave a layer's 64 bits alone."""
    return [key for key in node.rt_info if "PrecisionConversion" in key]


def is_64_bit(tensor: Any) -> bool:
    return tensor.element_type.get_type_name() in ("i64", "u64")


def is_exact(tensor: Any) -> bool:
    """Whether it holds 64 bits at run time. OpenVINO's own layers compute in 32."""
    return is_64_bit(tensor) and (is_model_input(tensor) or bool(_marks(tensor.node)))


def takes_exact(node: Any) -> bool:
    return node.get_type_name() in ("Convert", "Result", "ShapeOf") or bool(_marks(node))


def narrowed(tensor: Any) -> Any:
    """A 64-bit tensor for OpenVINO's own layers: it raises where they would cut its values."""
    opset = openvino.opset13
    # Only a cast that reads the tensor itself sees all of its bits.
    low, rounded = opset.convert(tensor, "i32"), opset.convert(tensor, "f32")
    lost = opset.reshape(opset.subtract(rounded, opset.convert(low, "f32")), [-1], False)
    with Scope() as scope:
        scope.origin = min(tensor.names, default=scope.origin)
        x = Parameter((), F32, (unknown(),))
        problem = "an integer does not fit in the 32 bits of OpenVINO's own ops"
        ops.check(ops.Abs(x) > 2.0**31, problem)
        (zero,) = splice({x: lost.output(0)}, [ops.const(0, I32)], [*built_in().rules.values()])
    return opset.convert(opset.subtract(low, zero), tensor.element_type).output(0)
