"""Runs an IR on OpenVINO, from arrays in port order to arrays in port order."""

import ctypes
import importlib
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mo_ext.errors import CHECK_PREFIX, KEEPS_FLOAT32, InferenceError, printable

type Arrays = Sequence[NDArray[Any]]
type Shapes = list[tuple[int, ...]]

# Lending an array to the runtime takes 2.6 us, in which about this many bytes can be copied.
_LARGEST_COPY = 64 * 1024
_PRECISION_SETTINGS = {"EXECUTION_MODE_HINT", "INFERENCE_PRECISION_HINT"}

_import_lock = threading.Lock()
_FORKED = (
    "OpenVINO's threads do not survive a fork, and this process was forked after it had started "
    "them. Load the model after the fork (gunicorn: without --preload), or use the 'spawn' or "
    "'forkserver' method of multiprocessing"
)
_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_first_process: list[int] = []  # the process that started OpenVINO's threads


def import_openvino() -> Any:
    """Import OpenVINO without the usage report that a first import sends."""
    with _import_lock:
        if "openvino" in sys.modules:
            return importlib.import_module("openvino")
        # Every release of its telemetry stays silent in CI, and looks only while it starts.
        setting = os.environ.get("CI")
        os.environ["CI"] = "true"
        try:
            return importlib.import_module("openvino")
        except ImportError as error:
            raise InferenceError(
                f"running a model needs OpenVINO ({error}): pip install openvino"
            ) from error
        finally:
            if setting is None:
                del os.environ["CI"]
            else:
                os.environ["CI"] = setting


class Engine:
    """A compiled model that any thread may call, up to `workers` calls at a time.

    The arrays must suit the ports in type and shape. Strings are object arrays of bytes.
    `edit` may change the model before it is compiled.
    """

    def __init__(
        self,
        path: str,
        xml: bytes,
        weights: NDArray[Any],
        device: str,
        config: Mapping[str, object],
        *,
        workers: int = 1,
        edit: Callable[[Any], None] | None = None,
    ) -> None:
        _first_process[:] = _first_process or [os.getpid()]
        self.is_forked = _first_process != [os.getpid()]
        if self.is_forked:
            raise InferenceError(_FORKED)
        _engines.add(self)
        self._openvino, self._core = import_openvino(), core_for(xml)
        self._weights = self._openvino.Tensor(np.require(weights, requirements="W"), True)
        try:
            self.model = self._core.read_model(xml, self._weights)
        except RuntimeError as error:
            raise InferenceError(f"cannot read {printable(path)}: {_gist(error)}") from error
        if not config.keys() & _PRECISION_SETTINGS:
            _drop_bf16_paths(self.model)
        if edit:
            edit(self.model)
        self._device = device
        self._config = {"EXECUTION_MODE_HINT": "ACCURACY", **config}
        if workers > 1 and device == "CPU":
            self._config.setdefault("ENABLE_CPU_PINNING", False)  # all would take the same cores
        # An exception from any layer but a guard can leave a compiled model with stale shapes, for
        # all its requests. So each worker has a model of its own, or `None` after such a fault.
        self._idle: SimpleQueue[_Request | None] = SimpleQueue()
        for _ in range(workers):
            self._idle.put(self._compile())

    def run(
        self, arrays: Sequence[NDArray[Any]], shapes: Shapes | None = None
    ) -> Sequence[NDArray[Any]]:
        """`shapes` are those of the arrays, from a caller that has them at hand."""
        if self.is_forked:
            raise InferenceError(_FORKED)
        sound = None
        request = self._idle.get()
        try:
            request = request or self._compile()
            results = request.run(arrays, shapes or [array.shape for array in arrays])
            sound = request
            return results
        except InferenceError:
            sound = request
            raise
        except RuntimeError as error:
            complaint = _guard_message(str(error))
            if complaint is None:
                raise InferenceError(f"OpenVINO rejects the inputs: {_gist(error)}") from error
            sound = request
            raise InferenceError(printable(complaint)) from None
        finally:
            self._idle.put(sound)

    def _compile(self) -> _Request:
        try:
            compiled = self._core.compile_model(self.model, self._device, self._config)
        except RuntimeError as error:
            raise InferenceError(f"cannot compile for {self._device}: {_gist(error)}") from error
        # In a stream of one thread a synchronous call swallows exceptions, and it crashes the
        # process on an empty string result.
        synchronous = (
            self._device == "CPU"
            and compiled.get_property("INFERENCE_NUM_THREADS")
            >= 2 * max(1, int(str(compiled.get_property("NUM_STREAMS"))))
            and not any(map(holds_strings, compiled.outputs))
        )
        return _Request(self._openvino, compiled, synchronous)


def _drop_bf16_paths(model: Any) -> None:
    """The converter ties any(x < x) to an output, which is false whatever x is."""
    for layer in model.get_ops():
        if layer.friendly_name.startswith(KEEPS_FLOAT32) and layer.get_type_name() == "Less":
            never = import_openvino().op.Constant(np.zeros(1, bool))
            layer.output(0).replace(never.output(0))


class _Request:
    """An infer request with input tensors that last from call to call."""

    def __init__(self, openvino: Any, compiled: Any, synchronous: bool) -> None:
        self._tensor_class = openvino.Tensor
        # The public subclass would inspect every input again on every call.
        self._request = openvino._pyopenvino.CompiledModel.create_infer_request(compiled)
        self._synchronous = synchronous
        self._types = [port.get_element_type() for port in compiled.inputs]
        self._string_results = [holds_strings(port) for port in compiled.outputs]
        self._strings = StringReader() if any(self._string_results) else None
        self._tensors: list[Any] = [None] * len(self._types)
        # A view of each tensor that is ours to overwrite.
        self._views: list[Any] = [None] * len(self._types)
        self._view_shapes: Shapes | None = None  # the request's, if each input has such a view

    def run(self, arrays: Sequence[NDArray[Any]], shapes: Shapes) -> Sequence[NDArray[Any]]:
        if shapes == self._view_shapes:
            for view, array in zip(self._views, arrays):
                view[...] = array
        else:
            self._view_shapes = shapes
            self._rebind(arrays)
        if self._synchronous:
            return [*self._request.infer({}, False, False).values()]
        self._request.start_async({}, None)
        self._request.wait()
        return [self._result(port, strings) for port, strings in enumerate(self._string_results)]

    def _rebind(self, arrays: Sequence[NDArray[Any]]) -> None:
        views, tensors = self._views, self._tensors
        for port, (view, array) in enumerate(zip(views, arrays, strict=True)):
            if view is None or array.nbytes > _LARGEST_COPY:
                self._bind(port, array)
                continue
            if view.shape != array.shape:
                tensors[port].shape = array.shape
                view = views[port] = tensors[port].data
            view[...] = array

    def _bind(self, port: int, array: NDArray[Any]) -> None:
        view = None
        if array.dtype.kind == "O":
            tensor = self._string_tensor(array)
        elif array.nbytes > _LARGEST_COPY:
            tensor = self._tensor_class(np.require(array, requirements=("C", "A", "W")), True)
        else:
            tensor = self._tensor_class(self._types[port], list(array.shape))
            view = tensor.data
            view[...] = array
        self._request.set_input_tensor(port, tensor)
        self._tensors[port], self._views[port] = tensor, view
        if view is None:
            self._view_shapes = None

    def _string_tensor(self, array: NDArray[Any]) -> Any:
        if any(text.endswith(b"\0") for text in array.flat):
            self._view_shapes = None
            raise InferenceError("a string ends in a NUL byte, which OpenVINO would drop")
        tensor = self._tensor_class(array.ravel().astype(bytes))
        tensor.shape = array.shape
        return tensor

    def _result(self, port: int, strings: bool) -> NDArray[Any]:
        tensor = self._request.get_output_tensor(port)
        return self._strings.read(tensor) if self._strings and strings else np.array(tensor.data)


class StringReader:
    """Reads string tensors through a layer, since OpenVINO's getters drop trailing NULs."""

    def __init__(self) -> None:
        self._openvino = openvino = import_openvino()
        strings = openvino.op.Parameter(openvino.Type.string, openvino.PartialShape([-1]))
        spans = importlib.import_module("openvino.opset15").string_tensor_unpack(strings)
        model = openvino.Model(spans.outputs(), [strings])
        config = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        self._request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()

    def read(self, tensor: Any) -> NDArray[Any]:
        """An object array of bytes."""
        shape, texts = tuple(tensor.shape), []
        if tensor.size:  # given none, the layer repeats its last result
            vector = self._openvino.Tensor(tensor.element_type, tensor.shape)
            tensor.copy_to(vector)
            vector.shape = [tensor.size]
            self._request.set_input_tensor(vector)
            begins, ends, pool = self._request.infer().values()
            text = pool.tobytes()
            texts = [text[begin:end] for begin, end in zip(begins.tolist(), ends.tolist())]
        return np.array(texts, object).reshape(shape)


def holds_strings(port: Any) -> bool:
    return bool(port.get_element_type().get_type_name() == "string")


def core_for(xml: bytes) -> Any:
    """An `openvino.Core` that knows every layer of this IR."""
    openvino = import_openvino()
    if b' version="extension"' in xml or b' version="openvino_tokenizers"' in xml:
        return _core_with_tokenizers()
    return openvino.Core()


def _core_with_tokenizers() -> Any:
    """Importing the package adds its layers to every Core that is made afterwards."""
    try:
        importlib.import_module("openvino_tokenizers")
        return import_openvino().Core()
    except (ImportError, OSError, RuntimeError) as error:  # the last two if the releases differ
        raise InferenceError(
            "these layers work on strings, and need the openvino-tokenizers package of the same "
            f"release as OpenVINO {import_openvino().__version__.partition('-')[0]}. Install it, "
            "or convert the model again and load it with default options, which need no tokenizers"
        ) from error


def check_config(device: str, config: Mapping[str, object]) -> None:
    try:
        import_openvino().Core().set_property(device, config)
    except (RuntimeError, TypeError) as error:
        raise InferenceError(f"cannot compile for {device}: {_gist(error)}") from error


def _abandon_engines() -> None:
    """In a forked child, even destroying a compiled model would wait for threads that are gone."""
    for engine in _engines:
        engine.is_forked = True
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_engines)


def _guard_message(report: str) -> str | None:
    """The message of the guard that raised, or None if another layer did."""
    found = re.search(
        rf"Node {CHECK_PREFIX}(.*?) of type EmbeddingSegmentsSum\n.*bag index: (\d+)", report, re.S
    )
    if found is None:
        return None
    messages, number = found[1], int(found[2])
    if not messages.startswith("[1] "):
        return messages
    return messages.partition(f"[{number}] ")[2].partition(f" [{number + 1}] ")[0] or messages


def _gist(error: Exception) -> str:
    """OpenVINO's report without its trail of C++ source lines, but with the layer's name."""
    lines = (line for line in str(error).splitlines() if not re.search(r"pp:\d+:$", line))
    gist, layer = " ".join(filter(None, lines)), re.search(r"with name ('.*?')", str(error))
    return printable(f"{layer[1]}: {gist}" if layer and layer[1] not in gist else gist)
