"""Decoding of any protobuf message, one level at a time."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import I32, INT32_MAX, STRING, Array, Fact, Op, Value, unknown


class ProtoField(NamedTuple):
    """Its fields, in order, are part of a plan's stored format."""

    number: int
    kind: str
    """Its type as a `.proto` file spells it, or `enum`, `message` or `group`."""
    is_repeated: bool


class DecodeProto(Op, outputs=...):
    """How many values each message has for each field, and then each field's values.

    Rows are padded with the field's default, a scalar of the output's type, to at least one value.
    """

    messages: Value
    defaults: tuple[Value, ...]
    wanted: tuple[ProtoField, ...]
    message_type: str

    def infer(self) -> Sequence[Fact]:
        messages, wanted = self.messages, self.wanted
        self.require(messages.dtype == STRING and messages.rank == 1, "it decodes strings")
        self.require(len({x.number for x in wanted}) == len(wanted), "a field is named twice")
        (rows,) = messages.shape
        most = INT32_MAX if any(x.is_repeated for x in wanted) else 1
        return [
            Fact(I32, (rows, len(wanted)), (0, most)),
            *(
                Fact(default.dtype, (rows, unknown(1, INT32_MAX) if field.is_repeated else 1))
                for field, default in zip(wanted, self.defaults, strict=True)
            ),
        ]


class ReserializeProto(Op):
    """Each message, in the text or the binary format, as protobuf's own library would write it."""

    messages: Value
    descriptors: bytes
    message_type: str
    is_text: bool

    def infer(self) -> Fact:
        self.require(self.messages.dtype == STRING, "it decodes strings")
        return Fact(STRING, self.messages.shape)

    def evaluate(self, messages: Array) -> Array:
        from google.protobuf import message, message_factory, text_format

        kind = message_factory.GetMessageClass(find_message(self.descriptors, self.message_type))
        written = []
        for row, data in enumerate(messages.flat):
            try:
                parsed = text_format.Parse(data, kind()) if self.is_text else kind.FromString(data)
                written.append(parsed.SerializeToString())
            except message.Error, text_format.Error, UnicodeError, RecursionError:
                raise OpError(f"message {row} is not a valid {self.message_type}") from None
        return np.array(written, STRING).reshape(messages.shape)


@cache
def find_message(descriptors: bytes, name: str) -> Any:
    """The descriptor of a message type, in a serialized `FileDescriptorSet`."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message

    pool = descriptor_pool.DescriptorPool()
    try:
        for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
            pool.Add(file)
        return pool.FindMessageTypeByName(name)
    except message.Error, TypeError:
        raise OpError("its descriptors are malformed, or lack a file that they import") from None
    except KeyError:
        raise OpError(f"its descriptors lack the message type '{name}'") from None
