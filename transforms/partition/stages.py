"""The stages from the neutral graph to the plan that `mo_ext.load` runs."""

from ..stage import RuleSet, Stage
from ..stages import SIMPLIFY
from .batch_sizes import merge_batch_checks
from .layers import fuse_layers
from .matrices import fill_matrices, lookups_as_bags
from .parts import split_off_parts

# Identities that pay only where kernels run the graph. They see every neutral op still whole.
KERNELS = RuleSet(
    "kernels",
    "partition.small_layers",
    "partition.sums",
    "partition.hashes",
    "partition.growing_vectors",
    "partition.strings",
    "partition.counting",
    "partition.pooling",
)
INSTRUCTIONS = RuleSet(
    "instructions",
    "partition.hashes",
    "partition.sparse",
    "partition.pooling",
    "partition.sums",
    "partition.instructions",
)
PLUGINS_LOWER = RuleSet("lower")

PLAN_STAGES = [
    Stage("kernels", rules=(SIMPLIFY, KERNELS)),
    Stage("instructions", rules=(SIMPLIFY, PLUGINS_LOWER, INSTRUCTIONS)),
    Stage("parts", split_off_parts),
    Stage("layers", fuse_layers),
    Stage("lookups", lookups_as_bags, options=("compress_to_fp16", "compress_tables")),
    Stage("matrices", fill_matrices),
    Stage("batch_sizes", merge_batch_checks),
]
