"""Function calls, branches and loops."""

from collections.abc import Mapping, Sequence
from typing import Any

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, STRING, Value

from ...control_flow.flow import Outputs, Unavailable, branch, loop
from ...control_flow.nesting import callees
from ...extractor import Handle, extractor
from ...files import DataType, Function, FunctionRef, Node
from ...importer import FAILED, Call, Context, Failed

Body = FunctionRef | Function
"""A function of the library, or one made from the nodes of a TensorFlow 1 branch or loop."""

_SIGNATURE = ["Tin", "Tout", "output_shapes"]
_SAME_RANK = "A result has the same rank on every path, and is no table or variable chosen there."
_SEEDED = ("StatelessRandom", "StatelessTruncated", "StatelessShuffle", "StatelessMultinomial")


class _Stopped(Exception):
    """A body's side effect or a loop's condition has failed, so the node fails as a whole."""


@extractor(
    "PartitionedCall",
    "StatefulPartitionedCall",
    irrelevant=["Tin", "Tout", "config", "config_proto", "executor_type"],
    takes_failed=True,
)
def call(*arguments: Value | Handle, f: FunctionRef, context: Context) -> Call | Failed:
    if context.node.uses_xla:
        _refuse_seeded_ops(context.node, context.frame.importer.model.graph.functions)
    return context.call(f, arguments)


def _refuse_seeded_ops(call: Node, library: Mapping[str, Function]) -> None:
    pending, seen = [*callees(call, library)], set()
    while pending:
        seen.add(name := pending.pop())
        for node in library[name].nodes.values():
            if node.op.startswith(_SEEDED):
                raise OpError(
                    f"XLA gives its {node.op} other numbers than TensorFlow's own kernel does. "
                    "Export the function without jit_compile"
                )
            pending += {*callees(node, library)} - seen


_BATCHING = [
    "allowed_batch_sizes", "batch_padding_policy", "batch_timeout_micros", "batching_queue",
    "container", "enable_large_batch_splitting", "low_priority_allowed_batch_sizes",
    "low_priority_batch_timeout_micros", "low_priority_max_batch_size",
    "low_priority_max_enqueued_batches", "max_batch_size", "max_enqueued_batches",
    "mixed_priority_policy", "num_batch_threads", "num_warmup_batch_threads", "shared_name",
    "enable_priority_aware_batch_scheduler", "enable_priority_aware_batch_scheduler_resplit",
    "enable_batching_task_lazy_cancellation", "per_criticality_batch_timeout_micros",
]  # fmt: skip


@extractor(
    "BatchFunction",
    irrelevant=[*_BATCHING, "Tcaptured", "Tout"],
    limits="Each request is a batch of its own, of any size and without padding. An empty one "
    "gives the function's results.",
)
def batch_function(
    *arguments: Value | Handle, f: FunctionRef, Tin: Sequence[DataType], context: Context
) -> Outputs | Failed:
    try:
        results = _run(context, f, arguments)
    except _Stopped:
        return FAILED
    batched = [x for x in (*arguments[: len(Tin)], *results) if isinstance(x, Value)]
    if not all(x.rank for x in batched):
        raise OpError("its batched inputs and its results need an axis for the batch")
    for x in batched[1:]:
        ops.check_same_size(batched[0], 0, x, 0, "its inputs and results differ in batch size")
    return results


def _run(context: Context, function: Body, arguments: Outputs) -> Outputs:
    made = context.call(function, arguments)
    if not isinstance(made, Call):
        raise _Stopped
    return made.outputs()


def _truth(x: Value | Handle) -> Value:
    """A scalar is true unless it is zero or empty text, and other tensors unless they are empty."""
    if x is FAILED:
        raise _Stopped
    if isinstance(x, Handle):
        raise OpError(f"the condition must be a tensor, not {x.description}")
    if x.rank:
        return ops.size(x) > 0
    return x if x.dtype == BOOL else ops.not_equal(x, b"" if x.dtype == STRING else 0)


@extractor("ToBool")
def to_bool(x: Value) -> Value:
    return _truth(x)


@extractor(
    "If", "StatelessIf", irrelevant=[*_SIGNATURE, "Tcond"], limits=_SAME_RANK, takes_failed=True
)
def if_(
    predicate: Value | Handle,
    *arguments: Value | Handle,
    then_branch: Body,
    else_branch: Body,
    context: Context,
) -> Any:
    try:
        return branch(
            _truth(predicate),
            lambda: _run(context, then_branch, arguments),
            lambda: _run(context, else_branch, arguments),
        )
    except _Stopped:
        return FAILED


@extractor("Case", "StatelessCase", irrelevant=_SIGNATURE, limits=_SAME_RANK, takes_failed=True)
def case(
    index: Value | Handle,
    *arguments: Value | Handle,
    branches: Sequence[Body],
    context: Context,
) -> Any:
    if index is FAILED:
        return FAILED
    if not (isinstance(index, Value) and branches):
        raise OpError("it takes an index and at least one branch")
    given = ops.reshape(index, [])
    chosen = ops.where(given < 0, len(branches), given)  # the last branch is also the default

    def among(start: int, stop: int) -> Any:
        if stop - start == 1:
            return _run(context, branches[start], arguments)
        middle = (start + stop) // 2
        return branch(chosen < middle, lambda: among(start, middle), lambda: among(middle, stop))

    try:
        return among(0, len(branches))
    except _Stopped:
        return FAILED


@extractor(
    "While",
    "StatelessWhile",
    irrelevant=["output_shapes", "parallel_iterations"],
    limits=_SAME_RANK,
    takes_failed=True,
)
def while_(*initial: Value | Handle, cond: Body, body: Body, context: Context) -> Any:
    def proceeds(variables: Outputs) -> Value:
        outputs = _run(context, cond, variables)
        if len(outputs) != 1:
            raise OpError("its condition must have one result")
        return _truth(outputs[0])

    def step(variables: Outputs) -> Outputs:
        outputs = _run(context, body, variables)
        if len(outputs) != len(variables):
            raise OpError("its body must have a result for each argument")
        return outputs

    try:
        return loop(proceeds, step, initial)
    except _Stopped:
        return FAILED


# TensorFlow 1's branches and loops become the nodes above. These convert what is left of them.

_UNTAKEN = Unavailable("a tensor on a branch that is not taken")
_UNMERGED = Unavailable("a tensor inside a branch, whose Merge node is cut off or irregular")


@extractor("Switch", "RefSwitch", limits="It leads to a Merge, or its predicate is constant.")
def switch(data: Value | Handle, predicate: Value) -> dict[str, Value | Handle]:
    if predicate.const is None:
        return {"output_false": _UNMERGED, "output_true": _UNMERGED}
    if predicate.is_always(True):
        return {"output_false": _UNTAKEN, "output_true": data}
    return {"output_false": data, "output_true": _UNTAKEN}


@extractor("Merge", "RefMerge", limits="`value_index` is not available.")
def merge(*inputs: Value | Handle) -> dict[str, Value | Handle]:
    taken = [x for x in inputs if x is not _UNTAKEN] or [_UNTAKEN]
    if len(taken) > 1:
        raise OpError("its inputs are not the two sides of one Switch")
    return {"output": taken[0], "value_index": Unavailable("the value_index of a Merge")}


@extractor("LoopCond", "NextIteration", "RefNextIteration", takes_failed=True)
def within_loop(x: Value | Handle) -> Value | Handle:
    return x


@extractor(
    "Enter",
    "RefEnter",
    "Exit",
    "RefExit",
    irrelevant=["frame_name", "is_constant", "parallel_iterations"],
    limits="Outputs lie outside the loop.",
)
def loop_edge(x: Value | Handle) -> Handle:
    return Unavailable("a tensor inside a loop")


@extractor("ControlTrigger")
def control_trigger() -> None:
    return None


class Optional(Handle):
    """Tensors or nothing. A branch wraps in it what only its gradient reads."""

    description = "an optional"

    def __init__(self, contents: Outputs | None) -> None:
        self.contents = contents


@extractor("OptionalFromValue", irrelevant=["Toutput_types"], takes_failed=True)
def optional_from_value(*contents: Value | Handle) -> Optional:
    return Optional(contents)


@extractor("OptionalNone")
def optional_none() -> Optional:
    return Optional(None)


def _contents(optional: Handle) -> Outputs | None:
    if not isinstance(optional, Optional):
        raise OpError("it takes an optional that no branch or loop has chosen")
    return optional.contents


@extractor("OptionalHasValue", limits="The optional is not chosen at run time.")
def optional_has_value(optional: Handle) -> Value:
    return ops.const(_contents(optional) is not None)


@extractor(
    "OptionalGetValue",
    irrelevant=["output_types", "output_shapes"],
    limits="The optional is not chosen at run time.",
)
def optional_get_value(optional: Handle) -> Outputs:
    contents = _contents(optional)
    if contents is None:
        raise OpError("the optional is empty")
    return contents


@extractor("FakeParam", irrelevant=["dtype", "shape"])
def fake_param() -> Handle:
    return Unavailable("a stand-in that only a gradient reads")
