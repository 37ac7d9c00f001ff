"""Parsing records of comma-separated values."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import STRING, Value

from ...extractor import extractor


@extractor(
    "DecodeCSV",
    irrelevant=["OUT_TYPE"],
    limits="On OpenVINO alone numbers are as in StringToNumber, and the model raises on any line "
    "break outside quotes.",
)
def decode_csv(
    records: Value,
    *defaults: Value,
    field_delim: bytes = b",",
    use_quote_delim: bool = True,
    na_value: bytes = b"",
    select_cols: Sequence[int] = (),
) -> dict[str, list[Value]]:
    columns = tuple(select_cols or range(len(defaults)))
    if not defaults or len(columns) != len(defaults) or any(x.size not in (0, 1) for x in defaults):
        raise OpError("each column needs one default, or an empty one")
    if columns != tuple(sorted(set(columns))) or not 0 <= columns[0] <= columns[-1] < 2**30:
        raise OpError("the selected columns must ascend from zero or more")
    vector = ops.flatten(records)
    fields = ops.CsvFields(vector, field_delim, use_quote_delim, columns, bool(select_cols))
    is_missing = ops.equal(fields, b"") | ops.equal(fields, na_value)

    outputs = list(defaults)
    for dtype in dict.fromkeys(x.dtype for x in defaults):  # one parser serves a type's columns
        alike = [k for k, x in enumerate(defaults) if x.dtype == dtype]
        block = ops.gather(ops.where(is_missing, b"0", fields), ops.const(alike), 1)
        block = block if dtype == STRING else ops.ParseNumber(block, dtype)
        for position, k in enumerate(alike):
            column, lacks = ops.gather(block, position, 1), ops.gather(is_missing, k, 1)
            if defaults[k].size == 0:
                ops.check(lacks, f"field {k} is required but missing")
            else:
                column = ops.where(lacks, ops.reshape(defaults[k], []), column)
            outputs[k] = ops.reshape(column, ops.shape_of(records))
    return {"output": outputs}
