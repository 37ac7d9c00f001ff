"""`DecodeProtoV2`. The seeded fuzzer in `test_parse_examples.py` covers each type of field."""

import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, text_format
from records import RECORDS, example
from support import spec
from tensorflow_serving.apis import input_pb2

from mo_ext.errors import ConversionError
from mo_ext.front.extractors.graph.protos import LINKED_MESSAGES
from mo_ext.testing import convert_function

FILES = """file {
    name: "request.proto" package: "shop"
    message_type {
        name: "Request" extension_range { start: 100 end: 200 }
        field { name: "user" number: 1 type: TYPE_STRING default_value: "guest" }
        field { name: "items" number: 2 type: TYPE_SINT64 label: LABEL_REPEATED }
        field { name: "note" number: 3 type: TYPE_GROUP type_name: ".shop.Request.Note" }
        nested_type { name: "Note" field { name: "stars" number: 1 type: TYPE_INT32 } }
    }
    extension { name: "price" number: 100 type: TYPE_FLOAT extendee: ".shop.Request" }
}"""
SET = text_format.Parse(FILES, descriptor_pb2.FileDescriptorSet())
SOURCE = b"bytes://" + SET.SerializeToString()
TYPES = {"items": tf.int64, "user": tf.string, "note": tf.string, "shop.price": tf.float32}
REQUEST = b"\x0a\x03ann\x12\x02\x01\x04\x10\x06\x1b\x08\x05\x1c\xa5\x06\x00\x00\xc0\x3f"


def decode(messages, types=TYPES, source=SOURCE, name="shop.Request", **options):
    return [*tf.io.decode_proto(messages, name, [*types], [*types.values()], source, **options)]


def test_messages_of_any_shape_in_any_format():
    def decode_all(matrix, text):
        return decode(matrix), decode(matrix, sanitize=True), decode(text, message_format="text")

    model = convert_function(decode_all, matrix=spec(tf.string, None, 2), text=spec(tf.string))
    text = b"user: 'bo' items: [1, -2] [shop.price]: 2"
    matrix = [[REQUEST, b""], [REQUEST * 2, b"\x48\x01"]]
    model.assert_matches_tensorflow(matrix=matrix, text=text)
    model.assert_raises_like_tensorflow("DecodeProtoV2", matrix=[], text=text)
    problem = "message 1 is not a valid shop.Request"
    model.assert_raises_like_tensorflow(problem, matrix=[[b"", REQUEST[:-1]]], text=text)
    model.assert_raises_like_tensorflow("message 0 is not", matrix=matrix, text=b"age: 3")


def test_lists_of_examples_with_a_context():
    """TensorFlow Serving links the message. Here TensorFlow is given its descriptor instead."""
    name, types = "tensorflow.serving.ExampleListWithContext", {"examples": tf.string}
    files = descriptor_pb2.FileDescriptorSet()
    examples = tf.train.Example.DESCRIPTOR.file
    for file in *examples.dependencies, examples, input_pb2.DESCRIPTOR:
        file.CopyToProto(files.file.add())

    def scores(source, lists):
        sizes, (items,) = decode(lists, types, source, name)
        features = {"price": tf.io.FixedLenFeature([], tf.float32, -1.0)}
        prices = tf.io.parse_example(tf.reshape(items, [-1]), features)["price"]
        return tf.reshape(prices, tf.shape(items)), sizes

    source = b"bytes://" + files.SerializeToString()
    described = convert_function(lambda lists: scores(source, lists), lists=RECORDS)
    linked = convert_function(lambda lists: scores("local://", lists), lists=RECORDS)
    items = [tf.train.Example.FromString(example(price=[k / 2])) for k in range(3)]
    lists = [
        input_pb2.ExampleListWithContext(examples=items[:k]).SerializeToString() for k in (1, 3)
    ]
    described.assert_matches_tensorflow(lists=lists)
    assert [x.name for x in described.runner.inputs] == ["lists:0"]
    expected = described.run_tensorflow(lists=lists)
    assert [x.tolist() for x in linked.run(lists=lists)] == [x.tolist() for x in expected]


@pytest.mark.parametrize("name", LINKED_MESSAGES)
def test_linked_messages_are_declared_as_in_the_original(name):
    kinds = descriptor_pb2.FieldDescriptorProto.Type
    original = {
        f"{x.name}={x.number}:{kinds.Name(x.type)[5:].lower()}{'*' * x.is_repeated}"
        for x in descriptor_pool.Default().FindMessageTypeByName(name).fields
    }
    assert set(LINKED_MESSAGES[name].split()) == original


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"source": "local://"}, "does not describe the message type 'shop.Request'"),
        ({"source": "request.desc"}, "descriptors that are not in the graph"),
        ({"source": b"bytes://\xff"}, "descriptors are malformed"),
        ({"name": "shop.Answer"}, "lack the message type 'shop.Answer'"),
        ({"types": {"age": tf.int32}}, "has no field 'age'"),
        ({"types": {"items": tf.int32}}, "'items' of type sint64 does not fit"),
    ],
)
def test_refusals(changes, problem):
    with pytest.raises(ConversionError, match=problem):
        convert_function(lambda messages: decode(messages, **changes), messages=RECORDS)
