"""Decodes any protobuf message. One walk counts each field's values, and a second writes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as, fill, temporary
from ...jit.native import bit_cast
from ...jit.spans import Span, on_stack, read_at
from ...jit.steps import Rejected, Step, Tensor, elements, kernel, raw_bytes, strings, task
from ...jit.threads import parallel
from ...plan.binding import I32, I64, STRING, Call, Instruction, Register, binds, require
from .padding import pad
from .wire import (
    BROKEN,
    DELIMITED,
    FIXED32,
    FIXED64,
    GROUP,
    GROUP_END,
    LOW_HALF,
    VARINT,
    ZERO,
    read_size,
    read_varint,
)

_MESSAGES, _TABLE, _FIRST_DEFAULT = range(3)
_NUMBER, _POSITION, _WIRE_TYPE, _MEANING, _IS_REPEATED, _COLUMNS = range(6)
_BITS, _SIGNED_32, _UNSIGNED_32, _ZIGZAG_32, _ZIGZAG_64, _TRUTH, _FLOAT = range(7)
_DEEPEST_GROUP = 100
_KINDS = {
    "double": (FIXED64, _BITS), "float": (FIXED32, _FLOAT), "bool": (VARINT, _TRUTH),
    "int32": (VARINT, _SIGNED_32), "int64": (VARINT, _BITS), "enum": (VARINT, _SIGNED_32),
    "uint32": (VARINT, _UNSIGNED_32), "uint64": (VARINT, _BITS),
    "sint32": (VARINT, _ZIGZAG_32), "sint64": (VARINT, _ZIGZAG_64),
    "fixed32": (FIXED32, _BITS), "fixed64": (FIXED64, _BITS),
    "sfixed32": (FIXED32, _SIGNED_32), "sfixed64": (FIXED64, _BITS),
    "string": (DELIMITED, _BITS), "bytes": (DELIMITED, _BITS), "message": (DELIMITED, _BITS),
    "group": (GROUP, _BITS),
}  # fmt: skip


@inline
def _read_value(data: Span[int], at: int, end: int, wire_type: int) -> tuple[int, int]:
    """A number's bits or a string's length, and the position after the value."""
    if wire_type == VARINT:
        return read_varint(data, at, end)
    if wire_type == FIXED64 and at + 8 <= end:
        return read_at(data, at, np.int64), at + 8
    if wire_type == FIXED32 and at + 4 <= end:
        return ZERO + read_at(data, at, np.uint32), at + 4
    length, at = read_size(data, at, end)
    return length, at + length if wire_type == DELIMITED and at + length <= end else BROKEN


@subroutine
def _skip_group(data: Span[int], at: int, tag: int) -> int:
    opened, depth = on_stack(_DEEPEST_GROUP, np.int64), 1
    opened[0] = tag
    while depth:
        tag, at = read_size(data, at, len(data))
        if tag & 7 == GROUP_END and tag == opened[depth - 1] + 1:
            depth -= 1
        elif tag < 8 or at == BROKEN:
            return BROKEN
        elif tag & 7 == GROUP and depth < _DEEPEST_GROUP:
            opened[depth], depth = tag, depth + 1
        else:
            at = _read_value(data, at, len(data), tag & 7)[1]
    return at


@inline
def _store(y: Tensor, at: int, bits: int, meaning: int) -> None:
    if meaning in (_UNSIGNED_32, _ZIGZAG_32):
        bits &= LOW_HALF
    if meaning in (_ZIGZAG_32, _ZIGZAG_64):
        bits = (bits >> 1 & 2**63 - 1) ^ -(bits & 1)
    elif meaning == _SIGNED_32:
        bits = bits << 32 >> 32
    elif meaning == _FLOAT and y.item_size == 8:
        bits &= LOW_HALF if bits & 0x7F800000 else 1 << 31  # TensorFlow flushes subnormal numbers
        bits = bit_cast(np.float64(bit_cast(np.uint32(bits), np.float32)), np.int64)
    if y.item_size == 8:
        elements(y, np.int64)[at] = bits
    elif y.item_size == 4:
        elements(y, np.int32)[at] = bits
    else:
        elements(y, np.uint8)[at] = bits != 0


@inline
def _find_field(table: Span[int], number: int) -> Span[int]:
    """Its row of the table, which is sorted by number, or nothing."""
    low, high = 0, len(table) // _COLUMNS
    while low < high:
        middle = (low + high) >> 1
        if table[middle * _COLUMNS] == number:
            return table[middle * _COLUMNS : (middle + 1) * _COLUMNS]
        low, high = (middle + 1, high) if table[middle * _COLUMNS] < number else (low, middle)
    return table[:0]


@inline
def _count_packed(run: Span[int], wire_type: int) -> int:
    if wire_type != VARINT:
        return len(run) >> (3 if wire_type == FIXED64 else 2)
    count = 0
    for k in range(len(run)):
        count += run[k] < 0x80
    return count


@subroutine
def _write_packed(
    data: Span[int], at: int, end: int, field: Span[int], y: Tensor, first: int
) -> int:
    """Returns how many values it wrote, or a large negative number if the run is malformed.

    Here TensorFlow drops the values of a field that does not repeat, and an int32's sign as it
    widens one.
    """
    wire_type, meaning, count = field[_WIRE_TYPE], field[_MEANING], 0
    if meaning == _SIGNED_32 and wire_type == VARINT:
        meaning = _UNSIGNED_32
    while at < end:
        bits, at = _read_value(data, at, end, wire_type)
        if at == BROKEN:
            return -BROKEN
        if field[_IS_REPEATED]:
            _store(y, first + count, bits, meaning)
            count += 1
    return count


@inline
def _walk(step: Step, row: int, counts: Span[int], writes: int) -> bool:
    """Count each field's values, and write them if `writes`. Returns whether all is well formed."""
    data, table = strings(step.inputs[_MESSAGES])[row], elements(step.inputs[_TABLE], np.int64)
    at = ZERO
    while at < len(data):
        tag, start = read_size(data, at, len(data))
        if tag < 8:
            return False
        first, wire_type, field = at, tag & 7, _find_field(table, tag >> 3)
        if wire_type == GROUP:
            bits, at = 0, _skip_group(data, start, tag)
        else:
            bits, at = _read_value(data, start, len(data), wire_type)
        if at == BROKEN:
            return False
        if not len(field) or wire_type not in (field[_WIRE_TYPE], DELIMITED):
            continue
        position, meaning = field[_POSITION], field[_MEANING]
        y, count = step.outputs[1 + position], counts[position]
        if wire_type == field[_WIRE_TYPE]:
            place = row * y.shape[1] + count * field[_IS_REPEATED]
            if writes and wire_type in (DELIMITED, GROUP):
                strings(y)[place] = data[first if wire_type == GROUP else at - bits : at]
            elif writes:
                _store(y, place, bits, meaning)
            counts[position] = count * field[_IS_REPEATED] + 1
            continue
        # TensorFlow refuses even an empty packed run once the row is full.
        if read_varint(data, start, at)[0] != bits or (writes and count >= y.shape[1]):
            return False
        if not writes:
            count += _count_packed(data[at - bits : at], field[_WIRE_TYPE])
        else:
            count += _write_packed(data, at - bits, at, field, y, row * y.shape[1] + count)
        if count < 0:
            return False
        counts[position] = count if field[_IS_REPEATED] else min(count, 1)
    return True


@task
def _walk_rows(step: Step, start: int, stop: int) -> None:
    sizes, writes = elements(step.outputs[0], np.int32), step.state[0]
    counts = temporary(step, len(step.outputs) - 1, np.int64)
    for row in range(start, stop):
        fill(counts, 0)
        if not _walk(step, row, counts, writes):
            step.worker.details[0] = row
            raise Rejected("message {0} is not a valid {type}")
        for k in range(len(counts)):
            y, default = step.outputs[1 + k], raw_bytes(step.inputs[_FIRST_DEFAULT + k])
            if not writes:
                sizes[row * len(counts) + k] = counts[k]
                continue
            first, last = row * y.shape[1] + counts[k], (row + 1) * y.shape[1]
            pad(raw_bytes(y)[first * y.item_size : last * y.item_size], default)


@kernel
def _decode_proto(step: Step) -> None:
    messages, count, size = strings(step.inputs[_MESSAGES]), len(step.outputs) - 1, 0
    if not len(messages):
        raise Rejected("there must be at least one message")
    for row in range(len(messages)):
        size += len(messages[row]) + 20 * count
    allocate_as(step, step.outputs[0], (len(messages), count))
    for writes in range(2):
        for k in range(count * writes):
            sizes, most = elements(step.outputs[0], np.int32), 1
            for row in range(len(messages)):
                most = max(most, sizes[row * count + k])
            allocate_as(step, step.outputs[1 + k], (len(messages), most))
        step.state[0] = writes
        parallel(step, step.arguments[0], len(messages), size // 2)


@binds("decode_proto")
def decode_proto(
    step: Instruction,
    messages: Register,
    defaults: Sequence[Register],
    *,
    wanted: Sequence[Any],
    message_type: str,
) -> Call:
    require(messages.dtype == STRING, messages.rank == 1, len(defaults) == len(wanted))
    step.gives((I32, 2), *((x.dtype, 2) for x in defaults))
    rows = []
    for position, ((number, kind, is_repeated), default) in enumerate(zip(wanted, defaults)):
        wire_type, meaning = _KINDS[kind]
        require((default.dtype == STRING) == (wire_type in (DELIMITED, GROUP)), not default.rank)
        require(default.dtype.itemsize != 2)
        rows.append((number, position, wire_type, meaning, bool(is_repeated)))
    table = Register.of(np.array(sorted(rows), I64).ravel())

    def explain(problem: str, row: int, _: int) -> str:
        return f"{step.node}: {problem.format(row, type=message_type)}"

    return Call(_decode_proto, [messages, table, *defaults], [_walk_rows], 1, explain=explain)
