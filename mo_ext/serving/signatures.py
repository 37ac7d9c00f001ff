"""Loads the signatures in a version's folder, from a SavedModel or from IRs."""

import subprocess
import sys
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from mo_ext.errors import ConversionError, InferenceError
from mo_ext.runtime.runner import Runner, load
from mo_ext.serialize.description import read_description

from . import messages
from .settings import Settings
from .tensors import Arrays, read_tensors, type_number

DEFAULT_SIGNATURE = "serving_default"
PREDICT, CLASSIFY, REGRESS = (f"tensorflow/serving/{x}" for x in ("predict", "classify", "regress"))


class Signature:
    """A function from named arrays to named arrays, and its `SignatureDef`."""

    def __init__(self, run: Callable[[Arrays], Arrays], definition: Any) -> None:
        self.run, self.definition = run, definition
        self.types = {key: info.dtype for key, info in definition.inputs.items()}
        self.defaults = read_tensors(definition.defaults, self.types, sys.maxsize)

    def __call__(self, feeds: Arrays) -> Arrays:
        return self.run(self.defaults | feeds if self.defaults else feeds)


type Loaded = dict[str, Signature | str]
"""By name, each signature or the reason why it cannot be served."""


def load_signatures(folder: Path, settings: Settings) -> Loaded:
    if definitions := read_definitions(folder, settings.saved_model_tags):
        # An Estimator offers one signature under two names.
        forms = {key: d.SerializeToString(deterministic=True) for key, d in definitions.items()}
        keys = {form: key for key, form in forms.items()}
        loaded = {form: _convert(folder, k, definitions[k], settings) for form, k in keys.items()}
        return {key: loaded[form] for key, form in forms.items()}
    signatures: Loaded = {xml.stem: _load(xml, settings) for xml in sorted(folder.glob("*.xml"))}
    if not signatures:
        raise ConversionError(f"{folder} holds neither a SavedModel with signatures nor an IR.")
    if len(signatures) == 1:
        signatures[DEFAULT_SIGNATURE] = next(iter(signatures.values()))
    return signatures


def read_definitions(folder: Path, tags: str) -> dict[str, Any]:
    """The `SignatureDef`s of the SavedModel in `folder`, if there is one."""
    model, binary, text = (
        messages.SavedModel(),
        folder / "saved_model.pb",
        folder / "saved_model.pbtxt",
    )
    try:
        if binary.exists():
            model.ParseFromString(binary.read_bytes())
        elif text.exists():
            text_format.Parse(text.read_text("utf-8-sig"), model, allow_unknown_field=True)
        else:
            return {}
    except DecodeError, text_format.ParseError, UnicodeDecodeError, RecursionError:
        raise ConversionError(f"The SavedModel in {folder} is truncated or damaged.") from None
    for graph in model.meta_graphs:
        if set(graph.meta_info_def.tags) == set(tags.split(",")):
            # Copies, since any part of a message keeps all of it in memory.
            return {
                key: messages.SignatureDef.FromString(definition.SerializeToString())
                for key, definition in sorted(graph.signature_def.items())
                if not key.startswith("__saved_model_")
            }
    raise ConversionError(f"The SavedModel in {folder} has no graph tagged '{tags}'.")


def _convert(folder: Path, key: str, definition: Any, settings: Settings) -> Signature | str:
    """Another process converts, so that requests do not wait for this one's interpreter."""
    with TemporaryDirectory(prefix="mo-serve-") as scratch:
        xml = Path(scratch, "model.xml")
        command = [sys.executable, "-P", "-m", "mo_ext", str(folder.absolute()), "--silent"]
        command += [f"--signature={key}", f"--saved_model_tags={settings.saved_model_tags}"]
        done = subprocess.run(
            [*command, f"--output_model={xml}"], capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            complaint = done.stderr.strip().removeprefix("mo-convert: ")
            return complaint or f"The converter ended with status {done.returncode}."
        return _load(xml, settings, definition)


def _load(xml: Path, settings: Settings, definition: Any = None) -> Signature | str:
    threads = settings.tensorflow_intra_op_parallelism
    config = {"INFERENCE_NUM_THREADS": threads} if threads else {}
    try:
        model = load(xml, workers=settings.workers, config=config)
    except InferenceError as error:
        return str(error)
    description = read_description(xml)
    definition = definition or messages.SignatureDef(method_name=PREDICT)
    keys = {name: _key(name, definition.outputs) for name in model.output_names}
    inputs = ((_key(x.name, definition.inputs), x.dtype, x.shape) for x in model.signature_inputs)
    _describe(definition.inputs, inputs)
    _describe(definition.outputs, ((keys[y], *description.outputs.get(y, ())) for y in keys))
    run = _at_any_rank(model) if description.is_elementwise else model
    return Signature(lambda feeds: dict(zip(keys.values(), run(feeds).values())), definition)


def _key(name: str, declared: Container[str]) -> str:
    """A frozen graph's tensor `x:0` is served as `x`."""
    return name if name in declared else name.removesuffix(":0")


def _describe(infos: Any, tensors: Iterator[tuple[Any, ...]]) -> None:
    """Add the tensors that a definition lacks: all of an IR's, and the parts of sparse ones."""
    for name, *facts in tensors:
        if name not in infos:
            info = infos[name]
            info.name, info.tensor_shape.unknown_rank = name, not facts
            if facts:
                info.dtype = type_number(facts[0])
                for size in facts[1]:
                    info.tensor_shape.dim.add(size=size if isinstance(size, int) else -1)


def _at_any_rank(model: Runner) -> Callable[[Arrays], Arrays]:
    """TensorFlow Serving ignores declared shapes, and its manual sends `[3]` for `[?,1]`.

    Only for a function of single elements does the answer follow from that to the declared shape.
    """
    (spec,) = model.inputs
    declared = [size if isinstance(size, int) else -1 for size in spec.shape]
    if declared.count(-1) != 1 or not set(declared) <= {1, -1}:
        return model

    def run(feeds: Arrays) -> Arrays:
        if len(feeds) != 1 or feeds.keys().isdisjoint([spec.name, spec.name.removesuffix(":0")]):
            return model(feeds)
        (given,) = feeds.values()
        results = model({spec.name: np.reshape(given, declared)})
        return {name: array.reshape(given.shape) for name, array in results.items()}

    return run
