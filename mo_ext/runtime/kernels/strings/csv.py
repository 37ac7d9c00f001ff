"""Splits records of comma-separated values into fields."""

from typing import Any

from ...jit.compiling import inline
from ...jit.memory import allocate_as, new_text
from ...jit.spans import Span
from ...jit.steps import Rejected, Step, kernel, strings, task
from ...jit.threads import parallel
from ...plan.binding import STRING, Call, Instruction, Register, binds, require
from .writing import total_length

_TASK, _DELIMITER, _QUOTE, _ALLOWS_MORE, _COLUMNS = range(5)
_NO_QUOTE = -1


@inline
def _is_line_break(byte: int) -> bool:
    return byte == ord("\n") or byte == ord("\r")


@inline
def _quoted_field(step: Step, record: Span[int], at: int) -> tuple[Span[int], int]:
    """The field that starts after its opening quote, and the position after its closing one."""
    quote, start, doubled = step.arguments[_QUOTE], at, 0
    while True:
        if at >= len(record):
            raise Rejected("a quoted field of record {0} does not end")
        if record[at] == quote:
            if at + 1 == len(record) or record[at + 1] == step.arguments[_DELIMITER]:
                break
            if record[at + 1] != quote:
                raise Rejected("a quote stands inside a field of record {0}")
            at, doubled = at + 1, doubled + 1
        at += 1
    if not doubled:
        return record[start:at], at + 1
    field = new_text(step, at - start - doubled)
    for k in range(len(field)):
        field[k] = record[start]
        start += 2 if record[start] == quote else 1
    return field, at + 1


@inline
def _read_record(step: Step, record: Span[int], fields: Span[Any]) -> int:
    """How many of the wanted fields it has, or one more if it goes on where it must not."""
    delimiter, quote = step.arguments[_DELIMITER], step.arguments[_QUOTE]
    columns, at, column, found = step.arguments[_COLUMNS:], 0, 0, 0
    while at < len(record) or (len(record) and record[len(record) - 1] == delimiter):
        is_last = at >= len(record)  # the empty field after a last delimiter
        if not is_last and _is_line_break(record[at]):
            at += 1
            continue
        if is_last:
            field = record[:0]
        elif record[at] == quote:
            field, at = _quoted_field(step, record, at + 1)
        else:
            start = at
            while at < len(record) and record[at] != delimiter:
                if record[at] == quote or _is_line_break(record[at]):
                    raise Rejected("record {0} has a quote or a line break in an unquoted field")
                at += 1
            field = record[start:at]
        if found == len(columns):
            return found + 1
        if column == columns[found]:
            fields[found] = field
            found += 1
        if is_last or (found == len(columns) and step.arguments[_ALLOWS_MORE]):
            break
        at, column = at + 1, column + 1
    return found


@task
def _read_records(step: Step, start: int, stop: int) -> None:
    records, fields = strings(step.inputs[0]), strings(step.outputs[0])
    width = len(step.arguments) - _COLUMNS
    for k in range(start, stop):
        if not step.worker.is_parallel:  # an error is raised again on one thread
            step.worker.details[0] = k
        if _read_record(step, records[k], fields[k * width : (k + 1) * width]) != width:
            raise Rejected("record {0} has the wrong number of fields")


@kernel
def _csv_fields(step: Step) -> None:
    records = strings(step.inputs[0])
    allocate_as(step, step.outputs[0], (len(records), len(step.arguments) - _COLUMNS))
    parallel(step, step.arguments[_TASK], len(records), 2 * total_length(records))


@binds("csv_fields")
def csv_fields(
    step: Instruction,
    records: Register,
    *,
    delimiter: bytes,
    has_quotes: bool,
    columns: tuple[int, ...],
    allows_more: bool,
) -> Call:
    require(records.dtype == STRING)
    step.gives((STRING, 2))
    syntax = ord(delimiter), ord('"') if has_quotes else _NO_QUOTE
    return Call(_csv_fields, [records], [_read_records, *syntax, allows_more, *columns])
