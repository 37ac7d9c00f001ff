"""The intermediate representation: dims, facts, ops and graphs."""

from . import dims
from .dims import Dim, Shape, Symbol, unknown
from .equalities import EqualDims, Equality, equalities_of
from .facts import (
    BOOL,
    F16,
    F32,
    F64,
    I32,
    I64,
    INT32_MAX,
    INT32_MIN,
    MOST_ITEMS,
    STRING,
    TYPE_BOUNDS,
    U8,
    Array,
    Bounds,
    DType,
    Fact,
    element_type,
    type_name,
)
from .graph import BodyWriter, Graph, bodies_of, everywhere, in_order, is_static_op
from .op import OPERATORS, Layer, Op, Operand, Port, Value, lowering
from .printing import Labels, format_graph
from .scope import Scope, current_scope
from .tensor import is_size_arithmetic
from .terminals import Check, Const, Parameter, Result
from .walks import postorder

__all__ = [
    "BOOL",
    "F16",
    "F32",
    "F64",
    "I32",
    "I64",
    "INT32_MAX",
    "INT32_MIN",
    "MOST_ITEMS",
    "OPERATORS",
    "STRING",
    "TYPE_BOUNDS",
    "U8",
    "Array",
    "BodyWriter",
    "Bounds",
    "Check",
    "Const",
    "DType",
    "Dim",
    "EqualDims",
    "Equality",
    "Fact",
    "Graph",
    "Labels",
    "Layer",
    "Op",
    "Operand",
    "Parameter",
    "Port",
    "Result",
    "Scope",
    "Shape",
    "Symbol",
    "Value",
    "bodies_of",
    "current_scope",
    "dims",
    "element_type",
    "equalities_of",
    "everywhere",
    "format_graph",
    "in_order",
    "is_size_arithmetic",
    "is_static_op",
    "lowering",
    "postorder",
    "type_name",
    "unknown",
]  # fmt: skip
