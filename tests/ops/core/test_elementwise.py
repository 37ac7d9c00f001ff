import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
RNG = np.random.default_rng(0)
EDGES = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2, -3.7, 6, 49])
FLOATS = np.concatenate([EDGES, np.float32([1e-6, -1e-5, 0.2, -0.24, 0.999999, 8.5, -20.3])])
INTEGERS = np.int32([0, 1, -1, 2, -2, 7, -7, 100, -1000, 2**24 + 1, -(2**30) - 3])


def assert_each_element_matches(names, *feeds, atol=1e-6):
    """Unlike `assert_converts`, this lets no large result hide the error of a small one."""

    def apply(**inputs):
        graph, values = tf.compat.v1.get_default_graph(), list(inputs.values())
        types = {"T": tf.compat.v1.AttrValue(type=values[0].dtype.as_datatype_enum)}
        return [graph.create_op(name, values, attrs=types).outputs[0] for name in names]

    fed = {f"x{k}": feed for k, feed in enumerate(feeds)}
    for is_static in (True, False):
        specs = {
            name: tf.TensorSpec(x.shape if is_static else [None] * x.ndim, x.dtype)
            for name, x in fed.items()
        }
        model = convert_function(apply, **specs)
        for name, got, want in zip(names, model.run(**fed), model.run_tensorflow(**fed)):
            rtol = 2e-5 if want.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, want, rtol, atol, err_msg=name, strict=True)


def test_functions_of_one_float():
    names = """Abs Ceil Floor Inv IsFinite IsInf IsNan Neg Reciprocal Rint Round Rsqrt Sign Sqrt
        Square Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Sin Sinh Tan Tanh Elu Selu
        Sigmoid Softplus Softsign LeakyRelu Digamma Lgamma"""
    assert_each_element_matches(names.split(), FLOATS, atol=2e-6)


def test_functions_that_are_precise_near_zero():
    names = ["Erfc", "Erfinv", "Expm1", "Log1p", "Ndtri"]
    assert_each_element_matches(names, FLOATS, atol=0)


def test_rectifiers():
    assert_each_element_matches(["Relu", "Relu6"], FLOATS)
    assert_converts(lambda x: tf.nn.leaky_relu(x, 2.0), x=FLOATS)


def test_functions_of_two_floats():
    names = """Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py Maximum Minimum
        SquaredDifference Greater GreaterEqual Less LessEqual Equal NotEqual Atan2 Pow FloorDiv
        FloorMod Mod TruncateMod TruncateDiv"""
    grid = [x.ravel() for x in np.meshgrid(EDGES, EDGES)]
    assert_each_element_matches(names.split(), *grid)
    assert_each_element_matches(["ApproximateEqual"], *grid)


def test_constant_limits_keep_nan():
    def limit(x):
        clipped = raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=2.0)
        return clipped, tf.maximum(x * 2, 1), tf.minimum(3.0, x), x >= 1, x > 1

    assert_converts(limit, x=FLOATS)


def test_float_quotients_and_remainders_are_exact():
    def divide(x):
        return [
            f(x, y) for y in (86400.0, 0.7, -41.0) for f in (tf.math.floormod, tf.math.floordiv)
        ]

    x = np.float32([*RNG.uniform(-2e9, 2e9, 50), *np.arange(-20, 20) * 41])
    model = convert_function(divide, x=tf.TensorSpec([None]))

    np.testing.assert_array_equal(model.run(x=x), model.run_tensorflow(x=x))
    np.testing.assert_array_equal(model.run_layers(x=x), model.run_tensorflow(x=x))
    model.assert_only_load_matches("beyond 2", x=[3e30])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_arithmetic(dtype):
    x, y = (v.ravel().astype(dtype) for v in np.meshgrid(INTEGERS, INTEGERS[1:]))
    names = """Div TruncateDiv FloorDiv Mod TruncateMod FloorMod BitwiseAnd BitwiseOr BitwiseXor
        LeftShift RightShift"""
    assert_each_element_matches(names.split(), x, y)
    assert_each_element_matches(
        ["Abs", "Sign", "Round", "Invert", "PopulationCount", "Relu", "Relu6"], x
    )


def test_integer_powers():
    assert_converts(lambda x, y: (x**y, x**3), x=[3, -2, 0, -1, -1, 7], y=[19, 5, 0, 101, 64, 1])


def test_bad_integer_arithmetic_raises():
    spec = tf.TensorSpec([None], tf.int32)
    model = convert_function(lambda x, y: (raw.Div(x=x, y=y), x**y), x=spec, y=spec)

    model.assert_raises_like_tensorflow("Div", x=[1], y=[0])
    model.assert_raises_like_tensorflow("pow", x=[1], y=[-1])
    model.assert_matches_tensorflow(x=[], y=[])


def test_logic_sums_and_choices():
    def mixed(x, y):
        a, b = x > 0, y > 0
        total = raw.AccumulateNV2(inputs=[x, y, x], shape=x.shape)
        rows = raw.Select(condition=a[:, 0], x=x, y=y)
        return a & b, a | b, x == y, x != y, total, tf.add_n([x, y]), rows, tf.linalg.cross(x, y)

    assert_converts(mixed, x=FLOATS[3:15].reshape(4, 3), y=FLOATS[6:18].reshape(4, 3))


def test_select_does_not_broadcast():
    spec = tf.TensorSpec([None])
    model = convert_function(lambda x, y: raw.Select(condition=x > 0, x=x, y=y), x=spec, y=spec)

    model.assert_raises_like_tensorflow("Select", x=[1, -2], y=[3])


@pytest.mark.parametrize(
    ("source", "target"),
    [("float32", "int32"), ("int32", "float32"), ("int32", "uint8"), ("int64", "int32")],
)
def test_bitcast_there_and_back(source, target):
    def there_and_back(x):
        cast = tf.bitcast(x, target)
        return cast, tf.bitcast(cast, source)

    bits = FLOATS.view("int32")
    x = bits.view(source) if source != "int64" else bits.astype(source) * 12345
    assert_converts(there_and_back, x=x)


def test_cross_entropy():
    def losses(x, ids):
        dense = raw.SoftmaxCrossEntropyWithLogits(features=x, labels=tf.nn.softmax(-x))
        sparse = raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=ids)
        return *dense, *sparse, tf.nn.log_softmax(x), tf.nn.l2_loss(x)

    x = RNG.standard_normal((3, 5), "float32") * 20
    assert_converts(losses, x=x, ids=[4, 0, 2])
    model = convert_function(losses, x=tf.TensorSpec([None, 5]), ids=tf.TensorSpec([None], "int32"))
    model.assert_raises_like_tensorflow("Sparse", x=x, ids=[0, 5, 1])
    model.assert_matches_tensorflow(x=[], ids=[])


def test_nodes_that_pass_their_input_on():
    def passed(x):
        with tf.control_dependencies([tf.print("shown", x)]):
            x = raw.DeepCopy(x=raw.GuaranteeConst(input=raw.PreventGradient(input=x)))
        x = raw.Print(input=tf.stop_gradient(raw.Snapshot(input=x)), data=[x], first_n=0)
        x = raw.CheckNumericsV2(tensor=tf.debugging.check_numerics(x, "one"), message="two")
        return tf.ensure_shape(x, [2])

    assert_converts(passed, x=[1.0, 2.0])
    model = convert_function(passed, x=tf.TensorSpec([None]))
    model.assert_raises_like_tensorflow("CheckNumerics", x=[1, np.inf])
    model.assert_raises_like_tensorflow("EnsureShape", x=[1])


def test_fake_quantization():
    def quantize(x, low, high):
        ranges = {"input_min": low[0], "input_max": high[0]}
        return (
            raw.FakeQuantWithMinMaxArgs(inputs=x, min=-1.1, max=2, num_bits=5, narrow_range=True),
            raw.FakeQuantWithMinMaxVars(inputs=x, min=low[0], max=high[0]),
            raw.FakeQuantWithMinMaxVars(inputs=x, min=0.0, max=0.0),
            raw.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=low, max=high, num_bits=4),
            raw.QuantizeAndDequantizeV2(input=x, **ranges, signed_input=False),
            raw.QuantizeAndDequantizeV2(input=x, **ranges, range_given=True, round_mode="HALF_UP"),
            raw.QuantizeAndDequantizeV2(input=x, input_min=low, input_max=high, axis=1),
            raw.QuantizeAndDequantizeV3(input=x, **ranges, num_bits=tf.size(low)),
            raw.QuantizeAndDequantizeV4(input=x, **ranges, num_bits=3, narrow_range=True),
        )

    x = RNG.standard_normal((20, 3), "float32")
    assert_converts(quantize, x=x, low=[-1.0, 0.2, -3.0], high=[0.7, 1.0, -0.5])


def test_steps_fall_where_they_do_in_tensorflow():
    def stepped(x):
        buckets = raw.Bucketize(input=x / 41, boundaries=list(range(50)))
        return tf.cast(x / 41, tf.int32), buckets, x // 41, x / tf.abs(x) >= 1

    assert_converts(stepped, x=np.arange(1, 50, dtype="float32") * 41)


def test_constants_fold_to_what_tensorflow_computes():
    def folded(x):
        known = tf.constant(FLOATS[5:13].reshape(2, 4))
        spectrum = tf.signal.rfft(known)
        functions = tf.nn.gelu, tf.nn.selu, tf.nn.softplus, tf.nn.leaky_relu, tf.nn.log_softmax
        results = [f(known) for f in (*functions, tf.math.erf, tf.math.expm1, tf.round)]
        return x, results, known % 0.7, tf.signal.irfft(spectrum), tf.abs(tf.signal.fft(spectrum))

    model = convert_function(folded, x=tf.TensorSpec([1]))

    model.assert_matches_tensorflow(x=[1])
    assert not model.layer_counts


@pytest.mark.parametrize("options", [{}, {"input": "x[..4]", "static_shape": True}])
def test_a_whole_reduction_compares_shapes_that_do_not_broadcast(options):
    def compared(x):
        wanted = tf.constant([1, 2, 3])
        return tf.reduce_all(x == wanted), tf.reduce_sum(tf.cast(x != wanted, "float32"))

    model = convert_function(compared, options, x=tf.TensorSpec([None], "int32"))

    for x in [1, 2, 3], [1, 2], [2], [], [4, 5, 3]:
        model.assert_matches_tensorflow(x=x)
