"""The order of all transformations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from mo_ext import ops
from mo_ext.ir import Graph, Op, bodies_of

from .columns.indicators import merge_indicators
from .dense.convolution import convolve_before_enlarging, fold_into_filters
from .dense.layout import sink_transposes
from .dense.recurrent import fuse_cells
from .dense.weights import fold_into_weights
from .openvino.bags.column_order import order_columns
from .openvino.bags.columns import merge_columns
from .openvino.bags.hashes import merge_hashes
from .openvino.bags.sibling_checks import merge_checks
from .openvino.guards import attach_checks
from .openvino.input_sizes import read_sizes_cheaply
from .openvino.int64.narrowing import narrow_integers
from .openvino.strings import if_any_strings
from .openvino.workarounds.control_flow import hold_outputs
from .openvino.workarounds.float_edges import mend_floats
from .openvino.workarounds.int32_rounding import make_exact
from .openvino.workarounds.intervals import hide_bounded_sizes
from .rewriter import Rule, rewrite
from .simplify.control import export_checks, prune_bodies


class Stage(NamedTuple):
    """A whole-graph function, then the rewriter with the rules of some stages. Either may lack."""

    name: str
    function: Callable[..., Graph] | None = None
    rules: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """If any are named, the stage runs only when one is set, and `function` gets them by name."""

    def under(self, settings: Mapping[str, object]) -> Stage | None:
        """The stage as a conversion with these options runs it, if at all."""
        given = {name: settings[name] for name in self.options}
        if given and not any(given.values()):
            return None
        return self._replace(function=self.function and partial(self.function, **given))

    def run(self, flow: Graph, rules: Sequence[Rule], applied: Counter[str]) -> Graph:
        """The function sees every body before any rule does, as a rule may inline one."""
        result = _everywhere(self.function, flow) if self.function else flow
        if not self.rules or (self.function and result is flow):
            return result
        chosen = [rule for stage in self.rules for rule in rules if rule.stage == stage]
        return _everywhere(partial(rewrite, rules=chosen, applied=applied), result)


def _everywhere(function: Callable[..., Any], flow: Graph) -> Graph:
    """Transform a graph, and then the bodies of its branches and loops."""
    done: Graph = function(flow)
    changed: dict[Op, dict[str, Graph]] = {}
    for op in done.ops:
        if op.body_fields:
            bodies = {name: _everywhere(function, body) for name, body in bodies_of(op).items()}
            if bodies != bodies_of(op):
                changed[op] = bodies
    if not changed:
        return done
    return done.rebuild(lambda old, new: new.replace(**changed[old]) if old in changed else None)


def _make_static(flow: Graph, static_shape: bool) -> Graph:
    from .openvino.static.stage import make_static  # most conversions never need the padding rules

    return make_static(flow)


def _pack(flow: Graph, pack_inputs: bool) -> Graph:
    from .openvino.packing import pack

    return pack(flow)


def _compress(flow: Graph, compress_to_fp16: bool, compress_tables: str | None) -> Graph:
    from .openvino.compression import compress_weights

    return compress_weights(flow, compress_to_fp16, compress_tables)


STAGES = [
    Stage("batches", prune_bodies, ("batches",)),
    Stage("loops", prune_bodies, ("simplify", "loops")),
    Stage("cells", fuse_cells),
    Stage("fuse", rules=("simplify", "fuse")),
    Stage("scales", fold_into_weights),
    Stage("bags", rules=("simplify", "bags")),
    Stage("hashes", merge_hashes),
    Stage("indicators", merge_indicators),
    Stage("columns", merge_columns, ("simplify", "columns")),
    Stage("assertions", merge_checks),
    Stage("order", order_columns),
    Stage("packable", rules=("simplify", "columns", "packable")),
    Stage("pack", _pack, ("simplify",), options=("pack_inputs",)),
    Stage("layout", sink_transposes, ("simplify", "layout")),
    Stage("filters", fold_into_filters),
    Stage("resizes", convolve_before_enlarging),
    Stage("lower", rules=("simplify", "lower")),
    Stage("strings", if_any_strings, ("strings", "simplify", "lower")),
    Stage("static", _make_static, ("simplify", "lower"), options=("static_shape",)),
    Stage("wide", narrow_integers, ("simplify", "lower")),
    Stage("floats", mend_floats),
    Stage("intervals", hide_bounded_sizes),
    Stage("exact", make_exact),
    Stage("body_checks", export_checks),
    Stage("checks", attach_checks),
    Stage("compress", _compress, options=("compress_to_fp16", "compress_tables")),
    Stage("finish", rules=("lower", "finish")),
    Stage("input_sizes", read_sizes_cheaply),
    Stage("body_outputs", hold_outputs, ("lower",)),
    Stage("bf16", ops.allow_bf16, options=("bf16",)),
]
