"""Turns TensorFlow 1's loops, cycles from Enter to Exit nodes, into While nodes with functions."""

from collections.abc import Callable, Iterable
from typing import Any

from mo_ext.errors import ConversionError, printable
from mo_ext.ir import postorder

from ..files import Function, Node, node_of

ENTERS = ("Enter", "RefEnter")
EXITS = ("Exit", "RefExit")
MERGES = ("Merge", "RefMerge")
SWITCHES = ("Switch", "RefSwitch")


class Region:
    """The nodes of a graph that are still to be converted. They may be replaced."""

    def __init__(self, nodes: dict[str, Node], is_known: Callable[[str], bool], prefix: str):
        self.nodes = nodes
        self.is_known = is_known
        self.prefix = prefix

    def source(self, reference: str) -> Node | None:
        """The node that makes a tensor, unless that is given or converted."""
        return None if self.is_known(reference) else self.nodes.get(node_of(reference))

    def sources(self, references: Iterable[str]) -> list[Node]:
        return [node for reference in references if (node := self.source(reference))]

    def add(
        self, name: str, op: str, inputs: list[str], controls: Iterable[str], attrs: dict[str, Any]
    ) -> str:
        while name in self.nodes:
            name += "_"
        self.nodes[name] = Node(name, op, inputs, list(dict.fromkeys(controls)), attrs)
        return name


def passing(node: Node, inputs: list[str], controls: list[str]) -> Node:
    """A node in the place of `node`, whose outputs are `inputs`."""
    return Node(node.name, "IdentityN", inputs, controls, {})


def structure_loops(region: Region, roots: Iterable[str]) -> None:
    """Replace the outermost loops that `roots` need. Those inside wait for their bodies' turn."""
    loops: dict[str, _Loop] = {}

    def sources(node: Node) -> list[Node]:
        if node.op not in EXITS:
            return region.sources((*node.inputs, *node.controls))[::-1]
        merge, condition, frame = _leaving(region, node)
        if frame not in loops:
            loops[frame] = _Loop(region, frame, condition)
        return region.sources(loops[frame].add_exit(node, merge))[::-1]

    list(postorder(region.sources(roots)[::-1], sources))  # the search fills `loops`
    for loop in loops.values():
        loop.replace()


def _leaving(region: Region, exit_: Node) -> tuple[Node, Node, str]:
    """The Merge whose last value an Exit gives, and its loop's LoopCond and name."""
    match region.sources(exit_.inputs):
        case [switch] if switch.op in SWITCHES:
            match region.sources(switch.inputs):
                case [merge, condition] if merge.op in MERGES and condition.op == "LoopCond":
                    for enter in region.sources(merge.inputs):
                        if enter.op in ENTERS and len(merge.inputs) <= 2 and condition.inputs:
                            return merge, condition, enter.text("frame_name")
    raise ConversionError(
        printable(
            f"Node '{exit_.name}' ends a loop that is not whole, or not as tf.while_loop writes "
            "it. Cut the model before or after the loop, not inside it."
        )
    )


class _Loop:
    def __init__(self, region: Region, frame: str, condition: Node) -> None:
        self.region = region
        self.frame = frame
        self.condition = condition
        self.exits: dict[Node, Node] = {}
        self.inside: dict[str, Node] = {}
        self.inputs: list[str] = []
        self.returns: list[str] = []
        self.controls: list[str] = []
        self.positions: dict[str, int] = {}

    def add_exit(self, exit_: Node, merge: Node) -> list[str]:
        """Take in all that an Exit needs, and return what that reads from outside the loop."""
        self.exits[exit_] = merge
        inputs, controls = len(self.inputs), len(self.controls)
        pending = [merge, self.condition]
        while pending:
            node = pending.pop()
            if node.name not in self.inside:
                self.inside[node.name], reads = self._rewritten(node)
                pending += self.region.sources(reads)
        return self.inputs[inputs:] + self.controls[controls:]

    def _rewritten(self, node: Node) -> tuple[Node, list[str]]:
        """What a node is within one step, and the tensors of the loop that this takes."""
        if self._enters(node):
            return self._variable(node, node, None), []
        if node.op in MERGES:
            for position, reference in enumerate(node.inputs):
                if (enter := self.region.source(reference)) and self._enters(enter):
                    following = node.inputs[position - 1] if node.inputs[1:] else None
                    return self._variable(node, enter, following), [following] if following else []
        if node.op in SWITCHES and self.region.sources(node.inputs[1:]) == [self.condition]:
            node = passing(node, node.inputs[:1] * 2, node.controls)
        for reference in filter(self.region.is_known, node.inputs):
            if reference not in self.positions:  # a tensor that the user feeds or freezes
                self.positions[reference] = len(self.inputs)
                self.inputs.append(reference)
                self.returns.append(reference)
        return node, [*node.inputs, *node.controls]

    def _enters(self, node: Node) -> bool:
        return node.op in ENTERS and len(node.inputs) == 1 and node.text("frame_name") == self.frame

    def _variable(self, node: Node, enter: Node, following: str | None) -> Node:
        parameter = f"<{node.name}>"
        self.positions[parameter] = len(self.inputs)
        self.inputs += enter.inputs
        self.controls += enter.controls
        self.returns.append(following or parameter)
        return passing(node, [parameter], [])

    def replace(self) -> None:
        name = self.frame.removesuffix("/while_context")
        parameters, title = list(self.positions), self.region.prefix + self.frame
        functions = {
            "cond": Function(title, parameters, self.inside, [self.condition.name], []),
            "body": Function(title, parameters, self.inside, self.returns, []),
        }
        loop = self.region.add(name, "While", self.inputs, self.controls, functions)
        for exit_, merge in self.exits.items():
            output = f"{loop}:{self.positions[f'<{merge.name}>']}"
            self.region.nodes[exit_.name] = passing(exit_, [output], [])
