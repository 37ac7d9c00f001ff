"""`openvino.convert_model` with our extensions, against TensorFlow."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from openvino.frontend import FrontEndManager
from openvino.frontend.tensorflow.graph_iterator import GraphIteratorTFGraph
from support import sparse_where
from tensorflow.python.framework import op_def_registry
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.framework.function import Defun
from tensorflow.python.ops import control_flow_util

import mo_ext
from mo_ext import front
from mo_ext.ovc_extension.extensions import offered_extractors
from mo_ext.plugins.registry import built_in

v1 = tf.compat.v1
TABLE = np.arange(6000 * 2, dtype=np.float32).reshape(6000, 2)
IDS = tf.TensorSpec([None], tf.int64)
WIDE = [2**40 + 7, 7, 2**32 + 7, 7, -(2**50)]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


class Converted:
    def __init__(self, function, plugins=None, /, **specs):
        with tf.Graph().as_default() as graph:
            inputs = {name: v1.placeholder(x.dtype, x.shape, name) for name, x in specs.items()}
            returned = tf.nest.flatten(function(**inputs), expand_composites=True)
            self.names = [tf.identity(x, f"y{k}").name for k, x in enumerate(returned)]
        self.session, self.specs = v1.Session(graph=graph), specs
        tf.io.write_graph(graph, ".", "net.pb", as_text=False)
        self.model = ov.convert_model("net.pb", extension=mo_ext.openvino_extensions(plugins))
        self.compile()

    def compile(self):
        ov.save_model(self.model, "net.xml", compress_to_fp16=False)
        self.request = compiled("net.xml")

    def run(self, **feeds):
        for name, feed in feeds.items():
            array = np.array(feed, self.specs[name].dtype.as_numpy_dtype)
            self.request.set_tensor(f"{name}:0", ov.Tensor(array))
        self.request.start_async()
        self.request.wait()
        return [self.request.get_tensor(name).data.copy() for name in self.names]

    def assert_matches(self, **feeds):
        wanted = self.session.run(self.names, {f"{k}:0": feed for k, feed in feeds.items()})
        for got, want in zip(self.run(**feeds), wanted, strict=True):
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, want, 1e-5, strict=True)
            else:
                np.testing.assert_array_equal(got, want, strict=True)


def compiled(model):
    config = {"INFERENCE_PRECISION_HINT": "f32"}
    return ov.Core().compile_model(model, "CPU", config).create_infer_request()


def saved_model(function, *specs):
    module = tf.Module()
    module.serve = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, "saved", signatures=module.serve)
    return "saved"


def test_a_sparse_embedding_lookup():
    def lookup(ids):
        return tf.nn.safe_embedding_lookup_sparse(tf.constant(TABLE), sparse_where(ids, ids >= 0))

    model = Converted(lookup, ids=tf.TensorSpec([None, 3], tf.int64))
    model.assert_matches(ids=[[5, 5, -1], [-1, -1, -1], [5999, 0, 1], [-1, -1, -1]])
    with pytest.raises(RuntimeError, match=r"SparseSegmentMean\(.*an index is out of range"):
        model.run(ids=[[6000, 0, 0]])
    model.assert_matches(ids=[[-1, -1, -1]])


@pytest.mark.parametrize("used", range(4))
def test_each_output_raises_on_its_own(used):
    def fill(at):
        values = tf.ones(tf.shape(at)[:1])
        outputs = tf.raw_ops.SparseFillEmptyRows(
            indices=at, values=values, dense_shape=[3, 2], default_value=0.0
        )
        return outputs[used]

    model = Converted(fill, at=tf.TensorSpec([None, 2], tf.int64))
    model.assert_matches(at=[[2, 1], [0, 0]])
    with pytest.raises(RuntimeError, match="SparseFillEmptyRows"):
        model.run(at=[[3, 0]])


def test_wide_ids_pass_from_inputs_through_our_ops_to_outputs():
    model = Converted(lambda ids: tf.gather(*tf.unique(ids)), ids=IDS)
    model.assert_matches(ids=WIDE)
    model.request = compiled(model.model)
    model.assert_matches(ids=WIDE)


@pytest.mark.parametrize(
    "function",
    [
        lambda ids: tf.unique(ids + 1).idx,
        lambda ids: tf.unique(ids).y + 1,
        lambda ids: (tf.unique(ids).y, ids * 2),
        lambda ids: (tf.one_hot(tf.unique(ids).idx, 4), ids * 2),
    ],
    ids=["before", "after", "beside", "beside_a_chain"],
)
def test_wide_ids_raise_where_openvino_would_cut_them(function):
    model = Converted(function, ids=IDS)
    model.assert_matches(ids=[3, -(2**29), 3, 2**29])
    with pytest.raises(RuntimeError, match="does not fit in the 32 bits"):
        model.run(ids=WIDE)


def test_a_node_at_the_end_of_the_graph_names_its_output():
    with tf.Graph().as_default() as graph:
        tf.one_hot(v1.placeholder(tf.int32, [2], "ids"), 3, name="hot")
    tf.io.write_graph(graph, ".", "net.pb", as_text=False)
    model = ov.convert_model("net.pb", extension=mo_ext.openvino_extensions())
    assert model.output().names == {"hot:0"}
    assert list(model.output().shape) == [2, 3]


def test_an_unknown_rank_is_completed_or_refused():
    unranked = tf.TensorSpec(None, tf.int32)
    Converted(lambda ids: tf.unique(ids), ids=unranked).assert_matches(ids=[4, 2, 4])
    with pytest.raises(Exception, match=r"does not know the rank.*skip=\['GatherV2'\]"):
        Converted(lambda ids: tf.gather(TABLE, ids), ids=unranked)
    ov.convert_model("net.pb", extension=mo_ext.openvino_extensions(skip=["GatherV2"]))
    with pytest.raises(mo_ext.UsageError, match="no extension for Gater"):
        mo_ext.openvino_extensions(skip=["Gater"])


def test_reshaping_a_size_that_a_lowering_built_on_raises():
    model = Converted(lambda ids: tf.unique(ids).idx, ids=tf.TensorSpec([3], tf.int32))
    model.assert_matches(ids=[4, 2, 4])
    with pytest.raises(RuntimeError):
        model.model.reshape([4])
        model.compile()
        model.run(ids=[1, 2, 3, 4])


def test_attributes_of_each_kind_arrive():
    def function(x):
        buckets = tf.raw_ops.Bucketize(input=x, boundaries=[0.1, 2.5])
        return (
            tf.raw_ops.Bucketize(input=x, boundaries=[]),
            tf.raw_ops.GatherNd(
                params=x, indices=buckets[:, None] * 9, bad_indices_policy="IGNORE"
            ),
            tf.unique(buckets, tf.int64).idx,
            tf.one_hot(buckets, 3, axis=0),
            tf.dynamic_partition(x, buckets, 3),
        )

    Converted(function, x=tf.TensorSpec([None])).assert_matches(x=[0.1, -1, 3, 0])


def test_no_attribute_of_an_offered_op_can_go_unseen():
    """OpenVINO cannot list a node's attributes, so an extractor has to know them all."""
    for op_type, extractor in offered_extractors(built_in()).items():
        known = {*extractor.signature.attributes, *extractor.irrelevant, *front.IMPLIED_ATTRIBUTES}
        assert {attribute.name for attribute in op_def_registry.get(op_type).attr} <= known, op_type


@pytest.mark.parametrize("version", [1, 2])
def test_branches_and_loops(version, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", version == 2)

    def function(ids):
        def step(k, x):
            return k + 1, tf.gather(tf.constant([1, 2, 3, 0]), x)

        branch = tf.cond(ids[0] > 0, lambda: tf.gather(TABLE, ids), lambda: -tf.gather(TABLE, ids))
        return tf.while_loop(lambda k, _: k < 3, step, [0, ids])[1], branch

    model = Converted(function, ids=tf.TensorSpec([2], tf.int32))
    model.assert_matches(ids=[0, 3])
    model.assert_matches(ids=[2, 1])


def test_a_saved_model():
    path = saved_model(lambda ids: tf.math.segment_max(tf.gather(TABLE, ids), ids // 2), IDS)
    request = compiled(ov.convert_model(path, extension=mo_ext.openvino_extensions()))
    assert request.infer([np.array([0, 1, 4])])[0].tolist() == [[2, 3], [0, 0], [8, 9]]


def from_a_frozen_file(function):
    frozen = convert_variables_to_constants_v2(function)
    tf.io.write_graph(frozen.graph, ".", "net.pb", as_text=False)
    return ov.convert_model("net.pb", extension=mo_ext.openvino_extensions())


def from_memory(function):
    """Since Python 3.13, `convert_model` itself fails on a model in memory."""
    frontend = FrontEndManager().load_by_framework("tf")
    for extension in mo_ext.openvino_extensions():
        frontend.add_extension(extension)
    nodes = GraphIteratorTFGraph(function.graph, False)  # The frontend does not keep it alive.
    return frontend.convert(frontend.load(nodes))


@pytest.mark.parametrize("convert", [from_a_frozen_file, from_memory])
def test_a_function_within_a_function(convert):
    inner = tf.function(lambda ids: tf.unique(ids))

    @tf.function(input_signature=[IDS])
    def outer(ids):
        values, places = inner(ids)
        return -values, places

    request = compiled(convert(outer.get_concrete_function()))
    results = request.infer([np.array([5, -3, 5])]).to_tuple()
    assert [result.tolist() for result in results] == [[-5, 3], [0, 1, 0]]
    with pytest.raises(RuntimeError, match="does not fit in the 32 bits"):
        request.start_async([np.array(WIDE)])
        request.wait()


def test_several_outputs_are_refused_inside_a_function():
    path = saved_model(lambda ids: tf.unique(ids).idx, IDS)
    with pytest.raises(Exception, match="inside a function"):
        ov.convert_model(path, extension=mo_ext.openvino_extensions())


def test_string_layers_outlive_the_reading_of_their_splice():
    """It needs a process in which nothing else keeps the tokenizers' library loaded."""
    with tf.Graph().as_default() as graph:
        words = v1.placeholder(tf.string, [None, 1], "words")
        tf.identity(tf.sparse.cross_hashed([words, words], 100).values, "y")
    tf.io.write_graph(graph, ".", "net.pb", as_text=False)
    code = (
        "import mo_ext, openvino;"
        "model = openvino.convert_model('net.pb', extension=mo_ext.openvino_extensions());"
        "openvino.save_model(model, 'net.xml')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert 'version="extension"' in Path("net.xml").read_text()


def test_a_plugin_s_ops_are_lent_too(tmp_path):
    (tmp_path / "twice.py").write_text(
        "from mo_ext import extractor\ntwice = extractor('Twice')(lambda x: x + x)"
    )
    custom_op = Defun(tf.float32, func_name="Twice")(lambda x: x * 2)
    model = Converted(lambda x: custom_op(x), "twice.py", x=tf.TensorSpec([None]))
    model.assert_matches(x=[1.5])
    assert "Add" in [op.get_type_name() for op in model.model.get_ops()]


def test_quotients_of_large_integers_are_exact():
    numbers = tf.TensorSpec([None], tf.int32)
    model = Converted(lambda x, y: x // y, x=numbers, y=numbers)

    model.assert_matches(x=[123456791, -123456791], y=[3, 3])
