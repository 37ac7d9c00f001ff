"""Splitting records of comma-separated values."""

from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, Value, lowering

from ...core.arithmetic import minimum
from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import cast
from ...core.indexing import gather
from ...core.logic import equal
from ...core.reductions import CumSum
from ...core.search import NonZero
from ...core.shapes import concat, flatten
from ...strings.joins import join_strings
from ...strings.splits import CsvFields
from .spans import Marks, Pack, compact, is_one_of, unpack


@lowering(CsvFields)
def _csv_fields(op: CsvFields) -> Value:
    records, delimiter, quote, columns = op.records, op.delimiter, b'"' * op.has_quotes, op.columns
    if delimiter in b'"\r\n':
        raise NeedsLoad(op.origin, "the delimiter is a quote or a line break")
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
    counts = stops.between(begins, ends)
    is_miscounted = counts <= columns[-1] if op.allows_more else ~equal(counts, len(columns))
    check(is_miscounted, "a record has the wrong number of fields")
    return Pack(kept.before(field_begins), kept.before(field_ends), text)
