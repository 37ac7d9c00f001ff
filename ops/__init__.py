"""The op library. Classes take values; the lower-case functions also take plain numbers.

Each module's public names are exported here. This is all that extractors, rules and plugins see.
"""

from .activations import *
from .arithmetic import *
from .bag_columns import MergedTable as MergedTable
from .bag_padded import is_padded as is_padded
from .bag_pooling import *
from .blocks import *
from .bodies import *
from .capacities import *
from .checks import *
from .constants import *
from .control import *
from .convolution import *
from .coordinates import *
from .cross import *
from .elementwise import *
from .embedding import *
from .functions import *
from .hashing import *
from .image import *
from .indexing import *
from .lists import *
from .logic import *
from .lookup import *
from .loops import *
from .masks import *
from .movement import *
from .partition import *
from .pooling import *
from .ragged import *
from .raising import *
from .randomness import *
from .ranking import *
from .recurrent import *
from .reductions import *
from .scatter import *
from .search import *
from .segments import *
from .shapes import *
from .sorting import *
from .sparse import *
from .special import *
from .spectral import *
from .storage import *
from .string_block_hashes import *
from .string_csv import *
from .string_hashes import *
from .string_joins import *
from .string_lookups import *
from .string_numbers import *
from .string_parsing import *
from .string_parts import *
from .string_patterns import *
from .string_splits import *
from .string_unicode import *
from .strings import *
from .unique import *
from .words import *
from .words_native import *
