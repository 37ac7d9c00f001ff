"""Branches, loops and lists, in each form that TensorFlow saves them in."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

v1 = tf.compat.v1
VECTOR = tf.TensorSpec([None], tf.float32)
MATRIX = tf.TensorSpec([None, None], tf.float32)
COUNT = tf.TensorSpec([], tf.int32)
ROWS = np.arange(12, dtype=np.float32).reshape(4, 3) / 7


def lowered(function):
    """`function`, frozen into Switch, Merge and Enter nodes as TensorFlow 2 does by default."""

    def imported(**inputs):
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs.values()]
        traced = tf.function(lambda *x: function(**dict(zip(inputs, x))), autograph=False)
        frozen = convert_variables_to_constants_v2(traced.get_concrete_function(*specs))
        graph = frozen.graph.as_graph_def()
        assert not {"If", "While", "StatelessIf", "StatelessWhile"} & {n.op for n in graph.node}
        fed = {old.name: new for old, new in zip(frozen.inputs, inputs.values())}
        return tf.import_graph_def(graph, fed, [x.name for x in frozen.outputs])

    return imported


@pytest.fixture(params=["functional", "v1", "lowered"])
def form(request):
    if request.param == "v1":
        v1.disable_control_flow_v2()
    yield lowered if request.param == "lowered" else lambda function: function
    v1.enable_control_flow_v2()


def unsupported(x):
    result = tf.raw_ops.PyFuncStateless(input=[x], token="none", Tout=[tf.float32])[0]
    return tf.ensure_shape(result, x.shape)


def test_branches(form):
    def branches(x, n):
        def nested():
            return tf.cond(n > 2, lambda: x[:1], lambda: tf.concat([x, x], 0)), n + 1

        positive = n > 0
        first, count = tf.cond(positive, nested, lambda: (x * 2, tf.constant(7)))
        again = tf.cond(positive, lambda: first + 1, lambda: tf.constant([1.0, 2.0]))
        passed = tf.cond(positive, lambda: x, lambda: first)
        cases = [lambda: x + 1, lambda: x[1:], lambda: -x, lambda: x * x]
        return first, count, again, passed, tf.switch_case(n, cases)

    model = convert_function(form(branches), x=VECTOR, n=COUNT)
    for n in (0, 1, 2, 3, -1, 9):
        for x in ([1.0, 2.0, 3.0], [], [4.0]):
            model.assert_matches_tensorflow(x=x, n=n)


def test_loops(form):
    def loops(x, n):
        def swap(i, a, b):
            return i + 1, b, a + b

        def nested(i, total):
            inner = tf.while_loop(lambda j, t: j < i, lambda j, t: (j + 2, t + x), (0, total))[1]
            return i + 1, tf.cond(i % 2 > 0, lambda: inner * 2, lambda: total - 1)

        def grow(i, grown):
            return i + 1, tf.concat([grown, x, tf.cast(tf.range(i), tf.float32)], 0)

        def measure(i, last):
            return i + 1, tf.fill([i + 2], tf.cast(tf.size(last), tf.float32))

        def below(i, *_):
            return i < n

        free = [tf.TensorShape([]), tf.TensorShape([None])]
        return (
            tf.while_loop(below, swap, (1, x, x * 3)),
            tf.while_loop(below, lambda i, a, b: (i + 1, b, a), (0, x, x * 3)),
            tf.while_loop(below, nested, (0, x)),
            tf.while_loop(below, grow, (0, tf.ones([1])), shape_invariants=tuple(free)),
            tf.while_loop(below, measure, (0, tf.ones([1])), shape_invariants=tuple(free)),
            tf.while_loop(lambda y: tf.reduce_sum(y) > 1, lambda y: [y / 2], [x]),
            tf.while_loop(lambda y: True, lambda y: [y + x], [x], maximum_iterations=3),
            tf.cond(n > 1, lambda: tf.while_loop(below, swap, (0, x, x))[1], lambda: x),
        )

    for spec in (VECTOR, tf.TensorSpec([2], tf.float32)):
        model = convert_function(form(loops), x=spec, n=COUNT)
        for n in (4, 0, 1, -3, 5):
            model.assert_matches_tensorflow(x=[n, 2.5], n=n)


def test_assertion_is_a_plain_check(form):
    def asserted(x):
        with tf.control_dependencies([v1.assert_positive(x, message="too small")]):
            return x * 2

    model = convert_function(form(asserted), x=VECTOR)
    assert "If" not in model.converted.stages["import"].op_counts
    model.assert_raises_like_tensorflow("too small", x=[1.0, -1.0])
    model.assert_matches_tensorflow(x=[1.0, 2.0])


def test_checks_raise_only_where_their_body_runs(form):
    def checked(x, n):
        def asserted():
            with tf.control_dependencies([tf.Assert(tf.reduce_sum(x) > 0, ["negative sum"])]):
                return x + 1

        def step(i, total):
            return i + 1, total + tf.gather(x, i * 2, name="in_loop")

        return (
            tf.cond(n < 0, lambda: tf.gather(x, -n, name="in_branch"), lambda: 0.0),
            tf.cond(tf.equal(n, 1), asserted, lambda: x),
            tf.while_loop(lambda i, _: i < n, step, (0, 0.0))[1],
        )

    model = convert_function(form(checked), x=VECTOR, n=COUNT)
    for node, n in (("in_branch", -5), ("in_loop", 3), ("negative sum", 1)):
        model.assert_raises_like_tensorflow(node, x=[-1.0, -2.0, 1.0], n=n)
        model.assert_matches_tensorflow(x=[-1.0, -2.0, 1.0], n=2)
        model.assert_matches_tensorflow(x=[1.0, 2.0], n=-1)
        model.assert_matches_tensorflow(x=[], n=0)


@pytest.mark.parametrize("form", ["functional", "v1"], indirect=True)
def test_untaken_branch_and_unread_variable_may_be_unsupported(form):
    def function(x):
        flag = tf.identity(tf.size(x) >= 0)
        y = tf.cond(flag, lambda: x + 1, lambda: unsupported(x))
        step = lambda i, a, b: (i + 1, a * 2, unsupported(b))  # noqa: E731
        return tf.while_loop(lambda i, *_: i < 2, step, (0, y, x))[1]

    model = convert_function(function, x=VECTOR)
    np.testing.assert_array_equal(model.run(x=[1.0, 2.0]), [[8, 12]])
    assert "If" not in model.layer_counts


def test_result_of_two_ranks_is_refused():
    with pytest.raises(ConversionError, match="rank depends on a branch"):
        convert_function(lambda x, n: tf.cond(n > 0, lambda: x, lambda: x[None]), x=VECTOR, n=COUNT)


def test_gradient_outputs_are_dropped():
    @tf.function
    def forward(x):
        y = tf.cond(x[0] > 0, lambda: tf.tanh(x * x), lambda: tf.exp(x) * x)
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y * x)), (0, y))[1]

    def function(x):
        y = forward(x)
        tf.gradients(y, x)
        return y

    model = convert_function(function, x=VECTOR)
    model.assert_matches_tensorflow(x=[1.0, -2.0])
    assert [len(op.outputs) for op in model.converted.stages["checks"].ops if op.body_fields] == [
        1,
        1,
    ]


def test_map_and_scan(form):
    def function(x):
        return (
            tf.map_fn(lambda row: row * 2, x),
            tf.map_fn(lambda pair: tf.reduce_sum(pair[0] * pair[1]), (x, x + 1), tf.float32),
            tf.scan(lambda total, row: total + row, x),
            tf.scan(lambda total, row: total * row, x, tf.ones_like(x[0]), reverse=True),
            tf.foldl(lambda total, row: total - row, x),
            tf.map_fn(lambda row: tf.map_fn(tf.tanh, row), x),
            tf.map_fn(lambda row: tf.boolean_mask(row, row >= 0), x),
        )

    assert_converts(form(function), x=ROWS)


def test_map_carries_no_list_and_no_check(form):
    spec = tf.TensorSpec([None, 3], tf.float32)
    model = convert_function(form(lambda x: tf.map_fn(tf.tanh, x)), x=spec)
    for rows in (4, 0, 1):
        model.assert_matches_tensorflow(x=ROWS[:rows])
    (loop,) = (op for op in model.converted.stages["checks"].ops if op.body_fields)
    assert not loop.initial


def test_uneven_elements_raise():
    model = convert_function(lambda x: tf.map_fn(lambda r: r[r > 0.5], x), x=MATRIX)
    model.assert_raises_like_tensorflow("differ in shape", x=ROWS)
    model.assert_matches_tensorflow(x=ROWS + 1)


def test_empty_element_is_not_taken_for_an_unwritten_one():
    def function(x):
        def backwards(i, array):
            return i - 1, array.write(i, x[i][x[i] < 0.4])

        start = (1, tf.TensorArray(tf.float32, 2))
        return tf.while_loop(lambda i, _: i >= 0, backwards, start)[1].stack()

    model = convert_function(function, x=MATRIX)
    model.assert_raises_like_tensorflow("differ in shape", x=ROWS)
    for x in (ROWS + 1, -ROWS):
        model.assert_matches_tensorflow(x=x)


def test_tensor_arrays(form):
    def function(x, n):
        def grow(i, array):
            return i + 1, tf.cond(i > 0, lambda: array.write(i - 1, x[0] * 2), lambda: array)

        def fill(i, array):
            return i + 1, array.write(i, x[i])

        def array(size, **options):
            return tf.TensorArray(tf.float32, size, clear_after_read=False, **options)

        whole = array(4).unstack(x)
        loops = [
            tf.while_loop(lambda i, _: i < n, step, (0, start))[1].stack()
            for step, start in (
                (grow, array(0, dynamic_size=True)),
                (fill, array(0, dynamic_size=True)),
                (fill, array(5, element_shape=[3])),
            )
        ]
        return (
            loops,
            whole.read(n),
            whole.gather([3, 0]),
            whole.size(),
            whole.concat(),
            array(4).scatter([2, 0, 3, 1], x).stack(),
            array(2).split(x, [2, 2]).read(1),
            array(2).write(1, x).write(0, -x).stack(),
        )

    assert_converts(form(function), x=ROWS, n=3)


def test_an_array_of_tensorflow_1_takes_and_gives_each_element_once():
    def function(x, writes, reads):
        array = tf.TensorArray(tf.float32, 4, element_shape=[3])
        array = array.write(0, x[0]).write(writes[0], x[1]).scatter(writes[1:], x[2:])
        return array.read(reads[0]), array.gather(reads[1:]), array.read(3)

    v1.disable_control_flow_v2()
    try:
        positions = tf.TensorSpec([3], tf.int32)
        model = convert_function(function, x=MATRIX, writes=positions, reads=positions)
    finally:
        v1.enable_control_flow_v2()

    model.assert_matches_tensorflow(x=ROWS, writes=[3, 1, 2], reads=[2, 0, 1])
    for writes in [0, 1, 2], [1, 2, 2], [1, 2, 1]:
        model.assert_raises_like_tensorflow("written twice", x=ROWS, writes=writes, reads=[0, 1, 2])
    for reads in [3, 1, 2], [1, 2, 2], [1, 2, 1]:
        model.assert_raises_like_tensorflow("read twice", x=ROWS, writes=[1, 2, 3], reads=reads)


def test_list_ops():
    def function(x, n):
        raw, kind = tf.raw_ops, {"element_dtype": tf.float32}

        def stack(items):
            return raw.TensorListStack(input_handle=items, element_shape=-1, **kind)

        def push(i, items):
            return i + 1, raw.TensorListPushBack(input_handle=items, tensor=x[i])

        empty = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, **kind)
        pushed = tf.while_loop(lambda i, _: i < n, push, push(0, empty))[1]
        rest, last = raw.TensorListPopBack(input_handle=pushed, element_shape=-1, **kind)
        whole = raw.TensorListFromTensor(tensor=x, element_shape=[3])
        return (
            stack(rest),
            last,
            raw.TensorListLength(input_handle=pushed),
            raw.TensorListElementShape(input_handle=whole, shape_type=tf.int32),
            stack(raw.TensorListResize(input_handle=whole, size=n + 3)),
            stack(raw.TensorListResize(input_handle=whole, size=n)),
            stack(raw.TensorListScatter(tensor=x, indices=[5, 0, 2, 1], element_shape=[3])),
            raw.TensorListConcat(input_handle=whole, element_shape=[3], **kind),
        )

    assert_converts(function, x=ROWS, n=3)


def test_wide_integers_and_strings_pass_through_bodies():
    def function(ids, words, n):
        def step(i, total, text):
            return i + 1, total + ids, tf.strings.join([text, words])

        return (
            tf.cond(n > 1, lambda: ids % 1000003, lambda: ids[1:]),
            tf.cond(n > 1, lambda: tf.strings.lower(words), lambda: words[1:]),
            tf.while_loop(lambda i, *_: i < n, step, (0, ids, words)),
            tf.map_fn(lambda x: x + 1, ids),
            tf.map_fn(lambda x: tf.strings.join([x, "!"]), words),
        )

    specs = {"ids": tf.TensorSpec([None], tf.int64), "words": tf.TensorSpec([None], tf.string)}
    model = convert_function(function, n=COUNT, **specs)
    for n in (2, 0):
        model.assert_matches_tensorflow(ids=[2**40 + 1, -7], words=[b"Ab", b"C"], n=n)
