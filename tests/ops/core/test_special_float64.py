import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ops
from mo_ext.ir import Scope

ENDS = [0, 1, -1, -3, np.inf, np.nan]
NUMBERS = np.array([1e-12, 1e-5, 0.3, 0.51, 1 - 1e-12, -0.7, -2.5, 7.25, 1e9, *ENDS])


@pytest.mark.parametrize("name", ops.SpecialFunction.functions)
def test_special_functions_have_the_digits_of_float64(name):
    with Scope():
        got = ops.special_function(name, ops.const(NUMBERS)).const

    want = getattr(tf.math, name)(NUMBERS).numpy()
    np.testing.assert_allclose(got, want, 1e-12, 1e-15)
