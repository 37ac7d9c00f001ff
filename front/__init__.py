"""Reads TensorFlow models into ops."""

from .extractor import IMPLIED_ATTRIBUTES, Extractor, Handle, extractor
from .extractors import MODULES as EXTRACTOR_MODULES
from .files import DataType, ModelFile, is_keras_file, read_graph_def, read_model
from .importer import Context, Frame
from .input_spec import DimSpec, InputSpec, Selection, parse_inputs
from .inputs import inferred_size
from .model import Imported, import_model

__all__ = [
    "EXTRACTOR_MODULES",
    "IMPLIED_ATTRIBUTES",
    "Context",
    "DataType",
    "DimSpec",
    "Extractor",
    "Frame",
    "Handle",
    "Imported",
    "InputSpec",
    "ModelFile",
    "Selection",
    "extractor",
    "import_model",
    "inferred_size",
    "is_keras_file",
    "parse_inputs",
    "read_graph_def",
    "read_model",
]
