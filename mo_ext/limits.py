"""What the converter refuses outright. Each limit lies well above what real models need."""

# Nodes in one graph or function, as stored in the file.
MAX_STORED_NODES = 2_000_000
# Fields in one protobuf message. Each string of a vocabulary constant is one field.
MAX_MESSAGE_FIELDS = 30_000_000
# Levels of messages within messages.
MAX_MESSAGE_DEPTH = 64
# Dimensions of a stored tensor.
MAX_RANK = 32
# Size of a constant that the file abbreviates by repeating its last value.
MAX_SPLAT_BYTES = 2 << 30
# Length of a tensor's name in a checkpoint.
MAX_CHECKPOINT_KEY_BYTES = 4096
# Nodes visited while following the op that restores a checkpoint.
MAX_RESTORE_STEPS = 5_000_000
# Elements that folding may produce from fewer. Larger results are computed by the runtime.
FOLDED_GROWTH = 1 << 16
# Elements that folding may compute at once from as many. Larger weights are streamed or left alone.
FOLDED_SIZE = 1 << 22
# Elements of large results that one stage may fold in all. The runtime computes the rest.
FOLDED_TOTAL = 1 << 28
# Outputs of one node, and elements of a vector that lists sizes.
MAX_OUTPUTS = 100_000
# Calls, branches and loops within one another.
MAX_NESTING = 40
# Nodes that inlining functions adds to a model.
MAX_INLINED_NODES = 1_000_000
# Rows of a sparse tensor that a fused lookup takes at run time; more raise. With at most
# MAX_MERGED_COLUMNS bags to a kernel, the position of every bag fits in 31 bits.
MAX_SPARSE_BATCH = 16_000_000
MAX_MERGED_COLUMNS = 127
# Length of an axis that --static_shape pads. A larger bound counts as none.
MAX_CAPACITY = MAX_SPARSE_BATCH
# Elements that folding may produce while it computes the contents of a lookup table.
INITIALIZER_GROWTH = 1 << 26
# Size of one record in a TFRecord file.
MAX_RECORD_BYTES = 1 << 30
# Elements of one tensor while a plan runs.
MAX_TENSOR_ELEMENTS = 2**31 - 1
# Memory that one call may hold at once, the copy of its request's strings included.
MAX_CALL_BYTES = 4 << 30
# Memory that a worker keeps for its next call.
KEPT_CALL_BYTES = 256 << 20
# Bytes in all prefixes of the words of a fast tokenizer's model.
MAX_TRIE_BYTES = 1 << 27
