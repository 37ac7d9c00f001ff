"""Writes a plan as the JSON that `docs/plan.md` describes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Const, Graph, Op, Value, in_order, type_name

from .interface import describe_inputs, describe_outputs
from .weights import WeightsFile

PLAN_VERSION = 1


class Plan(NamedTuple):
    """What `mo_ext.load` runs, as graphs of instructions."""

    main: Graph
    parser: Graph | None
    """From serialized records and the model's other inputs to the inputs of `main`."""
    ignores_bad_indices: bool
    features: Mapping[str, Any]
    """How to fill in the inputs of `main` that a request may leave out."""
    row_wise: ops.RowWise | None


def describe_plan(plan: Plan, weights: WeightsFile, write_part: Callable[[Graph], str]) -> Any:
    writer = _PlanWriter(weights, write_part)
    forms = [describe_inputs(plan.main.parameters, plan.features)]
    forms += [describe_inputs(plan.parser.parameters)] if plan.parser else []
    return {
        "version": PLAN_VERSION,
        "ignores_bad_indices": plan.ignores_bad_indices,
        "forms": forms,
        "outputs": describe_outputs(plan.main),
        "main": writer.body(plan.main, (), plan.row_wise),
        **({"parser": writer.body(plan.parser, ())} if plan.parser else {}),
        "reads_records": writer.reads_records,
        "tensors": writer.tensors,
        "constants": writer.constants,
    }


class _PlanWriter:
    def __init__(self, weights: WeightsFile, write_part: Callable[[Graph], str]) -> None:
        self.tensors: list[Any] = []
        self.constants: dict[int, Any] = {}
        self.reads_records = False
        self._weights, self._write_part = weights, write_part
        self._constant_numbers: dict[object, int] = {}

    def body(
        self, graph: Graph, captured: Sequence[int], row_wise: ops.RowWise | None = None
    ) -> Any:
        """A body reads the tensors that it captures, its last inputs, under their own numbers."""
        own = [self._new(x) for x in graph.parameters[: len(graph.parameters) - len(captured)]]
        numbers: dict[Value, int] = dict(zip(graph.parameters, (*own, *captured)))

        def number(x: Value) -> int:
            x = ops.unassumed(x)
            return numbers[x] if x in numbers else self._constant(x)

        steps, last = [], row_wise.steps if row_wise else ()
        # Checks come first, since they name the cause of what would fail later.
        for op in sorted(in_order((*graph.checks, *graph.results)), key=last.__contains__):
            if type(op) in ops.INSTRUCTION_NAMES:
                steps.append(self._step(op, number))
                numbers.update(zip(op.outputs, steps[-1][-1]))
        body = {"inputs": own, "steps": steps, "outputs": [number(y.value) for y in graph.results]}
        if not row_wise:
            return body
        rows, counts = ([*map(number, values)] for values in (row_wise.rows, row_wise.counts))
        return body | {"row_wise": {"steps": len(last), "rows": rows, "counts": counts}}

    def _step(self, op: Op, number: Callable[[Value], int]) -> list[Any]:
        self.reads_records |= isinstance(op, ops.ParseExamples | ops.DecodeProto)
        attributes = op.attributes
        ports: dict[str, Any] = {
            name: [*map(number, given)] if isinstance(given, tuple) else given and number(given)
            for name, given in zip(op.fields, op.args)
            if name not in attributes
        }
        spelled = {
            name: self.body(given, ports[_CAPTURED[name]])
            if name in op.body_fields
            else self._attribute(given)
            for name, given in attributes.items()
            if type(given) is not object  # which only keeps ops apart
        }
        outputs = [*map(self._new, op.outputs)]
        return [ops.INSTRUCTION_NAMES[type(op)], op.origin, ports, spelled, outputs]

    def _attribute(self, given: Any) -> Any:
        match given:
            case tuple():
                return [*map(self._attribute, given)]
            case bytes():
                return {"bytes": given.decode("latin-1")}
            case np.dtype():
                return {"type": type_name(given)}
            case np.generic():
                return given.item()
            case Const():
                return {"tensor": self._constant(given)}
            case ops.Part():
                return self._write_part(given.graph)
        return given

    def _new(self, x: Value) -> int:
        shape = [size if isinstance(size, int) else None for size in x.shape]
        self.tensors.append([type_name(x.dtype), shape])
        return len(self.tensors) - 1

    def _constant(self, x: Value) -> int:
        if x.op.key not in self._constant_numbers:
            number = self._constant_numbers[x.op.key] = self._new(x)
            self.constants[number] = self._weights.entry(x)
        return self._constant_numbers[x.op.key]


_CAPTURED = {"then_body": "then_inputs", "else_body": "else_inputs", "body": "captured"}
