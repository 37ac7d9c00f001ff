"""Loads TensorFlow and Keras for the few jobs that need them."""

import os
from importlib import import_module
from typing import Any, Literal

from .errors import ConversionError, printable

_INSTALL = "Install the tensorflow extra, on Python 3.14: pip install 'mo-ext[tensorflow]'."
_CHOOSE_BACKEND = "Set KERAS_BACKEND=tensorflow, or run the mo-convert command, which does so."


def import_tensorflow(job: str) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        return import_module("tensorflow")
    except ImportError as error:
        raise ConversionError(f"{job} needs TensorFlow ({error}).\n{_INSTALL}") from error


def import_keras(version: Literal[2, 3]) -> Any:
    """That version of Keras, if it computes with TensorFlow."""
    package = "tf_keras" if version == 2 else "keras"
    try:
        keras = import_module(package)
    except ImportError as error:
        # Keras 3 imports its backend, which may be what is missing.
        remedy = _INSTALL if version == 2 or error.name == package else _CHOOSE_BACKEND
        raise ConversionError(
            printable(f"This model needs Keras {version} ({error}).\n{remedy}")
        ) from error
    if (backend := keras.backend.backend()) != "tensorflow":
        raise ConversionError(f"Keras runs on {backend} in this process.\n{_CHOOSE_BACKEND}")
    return keras
