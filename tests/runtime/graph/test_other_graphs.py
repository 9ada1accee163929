"""A check leaves alone the graphs around it: outer ones, forward ones and initializers."""

import contextlib
import io
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import NONE_DIMS, RELOADED, UNKNOWN_RANK, XLA, ones, rejected, signature, traced

v1 = tf.compat.v1
MATRIX = tf.TensorSpec([None, None])
GOOD, BAD = ones((2, 5), (2, 5)), ones((2, 5), (2, 1))
SAYS = "y axis 1 is 1, but t = 5"
same_shapes = sc.checked(x="b t", y="b t")


@pytest.fixture(params=["stock", "native"], autouse=True)
def engine(request):
    with sc.config_context(engine=request.param):
        yield request.param


def in_cond(f, x):
    return tf.cond(tf.reduce_sum(x) > 0, f, lambda: x)


def in_while(f, x):
    return tf.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, z + f()), (0, x))[1]


def tflite_ops(function):
    concrete = traced(function, signature(GOOD)).get_concrete_function()
    model = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()).convert()
    with contextlib.redirect_stdout(io.StringIO()) as listing:
        tf.lite.experimental.Analyzer.analyze(model_content=model)
    ops = sorted(re.findall(r"Op#\d+ (\w+)", listing.getvalue()))  # of all its subgraphs
    assert "ADD" in ops
    return ops


@pytest.mark.parametrize("place", [in_cond, in_while])
def test_tflite_keeps_nothing_of_a_check_of_captured_tensors(place, engine):
    def checked(x, y):
        return place(lambda: sc.ops.add(x, y), x)

    with pytest.raises(tf.errors.InvalidArgumentError, match="add: y must broadcast with x"):
        NONE_DIMS.run(checked, *ones((2, 5), (2, 3)))
    if engine == "stock":  # the native op is no builtin
        assert tflite_ops(checked) == tflite_ops(lambda x, y: place(lambda: tf.add(x, y), x))


@pytest.mark.parametrize("place", [in_cond, in_while])
def test_a_tensor_that_only_a_check_reads_gains_no_gradient(place):
    def gradient(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            z = place(lambda: same_shapes(lambda x, y: x)(x, y) * 2, x)
        slope, none = tape.gradient(z, [x, y])
        assert none is None
        return slope

    assert NONE_DIMS.run(gradient, *GOOD)[0, 0] == (2 if place is in_cond else 5)
    with rejected(SAYS):
        NONE_DIMS.run(gradient, *BAD)


@pytest.mark.parametrize("place", [in_cond, in_while])
def test_a_reader_in_a_branch_waits_for_the_check_of_a_captured_tensor(place):
    function = NONE_DIMS.prepare(lambda x: place(lambda: x + sc.check(x, "n>=3")[2], x), ones(3))
    function(tf.ones(3))
    for _ in range(20):
        with rejected("n>=3 does not hold"):
            function(tf.ones(2))


def in_backward_function(x, y):
    @tf.custom_gradient
    def double(x):
        hidden = x * 2
        return hidden, lambda up: same_shapes(lambda x, y: up * 2)(hidden, y)

    return double(x)


def in_recomputation(x, y):
    return tf.recompute_grad(lambda x: same_shapes(lambda x, y: x * 2)(x, y))(x)


@pytest.mark.parametrize("function", [in_backward_function, in_recomputation])
def test_a_saved_custom_gradient_that_checks_a_forward_tensor(function):
    loaded = RELOADED.prepare(lambda x, y: function(x, y * 1), GOOD)

    def gradient(x, y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            z = loaded(x, y)
        return tape.gradient(z, x)

    assert gradient(*GOOD)[0, 0] == 2
    with rejected(SAYS):
        gradient(*BAD)


def test_a_backward_function_in_a_branch_in_a_loop_checks_outer_tensors():
    def step(i, z, y):
        def branch():
            return in_backward_function(z, y)

        return i + 1, tf.cond(i > 0, branch, branch)

    def gradient(x, y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            more, body = (lambda i, z: i < 2), (lambda i, z: step(i, z, y))
            z = tf.while_loop(more, body, (0, x), maximum_iterations=2)[1]
        return tape.gradient(z, x)

    assert NONE_DIMS.run(gradient, *GOOD)[0, 0] == 4
    with rejected(SAYS):
        NONE_DIMS.run(gradient, *BAD)


def three(row):
    return sc.check(row, "3", name="row")


def discarded(row):
    three(row)
    return row


WEIGHT = tf.Variable(1.0)
ROW_CHECKS = {
    "used": lambda row: three(row) * 1,
    "discarded": discarded,
    "around a variable": sc.checked(row="3", returns="n>=1")(lambda row: row * WEIGHT),
    "in a function": lambda row: traced(discarded, None)(row),
    "in a branch": lambda row: tf.cond(tf.shape(row)[0] > 0, lambda: discarded(row), lambda: row),
    "in an inner map": lambda row: tf.vectorized_map(discarded, row[None])[0],
}


@pytest.mark.parametrize("mode", [NONE_DIMS, XLA, RELOADED], ids=lambda mode: mode.name)
@pytest.mark.parametrize("name", ROW_CHECKS)
def test_a_vectorized_map_over_zero_rows(name, mode):
    if name == "around a variable" and mode is RELOADED:
        pytest.skip("the export does not track the variable")
    function = mode.prepare(lambda x: tf.vectorized_map(ROW_CHECKS[name], x), ones((1, 3)))
    for rows in (0, 2):
        assert function(tf.ones([rows, 3])).numpy().tolist() == [[1, 1, 1]] * rows
    with rejected("row axis 0 is 4, but must be 3"):
        function(tf.ones([2, 4]))


@pytest.mark.parametrize("name", ROW_CHECKS)
def test_a_map_over_zero_rows_in_a_pipeline(name):
    def first(shape):
        data = tf.data.Dataset.from_tensors(shape).map(tf.ones)
        return next(iter(data.map(lambda x: tf.vectorized_map(ROW_CHECKS[name], x))))

    assert first([0, 3]).shape == (0, 3)
    with rejected("row axis 0 is 4, but must be 3"):
        first([2, 4])


@pytest.mark.parametrize("row_spec", [None, "3"])
def test_a_check_of_what_all_rows_share(row_spec):
    def body(x, y):
        def one(row):
            return discarded(row) + sc.check((row, y), (row_spec, "n>=3"))[1][2]

        return tf.vectorized_map(one, x)

    function = NONE_DIMS.prepare(body, ones((1, 3), 3))
    for rows in (0, 2):
        assert function(*ones((rows, 3), 3)).shape == (rows, 3)
    for _ in range(10):
        with rejected("n>=3 does not hold"):
            function(*ones((2, 3), 2))


def test_a_map_over_zero_rows_inside_another():
    def body(x):
        return tf.vectorized_map(lambda rows: tf.vectorized_map(discarded, rows), x)

    assert not sc.verify(body, tf.TensorSpec([None] * 3)).findings
    assert NONE_DIMS.run(body, tf.ones([2, 0, 3])).shape == (2, 0, 3)
    with rejected("row axis 0 is 4, but must be 3"):
        NONE_DIMS.run(body, tf.ones([2, 1, 4]))


@pytest.mark.parametrize("called", [False, True])
def test_a_discarded_check_of_values_sees_every_row(called):
    def one(row):
        sc.check(row, sc.Spec(values=sc.within(0, 2)))
        return row

    body = traced(one, None) if called else one
    function = NONE_DIMS.prepare(lambda x: tf.vectorized_map(body, x), ones((1, 1)))
    for rows in (0, 2):
        assert function(tf.ones([rows, 1])).shape == (rows, 1)
    with rejected("but must be in"):
        function(tf.constant([[1.0], [1.0], [7.0]]))


def test_what_follows_an_empty_map_does_not_wait_for_its_first_row():
    def body(x, y):
        rows = tf.vectorized_map(lambda row: sc.check((row, y), ("t", "t"))[0] + y, x)
        return rows, sc.check(y, "t>=1") + 1

    function = NONE_DIMS.prepare(body, ones((0, 3), (3,)))
    assert function(*ones((0, 3), (3,)))[1][0] == 2
    with rejected("value[1] axis 0 is 2, but t = 3"):
        function(*ones((2, 3), (2,)))


def with_a_table(x, y, keys):
    initializer = tf.lookup.KeyValueTensorInitializer(keys, [2.0])
    return tf.lookup.StaticHashTable(initializer, 0.0).lookup(tf.constant(1))


def with_a_mutable_table(x, y, keys):
    return tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, 2.0).lookup(keys[0])


def with_a_metric(x, y, keys):
    return v1.metrics.mean(x * 2)[1]


def with_a_keras_metric(x, y, keys):
    metric = pytest.importorskip("tf_keras").metrics.Mean()
    v1.add_to_collection(v1.GraphKeys.LOCAL_VARIABLES, metric.total)
    v1.add_to_collection(v1.GraphKeys.LOCAL_VARIABLES, metric.count)
    return metric(x * 2)


def with_a_variable(x, y, keys):
    return v1.get_variable("two", initializer=tf.cast(keys[0], tf.float32) * 2) * 1


@pytest.mark.parametrize(
    "body",
    [with_a_table, with_a_mutable_table, with_a_metric, with_a_keras_metric, with_a_variable],
)
def test_a_v1_initializer_needs_no_feeds(body, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x, y = (v1.placeholder(tf.float32, [None, None]) for _ in range(2))
        z = same_shapes(body)(x, y, tf.constant([1]))
        session.run([v1.global_variables_initializer(), v1.local_variables_initializer()])
        session.run(v1.tables_initializer())
        v1.train.Saver(allow_empty=True).save(session, str(tmp_path / "model"))
        assert session.run(z, {x: np.ones((2, 5)), y: np.ones((2, 5))}) == 2
        with rejected(SAYS):
            session.run(z, {x: np.ones((2, 5)), y: np.ones((2, 1))})


def test_a_v1_side_effect_waits_for_the_check():
    with tf.Graph().as_default(), v1.Session() as session:
        x, y = (v1.placeholder(tf.float32, [None, None]) for _ in range(2))
        counter = tf.Variable(0)
        step = same_shapes(lambda x, y: tf.group(counter.assign_add(1)))(x, y)
        session.run(counter.initializer)
        with rejected(SAYS):
            session.run(step, {x: np.ones((2, 5)), y: np.ones((2, 1))})
        session.run(step, {x: np.ones((2, 5)), y: np.ones((2, 5))})
        assert session.run(counter) == 1


def wrapped(function):
    return v1.wrap_function(function, [MATRIX])


def pruned(function):
    whole = wrapped(function)
    return whole.prune(whole.inputs[0], whole.outputs[0])


def in_a_session(function):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, None])
        y = function(x)
    return lambda value: v1.Session(graph=graph).run(y, {x: value.numpy()})


V1_RUNNERS = pytest.mark.parametrize("prepare", [wrapped, pruned, in_a_session])


@V1_RUNNERS
@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        (tf.nn.softmax, keras.losses.categorical_crossentropy),
        (tf.nn.sigmoid, keras.losses.binary_crossentropy),
    ],
)
def test_a_v1_activation_is_checked_and_keeps_its_loss(prepare, activation, loss):
    checked = sc.checked(returns="b 2")(lambda x: activation(x))
    labels, logits = np.float32([[0, 1]]), tf.constant([[50.0, 0.0]])
    assert prepare(lambda x: loss(labels, checked(x)))(logits) > 25  # which clipping would not give
    with rejected("axis 1 is 3, but must be 2"):
        prepare(checked)(tf.ones([1, 3]))


@V1_RUNNERS
def test_a_v1_shape_vector_is_checked_and_stays_partly_known(prepare):
    def body(x):
        shape, _ = sc.check((tf.stack([tf.shape(x)[0], 7]), x), ("2", "_ 2"))
        assert tf.zeros(shape).shape.as_list() == [None, 7]
        return shape

    assert list(prepare(body)(tf.ones([1, 2]))) == [1, 7]
    with rejected("axis 1 is 3, but must be 2"):
        prepare(body)(tf.ones([1, 3]))


def test_a_wrapped_function_runs_a_discarded_check():
    function = wrapped(lambda x: (x + 1, sc.check(x, "_ 2"))[0])
    assert function(tf.ones([1, 2]))[0, 0] == 2
    with rejected("axis 1 is 3, but must be 2"):
        function(tf.ones([1, 3]))


RARE = "qint8 quint8 qint16 quint16 qint32 int4 uint4 int2 uint2 float4_e2m1fn float8_e5m2"
RARE += " float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz"


@pytest.mark.parametrize("name", RARE.split())
@pytest.mark.parametrize(
    ("mode", "in_a_branch"), [(NONE_DIMS, False), (UNKNOWN_RANK, False), (NONE_DIMS, True)]
)
def test_every_dtype(name, mode, in_a_branch):
    try:
        dtype = tf.as_dtype(name)
    except TypeError:
        pytest.skip("this TensorFlow lacks the dtype")

    def zeros(*shape):
        return tf.constant(np.zeros(shape, dtype.as_numpy_dtype), dtype)

    def body(x):
        if in_a_branch:
            table = tf.ones([2, 3])
            return tf.cond(tf.size(x) > 0, lambda: (sc.check(x, "2 3"), table)[1], lambda: table)
        # From ensure_shape, Grappler concludes that x is [2, 3].
        return tf.ensure_shape(sc.check(x, "2 3"), [2, 3])

    function = mode.prepare(body, [zeros(2, 3)])
    assert function(zeros(2, 3)).shape == (2, 3)
    with rejected("value axis 1 is 5, but must be 3"):
        function(zeros(2, 5))
