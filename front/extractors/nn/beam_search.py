"""CTC decoding by beam search."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Value
from mo_ext.limits import MAX_OUTPUTS

from ...extractor import extractor


@extractor("CTCBeamSearchDecoder", limits="Needs `load`. Equally likely paths come in any order.")
def beam_search(
    logits: Value, lengths: Value, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> dict[str, Value | list[Value]]:
    if top_paths > MAX_OUTPUTS:
        raise OpError(f"its attribute 'top_paths' is past the limit of {MAX_OUTPUTS:,}")
    labels, scores = ops.BeamSearch(logits, lengths, beam_width, top_paths, merge_repeated).outputs
    paths = [labels[k] for k in range(top_paths)]
    longest = [ops.longest_row(ops.reduce_sum(ops.cast(path >= 0, I32), 1)) for path in paths]
    return {
        "decoded_indices": [ops.argwhere(path >= 0) for path in paths],
        "decoded_values": [ops.cast(ops.compress(path, path >= 0), I64) for path in paths],
        "decoded_shape": [ops.vector([ops.size(lengths), width]) for width in longest],
        "log_probability": scores,
    }
