"""Loads TensorFlow for the few jobs that need it."""

import os
from importlib import import_module
from typing import Any

from .errors import ConversionError


def import_tensorflow(job: str) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        return import_module("tensorflow")
    except ImportError as error:
        raise ConversionError(
            f"{job} needs TensorFlow ({error}).\n"
            "Install the tensorflow extra: pip install 'mo-ext[tensorflow]'."
        ) from error
