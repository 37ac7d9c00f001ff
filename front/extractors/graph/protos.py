"""The op that decodes any protobuf message."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import STRING, Const, DType, Value

from ...extractor import extractor

_IN_THE_GRAPH = b"bytes://"
_EMBED = "export it with descriptor_source=b'bytes://' and a serialized FileDescriptorSet"
# The types of fields in the order of their numbers, each with the tensors that may hold it.
_HOLDERS = {
    "double": "float64", "float": "float32 float64", "int64": "int64", "uint64": "uint64",
    "int32": "int32 int64", "fixed64": "uint64", "fixed32": "uint32 uint64", "bool": "bool",
    "string": "object", "group": "object", "message": "object", "bytes": "object",
    "uint32": "uint32 uint64", "enum": "int32", "sfixed32": "int32 int64", "sfixed64": "int64",
    "sint32": "int32 int64", "sint64": "int64",
}  # fmt: skip
# What `local://` finds in TensorFlow and its server. A field is `name=number:type`, and then `*`
# if it repeats.
LINKED_MESSAGES = {
    "tensorflow.Example": "features=1:message",
    "tensorflow.SequenceExample": "context=1:message feature_lists=2:message",
    "tensorflow.Features": "feature=1:message*",
    "tensorflow.Features.FeatureEntry": "key=1:string value=2:message",
    "tensorflow.Feature": "bytes_list=1:message float_list=2:message int64_list=3:message",
    "tensorflow.FeatureLists": "feature_list=1:message*",
    "tensorflow.FeatureLists.FeatureListEntry": "key=1:string value=2:message",
    "tensorflow.FeatureList": "feature=1:message*",
    "tensorflow.BytesList": "value=1:bytes*",
    "tensorflow.FloatList": "value=1:float*",
    "tensorflow.Int64List": "value=1:int64*",
    "tensorflow.TensorShapeProto": "dim=2:message* unknown_rank=3:bool",
    "tensorflow.TensorShapeProto.Dim": "size=1:int64 name=2:string",
    "tensorflow.TensorProto": """dtype=1:enum tensor_shape=2:message version_number=3:int32
        tensor_content=4:bytes float_val=5:float* double_val=6:double* int_val=7:int32*
        string_val=8:bytes* scomplex_val=9:float* int64_val=10:int64* bool_val=11:bool*
        dcomplex_val=12:double* half_val=13:int32* resource_handle_val=14:message*
        variant_val=15:message* uint32_val=16:uint32* uint64_val=17:uint64* float8_val=18:bytes""",
    "tensorflow.serving.Input": "example_list=1:message example_list_with_context=2:message",
    "tensorflow.serving.ExampleList": "examples=1:message*",
    "tensorflow.serving.ExampleListWithContext": "examples=1:message* context=2:message",
}


def _linked_field(message_type: str, name: str) -> tuple[ops.ProtoField, Any] | None:
    if message_type not in LINKED_MESSAGES:
        raise OpError(f"the graph does not describe the message type '{message_type}'; {_EMBED}")
    declared = dict(field.split("=") for field in LINKED_MESSAGES[message_type].split())
    if name not in declared:
        return None
    number, kind = declared[name].split(":")
    return ops.ProtoField(int(number), kind.rstrip("*"), kind.endswith("*")), None


def _described_field(message: Any, name: str) -> tuple[ops.ProtoField, Any] | None:
    """A field, or an extension by its full name, and its default."""
    extensions = {x.full_name: x for x in message.file.pool.FindAllExtensions(message)}
    field = message.fields_by_name.get(name) or extensions.get(name)
    if field is None:
        return None
    default = field.default_value
    if field.is_repeated:
        default = field.enum_type and field.enum_type.values[0].number
    kind = [*_HOLDERS][field.type - 1]
    return ops.ProtoField(field.number, kind, field.is_repeated), default


def _default(value: Any, dtype: DType) -> Value:
    if dtype != STRING:
        return Const(np.array(value or 0, dtype))
    return Const(np.array(value.encode() if isinstance(value, str) else value or b"", STRING))


@extractor(
    "DecodeProtoV2",
    limits="descriptors in the graph, or `local://` for examples, their lists and tensors; "
    "a group's bytes are given as they were sent",
)
def decode_proto(
    messages: Value,
    *,
    message_type: str,
    field_names: Sequence[str],
    output_types: Sequence[DType],
    descriptor_source: bytes = b"local://",
    message_format: str = "binary",
    sanitize: bool = False,
) -> dict[str, Any]:
    if len(field_names) != len(output_types) or message_format not in ("binary", "text"):
        raise OpError("it needs a type for each field, and the format 'binary' or 'text'")
    flat, is_text = ops.reshape(messages, [-1]), message_format == "text"
    if descriptor_source.startswith(_IN_THE_GRAPH):
        descriptors = descriptor_source.removeprefix(_IN_THE_GRAPH)
        message = ops.find_message(descriptors, message_type)
        found = [_described_field(message, name) for name in field_names]
        if is_text or sanitize:
            flat = ops.ReserializeProto(flat, descriptors, message_type, is_text)
    elif descriptor_source not in (b"local://", b"") or is_text or sanitize:
        raise OpError(f"it needs descriptors that are not in the graph; {_EMBED}")
    else:
        found = [_linked_field(message_type, name) for name in field_names]
    fields, defaults = [], []
    for name, dtype, pair in zip(field_names, output_types, found):
        if pair is None:
            raise OpError(f"the message type '{message_type}' has no field '{name}'")
        field, default = pair
        if dtype.name not in _HOLDERS[field.kind].split():
            raise OpError(f"the field '{name}' of type {field.kind} does not fit its output")
        fields.append(field)
        defaults.append(_default(default, dtype))
    decoded = ops.DecodeProto(flat, tuple(defaults), tuple(fields), message_type).outputs
    sizes, *values = (ops.reshape(x, [*ops.sizes(messages), ops.size(x, 1)]) for x in decoded)
    return {"sizes": sizes, "values": values}
