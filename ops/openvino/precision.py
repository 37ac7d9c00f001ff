"""The mark that keeps the runtime from computing a layer in a narrower type than the IR's."""

from mo_ext.ir import Graph, Op, element_type

ALLOWS_BF16 = "allows_bf16"
"""The attribute of a graph whose floats are left to the runtime's choice of precision."""


def allow_bf16(flow: Graph, bf16: bool) -> Graph:
    allowed = Graph(flow.parameters, flow.results, flow.checks)
    allowed.graph.update(flow.graph, **{ALLOWS_BF16: bf16})
    return allowed


def precision_marks(op: Op, keeps_64_bits: bool, keeps_f32: bool) -> dict[str, str]:
    """The entry for the `rt_info` of `op`'s layer. Its value lists what must not become what."""
    barred = [f"{element_type(op.dtype)}:i32"] if keeps_64_bits else []
    if keeps_f32 and any(value.is_float for value in (*op.inputs, *op.outputs)):
        barred.append("dynamic:bf16,f16")
    return {"DisablePrecisionConversion": ";".join(barred)} if barred else {}
