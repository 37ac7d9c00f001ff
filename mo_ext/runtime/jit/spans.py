"""Spans: the one-dimensional arrays that kernels index.

A span is an address and a length. Unlike numba's arrays it may hold strings, which are spans of
bytes, and a negative index does not wrap, so loops vectorize. With `NUMBA_BOUNDSCHECK=1`, as in
the tests, every access is checked.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex, cast, overload

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import (
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

WORD = ir.IntType(64)
_OPEN_END = 2**63 - 1  # what numba makes of the missing end in `span[start:]`


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """numba's decorator, for type checkers."""
    return cast(Callable[..., Any], _intrinsic(definition))


def _gives_span(definition: Callable[..., Any]) -> Callable[..., Span[Any]]:
    return intrinsic(definition)


class Span[T]:
    """For annotations. Compiled code has `len`, items, `[start:stop]` and `.address`."""

    address: int
    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        @overload
        def __getitem__(self, index: slice) -> Span[T]: ...
        @overload
        def __getitem__(self, index: SupportsIndex) -> T: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...


class SpanType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"{type(self).__name__}[{item}]")


class IntegersType(SpanType):
    """int32 or int64 items, read as int64. One kernel then serves both."""


@register_model(SpanType)
@register_model(IntegersType)
class _SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, span: SpanType) -> None:
        names = ["address", "length", *["item_size"] * isinstance(span, IntegersType)]
        super().__init__(manager, span, [(name, types.int64) for name in names])


make_attribute_wrapper(SpanType, "address", "address")

TEXT: Any = SpanType(types.uint8)
"""The item type of strings."""


def item_type(dtype: np.dtype[Any]) -> Any:
    """How kernels see a tensor's elements. Booleans are bytes, and float16 is its bits."""
    stand_ins = {"object": TEXT, "bool": types.uint8, "float16": types.uint16}
    return stand_ins.get(dtype.name) or from_dtype(dtype)


def item_size(dtype: np.dtype[Any]) -> int:
    return 16 if dtype.kind == "O" else dtype.itemsize


def size_of(context: Any, item: Any) -> int:
    return int(context.get_abi_sizeof(context.get_data_type(item)))


def pointer_to(builder: Any, address: Any, element: Any, index: Any = None) -> Any:
    pointer = builder.inttoptr(address, element.as_pointer())
    return pointer if index is None else builder.gep(pointer, [index], inbounds=True)


def check_bounds(context: Any, builder: Any, span: Any, start: Any, count: Any) -> None:
    if context.enable_boundscheck:
        length = builder.extract_value(span, 1)
        too_far = builder.icmp_unsigned(">", start, length)
        too_many = builder.icmp_unsigned(">", count, builder.sub(length, start))
        with cgutils.if_unlikely(builder, builder.or_(too_far, too_many)):
            context.call_conv.return_user_exc(builder, IndexError, ("outside a span",))


def _make(context: Any, builder: Any, span_type: SpanType, *fields: Any) -> Any:
    value = context.get_value_type(span_type)(ir.Undefined)
    for position, field in enumerate(fields):
        value = builder.insert_value(value, field, position)
    return value


@_gives_span
def span(_: Any, address: Any, length: Any, item: Any) -> Any:
    """`length` items at `address`, of a type such as `np.float32` or `TEXT`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _make(context, builder, signature.return_type, *arguments[:2])

    return SpanType(item.instance_type)(types.int64, types.int64, item), generate


@_gives_span
def integer_span(_: Any, address: Any, length: Any, size: Any) -> Any:
    """`length` integers of `size` bytes each, which is 4 or 8."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _make(context, builder, signature.return_type, *arguments)

    return IntegersType(types.int64)(types.int64, types.int64, types.int64), generate


@intrinsic
def bytes_in(_: Any, item: Any) -> Any:
    """The size of an item type."""
    return types.int64(item), lambda context, *_: WORD(size_of(context, item.instance_type))


@_gives_span
def recast(_: Any, source: Any, item: Any) -> Any:
    """The same memory as items of another type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, length = (builder.extract_value(arguments[0], k) for k in (0, 1))
        length = builder.mul(length, WORD(size_of(context, source.item)))
        length = builder.udiv(length, WORD(size_of(context, item.instance_type)))
        return _make(context, builder, signature.return_type, address, length)

    return SpanType(item.instance_type)(source, item), generate


@_gives_span
def on_stack(_: Any, length: Any, item: Any) -> Any:
    """A constant number of unset items, which last until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = length.literal_value
        room = cgutils.alloca_once(builder, context.get_data_type(item.instance_type), count)
        room.align = 64
        address = builder.ptrtoint(room, WORD)
        return _make(context, builder, signature.return_type, address, WORD(count))

    if not isinstance(length, types.IntegerLiteral):
        return None
    return SpanType(item.instance_type)(length, item), generate


@intrinsic
def read_at(_: Any, source: Any, start: Any, item: Any) -> Any:
    """The item of another type that starts at `source[start]`, as a uint64 does among bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = size_of(context, item.instance_type) // size_of(context, source.item)
        check_bounds(context, builder, arguments[0], arguments[1], WORD(count))
        pointer = item_pointer(context, builder, source, *arguments[:2])
        wanted = context.get_data_type(item.instance_type)
        return builder.load(builder.bitcast(pointer, wanted.as_pointer()), align=1)

    return item.instance_type(source, types.int64, item), generate


@intrinsic
def copy(_: Any, target: Any, source: Any) -> Any:
    """Copy all of `source` to the front of `target`. The two must not overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, start = (builder.extract_value(x, 0) for x in arguments)
        length, size = builder.extract_value(arguments[1], 1), size_of(context, source.item)
        check_bounds(context, builder, arguments[0], WORD(0), length)
        count = builder.mul(length, WORD(size))

        def move(offset: Any, amount: Any) -> None:
            ends = (pointer_to(builder, x, ir.IntType(8), offset) for x in (to, start))
            cgutils.raw_memcpy(builder, *ends, amount, 1)

        # Two moves of a fixed size cover a short run, several times as fast as a call.
        done = builder.append_basic_block()
        with builder.if_then(builder.icmp_signed(">", count, WORD(128))):
            move(None, count)
            builder.branch(done)
        for fixed in (n for n in (64, 32, 16, 8, 4, 2, 1) if n >= size):
            with builder.if_then(builder.icmp_signed(">=", count, WORD(fixed))):
                move(None, WORD(fixed))
                move(builder.sub(count, WORD(fixed)), WORD(fixed))
                builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)

    return (types.void(target, source), generate) if target == source else None


@intrinsic
def prefetch(_: Any, source: Any, index: Any) -> Any:
    """Start to load an item into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offset = builder.mul(arguments[1], WORD(size_of(context, source.item)))
        address = builder.add(builder.extract_value(arguments[0], 0), offset)
        given = [pointer_to(builder, address, ir.IntType(8)), *map(ir.IntType(32), (0, 3, 1))]
        call_function(builder, "llvm.prefetch.p0", ir.VoidType(), *given)

    return types.void(source, types.int64), generate


def call_function(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def item_pointer(context: Any, builder: Any, span_type: SpanType, span: Any, index: Any) -> Any:
    element = context.get_data_type(span_type.item)
    return pointer_to(builder, builder.extract_value(span, 0), element, index)


@type_callable(len)  # type: ignore[untyped-decorator]
def _type_length(_: Any) -> Any:
    return lambda span: types.int64 if isinstance(span, SpanType) else None


@lower_builtin(len, SpanType)  # type: ignore[untyped-decorator]
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_item(_: Any) -> Any:
    def typed(span: Any, index: Any) -> Any:
        if isinstance(span, SpanType) and isinstance(index, types.Integer):
            return span.item
        return span if type(span) is SpanType and index == types.slice2_type else None

    return typed


@type_callable(operator.setitem)  # type: ignore[untyped-decorator]
def _type_assignment(_: Any) -> Any:
    return lambda span, index, value: types.none if isinstance(span, SpanType) else None


def _access(context: Any, builder: Any, signature: Any, arguments: Any, act: Any) -> None:
    """Call `act(pointer, item type)` for the item at an index."""
    span_type, span = signature.args[0], arguments[0]
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    check_bounds(context, builder, span, index, WORD(1))
    if not isinstance(span_type, IntegersType):
        act(item_pointer(context, builder, span_type, span, index), span_type.item)
        return
    is_wide = builder.icmp_signed("==", builder.extract_value(span, 2), WORD(8))
    with builder.if_else(is_wide) as branches:
        for branch, item in zip(branches, (types.int64, types.int32)):
            with branch:
                act(item_pointer(context, builder, SpanType(item), span, index), item)


@lower_builtin(operator.getitem, SpanType, types.Integer)  # type: ignore[untyped-decorator]
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    wanted = signature.return_type
    result = cgutils.alloca_once(builder, context.get_value_type(wanted))

    def load(pointer: Any, item: Any) -> None:
        builder.store(context.cast(builder, builder.load(pointer, align=1), item, wanted), result)

    _access(context, builder, signature, arguments, load)
    return builder.load(result)


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)  # type: ignore[untyped-decorator]
def _assign(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def store(pointer: Any, item: Any) -> None:
        builder.store(context.cast(builder, arguments[2], signature.args[2], item), pointer, 1)

    _access(context, builder, signature, arguments, store)
    return context.get_dummy_value()


@lower_builtin(operator.getitem, SpanType, types.SliceType)  # type: ignore[untyped-decorator]
def _part(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span_type, (whole, ends) = signature.return_type, arguments
    start, stop = (builder.extract_value(ends, k) for k in (0, 1))
    is_open = builder.icmp_signed("==", stop, WORD(_OPEN_END))
    length = builder.sub(builder.select(is_open, builder.extract_value(whole, 1), stop), start)
    check_bounds(context, builder, whole, start, length)
    offset = builder.mul(start, WORD(size_of(context, span_type.item)))
    address = builder.add(builder.extract_value(whole, 0), offset)
    return _make(context, builder, span_type, address, length)
