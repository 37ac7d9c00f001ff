"""Rewrites a graph, step by step, into ops that the runtime has and runs fast."""

from .preprocessing import Preprocessing, plan_preprocessing, read_layouts
from .rewriter import Replacement, Rule, rewrite, rule
from .stages import STAGES, Stage

RULE_MODULES = [
    f"{__name__}.{family}"
    for family in (
        "simplify",
        "shapes",
        "carrying",
        "control",
        "loop_batches",
        "loop_runtime",
        "loops",
        "sparse",
        "repeats",
        "shards",
        "masks",
        "lookups",
        "bags",
        "dense_bags",
        "crosses",
        "exact",
        "indicators",
        "pairing",
        "siblings",
        "vocabularies",
        "sibling_checks",
        "column_slices",
        "packable",
        "kernels",
        "dense_layers",
        "layout",
        "convolution",
        "lowering",
        "detours",
        "strings",
        "string_digits",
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
