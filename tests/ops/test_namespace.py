"""The ops as functions: names, signatures, levels, errors and the kinds of value they take."""

import inspect
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import NONE_DIMS, ones, signature
from tests.ops.recognise import is_ours, rejected
from tests.ops.samples import CHECKED, made, pairs, spread, with_numbers_as_tensors
from tfshapecheck.ops import _ranges
from tfshapecheck.ops._checked import CheckedOp
from tfshapecheck.ops._table import OPS
from tfshapecheck.rules import elementwise

ops = sc.ops


def node_types(function, *specs):
    graph = tf.function(function, autograph=False).get_concrete_function(*specs).graph
    return [op.type for op in graph.get_operations()]


def test_names_and_signatures_are_tensorflows():
    modules = tf, tf.math, tf.linalg, tf.nn, tf.signal, tf.image, tf.bitwise
    for name in set(dir(ops)) - {"almost_equal", "unbroadcast"}:
        twins = [getattr(module, name) for module in modules if hasattr(module, name)]
        assert OPS[name].function in twins, name
        assert inspect.signature(getattr(ops, name)) == inspect.signature(OPS[name].function)
    assert pickle.loads(pickle.dumps(ops.matmul)) is ops.matmul


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(AttributeError, match=r"no op 'matmull'.*matmul"):
        _ = ops.matmull


def test_a_wrong_call_names_the_op():
    with pytest.raises(TypeError, match=r"^matmul\(\) missing .* 'b'"):
        ops.matmul(tf.ones([1, 1]))
    with pytest.raises(TypeError, match=r"^matmul\(\) missing .* 'b'"):
        NONE_DIMS.run(ops.matmul, tf.ones([1, 1]))


@pytest.mark.parametrize("name", [name for name in OPS if name not in CHECKED])
def test_a_unary_op_keeps_any_shape(name):
    dtype = {"logical_not": tf.bool, "invert": tf.int32}.get(name, tf.float32)
    for shape in [(), (0,), (1, 3), (2, 0, 1)]:
        result = getattr(ops, name)(tf.ones(shape, dtype), *[tf.int32] * (name == "cast"))
        assert result.shape == elementwise.unary(None, shape)


@pytest.mark.parametrize("name", CHECKED)
def test_static_shapes_add_no_node(name):
    ((call, _),) = pairs(name, 1)

    def nodes(function):
        def body(tensors):
            args, kwargs = spread(tensors)
            return function(*args, **kwargs)

        return node_types(body, made(call))

    with sc.config_context(level="shapes"):
        assert nodes(getattr(ops, name)) == nodes(OPS[name].function)


@pytest.mark.parametrize("name", CHECKED)
def test_a_second_eager_call_takes_the_shortcut(name):
    op = CheckedOp(name, OPS[name])
    calls = [made(call) for call, _ in pairs(name, 3)]
    for call in calls + [with_numbers_as_tensors(name, call) for call in calls]:
        args, kwargs = spread(call)
        op.call(args, kwargs)
        assert op.shortcuts.passes(*args, **kwargs), call


def test_a_shortcut_serves_new_sizes_and_longer_lists():
    op = CheckedOp("concat", OPS["concat"])
    assert not op.shortcuts.passes(ones(*[(2, 3)] * 5), 0)
    op.call([ones(*[(2, 3)] * 5), 0], {})
    assert op.shortcuts.passes(ones(*[(7, 9)] * 300), 0)
    assert not op.shortcuts.passes(ones(*[(7, 9)] * 300, (7, 8)), 0)


def test_the_error_names_the_op_the_argument_and_the_line():
    a, b = ones([2, 3], [4, 5])
    with pytest.raises(sc.ShapeError) as caught:
        ops.matmul(a, b)
    line = inspect.currentframe().f_lineno - 1
    error = caught.value
    assert str(error).splitlines() == [
        "matmul: b must match the inner size of a, but its axis 0 is 4, not 3",
        "  a  shape  (2, 3)",
        "  b  shape  (4, 5)",
        "             ^",
        f"  called from test_namespace.py:{line}",
    ]
    (failure,) = error.failures
    assert (failure.argument, failure.axis, failure.actual, failure.expected) == ("b", 0, 4, 3)


def test_autograph_keeps_the_line_and_the_type():
    @tf.function
    def product(a, b):
        return ops.matmul(a, b)

    line = inspect.currentframe().f_lineno - 2
    assert product(*ones([2, 3], [3, 5])).shape == (2, 5)
    with pytest.raises(sc.ShapeError, match=f"called from test_namespace.py:{line}"):
        product(*ones([2, 3], [4, 5]))


def test_level_off_is_the_bare_op():
    with sc.config_context(level="off"):
        assert not ops.one_hot([5], 3).numpy().any()
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            ops.matmul(*ones([2, 3], [4, 5]))
    assert not is_ours(caught.value, "matmul")


def test_level_static_adds_no_node_and_still_checks():
    specs = signature([*ones([2, 3]), tf.constant([1])])
    assert node_types(ops.gather, *specs) != node_types(tf.gather, *specs)
    with sc.config_context(level="static"):
        assert node_types(ops.gather, *specs) == node_types(tf.gather, *specs)
        specs = signature(ones([2, 3], [3, 4]))
        assert node_types(ops.matmul, *specs) == node_types(tf.matmul, *specs)
        with rejected("matmul", "b must match the inner size of a"):
            node_types(ops.matmul, *ones([2, 3], [4, 5]))


def test_level_shapes_drops_only_the_value_checks():
    indices = tf.constant([5])
    for _ in range(2):  # the second round meets a shortcut
        with sc.config_context(level="shapes"):
            assert not ops.one_hot(indices, 3).numpy().any()
            assert not NONE_DIMS.run(lambda i: ops.one_hot(i, 3), indices).numpy().any()
            with rejected("one_hot", "depth must be at least 0"):
                ops.one_hot(indices, -1)
        with rejected("one_hot", "indices[0] is 5"):
            ops.one_hot(indices, 3)


@pytest.mark.skipif(
    "bad_indices_policy" not in inspect.signature(tf.gather_nd).parameters,
    reason="an older TensorFlow",
)
def test_bad_indices_may_be_ignored_on_request():
    assert ops.gather_nd([1.0], [[3]], bad_indices_policy="IGNORE").numpy().tolist() == [0]
    with rejected("gather_nd", "indices[0, 0] is 3"):
        ops.gather_nd([1.0], [[3]])


@pytest.mark.parametrize(
    "make",
    [
        np.ones,
        lambda shape: np.ones(shape).tolist(),
        lambda shape: tf.Variable(tf.ones(shape)),
        lambda shape: tf.Variable(tf.ones(shape), shape=[None, None]),
    ],
    ids=["array", "list", "variable", "resizable variable"],
)
def test_kinds_of_tensor(make):
    for _ in range(2):
        assert ops.matmul(make((2, 3)), make((3, 4))).shape == (2, 4)
        with rejected("matmul", "its axis 0 is 5, not 3"):
            ops.matmul(make((2, 3)), make((5, 4)))


@pytest.mark.parametrize(
    "spell",
    [
        tuple,
        np.array,
        tf.constant,
        tf.TensorShape,
        tf.Variable,
        lambda sizes: [tf.constant(sizes[0]), np.int64(sizes[1])],
    ],
    ids=["tuple", "array", "tensor", "TensorShape", "variable", "mixed"],
)
def test_kinds_of_size(spell):
    for _ in range(2):
        assert ops.fill(spell([3, 2]), 1).shape == ops.reshape(tf.ones([6]), spell([3, 2])).shape
        with rejected("reshape", "shape must hold as many elements as tensor, but is (4, 2)"):
            ops.reshape(tf.ones([6]), spell([4, 2]))


@pytest.mark.parametrize("sizes", [[2.0], [[2]], 2], ids=["floats", "a matrix", "a scalar"])
def test_a_shortcut_takes_only_a_vector_of_integers(sizes):
    assert ops.tile([1], tf.constant([2])).shape == (2,)
    with rejected("tile", "multiples is a tensor of"):
        ops.tile([1], tf.constant(sizes))


def test_a_keras_variable_and_a_layer():
    class Project(keras.layers.Layer):
        def build(self, _):
            self.kernel = self.add_weight(shape=(3, 4))

        def call(self, x):
            return ops.matmul(x, self.kernel)

    layer = Project()
    assert layer(keras.Input([3])).shape == (None, 4)
    for _ in range(2):
        assert layer(tf.ones([2, 3])).shape == (2, 4)
        with rejected("matmul", "its axis 0 is 3, not 5"):
            layer(tf.ones([2, 5]))


def test_a_shape_serves_as_a_tensor():
    shape = tf.TensorShape([2, 3])
    assert ops.reduce_prod(shape) == 6
    assert ops.concat([shape[:1], [7]], 0).numpy().tolist() == [2, 7]


def test_values_with_rules_of_their_own_go_to_tensorflow():
    operator = tf.linalg.LinearOperatorDiag([[1.0, 2.0]] * 3)
    assert ops.solve(operator, tf.ones([2, 2])).shape == (3, 2, 2)  # it broadcasts
    with rejected("solve", "rhs must have the batch axes of matrix"):
        ops.solve(operator.to_dense(), tf.ones([2, 2]))
    assert ops.abs(tf.sparse.from_dense([-1.0])).values == 1
    rows = tf.shape(tf.ragged.constant([[1, 2], [3]]))
    assert ops.fill(rows, 7).to_list() == [[7, 7], [7]]


def test_indexed_slices_are_checked_by_their_dense_shape():
    values, rows = tf.ones([1, 2]), tf.constant([0])
    slices = tf.IndexedSlices(values, rows, tf.constant([3, 2]))
    for _ in range(2):
        assert ops.add_n([slices, tf.ones([3, 2])]).shape == (3, 2)
        with rejected("add_n", "has (1, 2), not (3, 2)"):
            ops.add_n([slices, values])
    assert ops.scalar_mul(2.0, tf.IndexedSlices(values, rows)).values[0, 0] == 2


def test_a_minus_one_is_shown_as_given():
    with pytest.raises(sc.ShapeError, match=r"but is \(4, -1\) and tensor has 6 elements"):
        ops.reshape(tf.ones([6]), [4, -1])


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16, tf.float64])
def test_a_rate_of_any_float_type(dtype):
    for _ in range(2):
        assert ops.dropout(tf.ones([2], dtype), tf.constant(0.5, dtype)).shape == (2,)
        with rejected("dropout", "rate is 1.5"):
            ops.dropout(tf.ones([2], dtype), tf.constant(1.5, dtype))


def test_python_booleans_count_as_numbers():
    assert ops.dropout(tf.ones([1]), False) == 1
    assert ops.one_hot([True], 2).numpy().tolist() == [[0, 1]]
    with rejected("one_hot", "indices[0] is 1, but must be in [-1, 1)"):
        ops.one_hot([True], 1)


@pytest.mark.parametrize("count", [4, 100], ids=["few", "many"])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_a_shortcut_sees_each_bad_value(count, dtype):
    table, good = tf.ones([100, 2]), np.arange(count, dtype=dtype)
    order = good.astype(np.int32)
    for bad in (-1, 100):
        ids = np.append(good[1:], dtype(bad))
        ops.gather(table, tf.constant(good))
        with rejected("gather", f"indices[{count - 1}] is {bad}"):
            ops.gather(table, tf.constant(ids))
    ops.gather_nd(table, np.stack([good, good % 2], 1))
    with rejected("gather_nd", "indices[2, 1] is 2"):
        ops.gather_nd(table, np.stack([good, good % 3], 1))
    ops.invert_permutation(order)
    with rejected("invert_permutation", "x[1] is 0"):
        ops.invert_permutation(order // 2)


def test_a_negative_number_is_not_taken_for_a_large_one():
    ids = np.full(100, -1, np.int16)
    assert _ranges.passes(-ids, 0, 70_000, False)
    assert not _ranges.passes(ids, 0, 70_000, False)


@pytest.mark.parametrize(
    ("name", "call", "says"),
    [
        ("add", lambda: ops.add(None, 1.0), "x is None"),
        ("add", lambda: ops.add([[1.0], [1.0, 2.0]], 1.0), "x is a list whose items differ"),
        ("reshape", lambda: ops.reshape([1.0], [None, 1]), "shape is None, not a size"),
        ("reshape", lambda: ops.reshape([1.0], [1.5]), "shape is a float, but must be an integer"),
        ("reverse", lambda: ops.reverse([1.0], 0), "axis is an int, but must be a list"),
        ("pad", lambda: ops.pad([1.0], [1, 1]), "paddings has shape (2,), but must be a pair"),
        ("stack", lambda: ops.stack([1.0], axis="a"), "axis is a str, but must be an integer"),
        ("einsum", lambda: ops.einsum("{0}->", tf.ones([1])), "equation must have the form"),
    ],
)
def test_an_argument_of_the_wrong_kind(name, call, says):
    with rejected(name, says):
        call()


@pytest.mark.parametrize(
    ("name", "shapes", "options", "output"),
    [
        ("conv2d", [(2, 3, 8, 6), (3, 1, 3, 5)], {"strides": 2, "padding": "VALID"}, (2, 5, 3, 3)),
        (
            "max_pool2d",
            [(2, 3, 8, 6)],
            {"ksize": [1, 1, 2, 3], "strides": 2, "padding": "VALID"},
            (2, 3, 4, 2),
        ),
        ("space_to_depth", [(2, 3, 8, 6)], {"block_size": 2}, (2, 12, 4, 3)),
    ],
)
def test_channels_first(name, shapes, options, output):
    # Few CPU kernels take this format, but XLA does.
    op = tf.function(getattr(ops, name), jit_compile=True, autograph=False)
    assert op(*ones(*shapes), **options, data_format="NCHW").shape == output
    with rejected(name, "must"):
        op(*ones((2, 3, 1, 6), *shapes[1:]), **options, data_format="NCHW")


def test_almost_equal():
    inf, nan = np.inf, np.nan
    x, y = [1.0, 1.0, inf, inf, nan, 0.0, 1.0], [1.000001, 1.1, inf, -inf, nan, 1e-9, inf]
    assert ops.almost_equal(x, y).numpy().tolist() == np.isclose(x, y).tolist()
    small, large = tf.constant([3], tf.uint8), tf.constant([4, 5], tf.uint8)
    assert ops.almost_equal(small, large, atol=1).numpy().tolist() == [True, False]
    assert ops.almost_equal(1, tf.constant(1.0, tf.float64))
    assert ops.almost_equal(tf.constant(1j), 1e-9 + 1j)


def test_gradients_loops_and_vectorized_map_keep_working():
    weights = tf.Variable(tf.ones([3, 3]))

    def run(lib, x, picks):
        with tf.GradientTape() as tape:
            step = lambda y: [lib.gather(lib.matmul(y, weights), picks, axis=1)]  # noqa: E731
            free = [tf.TensorShape([None, None])]
            (y,) = tf.while_loop(lambda _: True, step, [x], free, maximum_iterations=2)
            loss = tf.reduce_sum(tf.vectorized_map(lambda row: lib.multiply(row, y[0]), y))
        return tape.gradient(loss, weights)

    arguments = tf.ones([2, 3]), tf.constant([2, 0, 0])
    ours, theirs = (
        NONE_DIMS.run(lambda *a, lib=lib: run(lib, *a), *arguments) for lib in (ops, tf)
    )
    np.testing.assert_array_equal(ours, theirs)


def test_tflite_converts_a_checked_op():
    specs = [tf.TensorSpec([None, 3]), tf.TensorSpec([None, 3])]
    function = tf.function(lambda a, b: ops.add(a, b), autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function(*specs)], tf.Module()
    )
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    assert [op["op_name"] for op in interpreter._get_ops_details()] == ["ADD"]
