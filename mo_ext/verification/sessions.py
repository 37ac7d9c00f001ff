"""Sets TensorFlow up to take the inputs of a conversion."""

from collections.abc import Mapping, Sequence

from mo_ext.front import Imported, ModelFile
from mo_ext.ir import Array, DType

from .reference import Reference, load_graph_def, with_calls_inlined


def reference_for(
    file: ModelFile, places: Mapping[str, DType], fetches: Sequence[str], optimizes: bool = False
) -> Reference:
    graph_def = load_graph_def(file)
    reached = (place.split(":") for place in (*places, *fetches))
    looks_inside = any(file.graph.nodes.keys().isdisjoint(parts) for parts in reached)
    # Without an init op, what fills a table has to be found, and may lie in a function.
    if looks_inside or (file.graph.functions and not file.init_ops):
        graph_def = with_calls_inlined(graph_def)
    return Reference(file, graph_def, places, optimizes)


def example_count(imported: Imported, arrays: Mapping[str, Array]) -> int:
    """How many records these inputs stand for, if they are parsed features."""
    features = imported.frame.importer.inputs.features
    for name, array in arrays.items():
        if name in features and array.ndim and not name.endswith(("/indices", "/values")):
            is_shape = name.endswith("/dense_shape")
            return int(array[0]) if is_shape else len(array) - name.endswith("/row_splits")
    return 1
