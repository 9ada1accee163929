"""Everywhere that TensorFlow runs a function: control flow, gradients, tf.data and exports."""

import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfshapecheck as sc
from tests.modes import EAGER, NONE_DIMS, XLA, ones, rejected, signature, traced

GOOD, BAD = ones((2, 5), (2, 5)), ones((2, 5), (2, 1))
SAYS = "y axis 1 is 1, but t = 5"


def unchecked(x, y):
    return x * x * x + y


@sc.checked(x="b t", y="b t", returns="b t>=1")
def cube(x, y):
    return x * x * x + y


def in_cond(f, x, y):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: f(x, y), lambda: x)


def in_while(f, x, y):
    step = lambda i, z: (i + 1, z + f(x, y))  # noqa: E731
    return tf.while_loop(lambda i, z: i < 2, step, (0, x), maximum_iterations=2)[1]


def in_map_fn(f, x, y):
    return tf.map_fn(lambda scale: f(x * scale, y), tf.constant([1.0, 2.0]))


def in_vectorized_map(f, x, y):
    return tf.vectorized_map(lambda pair: f(*pair), (tf.stack([x, x]), tf.stack([y, y])))


def in_custom_gradient(f, x, y):
    return tf.custom_gradient(lambda x: (f(x, y), lambda up: up * 7))(x)


def in_recompute_grad(f, x, y):
    return tf.recompute_grad(f)(x, y)


def in_jacobian(f, x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        z = f(x, y)
    return tape.batch_jacobian(z, x)


def in_forward_mode(f, x, y):
    with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
        z = f(x, y)
    return accumulator.jvp(z)


def gradient(function, x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        z = function(x, y)
    return z, tape.gradient(z, x)


def in_second_derivative(f, x, y):
    return gradient(lambda x, y: gradient(f, x, y)[1], x, y)[1]


def in_inner_function(f, x, y):
    return traced(f, signature(GOOD))(x, y)


PLACES = [value for name, value in list(globals().items()) if name.startswith("in_")]


@pytest.mark.parametrize("mode", [EAGER, NONE_DIMS, XLA], ids=lambda mode: mode.name)
@pytest.mark.parametrize("place", PLACES, ids=lambda place: place.__name__)
def test_values_gradients_and_errors(place, mode):
    def through(f):
        return mode.prepare(lambda x, y: gradient(lambda x, y: place(f, x, y), x, y), GOOD)

    checked = through(cube)
    for actual, expected in zip(checked(*GOOD), through(unchecked)(*GOOD), strict=True):
        np.testing.assert_array_equal(actual, expected)
    with rejected(SAYS):
        checked(*BAD)


@pytest.mark.parametrize("mode", [NONE_DIMS, XLA], ids=lambda mode: mode.name)
@pytest.mark.parametrize("place", [in_cond, in_while, in_map_fn])
def test_a_scope_reaches_into_a_branch_and_nothing_leaks_out(place, mode):
    def body(x, y):
        scope = sc.Scope()
        scope.check(x, "b t", name="x")

        def inside(x, y):
            scope.check(tf.concat([x, x], 0), "inner t")
            return scope.check(y, "b t", name="y") * x * tf.cast(scope["inner"], tf.float32)

        result = place(inside, x, y)
        assert "inner" not in scope
        scope.check(x, "inner t")
        return result, scope["t"], scope["inner"]

    assert [int(size) for size in mode.run(body, *GOOD)[1:]] == [5, 2]
    with rejected(SAYS):
        mode.run(body, *BAD)


def test_a_size_for_each_row_of_a_vectorized_map():
    def body(x, y):
        sizes = tf.stack([tf.shape(y)[1], tf.shape(x)[1]])
        return tf.vectorized_map(lambda t: sc.check(y, "_ t", t=t, name="y") + 1, sizes)

    XLA.run(body, *GOOD)
    NONE_DIMS.run(body, *GOOD)
    with rejected("y axis 1 is 1, but t ="):
        NONE_DIMS.run(body, *BAD)


def test_a_check_outside_a_vectorized_map_takes_zero_rows(any_mode):
    def body(x):
        return tf.vectorized_map(tf.negative, sc.check(x, "_ 3", name="x"))

    assert any_mode.run(body, tf.ones([0, 3])).shape == (0, 3)
    with rejected("x axis 1"):
        any_mode.run(body, tf.ones([0, 4]))


def test_under_init_scope():
    def body(x, y):
        with tf.init_scope():
            sc.checked(x="b t", y="b t")(lambda x, y: tf.ones(1))(x, y)
        return x

    NONE_DIMS.run(body, *GOOD)
    with rejected(SAYS):
        NONE_DIMS.run(body, *BAD)


def test_branches_may_bind_a_name_differently():
    def body(x):
        scope = sc.Scope()
        branches = [lambda n=n: tf.size(scope.check(tf.ones(n), "n")) for n in (2, 3)]
        return tf.cond(x[0] > 0, *branches)

    assert NONE_DIMS.run(body, tf.ones(1)) == 2


def test_a_branch_that_is_not_taken_is_not_checked_at_run_time():
    function = NONE_DIMS.prepare(lambda x, y: in_cond(cube, x, y), GOOD)
    function(-BAD[0], BAD[1])
    with rejected(SAYS):
        function(*BAD)


def pairs(last):
    widths = tf.data.Dataset.from_tensor_slices([5, 5, last])
    return widths.map(lambda n: (tf.ones([2, 5]), tf.ones([2, n])))


PIPELINES = {
    "check_dataset": lambda ds: sc.check_dataset(ds, ("b t", "b t")),
    "map": lambda ds: ds.map(cube),
    "parallel map": lambda ds: ds.map(cube, num_parallel_calls=2),
    "filter": lambda ds: ds.filter(lambda x, y: tf.reduce_sum(cube(x, y)) > 0),
    "batched": lambda ds: sc.check_dataset(ds, ("b t", "b t")).batch(1).prefetch(1),
}


@pytest.fixture(params=["stock", "native"])
def engine(request):
    with sc.config_context(engine=request.param):
        yield


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines_check_each_element_and_can_be_checkpointed(name, tmp_path):
    iterator = iter(PIPELINES[name](pairs(5)))
    next(iterator)
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    path = checkpoint.save(tmp_path / "iterator")
    assert len(list(iterator)) == 2
    checkpoint.restore(path)
    assert len(list(iterator)) == 2
    with rejected("axis 1 is 1, but t = 5"):
        list(PIPELINES[name](pairs(1)))


@pytest.mark.usefixtures("engine")
def test_a_value_check_in_a_pipeline_can_be_checkpointed(tmp_path):
    spec = sc.Spec("", values=sc.within(0, 2))
    iterator = iter(sc.check_dataset(tf.data.Dataset.range(3), spec))
    assert next(iterator) == 0
    tf.train.Checkpoint(iterator=iterator).save(tmp_path / "iterator")
    with rejected("element is 2, but must be in [0, 2)"):
        list(iterator)


def test_check_dataset_keeps_order_cardinality_and_structure():
    data = tf.data.Dataset.range(7).map(lambda i: {"x": [i, i], "y": (i,)}).batch(3)
    checked = sc.check_dataset(data, {"x": "b d", "y": ["b"]}, d=2)
    assert (checked.cardinality(), checked.element_spec) == (3, data.element_spec)
    assert [batch["y"][0].numpy().tolist() for batch in checked] == [[0, 1, 2], [3, 4, 5], [6]]


@pytest.mark.parametrize("engine", ["stock", "native"])
@pytest.mark.parametrize("values", [(), sc.finite], ids=["shapes", "values"])
def test_check_dataset_with_and_without_control_flow(values, engine):
    def first(shape):
        data = tf.data.Dataset.from_tensors(shape).map(tf.ones)
        with sc.config_context(engine=engine):
            return next(iter(sc.check_dataset(data, sc.Spec("n n", values=values))))

    assert first([2, 2]).shape == (2, 2)
    with rejected("element axis 1 is 3, but n = 2"):
        first([2, 3])


def test_check_dataset_judges_the_element_spec_at_once():
    data = tf.data.Dataset.from_tensors((tf.ones([2, 3]),))
    assert sc.check_dataset(data, ("b 3",)) is data
    with rejected("element[0] axis 1 is 3, but must be 4"):
        sc.check_dataset(data, ("b 4",))
    with pytest.raises(TypeError, match=r"takes a tf\.data\.Dataset, not a list"):
        sc.check_dataset([1], "")


def test_ignore_errors_drops_the_bad_element():
    assert len(list(PIPELINES["check_dataset"](pairs(1)).ignore_errors())) == 2


def test_a_saved_model_needs_only_tensorflow(tmp_path):
    module = tf.Module()
    module.f = traced(cube, signature(GOOD))
    tf.saved_model.save(module, tmp_path)
    script = (
        "import sys; sys.modules['tfshapecheck'] = None\n"
        f"import tensorflow as tf; model = tf.saved_model.load({str(tmp_path)!r})\n"
        "print(model.f(tf.ones((2, 5)), tf.ones((2, 5))).shape)\n"
        "model.f(tf.ones((2, 5)), tf.ones((2, 1)))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "(2, 5)\n"
    assert "[cube: y axis 1 is] [1] [but t =] [5]" in result.stderr


@pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter")
def test_tflite_converts_to_builtins():
    @sc.checked(x=sc.Spec("*b 2*h", values=sc.finite), y="*#b #h", where="h % 2 == 0")
    def function(x, y):
        scope = sc.Scope.current()
        return x[:, : scope["h"]] * y + tf.cast(scope["*b"][0], tf.float32)

    concrete = traced(function, signature(GOOD)).get_concrete_function()
    model = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()).convert()
    run = tf.lite.Interpreter(model_content=model).get_signature_runner()
    (result,) = run(a_0=np.ones((3, 4), np.float32), a_1=np.ones((3, 2), np.float32)).values()
    assert result.tolist() == [[4, 4]] * 3


def test_a_frozen_graph():
    weight = tf.Variable(2.0)
    concrete = traced(lambda x, y: cube(x, y) * weight, signature(GOOD)).get_concrete_function()
    frozen = convert_variables_to_constants_v2(concrete)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(frozen.graph.as_graph_def(), name="")

        def run(values):
            feeds = {t.name: np.asarray(v) for t, v in zip(frozen.inputs, values, strict=True)}
            return session.run(frozen.outputs[0].name, feeds)

        assert run(GOOD)[0, 0] == 4
        with rejected(SAYS):
            run(BAD)


def with_a_variable(x, y):
    return x * y * tf.Variable(tf.ones([]) * 2)


@pytest.mark.parametrize(
    "function",
    [
        cube,
        sc.checked(x="b t", y="b t")(with_a_variable),
        sc.checked(x="b t", y="b t")(lambda x, y: x + x),
        lambda x, y: sc.checked(x="b t", y="b t")(lambda x, y: x)(x * 2, y),
        lambda x, y: sc.check({"x": x * 2, "y": y}, sc.each("b t"))["x"],
    ],
)
def test_a_v1_session(function):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, y = (tf.compat.v1.placeholder(tf.float32, [None, None]) for _ in range(2))
        z = function(x, y)
        session.run(tf.compat.v1.global_variables_initializer())
        assert session.run(z, {x: np.ones((2, 5)), y: np.ones((2, 5))})[0, 0] == 2
        with rejected(SAYS):
            session.run(z, {x: np.ones((2, 5)), y: np.ones((2, 1))})


def test_values_in_a_v1_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.int16, [None])
        y = sc.check(x, sc.Spec(values=sc.within(0, 2)))
        assert session.run(y, {x: [1]}) == 1
        with rejected("value[1] is 2, but must be in [0, 2)"):
            session.run(y, {x: [1, 2]})


def test_pickling():
    offset = 1

    @sc.checked(x="b t", y=lambda: sc.Spec("b t", dtype=tf.float32), returns="b t")
    def local(x, y):
        return x + y * offset

    local(*GOOD)
    assert pickle.loads(pickle.dumps(cube)) is cube
    for original in (local, sc.checked(x="_ _")(local)):
        copy = pickle.loads(cloudpickle.dumps(original))
        for function in (copy, copy, NONE_DIMS.prepare(copy, GOOD)):
            assert function(*GOOD)[0, 0] == 2
            with rejected(SAYS):
                function(*BAD)
