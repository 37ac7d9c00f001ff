"""Says where each step of a converted model's plan runs."""

from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

from mo_ext import ops
from mo_ext.conversion.converted import ConvertedModel
from mo_ext.ir import Graph
from mo_ext.transforms import all_ops


class Step(NamedTuple):
    instruction: str
    node: str
    place: Literal["kernel", "numpy", "OpenVINO", "kernel or numpy"]
    layers: dict[str, int]
    """What an OpenVINO part holds, by type."""


def plan_graphs(model: ConvertedModel) -> dict[str, Graph]:
    """The bodies of the plan, in the order in which they run."""
    plan = model.document.plan
    bodies = {"parser": plan.parser, "plan": plan.main} if plan else {}
    return {name: graph for name, graph in bodies.items() if graph is not None}


def find_steps(model: ConvertedModel, xml: Path) -> list[Step]:
    """The steps of the plan, which has been saved as `xml`."""
    planned = (op for graph in plan_graphs(model).values() for op in all_ops(graph))
    instructions = [op for op in planned if type(op) in ops.INSTRUCTION_NAMES]
    in_numpy = _in_numpy(xml) if instructions else None
    steps = []
    for op in instructions:
        name = ops.INSTRUCTION_NAMES[type(op)]
        if isinstance(op, ops.OpenVinoPart):
            step = Step(name, op.origin, "OpenVINO", dict(op.layers.graph.op_counts.most_common()))
        elif in_numpy is None:
            step = Step(name, op.origin, "kernel or numpy", {})
        else:
            step = Step(name, op.origin, "numpy" if in_numpy[name, op.origin] > 0 else "kernel", {})
            in_numpy[name, op.origin] -= 1
        steps.append(step)
    return steps


def _in_numpy(xml: Path) -> Counter[tuple[str, str]] | None:
    """The steps for whose types `load` has no kernel. Without numba, that cannot be known."""
    try:
        from mo_ext.runtime.kernels import load_kernels
        from mo_ext.runtime.plan.binding import PlanContext, PythonCall
        from mo_ext.runtime.plan.program import Program
        from mo_ext.runtime.plan.reading import PlanReader
    except ImportError:
        return None
    from mo_ext.runtime.files import read_files

    load_kernels()
    files, program = read_files(str(xml), wants_plan=True, packed=False, mapped=True), Program()
    context = PlanContext(files.plan["ignores_bad_indices"], compile_part=lambda _: None)
    reader = PlanReader(files.plan, files.weights, context)
    for body in files.plan.keys() & {"parser", "main"}:
        program.add_body(reader.body(files.plan[body]))
    return Counter((x.name, x.node) for x in program.lines if isinstance(x.call, PythonCall))
