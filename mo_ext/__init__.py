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
    "ovc_extension": ("openvino_extensions",),
    "errors": ("ConversionError", "InferenceError", "OpError", "UsageError", "VerificationError"),
    "front": ("extractor",),
    "ir": ("Fact", "Op", "Value", "unknown"),
    "conversion.converted": ("ConvertedModel", "convert"),
    "runtime.runner": ("Runner", "load"),
    "conversion.shapes": ("infer_shapes",),
    "conversion.steps": ("infer", "read", "transform", "write"),
    "transforms": ("rule",),
    "version": ("__version__",),
}

__all__ = [
    "ConversionError", "ConvertedModel", "Fact", "InferenceError", "Op", "OpError", "Runner",
    "UsageError", "Value", "VerificationError", "__version__", "convert", "extractor", "infer",
    "infer_shapes", "load", "openvino_extensions", "read", "rule", "transform", "unknown", "write",
]  # fmt: skip

if TYPE_CHECKING:
    from .conversion.converted import ConvertedModel, convert
    from .conversion.shapes import infer_shapes
    from .conversion.steps import infer, read, transform, write
    from .errors import ConversionError, InferenceError, OpError, UsageError, VerificationError
    from .front import extractor
    from .ir import Fact, Op, Value, unknown
    from .ovc_extension import openvino_extensions
    from .runtime.runner import Runner, load
    from .transforms import rule
    from .version import __version__
else:

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
