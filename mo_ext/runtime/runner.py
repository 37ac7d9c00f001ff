"""Calls a converted model with named arrays."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from mo_ext.errors import InferenceError, printable

from .feeds import Feeds, Input, positions_by_name
from .files import ModelFiles, read_files
from .openvino.calls import LayerCalls
from .openvino.careful import CarefulEngine
from .openvino.engine import Engine, check_config

if TYPE_CHECKING:
    from .plan.calls import StepTime

_THREADS = "INFERENCE_NUM_THREADS"


class Settings(NamedTuple):
    device: str
    config: Mapping[str, object]
    workers: int
    packed: bool
    join_inputs: bool
    mapped: bool


def load(
    path: str | os.PathLike[str],
    *,
    device: str = "CPU",
    config: Mapping[str, object] | None = None,
    workers: int = 1,
    packed: bool = False,
    join_inputs: bool = True,
    mapped: bool = False,
) -> Runner:
    """Load the converted model at `path`. `config` holds OpenVINO's properties.

    Up to `workers` calls run at once. With `packed`, the caller fills the IR's packed inputs.
    Without `join_inputs`, OpenVINO runs the IR's layers as they are, in place of the plan.
    With `mapped`, weights stay in the `.bin`, which must then not change while it is in use.
    """
    if not isinstance(workers, int) or workers < 1:
        raise InferenceError(printable(f"workers takes a positive whole number, not {workers!r}"))
    settings = Settings(device, dict(config or {}), workers, packed, join_inputs, mapped)
    return _load(os.fspath(path), settings)


def _load(path: str, settings: Settings) -> Runner:
    wants_plan = settings.join_inputs and settings.device == "CPU"
    return Runner(read_files(path, wants_plan, settings.packed, settings.mapped), settings)


class Results(dict[str, NDArray[Any]]):
    """Outputs by primary name. Their other names, such as `y` for `y:0`, also index."""

    __slots__ = ("aliases",)
    aliases: Mapping[str, str]

    def __missing__(self, name: str) -> NDArray[Any]:
        if self.aliases.get(name, name) == name:
            raise KeyError(name)
        return self[self.aliases[name]]


class Runner:
    """A model as a function from named arrays to named arrays. Any thread may call it."""

    def __init__(self, files: ModelFiles, settings: Settings) -> None:
        self._files, self._settings = files, settings
        self._calls: Any
        if files.plan:
            interface, outputs = files.interface, files.plan["outputs"]
            unused = interface.get("unused_inputs", ())
            self._forms = [Feeds(entries, unused) for entries in files.plan["forms"]]
            self._calls = _plan_calls(files, self._forms, settings)
        else:
            self._calls = calls = LayerCalls(_engine(files.xml, files, settings), settings.packed)
            interface, outputs, self._forms = calls.interface, calls.outputs, [calls.feeds]
        self.packing: list[dict[str, Any]] = interface.get("packed", [])
        """The layout of each of the IR's packed inputs."""
        self.inputs: tuple[Input, ...] = self._forms[0].inputs
        self.signature_inputs: tuple[Input, ...] = self._forms[-1].inputs
        """The inputs as TensorFlow takes them: serialized records in place of their features."""
        self.reads_records = bool(files.plan and files.plan.get("reads_records"))
        """Whether the model parses serialized protobuf messages."""
        self.output_names: tuple[str, ...] = tuple(entry["name"] for entry in outputs)
        self._output_aliases = {
            name: self.output_names[position]
            for name, position in positions_by_name(outputs).items()
        }
        self._squeezed = [entry["name"] for entry in outputs if entry.get("is_squeezed")]
        self._record_names = self._forms[-1].names - self._forms[0].names
        self._feature_names = self._forms[0].names - self._forms[-1].names

    def __call__(
        self, feeds: Mapping[str, ArrayLike] | None = None, /, **more_feeds: ArrayLike
    ) -> Results:
        if not feeds:
            feeds = more_feeds
        elif more_feeds:
            if twice := more_feeds.keys() & feeds:
                raise InferenceError(printable(f"input {min(twice)!r} is given twice"))
            feeds = {**more_feeds, **feeds}
        form = self._form_of(feeds) if len(self._forms) > 1 else 0
        results = Results(
            zip(self.output_names, self._calls.run(self._forms[form].pick(feeds), form))
        )
        results.aliases = self._output_aliases
        for name in self._squeezed:
            results[name] = results[name].squeeze()
        return results

    def arrange(self, feeds: Mapping[str, ArrayLike]) -> Sequence[NDArray[Any]]:
        """One array for each input, in the inputs' order and types."""
        form = self._forms[self._form_of(feeds)]
        return form.convert(form.pick(feeds), checks_strings=True)

    def profile(self, feeds: Mapping[str, ArrayLike], repeats: int = 20) -> list[StepTime]:
        """The time of each step of the plan on this request: the least of several calls."""
        if not self._files.plan:
            raise InferenceError("this model runs whole on OpenVINO, so it has no steps to time")
        form = self._form_of(feeds)
        return self._calls.profile(self._forms[form].pick(feeds), form, repeats)  # type: ignore[no-any-return]

    def _form_of(self, feeds: Mapping[str, ArrayLike]) -> int:
        """The names tell records from features. If records have a feature's, the values do."""
        if any(name in feeds for name in self._record_names):
            return 1
        if len(self._forms) == 1 or not self._feature_names.isdisjoint(feeds):
            return 0
        features, records = self._forms
        return int(records.takes(feeds) or not features.takes(feeds))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the weights, unless they are mapped."""
        if self._settings.mapped:
            return _load, (os.path.abspath(self._files.path), self._settings)
        return Runner, (self._files, self._settings)


def _engine(xml: bytes, files: ModelFiles, settings: Settings) -> Engine:
    device, config, workers, *_ = settings
    kind = CarefulEngine if settings.join_inputs and files.interface else Engine
    return kind(files.path, xml, files.weights.whole, device, config, workers=workers)


def _plan_calls(files: ModelFiles, forms: Sequence[Feeds], settings: Settings) -> Any:
    try:
        from .plan.calls import PlanCalls  # numba takes long to import
        from .plan.first_load import compiling_aside
    except ImportError as error:
        raise InferenceError(
            f"running a model needs the openvino extra ({error}): pip install 'mo-ext[openvino]'"
        ) from error

    def compile_part(layers: str) -> Engine:
        return _engine(layers.encode(), files, settings)

    threads = str(settings.config.get(_THREADS, 0))
    if settings.config.keys() - {_THREADS} or not threads.isdecimal():
        check_config(settings.device, settings.config)
    count = int(threads) or os.process_cpu_count() or 1
    try:
        with compiling_aside(files.path, count):
            return PlanCalls(
                files.plan, files.weights, forms, compile_part, settings.workers, count
            )
    except InferenceError as error:
        raise InferenceError(printable(f"cannot load {files.path}: {error}")) from error
