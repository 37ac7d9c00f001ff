"""Exponential, trigonometric, hyperbolic and special functions."""

from __future__ import annotations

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
        "Digamma": ops.digamma,
        "Erf": ops.Erf,
        "Erfc": ops.Erfc,
        "Erfinv": ops.erfinv,
        "Exp": ops.Exp,
        "Expm1": ops.expm1,
        "Lgamma": ops.lgamma,
        "Log": ops.Log,
        "Log1p": ops.log1p,
        "Ndtri": ops.ndtri,
        "Sin": ops.Sin,
        "Sinh": ops.Sinh,
        "Tan": ops.Tan,
        "Tanh": ops.Tanh,
    }
)

OF_TWO_NUMBERS = binary_table(
    {
        "Atan2": ops.atan2,
        "Xlog1py": lambda x, y: ops.where(ops.equal(x, 0), 0, x * ops.log1p(y)),
        "Xlogy": lambda x, y: ops.where(ops.equal(x, 0), 0, x * ops.Log(y)),
    }
)
