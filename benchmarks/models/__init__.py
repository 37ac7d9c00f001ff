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
    "small_a": ModelSet(
        _SMALL,
        {
            "libraries.keras_small": "krs_bag_retrieval featurespace_grn text_tfidf_multilabel",
            "libraries.tfrs": "tfrs_context_towers tfrs_listwise",
            "libraries.tf215.ctr": "deepctr_fibinet deepctr_mmoe deepmatch_comirec",
            "libraries.tf215.estimators": "estimator_dnn_multiclass",
            "libraries.tf215.transform": "tft_sentiment",
        },
    ),
    "small_b": ModelSet(
        _SMALL,
        {
            "libraries.keras_small": (
                "krs_multitask_cross featurespace_tabtransformer text_pair_trigrams"
            ),
            "libraries.tfrs": "tfrs_unified_embedding tfrs_basket_exclusions",
            "libraries.tf215.ctr": "deepctr_pnn deepctr_afm deepmatch_ncf",
            "libraries.tf215.estimators": "estimator_raw_regressor",
            "libraries.tf215.transform": "tft_taxi",
        },
    ),
    "large_a": ModelSet(
        _LARGE,
        {
            "libraries.keras_large": "music_session_ranker",
            "libraries.tf215.ctr": "shop_ple",
            "libraries.tf215.estimators": "feed_multihead_records",
            "libraries.tf215.transform": "hotel_transform_records",
        },
    ),
    "large_b": ModelSet(
        _LARGE,
        {
            "libraries.keras_large": "jobs_masknet_records market_multihot_experts",
            "libraries.tfrs": "news_dcn_records",
            "libraries.tf215.ctr": "apps_esmm",
        },
    ),
    "large_c": ModelSet(
        _LARGE,
        {
            "libraries.keras_large": "bank_featurespace_cross",
            "libraries.tfrs": "grocery_towers_records",
            "libraries.tf215.ctr": "video_deepfm",
            "libraries.tf215.estimators": "travel_wide_deep_records",
        },
    ),
}
