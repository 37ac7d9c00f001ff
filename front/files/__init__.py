"""Readers for TensorFlow's files, which need neither TensorFlow nor, for binary ones, protobuf."""

from .checkpoint import WRONG_CHECKPOINT, Checkpoint
from .diagnosis import is_keras_file
from .graph import Function, FunctionRef, GraphDef, Node, node_of, with_port
from .meta_graph import SPARSE_PARTS, Signature, ragged_parts
from .model import VARIABLE_OPS, ModelFile, read_graph_def, read_model
from .paths import confined
from .tensors import DataType, Shape, Tensor
from .variables import NOT_SHARED, variable_values
from .vocabulary import read_vocabulary

__all__ = [
    "NOT_SHARED",
    "SPARSE_PARTS",
    "VARIABLE_OPS",
    "WRONG_CHECKPOINT",
    "Checkpoint",
    "DataType",
    "Function",
    "FunctionRef",
    "GraphDef",
    "ModelFile",
    "Node",
    "Shape",
    "Signature",
    "Tensor",
    "confined",
    "is_keras_file",
    "node_of",
    "ragged_parts",
    "read_graph_def",
    "read_model",
    "read_vocabulary",
    "variable_values",
    "with_port",
]
