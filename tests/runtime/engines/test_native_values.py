"""The C++ kernel that checks a tensor's values."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.modes import (
    NATIVE_MODES,
    NONE_DIMS,
    XLA,
    XLA_CALLS_BACK,
    native_message,
    needs_xla_callbacks,
    rejected,
)
from tfshapecheck.runtime.engines.native import emit_value_check

pytestmark = pytest.mark.usefixtures("native")

INTEGERS = [tf.as_dtype(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [tf.half, tf.bfloat16, tf.float32, tf.float64]
WHERE = "contract at model.py:3"
INF, NAN = float("inf"), float("nan")


def checker(low=None, high=None, closed=False, finite=False, source=lambda x: x):
    def body(x):
        x = source(x)
        bounds = [None if bound is None else tf.constant(bound, x.dtype) for bound in (low, high)]
        with tf.control_dependencies([emit_value_check(x, *bounds, closed, finite, "f: x", WHERE)]):
            return tf.identity(x)

    return body


def complaint(function, *args):
    try:
        function(*args)
    except tf.errors.InvalidArgumentError as error:
        first, last = native_message(error).splitlines()
        assert last.startswith(f"  {WHERE}")
        return first.partition("f: x")[2]
    return None


# The rule, a good and a bad tensor, and what is said of the bad one.
CASES = [
    ((0, 5), [[0, 1, 2], [3, 4, 4]], [[0, 1, 2], [3, 4, 9]], "[1, 2] is 9, but must be in [0, 5)"),
    ((0, 5), [4, 0, 0], [4, -1, 5], "[1] is -1, but must be in [0, 5)"),
    ((0, 5), 4, 5, " is 5, but must be in [0, 5)"),
    ((0, 5, True), [5], [6], "[0] is 6, but must be in [0, 5]"),
    ((0, 0), np.zeros([2, 0], np.int32), [[0]], "[0, 0] is 0, but must be in [0, 0)"),
    ((0, 1), [-0.0, 0.9], [0.5, NAN], "[1] is nan, but must be in [0.0, 1.0)"),
    ((0.1, None), [0.1, INF], [0.05], "[0] is 0.05, but must be at least 0.1"),
    ((None, 0), [-INF], [-0.0], "[0] is 0.0, but must be below 0.0"),
    ((None, 1e20, True), [1e20], [INF], "[0] is inf, but must be at most 1e+20"),
    ((None, None, False, True), [3e38], [1.0, -INF], "[1] is -inf, but must be finite"),
    ((0, 1, False, True), [0.5], [NAN], "[0] is nan, but must be finite"),
    ((0, 1, False, True), [0.5], [2.0], "[0] is 2.0, but must be in [0.0, 1.0)"),
    ((), [INF], [NAN], "[0] is nan, but must be a number"),
]


@pytest.mark.parametrize("mode", NATIVE_MODES, ids=lambda mode: mode.name)
def test_cases(mode):
    is_judged = XLA_CALLS_BACK or not mode.xla
    for rule, good, bad, says in CASES:
        assert complaint(mode.run, checker(*rule), tf.constant(good)) is None
        assert complaint(mode.run, checker(*rule), tf.constant(bad)) == (
            says if is_judged else None
        )


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=lambda dtype: dtype.name)
def test_every_type_agrees_with_numpy(dtype):
    kind = dtype.as_numpy_dtype
    edges = [dtype.min, dtype.max, 0, 1, *([-0.0, INF, -INF, NAN] if dtype.is_floating else [])]
    patterns = st.binary(min_size=dtype.size, max_size=dtype.size)
    number = st.sampled_from(edges).map(kind) | patterns.map(lambda b: np.frombuffer(b, kind)[0])
    specs = [tf.TensorSpec(shape, dtype) for shape in ([None], [], [])]

    def compiled(closed):
        def body(*tensors):
            emit_value_check(*tensors, closed, False, "f: x", WHERE)

        return tf.function(body, input_signature=specs, autograph=False)

    functions, verdicts = [compiled(False), compiled(True)], set()

    @settings(max_examples=150)
    @given(st.lists(number, max_size=3), number, number, st.booleans())
    def agree(numbers, low, high, closed):
        x = np.array(numbers, kind)
        with np.errstate(invalid="ignore"):
            good = (x >= low) & (x <= high if closed else x < high)
        said = complaint(functions[closed], x, np.array(low), np.array(high))
        verdicts.add(said is None)
        assert (said is None) == good.all()
        if said:
            index, shown = said.partition(",")[0].split(" is ")
            assert index == f"[{np.argmin(good)}]"
            read = kind(float(shown) if dtype.is_floating else int(shown))
            assert read == x[np.argmin(good)] or (shown == "nan" and np.isnan(x[np.argmin(good)]))

    agree()
    assert verdicts == {True, False}


def test_threads_agree_on_the_first_bad_index():
    ids = np.zeros([1000, 1001], np.int64)
    function = NONE_DIMS.prepare(checker(0, 5), [tf.constant(ids)])
    assert complaint(function, ids) is None
    for row, column in [(999, 1000), (600, 7), (32, 736), (0, 0)]:
        ids[row, column] = 9
        assert complaint(function, ids).startswith(f"[{row}, {column}] is 9")


def test_no_element_falls_between_two_threads():
    chunk = 2**18 // 8
    ids = np.zeros(4 * chunk, np.int64)
    function = NONE_DIMS.prepare(checker(0, 5), [tf.constant(ids)])
    assert complaint(function, ids) is None
    for index in [n * chunk - back for n in (3, 2, 1) for back in (0, 1)]:
        ids[index] = 9
        assert complaint(function, ids).startswith(f"[{index}] is 9")


@needs_xla_callbacks
@pytest.mark.parametrize("dtype", [tf.int32, tf.uint8, tf.half, tf.bfloat16], ids=lambda d: d.name)
def test_xla_does_not_read_the_padding_after_a_mask(dtype):
    def kept(x):
        keep = x[0] != 9
        return tf.cast(tf.boolean_mask(x, keep, axis=1), dtype)

    function = checker(1, 5, source=kept)
    assert complaint(XLA.run, function, tf.constant([[9, 1, 2], [9, 3, 4]])) is None
    assert complaint(XLA.run, function, tf.constant([[9, 1, 2], [9, 7, 4]])).startswith(
        "[1, 0] is 7"
    )


@needs_xla_callbacks
def test_xla_raises_only_in_the_branch_that_is_taken():
    def body(x, take):
        return tf.cond(take, lambda: checker(0, 5)(x), lambda: x)

    assert complaint(XLA.run, body, tf.constant([9]), tf.constant(False)) is None
    assert complaint(XLA.run, body, tf.constant([9]), tf.constant(True)).startswith("[0] is 9")


@needs_xla_callbacks
def test_variables_stay_usable_after_xla_has_raised():
    total = tf.Variable(tf.zeros([1000]))

    @tf.function(jit_compile=True)
    def step(x):
        total.assign_add(tf.fill([1000], checker(0, 5)(x)))

    for _ in range(20):
        total.assign(tf.zeros([1000]))
        assert complaint(step, tf.constant(9.0)).startswith(" is 9.0")
        before = total.numpy()
        assert complaint(step, tf.constant(2.0)) is None
        np.testing.assert_array_equal(total.numpy(), before + 2)


def test_vectorized_map_with_a_bound_for_each_example():
    def one(pair):
        with tf.control_dependencies(
            [emit_value_check(pair[0], None, pair[1], 0, 0, "f: x", WHERE)]
        ):
            return pair[0] + 1

    function = tf.function(lambda x, high: tf.vectorized_map(one, (x, high)))
    assert complaint(function, tf.constant([[1], [7]]), tf.constant([2, 8])) is None
    assert complaint(function, tf.constant([[1], [7]]), tf.constant([8, 2])).endswith("below 2")
    shared = tf.function(lambda x: tf.vectorized_map(checker(0, 5), x))
    assert complaint(shared, tf.constant([[1], [4]])) is None
    assert complaint(shared, tf.constant([[1], [7]])).startswith("[1, 0] is 7")


@pytest.mark.parametrize("xla", [False, True])
def test_a_bound_must_be_a_scalar(xla):
    def body(high):
        emit_value_check(tf.ones([2]), None, high, False, False, "f: x", WHERE)

    function = tf.function(body, input_signature=[tf.TensorSpec(None)], jit_compile=xla)
    function(2.0)
    with rejected("f: x: a bound must be a scalar"):
        function([])
    with pytest.raises(ValueError, match="must be rank 0 but is rank 1"):
        tf.function(body).get_concrete_function(tf.ones([1]))
