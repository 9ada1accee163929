"""What `enforce` once broke, or let pass."""
# ruff: noqa: E501

import gc
import inspect
import weakref

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras.support import library, refused  # noqa: F401
from tests.modes import NONE_DIMS, XLA, ones, rejected

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def legacy():
    return pytest.importorskip("tf_keras")


def test_tf_keras_keeps_autograph(legacy):
    class Shift(legacy.layers.Layer):
        def call(self, x):
            if tf.shape(x)[1] > 1:
                x = -x
            return x

    layer = sc.keras.enforce(Shift())
    run = tf.function(layer, [tf.TensorSpec([None, None])])
    assert [float(run(tf.ones((1, n)))[0, 0]) for n in (1, 2)] == [1, -1]
    assert layer(legacy.Input((None,))).shape.rank == 2


def test_a_loss_keeps_autograph(legacy):
    class Clipped(legacy.losses.Loss):
        def call(self, y_true, y_pred):
            if tf.reduce_sum(y_pred) > 1:
                y_pred = 0 * y_pred
            return y_true - y_pred

    model = sc.keras.enforce(legacy.Sequential([legacy.layers.ReLU()]))
    model.compile("sgd", Clipped())
    assert model.test_on_batch(*ones((2, 1), (2, 1))) == 1


def test_a_time_major_mask(legacy):
    lstm = legacy.layers.LSTM(2, time_major=True)
    model = sc.keras.enforce(
        legacy.Sequential([legacy.layers.Embedding(5, 2, mask_zero=True), lstm])
    )
    assert model(tf.ones((3, 4), tf.int32)).shape == (4, 2)
    with rejected("mask axis 0 is 4, but t = 3"):
        lstm(tf.ones((3, 4, 2)), mask=tf.ones((4, 3), tf.bool))


def test_a_negative_shared_axis(lib):
    layer = lib.layers.PReLU(shared_axes=[-1])
    layer(tf.ones((2, 3, 4)))
    assert sc.keras.enforce(layer)(tf.ones((2, 3, 4))).shape == (2, 3, 4)
    with rejected("axis 2 is 1, but must be 4"):
        layer(tf.ones((2, 3, 1)))


def adapted(layers):
    layer = layers.Normalization()
    layer.adapt(tf.ones((3, 4)))
    return layer


def listed(layer, *inputs):
    return layer(list(inputs))


ROWS = {
    "Normalization": (adapted, lambda f, x: f(x), [(2, 4)], [(2, 1)], "is 1, but must be 4"),
    "MultiHeadAttention": (lambda L: L.MultiHeadAttention(2, 2), lambda f, x, m: f(x, x, value_mask=m > 0), [(2, 3, 4), (2, 3)], [(2, 3, 4), (2, 1)], "value_mask axis 1 is 1, but s = 3"),
    "GroupQueryAttention": (lambda L: L.GroupQueryAttention(2, 2, 1), lambda f, q, v, m: f(q, v, attention_mask=m > 0), [(2, 1, 4), (2, 3, 4), (1, 3)], [(2, 1, 4), (2, 3, 4), (2, 3)], "attention_mask axis 0 is 2"),
    "Attention": (lambda L: L.Attention(), listed, [(2, 3, 4), (2, 5, 4)], [(2, 3, 4), (1, 5, 4)], "inputs[1]"),
    "GRUCell": (lambda L: L.GRUCell(3), lambda f, x, h: f(x, [h]), [(2, 4), (2, 3)], [(2, 4), (1, 3)], "states[0]"),
    "Cropping1D": (lambda L: L.Cropping1D(2), lambda f, x: f(x), [(1, 5, 1)], [(1, 3, 1)], "_>4 does not hold"),
}  # fmt: skip


@pytest.mark.parametrize("name", ROWS)
def test_what_keras_lets_pass(lib, name):
    make, call, good, bad, says = ROWS[name]
    if lib is not keras and name in ("MultiHeadAttention", "GroupQueryAttention"):
        pytest.skip("tf_keras has no such argument or layer")
    layer = sc.keras.enforce(make(lib.layers))

    def run(*inputs):
        return call(layer, *inputs)

    for prepared in (run, NONE_DIMS.prepare(run, ones(*good)), XLA.prepare(run, ones(*good))):
        prepared(*ones(*good))
        with rejected(says):
            prepared(*ones(*bad))


def test_a_vector_added_to_a_column(lib):
    layer = sc.keras.enforce(lib.layers.Add())
    with rejected("inputs[1] has rank 1"):
        layer(ones((2, 1), (2,)))
    layer(ones((2, 1), (2, 1)))


def test_merging_keeps_the_broadcasts_that_keras_makes(lib):
    x, position = lib.Input((3, 4)), lib.Input(batch_size=1, shape=(3, 4))
    layer = sc.keras.enforce(lib.layers.Add())
    layer([x, position])
    layer(ones((2, 3, 4), (1, 3, 4)))
    with rejected("inputs[1] has rank 2"):
        layer(ones((3, 3, 4), (3, 4)))
    sc.keras.enforce(lib.layers.Multiply())(ones((2, 3, 3, 4), (2, 4)))


def test_a_cell_adds_no_check_to_the_loop_of_its_layer(lib):
    def loops(layer):
        graph = tf.function(layer).get_concrete_function(tf.TensorSpec([None, None, 2])).graph
        library_ = graph.as_graph_def().library
        return sorted(len(f.node_def) for f in library_.function if "while" in f.signature.name)

    layer = lib.layers.SimpleRNN(2)
    layer.build((None, None, 2))
    assert loops(layer) == loops(sc.keras.enforce(layer)) != []


def test_a_changed_setting_is_seen_by_the_next_eager_call(lib):
    layer, x = sc.keras.enforce(lib.layers.MaxPooling1D(3, padding="same")), tf.ones((1, 2, 1))
    for _ in range(3):
        layer(x)
    layer.padding = "valid"
    with rejected("_>=3 does not hold"):
        layer(x)


def test_methods_look_as_before_and_nothing_is_kept_alive(lib):
    class Model(lib.Model):
        def call(self, x, training=None):
            """Doubles."""
            return 2 * x

    def looks():
        return [(inspect.signature(f), f.__name__, f.__doc__) for f in (model.call, model.compile)]

    model = Model()
    before, names = looks(), set(vars(model))
    assert sc.keras.enforce(model) and looks() == before
    assert set(vars(sc.keras.enforce(model, False))) == names
    sc.keras.enforce(model).compile("sgd", "mse", metrics=["mae"])
    model.compute_loss(None, *ones((1, 1), (1, 1)))
    alive, model = weakref.ref(model), None
    gc.collect()
    assert alive() is None


def test_another_back_end_is_refused(monkeypatch):
    layer = keras.layers.Dense(1)
    with monkeypatch.context() as patch:
        patch.setattr(keras.backend, "backend", lambda: "jax")
        for attempt in (lambda: sc.keras.enforce(layer), lambda: sc.keras.Check("b")):
            with pytest.raises(RuntimeError, match=r"TensorFlow back end, but Keras runs on jax"):
                attempt()
    assert "call" not in vars(layer)
    assert "call" in vars(sc.keras.enforce(layer))
