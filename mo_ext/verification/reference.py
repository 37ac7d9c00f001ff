"""Runs the original model in TensorFlow."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mo_ext.errors import ConversionError, VerificationError, printable
from mo_ext.extras import import_tensorflow
from mo_ext.front import ModelFile
from mo_ext.ir import Array, DType

_TABLE_INITIALIZERS = ("InitializeTable", "LookupTableImport")
_TEXT_OPS = (
    "CaseFoldUTF8", "FastBertNormalize", "FastWordpiece", "NormalizeUTF8", "RegexSplit", "TFText>",
    "UnicodeScriptTokenize", "WhitespaceTokenize", "WordpieceTokenize",
)  # fmt: skip


class RejectedError(VerificationError):
    """TensorFlow raised on these inputs."""


class Feeds(NamedTuple):
    arrays: dict[str, Array]
    example_count: int
    """How many `tf.train.Example`s the arrays stand for, if they are parsed features."""


def load_graph_def(model: ModelFile) -> Any:
    """The model's graph as TensorFlow itself parses it."""
    graph_def = import_tensorflow("--verify").compat.v1.GraphDef()
    stored = model.stored_graph
    for node in stored.blobs(1):
        graph_def.node.add().ParseFromString(bytes(node))
    graph_def.library.ParseFromString(b"".join(stored.blobs(2)))
    graph_def.versions.ParseFromString(b"".join(stored.blobs(4)))
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    if any(node.op.startswith(_TEXT_OPS) for nodes in bodies for node in nodes):
        _register_text_ops()
    return graph_def


def _register_text_ops() -> None:
    try:
        import_module("tensorflow_text")
    except ImportError as error:
        raise VerificationError(
            f"--verify needs tensorflow-text for this model ({error}).\n"
            "Install it: pip install tensorflow-text."
        ) from error


def with_calls_inlined(graph_def: Any) -> Any:
    """The same graph, in which the tensors inside functions have names and so can be reached."""
    tf = import_tensorflow("--verify")
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph_def)
    bodies = [function.node_def for function in meta_graph.graph_def.library.function]
    for nodes in (meta_graph.graph_def.node, *bodies):
        for node in nodes:
            node.device = ""
            node.attr.pop("_lower_using_switch_merge", None)
    config = tf.compat.v1.ConfigProto()
    options = config.graph_options.rewrite_options
    options.optimizers.append("function")
    options.min_graph_nodes = -1
    kept = [node.name for node in graph_def.node]
    meta_graph.collection_def["train_op"].node_list.value.extend(kept)
    optimizer = import_module("tensorflow.python.grappler.tf_optimizer")
    inlined = optimizer.OptimizeGraph(config, meta_graph)
    # The functions stay as they were saved. Calls that remain may be to specialized copies.
    saved = {function.signature.name for function in graph_def.library.function}
    copies = [f for f in inlined.library.function if f.signature.name not in saved]
    library = type(graph_def.library)(function=copies)
    library.MergeFrom(graph_def.library)
    inlined.library.CopyFrom(library)
    return inlined


class Reference:
    """A session on the model, with its variables restored and its tables filled.

    `places` gives the type of each tensor to be fed, or of one node's input, as in `0:node`.
    """

    def __init__(
        self, model: ModelFile, graph_def: Any, places: Mapping[str, DType], optimizes: bool = False
    ) -> None:
        self._tf = tf = import_tensorflow("--verify")
        opened = tf.compat.v1.GraphDef()
        opened.CopyFrom(graph_def)
        self._tensors = _open_for_feeding(opened, places)
        self._placeholders = [node for node in graph_def.node if node.op == "Placeholder"]
        self._assets = {f"{node}:0": bytes(path) for node, path in model.assets.items()}
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = not optimizes
        try:
            with tf.Graph().as_default() as self._graph:
                tf.import_graph_def(opened, name="")
                self._session = tf.compat.v1.Session(config=config)
                # This method only decorates errors, in time quadratic in their length.
                self._session._do_call = operator.call
                self._restore(model)
                self._fill_tables(model)
        except (tf.errors.OpError, ValueError) as error:
            raise VerificationError(f"TensorFlow cannot load the model: {_gist(error)}") from error

    def run(self, fetches: Sequence[str], feeds: Feeds) -> list[Array]:
        fed = {self._tensors[place]: array for place, array in feeds.arrays.items()}
        everything, start = self._blanks(feeds) | self._assets | fed, perf_counter()
        try:
            results = self._session.run(list(fetches), everything)
            self.last_seconds = perf_counter() - start
        except (self._tf.errors.OpError, ValueError) as error:
            raise RejectedError(f"TensorFlow rejects the inputs: {_gist(error)}") from error
        return [np.asarray(x, object if isinstance(x, bytes) else None) for x in results]

    def _blanks(self, feeds: Feeds) -> dict[str, Array]:
        """Something for each placeholder, since TensorFlow wants even those that it ignores.

        A model that is cut at its parser may still count the serialized examples.
        """
        blanks = {}
        for node in self._placeholders:
            dtype = self._tf.as_dtype(node.attr["dtype"].type)
            if dtype.is_numpy_compatible:
                declared = node.attr["shape"].shape
                sizes = [-1] if declared.unknown_rank else [dim.size for dim in declared.dim]
                shape = [feeds.example_count if size < 0 else size for size in sizes]
                blank = b"" if dtype == self._tf.string else 0
                blanks[f"{node.name}:0"] = np.full(shape, blank, dtype.as_numpy_dtype)
        return blanks

    def _restore(self, model: ModelFile) -> None:
        if model.checkpoint is None:
            return
        prefix = str(model.checkpoint.prefix)
        if model.restore_op:
            self._session.run(model.restore_op, self._assets | {model.checkpoint_feed: prefix})
            return
        stored, raw_ops = self._tf.train.load_checkpoint(prefix), self._tf.raw_ops
        for op in self._graph.get_operations():
            if op.type.startswith("Var") and stored.has_tensor(op.name):
                variable, value = op.outputs[0], stored.get_tensor(op.name)
                if op.type == "VarHandleOp":
                    self._session.run(raw_ops.AssignVariableOp(resource=variable, value=value))
                else:
                    self._session.run(raw_ops.Assign(ref=variable, value=value))

    def _fill_tables(self, model: ModelFile) -> None:
        operations = self._graph.get_operations()
        fillers = [op for op in operations if op.type.startswith(_TABLE_INITIALIZERS)]
        files = dict(self._assets)
        for op in fillers:
            source = op.inputs[1].op
            while source.type == "Identity":
                source = source.inputs[0].op
            if "TextFile" in op.type and source.type == "Const" and f"{source.name}:0" not in files:
                name = self._tf.make_ndarray(source.get_attr("value")).item()
                # A table that the outputs do not need may lack its file.
                with suppress(ConversionError):
                    files[f"{source.name}:0"] = bytes(model.find_vocabulary(name))
        if model.init_ops:
            self._session.run(model.init_ops[0], files)
        for op in fillers:
            if model.checkpoint and "Mutable" in op.inputs[0].op.type:
                continue
            with suppress(self._tf.errors.OpError):  # It is full already, or a lookup will tell.
                self._session.run(op, files)


def _open_for_feeding(graph_def: Any, places: Mapping[str, DType]) -> dict[str, str]:
    """Let the graph take any shapes at these places, and return the tensor to feed for each."""
    nodes = {node.name: node for node in graph_def.node}
    for node in nodes.values():
        node.device = ""
        node.attr.pop("_output_shapes", None)
        if node.op.startswith("Placeholder"):
            node.attr["shape"].shape.Clear()
            node.attr["shape"].shape.unknown_rank = True
    tensors = {}
    for place, dtype in places.items():
        port, _, name = place.partition(":")
        tensors[place] = place
        if port.isdecimal() and name in nodes:
            tap = graph_def.node.add(name=f"{name}/cut_{port}", op="Placeholder")
            tap.attr["dtype"].type = import_tensorflow("--verify").as_dtype(dtype).as_datatype_enum
            nodes[name].input[int(port)] = tensors[place] = f"{tap.name}:0"
    return tensors


def _gist(error: Exception) -> str:
    """TensorFlow's complaint without the stack trace around it."""
    cause = error.__context__ if hasattr(error.__context__, "error_code") else error
    lines = [line.strip() for line in str(cause).splitlines() if line.strip()]
    return printable(" ".join(lines[:2])[:400])
