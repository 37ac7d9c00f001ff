"""What compiled code cannot say in Python: calls by address, atomic words and raw bits."""

import platform
from typing import Any

from llvmlite import ir
from numba import types

from .spans import WORD, call_function, intrinsic, item_pointer


def _invoke(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kinds = signature.args[1].types
    given = [builder.extract_value(arguments[1], k) for k in range(len(kinds))]
    function_type = context.call_conv.get_function_type(types.none, kinds)
    function = builder.inttoptr(arguments[0], function_type.as_pointer())
    return context.call_conv.call_function(builder, function, types.none, kinds, given)[0]


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call a compiled function that returns nothing on a tuple of arguments."""

    def generate(context: Any, builder: Any, *given: Any) -> None:
        status = _invoke(context, builder, *given)
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)

    return types.void(types.int64, arguments), generate


@intrinsic
def call_raises(_: Any, address: Any, arguments: Any) -> Any:
    """`call`, which tells whether the function raised instead of raising."""
    return types.boolean(types.int64, arguments), lambda *given: _invoke(*given).is_error


def c_function(name: str, count: int) -> Any:
    """A function of the C library or of Python, on `count` arguments of the size of an address."""
    return types.ExternalFunction(name, types.int64(*[types.int64] * count))


def _atomic(operation: str) -> Any:
    @intrinsic
    def change(_: Any, words: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = item_pointer(context, builder, words, *arguments[:2])
            return builder.atomic_rmw(operation, pointer, arguments[2], "seq_cst")

        return types.int64(words, types.int64, types.int64), generate

    return change


# Each changes `words[index]` by a value, and returns what it was.
atomic_add, atomic_swap = _atomic("add"), _atomic("xchg")


@intrinsic
def atomic_read(_: Any, words: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(item_pointer(context, builder, words, *arguments), "seq_cst", 8)

    return types.int64(words, types.int64), generate


@intrinsic
def pause(_: Any) -> Any:
    """Tell the processor that this loop only waits."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        if platform.machine() in ("x86_64", "AMD64"):
            call_function(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.void(), generate


@intrinsic
def bit_cast(_: Any, value: Any, kind: Any) -> Any:
    """The same bits as a number of another type of their size."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return kind.instance_type(value, kind), generate


@intrinsic
def high_product(_: Any, a: Any, b: Any) -> Any:
    """The upper half of the product of two uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(x, wide) for x in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), WORD)

    return types.uint64(types.uint64, types.uint64), generate
