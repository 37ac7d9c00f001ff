"""Converts TensorFlow models to OpenVINO IR."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

_here = os.path.dirname(__file__)
if not os.path.isdir(os.path.join(_here, "ops")):
    # In a checkout, `front`, `ops` and `transforms` lie beside this package.
    __path__.append(os.path.dirname(_here))

# Each name loads on first use: a server needs no converter, and a conversion no runtime.
_EXPORTS = {
    "errors": ("ConversionError", "InferenceError", "UsageError", "VerificationError"),
    "pipeline": ("ConvertedModel", "convert"),
    "runner": ("Runner", "load"),
    "steps": ("infer", "read", "transform", "write"),
    "version": ("__version__",),
}

__all__ = [
    "ConversionError", "ConvertedModel", "InferenceError", "Runner", "UsageError",
    "VerificationError", "__version__", "convert", "infer", "load", "read", "transform", "write",
]  # fmt: skip

if TYPE_CHECKING:
    from .errors import ConversionError, InferenceError, UsageError, VerificationError
    from .pipeline import ConvertedModel, convert
    from .runner import Runner, load
    from .steps import infer, read, transform, write
    from .version import __version__
else:

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
