"""Imports the part of a model that the options select, and plans its preprocessing."""

from mo_ext import front, ops
from mo_ext.errors import ConversionError, UsageError, naming_the_node, printable
from mo_ext.ir import Graph, Parameter, Scope, in_order
from mo_ext.limits import MAX_CAPACITY
from mo_ext.plugins.blame import blaming_plugins
from mo_ext.transforms import Adjustment, Preprocessing, plan_preprocessing, read_layouts

from .options import Options
from .source import Source


def selection_of(source: Source) -> front.Selection:
    options = source.options
    inputs = front.parse_inputs(
        options.input, options.input_shape, options.freeze_placeholder_with_value
    )
    given = options.batch
    batch = front.DimSpec(0, given[-1], "batch") if isinstance(given, range) else given
    selection = front.Selection(inputs, options.output, batch, options.signature)
    if options.batch and any(options.layouts):
        # Only the inputs' ranks tell which axis a layout calls n.
        unbatched = import_part(source, selection._replace(batch=None)).flow
        selection = _with_batch_axes(selection, unbatched, options)
    return selection


def import_source(source: Source) -> tuple[front.Imported, Preprocessing]:
    options = source.options
    selection = selection_of(source)
    imported = import_part(source, selection)
    if options.static_shape and (greatest := _coordinate_bounds(imported)):
        imported = import_part(source, selection._replace(greatest_values=greatest))
    if contradiction := imported.flow.equal_dims.contradiction:
        raise ConversionError(printable(contradiction))
    for x in imported.flow.parameters:
        if isinstance(x, ops.BoundedInput) and not options.static_shape:
            raise UsageError(
                printable(f"Bounds on the values of '{x.names[0]}' need --static_shape.")
            )
    preprocessing = plan_preprocessing(
        imported.flow,
        read_layouts(imported.flow, *options.layouts),
        mean_values=options.mean_values,
        scale_values=options.scale_values,
        scale=options.scale,
        reverse_input_channels=options.reverse_input_channels,
    )
    return _in_new_layouts(imported, preprocessing), preprocessing


def _in_new_layouts(imported: front.Imported, preprocessing: Preprocessing) -> front.Imported:
    """The parser gives each input in the layout that it now has, and so takes those it hands on."""
    parser = imported.parser
    orders = {k: step.order for k, step in preprocessing.inputs.items() if step.order}
    if not (parser and orders):
        return imported
    handed_on = {
        parser.parameters.index(x): Adjustment(order)
        for k, order in orders.items()
        if isinstance(x := parser.results[k].value, Parameter)
    }
    moved = {imported.flow.parameters[k].names[0] for k in orders}
    return imported._replace(
        parser=Preprocessing(handed_on, orders).apply(parser),
        features={name: x for name, x in imported.features.items() if name not in moved},
    )


def import_part(source: Source, selection: front.Selection) -> front.Imported:
    with naming_the_node(), blaming_plugins(), Scope() as scope:
        scope.ignores_bad_indices = source.options.bad_indices == "ignore"
        return front.import_model(source.file, source.registry.extractors, selection)


def _coordinate_bounds(imported: front.Imported) -> dict[str, int]:
    """What a dense shape allows, for the sparse inputs whose coordinates set a tensor's size.

    They do in the lengths of a sequence column, which has as many segments as its last row says.
    """
    segment_ids = (
        op.segment_ids
        for op in imported.flow.ops
        if isinstance(op, ops.SegmentReduce) and op.count is None
    )
    sources = set(in_order(ids.op for ids in segment_ids if not ops.fill_of_rows(ids)))
    return {
        x.names[0]: max(dense_shape.bounds[1] - 1, 0)
        for indices, dense_shape in imported.sparse_inputs
        if dense_shape.bounds[1] < MAX_CAPACITY
        for x in in_order([indices.op])
        if type(x) is Parameter and x in sources
    }


def _with_batch_axes(selection: front.Selection, flow: Graph, options: Options) -> front.Selection:
    """`selection` with its batch size written into the shapes, if a layout has n further back."""
    layouts = read_layouts(flow, *options.layouts)
    axes = {x: layout.names.index("n") for x, layout in layouts.items() if "n" in layout.names}
    if not any(axes.get(x) for x in flow.parameters):
        return selection
    given = (spec for spec in selection.inputs if spec.value is None)
    specs = []
    for x in flow.parameters:
        shape, axis = list(map(front.inferred_size, x.shape)), axes.get(x, 0)
        if shape and selection.batch:
            if isinstance(x.shape[axis], int) and x.shape[axis] not in (0, 1):
                raise UsageError(printable(f"--batch cannot change axis {axis} of {x.names[0]}."))
            shape[axis] = selection.batch
        specs.append(next(given, front.InputSpec(x.names[0]))._replace(shape=tuple(shape)))
    frozen = [spec for spec in selection.inputs if spec.value is not None]
    return selection._replace(inputs=specs + frozen, batch=None)
