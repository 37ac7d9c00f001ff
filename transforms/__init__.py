"""Rewrites a graph, step by step, into ops that the runtime has and runs fast."""

from .preprocessing import Preprocessing, plan_preprocessing, read_layouts
from .rewriter import Replacement, Rule, rewrite, rule
from .stages import STAGES, Stage

RULE_MODULES = [
    f"{__name__}.{family}"
    for family in (
        "simplify.elementwise",
        "simplify.shapes",
        "openvino.body_ports",
        "simplify.control",
        "openvino.workarounds.loop_batches",
        "openvino.workarounds.control_flow",
        "simplify.loops",
        "sparse.sparse_tensors",
        "sparse.repeats",
        "sparse.shards",
        "sparse.masks",
        "sparse.lookups",
        "sparse.bags",
        "sparse.dense_bags",
        "sparse.crosses",
        "openvino.workarounds.int32_rounding",
        "columns.indicators",
        "sparse.pairing",
        "openvino.bags.siblings",
        "openvino.bags.vocabularies",
        "openvino.bags.sibling_checks",
        "columns.slices",
        "openvino.input_concats",
        "dense.kernels",
        "dense.layers",
        "dense.layout",
        "dense.convolution",
        "openvino.lowering",
        "openvino.workarounds.optimizer_faults",
        "openvino.strings",
        "sparse.string_digits",
    )
]

__all__ = [
    "RULE_MODULES",
    "STAGES",
    "Preprocessing",
    "Replacement",
    "Rule",
    "Stage",
    "plan_preprocessing",
    "read_layouts",
    "rewrite",
    "rule",
]
