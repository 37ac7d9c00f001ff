"""Splitting records of comma-separated values."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext.ir import I32, Value

from ..core.arithmetic import minimum
from ..core.checks import check
from ..core.constants import const
from ..core.elementwise import cast
from ..core.indexing import gather
from ..core.logic import equal
from ..core.reductions import CumSum
from ..core.search import NonZero
from ..core.shapes import concat, flatten
from ..openvino.strings.spans import Marks, Pack, compact, is_one_of, unpack
from .joins import join_strings


def csv_fields(
    records: Value, delimiter: bytes, quote: bytes, columns: Sequence[int]
) -> tuple[Value, Value]:
    """A row of these fields for each record of a vector, and how many fields each record has."""
    # With a delimiter after each record, every field ends in one.
    begins, ends, pool = compact(unpack(join_strings([records, const(delimiter)])))
    is_quote, is_delimiter = is_one_of(pool, quote), is_one_of(pool, delimiter)
    is_quoted = equal(CumSum(cast(is_quote, I32)) & 1, 1)
    is_edge, edge = is_quote | is_delimiter, const([True])
    follows_edge, precedes_edge = concat([edge, is_edge])[:-1], concat([is_edge, edge])[1:]
    opens, closes = is_quote & is_quoted, is_quote & ~is_quoted
    check((opens & ~follows_edge) | (closes & ~precedes_edge), "a quote stands inside a field")
    check(gather(is_quoted, ends - 1), "a quoted field does not end")
    check(is_one_of(pool, b"\r\n") & ~is_quoted, "a line break stands outside quotes")
    check(equal(ends - begins, 1), "a record is empty")

    stops = Marks(is_delimiter & ~is_quoted)
    numbers = stops.before(begins)[:, None] + const(columns, I32)
    field_ends = stops.position(numbers)
    field_begins = minimum(stops.position(numbers - 1) + 1, field_ends)
    # Of all quotes, only the second of a doubled pair is text.
    is_text = ~is_quote | (opens & concat([~edge, is_quote])[:-1])
    text, kept = gather(pool, flatten(NonZero(is_text))), Marks(is_text)
    fields = Pack(kept.before(field_begins), kept.before(field_ends), text)
    return fields, stops.between(begins, ends)
