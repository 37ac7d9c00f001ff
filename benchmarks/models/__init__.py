"""The benchmark models, which have random weights. `python -m benchmarks.models` builds them.

A model is a function that saves it at a path, and returns a function that draws a request of a
given batch size. It is a SavedModel, with the module's `SIGNATURE` if that has one, unless the
module names a `FROZEN_OUTPUT`.
"""

from typing import NamedTuple


class ModelSet(NamedTuple):
    batches: tuple[int, ...]
    modules: dict[str, str]
    """The names of the models in each module, with spaces between them."""


_SMALL, _LARGE = (1, 32, 512), (1, 128, 2048)

SETS = {
    "ids": ModelSet(_LARGE, {"ids": "wide_deep dlrm many_columns big_table"}),
    "features": ModelSet(
        _LARGE,
        {"features": "criteo_strings small_tabular text_bag census_examples ads_examples ranking"},
    ),
    "dense": ModelSet(
        (1, 4), {"dense": "ResNet50 MobileNetV2 EfficientNetB0 transformer bilstm unet"}
    ),
}
