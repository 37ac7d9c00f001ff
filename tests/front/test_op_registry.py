"""Every extractor agrees with TensorFlow's own definition of its op."""

import inspect

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text  # noqa: F401 (it registers its ops)
from tensorflow.python.framework import op_def_registry

from mo_ext.front.extractor import IMPLIED_ATTRIBUTES, _fits
from mo_ext.front.files import DataType
from mo_ext.plugins.registry import built_in

ADD_ONS = ("TFRA>", "Tfra")  # TensorFlow alone does not define their ops.
EXTRACTORS = {op: x for op, x in built_in().extractors.items() if not op.startswith(ADD_ONS)}
STORED = {"int": 1, "float": 1.0, "bool": True, "string": b"", "type": DataType.int32, "shape": ()}
STORED |= {f"list({kind})": [example] for kind, example in STORED.items()}


def definition(op_type):
    return op_def_registry.get(op_type)


def keywords(extractor):
    parameters = inspect.signature(extractor.function).parameters.values()
    return {
        p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY and p.name != "context"
    }


def default_of(attribute):
    """An attribute's default, in the form in which `plain` gives a keyword's."""
    value = attribute.default_value
    match value.WhichOneof("value"):
        case "type":
            return tf.as_dtype(value.type).name
        case "shape":
            return None if value.shape.unknown_rank else [dim.size for dim in value.shape.dim]
        case "list":
            return [plain(item) for _, items in value.list.ListFields() for item in items]
        case kind:
            return plain(getattr(value, kind))


def plain(value):
    match value:
        case np.dtype():
            return tf.as_dtype(value).name
        case bytes():
            return value.decode()
        case bool():
            return value
        case float():
            return float(np.float32(value))
        case list() | tuple():
            return [plain(item) for item in value]
    return getattr(value, "name", value)


def input_problems(op, extractor):
    signature = extractor.signature
    minima = {attribute.name: attribute.minimum for attribute in op.attr}
    lists = [arg.number_attr or arg.type_list_attr for arg in op.input_arg]
    fewest = sum(minima[name] if name else 1 for name in lists)
    if signature.fewest > fewest:
        yield f"it needs {signature.fewest} inputs, but may get {fewest}"
    if signature.rest_takes_tensor is None and len(signature.takes_tensor) < fewest:
        yield f"it cannot take {fewest} inputs"


def attribute_problems(op, extractor):
    taken = keywords(extractor)
    inferred = {
        name
        for arg in op.input_arg
        for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
    }
    for attribute in op.attr:
        name = attribute.name
        if name in taken:
            if attribute.HasField("default_value") and plain(taken[name]) != default_of(attribute):
                yield f"the default of {name} is {default_of(attribute)!r}, not {taken[name]!r}"
        elif name in extractor.irrelevant:
            continue
        elif name not in IMPLIED_ATTRIBUTES:
            yield f"{name} is not handled"
        elif name not in inferred:
            yield f"{name} is not implied by the inputs"
    for name, default in taken.items():
        if default is inspect.Parameter.empty and name not in {a.name for a in op.attr}:
            yield f"it needs {name}, which the op lacks"


def annotation_problems(op, extractor):
    annotations = extractor.function.__annotations__
    for attribute in op.attr:
        annotation = str(annotations.get(attribute.name))
        if attribute.type in STORED and not _fits(STORED[attribute.type], annotation):
            yield f"{attribute.name} is a {attribute.type}, which {annotation} refuses"


def test_every_op_type_exists():
    assert len(EXTRACTORS) >= 300
    assert not [op_type for op_type in EXTRACTORS if definition(op_type) is None]


@pytest.mark.parametrize("problems", [input_problems, attribute_problems, annotation_problems])
def test_extractors_fit_their_ops(problems):
    found = [
        f"{op_type}: {problem}"
        for op_type, extractor in EXTRACTORS.items()
        for problem in problems(definition(op_type), extractor)
    ]
    assert not found, "\n".join(found)


def test_no_extractor_takes_an_attribute_that_its_ops_lack():
    found = []
    for extractor in set(EXTRACTORS.values()):
        known = {a.name for op_type in extractor.op_types for a in definition(op_type).attr}
        if unknown := keywords(extractor).keys() - known:
            found.append(f"{', '.join(extractor.op_types)}: {', '.join(sorted(unknown))}")
    assert not found, "\n".join(found)
