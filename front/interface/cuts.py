"""The places that users name, and the graph that is left once it is cut there."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from mo_ext.errors import UsageError, printable

from ..files import node_of, with_port
from ..topology import Nodes, downstream, is_pivot, rewired, upstream
from .input_spec import InputSpec
from .iterators import ITERATOR_READS

MUST_BE_FED = ("Placeholder", "PlaceholderV2")
FEEDS = (*MUST_BE_FED, *ITERATOR_READS)
PLACEHOLDERS = (*MUST_BE_FED, "PlaceholderWithDefault")


class Place(NamedTuple):
    """Where an input enters the graph."""

    tensor: str
    """The tensor that it replaces, as `node:port`."""
    key: str | None = None
    """Its name in the signature."""
    edge: str | None = None
    """`port:node`, where it replaces the tensor for that one reader alone."""
    spec: InputSpec = InputSpec()

    @property
    def reference(self) -> str:
        """What the nodes of the cut graph call it."""
        return self.edge or self.tensor

    @property
    def names(self) -> tuple[str, ...]:
        return (self.edge,) if self.edge else tensor_names(self.tensor, self.key)

    def is_cut(self, nodes: Nodes) -> bool:
        return bool(self.edge) or nodes[node_of(self.tensor)].op not in PLACEHOLDERS

    def must_be_fed(self, nodes: Nodes) -> bool:
        return nodes[node_of(self.tensor)].op in MUST_BE_FED


def tensor_names(tensor: str, key: str | None = None) -> tuple[str, ...]:
    """The names of an input or output in the IR, the one that users see first."""
    return (key,) if key else tuple(dict.fromkeys((tensor, tensor.removesuffix(":0"))))


def find_place(name: str, nodes: Nodes, keys: Mapping[str, str]) -> Place | None:
    """The place called by a signature key, `node`, `node:output` or `input:node`."""
    left, _, right = with_port(name).partition(":")
    if name in keys:
        return Place(with_port(keys[name]), name)
    if left in nodes and _is_port(right):
        tensor = f"{left}:{int(right)}"
        return Place(tensor, next((k for k in keys if with_port(keys[k]) == tensor), None))
    if right == "0" and left in keys:
        return Place(with_port(keys[left]), left)
    if right in nodes and _is_port(left):
        inputs = nodes[right].inputs
        if int(left) >= len(inputs):
            raise UsageError(
                printable(f"There is no '{name}': the node has {len(inputs)} inputs, from 0 on.")
            )
        return Place(with_port(inputs[int(left)]), edge=f"{int(left)}:{right}")
    return None


def _is_port(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def unknown_name(flag: str, name: str, likely: Collection[str], nodes: Nodes) -> UsageError:
    """The error for a name that is neither one of the `likely` ones nor a node's."""
    from difflib import get_close_matches

    bare = name.removesuffix(":0").lower()
    close = (
        [known for known in (*likely, *nodes) if f"/{known.lower()}".endswith(f"/{bare}")]
        or get_close_matches(name, likely)
        or get_close_matches(bare, list(islice(nodes, 20_000)), cutoff=0.75)
    )
    hint = f"Did you mean {listed(close[:3], 'or')}?" if close else ""
    hint = hint or (f"It has {listed(likely)}." if likely else "")
    return UsageError(printable(f"{flag} names '{name}', which the model lacks.\n{hint}".strip()))


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    if len(quoted) > 9:
        quoted[8:] = [f"{len(quoted) - 8} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def cut_graph(nodes: Nodes, places: Collection[Place], outputs: Collection[str]) -> Nodes:
    """The graph that reads its inputs at `places`, and waits for nothing that was cut off."""
    inner = [place for place in places if place.is_cut(nodes)]
    if not inner:
        return nodes
    cut = dict(nodes)
    for place in inner:
        if place.edge:
            port, _, name = place.edge.partition(":")
            inputs = list(cut[name].inputs)
            inputs[int(port)] = place.edge
            cut[name] = rewired(cut[name], inputs, cut[name].controls)

    given = {place.reference for place in places}
    needed = upstream(cut, outputs, given, lambda name: is_pivot(cut, cut.get(name)))
    above = upstream(nodes, [place.tensor for place in inner]) - needed
    # Constants and variables above a cut still serve an assertion; the old inputs no longer can.
    gone = {name for name in above if nodes[name].op in FEEDS}
    gone |= above & {node_of(place.tensor) for place in inner}
    gone = downstream(cut, gone, given)
    # A function waits for all of its stateful nodes, even those that only fed what was cut off.
    gone |= upstream(nodes, [place.tensor for place in inner], (), lambda name: False) - needed
    for name, node in cut.items():
        if not gone.isdisjoint(node.controls):
            cut[name] = rewired(node, node.inputs, [c for c in node.controls if c not in gone])
    return cut
