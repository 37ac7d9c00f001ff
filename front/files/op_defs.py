"""What a MetaGraph records of the ops that it uses: the order and types of their outputs."""

from functools import cached_property
from typing import NamedTuple

from mo_ext.limits import MAX_OUTPUTS

from .graph import Node
from .tensors import DataType
from .wire import Message, reading


class OutputDef(NamedTuple):
    name: str
    """`argument:index`, as the nodes of a function refer to it."""
    dtype: DataType | None


class OpDefs:
    """The `stripped_op_list` of a MetaGraph. A bare GraphDef has none."""

    def __init__(self, meta: Message) -> None:
        self._meta = meta

    @cached_property
    def _by_op(self) -> dict[str, Message]:
        return {op.text(1): op for op in self._meta.child(1).child(2).children(1)}

    def outputs(self, node: Node) -> list[OutputDef] | None:
        """A node's outputs in the order of their ports, if its op is recorded."""
        with reading(f"The definition of the op {node.op}"):
            if node.op not in self._by_op:
                return None
            definition = self._by_op[node.op]
            return [
                OutputDef(f"{argument.text(1)}:{index}", dtype)
                for argument in definition.children(3)
                for index, dtype in enumerate(_types(node, definition, argument))
            ]


def _types(node: Node, definition: Message, argument: Message) -> list[DataType | None]:
    """The type of each tensor in one output argument."""
    defaults = {attr.text(1): attr.child(3) for attr in definition.children(4)}
    type_attr, number_attr, list_attr = map(argument.text, (4, 5, 6))
    if list_attr:
        listed = node.attrs.get(list_attr)
        return list(listed) if isinstance(listed, list) else []
    code = defaults.get(type_attr, Message()).integer(6) or argument.integer(3)
    dtype = node.attrs.get(type_attr, DataType(code) if code else None)
    count = node.attrs.get(number_attr, defaults.get(number_attr, Message()).integer(3))
    length = min(count, MAX_OUTPUTS) if number_attr and isinstance(count, int) else 1
    return [dtype if isinstance(dtype, DataType) else None] * length
