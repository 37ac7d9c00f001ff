"""The op library. Classes take values; the lower-case functions also take plain numbers.

Each module's public names are exported here. This is all that extractors, rules and plugins see.
"""

from .control.bodies import *
from .control.branches import *
from .control.lists import *
from .control.loops import *
from .core.arithmetic import *
from .core.bits import *
from .core.checks import *
from .core.constants import *
from .core.coordinates import *
from .core.elementwise import *
from .core.functions import *
from .core.indexing import *
from .core.inputs import *
from .core.logic import *
from .core.movement import *
from .core.randomness import *
from .core.reductions import *
from .core.scatter import *
from .core.search import *
from .core.shapes import *
from .core.short_floats import *
from .core.sorting import *
from .core.special import *
from .core.special_float64 import *
from .core.spectral import *
from .math.beam_search import *
from .math.decisions import *
from .math.philox import *
from .math.sampling import *
from .math.solvers import *
from .nn.activations import *
from .nn.blocks import *
from .nn.convolution import *
from .nn.image import *
from .nn.pooling import *
from .nn.recurrent import *
from .openvino.bags.bag_sum import *
from .openvino.bags.merged_table import MergedTable as MergedTable
from .openvino.bags.padded import is_padded as is_padded
from .openvino.bags.pooling import *
from .openvino.bits import *
from .openvino.capacities import *
from .openvino.elimination import *
from .openvino.extremes import *
from .openvino.hashing import *
from .openvino.lookup import *
from .openvino.precision import *
from .openvino.raising import *
from .openvino.ranking import *
from .openvino.sparse.coordinates import *
from .openvino.sparse.crosses import *
from .openvino.sparse.entries import *
from .openvino.sparse.histograms import *
from .openvino.sparse.masks import *
from .openvino.sparse.partition import *
from .openvino.sparse.ragged import *
from .openvino.sparse.segments import *
from .openvino.sparse.sorting import *
from .openvino.sparse.unique import *
from .openvino.storage import *
from .openvino.strings.block_hashes import *
from .openvino.strings.csv import *
from .openvino.strings.hashes import *
from .openvino.strings.joins import *
from .openvino.strings.lookups import *
from .openvino.strings.numbers import *
from .openvino.strings.parsing import *
from .openvino.strings.parts import *
from .openvino.strings.patterns import *
from .openvino.strings.spans import *
from .openvino.strings.splits import *
from .openvino.strings.unicode import *
from .openvino.words import *
from .openvino.words_native import *
from .plan.fused import *
from .plan.instructions import INSTRUCTION_NAMES as INSTRUCTION_NAMES
from .plan.instructions import INSTRUCTIONS as INSTRUCTIONS
from .records.examples import *
from .records.protos import *
from .sparse.cells import *
from .sparse.cross import *
from .sparse.embedding import *
from .sparse.entries import *
from .sparse.hashing import *
from .sparse.histograms import *
from .sparse.lookup import *
from .sparse.masks import *
from .sparse.partition import *
from .sparse.ragged import *
from .sparse.segments import *
from .sparse.siblings import *
from .sparse.sparse_tensors import *
from .sparse.unique import *
from .strings.characters import *
from .strings.hashes import *
from .strings.joins import *
from .strings.letter_case import case_mapping as case_mapping
from .strings.letter_case import sigma_contexts as sigma_contexts
from .strings.numbers import *
from .strings.parts import *
from .strings.patterns import *
from .strings.splits import *
from .text.characters import *
from .text.normalizers import *
from .text.tokenizers import *
