"""Reads TensorFlow models into ops."""

from .extractor import IMPLIED_ATTRIBUTES, Extractor, Handle, extractor
from .extractors import MODULES as EXTRACTOR_MODULES
from .files import DataType, ModelFile, read_graph_def, read_model
from .importer import Context
from .model import import_model

__all__ = [
    "EXTRACTOR_MODULES",
    "IMPLIED_ATTRIBUTES",
    "Context",
    "DataType",
    "Extractor",
    "Handle",
    "ModelFile",
    "extractor",
    "import_model",
    "read_graph_def",
    "read_model",
]
