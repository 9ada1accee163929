"""`within` and `finite`."""
# ruff: noqa: E501

import math
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import (
    EAGER,
    NONE_DIMS,
    STATIC,
    XLA,
    XLA_CALLS_BACK,
    on_native,
    rejected,
    signature,
    traced,
)
from tests.paths import ROOT
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph import marks
from tfshapecheck.runtime.values import Allowed, checks, nodes, verdicts

NAN, INF = math.nan, math.inf
CASES = [
    (sc.within(0, 5), tf.int32, [[0, 4], [1, 2]], [[0, 4], [5, 9]], "x[1, 0] is 5, but must be in [0, 5)"),
    (sc.within(0, 5), tf.int64, [0], [3, -1], "x[1] is -1, but must be in [0, 5)"),
    (sc.within(0, 5), tf.int32, [], [7], "x[0] is 7, but must be in [0, 5)"),
    (sc.within(0, 5, closed=True), tf.uint8, 5, 6, "x is 6, but must be in [0, 5]"),
    (sc.within(1, 300), tf.int8, [127], [0], "x[0] is 0, but must be in [1, 300)"),
    (sc.within(0.5), tf.int32, [1], [0], "x[0] is 0, but must be at least 0.5"),
    (sc.within(high=0), tf.float64, [-INF], [0.5], "x[0] is 0.5, but must be below 0"),
    (sc.within(0, 0.1, closed=True), tf.float32, [0.1], [0.1, NAN], "x[1] is nan, but must be in [0, 0.1]"),
    (sc.within(0, 1), tf.bfloat16, [0.5], [0.5, 1.5], "x[1] is 1.5, but must be in [0, 1)"),
    (sc.within(0, 1), tf.bfloat16, 0.5, 1.5, "x is 1.5, but must be in [0, 1)"),
    (sc.finite, tf.float32, [1e38, -1e38], [1, -INF], "x[1] is -inf, but must be finite"),
    (sc.finite(), tf.float16, [1], [NAN, 1], "x[0] is nan, but must be finite"),
    ([sc.finite, sc.within(0)], tf.float32, [0], [INF], "x[0] is inf, but must be finite"),
]  # fmt: skip


@pytest.mark.parametrize(("values", "dtype", "good", "bad", "says"), CASES)
def test_case(values, dtype, good, bad, says, mode):
    function = sc.checked(x=sc.Spec(values=values))(lambda x: x + 0)
    good, bad = (tf.cast(tf.constant(np.array(v, float)), dtype) for v in (good, bad))
    for _ in range(2 if mode.name == "eager" else 1):
        np.testing.assert_array_equal(mode.run(function, good).numpy(), good.numpy())
    if not mode.xla:  # which raises on no value
        with rejected(says):
            mode.run(function, bad)


def test_limits_are_sizes(mode):
    @sc.checked(ids=sc.Spec("b", values=sc.within("-{spare}", "v-1", closed=True)), table="v _")
    def lookup(ids, table, spare=0):
        return tf.gather(table, ids)

    table = tf.ones([3, 2])
    for _ in range(2):
        mode.run(lookup, tf.constant([0, 2]), table)
    if not mode.xla:
        with rejected("ids[1] is 3, but must be in [0, 2]"):  # and not gather's own error
            mode.run(lookup, tf.constant([0, 3]), table)


def test_a_limit_must_be_determined():
    sc.check([1], sc.Spec("n", values=sc.within(0, "v")), v=2)
    with pytest.raises(sc.SpecError, match="nothing determines v"):
        sc.checked(x=sc.Spec("n", values=sc.within(0, "v")))(lambda x: x)


@pytest.mark.parametrize(
    ("limits", "says"),
    [
        ((), "needs a low limit"),
        ((1, 1), "no number is within"),
        ((tf.ones([]),), "not <tf.Tensor"),
    ],
)
def test_bad_limits(limits, says):
    sc.within(1, 1, closed=True)
    with pytest.raises(sc.SpecError, match=says):
        sc.within(*limits)


IDS = sc.Spec(values=sc.within(0, 5))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda n: [[1], [n]], "value[1, 0]"),
        (lambda n: np.array([n]), "value[0]"),
        (lambda n: tf.Variable([n]), "value[0]"),
        (lambda n: tf.ragged.constant([[1], [2, n]]), "value.flat_values[2]"),
        (lambda n: tf.sparse.from_dense([0, n]), "value.values[0]"),
    ],
)
def test_kinds_of_value(make, name):
    for _ in range(2):
        sc.check(make(4), IDS)
        with rejected(f"{name} is 5, but must be in [0, 5)"):
            sc.check(make(5), IDS)


def test_strings_have_no_range():
    sc.check(tf.constant([1]), IDS)
    with rejected("value has dtype string, but a value check needs real numbers"):
        sc.check(tf.constant(["1"]), IDS)


def test_a_constant_is_checked_at_trace_time_even_under_xla():
    def body(last):
        return lambda x: x + sc.check(tf.constant([1, last]), IDS)

    graph = traced(body(4), [tf.TensorSpec([2], tf.int32)]).get_concrete_function().graph
    assert not any("tfshapecheck" in op.name for op in graph.get_operations())
    with pytest.raises(sc.ShapeError, match=r"value\[1\] is 5"):
        XLA.run(body(5), tf.constant([0, 0]))


def test_level_shapes_drops_values_and_keeps_the_rest():
    function = sc.checked(x=sc.Spec("2", values=sc.within(0, 5)))(lambda x: x)
    good, bad = tf.constant([1, 2]), tf.constant([1, 9])
    function(good)
    with sc.config_context(level="shapes"):
        for run in (function, STATIC.prepare(function, [bad]), NONE_DIMS.prepare(function, [bad])):
            run(bad)
            with rejected("x axis 0 is 3, but must be 2"):
                run(tf.constant([1, 2, 3]))
    with rejected("x[1] is 9"):
        function(bad)


def test_gradients_and_vectorized_map_pass_through():
    def body(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.vectorized_map(lambda row: sc.check(row, sc.Spec(values=sc.finite)) ** 2, x)
        return tape.gradient(y, x)

    good = tf.constant([[1.0], [3.0]])
    function = traced(body, signature([good]))
    assert tf.convert_to_tensor(function(good)).numpy().tolist() == [[2], [6]]
    with rejected("is nan, but must be finite"):
        function(tf.constant([[1.0], [NAN]]))


def narrow(name):
    return getattr(tf.dtypes.experimental, name, None)


def exactly(numbers, dtype):
    return tf.constant(np.array(numbers, dtype.as_numpy_dtype), dtype)


# The range, the dtype, numbers that pass, one that does not, and how the message ends.
EDGES = [
    (sc.within(0, 257), tf.bfloat16, [256], 258, "in [0, 257)"),
    (sc.within(0, 257.0), tf.bfloat16, [256], 258, "in [0, 257.0)"),
    (sc.within(0, 2**24 + 1), tf.float32, [2**24], 2**24 + 2, "in [0, 16777217)"),
    (sc.within(2049), tf.float16, [2050], 2048, "at least 2049"),
    (sc.within(2048.5), tf.float16, [2050], 2048, "at least 2048.5"),
    (sc.within(high=2051, closed=True), tf.float16, [2050], 2052, "at most 2051"),
    (sc.within(high=1e5, closed=True), tf.float16, [65504], INF, "at most 100000.0"),
    (sc.within(1e-10), tf.float16, [1e-7], 0, "at least 1e-10"),
    (sc.within(1e-50), tf.float32, [1e-30], 0, "at least 1e-50"),
    (sc.within(high=0), tf.float32, [-1e-30], 0, "below 0"),
    (sc.within(0, 1 + 1e-9), tf.float32, [1], 1.5, "in [0, 1.000000001)"),
    (sc.within(0.7, 3.14, closed=True), tf.float32, [0.7, 3.14], 3.1400003, "in [0.7, 3.14]"),
    (sc.within(2**53 + 1, 10**400), tf.float64, [2**53 + 2], 2**53, f"in [{2**53 + 1}, {10**400})"),
    (sc.within(0.5, 2**53 + 1), tf.int64, [1, 2**53], 2**53 + 1, f"in [0.5, {2**53 + 1})"),
    (sc.within(high=2.0**53, closed=True), tf.int64, [2**53], 2**53 + 1, f"at most {2.0**53}"),
    (sc.within(-1, 2**63 + 1), tf.uint64, [0, 2**63], 2**63 + 1, f"in [-1, {2**63 + 1})"),
    (sc.within(-5, INF), tf.int32, [-5, 2**31 - 1], -(2**31), "in [-5, inf)"),
    (sc.within(200), tf.int8, [], 127, "at least 200"),
    (sc.within(high=0), tf.uint8, [], 0, "below 0"),
    (sc.within(-1, 3), tf.qint8, [-1, 2], 3, "in [-1, 3)"),
    (sc.within(0, 3), tf.quint16, [2], 65535, "in [0, 3)"),
    (sc.within(-1, 3), narrow("int4"), [-1, 2], -2, "in [-1, 3)"),
    (sc.within(-1), narrow("int2"), [-1, 1], -2, "at least -1"),
    (sc.within(0, 17), narrow("float8_e4m3fn"), [16], 18, "in [0, 17)"),
    (sc.finite, narrow("float8_e5m2"), [16], NAN, "finite"),
    (sc.finite, narrow("float8_e4m3fnuz"), [], NAN, "finite"),
    (sc.within(-2, 5), narrow("float4_e2m1fn"), [-2, 4], 6, "in [-2, 5)"),
]  # fmt: skip
ENGINES = [EAGER, NONE_DIMS, on_native(NONE_DIMS)]
on_each_engine = pytest.mark.parametrize("mode", ENGINES, ids=lambda mode: mode.name)


@on_each_engine
@pytest.mark.parametrize(("values", "dtype", "good", "bad", "wanted"), [c for c in EDGES if c[1]])
def test_limits_compare_exactly(values, dtype, good, bad, wanted, mode):
    function = sc.checked(x=sc.Spec(values=values))(lambda x: tf.size(x))
    run = mode.prepare(function, [exactly(good, dtype)])
    for _ in range(2):
        assert run(exactly(good, dtype)) == len(good)
    # The native kernel writes a limit as a number of the dtype that it compares in.
    with rejected(f"x[{len(good)}] is" if mode.engine == "native" else f"must be {wanted}"):
        run(exactly([*good, bad], dtype))


# The dtype, that of the limit n, n, the range, a number that passes and one that does not.
SIZES = [
    (tf.uint64, tf.int32, 5, sc.within(None, "{n}"), 4, 2**63 + 1),
    (tf.uint64, tf.int64, -5, sc.within("{n}", 9), 0, 2**64 - 1),
    (tf.int64, tf.uint64, 2**63, sc.within(0, "{n}"), 2**63 - 1, -1),
    (tf.int8, tf.int32, 300, sc.within(0, "{n}"), 127, -1),
    (tf.uint8, tf.int32, -1, sc.within(None, "{n}", closed=True), None, 0),
    (tf.int32, tf.int64, 2**31, sc.within("{n}"), None, 2**31 - 1),
    (tf.int64, tf.int64, 2**40, sc.within(0, "{n}+1"), 2**40, 2**40 + 1),
    (tf.bfloat16, tf.int32, 257, sc.within(0, "{n}"), 256, 258),
    (tf.float64, tf.int64, 2**53 + 1, sc.within("{n}"), 2**53 + 2, 2**53),
    (tf.float32, tf.int64, 2**63 - 1, sc.within(0, "{n}", closed=True), 2**62, 2**63),
]


@pytest.mark.parametrize("mode", [*ENGINES, on_native(XLA)], ids=lambda mode: mode.name)
@pytest.mark.parametrize(("dtype", "kind", "n", "values", "good", "bad"), SIZES)
def test_limits_that_are_tensors_compare_exactly(dtype, kind, n, values, good, bad, mode):
    function = sc.checked(x=sc.Spec(values=values))(lambda x, n: tf.size(x))
    good, n = [] if good is None else [good], exactly(n, kind)
    run = mode.prepare(function, [exactly(good, dtype), n])
    for _ in range(2):
        assert run(exactly(good, dtype), n) == len(good)
    if XLA_CALLS_BACK or not mode.xla:
        with rejected(f"x[{len(good)}] is"):
            run(exactly([*good, bad], dtype), n)


@pytest.mark.parametrize(
    ("values", "good", "bad"),
    [
        (sc.within(2**53 + 1), [2**53 + 1, 1e30], [2**53, 1e30]),
        (sc.within(-1, 2**63 + 1), [-1, 2**63], [-1, 2**63 + 1]),
        (sc.within(0, 2**70 + 1), 2**70, 2**70 + 1),
        (sc.within(2049), np.float16(2050), np.float16(2048)),
        (sc.finite, [10**400, 0.5], [1, NAN]),
    ],
)
def test_python_and_numpy_numbers_compare_exactly(values, good, bad):
    for _ in range(2):
        sc.check(good, sc.Spec(values=values))
        with rejected("but must be"):
            sc.check(bad, sc.Spec(values=values))


@on_each_engine
def test_the_ranges_of_ops_compare_exactly(mode):
    run = mode.prepare(lambda x: sc.ops.one_hot(x, 300), [tf.constant([0], tf.uint8)])
    assert run(tf.constant([255], tf.uint8)).shape == (1, 300)
    run = mode.prepare(lambda x: sc.ops.one_hot(x, 3), [tf.constant([0], tf.uint8)])
    run(tf.constant([2], tf.uint8))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices.*255.*must be in \[-1, 3\)"):
        run(tf.constant([255], tf.uint8))


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e4m3fnuz"])
def test_xla_compiles_a_check_of_a_narrow_dtype(name):
    if not (XLA_CALLS_BACK and narrow(name)):
        pytest.skip("needs TensorFlow 2.20")
    function = sc.checked(x=IDS)(lambda x: tf.size(x))
    assert XLA.run(function, exactly([1], narrow(name))) == 1
    with rejected("x[1] is"):
        on_native(XLA).run(function, exactly([1, 6], narrow(name)))


@pytest.mark.parametrize("has_gpu", [False, True])
@pytest.mark.parametrize("mode", ENGINES[1:], ids=lambda mode: mode.name)
def test_every_node_is_marked(mode, has_gpu, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] * has_gpu)
    run = mode.prepare(lambda x: tf.sin(sc.check(x, IDS)), [tf.ones([1])])
    run(tf.ones([1]))
    with rejected("value[1] is"):
        run(tf.constant([1.0, 7.0]))
    ops = run.get_concrete_function().graph.get_operations()
    found = {op: {nodes.ENFORCES, marks.PART} & set(op.node_def.attr) for op in ops}
    assert {op.type for op in ops if not found[op]} <= {"Placeholder", "Sin", "Identity", "NoOp"}
    enforcing = [op.type for op in ops if nodes.ENFORCES in found[op]]
    is_direct = mode.engine == "native" and not has_gpu
    assert enforcing[0] == ("TfshapecheckValues" if is_direct else "Assert")


def test_programs_that_need_a_runtime_of_their_own():
    command, root = (
        [sys.executable, "-m", "tests.runtime.values.value_programs"],
        ROOT,
    )
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["v1", "dtensor", "reset"], done.stderr[-3000:]


@pytest.mark.parametrize("dtype", [tf.int8, tf.int32, tf.int64, tf.bfloat16], ids=lambda d: d.name)
def test_no_op_that_a_gpu_leaves_to_the_host_reads_the_tensor(dtype):
    def body(x):
        return verdicts.first_fault(x, *verdicts.operands(Allowed(1, 5), dtype))

    graph = traced(body, [tf.TensorSpec([7, 11], dtype)]).get_concrete_function().graph
    readers = [op for op in graph.get_operations() if any(x.shape == [7, 11] for x in op.inputs)]
    assert len(readers) > 2
    for op in readers:
        assert not any(x.dtype == tf.int32 for x in op.inputs[:1]) or op.type in (
            "Cast",
            "Bitcast",
        ), op.type
        assert op.type != "Min" or dtype.is_floating


@pytest.mark.parametrize("dtype", [tf.int32, tf.float32], ids=lambda dtype: dtype.name)
def test_an_eager_tensor_stays_on_its_device_unless_it_fails(dtype, monkeypatch):
    monkeypatch.setattr(private.EagerTensor, "backing_device", "/device:GPU:0")
    monkeypatch.setattr(private, "array_of", None)
    good, bad = tf.constant([1, 4], dtype), tf.constant([1, 5], dtype)
    with mock.patch.object(checks, "at_hand", side_effect=AssertionError("copied")):
        for _ in range(2):
            sc.check(good, IDS)
    with rejected("value[1] is 5"):
        sc.check(bad, IDS)
