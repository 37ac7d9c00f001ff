"""Activations, softmax and cross-entropy."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value

from ...extractor import extractor
from ..math.arithmetic import unary_table

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_AMONG_CONVOLUTIONS = "On OpenVINO alone, NaN and infinities raise among convolutions."

ONE_TO_ONE = unary_table(
    {
        "Elu": ops.Elu,
        "LogSoftmax": lambda x: ops.LogSoftmax(x, ops.normal_axis(-1, x.rank)),
        "Selu": lambda x: ops.Elu(x, _SELU_ALPHA) * _SELU_SCALE,
        "Sigmoid": ops.Sigmoid,
        "Softmax": lambda x: ops.Softmax(x, ops.normal_axis(-1, x.rank)),
        "Softplus": ops.SoftPlus,
        "Softsign": lambda x: x / (ops.Abs(x) + 1),
    }
)


@extractor("Relu", limits=_AMONG_CONVOLUTIONS)
def relu(x: Value) -> Value:
    return ops.Relu(x) if x.is_float else ops.maximum(x, 0)


@extractor("Relu6", limits=_AMONG_CONVOLUTIONS)
def relu6(x: Value) -> Value:
    return ops.clamp(x, 0, 6)


@extractor("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.2) -> Value:
    return ops.LeakyRelu(x, alpha)


def _cross_entropy(logits: Value, labels: Value, terms: Value) -> dict[str, Value]:
    return {"loss": -ops.reduce_sum(terms, 1), "backprop": ops.Softmax(logits, 1) - labels}


@extractor("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: Value, labels: Value) -> dict[str, Value]:
    if max(logits.rank, labels.rank) != 2:
        raise OpError("the logits and labels must broadcast to a matrix")
    if logits.rank != 2 or logits.shape[1] != labels.shape[-1]:
        logits = logits + ops.zeros_like(labels)
    return _cross_entropy(logits, labels, labels * ops.LogSoftmax(logits, 1))


@extractor("SparseSoftmaxCrossEntropyWithLogits", irrelevant=["Tlabels"])
def sparse_softmax_cross_entropy(logits: Value, labels: Value) -> dict[str, Value]:
    if logits.rank != 2 or labels.rank != 1:
        raise OpError("it takes a matrix of logits and a vector of labels")
    ops.check_same_size(logits, 0, labels, 0, "each row of logits needs one label")
    classes, wanted = ops.size(logits, 1, I32), ops.as_index(labels, logits.shape[1])
    ops.check_index(ops.outside(wanted, classes), "a label is out of range")
    is_label = ops.equal(ops.expand_dims(wanted, 1), ops.arange(classes, I32))
    terms = ops.where(is_label, ops.LogSoftmax(logits, 1), 0)
    return _cross_entropy(logits, ops.cast(is_label, logits.dtype), terms)
