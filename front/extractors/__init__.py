"""The built-in extractors, one family of TensorFlow ops to a module."""

MODULES = [
    f"{__name__}.{family}"
    for family in (
        "arithmetic",
        "control",
        "einsum",
        "indexing",
        "linear",
        "matrices",
        "one_hot",
        "plumbing",
        "rearranging",
        "reductions",
        "scatter",
        "sets",
        "shapes",
        "sparse",
        "sparse_math",
        "sparse_union",
    )
]
