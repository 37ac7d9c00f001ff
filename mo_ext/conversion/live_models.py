"""Exports Keras files, Keras models and `tf.function`s as SavedModels, to be read as such."""

import gc
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mo_ext.errors import ConversionError, UsageError
from mo_ext.extras import import_keras, import_tensorflow
from mo_ext.front import SPARSE_PARTS, ragged_parts

from .keras_files import gist, load_keras


def export_saved_model(model: Any, scratch: Path) -> Path:
    """Write `model` below `scratch`, and return the SavedModel's folder."""
    tf = import_tensorflow("A Keras file or a model in memory")
    if isinstance(model, Path):
        model = load_keras(model, scratch)
    function = _concrete_function(tf, model)
    root = tf.Module()
    root.kept = [*function.variables, *_captured_tables(tf, function)]
    try:
        tf.saved_model.save(root, str(scratch / "export"), signatures=function)
    except (AssertionError, ValueError) as error:
        raise ConversionError(f"TensorFlow cannot export the model: {gist(error)}") from error
    return scratch / "export"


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
    if any(kind.__module__.startswith("keras.") for kind in type(model).__mro__):
        import_keras(3)  # which refuses any backend but TensorFlow
    structure = model.input if hasattr(model, "input") else model.inputs[0]
    inputs = tf.nest.flatten(structure)
    keyed = isinstance(structure, Mapping) and len(structure) == len(inputs)
    names = sorted(structure) if keyed else [x.name for x in inputs]
    specs = [_type_spec(tf, x) for x in inputs]

    def serve(*parts: Any) -> Any:
        tensors = tf.nest.pack_sequence_as(specs, parts, expand_composites=True)
        outputs = model(tf.nest.pack_sequence_as(structure, tensors), training=False)
        flat = tf.nest.flatten(outputs)
        if isinstance(outputs, Mapping) and len(outputs) == len(flat):
            return outputs
        keys = getattr(model, "output_names", None) or ()
        if len(set(keys)) != len(flat):
            keys = [f"output_{number}" for number in range(len(flat))]
        return dict(zip(keys, flat))

    parts = [part for spec, name in zip(specs, names) for part in _named_parts(tf, spec, name)]
    return tf.function(serve).get_concrete_function(*parts)


def _type_spec(tf: Any, x: Any) -> Any:
    if hasattr(x, "type_spec"):  # Keras 2
        return x.type_spec
    if x.sparse:
        return tf.SparseTensorSpec(x.shape, x.dtype)
    if x.ragged:
        # As in Keras 2, the axes after the last one of unknown size are dense.
        last_open = max((axis for axis, size in enumerate(x.shape) if size is None), default=0)
        rank = x.ragged_rank or max(last_open, 1)
        return tf.RaggedTensorSpec(x.shape, x.dtype, rank, x.row_splits_dtype or tf.int64)
    return tf.TensorSpec(x.shape, x.dtype)


def _named_parts(tf: Any, spec: Any, name: str) -> list[Any]:
    """The dense tensors that an input consists of, under the keys that a signature gives them."""
    parts = tf.nest.flatten(spec, expand_composites=True)
    if len(parts) == 1:
        return [tf.TensorSpec.from_spec(parts[0], name)]
    keys = SPARSE_PARTS if isinstance(spec, tf.SparseTensorSpec) else ragged_parts(len(parts))
    return [tf.TensorSpec.from_spec(part, f"{name}/{key}") for part, key in zip(parts, keys)]


def _captured_tables(tf: Any, function: Any) -> Iterator[Any]:
    """The objects behind a function's table handles, which hold no reference back to them."""
    handles = {id(x) for x in function.captured_inputs if x.dtype == tf.resource}
    for candidate in gc.get_objects():
        is_resource = tf.saved_model.experimental.TrackableResource in type(candidate).__mro__
        if is_resource and not handles.isdisjoint(map(id, vars(candidate).values())):
            yield candidate
