"""Readers for TensorFlow's files, which need neither TensorFlow nor, for binary ones, protobuf."""

from .graph import Attr, Function, FunctionRef, GraphDef, Node
from .model import ModelFile, read_graph_def, read_model
from .tensors import DataType, Shape, Tensor

__all__ = [
    "Attr",
    "DataType",
    "Function",
    "FunctionRef",
    "GraphDef",
    "ModelFile",
    "Node",
    "Shape",
    "Tensor",
    "read_graph_def",
    "read_model",
]
