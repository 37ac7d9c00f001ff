"""Rewrites a graph in stages: first into the neutral graph, then into OpenVINO's layers."""

from .openvino.stages import OPENVINO_STAGES
from .preprocessing import Preprocessing, plan_preprocessing, read_layouts
from .rewriter import Replacement, Rule, rewrite, rule
from .stage import Stage
from .stages import LAST_NEUTRAL_STAGE, NEUTRAL_STAGES

STAGES = [*NEUTRAL_STAGES, *OPENVINO_STAGES]

__all__ = [
    "LAST_NEUTRAL_STAGE",
    "NEUTRAL_STAGES",
    "OPENVINO_STAGES",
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
