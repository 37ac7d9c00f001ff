"""Makes the plan from the neutral graph."""

from collections.abc import Callable, Sequence

from mo_ext import front, ops
from mo_ext.errors import NeedsLoad
from mo_ext.ir import Graph
from mo_ext.serialize.plan import Plan
from mo_ext.transforms import (
    NEUTRAL_STAGES,
    OPENVINO_STAGES,
    PLAN_STAGES,
    Stage,
    all_ops,
    find_row_wise,
    is_all_dense,
    is_planned,
)

from .options import Options


def make_plan(
    neutral: Graph,
    imported: front.Imported,
    options: Options,
    needs_load: NeedsLoad | None,
    run: Callable[[Graph, Sequence[Stage]], Graph],
) -> Plan | None:
    """`None` where the IR's own layers serve as well. `run` takes a graph through some stages."""
    parser = imported.parser
    if options.static_shape and needs_load:
        raise needs_load
    if options.static_shape or (is_all_dense(neutral) and not (needs_load or parser)):
        return None
    main = run(neutral, PLAN_STAGES)
    parser = None if parser is None else run(parser, [*NEUTRAL_STAGES, *PLAN_STAGES])
    if parser and not (all(map(is_planned, all_ops(parser))) and _feeds(parser, main)):
        parser = None
    planned = [op for graph in (main, parser) if graph for op in all_ops(graph)]
    if not all(map(is_planned, planned)):
        if needs_load:
            raise needs_load
        return None
    for op in planned:
        if isinstance(op, ops.OpenVinoPart):
            stages = [stage for stage in OPENVINO_STAGES if stage.name != "pack"]
            op.layers.graph = run(op.layers.graph, stages)
    return Plan(
        main, parser, options.bad_indices == "ignore", imported.features, find_row_wise(main)
    )


def _feeds(parser: Graph, main: Graph) -> bool:
    """A pass of the user's own may have changed the inputs."""
    given = [(y.names, y.value.dtype, y.value.rank) for y in parser.results]
    return given == [(x.names, x.dtype, x.rank) for x in main.parameters]
