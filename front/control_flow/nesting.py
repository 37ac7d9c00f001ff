"""Measures functions before they are inlined, so that endless or huge ones are refused at once."""

from collections.abc import Iterator, Mapping

from mo_ext.errors import ConversionError, printable
from mo_ext.limits import MAX_INLINED_NODES, MAX_NESTING

from ..files import Function, FunctionRef, Node


class InliningBudget:
    """Counts the nodes that calls, branches and loops have added to one model."""

    def __init__(self, library: Mapping[str, Function]) -> None:
        self.library = library
        self.spent = 0
        self.sizes: dict[str, int] = {}

    def spend(self, function: Function, depth: int) -> None:
        """Account for one call of `function`, from within `depth` others."""
        if self.spent + self._size(function, (), depth) > MAX_INLINED_NODES:
            raise ConversionError(
                printable(
                    f"Inlining the function '{function.name}' takes the model past the limit of "
                    f"{MAX_INLINED_NODES:,} nodes."
                )
            )
        self.spent += len(function.nodes)

    def _size(self, function: Function, callers: tuple[str, ...], depth: int) -> int:
        """How many nodes a function has, with all that it calls inlined."""
        name = function.name
        if name in callers:
            raise ConversionError(
                printable(
                    f"The function '{name}' calls itself, and an IR has no recursion. "
                    "Write it as a tf.while_loop."
                )
            )
        check_nesting(name, depth + 1)
        if name not in self.sizes:
            self.sizes[name] = len(function.nodes) + sum(
                self._size(self.library[callee], (*callers, name), depth + 1)
                for node in function.nodes.values()
                for callee in callees(node, self.library)
            )
        return self.sizes[name]


def callees(node: Node, library: Mapping[str, Function]) -> Iterator[str]:
    """The functions that a node runs."""
    if node.op in library:
        yield node.op
    for attribute in node.attrs.values():
        for item in attribute if type(attribute) is list else (attribute,):
            if type(item) is FunctionRef and item.name in library:
                yield item.name


def check_nesting(name: str, depth: int) -> None:
    if depth > MAX_NESTING:
        raise ConversionError(
            printable(
                f"'{name}' lies past the limit of {MAX_NESTING} nested calls, branches and loops."
            )
        )
