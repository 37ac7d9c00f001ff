"""The stages that turn the neutral graph into layers that OpenVINO has and runs fast."""

from mo_ext import ops
from mo_ext.ir import STRING, Graph, Op

from .. import stages as neutral
from ..columns.indicators import merge_indicators
from ..dense.convolution import convolve_before_enlarging, fold_into_filters
from ..dense.layout import sink_transposes
from ..simplify.control import export_checks
from ..stage import RuleSet, Stage
from .bags.column_order import order_columns
from .bags.columns import merge_columns
from .bags.hashes import merge_hashes
from .bags.sibling_checks import merge_checks
from .guards import attach_checks
from .input_sizes import read_sizes_cheaply
from .int64.narrowing import narrow_integers
from .workarounds.bf16_mode import keep_marks
from .workarounds.control_flow import hold_outputs
from .workarounds.float64 import refuse_float64
from .workarounds.float_edges import mend_floats, ranks_floats, refuse_ranking_nan
from .workarounds.int32_rounding import make_exact
from .workarounds.intervals import hide_bounded_sizes
from .workarounds.last_bits import round_as_written
from .workarounds.ranks import refuse_open_ranks
from .workarounds.stale_shapes import drop_guarded_checks, note_agreements

SIMPLIFY = RuleSet(
    "simplify",
    *neutral.SIMPLIFY.modules,
    "openvino.bags.siblings",
    "openvino.lowering",
    "openvino.strings",
)
COLUMNS = RuleSet(
    "columns",
    "columns.indicators",
    "sparse.pairing",
    "openvino.bags.siblings",
    "openvino.bags.vocabularies",
    "columns.slices",
)
CONCATS = RuleSet(
    "concats",
    "openvino.bags.siblings",
    "openvino.bags.vocabularies",
    "openvino.input_concats",
)
LAYOUT = RuleSet("layout", "dense.layout", "dense.convolution")
LOWER = RuleSet("lower", "openvino.body_ports", "openvino.lowering")
STRINGS = RuleSet("strings", "openvino.strings")
FINISH = RuleSet(
    "finish",
    "openvino.workarounds.control_flow",
    "openvino.faster_layers",
    "openvino.workarounds.optimizer_faults",
)


def _gives_strings(op: Op) -> bool:
    return any(value.dtype == STRING for value in op.outputs)


def _make_static(flow: Graph, static_shape: bool) -> Graph:
    from .static.stage import make_static  # most conversions never need the padding rules

    return make_static(flow)


def _pack(flow: Graph, pack_inputs: bool) -> Graph:
    from .packing import pack

    return pack(flow)


def _compress(flow: Graph, compress_to_fp16: bool, compress_tables: str | None) -> Graph:
    from .compression import compress_weights

    return compress_weights(flow, compress_to_fp16, compress_tables)


OPENVINO_STAGES = [
    Stage("ranks", refuse_open_ranks),
    Stage("float64", refuse_float64, reads=("float64_as_float32",)),
    Stage("agreements", note_agreements),
    Stage("prepare", rules=(SIMPLIFY,)),
    Stage("hashes", merge_hashes),
    Stage("indicators", merge_indicators),
    Stage("columns", merge_columns, rules_if_changed=(SIMPLIFY, COLUMNS)),
    Stage("assertions", merge_checks),
    Stage("order", order_columns),
    Stage("concats", rules=(SIMPLIFY, COLUMNS, CONCATS)),
    Stage("pack", _pack, rules_if_changed=(SIMPLIFY,), options=("pack_inputs",)),
    Stage("layout", sink_transposes, rules_if_changed=(SIMPLIFY, LAYOUT)),
    Stage("filters", fold_into_filters),
    Stage("resizes", convolve_before_enlarging),
    Stage("last_bits", round_as_written),
    Stage("lower", rules=(SIMPLIFY, LOWER)),
    Stage("strings", rules=(STRINGS, SIMPLIFY, LOWER), only_with=_gives_strings),
    Stage("ranking", refuse_ranking_nan, only_with=ranks_floats),
    Stage("static", _make_static, rules_if_changed=(SIMPLIFY, LOWER), options=("static_shape",)),
    Stage("guarded", drop_guarded_checks),
    Stage("wide", narrow_integers, rules_if_changed=(SIMPLIFY, LOWER)),
    Stage("floats", mend_floats),
    Stage("intervals", hide_bounded_sizes),
    Stage("int32", make_exact),
    Stage("body_checks", export_checks),
    Stage("f32", keep_marks, reads=("bf16",)),
    Stage("checks", attach_checks, reads=("bf16",)),
    Stage("compress", _compress, options=("compress_to_fp16", "compress_tables")),
    Stage("finish", rules=(LOWER, FINISH)),
    Stage("input_sizes", read_sizes_cheaply),
    Stage("body_outputs", hold_outputs, rules_if_changed=(LOWER,)),
    Stage("bf16", ops.allow_bf16, options=("bf16",)),
]
