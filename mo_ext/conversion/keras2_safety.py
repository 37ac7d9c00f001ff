"""Refuses a Keras 2 model's description unless it names only layers and functions that compute.

Keras 2's own safe mode stops bytecode and no more. It imports any module that a file names, calls
any function of TensorFlow, such as `tf.io.write_file`, and reads any file as a vocabulary.
"""

import re
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

_KERAS_MODULE = r"(tf_)?keras(\.\w+)*|builtins"
_SPEC_MODULE = r"tensorflow\.python\.(framework\.\w*tensor\w*|ops\.ragged\.ragged_tensor)"
# The modules whose ops touch neither files nor the network, and call no Python.
_COMPUTING_MODULE = (
    r"tensorflow\.python\.(framework\.tensor_conversion|ops\.(ragged|signal|linalg)\.\w+"
    r"|ops\.(gen_)?(array|bincount|bitwise|clip|data_flow|embedding|image|linalg|manip|math|nn"
    r"|parsing|sets|sort|sparse|special_math|spectral|string|tensor_getitem)"
    r"_(ops|impl|ops_impl|ops_stack|override))"
    r"|tf_keras\.src\.(activations|losses|metrics\.\w+)"
)
_SPECS = ("TensorSpec", "SparseTensorSpec", "RaggedTensorSpec")
_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda")
_MEMBER_LAYERS = ("InstanceProperty", "InstanceMethod", "ClassMethod")
_UNEXPORTED = {
    "Functional", "Policy", "TensorShape", "TypeSpec", "CompositeTensor", *_OP_LAYERS,
    *_MEMBER_LAYERS, "__bytes__", "__ellipsis__", "__numpy__", "__tensor__", "__tuple__",
}  # fmt: skip
# Those of tf.feature_column, but for the one that reads a file.
_COLUMNS = {
    "BucketizedColumn", "CrossedColumn", "EmbeddingColumn", "HashedCategoricalColumn",
    "IdentityCategoricalColumn", "IndicatorColumn", "NumericColumn", "SequenceCategoricalColumn",
    "SequenceNumericColumn", "VocabularyListCategoricalColumn", "WeightedCategoricalColumn",
}  # fmt: skip


def refuse_code(config: Any, keras: Any) -> None:
    """Raises ValueError with the first thing that is not known to be safe."""
    parts = (keras, keras.layers, keras.initializers, keras.regularizers, keras.constraints)
    training = (keras.losses, keras.metrics, keras.optimizers, keras.optimizers.legacy)
    classes = {
        name
        for module in (*parts, *training, keras.optimizers.schedules, keras.experimental)
        for name in dir(module)
        if hasattr(getattr(module, name), "from_config")
    }
    classes = classes - {"Lambda"} | _UNEXPORTED | _COLUMNS
    registered = keras.saving.get_custom_objects()
    for entry in _entries(config):
        _check_arguments(entry["class_name"], entry.get("config"))
        name, module = _name(entry), entry.get("module") or "keras"
        alias = entry.get("registered_name", name)
        if (name if entry["class_name"] == "function" else alias) in registered:
            continue
        if entry["class_name"] == "function":
            is_own = re.fullmatch(_KERAS_MODULE, module)
            homes = (keras.activations, keras.metrics) if is_own else [sys.modules.get(module)]
            is_safe = any(_only_computes(getattr(home, name, None)) for home in homes)
        elif entry["class_name"] == "__typespec__":
            is_safe = name in _SPECS and bool(re.fullmatch(_SPEC_MODULE, module))
        else:
            is_safe = name in classes and bool(re.fullmatch(_KERAS_MODULE, module))
        if not is_safe or alias not in (None, "function", name):
            raise ValueError(f"'{name}' is stored code, or is not part of Keras.")


def _entries(config: Any) -> Iterator[dict[str, Any]]:
    """Each description of an object. The model's own optimizer and losses are never loaded."""
    waiting = [config | {"compile_config": None}]
    while waiting:
        match waiting.pop():
            case dict(entry):
                if "class_name" in entry:
                    yield entry
                waiting += entry.values()
            case list(items):
                waiting += items


def _name(entry: dict[str, Any]) -> Any:
    keys = {"function": "config", "__typespec__": "spec_name"}
    return entry[keys.get(entry["class_name"], "class_name")]


def _check_arguments(layer: str, config: Any) -> None:
    symbol = import_module("tensorflow.python.util.tf_export").get_symbol_from_name
    if layer in _OP_LAYERS and not _only_computes(symbol(config["function"])):
        raise ValueError(f"it calls tf.{config['function']}, which may do more than compute.")
    if layer in _MEMBER_LAYERS:
        owners = symbol("RaggedTensor"), symbol("SparseTensor")
        member = config["method_name" if layer == "ClassMethod" else "attr_name"]
        is_public = not member.startswith("_") and any(hasattr(x, member) for x in owners)
        if not is_public or symbol(config.get("cls_symbol", "RaggedTensor")) not in owners:
            raise ValueError(f"it uses '{member}', which no sparse or ragged tensor offers.")
    if isinstance(config, dict) and isinstance(path := config.get("vocabulary"), str):
        raise ValueError(f"it would read the file {path} as a vocabulary.")


def _only_computes(function: Any) -> bool:
    """Whether this is an op that Keras could have recorded, from a module of harmless ones."""
    takes_keras_tensors = hasattr(function, "_tf_fallback_dispatchers")
    return takes_keras_tensors and bool(re.fullmatch(_COMPUTING_MODULE, function.__module__))
