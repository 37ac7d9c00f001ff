"""Turns TensorFlow 1's branches, from Switch to Merge nodes, into If and Case nodes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from mo_ext.ir import postorder

from ..files import Function, Node, node_of
from .frames import MERGES, SWITCHES, Region, passing, structure_loops
from .nesting import check_nesting

_FORKS = (*SWITCHES, "_SwitchN")
_PORTS = {"output_false": 0, "output_true": 1}


class _Side(NamedTuple):
    """One of the ways on from the switches of a predicate."""

    predicate: str
    port: int


class _Place(NamedTuple):
    sides: tuple[_Side, ...] = ()
    """The branches around a tensor, outermost first."""
    level: int = 0
    """How many branches, one after another, lie before it."""


def structure(region: Region, roots: Iterable[str]) -> None:
    """Replace the outermost loops and branches that `roots` need."""
    roots = list(roots)
    structure_loops(region, roots)
    branches = _Branches(region)
    for node in postorder(
        region.sources(roots), lambda x: region.sources((*x.inputs, *x.controls))
    ):
        branches.place(node)
    for merges in branches.groups.values():
        branches.replace(merges)


def _port(reference: str) -> int:
    *names, index = reference.split(":")
    if len(names) == 2 and names[1] in _PORTS:
        return _PORTS[names[1]]
    return int(index) if names and index.isdecimal() else 0


class _Branches:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.places: dict[str, _Place] = {}
        self.predicates: dict[str, str] = {}
        """The predicate of each switch, under one spelling."""
        self.groups: dict[tuple[str, int], list[Node]] = {}
        """The outermost merges. Those of one predicate and level cannot need each other."""

    def place(self, node: Node) -> None:
        inputs = [self.place_of(reference) for reference in node.inputs]
        around = inputs + [self.places.get(name, _Place()) for name in node.controls]
        level = max((place.level for place in around), default=0)
        sides = max((place.sides for place in around), key=len, default=())
        if node.op in _FORKS and len(node.inputs) == 2:
            self.predicates[node.name] = self._original(node.inputs[1])
            check_nesting(node.name, len(sides) + 1)
        elif node.op in MERGES and _are_alternatives([place.sides for place in inputs]):
            sides, predicate = inputs[0].sides[:-1], inputs[0].sides[-1].predicate
            if not sides:
                self.groups.setdefault((predicate, level), []).append(node)
                level += 1
        self.places[node.name] = _Place(sides, level)

    def place_of(self, reference: str) -> _Place:
        name = node_of(reference)
        if name not in self.places or self.region.is_known(reference):
            return _Place()
        sides, level = self.places[name]
        predicate = self.predicates.get(name)
        if predicate and all(side.predicate != predicate for side in sides):
            sides += (_Side(predicate, _port(reference)),)
        return _Place(sides, level)

    def _original(self, reference: str) -> str:
        """A tensor, before any identities. Those that are converted already count too."""
        seen = set()
        while (node := self.region.nodes.get(node_of(reference))) and node not in seen:
            if node.op != "Identity" or not node.inputs:
                break
            seen.add(node)
            reference = node.inputs[0]
        return reference.removesuffix(":0")

    def replace(self, merges: list[Node]) -> None:
        predicate = self.place_of(merges[0].inputs[0]).sides[0].predicate
        choice = _Choice(self)
        ports = range(max(len(merge.inputs) for merge in merges))
        bodies = [choice.body(_Side(predicate, port), merges) for port in ports]
        name = merges[0].name.rpartition("/")[0] or merges[0].name
        parameters = list(choice.captured)
        functions = [
            Function(f"{self.region.prefix}{merges[0].name}:{port}", parameters, *body)
            for port, body in enumerate(bodies)
        ]
        switch = choice.switches[0]
        op, attrs = _spelling(switch, functions)
        made = self.region.add(name, op, [switch.inputs[1], *parameters], choice.controls, attrs)
        for index, merge in enumerate(merges):
            self.region.nodes[merge.name] = Node(merge.name, "Merge", [f"{made}:{index}"], [], {})


def _spelling(switch: Node, functions: list[Function]) -> tuple[str, dict[str, Any]]:
    if switch.op in SWITCHES:
        return "If", {"else_branch": functions[0], "then_branch": functions[1]}
    return "Case", {"branches": functions}


def _are_alternatives(choices: list[tuple[_Side, ...]]) -> bool:
    """Whether exactly one of these places is reached: one for each port of a switch."""
    if len(choices) < 2 or not choices[0]:
        return False
    *outer, (predicate, _) = choices[0]
    return set(choices) == {(*outer, _Side(predicate, port)) for port in range(len(choices))}


class _Choice:
    """Collects the bodies of one If or Case node, and what they read from outside."""

    def __init__(self, branches: _Branches) -> None:
        self.branches = branches
        self.captured: dict[str, None] = {}
        self.controls: list[str] = []
        self.switches: list[Node] = []

    def body(self, side: _Side, merges: list[Node]) -> tuple[dict[str, Node], list[str], list[str]]:
        """The nodes, results and side effects of one side."""
        place_of, region = self.branches.place_of, self.branches.region
        returns = [x for merge in merges for x in merge.inputs if side in place_of(x).sides]
        effects = self._inside(side, [name for merge in merges for name in merge.controls])
        nodes: dict[str, Node] = {}
        pending = returns + effects
        while pending:
            reference = pending.pop()
            node = region.source(reference)
            if not node or place_of(reference).sides[:1] != (side,):
                self.captured[reference] = None
            elif node.name not in nodes:
                controls = self._inside(side, node.controls)
                if self.branches.predicates.get(node.name) == side.predicate:
                    self.switches.append(node)
                    self._inside(side, [x.name for x in region.sources(node.inputs[1:])])
                    node = passing(node, node.inputs[:1] * (side.port + 1), controls)
                nodes[node.name] = Node(node.name, node.op, node.inputs, controls, node.attrs)
                pending += node.inputs + controls
        return nodes, returns, effects

    def _inside(self, side: _Side, controls: list[str]) -> list[str]:
        """The control inputs on this side. Those from before the branch move to its node."""
        places = {name: self.branches.places.get(name, _Place()).sides for name in controls}
        self.controls += [name for name, sides in places.items() if not sides]
        return [name for name, sides in places.items() if sides[:1] == (side,)]
