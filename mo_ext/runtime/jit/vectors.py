"""Vectors of floats, for the loops that LLVM does not vectorize well by itself.

A vector may be several registers wide. A `count` leaves out the lanes from that one on.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from .spans import WORD, call_function, check_bounds, intrinsic, item_pointer

HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]

_I32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, lanes: int) -> None:
        self.item, self.lanes = item, lanes
        super().__init__(f"Vector[{item}, {lanes}]")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        item = manager.lookup(vector.item).get_value_type()
        super().__init__(manager, vector, ir.VectorType(item, vector.lanes))


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)([0] * lanes))


def _place(context: Any, builder: Any, span_type: Any, lanes: int, *given: Any) -> tuple[Any, Any]:
    """A pointer to a vector in a span, and the mask of its lanes if there is a count."""
    span, start, count = given
    mask = None
    if count.type == WORD:
        count = builder.select(builder.icmp_signed("<", count, WORD(lanes)), count, WORD(lanes))
        numbers = ir.VectorType(_I32, lanes)(list(range(lanes)))
        mask = builder.icmp_signed("<", numbers, _splat(builder, builder.trunc(count, _I32), lanes))
    check_bounds(context, builder, span, start, WORD(lanes) if mask is None else count)
    stored = ir.VectorType(context.get_data_type(span_type.item), lanes)
    pointer = item_pointer(context, builder, span_type, span, start)
    return builder.bitcast(pointer, stored.as_pointer()), mask


def _count_type(count: Any) -> Any:
    return count if count == types.none else types.int64


@intrinsic
def load(_: Any, kind: Any, span: Any, start: Any, count: Any) -> Any:
    """Items of a span as a vector, which float16 and int8 widen to. Lanes left out are zero."""
    vector = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, mask = _place(context, builder, span, vector.lanes, *arguments[1:])
        stored, wanted = pointer.type.pointee, context.get_value_type(vector)
        if mask is None:
            items = builder.load(pointer, align=1)
        else:
            name = f"llvm.masked.load.{_suffix(stored)}.p0"
            items = call_function(builder, name, stored, pointer, _I32(1), mask, stored(None))
        if span.item == types.uint16:
            halves = builder.bitcast(items, ir.VectorType(ir.HalfType(), vector.lanes))
            return builder.fpext(halves, wanted)
        return builder.sitofp(items, wanted) if span.item == types.int8 else items

    return vector(kind, span, types.int64, _count_type(count)), generate


def _store_front(builder: Any, vector: Any, pointer: Any, count: Any) -> None:
    """Stores by halves. A masked store takes some 20 cycles on AMD's processors before AVX-512."""
    lanes = vector.type.count
    is_whole = builder.icmp_signed(">=", count, WORD(lanes))
    with builder.if_else(is_whole, likely=True) as (whole, some):
        with whole:
            builder.store(vector, pointer, 1)
        with some:
            at = WORD(0)
            while lanes := lanes // 2:
                low, high = (
                    builder.shuffle_vector(vector, vector, ir.VectorType(_I32, lanes)([*numbers]))
                    for numbers in (range(lanes), range(lanes, 2 * lanes))
                )
                bit = builder.and_(count, WORD(lanes))
                is_stored = builder.icmp_signed("!=", bit, WORD(0))
                with builder.if_then(is_stored):
                    first = builder.bitcast(pointer, vector.type.element.as_pointer())
                    place = builder.bitcast(builder.gep(first, [at]), low.type.as_pointer())
                    builder.store(low, place, 1)
                vector, at = builder.select(is_stored, high, low), builder.add(at, bit)


@intrinsic
def store(_: Any, vector: Any, span: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, mask = _place(context, builder, span, vector.lanes, *arguments[1:])
        if mask is None:
            builder.store(arguments[0], pointer, 1)
        elif not HAS_AVX512:
            _store_front(builder, arguments[0], pointer, arguments[3])
        else:
            name = f"llvm.masked.store.{_suffix(arguments[0].type)}.p0"
            call_function(builder, name, ir.VoidType(), arguments[0], pointer, _I32(1), mask)

    typed = types.void(vector, span, types.int64, _count_type(count))
    return (typed, generate) if span.item == vector.item else None


@intrinsic
def splat(_: Any, kind: Any, value: Any) -> Any:
    """One number in every lane."""
    vector = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _splat(builder, arguments[1], vector.lanes)

    return vector(kind, vector.item), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        return call_function(builder, f"llvm.fmuladd.{_suffix(kind)}", kind, *arguments)

    return a(a, a, a), generate


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda context, builder, signature, arguments: builder.fadd(*arguments)


@intrinsic
def at_least(_: Any, vector: Any, floor: Any) -> Any:
    """The greater of the two in each lane, where a NaN in `vector` stays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments[::-1])

    return vector(vector, vector), generate


@intrinsic
def any_above(_: Any, vector: Any, floor: Any) -> Any:
    """Whether some lane is greater than the number `floor`, or either is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floors = _splat(builder, arguments[1], vector.lanes)
        bits = ir.IntType(vector.lanes)
        lanes = builder.bitcast(builder.fcmp_unordered(">", arguments[0], floors), bits)
        return builder.icmp_unsigned("!=", lanes, bits(0))

    return types.boolean(vector, vector.item), generate


@intrinsic
def transposed(_: Any, rows: Any) -> Any:
    """The columns of a square tuple of vectors."""
    lanes = rows.count

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [builder.extract_value(arguments[0], k) for k in range(lanes)]
        # Each round swaps one bit of the row's number with that bit of the lane's.
        for bit in (1 << k for k in range(lanes.bit_length() - 1)):
            low = [lanes + (k ^ bit) if k & bit else k for k in range(lanes)]
            high = [lanes + k if k & bit else k ^ bit for k in range(lanes)]
            vectors = [
                builder.shuffle_vector(
                    vectors[k & ~bit],
                    vectors[k | bit],
                    ir.VectorType(_I32, lanes)(high if k & bit else low),
                )
                for k in range(lanes)
            ]
        return context.make_tuple(builder, rows, vectors)

    return rows(rows), generate


def _across_lanes(operation: str, *start: float) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = arguments[0].type
            name = f"llvm.vector.reduce.{operation}.{_suffix(kind)}"
            first = map(kind.element, start)
            result = call_function(builder, name, kind.element, *first, *arguments)
            result.fastmath.add("reassoc")
            return result

        return vector.item(vector), generate

    return reduce


lane_sum, lane_max = _across_lanes("fadd", 0), _across_lanes("fmax")
