"""Each kind of fault that generated graphs have shown, in its plainest form."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ConversionError, InferenceError, load
from mo_ext.testing import assert_converts, convert_function

IDS = tf.TensorSpec([None], tf.int64)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_tensors_that_are_always_empty(dtype):
    def empties(x):
        return x[:, :0], x[9:0, 1][None, None], x[:, :0] * 3, tf.cumsum(x[:0], 1)

    assert_converts(empties, x=np.arange(12, dtype=dtype).reshape(3, 4))


def test_an_empty_output_does_not_take_the_checks_with_it():
    def lookup(ids):
        rows = tf.gather(tf.ones([3, 2]), ids)
        return rows[:0], rows

    convert_function(lookup, ids=IDS).assert_raises_like_tensorflow("Gather", ids=[3])


def test_dividing_nothing_by_zero():
    model = convert_function(lambda x: [x // 0, x % 0, tf.truncatediv(x, x[:0])], x=IDS)

    model.assert_matches_tensorflow(x=[])
    model.assert_raises_like_tensorflow("division by zero", x=[1])


def test_wide_quotients_beside_sizes():
    def both(x):
        return x // 3, tf.shape(x, tf.int64)[0] * 3

    assert_converts(both, x=np.array([[2**40, -7]]))


def test_rows_of_unique_values_that_read_all_the_others():
    def compared(ids):
        values, inverse = tf.unique(ids)
        pairs = tf.cast(values[:, None] < values, tf.int32)
        return tf.gather(pairs, inverse), tf.gather(tf.gather(values, values), inverse)

    assert_converts(compared, ids=[2, 2, 0, 1, 0])


def test_sibling_columns_whose_ids_are_broadcast():
    def columns(a, b, rows):
        table = tf.reshape(tf.range(20.0), [10, 2])
        ids = [tf.minimum(a, b), tf.minimum(b + 1, a)]
        return tf.concat(
            [tf.math.unsorted_segment_sum(tf.gather(table, x), rows, 2) for x in ids], 1
        )

    assert_converts(columns, a=[1, 7, 3], b=[4], rows=[0, 1, 1])


def test_an_error_of_the_runtime_names_its_node():
    model = convert_function(lambda ids: tf.reshape(ids, [-1, 2], "pairs"), ids=IDS)

    model.assert_raises_like_tensorflow("pairs", ids=[1, 2, 3])


def test_backward_slices_that_start_before_the_front():
    def slices(ids):
        return ids[-2::-1], ids[-3:0:-2], ids[tf.size(ids) - 3 :: -1]

    model = convert_function(slices, ids=IDS)

    for length in range(6):
        model.assert_matches_tensorflow(ids=np.arange(length))


def test_gathering_by_row_in_a_batch_of_one():
    def by_row(x, ids):
        return tf.gather(x, ids, batch_dims=1), tf.gather(x[None], ids[None], batch_dims=2)

    assert_converts(by_row, x=np.arange(10, dtype="f").reshape(1, 5, 2), ids=[[0, 3, 1]])


def test_any_index_gathers_empty_slices():
    assert_converts(lambda x, ids: tf.gather(x, ids), x=np.zeros((1, 0), "f"), ids=[0, 5])


@pytest.mark.parametrize("batch", [1, 2, 7])
def test_small_layers_on_one_thread(batch, tmp_path):
    def network(ids):
        rows = tf.gather(np.eye(3, dtype="f"), ids)
        return (rows @ np.full((3, 2), 2, "f") + [1, 2]) @ np.eye(2, dtype="f") + [3, 4]

    model = convert_function(network, ids=tf.TensorSpec([batch], tf.int64))
    runner = load(model.converted.save(tmp_path / "m.xml"), config={"INFERENCE_NUM_THREADS": 1})

    assert runner(ids=[1] * batch)["output_0"].tolist() == [[6, 8]] * batch


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_magnitudes_leave_a_concatenation_as_it_is(dtype, shape):
    def magnitudes(x):
        joined = tf.concat([x, x * 3], 0)
        return tf.abs(joined) + joined, tf.cast(joined, tf.int64)

    assert_converts(magnitudes, x=np.array([-4, 5], dtype).reshape(shape))


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@pytest.mark.parametrize("function", [tf.add, tf.subtract, tf.multiply, tf.maximum, tf.less])
def test_a_single_constant_adds_its_axes(function, dtype):
    def widened(x):
        two = np.full((1, 1), 2, dtype)
        return function(x[:, 1], two), function(two[0], x[0, 0] - 1), function(x[None], two)

    assert_converts(widened, x=np.array([[1, 5], [7, -3]], dtype))


@pytest.mark.parametrize("function", [tf.reduce_sum, tf.reduce_max, tf.reduce_mean])
@pytest.mark.parametrize("rows", [1, 2])
def test_a_reshape_after_a_reduction_is_kept(function, rows):
    def reshaped(x):
        by_row, by_column = tf.reshape(function(x, 1), [-1, 1]), tf.reshape(function(x, 0), [1, -1])
        return by_row, by_column, tf.transpose(function(x + 1, 1))

    assert_converts(reshaped, x=np.arange(rows * 12, dtype="f").reshape(rows, 3, 4))


@pytest.mark.parametrize("function", [tf.reduce_min, tf.reduce_sum, tf.reduce_prod])
@pytest.mark.parametrize("dtype", ["int32", "int64", "int16"])
def test_arithmetic_after_an_integer_reduction(function, dtype):
    def shifted(x):
        x = tf.clip_by_value(x, -5, 5)
        return function(x, 1) + 10, function(x, [1, 2], True) * 3, tf.argmax(x[None], 2) + 1

    assert_converts(shifted, x=(np.arange(24).reshape(2, 3, 4) % 7 - 2).astype(dtype))


@pytest.mark.parametrize("function", [tf.reduce_sum, tf.reduce_mean, tf.reduce_max])
@pytest.mark.parametrize("last", [1, 4])
def test_a_weight_for_each_field_after_a_reduction(function, last):
    def weighted(x):
        weights = np.float32([2, 3, 5])
        return (
            function(x, 2) * weights,
            tf.nn.relu(function(x + 1, 2, True)) + weights[:, None],
            function(x + 2, 0) * weights[:, None],
            function((x + 3)[None], 3) - weights,
        )

    x = np.arange(6 * last, dtype="f").reshape(2, 3, last)
    assert_converts(weighted, x=x)
    model = convert_function(weighted, x=tf.TensorSpec([None, 3, last]))
    model.assert_matches_tensorflow(x=x)


def test_a_constant_along_another_axis_is_no_bias():
    def shifted(x):
        return x @ np.eye(3, dtype="f") + np.float32([1, 2, 3])[:, None, None]

    model = convert_function(shifted, x=tf.TensorSpec([None, 3, 3, 3]))

    model.assert_matches_tensorflow(x=np.ones((2, 3, 3, 3)))


def test_a_broadcast_that_only_adds_an_axis():
    def widened(ids):
        rows = tf.gather(np.eye(4, 2, dtype="f"), ids % 4)
        return tf.broadcast_to(rows, [1, 4, 2]) + np.full((1, 1, 1), 2, "f")

    assert_converts(widened, ids=[3, 0, 1, 1])


SIZES = {
    "remainder": lambda n: (n + 1) % 3,
    "padding": lambda n: -n % 4,
    "distance": lambda n: tf.abs(n - 6),
    "parabola": lambda n: n * (12 - n),
    "float": lambda n: tf.cast(tf.abs(tf.cast(n, tf.float32) - 6), tf.int32),
}


@pytest.mark.parametrize("size", SIZES.values(), ids=SIZES)
def test_sizes_that_rise_and_fall_with_a_bounded_one(size):
    def filled(ids):
        return tf.fill([size(tf.size(ids)), 2], 1.5), tf.range(size(tf.size(ids)))

    model = convert_function(filled, {"input": "ids[0..12]"}, ids=IDS)

    for length in (0, 1, 5, 6, 12):
        model.assert_matches_tensorflow(ids=np.arange(length))


def test_a_reduction_after_a_transpose():
    x = np.arange(6, dtype="f").reshape(3, 2, 1)
    model = convert_function(
        lambda x: tf.reduce_sum(tf.transpose(x), 2), x=tf.TensorSpec([None, 2, 1])
    )

    model.assert_matches_tensorflow(x=x)


@pytest.mark.parametrize("keeps", [False, True])
def test_a_reduction_after_a_new_axis(keeps):
    def reduced(x):
        pairs = [(new, axis) for new in range(4) for axis in range(4)]
        return [tf.reduce_sum(tf.expand_dims(x + axis, new), axis, keeps) for new, axis in pairs]

    assert_converts(reduced, x=np.arange(24, dtype="f").reshape(2, 3, 4))


def test_reductions_among_axes_of_length_one():
    x = np.arange(18, dtype="f").reshape(6, 1, 1, 1, 3, 1)
    assert_converts(lambda x: tf.reduce_max(tf.reduce_max(x, 4), 1, keepdims=True), x=x)


def test_a_constant_over_a_layer_that_sets_a_size():
    def counted(x):
        inverse = 12 / tf.nn.relu(x @ np.float32([[1, 2], [1, 1]]))
        return inverse, tf.range(tf.cast(inverse[0, 0], tf.int32)), tf.range(1.0, inverse[0, 1])

    assert_converts(counted, x=[[2.0, 3.0]])


def test_a_lone_id_without_a_weight_is_not_looked_up():
    def lookup(ids, weights):
        given = tf.sparse.from_dense(weights)
        places = tf.where(ids >= 0)
        ids = tf.SparseTensor(places, tf.gather_nd(ids, places), tf.shape(ids, tf.int64))
        return tf.nn.safe_embedding_lookup_sparse(np.eye(3, dtype="f"), ids, given, "sum")

    specs = {"ids": tf.TensorSpec([None, 1], tf.int64), "weights": tf.TensorSpec([None, 1])}
    model = convert_function(lookup, **specs)

    model.assert_matches_tensorflow(ids=[[1000]], weights=[[0]])
    model.assert_raises_like_tensorflow("embedding_lookup", ids=[[1000]], weights=[[-1]])


def test_a_choice_that_gives_its_own_condition():
    assert_converts(
        lambda a, b: (tf.where(a > 0, a > 0, b > 0), tf.where(a > 0, b > 0, a > 0)),
        a=[1.0, 1, -1, -1],
        b=[1.0, -1, 1, -1],
    )


def test_gathering_from_what_the_runtime_knows_to_be_empty():
    def gathers(x, ids):
        nowhere = tf.where(tf.where(True, False, ids > 0))[:, 0]
        return (x > 0)[-1:-2:2][:, 0], x[1:1][:, 1], tf.gather(ids > 1, nowhere)

    assert_converts(gathers, x=np.ones((3, 4), "f"), ids=[1, 2, 3])


def test_gathering_one_element_from_each_row():
    def gathers(x):
        listed = tf.gather(x[:2, :2], [[0], [1]], batch_dims=1)
        return tf.gather(x, [0, 3, 2, 1], axis=1, batch_dims=1) + 0.125, tf.squeeze(listed, 1)

    assert_converts(gathers, x=np.arange(16, dtype="f").reshape(4, 4))


def test_joining_gathers_by_row():
    def joined(x, a, b):
        picked = [tf.gather(x, ids, batch_dims=1) for ids in (a, b)]
        return tf.concat(picked, 0), tf.concat([x[:, 0], x[:, 2]], 0)

    assert_converts(joined, x=np.arange(6, dtype="f").reshape(2, 3), a=[0, 2], b=[1, 1])


def test_wide_integers_in_a_branch_that_is_decided_late():
    def branch(ids):
        counts = tf.math.unsorted_segment_sum(ids, [0, 1, 1], 2)
        return tf.cond(tf.reduce_any(counts > 2**53), lambda: counts + 1, lambda: counts * 2**33)

    assert_converts(branch, ids=np.int64([3, 1, 2]))


def test_a_quotient_of_a_count_is_rounded_down():
    assert_converts(
        lambda x: tf.reduce_sum(tf.cast(x > 0, tf.int32), 1) // 5, x=np.tri(9, dtype="f")
    )


def test_a_remainder_by_a_vector_of_one():
    assert_converts(lambda x, y: x % y, x=np.arange(-9, 9, dtype="f").reshape(6, 3), y=[0.75])


def test_a_wide_result_that_turns_out_to_be_constant():
    def least(ids, values):
        background = np.full(10, -(2**53) - 1)
        return tf.tensor_scatter_nd_min(background, ids[:, None], values % 10)

    assert_converts(least, ids=[4, 5], values=np.int64([9, 6]))


def test_counts_stay_narrow_in_a_branch_that_has_a_check():
    def branch(ids):
        _, places, counts = tf.unique_with_counts(ids, tf.int64)
        x = tf.gather(counts[::-1], places)
        return tf.cond(tf.reduce_any(x > 1), lambda: x + 1, lambda: tf.gather(x, [1, 0]))

    assert_converts(branch, ids=[3, 1, 3])
    assert_converts(branch, ids=[3, 1, 2])


def test_an_index_into_empty_rows_is_checked():
    model = convert_function(lambda x: x[-1], x=tf.TensorSpec([None, None]))

    model.assert_raises_like_tensorflow("strided_slice", x=np.zeros((0, 0)))
    model.assert_matches_tensorflow(x=np.zeros((1, 0)))


def test_an_output_that_is_always_empty_still_raises():
    model = convert_function(lambda ids: tf.range(tf.size(ids), 0), ids=IDS)

    model.assert_raises_like_tensorflow("range", ids=[1])
    model.assert_matches_tensorflow(ids=[])


def test_every_output_is_right_after_errors():
    def views(ids):
        rows = tf.reshape(tf.gather(np.eye(10, 2, dtype="f"), tf.reshape(ids, [-1])), [-1, 2, 2])
        return tf.broadcast_to(rows, [2, tf.shape(ids)[0], 2, 2]), rows[None, 0, 1], rows[None, -1]

    model = convert_function(views, ids=tf.TensorSpec([None, 2], tf.int64))

    model.assert_matches_tensorflow(ids=[[0, 1]])
    model.assert_raises_like_tensorflow("strided_slice_1", ids=[])
    model.assert_raises_like_tensorflow("GatherV2", ids=np.full((5, 2), 99))
    model.assert_matches_tensorflow(ids=[[1, 0]])


def test_a_static_reshape_of_nothing():
    def as_row(ids):
        return tf.reshape(ids[None], [-1, tf.size(ids)])

    options = {"static_shape": True, "input": "ids[..4]", "disable": "sizes_from_their_sources"}
    model = convert_function(as_row, options, ids=IDS)

    model.assert_matches_tensorflow(ids=[])
    model.assert_matches_tensorflow(ids=[1, 2])


@pytest.mark.parametrize("expands", [False, True], ids=["unchanged", "undone"])
def test_a_dropped_reshape_keeps_its_error(expands):
    def reshaped(x, rows):
        return tf.reshape(x[:, None] if expands else x, [rows, 4], "fit")

    model = convert_function(reshaped, x=tf.TensorSpec([None, 4]), rows=tf.TensorSpec([], tf.int32))

    for rows in (3, -1):
        model.assert_matches_tensorflow(x=np.eye(3, 4), rows=rows)
    model.assert_raises_like_tensorflow("fit", x=np.eye(3, 4), rows=2)


def test_magnitudes_of_large_integers():
    assert_converts(lambda x: tf.abs(x), x=[2**30 + 1, -(2**30) - 1])


def test_magnitudes_of_zeros_are_positive():
    assert_converts(lambda x: 1 / tf.abs(x), x=[-0.0, 0.0, -2.0])


@pytest.mark.parametrize("shape", [[1, -1, 3, 1, 2], [3, -1, 2, 1]])
def test_a_transposed_view_of_images_with_a_varying_second_axis(shape):
    def moved(x):
        return tf.reshape(tf.transpose(tf.reshape(x, shape)), [1, -1, 3])

    model = convert_function(moved, x=tf.TensorSpec([None, 3, 1, 2]))

    model.assert_matches_tensorflow(x=np.arange(24).reshape(4, 3, 1, 2))


def test_a_number_past_the_limit_is_named_before_its_consequences():
    model = convert_function(lambda x: 7 // tf.cumsum(x), x=IDS)

    with pytest.raises(InferenceError, match="does not fit in 32 bits"):
        model.run_layers(x=[2**40, -(2**31) + 1])
    model.assert_only_load_matches("does not fit in 32 bits", x=[2**40, -(2**31) + 1])


@pytest.mark.parametrize("scatter", [tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min])
def test_scattering_nan_keeps_the_old_extreme(scatter):
    assert_converts(
        lambda x, updates: scatter(x, [[0], [1], [2], [2]], updates),
        x=np.float32([1, np.nan, 3]),
        updates=np.float32([np.nan, 2, 5, np.nan]),
    )


@pytest.mark.parametrize("stack", [(2,), (1,), (2, 1), (1, 2)], ids=str)
@pytest.mark.parametrize(
    "declared", [[None, 7], [1, None, 7], [None, None, 7], [4, 7], [1, 4, 7]], ids=str
)
def test_rows_broadcast_against_a_constant_stack_of_matrices(declared, stack):
    weights = np.random.default_rng(0).random((*stack, 7, 3), np.float32)
    model = convert_function(lambda x: x @ weights, x=tf.TensorSpec(declared))

    for rows in {4, declared[-2] or 0}:
        shape = (*[1] * (len(declared) - 2), rows, 7)
        model.assert_matches_tensorflow(x=np.arange(rows * 7).reshape(shape))


def test_a_certain_failure_before_an_empty_output_is_refused():
    def backwards(x):
        return tf.range(tf.size(tf.boolean_mask(x, x < 2)) - 2, 2, -2)

    with pytest.raises(ConversionError, match="Every request fails at range"):
        convert_function(backwards, x=tf.TensorSpec([3], tf.int64))


@pytest.mark.parametrize("axis", [0, 1, 4, 5])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_reducing_an_axis_of_one_among_added_axes(dtype, axis):
    def reduced(x):
        return tf.reduce_sum(x[None][:, None], axis) >= np.arange(4, dtype=dtype).reshape(2, 2, 1)

    assert_converts(reduced, x=np.array([0, 5, 1, 3], dtype).reshape(2, 2, 1, 1))


@pytest.mark.parametrize("axes", [[2], [3, 4], [0, 2]], ids=str)
@pytest.mark.parametrize("keeps", [False, True])
def test_reducing_after_a_reshape_that_moves_axes_of_one(keeps, axes):
    def reduced(x):
        return tf.reduce_max(tf.reshape(x, [1, 1, 2, 3, 1]), axes, keeps) + 1

    assert_converts(reduced, x=np.arange(6, dtype="float32").reshape(2, 3, 1, 1))


def test_unique_values_of_a_tensor_whose_size_has_no_known_bound():
    def distinct(x):
        half = tf.size(x) // 2
        return tf.unique(tf.ones([tf.maximum(half, 2) - half], tf.int64))

    assert_converts(distinct, x=[1.0])


def test_returned_strings_keep_their_trailing_nuls():
    model = convert_function(
        lambda x: tf.strings.substr(x, 0, 2), x=tf.TensorSpec([None, 2], tf.string)
    )

    for x in ([[b"a\0b", b"\0\0c"], [b"\xff\0b", b"long"]], [], [[b"", b""]], [[b"\0\0c", b""]]):
        model.assert_matches_tensorflow(x=x)


def test_a_string_input_beside_itself():
    assert_converts(lambda x: tf.concat([tf.strings.length(x)] * 2, 1), x=[[b"ab"], [b""]])


def test_a_multiple_of_the_size_of_an_open_slice():
    def pairs(x):
        return tf.strings.ngrams(tf.strings.split(x), 2).to_tensor(shape=[None, 2])

    options = {"disable": ["size_at_its_source", "sizes_from_their_sources", "decided_extreme"]}
    model = convert_function(pairs, options, x=tf.TensorSpec([None], tf.string))

    model.assert_matches_tensorflow(x=[b"a b c", b""])


def test_an_error_before_the_mean_of_nothing():
    model = convert_function(lambda x: (tf.reduce_mean(x[0, :0]), x), x=tf.TensorSpec([None, 2]))

    model.assert_matches_tensorflow(x=[[1, 2]])
    model.assert_raises_like_tensorflow("strided_slice", x=[])


@pytest.mark.parametrize(
    "drop",
    [
        lambda x: x % tf.maximum(tf.shape(x)[1], 1),
        lambda x: tf.where(x > 100, x, 5),
        lambda x: tf.concat([x[:, :0], tf.ones_like(x)], 1),
    ],
    ids=["known", "decided", "empty"],
)
def test_a_bad_index_whose_value_cannot_matter(drop):
    def looked_up(ids, x):
        return drop(tf.gather(tf.range(4), ids)) + x

    ids = tf.TensorSpec([None, 1], tf.int32)
    model = convert_function(looked_up, ids=ids, x=ids)

    model.assert_matches_tensorflow(ids=[[3]], x=[[1]])
    with pytest.raises(InferenceError, match="Gather"):
        model.run(ids=[[4]], x=[[1]])


@pytest.mark.parametrize("is_static", [False, True])
def test_flattening_an_empty_batch_of_ragged_rows(is_static):
    def flattened(lengths):
        rows = tf.ragged.range(lengths % 3).to_tensor()
        return tf.reshape(rows, [tf.shape(rows)[0], -1])

    def sliced(lengths):
        rows = (lengths[:, None] + [0, 1])[:, : tf.size(lengths)]
        return tf.reshape(rows, [tf.shape(rows)[0], -1])

    options = {"static_shape": True, "input": "lengths[..3]"} if is_static else {}
    model = convert_function(sliced if is_static else flattened, options, lengths=IDS)

    for lengths in [], [0], [2, 1]:
        model.assert_matches_tensorflow(lengths=lengths)


@pytest.mark.parametrize("declared", [[None, None, 3], [None, 0, 3], [0, None, 3]], ids=str)
def test_flattening_rows_that_may_be_empty(declared):
    def flattened(x):
        flat = tf.reshape(x, [tf.shape(x)[0], -1])
        return flat, tf.shape(flat), tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1], -1])

    model = convert_function(flattened, x=tf.TensorSpec(declared))

    for sizes in ((0, 0, 3), (0, 2, 3), (2, 0, 3), (2, 2, 3)):
        if tf.TensorShape(declared).is_compatible_with(sizes):
            model.assert_matches_tensorflow(x=np.ones(sizes))


@pytest.mark.parametrize("disable", [[], ["bag_of_paired_weights"]], ids=["fused", "apart"])
def test_a_single_id_that_is_dropped_may_have_several_weights(disable):
    def lookup(ids, weights):
        places = tf.where(tf.not_equal(ids, -1)), tf.where(weights > 0)
        sparse = [
            tf.SparseTensor(at, tf.gather_nd(x, at), tf.shape(x, tf.int64))
            for at, x in zip(places, (ids, weights))
        ]
        return tf.nn.safe_embedding_lookup_sparse(tf.ones([4, 2]), *sparse, combiner="sum")

    specs = {"ids": tf.TensorSpec([None, 1], tf.int64), "weights": tf.TensorSpec([None, 1])}
    model = convert_function(lookup, {"disable": disable}, **specs)

    model.assert_only_load_matches("weights differ", ids=[[-5], [-1]], weights=[[1], [2]])
    model.assert_raises_like_tensorflow(ids=[[3], [-1]], weights=[[1], [2]])


def test_dividing_a_constant_of_one_element():
    assert_converts(lambda x: (tf.constant([7]) // x, tf.constant([[7]]) % x), x=[-2])


@pytest.mark.parametrize(("narrow", "wide"), [("int32", "int64"), ("float32", "float64")])
def test_an_input_that_is_cast_and_returned_changes_its_size(narrow, wide):
    model = convert_function(
        lambda x: tf.cast(tf.cast(x, wide), narrow),
        {"disable": ["single_cast"]},
        x=tf.TensorSpec([None, 4], narrow),
    )

    for batch in 3, 2, 5:
        model.assert_matches_tensorflow(x=np.arange(batch * 4).reshape(batch, 4) + batch)


@pytest.mark.parametrize("dtype", [tf.float32, tf.int64])
def test_a_branch_on_a_tensor_below_itself(dtype):
    def chosen(x):
        return tf.cond(tf.reduce_any(x < x), lambda: x + 1, lambda: tf.gather(x, [1, 0]))

    model = convert_function(chosen, x=tf.TensorSpec([4, 2], dtype))

    model.assert_matches_tensorflow(x=np.arange(8).reshape(4, 2))


def test_a_reshape_of_no_copies():
    model = convert_function(
        lambda x, ids: tf.reshape(tf.tile(tf.gather(x, ids), [0, 1]), [-1, 2]),
        x=tf.TensorSpec([None, 6]),
        ids=tf.TensorSpec([None], tf.int32),
    )

    model.assert_matches_tensorflow(x=np.ones((3, 6)), ids=[2, 0])


def test_a_branch_on_a_scatter_of_nothing():
    def chosen(indices, updates):
        x = tf.tensor_scatter_nd_add(tf.fill([10, 3], 1.5), indices, updates)
        return tf.cond(tf.reduce_any(x < 0), lambda: x + 1, lambda: tf.gather(x, [1, 0]))

    specs = {"indices": tf.TensorSpec([0, 1], tf.int64), "updates": tf.TensorSpec([0, 3])}
    model = convert_function(chosen, **specs)

    model.assert_matches_tensorflow(indices=[], updates=[])
    assert "If" not in model.layer_counts
