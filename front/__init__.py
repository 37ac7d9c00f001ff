"""Reads TensorFlow models into ops."""

from .extractor import IMPLIED_ATTRIBUTES, Extractor, Handle, extractor
from .extractors import MODULES as EXTRACTOR_MODULES
from .files import (
    SPARSE_PARTS,
    DataType,
    ModelFile,
    Node,
    is_keras_file,
    node_of,
    ragged_parts,
    read_graph_def,
    read_model,
    with_port,
)
from .importer import FAILED, Context, flat_outputs
from .interface.input_spec import DimSpec, InputSpec, Selection, parse_inputs
from .interface.inputs import inferred_size, stored_sizes
from .interface.ranks import complete_shapes
from .model import Imported, import_model
from .survey import Found, Survey
from .topology import downstream, upstream

__all__ = [
    "EXTRACTOR_MODULES",
    "FAILED",
    "IMPLIED_ATTRIBUTES",
    "SPARSE_PARTS",
    "Context",
    "DataType",
    "DimSpec",
    "Extractor",
    "Found",
    "Handle",
    "Imported",
    "InputSpec",
    "ModelFile",
    "Node",
    "Selection",
    "Survey",
    "complete_shapes",
    "downstream",
    "extractor",
    "flat_outputs",
    "import_model",
    "inferred_size",
    "is_keras_file",
    "node_of",
    "parse_inputs",
    "ragged_parts",
    "read_graph_def",
    "read_model",
    "stored_sizes",
    "upstream",
    "with_port",
]
