"""Binary and text GraphDefs that TensorFlow wrote read as TensorFlow reads them."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import types_pb2

from mo_ext.errors import ConversionError, OpError
from mo_ext.front.files import DataType, FunctionRef, read_graph_def, read_model

NUMBERS = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
    complex64 complex128""".split()  # noqa: SIM905


def graph_of(text):
    return text_format.Parse(text, tf.compat.v1.GraphDef())


def read_tensor(proto):
    graph = graph_of('node { name: "weights" op: "Const" }')
    graph.node[0].attr["value"].tensor.CopyFrom(proto)
    return read_graph_def(graph.SerializeToString()).graph.nodes["weights"].attrs["value"]


def tensor_of(text):
    return text_format.Parse(text, type(tf.make_tensor_proto(0))())


@pytest.fixture(scope="module")
def graph_def():
    @tf.function
    def inner(x, y):
        tf.debugging.Assert(tf.size(x) > 0, ['no {ids} # "é"'])
        return y, tf.unique(x).idx

    @tf.function
    def outer(ids):
        pair = inner(ids, tf.constant([[1.5, -np.inf]]))
        return pair, tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [0])

    traced = outer.get_concrete_function(tf.TensorSpec([None], tf.int64))
    return traced.graph.as_graph_def(add_shapes=True)


def outline(nodes):
    return [(n.name, n.op, n.inputs + [f"^{c}" for c in n.controls], set(n.attrs)) for n in nodes]


def expected_outline(nodes):
    return [(n.name, n.op, list(n.input), {a for a in n.attr if a[0] != "_"}) for n in nodes]


@pytest.mark.parametrize(
    "encode",
    [
        lambda graph: graph.SerializeToString(),
        lambda graph: str(graph).encode(),
        lambda graph: f"# note\n{graph}".replace("\n", "\r\n").encode("utf-8-sig"),
        lambda graph: text_format.MessageToBytes(
            graph, as_one_line=True, pointy_brackets=True, use_short_repeated_primitives=True
        ),
    ],
    ids=["binary", "text", "windows", "one_line"],
)
def test_nodes_and_functions(graph_def, encode, tmp_path):
    path = tmp_path / "мой model.pb"
    path.write_bytes(encode(graph_def))

    model = read_model(path)

    graph = model.graph
    assert (model.name, model.folder, model.files) == ("мой model", tmp_path, [path])
    assert graph.producer == graph_def.versions.producer
    assert outline(graph.nodes.values()) == expected_outline(graph_def.node)
    assert graph.nodes["ids"].recorded_shapes == [(None,)]
    assert len(graph.functions) == len(graph_def.library.function) == 3
    for expected in graph_def.library.function:
        function = graph.functions[expected.signature.name]
        assert outline(function.nodes.values()) == expected_outline(expected.node_def)
        assert function.parameters == [arg.name for arg in expected.signature.input_arg]
        assert function.returns == [expected.ret[a.name] for a in expected.signature.output_arg]
        assert set(function.control_returns) == set(expected.control_ret.values())


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("written", "value"),
    [
        (r's: "a\377"', b"a\xff"),
        ('s: ""', b""),
        ("i: 0", 0),
        ("i: -9223372036854775808", -(2**63)),
        ("f: 0.25", 0.25),
        ("b: false", False),
        ("type: DT_FLOAT_REF", DataType.float32),
        ("shape {}", ()),
        ("shape { unknown_rank: true }", None),
        ("shape { dim { size: -1 } dim { size: 0 } }", (None, 0)),
        ("list {}", []),
        ("list { i: [1, -2, 300] }", [1, -2, 300]),
        ("list { f: [0.5, 2] }", [0.5, 2.0]),
        ("list { b: [true, false] }", [True, False]),
        ('list { s: ["", "b"] }', [b"", b"b"]),
        ("list { type: [DT_HALF, DT_RESOURCE] }", [DataType.float16, DataType.resource]),
        ("list { shape {} shape { unknown_rank: true } }", [(), None]),
        ('func { name: "f" attr { key: "N" value { i: 2 } } }', FunctionRef("f", {"N": 2})),
        ('list { func { name: "f" } }', [FunctionRef("f", {})]),
    ],
)
def test_attributes(written, value, as_text, tmp_path):
    text = f'node {{ name: "n" op: "Op" attr {{ key: "a" value {{ {written} }} }} }}'
    (tmp_path / "m").write_bytes(text.encode() if as_text else graph_of(text).SerializeToString())

    assert repr(read_model(tmp_path / "m").graph.nodes["n"].attrs["a"]) == repr(value)


def test_types_have_tensorflows_numbers():
    for number in types_pb2.DataType.values()[1:]:
        assert DataType(number).name == tf.as_dtype(number).base_dtype.name
    with pytest.raises(OpError, match="variant"):
        _ = DataType.variant.numpy


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (40, 100)])
@pytest.mark.parametrize("listed", [0, 1, 2, 10_000, None], ids=str)
@pytest.mark.parametrize("dtype", [*NUMBERS, "string"])
def test_tensors(dtype, listed, shape):
    size = int(np.prod(shape))
    values = np.random.default_rng(0).integers(-(2**63), 2**63, size) >> np.arange(size) % 64
    if dtype == "string":
        values = np.array([b"\0%d\0" % value for value in values], object)
    elif dtype.startswith(("int", "uint", "bool")):
        values = values.astype(dtype)
    else:
        values = (values % 999 / 7).astype(tf.as_dtype(dtype).as_numpy_dtype)
    if listed is None:
        proto = tensor_of("")
        proto.ParseFromString(tf.io.serialize_tensor(values.reshape(shape)).numpy())
    else:
        proto = tf.make_tensor_proto(values[:0], dtype, shape=[0])
        singles = {v: tf.make_tensor_proto(v, dtype) for v in values[: min(listed, 8)]}
        for i in range(min(listed, size)):
            proto.MergeFrom(singles[values[i % 8]])
        proto.tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    expected = tf.io.parse_tensor(proto.SerializeToString(), dtype)
    expected = np.asarray(tf.cast(expected, tf.float32) if dtype == "bfloat16" else expected)

    tensor = read_tensor(proto)

    assert (tensor.dtype.name, tensor.shape) == (dtype, shape)
    assert tensor.array().tolist() == expected.tolist()
    assert tensor.array().dtype == (object if dtype == "string" else expected.dtype)
    assert not tensor.array().flags.writeable


def test_large_constants_are_not_copied():
    stored = read_tensor(tf.make_tensor_proto(np.ones((100, 100), np.float32))).array()
    while isinstance(stored, np.ndarray):
        stored = stored.base
    assert isinstance(stored, memoryview)
    assert read_tensor(tf.make_tensor_proto(2.0, shape=[10_000, 10_000])).array().strides == (0, 0)


@pytest.mark.parametrize(
    ("contents", "size", "message"),
    [
        ('tensor_content: "12345"', 2, "'weights'.* 5 bytes"),
        ("float_val: [1, 2, 3]", 2, "'weights'.* 3 values"),
        ("float_val: 1", -1, "not fully known.*'weights'"),
        ("float_val: 1", 2**62, "no tensor can have"),
        ("float_val: 1", 2**40, "past the limit"),
        ("float_val: [1, 2]", 2**40, "past the limit"),
    ],
)
def test_size_and_shape_must_agree(contents, size, message):
    proto = tensor_of(f"dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }} {contents}")
    with pytest.raises(ConversionError, match=message):
        read_tensor(proto).array()


def test_binary_files_import_neither_tensorflow_nor_protobuf(graph_def, tmp_path):
    (tmp_path / "m.pb").write_bytes(graph_def.SerializeToString())
    code = (
        "import sys; from mo_ext.front.files import read_model; read_model(sys.argv[1]); "
        "sys.exit('tensorflow' in sys.modules or 'google.protobuf' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "m.pb"]).returncode == 0
