"""The ops that a plan holds whole. Each has a kernel in `mo_ext/runtime/kernels/`, or `evaluate`.

The names here, and the names of these ops' fields, are part of the stored format.
"""

from mo_ext.ir import Check, Op

from ..control import branches, loops
from ..core import (
    arithmetic,
    bits,
    coordinates,
    elementwise,
    functions,
    indexing,
    logic,
    movement,
    randomness,
    reductions,
    scatter,
    search,
    shapes,
    sorting,
    special,
    spectral,
)
from ..nn import activations
from ..records import examples
from ..sparse import hashing, lookup, masks, sparse_tensors
from ..strings import characters, hashes, joins, numbers, parts, patterns, splits
from . import fused

_ELEMENTWISE: dict[str, type[Op]] = {
    "abs": arithmetic.Abs,
    "acos": functions.Acos,
    "acosh": functions.Acosh,
    "add": arithmetic.Add,
    "asin": functions.Asin,
    "asinh": functions.Asinh,
    "atan": functions.Atan,
    "atanh": functions.Atanh,
    "bitwise_and": logic.BitwiseAnd,
    "bitwise_not": logic.BitwiseNot,
    "bitwise_or": logic.BitwiseOr,
    "bitwise_xor": logic.BitwiseXor,
    "ceiling": functions.Ceiling,
    "clamp": elementwise.Clamp,
    "convert": elementwise.Convert,
    "cos": functions.Cos,
    "cosh": functions.Cosh,
    "divide": arithmetic.Divide,
    "elu": activations.Elu,
    "equal": logic.Equal,
    "erf": functions.Erf,
    "exp": arithmetic.Exp,
    "float_remainder": special.FloatRemainder,
    "floor": arithmetic.Floor,
    "floor_mod": arithmetic.FloorMod,
    "gelu": activations.Gelu,
    "greater_equal": logic.GreaterEqual,
    "is_finite": functions.IsFinite,
    "is_inf": functions.IsInf,
    "is_nan": functions.IsNaN,
    "leaky_relu": activations.LeakyRelu,
    "left_shift": logic.BitwiseLeftShift,
    "less": logic.Less,
    "log": arithmetic.Log,
    "logical_and": logic.LogicalAnd,
    "logical_not": logic.LogicalNot,
    "logical_or": logic.LogicalOr,
    "logical_xor": logic.LogicalXor,
    "maximum": arithmetic.Maximum,
    "minimum": arithmetic.Minimum,
    "multiply": arithmetic.Multiply,
    "negative": arithmetic.Negative,
    "not_equal": logic.NotEqual,
    "power": arithmetic.Power,
    "relu": arithmetic.Relu,
    "right_shift": logic.BitwiseRightShift,
    "round": functions.Round,
    "select": elementwise.Select,
    "sigmoid": arithmetic.Sigmoid,
    "sin": functions.Sin,
    "sinh": functions.Sinh,
    "softplus": activations.SoftPlus,
    "sqrt": arithmetic.Sqrt,
    "subtract": arithmetic.Subtract,
    "swish": activations.Swish,
    "tan": functions.Tan,
    "tanh": arithmetic.Tanh,
}

_DENSE: dict[str, type[Op]] = {
    "broadcast": movement.Broadcast,
    "bucketize": search.Bucketize,
    "concat": shapes.Concat,
    "cumsum": reductions.CumSum,
    "dense": fused.Dense,
    "dft": spectral.DFT,
    "gather": indexing.Gather,
    "gather_elements": indexing.GatherElements,
    "irdft": spectral.IRDFT,
    "log_softmax": activations.LogSoftmax,
    "matmul": reductions.MatMul,
    "new_matrix": fused.NewMatrix,
    "nonzero": search.NonZero,
    "openvino": fused.OpenVinoPart,
    "pad": movement.Pad,
    "put_columns": fused.PutColumns,
    "random_uniform": randomness.RandomUniform,
    "range": movement.Range,
    "ranked": search.Ranked,
    "ranked_products": fused.RankedProducts,
    "rdft": spectral.RDFT,
    "reduce_all": reductions.ReduceLogicalAnd,
    "reduce_any": reductions.ReduceLogicalOr,
    "reduce_max": reductions.ReduceMax,
    "reduce_mean": reductions.ReduceMean,
    "reduce_min": reductions.ReduceMin,
    "reduce_prod": reductions.ReduceProd,
    "reduce_sum": reductions.ReduceSum,
    "reshape": shapes.Reshape,
    "scatter_elements": scatter.ScatterElements,
    "scatter_nd": scatter.ScatterND,
    "shape_of": shapes.ShapeOf,
    "size": shapes.Size,
    "slice": movement.Slice,
    "softmax": activations.Softmax,
    "squeeze": shapes.Squeeze,
    "stable_order": sorting.StableOrder,
    "stack": shapes.Stack,
    "standardize": activations.Standardize,
    "take": indexing.Take,
    "tile": movement.Tile,
    "top_k": search.TopK,
    "transpose": movement.Transpose,
    "unsqueeze": shapes.Unsqueeze,
}

_CONTROL: dict[str, type[Op]] = {
    "check": Check,
    "if": branches.If,
    "loop": loops.Loop,
}

_SPARSE: dict[str, type[Op]] = {
    "compress": masks.Compress,
    "count": masks.Count,
    "embedding_bag": fused.PutBag,
    "fill_empty_rows": sparse_tensors.SparseFillEmptyRows,
    "gather_nd": coordinates.GatherNd,
    "one_hot": coordinates.OneHot,
    "paired": masks.Paired,
    "ranks": masks.Ranks,
    "scatter_at": coordinates.ScatterAt,
    "sparse_reshape": sparse_tensors.SparseReshape,
    "sparse_to_dense": sparse_tensors.SparseToDense,
    "spread": masks.Spread,
    "where": masks.Where,
}

_IDS: dict[str, type[Op]] = {
    "cross_bucket": hashing.CrossBucket,
    "decimal_bucket": hashing.DecimalBucket,
    "find_key": lookup.FindKey,
    "find_string": lookup.FindString,
    "fingerprint": hashes.StringFingerprint,
    "fingerprint_bucket": hashes.FingerprintBucket,
    "murmur_bucket": hashes.MurmurBucket,
    "row_fingerprint": hashes.RowFingerprint,
    "sip_bucket": hashes.SipBucket,
    "word_fingerprint": hashing.WordFingerprint,
}

_STRINGS: dict[str, type[Op]] = {
    "bitcast": bits.Bitcast,
    "change_case": characters.ChangeCase,
    "csv_fields": splits.CsvFields,
    "decimal": numbers.Decimal,
    "decode_base64": characters.DecodeBase64,
    "decode_utf8": characters.DecodeUtf8,
    "encode_base64": characters.EncodeBase64,
    "encode_utf8": characters.EncodeUtf8,
    "format_float": numbers.FormatFloat,
    "join_ranges": joins.JoinRanges,
    "join_strings": joins.JoinStrings,
    "justify": numbers.Justify,
    "leading_bytes": parts.LeadingBytes,
    "match_pattern": patterns.MatchPattern,
    "ngrams": splits.NGrams,
    "parse_number": numbers.ParseNumber,
    "replace_bytes": characters.ReplaceBytes,
    "replace_classes": patterns.ReplaceClasses,
    "replace_pattern": patterns.ReplacePattern,
    "split_at_bytes": splits.SplitAtBytes,
    "split_at_word": splits.SplitAtWord,
    "string_length": parts.StringLength,
    "strip_string": parts.StripString,
    "substring": parts.Substring,
}

_RECORDS: dict[str, type[Op]] = {
    "parse_examples": examples.ParseExamples,
}

_LIBRARIES: dict[str, type[Op]] = {}

INSTRUCTIONS = _ELEMENTWISE | _DENSE | _CONTROL | _SPARSE | _IDS | _STRINGS | _RECORDS | _LIBRARIES
INSTRUCTION_NAMES = {kind: name for name, kind in INSTRUCTIONS.items()}
