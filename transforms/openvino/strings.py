"""Replaces tensors of strings by spans of bytes, everywhere but at a model's inputs and outputs."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import I32, STRING, Const, Op, Parameter, Result, Value, dims

from ..rewriter import rule


def _spans(strings: Value) -> ops.Spans:
    if isinstance(strings, ops.Pack | Const):
        return ops.unpack(strings)
    if not ops.may_be_empty(strings):
        return ops.Spans(*ops.StringTensorUnpack(strings).outputs)
    # With one more string there is always something to unpack. Slicing strings would abort.
    vector = strings if strings.rank == 1 else ops.FlattenStrings(strings)
    begins, ends, pool = ops.StringTensorUnpack(ops.AppendString(vector)).outputs
    return ops.Spans(begins[:-1], ends[:-1], pool).shaped_like(strings)


@rule(ops.Unpack, stage="strings")
def unpack_strings(op: ops.Unpack) -> Sequence[Value]:
    """Unpacking undoes packing. Only inputs are left for the runtime to unpack."""
    return _spans(op.strings)


@rule(Op, stage="strings")
def move_spans(op: Op) -> Value | None:
    """Moving strings is moving their begins and their ends, within one pool."""
    if not op.moves or op.outputs[0].dtype != STRING:
        return None
    if isinstance(op, ops.SiblingConcat) and _are_several_inputs(op.parts):
        return ops.Pack(*_spans(ops.ConcatStrings(op.parts, op.axis)))
    # The last input comes first, as the runtime's Pad rounds a filler with a large offset.
    moved = {strings: _spans(strings) for strings in reversed(op.moved_inputs)}
    offsets: dict[Value, Value] = {}
    filled = ops.const(0, I32)
    for spans in moved.values():
        if spans.pool.size != 0 and spans.pool not in offsets:
            offsets[spans.pool] = filled
            filled += ops.size(spans.pool, 0, I32)
    pool = ops.concat(list(offsets)) if offsets else ops.byte_vector(b"")
    begins = op.map_inputs(lambda x: moved[x].begins + offsets.get(moved[x].pool, 0), op.moves)
    ends = op.map_inputs(lambda x: moved[x].ends + offsets.get(moved[x].pool, 0), op.moves)
    if not _may_garble(op):
        return ops.Pack(begins, ends, pool)
    last = ops.maximum(ops.minimum(ends, filled), 0)
    return ops.Pack(ops.maximum(ops.minimum(begins, last), 0), last, pool)


def _are_several_inputs(parts: Sequence[Value]) -> bool:
    """The runtime would turn copies of one into a Broadcast, which takes no strings."""
    return len(set(parts)) > 1 and all(isinstance(x, Parameter) for x in parts)


def _may_garble(op: Op) -> bool:
    """Whether bad input can leave spans that lie outside the pool."""
    if not isinstance(op, ops.Gather):
        return isinstance(op, ops.ScatterND)  # repeated indices race
    indices = op.indices.x if isinstance(op.indices, ops.View) else op.indices
    return dims.lower_bound(op.data.shape[op.axis]) <= 0 and not isinstance(indices, ops.NonZero)


@rule(ops.ShapeOf, stage="strings")
def shape_of_spans(op: ops.ShapeOf) -> Value | None:
    """Strings have the shape of their begins."""
    return ops.ShapeOf(op.x.begins) if isinstance(op.x, ops.Pack) else None


@rule(ops.Equal, ops.NotEqual, stage="strings")
def compare_spans(op: ops.Equal | ops.NotEqual) -> Value | None:
    """Strings are equal when their bytes are."""
    if op.left.dtype != STRING:
        return None
    same = ops.equal_spans(_spans(op.left), _spans(op.right))
    return same if isinstance(op, ops.Equal) else ~same


@rule(Result, stage="strings")
def pack_result(op: Result) -> Value | None:
    """The runtime packs the strings of an output, once their bytes are in order."""
    if not isinstance(op.value, ops.Pack):
        return None
    spans = ops.unpack(op.value)
    if not ops.may_be_empty(op.value):
        return op.replace(value=ops.StringTensorPack(*ops.compact(spans)))
    begins, ends = (ops.concat([ops.flatten(x), ops.const([0], I32)]) for x in spans[:2])
    longer = ops.StringTensorPack(*ops.compact(ops.Spans(begins, ends, spans.pool)))
    positions = ops.arange(ops.size(spans.begins), I32)
    return op.replace(
        value=ops.PickStrings(longer, ops.reshape(positions, ops.shape_of(spans.begins)))
    )
