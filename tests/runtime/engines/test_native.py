"""The native engine's op: each of its three judges, and where it can stand in a graph."""

import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context, execute

import tfshapecheck as sc
from tests.modes import (
    NONE_DIMS,
    XLA,
    XLA_CALLS_BACK,
    native_message,
    needs_xla_callbacks,
    ones,
    rejected,
    signature,
    traced,
)
from tests.paths import ROOT
from tfshapecheck.core.programs import encoding

pytestmark = pytest.mark.usefixtures("native")

GOOD, BAD = [(2, 5), (2, 5)], [(2, 5), (3, 1)]
SAYS = "y axis 1 is 1, but t = 5 (from x axis 1)"
MESSAGE = f"""pair: y axis 0 is 3, but b = 2 (from x axis 0)
  and {SAYS}
  x  b t  (2, 5)
  y  b t  (3, 1)
           ^  ^
  contract at test_native.py:"""


@sc.checked(x="b t", y="b t")
def pair(x, y):
    return tf.reduce_sum(x) + tf.cast(tf.size(y), x.dtype)


def graph_of(function, *args):
    return traced(function, signature(args)).get_concrete_function().graph


def checks_in(graph):
    return [op for op in graph.get_operations() if op.type == "TfshapecheckShapes"]


def imported(graph_def, *shapes):
    with tf.Graph().as_default():
        feeds = {f"a_{i}": tf.ones(shape) for i, shape in enumerate(shapes)}
        tf.graph_util.import_graph_def(graph_def, input_map=feeds)


def in_a_new_process(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_shape_function_rejects():
    graph_def = graph_of(pair, *ones(*GOOD)).as_graph_def()
    imported(graph_def, *GOOD)
    with pytest.raises(ValueError, match=re.escape(MESSAGE)):
        imported(graph_def, *BAD)  # nothing runs


def test_the_kernel_rejects():
    function = NONE_DIMS.prepare(pair, ones(*GOOD))
    assert function(*ones(*GOOD)) == 20
    with rejected(SAYS) as caught:
        function(*ones(*BAD))
    assert MESSAGE in str(caught.value)
    assert "called from " in native_message(caught.value)


def test_the_xla_kernel_rejects():
    function = XLA.prepare(pair, ones(*GOOD))
    compiled = function.experimental_get_compiler_ir(*ones(*GOOD))("hlo")
    assert "custom-call" not in compiled
    with pytest.raises(ValueError, match=re.escape(MESSAGE)):
        function.experimental_get_compiler_ir(*ones(*BAD))("hlo")  # nothing runs


@needs_xla_callbacks
def test_xla_checks_a_size_that_depends_on_data_when_it_runs():
    def body(x, y):
        return tf.reduce_sum(sc.check((tf.boolean_mask(x, x > 0), y), ("n", "n"), name="v")[0])

    function = XLA.prepare(body, ones([3], [2]))
    assert function([1.0, -1.0, 2.0], [0.0, 0.0]) == 3
    with rejected("v[1] axis 0 is 2, but n = 3 (from v[0] axis 0)"):
        function([1.0, 1.0, 2.0], [0.0, 0.0])


@needs_xla_callbacks
def test_xla_checks_a_size_from_values_without_recompiling():
    def body(x, lengths):
        return sc.check(x, "b t", t=tf.reduce_max(lengths), name="x")

    x = tf.ones((2, 3))
    function = XLA.prepare(body, [x, tf.constant([1, 3])])
    function(x, [1, 3])
    with rejected("x axis 1 is 3, but t = 2"):
        function(x, [1, 2])
    hlo = function.experimental_get_compiler_ir(x, tf.constant([1, 2]))("hlo")
    assert re.search(r"s32\[2\]\S* parameter\(1\)", hlo)


def test_xla_judges_a_size_from_shapes_while_it_compiles():
    def body(x, y):
        return sc.check(x, "n", n=tf.size(y) + 1, name="x")

    compiled = XLA.prepare(body, ones([3], [2])).experimental_get_compiler_ir
    assert "custom-call" not in compiled(*ones([3], [2]))("hlo")
    with pytest.raises(ValueError, match="x axis 0 is 3, but n = 2"):
        compiled(*ones([3], [1]))("hlo")


@needs_xla_callbacks
def test_xla_leaves_a_vectorized_axis_out_of_a_check_that_depends_on_data():
    def body(x, lengths):
        n = tf.reduce_max(lengths)
        return tf.vectorized_map(lambda row: sc.check(row, "n", n=n, name="row") + 1, x)

    XLA.run(body, tf.ones((2, 3)), tf.constant([1, 3]))
    with rejected("row axis 0 is 3, but n = 2"):
        XLA.run(body, tf.ones((2, 3)), tf.constant([1, 2]))


def test_one_node_takes_mixed_dtypes():
    @sc.checked(parts=sc.each("n"))
    def body(*parts):
        return tf.constant(1)

    parts = [tf.ones([2]), tf.constant(["a", "b"]), tf.constant([1, 2]), tf.constant([True, True])]
    graph = graph_of(body, *parts)
    (check,) = checks_in(graph)
    assert [tensor.op.type for tensor in check.inputs] == ["Placeholder"] * 4
    assert not graph.as_graph_def().library.function
    NONE_DIMS.run(body, *parts)
    with rejected("parts[3] axis 0 is 1, but n = 2"):
        NONE_DIMS.run(body, *parts[:3], tf.constant([True]))


def test_a_tensor_on_another_device_gives_only_its_shape():
    def body(x, y):
        with tf.device("CPU:1"):
            x = x + 1
        with tf.device("CPU:0"):
            y = y + 1
        return pair(x, y)

    (check,) = checks_in(graph_of(body, *ones(*GOOD)))
    assert [tensor.dtype for tensor in check.inputs] == [tf.float32, tf.int64]
    assert check.device == check.inputs[0].device != ""


def test_many_failures_are_counted():
    function = sc.checked(parts=sc.each("3"))(lambda *parts: tf.constant(1))
    NONE_DIMS.run(function, *ones(*[[3]] * 25))
    with rejected("parts[19] axis 0 is 2, but must be 3") as caught:
        NONE_DIMS.run(function, *ones(*[[2]] * 25))
    assert "\n  and 5 more\n" in str(caught.value)


def test_ragged_and_variable_values():
    variable = tf.Variable([1.0, 2.0], shape=[None])

    def body(a, b):
        sc.check((a, b, variable), ("n ~t", "n ~t", "n"), name="v")
        return tf.constant(1)

    rows = tf.ragged.constant([[1], [2, 3]])
    NONE_DIMS.run(body, rows, rows)
    with rejected(
        "v[1] axis 1 has length 2 in row 0, but t has length 1 (from v[0] axis 1)"
    ) as caught:
        NONE_DIMS.run(body, rows, tf.ragged.constant([[1, 2], [3]]))
    assert "v[0]  n ~t  (2, None)" in str(caught.value)
    variable.assign([1.0])
    with rejected("v[2] axis 0 is 1, but n = 2"):
        NONE_DIMS.run(body, rows, rows)


def gradient(x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        result = pair(x, y)
    return tape.gradient(result, x)


def jacobian(x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        result = tf.recompute_grad(pair)(x, y) * tf.ones([2])
    return tape.jacobian(result, x)


def in_a_branch(x, y):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: pair(x, y), lambda: 0.0)


def in_a_loop(x, y):
    return tf.while_loop(lambda i, _: i < 2, lambda i, _: (i + 1, pair(x, y)), (0, 0.0))[1]


def vectorized(x, y):
    return tf.vectorized_map(lambda row: pair(row, y), tf.stack([x] * 3))


def vectorized_twice(x, y):
    return tf.vectorized_map(lambda row: vectorized(x, row), tf.stack([y] * 4))


def vectorized_sizes(x, y):
    def one(t):
        return sc.check(y, "_ t", t=t, name="y") + 1

    return tf.vectorized_map(one, tf.stack([tf.shape(y)[1], tf.shape(x)[1]]))


@pytest.mark.parametrize("mode", [NONE_DIMS, XLA], ids=lambda mode: mode.name)
@pytest.mark.parametrize(
    "body",
    [gradient, jacobian, in_a_branch, in_a_loop, vectorized, vectorized_twice, vectorized_sizes],
)
def test_under_transformations(body, mode):
    if body is vectorized_sizes and mode.xla and not XLA_CALLS_BACK:
        pytest.skip("to XLA, the size of each example is data")
    with sc.config_context(level="off"):
        unchecked = mode.run(body, *ones(*GOOD))
    np.testing.assert_array_equal(mode.run(body, *ones(*GOOD)), unchecked)
    with rejected("y axis 1 is 1, but t = 5"):
        mode.run(body, *ones((2, 5), (2, 1)))


def test_a_branch_does_not_capture_what_it_only_checks():
    def body(x, y):
        def branch():
            sc.check((x, y), ("b t", "b t"))
            return tf.reduce_sum(x)

        with tf.GradientTape() as tape:
            tape.watch([x, y])
            result = tf.cond(tf.reduce_sum(x) > 0, branch, lambda: 0.0)
        return tape.gradient(result, [x, y])

    assert [one is None for one in NONE_DIMS.run(body, *ones(*GOOD))] == [False, True]


def test_a_dataset_is_checked_and_its_iterator_can_be_saved(tmp_path):
    def element(n):
        return pair(tf.ones([2, 5]), tf.ones([2, n]))

    iterator = iter(tf.data.Dataset.from_tensor_slices([5, 5, 1]).map(element, 2))
    assert next(iterator) == 20
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    checkpoint.restore(checkpoint.save(tmp_path / "iterator"))
    assert next(iterator) == 20
    with rejected("y axis 1 is 1, but t = 5"):
        next(iterator)


def test_automatic_clustering_leaves_the_op_alone():
    (check,) = checks_in(graph_of(pair, *ones(*GOOD)))
    assert check.get_attr("_XlaCompile") is False


def with_program(change):
    graph_def = graph_of(pair, *ones(*GOOD)).as_graph_def()
    (node,) = (node for node in graph_def.node if node.op == "TfshapecheckShapes")
    node.attr["program"].s = change(node.attr["program"].s)
    return graph_def, node


def body_of(program):
    return program.partition(b"\n")[2]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda p: encoding.sealed(body_of(p), 2), "format version 2, but this library reads up"),
        (lambda p: b"", "damaged"),
        (lambda p: p[:-9], "damaged: its checksum is wrong"),
        (lambda p: p.replace(b"eq", b"le"), "damaged: its checksum is wrong"),
        (lambda p: encoding.sealed(body_of(p).replace(b"eq", b"qe")), "a step is unknown"),
        (lambda p: encoding.sealed(body_of(p).replace(b"pair 2", b"pair 3")), "takes 3 inputs"),
    ],
)
def test_a_bad_program_is_an_error_in_the_shape_function_and_in_the_kernel(change, says):
    def run_kernel(node):  # eager execution skips the shape function
        attrs = ["T", [tf.float32.as_datatype_enum] * 2, "size_count", 0, "value_count", 0]
        attrs += ["program", node.attr["program"].s]
        execute.execute(node.op, 0, ones(*GOOD), tuple(attrs), context.context())

    graph_def, node = with_program(lambda program: program)
    imported(graph_def, *GOOD)
    run_kernel(node)
    graph_def, node = with_program(change)
    with pytest.raises(ValueError, match=says):
        imported(graph_def, *GOOD)
    with pytest.raises(tf.errors.InvalidArgumentError, match=says):
        run_kernel(node)


LATE_LOAD = """
import sys
import tensorflow as tf
import tfshapecheck as sc

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
assert "tfshapecheck.runtime.engines.native" not in sys.modules
tf.function(tf.sin, jit_compile=True)(1.0)  # XLA now has its list of kernels
try:
    tf.saved_model.load(sys.argv[1])
except Exception as error:
    assert "Op type not registered 'Tfshapecheck" in str(error), error
    print("unloaded")
sc.load_ops()
model = tf.saved_model.load(sys.argv[1])
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
sc.set_config(engine="native")
checked = sc.checked(ids="b t", mask="b t")(lambda ids, mask: tf.reduce_sum(ids))
specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None])]
mirrored = tf.function(lambda *a: strategy.reduce("MEAN", strategy.run(checked, a), None), specs)
compiled = tf.function(lambda *a: model.total(*a), specs, jit_compile=True)
for run in (model.total, compiled, mirrored):
    for ids, width in [([[1, 2]], 2), ([[1, 2]], 1), ([[1, 9]], 2)]:
        try:
            print(int(run(tf.constant(ids), tf.ones([1, width]))))
        except tf.errors.InvalidArgumentError as error:
            print(*(line for line in str(error).splitlines() if ", but " in line))
"""


def test_a_model_saved_in_format_1_loads_late_and_runs_under_xla_and_replicas():
    lines = in_a_new_process(LATE_LOAD, ROOT / "tests/saved_models/format_1").splitlines()
    shapes, values = "mask axis 1 is 1, but t = 2", "ids[0, 1] is 9, but must be in [0, 5)"
    outcomes = [values, values if XLA_CALLS_BACK else "10", "10"]
    expected = ["unloaded", *(line for last in outcomes for line in ("3", shapes, last))]
    assert len(lines) == len(expected), lines
    for line, wanted in zip(lines, expected, strict=True):
        assert wanted in line if " " in wanted else wanted == line, lines
