"""Tests a conversion against TensorFlow itself. It needs the tensorflow and openvino extras."""

import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .conversion.converted import convert
from .conversion.shapes import survey_source
from .errors import InferenceError
from .ir import TYPE_BOUNDS, Array, Equality, Value, dims
from .runtime.runner import Runner, load
from .verification.comparison import magnitude
from .verification.soundness import fetchable, violations

_v1 = tf.compat.v1
_REJECTIONS = tf.errors.OpError, UnicodeDecodeError  # the latter if the message quotes raw bytes


class TestedModel:
    """A TensorFlow graph beside its conversion."""

    __test__ = False

    def __init__(
        self, function: Callable[..., Any], specs: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        with tf.Graph().as_default() as graph:
            self._inputs = {
                name: _v1.placeholder(spec.dtype, spec.shape, name) for name, spec in specs.items()
            }
            returned = tf.nest.flatten(function(**self._inputs), expand_composites=True)
            self._outputs = [tf.identity(x, f"output_{k}") for k, x in enumerate(returned)]
            self._session = _v1.Session()
            kept = [x.op.name for x in (*self._inputs.values(), *self._outputs)]
            has_tables = graph.get_collection(_v1.GraphKeys.TABLE_INITIALIZERS)
            self._table_initializers = [_v1.tables_initializer().name] if has_tables else []
            self._session.run(self._table_initializers)
            kept += self._table_initializers
            self.graph_def = graph.as_graph_def()
            if _v1.global_variables():
                self._session.run(_v1.global_variables_initializer())
                freeze = _v1.graph_util.convert_variables_to_constants
                self.graph_def = freeze(self._session, self.graph_def, kept)
        self.converted = convert(self.graph_def, output=[x.name for x in self._outputs], **options)

    @property
    def op_counts(self) -> Counter[str]:
        """The ops that fusion left, before they were lowered."""
        return self.converted.stages["fuse"].op_counts

    @property
    def layer_counts(self) -> Counter[str]:
        """The ops of the IR."""
        return self.converted.flow.op_counts

    @property
    def instruction_counts(self) -> Counter[str]:
        """The ops of the plan."""
        assert self.converted.document.plan, "the model has no plan"
        return self.converted.document.plan.main.op_counts

    @cached_property
    def _xml(self) -> Path:
        self._folder = tempfile.TemporaryDirectory()
        return self.converted.save(Path(self._folder.name) / "model.xml")

    @cached_property
    def runner(self) -> Runner:
        """The model as `load` runs it."""
        return load(self._xml)

    @cached_property
    def layers(self) -> Runner:
        """The IR's own layers, on OpenVINO."""
        return load(self._xml, join_inputs=False) if self.converted.document.plan else self.runner

    @property
    def _runners(self) -> dict[str, Runner]:
        has_both = self.converted.document.plan and not self.converted.needs_load
        return {"load": self.runner} | ({"OpenVINO": self.layers} if has_both else {})

    def run_tensorflow(self, **feeds: Any) -> list[Array]:
        fed = {self._inputs[name]: array for name, array in self._arrays(feeds).items()}
        return [*map(_as_array, self._session.run(self._outputs, fed))]

    def run(self, **feeds: Any) -> list[Array]:
        """The outputs that `load` gives."""
        return self._call(self.runner, feeds)

    def run_layers(self, **feeds: Any) -> list[Array]:
        """The outputs of the IR's own layers."""
        assert not self.converted.needs_load, self.converted.needs_load
        return self._call(self.layers, feeds)

    def _call(self, runner: Runner, feeds: Mapping[str, Any]) -> list[Array]:
        arrays, wanted = self._arrays(feeds), [spec.name for spec in runner.signature_inputs]
        request = {x: arrays[key] for x in wanted if (key := x.removesuffix(":0")) in arrays}
        if self.converted.imported.features and runner.signature_inputs is runner.inputs:
            request |= self._features(arrays)
        results = runner(request)
        return [results[output.name] for output in self._outputs]

    def _features(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        """What TensorFlow parses from the records, for a runner that takes only features."""
        imported = self.converted.imported
        tensors = {name: x for name, x in imported.fed.items() if name in imported.features}
        return dict(self._session.run(tensors, {self._inputs[k]: x for k, x in arrays.items()}))

    def assert_matches_tensorflow(self, tolerance: float = 1e-5, /, **feeds: Any) -> None:
        """The plan and the IR's layers give TensorFlow's values, types and shapes, which lie within
        the inferred facts.

        Floats may differ by `tolerance` times the largest of them.
        """
        self._compare(self._runners, tolerance, feeds)

    def assert_only_load_matches(self, problem: str, /, **feeds: Any) -> None:
        """The plan gives TensorFlow's answer, and the layers raise an error with `problem`."""
        self._compare({"load": self.runner}, 1e-5, feeds)
        self._assert_raises(self.layers, problem, feeds)

    def _compare(self, runners: Mapping[str, Runner], tolerance: float, feeds: Any) -> None:
        expected = self.run_tensorflow(**feeds)
        for place, runner in runners.items():
            for output, want, have in zip(self._outputs, expected, self._call(runner, feeds)):
                _assert_same(f"{output.name} on {place}", have, want, tolerance)
        inferred = [result.value for result in self.converted.stages["import"].results]
        for output, want, value in zip(self._outputs, expected, inferred, strict=True):
            _assert_within(output.name, want, value)
        if not self.converted.source.options.static_shape:  # whose input sizes are capacities
            self.assert_inference_holds(**feeds)

    def assert_inference_holds(self, **feeds: Any) -> None:
        """Every tensor that TensorFlow computes on the way lies within its inferred facts."""
        session, values, equalities = self._inferred
        fed = {self._inputs[name].name: array for name, array in self._arrays(feeds).items()}
        arrays = map(np.asarray, session.run(list(values), fed))
        faults = violations(list(zip(values, values.values(), arrays)), equalities)
        assert not faults, "\n".join(faults[:5])

    @cached_property
    def _inferred(self) -> tuple[Any, dict[str, Value], list[Equality]]:
        """A session without TensorFlow's optimizer, which would remove tensors, and the facts."""
        config = _v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(self.graph_def, name="")
            session = _v1.Session(config=config)
        session.run(self._table_initializers)
        survey = survey_source(self.converted.source)
        return session, fetchable(survey, graph), survey.equalities()

    def assert_raises_like_tensorflow(self, node: str = "", /, **feeds: Any) -> None:
        """TensorFlow, the plan and the layers reject these inputs. Our messages hold `node`."""
        try:
            self.run_tensorflow(**feeds)
        except _REJECTIONS:
            pass
        else:
            raise AssertionError("TensorFlow accepts these inputs")
        for runner in self._runners.values():
            self._assert_raises(runner, node, feeds)

    def _assert_raises(self, runner: Runner, node: str, feeds: Mapping[str, Any]) -> None:
        try:
            results = self._call(runner, feeds)
        except _REJECTIONS:
            assert runner is not self.runner, "load takes no records"  # the layers never see them
        except InferenceError as error:
            assert node in str(error), f"{node!r} is not named in: {error}"
        else:
            raise AssertionError(f"it should raise, but gives {results}")

    def _arrays(self, feeds: Mapping[str, Any]) -> dict[str, Array]:
        arrays = {}
        for name, feed in feeds.items():
            declared = self._inputs[name]
            array = np.asarray(feed, declared.dtype.as_numpy_dtype)
            if declared.shape.rank and not array.size and array.ndim < declared.shape.rank:
                array = array.reshape([size or 0 for size in declared.shape.as_list()])
            arrays[name] = array
        return arrays


def _as_array(result: Any) -> Array:
    """A scalar string comes as `bytes`, whose trailing NULs numpy's own type would drop."""
    return np.asarray(result, object if isinstance(result, bytes) else None)


def _assert_same(name: str, got: Array, want: Array, tolerance: float) -> None:
    assert got.shape == want.shape, f"{name} has shape {got.shape}, not {want.shape}"
    if want.dtype.kind in "OS":
        texts = [x.encode() if isinstance(x, str) else x for x in got.ravel().tolist()]
        assert texts == want.ravel().tolist(), f"{name} is {got}, not {want}"
        return
    assert got.dtype == want.dtype, f"{name} has type {got.dtype}, not {want.dtype}"
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, name)
        return
    scale = max(magnitude(want), 1e-2)
    tolerance = max(tolerance, 4 * float(np.finfo(want.dtype).eps))
    np.testing.assert_allclose(got, want, 0, tolerance * scale, err_msg=name)


def _assert_within(name: str, array: Array, value: Value) -> None:
    fits = array.ndim == value.rank and all(
        dims.lower_bound(dim) <= size <= dims.upper_bound(dim)
        for size, dim in zip(array.shape, value.shape)
    )
    assert fits, f"{name} has shape {array.shape}, but {Value.__repr__(value)} was inferred"
    if value.dtype in TYPE_BOUNDS and array.size:
        low, high = value.bounds
        assert low <= array.min() and array.max() <= high, f"{name} leaves {low}..{high}"


def convert_function(
    function: Callable[..., Any], options: Mapping[str, Any] | None = None, /, **specs: Any
) -> TestedModel:
    """Build `function` in a graph, on a placeholder for each `tf.TensorSpec`, and convert that.

    `options` go to `convert`. Variables are frozen, and tables keep their initializers.
    """
    return TestedModel(function, specs, options or {})


def assert_converts(function: Callable[..., Any], tolerance: float = 1e-5, /, **feeds: Any) -> None:
    """`function` of these arrays converts and is right, with static and with dynamic shapes.

    Python's floats and integers count as float32 and int32. An integer vector whose name holds
    "shape" keeps its length, which sets a rank.
    """
    tensors = {name: tf.convert_to_tensor(feed) for name, feed in feeds.items()}
    for is_static in (True, False):
        specs = {
            name: tf.TensorSpec(
                x.shape if is_static or "shape" in name else [None] * x.shape.rank, x.dtype
            )
            for name, x in tensors.items()
        }
        convert_function(function, **specs).assert_matches_tensorflow(tolerance, **feeds)
