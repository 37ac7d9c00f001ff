"""Records of 64-bit words that Python lays out and compiled code reads and writes by name."""

import ctypes
from annotationlib import get_annotations
from collections.abc import Sequence
from typing import Any, ClassVar, get_args, get_origin

from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from .spans import WORD, SpanType, intrinsic, pointer_to

_PAGE_WORDS = 1 << 13


class StructType(types.Type):  # type: ignore[misc]
    """A struct's address."""

    def __init__(self, name: str, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields
        super().__init__(name)


class Struct:
    """Annotate the fields of a subclass as `int`, as another struct, or as a `Span` of either."""

    kind: ClassVar[Any]
    """The type for `struct_at` and for spans."""
    offsets: ClassVar[dict[str, int]]
    """Where each field starts, in words."""
    words: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, cls.words = {}, 0
        for name, annotation in get_annotations(cls).items():
            fields[name] = cls.words, _numba_type(annotation)
            cls.words += 2 if get_origin(annotation) else 1
        cls.kind = StructType(cls.__name__, fields)
        cls.offsets = {name: offset for name, (offset, _) in fields.items()}

    @classmethod
    def field(cls, address: int, name: str) -> ctypes.c_int64:
        """For Python: one word of the struct at `address`."""
        return ctypes.c_int64.from_address(address + 8 * cls.offsets[name])


def _numba_type(annotation: Any) -> Any:
    if get_origin(annotation):
        return SpanType(_numba_type(get_args(annotation)[0]))
    return types.int64 if annotation is int else annotation.kind


class Words:
    """Memory in which Python lays out structs and spans. It lasts as long as this object."""

    def __init__(self) -> None:
        self._pages: list[Any] = []
        self._used = self._start = 0

    def span(self, words: Sequence[int]) -> tuple[int, int]:
        count = len(words)
        if not self._pages or self._used + count > len(self._pages[-1]):
            self._pages.append((ctypes.c_int64 * max(count, _PAGE_WORDS))())
            self._used, self._start = 0, ctypes.addressof(self._pages[-1])
        first, self._used = self._used, self._used + count
        self._pages[-1][first : self._used] = words
        return self._start + 8 * first, count

    def struct(self, kind: type[Struct], **fields: int | Sequence[int]) -> int:
        """The address of a new struct. Fields that are left out are zero."""
        words = [0] * kind.words
        for name, value in fields.items():
            at = kind.offsets[name]
            if isinstance(value, int):
                words[at] = value
            else:
                words[at : at + 2] = self.span(value)
        return self.span(words)[0]


@register_model(StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: StructType) -> None:
        super().__init__(manager, struct, WORD)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields[name][1] if name in struct.fields else None


def _field_pointer(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> Any:
    offset, kind = struct.fields[name]
    word = pointer_to(builder, address, WORD, WORD(offset))
    return builder.bitcast(word, context.get_value_type(kind).as_pointer())


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, struct, address, name))


@lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, arguments[1], given, struct.fields[name][1])
    builder.store(value, _field_pointer(context, builder, struct, arguments[0], name))


@intrinsic
def struct_at(_: Any, address: Any, kind: Any) -> Any:
    return kind.instance_type(types.int64, kind), lambda *given: given[3][0]


@intrinsic
def address_of(_: Any, struct: Any) -> Any:
    return types.int64(struct), lambda *given: given[3][0]
