"""The built-in extractors, one family of TensorFlow ops to a module."""

MODULES = [
    f"{__name__}.{family}"
    for family in (
        "arithmetic",
        "control",
        "einsum",
        "histograms",
        "indexing",
        "inputs",
        "linear",
        "matrices",
        "one_hot",
        "plumbing",
        "ragged",
        "ranking",
        "rearranging",
        "reductions",
        "scatter",
        "sets",
        "segments",
        "shapes",
        "strings",
        "sparse",
        "sparse_math",
        "sparse_union",
        "tables",
        "variables",
    )
]
