"""What both engines owe to XLA, to devices and to the runtime around them."""

import subprocess
import sys
import textwrap

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import (
    NONE_DIMS,
    RELOADED,
    UNKNOWN_RANK,
    XLA,
    on_native,
    ones,
    rejected,
    signature,
    traced,
)
from tfshapecheck.runtime.compat import functions
from tfshapecheck.runtime.graph import marks, origins
from tfshapecheck.runtime.graph.sources import Contents, ShapeOf

VECTOR, SCALAR = tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)


@pytest.fixture(params=["stock", "native"])
def engine(request):
    with sc.config_context(engine=request.param):
        yield request.param


# The stock engine runs a few asserts one by one, puts more in a branch, and splits many in calls.
@pytest.fixture(params=[2, 5, 34], ids="{}-items".format)
def count(request):
    return request.param


def each_is_square(*items):
    sc.check(items, sc.each("n n"), name="v")
    return items[0] * 2


def items(count, last):
    return ones(*[(3, 3)] * (count - 1), last)


@pytest.mark.parametrize(
    "mode", [NONE_DIMS, UNKNOWN_RANK, XLA, RELOADED, on_native(XLA)], ids=lambda mode: mode.name
)
def test_the_one_wrong_size_is_named(mode, count):
    mode.run(each_is_square, *items(count, (3, 3)))
    with rejected(f"v[{count - 1}] axis 1 is 7, but n = 3 (from v[0] axis 0)", shows_sizes=True):
        mode.run(each_is_square, *items(count, (3, 7)))


@pytest.mark.parametrize("count", [2, 5])
def test_xla_checks_the_rest_of_many_sizes_beside_one_from_data(engine, count):
    def body(*items):
        rows = tf.boolean_mask(items[0], items[0][:, 0] > 0)
        return each_is_square(rows, *items[1:-1], tf.transpose(rows), items[-1])[0, 0]

    def other_body(*items):
        rows = tf.boolean_mask(items[0], items[0][:, 0] > 0)
        return tf.reduce_sum(sc.check((rows, *items), sc.each("_ n"), name="v")[0])

    assert XLA.run(body, *items(count, (3, 3))) == 2
    with rejected(f"v[{count}] axis 1 is 7, but n = 3"):
        XLA.run(other_body, *items(count, (3, 7)))


@pytest.mark.parametrize("count", [2, 5])
def test_many_checks_in_a_vectorized_map_with_a_gradient(engine, count):
    def body(*items):
        with tf.GradientTape() as tape:
            tape.watch(items[0])
            y = tf.vectorized_map(lambda s: each_is_square(*(x * s for x in items)), tf.ones(2))
        return tape.gradient(y, items[0])

    assert NONE_DIMS.run(body, *items(count, (3, 3)))[0, 0] == 4
    with rejected("axis 1 is 7, but n = 3"):
        NONE_DIMS.run(body, *items(count, (3, 7)))


def test_many_checks_in_a_dataset_that_is_checkpointed(engine, count, tmp_path):
    def pipeline(last):
        shapes = tf.data.Dataset.from_tensors(last).repeat(2)
        data = shapes.map(lambda shape: (*[tf.ones(shape * 0 + 3)] * (count - 1), tf.ones(shape)))
        return iter(sc.check_dataset(data, sc.each("n n"), name="v"))

    iterator = pipeline([3, 3])
    next(iterator)
    tf.train.Checkpoint(iterator=iterator).save(tmp_path / "saved")
    with rejected("axis 1 is 7, but n = 3"):
        next(pipeline([3, 7]))


@pytest.mark.parametrize("spec", ["n n", sc.Spec("n n", values=sc.finite)], ids=["shape", "values"])
def test_a_called_function_with_a_native_check_can_be_checkpointed(native, spec, tmp_path):
    def save(function, shape):
        data = tf.data.Dataset.from_tensors(shape).repeat(2).map(lambda s: tf.ones([s[0], s[1]]))
        iterator = iter(data.map(tf.function(function)))
        next(iterator)
        tf.train.Checkpoint(iterator=iterator).save(tmp_path / "saved")

    save(lambda x: sc.check(x, spec), [2, 2])
    with rejected("value axis 1 is 3, but n = 2"):
        save(lambda x: sc.check(x, spec), [2, 3])
    with pytest.raises(tf.errors.FailedPreconditionError, match="RandomUniform is stateful"):
        save(lambda x: sc.check(x, spec) * tf.random.uniform([]), [2, 2])


@pytest.mark.parametrize("count", [5])
def test_many_checks_convert_to_tflite_builtins(count):
    function = traced(each_is_square, signature(items(count, (3, 3)))).get_concrete_function()
    model = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert()
    assert b"tfshapecheck" not in model


def test_a_function_with_the_name_of_a_dataset_is_gated(engine):
    def body(x):
        return sc.check(x, "n n") * 2

    body.__name__ = "Dataset_map_body"
    function = tf.function(body, [tf.TensorSpec([None, None])], jit_compile=True)
    function(tf.ones((2, 2)))
    with rejected("value axis 1 is 3, but n = 2"):
        function(tf.ones((2, 3)))


def size(x):
    return tf.shape(x)[0]


def check_size(y, n):
    return sc.check(y, "n", n=n) * 2


ROUTES = {
    "result of a call": lambda x, y, p: check_size(y, traced(size, None)(x)),
    "argument of a call": lambda x, y, p: traced(check_size, None)(y, size(x)),
    "branch": lambda x, y, p: check_size(y, tf.cond(p > 0, lambda: size(x), lambda: size(x))),
    "chosen branch": lambda x, y, p: check_size(
        y, tf.cond(size(x) > 1, lambda: size(x), lambda: 1)
    ),
    "loop": lambda x, y, p: check_size(
        y, tf.while_loop(lambda i, n: i < p, lambda i, n: (i + 1, n), (0, size(x)))[1]
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_xla_follows_a_size_and_takes_no_tensor_for_a_constant(engine, route):
    function = traced(ROUTES[route], [VECTOR, VECTOR, SCALAR], jit_compile=True)
    good = [*ones(3, 3), tf.constant(1)]
    function(*good)
    assert "f32[3]{0} parameter(1)" in function.experimental_get_compiler_ir(*good)("hlo")
    with rejected("value axis 0 is 4, but n = 3"):
        function(*ones(3, 4), 1)


def test_which_inputs_xla_may_not_know():
    def body(x, p):
        sizes = [size(x) + 1, p, traced(size, None)(x), tf.cast(x[0], tf.int32)]
        assert origins.ungated([ShapeOf(x), *map(Contents, sizes)]) == [2, 3, 4]
        return check_size(x, sizes[0]), check_size(x, p)

    ops = traced(body, [VECTOR, SCALAR]).get_concrete_function().graph.get_operations()
    checks = [op.node_def.attr for op in ops if marks.CHECK in op.node_def.attr]
    assert [marks.UNGATED in attrs for attrs in checks] == [False, True]


def test_every_node_of_a_check_is_marked(engine):
    function = traced(lambda x: sc.check(x, "n n"), [tf.TensorSpec([None, None])])
    _, *ops, _, _ = function.get_concrete_function().graph.get_operations()  # less the results
    found = [{marks.CHECK, marks.PART} & set(op.node_def.attr) for op in ops]
    assert found == [{marks.PART}] * (len(found) - 1) + [{marks.CHECK}]


@pytest.mark.skipif(tf.__version__.startswith("2.16."), reason="has no such pipeline")
@pytest.mark.parametrize("count", [2, 5])
def test_the_mlir_bridge_of_a_tpu_keeps_the_gates(engine, count):
    def on_a_tpu(*items):
        return tf.compat.v1.tpu.rewrite(each_is_square, list(items))

    function = tf.function(on_a_tpu, autograph=False)
    concrete = function.get_concrete_function(*signature(items(count, (3, 3))))
    text = tf.mlir.experimental.convert_function(concrete)
    text = tf.mlir.experimental.run_pass_pipeline(text, "tf-replicated-clustering-bridge-v2")
    assert text.count('"tf.Slice"') >= 2 * count - 1


@pytest.mark.parametrize("count", [2, 5])
def test_sizes_stay_on_the_host_and_tensors_on_their_device(engine, count):
    def body(*items):
        with tf.device("/job:worker/device:GPU:1"):
            return each_is_square(*map(tf.sin, items))

    graph = traced(body, signature(items(count, (3, 3)))).get_concrete_function().graph
    ours = [
        op for op in graph.get_operations() if {marks.CHECK, marks.PART} & set(op.node_def.attr)
    ]
    for op in ours:
        dtypes = {tensor.dtype for tensor in op.inputs}
        if dtypes:
            where = "GPU:1" if tf.float32 in dtypes else "CPU:0"
            assert op.device == f"/job:worker/device:{where}", op.name
    # An inlined call puts each input where its producer is, and int64 on a GPU is in its memory.
    sizes = [tensor for tensor in ours[-1].inputs if tensor.dtype == tf.int64]
    assert all(tensor.device.endswith("CPU:0") for tensor in sizes)
    assert len(sizes) == (count if engine == "stock" else 0)


@pytest.mark.skipif(not hasattr(tf.config.experimental, "enable_mlir_bridge"), reason="is gone")
@pytest.mark.parametrize("count", [2, 5])
def test_the_mlir_bridge_rejects_a_broken_contract(engine, count):
    tf.config.experimental.enable_mlir_bridge()
    try:
        assert functions.is_for_the_mlir_bridge()
        XLA.run(each_is_square, *items(count, (3, 3)))
        with pytest.raises(tf.errors.OpError, match=r"axis 1 is \?, but n = \?.*; contract at"):
            XLA.run(each_is_square, *items(count, (3, 7)))
    finally:
        tf.config.experimental.disable_mlir_bridge()
    assert not functions.is_for_the_mlir_bridge()


def test_a_check_neither_starts_the_eager_runtime_nor_outlives_it():
    script = """
        import pytest
        import tensorflow as tf
        import tfshapecheck as sc
        from tensorflow.experimental import dtensor
        from tests.modes import NONE_DIMS, ones, rejected

        def check(engine, x):
            with sc.config_context(engine=engine):
                return sc.check(x, "n n n n n")

        def trace():
            for engine in ("stock", "native"):
                NONE_DIMS.run(lambda x: check(engine, x), tf.ones([1] * 5))
                with rejected("value axis 4 is 2, but n = 1"):
                    NONE_DIMS.run(lambda x: check(engine, x), tf.ones([1, 1, 1, 1, 2]))

        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [None] * 5)
            results = [check(engine, x) for engine in ("stock", "native")]
        tf.config.threading.set_inter_op_parallelism_threads(1)
        with tf.compat.v1.Session(graph=graph) as session:
            for result in results:
                session.run(result, {x: [[[[[1]]]]]})
                with rejected("value axis 4 is 2, but n = 1"):
                    session.run(result, {x: [[[[[1, 1]]]]]})
        trace()
        dtensor.initialize_accelerator_system("CPU", experimental_reset_context=True)
        trace()
    """
    command = [sys.executable, "-c", f"exec(compile({textwrap.dedent(script)!r}, 'a.py', 'exec'))"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("spec", ["*b", "*#b"])
def test_xla_checks_each_axis_of_a_long_run_that_holds_a_size_from_data(engine, spec):
    def body(x, y, keep):
        x, y = (tf.gather(one, tf.where(keep)[:, 0]) for one in (x, y))
        return tf.reduce_sum(sc.check((x, y), ("*b", spec), name="v")[0])

    specs = [tf.TensorSpec(None), tf.TensorSpec(None), tf.TensorSpec([None], tf.bool)]
    function, keep = traced(body, specs, jit_compile=True), tf.constant([True, False, True])
    good, rest = (3, 4), (1,) * 12
    assert function(*ones(good + rest, good + rest), keep) == 8
    with rejected("v[1] axes"):
        function(*ones(good + rest, (3, 5, *rest)), keep)
