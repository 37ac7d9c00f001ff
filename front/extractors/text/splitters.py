"""The tokenizers that split strings at whitespace or at a pattern."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, STRING, U8, Value

from ...extractor import extractor


def _one_string(value: Value, role: str) -> bytes:
    array = value.constant(role)
    if array.dtype != STRING or array.size != 1:
        raise OpError(f"{role} must be one string")
    return bytes(array.item())


@extractor(
    "TFText>WhitespaceTokenizeWithOffsetsV2",
    limits="Needs `load`. The configuration is a constant.",
)
def whitespace_tokenize(text: Value, configuration: Value) -> dict[str, Value]:
    bits = np.frombuffer(_one_string(configuration, "the configuration"), U8)
    is_space = np.unpackbits(np.append(bits, np.uint8(0)), count=ops.CODE_POINTS, bitorder="little")
    table = ops.character_table(is_space * ops.Role.SEPARATES)
    tokens, splits, starts, ends = ops.SplitAtCharacters(text, table, cuts_one_byte=True).outputs
    return {
        "output_tokens": tokens,
        "output_row_splits": splits,
        "output_start_offsets": ops.cast(starts, I32),
        "output_end_offsets": ops.cast(ends, I32),
    }


@extractor("RegexSplitWithOffsets", limits="Needs `load`. The patterns are constants.")
def regex_split(text: Value, delimiter: Value, kept: Value) -> dict[str, Value]:
    patterns = _one_string(delimiter, "the delimiter"), _one_string(kept, "the kept delimiter")
    splitting, _ = map(ops.compile_pattern, patterns)
    if not splitting.groups:
        raise OpError("its delimiter must have a group")
    tokens, splits, starts, ends = ops.split_at_pattern(ops.flatten(text), *patterns)
    return {"tokens": tokens, "begin_offsets": starts, "end_offsets": ends, "row_splits": splits}
