"""Rewrites a graph in stages: first into the neutral graph, then into OpenVINO's layers."""

from .openvino.stages import OPENVINO_STAGES
from .partition.instructions import is_planned
from .partition.parts import is_all_dense
from .partition.row_wise import find_row_wise
from .partition.stages import PLAN_STAGES
from .preprocessing import Adjustment, Preprocessing, plan_preprocessing, read_layouts
from .rewriter import Declined, Replacement, Rule, rewrite, rule
from .stage import Stage, all_ops
from .stages import LAST_NEUTRAL_STAGE, NEUTRAL_STAGES

STAGES = [*NEUTRAL_STAGES, *OPENVINO_STAGES]

__all__ = [
    "LAST_NEUTRAL_STAGE",
    "NEUTRAL_STAGES",
    "OPENVINO_STAGES",
    "PLAN_STAGES",
    "STAGES",
    "Adjustment",
    "Declined",
    "Preprocessing",
    "Replacement",
    "Rule",
    "Stage",
    "all_ops",
    "find_row_wise",
    "is_all_dense",
    "is_planned",
    "plan_preprocessing",
    "read_layouts",
    "rewrite",
    "rule",
]
