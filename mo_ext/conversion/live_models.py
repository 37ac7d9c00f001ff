"""Exports Keras files, Keras models and `tf.function`s as SavedModels, to be read as such."""

import gc
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mo_ext.errors import ConversionError, UsageError, printable
from mo_ext.extras import import_tensorflow


def export_saved_model(model: Any, scratch: Path) -> Path:
    """Write `model` below `scratch`, and return the SavedModel's folder."""
    tf = import_tensorflow("A Keras file or a model in memory")
    if isinstance(model, Path):
        model = _load_keras(model, scratch)
    function = _concrete_function(tf, model)
    root = tf.Module()
    root.kept = [*function.variables, *_captured_tables(tf, function)]
    try:
        tf.saved_model.save(root, str(scratch / "export"), signatures=function)
    except (AssertionError, ValueError) as error:
        raise ConversionError(f"TensorFlow cannot export the model: {_gist(error)}") from error
    return scratch / "export"


def _load_keras(path: Path, scratch: Path) -> Any:
    import keras

    # Keras goes by a file's name.
    suffix = ".keras" if zipfile.is_zipfile(path) else ".h5"
    named = path if path.suffix == suffix else shutil.copyfile(path, scratch / f"model{suffix}")
    try:
        return keras.saving.load_model(str(named), compile=False, safe_mode=True)
    except Exception as error:  # It raises many kinds, and all are about the file.
        raise ConversionError(
            printable(
                f"Keras cannot load {path} in safe mode: {_gist(error)}\n"
                "Load it in your own program and pass the model to mo_ext.convert, "
                "or give the SavedModel that model.export() writes."
            )
        ) from error


def _concrete_function(tf: Any, model: Any) -> Any:
    if isinstance(model, tf.types.experimental.ConcreteFunction):
        return model
    if getattr(model, "input_signature", None) is not None:
        return model.get_concrete_function()
    if hasattr(model, "layers") and getattr(model, "inputs", None):
        return _trace_keras(tf, model)
    raise UsageError(
        f"A {type(model).__name__} with no declared inputs cannot be converted.\n"
        "Give a path, a GraphDef, a Keras model built on keras.Input, or a tf.function "
        "with an input_signature."
    )


def _trace_keras(tf: Any, model: Any) -> Any:
    """The model in inference mode, under its own names for inputs and outputs."""

    def spec(x: Any, name: str) -> Any:
        if getattr(x, "sparse", False):
            return tf.SparseTensorSpec(x.shape, x.dtype)
        return tf.TensorSpec(x.shape, x.dtype, name)

    structure = model.input if hasattr(model, "input") else model.inputs[0]
    inputs = tf.nest.flatten(structure)
    keyed = isinstance(structure, Mapping) and len(structure) == len(inputs)
    names = sorted(structure) if keyed else [x.name for x in inputs]

    def serve(*tensors: Any) -> Any:
        outputs = model(tf.nest.pack_sequence_as(structure, tensors), training=False)
        flat = tf.nest.flatten(outputs)
        if isinstance(outputs, Mapping) and len(outputs) == len(flat):
            return outputs
        keys = getattr(model, "output_names", None) or ()
        if len(set(keys)) != len(flat):
            keys = [f"output_{number}" for number in range(len(flat))]
        return dict(zip(keys, flat))

    return tf.function(serve).get_concrete_function(*map(spec, inputs, names))


def _captured_tables(tf: Any, function: Any) -> Iterator[Any]:
    """The objects behind a function's table handles, which hold no reference back to them."""
    handles = {id(x) for x in function.captured_inputs if x.dtype == tf.resource}
    for candidate in gc.get_objects():
        is_resource = tf.saved_model.experimental.TrackableResource in type(candidate).__mro__
        if is_resource and not handles.isdisjoint(map(id, vars(candidate).values())):
            yield candidate


def _gist(error: Exception) -> str:
    return printable(str(error).strip().partition("\n")[0][:300])
