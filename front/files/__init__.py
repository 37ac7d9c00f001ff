"""Readers for TensorFlow's files, which need neither TensorFlow nor, for binary ones, protobuf."""

from .checkpoint import Checkpoint, StoredTensor
from .diagnosis import is_keras_file
from .graph import Attr, Function, FunctionRef, GraphDef, Node
from .meta_graph import Signature
from .model import ModelFile, read_graph_def, read_model
from .paths import confined
from .tensors import DataType, Shape, Tensor
from .variables import variable_values
from .vocabulary import read_vocabulary

__all__ = [
    "Attr",
    "Checkpoint",
    "DataType",
    "Function",
    "FunctionRef",
    "GraphDef",
    "ModelFile",
    "Node",
    "Shape",
    "Signature",
    "StoredTensor",
    "Tensor",
    "confined",
    "is_keras_file",
    "read_graph_def",
    "read_model",
    "read_vocabulary",
    "variable_values",
]
