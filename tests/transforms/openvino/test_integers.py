"""Integer ops give TensorFlow's bits for every type, at the edges of the range and between them."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import InferenceError
from mo_ext.testing import assert_converts, convert_function

TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
SIGNED = ["int32", "int64"]


def edges(dtype):
    info = np.iinfo(dtype)
    powers = [2**bits for bits in (0, 1, 7, 16, 24, 31, 32, 53, 63, 64)]
    near = {sign * power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)}
    return np.array(sorted(n for n in {*near, info.max} if info.min <= n <= info.max), dtype)


def scattered(dtype, count, seed=0):
    """Numbers of every magnitude."""
    random = np.random.default_rng(seed)
    info = np.iinfo(dtype)
    bits = random.integers(info.min, info.max, count, dtype, endpoint=True)
    return bits >> random.integers(0, info.bits, count).astype(dtype)


def numbers(dtype):
    return np.concatenate([edges(dtype), scattered(dtype, 500)])


def pairs(dtype):
    left, right = np.array(list(itertools.product(edges(dtype), repeat=2)), dtype).T
    more = [scattered(dtype, 1000, seed) for seed in (1, 2)]
    return {"a": np.concatenate([left, more[0]]), "b": np.concatenate([right, more[1]])}


def vector(dtype):
    return tf.TensorSpec([None], dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_wraps_and_comparisons_are_exact(dtype):
    def compute(a, b):
        bitwise = tf.bitwise
        logic = [bitwise.bitwise_and(a, b), bitwise.bitwise_xor(a, b), bitwise.invert(a)]
        shifts = [bitwise.left_shift(a, b), bitwise.right_shift(a, b)]
        order = [a < b, a >= b, tf.equal(a, b), tf.not_equal(a, b), tf.maximum(a, b)]
        signed = [-a, tf.abs(a)] if a.dtype.min else []
        return a + b, a - b, tf.minimum(a * b + a, b), logic, shifts, order, signed

    assert_converts(compute, **pairs(dtype))


@pytest.mark.parametrize("dtype", TYPES)
def test_division_by_any_divisor(dtype):
    a, b = pairs(dtype).values()
    defined = (b != 0) & ~((a == np.iinfo(dtype).min) & (b.astype(np.int64) == -1))

    assert_converts(lambda a, b: (a // b, a % b), a=a[defined], b=b[defined])


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_division_by_constants(dtype):
    divisors = [3, 1000, 1024, 2**21 - 1, 2**24 + 1, 2**31 - 1, 2**32, 10**18 + 9, -7]
    divisors = [n for n in divisors if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max]

    def divide(x):
        by_column = x[:, None] % np.array([1, 5, 2**20, 2**31 - 1], dtype)
        return by_column, [(x // n, x % n) for n in np.array(divisors, dtype)]

    convert_function(divide, x=vector(dtype)).assert_matches_tensorflow(x=numbers(dtype))


@pytest.mark.parametrize("dtype", SIGNED)
def test_divisors_that_trap_leave_the_process_alive(dtype):
    model = convert_function(
        lambda a, b: (a // b, a % b), a=tf.TensorSpec([None, 2], dtype), b=vector(dtype)
    )
    least = np.iinfo(dtype).min

    quotients, remainders = model.run(a=[[least, 7]], b=[-1, -1])
    assert (quotients.tolist(), remainders.tolist()) == ([[least, -7]], [[0, 0]])
    model.assert_raises_like_tensorflow("floordiv", a=[[1, 2]], b=[0, 1])
    model.assert_matches_tensorflow(a=[[least, 9], [-5, -9]], b=[7, -2])
    model.assert_matches_tensorflow(a=np.zeros((0, 2)), b=[7, -2])


@pytest.mark.parametrize("dtype", TYPES)
def test_casts_wrap(dtype):
    def casts(x):
        results = [tf.cast(x, to) for to in (*TYPES, "bool", "float32")]
        return results, [tf.cast(result, tf.int64) // 2 for result in results[:6]]

    convert_function(casts, x=vector(dtype)).assert_matches_tensorflow(x=numbers(dtype))


def test_computed_wide_numbers_become_floats_with_relative_precision():
    x = numbers("int64")[1:]

    (got,) = convert_function(lambda x: tf.cast(-x, tf.float32), x=vector("int64")).run(x=x)

    np.testing.assert_allclose(got, -x.astype(np.float64), rtol=2e-7)


def test_floats_truncate():
    def casts(small, large):
        whole = tf.cast(large, tf.int64)
        as_id = tf.clip_by_value(tf.cast(small, tf.int64), -1, 50)
        return whole, whole > 0, whole % 1000, as_id, tf.cast(small * 1.5, tf.int32) + 2**24

    small = np.array([-99.9, -1.5, -0.9, 0, 0.9, 1.5, 2.5, 49.99, 1e6], np.float32)
    large = np.concatenate([small, (numbers("int64") // 2).astype(np.float32), [np.nan]])
    assert_converts(casts, small=small, large=large.astype(np.float32))


@pytest.mark.parametrize("dtype", SIGNED)
def test_limits_and_comparisons_with_constants(dtype):
    def limit(x):
        ends = [(-1, 100), (-(2**24) - 1, 2**24 + 3), (0, 2**31 - 1), (-(2**31), 2**31 - 65)]
        ends += [(-(2**40) - 1, 2**53 + 1)] * (dtype == "int64")
        ends = np.array(ends, dtype)
        clipped = [tf.maximum(tf.minimum(x, high), low) for low, high in ends]
        return clipped, [(x < end, tf.equal(x, end), x + 1 > end) for end in ends.flat]

    assert_converts(limit, x=numbers(dtype))


def test_wide_input_compared_with_any_int32():
    a, b = pairs("int64").values()

    def compare(a, b):
        return a < tf.cast(b, tf.int64), tf.equal(tf.cast(b, tf.int64), a)

    assert_converts(compare, a=a, b=b.astype(np.int32))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_moves_keep_every_bit(dtype):
    table = scattered(dtype, 300)
    filler = np.iinfo(dtype).max - 2

    def move(x, at):
        padded = tf.pad(x, [[1, 0], [0, 2]], constant_values=filler)
        joined = tf.concat([tf.transpose(x), tf.transpose(x[::-1])], 1)
        return x, padded, joined, tf.gather(table, at), tf.where(x > 0, x, filler), table

    assert_converts(move, x=numbers(dtype)[:60].reshape(20, 3), at=[299, 0, 7])


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_extremes(dtype):
    def extremes(x):
        return tf.reduce_max(x, 1), tf.reduce_min(x, 1, keepdims=True), tf.reduce_max(x % 7, 1)

    model = convert_function(extremes, x=tf.TensorSpec([None, None], dtype))

    model.assert_matches_tensorflow(x=np.stack(list(pairs(dtype).values()), 1))
    model.assert_matches_tensorflow(x=np.zeros((2, 0)))


def test_int32_sums_and_products_wrap():
    def add_up(x):
        sums = tf.reduce_sum(x), tf.reduce_sum(x, 0, keepdims=True), tf.cumsum(x, 1)
        return sums, tf.reduce_prod(x, 1), tf.matmul(x, x, transpose_b=True)

    model = convert_function(add_up, x=tf.TensorSpec([None, None], tf.int32))

    model.assert_matches_tensorflow(x=scattered("int32", 200).reshape(20, 10))
    model.assert_matches_tensorflow(x=np.zeros((2, 0)))


@pytest.mark.parametrize("dtype", SIGNED)
def test_scatter_reductions(dtype):
    def scatter(data, at, updates):
        kinds = (tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min)
        by_segment = tf.math.unsorted_segment_max(updates, at[:, 0], 4)
        return [kind(data, at, updates) for kind in kinds], by_segment

    data, updates = [2**30 + 1, -(2**29) - 1, 5], [2**24 + 1, 2**24 + 3, -(2**29) - 3]
    assert_converts(
        scatter, data=np.array(data, dtype), at=[[0], [0], [1]], updates=np.array(updates, dtype)
    )


def test_short_int64_sums_and_products_keep_every_bit():
    model = convert_function(
        lambda x: (tf.reduce_sum(x, 1), tf.reduce_prod(x, 1)), x=tf.TensorSpec([None, 3], tf.int64)
    )

    model.assert_matches_tensorflow(x=scattered("int64", 300).reshape(100, 3))


@pytest.mark.parametrize("too_wide", [[2**31], [2**32 + 7], [-(2**31) - 1], [2**31 - 1, 1]])
def test_what_does_not_fit_raises_on_openvino_alone(too_wide):
    model = convert_function(lambda x: tf.cumsum(x, name="running"), x=vector("int64"))

    model.assert_only_load_matches("running: an integer does not fit in 32 bits", x=too_wide)
    model.assert_matches_tensorflow(x=[2**31 - 1, -(2**31), 2**24 + 1])


def test_a_check_keeps_all_bits_of_the_only_output():
    def passed_on(x, n):
        with tf.control_dependencies([tf.debugging.assert_positive(n)]):
            return tf.identity(x)

    model = convert_function(passed_on, x=vector("int64"), n=tf.TensorSpec([], tf.int32))

    model.assert_matches_tensorflow(x=edges("int64"), n=1)
    model.assert_raises_like_tensorflow("Assert", x=[1], n=0)


def test_wide_integers_pass_through_branches_and_loops():
    def step(count, x, rows):
        x = tf.cond(x[0] > 0, lambda: tf.concat([x[1:], x[:1] * 31], 0), lambda: x[::-1] % 1000)
        return count + 1, x + 2**40, rows.write(tf.cast(count, tf.int32), x)

    def repeat(x, n):
        start = tf.constant(0, tf.int64), x, tf.TensorArray(tf.int64, 3)
        count, x, rows = tf.while_loop(lambda count, *_: count < n, step, start)
        return count, x, rows.stack()

    assert_converts(repeat, x=np.array([2**60 + 1, -(2**45) - 3, 7]), n=np.int64(3))


def test_plain_ids_are_read_once_and_never_split():
    table = np.arange(12, dtype=np.float32).reshape(6, 2)
    model = convert_function(
        lambda a, b: tf.gather(table, tf.concat([a, b], 0)), a=vector("int64"), b=vector("int64")
    )

    model.assert_matches_tensorflow(a=[5, 0], b=[3])
    model.assert_raises_like_tensorflow("Gather", a=[2**32 + 1], b=[3])
    assert model.layer_counts["EdgeConvert"] == 2
    assert not model.layer_counts["Unnarrowed"]


STEPS = [
    *(tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum),
    lambda a, b: -a,
    lambda a, b: tf.abs(a),
    lambda a, b: a % 1000,
    lambda a, b: a // 7,
    lambda a, b: a // 65536,
    lambda a, b: a % (b % 5000 + 2),
    lambda a, b: a + (2**24 + 1),
    lambda a, b: tf.maximum(a, -(2**25) - 1),
    lambda a, b: tf.minimum(a, 2**26 + 3),
    lambda a, b: tf.clip_by_value(a, -5, 300),
    lambda a, b: tf.where(a < b, a, b + 1),
    lambda a, b: tf.where(a > 0, tf.constant(3, a.dtype), 4),
    lambda a, b: tf.cast(tf.equal(a, b) | (a < 5), a.dtype),
    lambda a, b: tf.cast(tf.cast(a, tf.int32), a.dtype),
    lambda a, b: tf.cast(tf.cast(a % 100, tf.float32) * 0.75, a.dtype),
]


@pytest.mark.parametrize("dtype", SIGNED)
@pytest.mark.parametrize("seed", range(3))
def test_random_chains_survive_the_runtimes_fusion(dtype, seed):
    def chains(a, b):
        random = np.random.default_rng(seed)
        ends = []
        for _ in range(12):
            x = a
            for step in random.choice(STEPS, 4):
                x = step(x, b)
            ends.append(x)
        return ends

    assert_converts(chains, **pairs(dtype))


def test_wide_divisor_that_other_arithmetic_uses_too():
    assert_converts(lambda x: (x // 3, tf.shape(x, tf.int64)[0] + 3), x=np.array([2**40, 5, -7]))


@pytest.mark.parametrize(
    "holds",
    [
        lambda x: tf.reduce_max(x) < 5,
        lambda x: tf.reduce_max(x) <= 4,
        lambda x: tf.reduce_max(x) > 4,
        lambda x: tf.reduce_min(x) > 1,
        lambda x: (tf.reduce_min(x) > 1) | (tf.reduce_max(x) < 5),
        lambda x: ~((tf.reduce_min(x) < 2) | (tf.reduce_max(x) >= 7)),
    ],
)
def test_assertions_on_extremes(holds):
    def asserted(x):
        with tf.control_dependencies([tf.Assert(holds(x), [x])]):
            return x + 1

    model = convert_function(asserted, x=tf.TensorSpec([None], tf.int64))

    for x in ([], [2, 4], [1, 4], [2, 5], [1, 7], [2**40, 3]):
        is_fine = holds(tf.constant(x, tf.int64))
        (model.assert_matches_tensorflow if is_fine else model.assert_raises_like_tensorflow)(x=x)


def test_an_assertion_that_never_holds_stops_the_layers_from_compiling():
    def asserted(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_max(x) < tf.int64.min, [x])]):
            return x + 1

    model = convert_function(asserted, x=vector("int64"))

    for run in model.run, model.run_layers:
        with pytest.raises(InferenceError, match="assertion failed"):
            run(x=[1])
