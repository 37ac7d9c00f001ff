import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, "float32")


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("abc,cde->abde", [(2, 3, 4), (4, 5, 6)]),
        ("aecd,abcd->acbe", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("...ij,...jk->...ki", [(2, 1, 3, 4), (5, 4, 2)]),
        ("bi,bi->b", [(3, 4), (3, 4)]),
        ("i,jk->ji", [(3,), (2, 4)]),
        ("i,i->", [(3,), (3,)]),
        ("iji->j", [(3, 2, 3)]),
        ("ij->jij", [(3, 2)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    feeds = {f"x{k}": normal(*shape) for k, shape in enumerate(shapes)}
    assert_converts(lambda **x: raw.Einsum(inputs=list(x.values()), equation=equation), **feeds)


def test_products_and_biases():
    def products(x, y):
        small = tf.cast(x * 9, tf.int8)
        return (
            raw.BatchMatMul(x=x, y=x, adj_x=True),
            raw.BatchMatMulV2(x=x, y=y, adj_y=True),
            raw.BatchMatMulV3(x=small, y=small, Tout=tf.int32, adj_y=True),
            raw.BiasAddV1(value=x, bias=y[0]),
            raw.BiasAdd(value=x, bias=y[:, 0], data_format="NCHW"),
        )

    assert_converts(products, x=normal(2, 3, 4), y=normal(3, 4))


def test_main_diagonals_and_bands():
    def diagonals(x, width):
        main = raw.MatrixDiagPart(input=x)
        return (
            raw.MatrixDiag(diagonal=main),
            raw.MatrixSetDiag(input=x, diagonal=-main),
            raw.Diag(diagonal=main),
            raw.DiagPart(input=raw.Diag(diagonal=main)),
            tf.linalg.band_part(x, -1, 0),
            tf.linalg.band_part(x, width, width - 2),
        )

    assert_converts(diagonals, x=normal(2, 3, 4), width=1)
    assert_converts(diagonals, x=normal(0, 3, 2), width=2)


def without_shape(x):
    return tf.compat.v1.placeholder_with_default(x, None)


@pytest.mark.parametrize("k", [1, [-2, 1], [-2, -1]])
def test_packed_diagonals(k):
    def diagonals(x):
        results = []
        for version, options in (("V2", {}), ("V3", {}), ("V3", {"align": "LEFT_RIGHT"})):
            part, make, put = (
                getattr(raw, f"Matrix{name}{version}") for name in ("DiagPart", "Diag", "SetDiag")
            )
            packed = part(input=x, k=k, padding_value=7.0, **options)
            results += [packed, put(input=x, diagonal=-packed, k=k, **options)]
            results += [
                make(diagonal=packed, k=k, num_rows=r, num_cols=c, padding_value=9.0, **options)
                for r, c in ((-1, -1), (4, 3))
            ]
        return results

    # TensorFlow's own shape inference fails on these ops where only some of a shape is known.
    x = normal(2, 4, 3)
    convert_function(diagonals, x=tf.TensorSpec(x.shape)).assert_matches_tensorflow(x=x)
    hidden = convert_function(lambda x: diagonals(without_shape(x)), x=tf.TensorSpec([None] * 3))
    hidden.assert_matches_tensorflow(x=x)


@pytest.mark.parametrize("batch", [2, None])
def test_inverses_determinants_and_systems(batch):
    def solved(x):
        return (
            tf.linalg.inv(x),
            tf.linalg.det(x),
            *tf.linalg.slogdet(x),
            tf.linalg.solve(x, x[..., :2], adjoint=True),
            tf.linalg.triangular_solve(x + 3, x[0], lower=False, adjoint=True),
        )

    model = convert_function(solved, x=tf.TensorSpec([batch, 4, 4]))

    model.assert_matches_tensorflow(1e-4, x=[normal(4, 4), np.eye(4)[[1, 2, 3, 0]]])
    model.assert_raises_like_tensorflow("not invertible", x=np.ones((2, 4, 4)))


def test_singular_matrices_have_determinant_zero():
    model = convert_function(
        lambda x: (tf.linalg.det(x), *tf.linalg.slogdet(x)), x=tf.TensorSpec([None, 2, 2])
    )

    model.assert_matches_tensorflow(x=[[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[0, 1], [1, 0]]])
    model.assert_matches_tensorflow(x=[])
