"""The neutral stages. They leave what the model computes, in ops that know no runtime."""

from mo_ext.ir import bodies_of

from .dense.broadcasts import repeats_a_tensor
from .dense.recurrent import fuse_cells
from .dense.weights import fold_into_weights
from .simplify.checks import keep_index_errors
from .simplify.control import prune_bodies
from .simplify.float64 import compute_in_float32
from .stage import RuleSet, Stage

SIMPLIFY = RuleSet(
    "simplify",
    "simplify.elementwise",
    "simplify.checks",
    "simplify.shapes",
    "simplify.control",
    "sparse.sparse_tensors",
    "sparse.masks",
    "sparse.string_digits",
)
BATCHES = RuleSet("batches", "simplify.loop_batches")
LOOPS = RuleSet("loops", "simplify.loops")
FUSE = RuleSet(
    "fuse",
    "simplify.shapes",
    "sparse.repeats",
    "sparse.shards",
    "sparse.masks",
    "sparse.lookups",
    "sparse.bags",
    "sparse.crosses",
    "simplify.checks",
    "simplify.buckets",
    "dense.kernels",
    "dense.layers",
    "dense.broadcasts",
    "dense.convolution",
)
BROADCASTS = RuleSet("broadcasts", "dense.broadcasts")
BAGS = RuleSet(
    "bags",
    "sparse.bags",
    "sparse.dense_bags",
    "columns.indicators",
    "sparse.pairing",
)

NEUTRAL_STAGES = [
    Stage("float32", compute_in_float32, options=("float64_as_float32",)),
    Stage("errors", keep_index_errors),
    Stage("batches", prune_bodies, (BATCHES,), only_with=bodies_of),
    Stage("loops", prune_bodies, (SIMPLIFY, LOOPS), only_with=bodies_of),
    Stage("cells", fuse_cells),
    Stage("fuse", rules=(SIMPLIFY, FUSE)),
    Stage("scales", fold_into_weights),
    Stage("broadcasts", rules=(SIMPLIFY, BROADCASTS), only_with=repeats_a_tensor),
    Stage("bags", rules=(SIMPLIFY, BAGS)),
]

LAST_NEUTRAL_STAGE = NEUTRAL_STAGES[-1].name
"""The stage whose result is the neutral graph, from which every back end starts."""
