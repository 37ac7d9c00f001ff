"""What a graph tells about the `tf.data` iterator that feeds it."""

from ..files import FunctionRef, GraphDef, Node
from ..topology import Nodes, producer, rewired

ITERATOR_READS = ("IteratorGetNext", "IteratorGetNextSync")

_BATCHES = ("BatchDataset", "PaddedBatchDataset", "ParallelBatchDataset", "MapAndBatchDataset")
_KEEP_BATCHES = (
    "Identity", "CacheDataset", "FilterDataset", "FinalizeDataset", "MaxIntraOpParallelismDataset",
    "ModelDataset", "OptimizeDataset", "OptionsDataset", "ParseExampleDataset", "PrefetchDataset",
    "PrivateThreadPoolDataset", "RepeatDataset", "ShuffleDataset", "SkipDataset", "TakeDataset",
)  # fmt: skip


def without_iterators(nodes: Nodes) -> Nodes:
    """The graph in which nothing leads into the nodes that read an iterator."""
    reads = {n.name: rewired(n, [], []) for n in nodes.values() if n.op in ITERATOR_READS}
    return {**nodes, **reads} if reads else nodes


def yields_batches(graph: GraphDef, read: str) -> bool:
    """Whether all components that the node `read` gives have the same first dim."""
    nodes = graph.nodes
    iterator = producer(nodes, nodes[read])
    factory = iterator.attrs.get("dataset_factory") if iterator else None
    if isinstance(factory, FunctionRef) and factory.name in graph.functions:
        function = graph.functions[factory.name]
        end = Node("", "Identity", function.returns, [], {})
        return _is_batched(function.nodes, end)
    makers = [
        node
        for node in nodes.values()
        if node.op == "MakeIterator" and producer(nodes, node, 1) is iterator
    ]
    return bool(makers) and all(_is_batched(nodes, maker) for maker in makers)


def _is_batched(nodes: Nodes, reader: Node) -> bool:
    dataset = producer(nodes, reader)
    for _ in nodes:
        if dataset is None or not dataset.op.startswith(_KEEP_BATCHES):
            break
        dataset = producer(nodes, dataset)
    return dataset is not None and dataset.op.startswith(_BATCHES)
