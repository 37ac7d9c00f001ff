"""Broken and outsized graphs end quickly, with a short message, under a cap on memory and time."""

import os
import resource
import subprocess
import sys
from itertools import count

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2, graph_pb2
from tensorflow.python.framework import op_def_registry

from mo_ext import ConversionError, convert
from mo_ext.plugins.registry import built_in

Attr = attr_value_pb2.AttrValue
CHAIN_LENGTH = int(os.environ.get("CHAIN_LENGTH", 4000))


class Graph:
    """Writes nodes as they are given, since TensorFlow would reject them or take too long."""

    def __init__(self):
        self.proto = graph_pb2.GraphDef()
        self.numbers = count()
        self.x = self.input(tf.float32, [None])

    def node(self, op, *inputs, name=None, **attributes):
        name = name or f"n{next(self.numbers)}"
        self.proto.node.add(name=name, op=op, input=inputs, attr=attributes)
        return name

    def input(self, dtype, shape):
        shape = Attr(shape=tf.TensorShape(shape).as_proto())
        return self.node("Placeholder", dtype=Attr(type=dtype.as_datatype_enum), shape=shape)

    def const(self, value, claimed_shape=None):
        tensor = tf.make_tensor_proto(value)
        if claimed_shape:
            tensor.tensor_shape.CopyFrom(tf.TensorShape(claimed_shape).as_proto())
        return self.node("Const", dtype=Attr(type=tensor.dtype), value=Attr(tensor=tensor))

    def function(self, name, *callees):
        """One that passes its argument through these ops or functions."""
        function, source = self.proto.library.function.add(), "x"
        function.signature.name = name
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="y")
        for number, callee in enumerate(callees):
            function.node_def.add(name=f"n{number}", op=callee, input=[source])
            source = f"n{number}:y:0"
        function.ret["y"] = source
        return name


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))
    seconds = 20 + CHAIN_LENGTH // 1000
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def run_command(build, folder):
    graph = Graph()
    graph.node("Identity", build(graph), name="y")
    (folder / "model.pb").write_bytes(graph.proto.SerializeToString())
    command = [sys.executable, "-m", "mo_ext", "model.pb", "--output", "y"]
    return subprocess.run(command, cwd=folder, preexec_fn=capped, capture_output=True, text=True)


def nested_functions(graph, depth, calls):
    callee = "Tanh"
    for level in range(depth):
        callee = graph.function(f"f{level}", *[callee] * calls)
    return graph.node(callee, graph.x)


def repeated(graph, step, first, times):
    for _ in range(times):
        first = step(first)
    return graph.node("Identity", first)


REFUSED = {
    "'a' depends on itself": lambda g: g.node("Abs", g.node("Abs", "a"), name="a"),
    "'b' depends on itself": lambda g: g.node("Abs", g.x, "^b", name="b"),
    "reads 'gone', which does not exist": lambda g: g.node("Abs", "gone"),
    "'n0:7' does not exist": lambda g: g.node("Abs", f"{g.x}:7"),
    "Two nodes are named 'n0'": lambda g: g.node("Abs", g.x, name=g.x),
    "'f' calls itself": lambda g: g.node(g.function("f", g.function("g", "f")), g.x),
    "nested calls": lambda g: nested_functions(g, 3000, 1),
    "1,000,000 nodes": lambda g: nested_functions(g, 35, 3),
    "12 bytes where float32 [5]": lambda g: g.const(np.arange(3, dtype="f"), [5]),
    "cannot take 3 inputs": lambda g: g.node("Abs", g.x, g.x, g.x),
    "'alpha' has the wrong type": lambda g: g.node("LeakyRelu", g.x, alpha=Attr(s=b"much")),
    "past the limit of 2 GiB": lambda g: g.const(1.0, [2**20, 2**20]),
    "no tensor can have the shape": lambda g: g.const(1.0, [2**30, 2**30]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message, tmp_path):
    result = run_command(REFUSED[message], tmp_path)

    assert result.returncode == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) <= 3
    assert os.listdir(tmp_path) == ["model.pb"]


def doubled(g, first):
    axis = g.const(0)
    return repeated(g, lambda x: g.node("ConcatV2", x, x, axis), g.const(first), 28)


HUGE = {
    "splat": lambda g: g.node("Mul", g.x, g.const(1.5, [2**14, 2**14, 1])),
    "integer_splat": lambda g: g.const(7, [2**14, 2**14]),
    "string_splat": lambda g: g.const("word" * 1000, [2**14, 2**13]),
    "fill": lambda g: g.node("Fill", g.const([2**20, 2**20]), g.const(1.0)),
    "tile": lambda g: g.node("Tile", g.const([[1.0, 2.0]]), g.const([2**20, 2**20])),
    "range": lambda g: g.node("Range", g.const(0), g.const(2**31 - 1), g.const(1)),
    "float_range": lambda g: g.node("Range", g.const(0.0), g.const(1e9), g.const(1.0)),
    "one_hot": lambda g: g.node("OneHot", *map(g.const, ([1, 2], 2**30, 1.0, 0.0))),
    "pad": lambda g: g.node("Pad", g.const([1.0]), g.const([[2**30, 2**29]])),
    "outer_sum": lambda g: g.node("AddV2", g.const(1.0, [2**20, 1]), g.const(2.0, [2**20])),
    "doubling": lambda g: doubled(g, [1.0, 2.0]),
    "split": lambda g: g.node("Split", g.const(0), g.x, num_split=Attr(i=2**30)),
    "unpack": lambda g: g.node("Unpack", g.x, num=Attr(i=2**30)),
    "partition": lambda g: g.node(
        "DynamicPartition", g.x, g.input(tf.int32, [None]), num_partitions=Attr(i=2**30)
    ),
    "rank": lambda g: g.node("Reshape", g.x, g.input(tf.int32, [2**30])),
    "long_folding": lambda g: repeated(
        g, lambda x: g.node("Sqrt", x), g.const(np.arange(2**21, dtype="f")), 1000
    ),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_small_file_cannot_take_much_room(kind, tmp_path):
    result = run_command(HUGE[kind], tmp_path)

    if result.returncode:
        assert result.returncode == 1
        assert "past the limit" in result.stderr
    else:
        assert (tmp_path / "model.bin").stat().st_size < 20 << 20


def of_floats(g):
    half = g.const(0.5)
    return g.x, lambda x: g.node("Tanh", g.node("Mul", x, half)), 2


def of_size_sums(g):
    one = g.const(1)
    return g.node("Size", g.x), lambda n: g.node("AddV2", n, one), 1


def of_size_formulas(g):
    size, two, three = g.node("Size", g.x), g.const(2), g.const(3)

    def step(n):
        share = g.node("FloorDiv", g.node("Mul", n, two), three)
        return g.node("Maximum", g.node("Sub", size, share), g.node("FloorDiv", n, two))

    return size, step, 5


def of_slices(g):
    ends = g.const([1]), g.const([-1]), g.const([1])
    return g.x, lambda x: g.node("StridedSlice", x, *ends), 1


def of_reshapes(g):
    return g.x, lambda x: g.node("Reshape", g.node("Tanh", x), g.node("Shape", x)), 3


def of_concats(g):
    axis = g.const(0)
    return g.x, lambda x: g.node("ConcatV2", x, g.x, axis), 1


def of_concats_of_inputs(g):
    axis = g.const(0)
    return g.x, lambda x: g.node("ConcatV2", x, g.input(tf.float32, [None]), axis), 2


def of_constant_concats(g):
    axis, part = g.const(0), g.const([1.0, 2.0])
    return part, lambda x: g.node("ConcatV2", x, part, axis), 1


def of_wide_integers(g):
    first = g.input(tf.int64, [None])
    return first, lambda x: g.node("BitwiseXor", g.node("Invert", x), first), 2


CHAINS = [
    of_floats, of_size_sums, of_size_formulas, of_slices, of_reshapes, of_concats,
    of_concats_of_inputs, of_constant_concats, of_wide_integers,
]  # fmt: skip


@pytest.mark.parametrize("chain", CHAINS)
def test_long_chains_convert(chain, tmp_path):
    def build(graph):
        first, step, nodes = chain(graph)
        return repeated(graph, step, first, CHAIN_LENGTH // nodes)

    result = run_command(build, tmp_path)

    assert (result.returncode, result.stderr) == (0, "")


ATTRIBUTES = {
    "string": Attr(s=b"SAME"),
    "int": Attr(i=1),
    "float": Attr(f=0.5),
    "bool": Attr(b=True),
    "type": Attr(type=tf.float32.as_datatype_enum),
    "shape": Attr(shape=tf.TensorShape([2]).as_proto()),
    "list(int)": Attr(list={"i": [1, 1]}),
    "list(string)": Attr(list={"s": [b"a"]}),
}


def lone_node(op_type, dtype, shape, input_count, /, **attributes):
    graph = Graph()
    inputs = [graph.input(dtype, shape) for _ in range(input_count)]
    for wanted in op_def_registry.get(op_type).attr:
        if not wanted.HasField("default_value"):
            attributes.setdefault(wanted.name, ATTRIBUTES.get(wanted.type, Attr()))
    graph.node(op_type, *inputs, name="culprit", **attributes)
    return graph.proto


@pytest.mark.parametrize(
    ("dtype", "shape", "surplus"),
    [(tf.float32, [], 0), (tf.int64, [None, 2], 0), (tf.string, [2], 0), (tf.int32, [3], -1)],
)
def test_any_op_on_any_inputs_converts_or_is_named(dtype, shape, surplus):
    for op_type in filter(op_def_registry.get, built_in().extractors):  # not those of add-ons
        count = max(len(op_def_registry.get(op_type).input_arg) + surplus, 0)
        try:
            convert(lone_node(op_type, dtype, shape, count), output="culprit:0")
        except ConversionError as error:
            assert "culprit" in str(error) and len(str(error)) < 600, op_type


def test_an_attribute_of_another_type_is_refused_on_any_op():
    for op_type, extractor in built_in().extractors.items():
        definition = op_def_registry.get(op_type)
        for wanted in definition.attr if definition else ():
            if wanted.name in extractor.signature.attributes:
                wrong = {wanted.name: ATTRIBUTES["float" if wanted.type == "string" else "string"]}
                graph = lone_node(op_type, tf.float32, [2], len(definition.input_arg), **wrong)
                with pytest.raises(ConversionError, match="culprit"):
                    convert(graph, output="culprit:0")
                    pytest.fail(f"{op_type} takes any {wanted.name}")
