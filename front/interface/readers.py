"""What the readers of a tensor ask of its rank, for tensors whose rank depends on their sizes."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from mo_ext.ir import postorder

from ..files import Node, node_of
from ..topology import Nodes

SHAPE_READERS = ("Rank", "Shape", "ShapeN", "Size")
PASS_RANK_ON = ("Identity", "Cast", "Exp", "Relu", "Sigmoid", "Softplus", "Tanh")
_MATRIX_PRODUCTS = ("MatMul", "SparseMatMul")
_BATCHED_PRODUCTS = ("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
_JOINED_INPUTS = {"Concat": slice(1, None), "ConcatV2": slice(-1), "Pack": slice(None)}


class RankReaders:
    """The readers of all nodes that some results need, found in one pass each way.

    TensorFlow computes only the results that are asked for. So each group of results that is
    asked for as a whole has a bit, and a reader counts for the groups that need it.
    """

    def __init__(
        self, nodes: Nodes, groups: Sequence[Sequence[str]], is_given: Callable[[str], bool]
    ) -> None:
        self._is_given = is_given
        self._needed: dict[str, int] = defaultdict(int)
        self._strict: dict[str, int] = defaultdict(int)
        self._multiplied: dict[str, int] = defaultdict(int)
        self._minded: set[str] = set()
        self._returned: set[str] = set()
        for bit, results in enumerate(groups):
            for name in self._sources(results):
                self._needed[name] |= 1 << bit
                self._returned.add(name)
        order = self._readers_first(nodes)
        self._doubtful: set[str] = set()
        for node in reversed(order):
            if self._may_vary(node):
                self._doubtful.add(node.name)
        for node in order:
            self._note_reader(node)

    def ignore_rank(self, name: str) -> bool:
        """Whether the node's output is only ever reshaped."""
        return self.only_return(name) and name not in self._returned

    def only_return(self, name: str) -> bool:
        """Whether the node's output is only ever reshaped, or given as a result."""
        return name in self._needed and name not in self._minded

    def insist_on_rank(self, name: str, rank: int) -> bool:
        """Whether each result that needs the node also needs a reader that rejects a lower rank."""
        rejecting = self._strict[name] | (self._multiplied[name] if rank == 2 else 0)
        return name in self._needed and rejecting == self._needed[name]

    def _sources(self, references: Sequence[str]) -> list[str]:
        return [node_of(reference) for reference in references if not self._is_given(reference)]

    def _readers_first(self, nodes: Nodes) -> list[Node]:
        def sources(node: Node) -> list[Node]:
            names = self._sources([*node.inputs, *node.controls])
            return [nodes[name] for name in names if name in nodes]

        return [*postorder([nodes[name] for name in self._needed if name in nodes], sources)][::-1]

    def _is_doubtful(self, reference: str) -> bool:
        return not self._is_given(reference) and node_of(reference) in self._doubtful

    def _may_vary(self, node: Node) -> bool:
        """Whether the rank of the node's output may follow that of a Squeeze without axes."""
        if node.op == "Squeeze" and not node.attrs.get("squeeze_dims"):
            return True
        inputs = node.inputs[1:] if node.op == "Reshape" else node.inputs
        return node.op not in _MATRIX_PRODUCTS and any(map(self._is_doubtful, inputs))

    def _note_reader(self, node: Node) -> None:
        needed = self._needed[node.name]
        for name in self._sources([*node.inputs, *node.controls]):
            self._needed[name] |= needed
        if node.op in PASS_RANK_ON:
            for name in self._sources(node.inputs):
                self._strict[name] |= self._strict[node.name]
                self._multiplied[name] |= self._multiplied[node.name]
            if node.name in self._returned:
                self._returned.update(self._sources(node.inputs))
            if node.name not in self._minded:
                return
        self._minded.update(self._sources(node.inputs[1:] if node.op == "Reshape" else node.inputs))
        for name in self._sources(self._inputs_of_one_rank(node)):
            self._strict[name] |= needed
        if node.op in _BATCHED_PRODUCTS:
            for name in self._sources(node.inputs):
                self._multiplied[name] |= needed

    def _inputs_of_one_rank(self, node: Node) -> Sequence[str]:
        if node.op in _MATRIX_PRODUCTS:
            return node.inputs
        parts = node.inputs[_JOINED_INPUTS.get(node.op, slice(0))]
        return () if all(map(self._is_doubtful, parts)) else parts
