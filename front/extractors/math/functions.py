"""Exponential, trigonometric, hyperbolic and special functions."""

from functools import partial

from mo_ext import ops

from .arithmetic import binary_table, unary_table

OF_ONE_NUMBER = unary_table(
    {
        "Acos": ops.Acos,
        "Acosh": ops.Acosh,
        "Asin": ops.Asin,
        "Asinh": ops.Asinh,
        "Atan": ops.Atan,
        "Atanh": ops.Atanh,
        "Cos": ops.Cos,
        "Cosh": ops.Cosh,
        "Digamma": partial(ops.special_function, "digamma"),
        "Erf": ops.Erf,
        "Erfc": ops.Erfc,
        "Erfinv": partial(ops.special_function, "erfinv"),
        "Exp": ops.Exp,
        "Expm1": ops.expm1,
        "Lgamma": partial(ops.special_function, "lgamma"),
        "Log": ops.Log,
        "Log1p": partial(ops.special_function, "log1p"),
        "Ndtri": partial(ops.special_function, "ndtri"),
        "Sin": ops.Sin,
        "Sinh": ops.Sinh,
        "Tan": ops.Tan,
        "Tanh": ops.Tanh,
    }
)

OF_TWO_NUMBERS = binary_table(
    {
        "Atan2": ops.atan2,
        "Xlog1py": lambda x, y: ops.where(ops.equal(x, 0), 0, x * ops.special_function("log1p", y)),
        "Xlogy": lambda x, y: ops.where(ops.equal(x, 0), 0, x * ops.Log(y)),
    }
)
