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
        "plumbing",
        "rearranging",
        "reductions",
        "shapes",
    )
]
