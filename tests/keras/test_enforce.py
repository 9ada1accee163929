"""`enforce` on stock layers and whole models."""
# ruff: noqa: E501

import copy
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras.support import library, refused  # noqa: F401
from tests.modes import NONE_DIMS, XLA, ones, rejected
from tfshapecheck.keras import parameters


def with_input_spec(layers, **spec):
    layer = layers.Activation("relu")
    layer.input_spec = layers.InputSpec(**spec)
    return layer


def state(layer, x, h):
    return layer(x, initial_state=[h])


def masked(layer, x, mask):
    return layer(x, mask=mask > 0)


def attend(layer, x, mask):
    return layer(x, x, attention_mask=mask > 0)


def plain(layer, *inputs):
    return layer(*inputs, training=True)


LAYERS = {
    "InputSpec": (lambda L: with_input_spec(L, shape=(None, 5)), [(2, 5)], [(2, 3)], "axis 1 is 3, but must be 5"),
    "Dense": (lambda L: L.Dense(2), [(2, 3, 4)], [(2, 3, 1)], "axis 2 is 1, but must be 4"),
    "LayerNorm": (lambda L: L.LayerNormalization(), [(2, 4)], [(2, 1)], "axis 1 is 1, but must be 4"),
    "BatchNorm": (lambda L: L.BatchNormalization(), [(2, 4)], [(2, 1)], "axis 1 is 1, but must be 4"),
    "PReLU": (lambda L: L.PReLU(), [(2, 4)], [(2, 1)], "axis 1 is 1, but must be 4"),
    "PReLU shared": (lambda L: L.PReLU(shared_axes=[1]), [(2, 3, 4)], [(2, 5, 1)], "axis 2 is 1, but must be 4"),
    "Conv": (lambda L: L.Conv2D(1, 3), [(1, 3, 3, 2)], [(1, 2, 3, 2)], "axis 1 is 2, but _>=3 does not hold"),
    "Conv dilated": (lambda L: L.Conv1D(1, 2, dilation_rate=3), [(1, 4, 2)], [(1, 3, 2)], "_>=4 does not hold"),
    "Conv channels": (lambda L: L.Conv1D(1, 3, padding="same"), [(1, 1, 2)], [(1, 1, 4)], "axis 2 is 4, but must be 2"),
    "Transpose": (lambda L: L.Conv1DTranspose(1, 3), [(1, 1, 2)], [(1, 1, 4)], "axis 2 is 4, but must be 2"),
    "Separable": (lambda L: L.SeparableConv2D(1, 2), [(1, 2, 2, 2)], [(1, 2, 1, 2)], "_>=2 does not hold"),
    "Pooling": (lambda L: L.MaxPooling1D(3), [(1, 3, 2)], [(1, 2, 2)], "_>=3 does not hold"),
    "Dropout": (lambda L: L.Dropout(0.5, noise_shape=(1, 4)), [(2, 4)], [(2, 1)], "axis 1 is 1, but must be 4"),
    "LSTM": (lambda L: L.LSTM(2), [(2, 3, 4)], [(2, 3, 1)], "axis 2 is 1, but must be 4"),
    "Bidirectional": (lambda L: L.Bidirectional(L.GRU(2)), [(2, 3, 4)], [(2, 3, 1)], "axis 2 is 1, but must be 4"),
    "TimeDistributed": (lambda L: L.TimeDistributed(L.LayerNormalization()), [(2, 3, 4)], [(2, 3, 1)], "is 1, but must be 4"),
    "RNN state": (lambda L: L.SimpleRNN(2), [(2, 3, 4), (2, 2)], [(2, 3, 4), (1, 2)], "axis 0 is 1, but b = 2", state),
    "RNN mask": (lambda L: L.SimpleRNN(2), [(2, 3, 4), (2, 3)], [(2, 3, 4), (2, 4)], "mask axis 1 is 4, but t = 3", masked),
    "attention": (lambda L: L.MultiHeadAttention(2, 2), [(2, 3, 4), (2, 5, 4)], [(2, 3, 4), (1, 5, 4)], "value axis 0 is 1, but b = 2"),
    "attention mask": (lambda L: L.MultiHeadAttention(2, 2), [(2, 3, 4), (2, 1, 3)], [(2, 3, 4), (2, 3)], "attention_mask axis 0 is 2, but must be 1 or t = 3", attend),
}  # fmt: skip


@pytest.mark.parametrize("name", LAYERS)
def test_stock_layers(lib, name):
    make, good, bad, says, call = (*LAYERS[name], plain)[:5]
    layer = make(lib.layers)
    call(layer, *ones(*good))
    sc.keras.enforce(layer)

    def run(*inputs):
        return call(layer, *inputs)

    run(*ones(*good))
    with rejected(says):
        run(*ones(*bad))
    for mode in (NONE_DIMS, XLA):
        mode.run(run, *ones(*good))
        with rejected(says):
            mode.run(run, *ones(*bad))


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_can_be_enforced_before_it_is_built(lib, name):
    make, good, bad, says, call = (*LAYERS[name], plain)[:5]
    layer = sc.keras.enforce(make(lib.layers))

    def run(*inputs):
        return call(layer, *inputs)

    run(*ones(*good))
    with rejected(says):
        NONE_DIMS.run(run, *ones(*bad))


@pytest.mark.parametrize("wrong", [-1, 5])
def test_embedding_ids(lib, wrong):
    layer = sc.keras.enforce(lib.layers.Embedding(5, 2))
    for run in (layer, NONE_DIMS.prepare(layer, [tf.constant([[0]])])):
        run(tf.constant([[0, 4]]))
        with refused(f"{wrong}", "but must be in [0, 5)"):
            run(tf.constant([[0, wrong]]))


def test_an_embedding_takes_flags(lib):
    assert sc.keras.enforce(lib.layers.Embedding(2, 3))(tf.constant([True])).shape == (1, 3)


def test_a_reversed_embedding_takes_vectors():
    if not hasattr(keras.layers, "ReversibleEmbedding"):
        pytest.skip("this Keras has none")
    layer = sc.keras.enforce(keras.layers.ReversibleEmbedding(5, 2))
    assert layer(-9 * tf.ones((1, 2)), reverse=True).shape == (1, 5)
    with refused("but must be in [0, 5)"):
        layer(tf.constant([5]))


def test_a_window_of_one_adds_no_check(lib):
    def count(layer):
        traced = tf.function(layer).get_concrete_function(tf.TensorSpec([None, None, 2]))
        return len(traced.graph.get_operations())

    for size in (1, 2):
        layer = lib.layers.Conv1D(1, size)
        layer.build((None, None, 2))
        assert (count(layer) == count(sc.keras.enforce(layer))) == (size == 1)


def test_an_input_spec_is_reworded_on_placeholders_and_for_shapes_alone(lib):
    layer = sc.keras.enforce(with_input_spec(lib.layers, shape=(None, 5), dtype="float32"))
    layer(lib.Input((5,)))
    with refused("axis 1 is 3, but must be 5"):
        layer(lib.Input((3,)))
    with pytest.raises(ValueError, match="expected dtype=float32"):
        layer(tf.ones((2, 5), tf.int32))
    with sc.config_context(level="off"), pytest.raises(ValueError, match="expected shape"):
        layer(tf.ones((2, 3)))


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_uses_its_own_weights(lib, copied):
    layer, x = sc.keras.enforce(lib.layers.Dense(1, kernel_initializer="ones")), tf.ones((1, 2))
    layer(x)
    other = copied(layer)
    other.kernel.assign(tf.zeros((2, 1)))
    assert (float(layer(x)[0, 0]), float(other(x)[0, 0])) == (2, 0)


def test_a_saved_model_of_tf_keras_holds_the_checks(tmp_path):
    lib = pytest.importorskip("tf_keras")
    layers = [lib.Input((None, 1)), lib.layers.Conv1D(1, 3), lib.layers.BatchNormalization()]
    sc.keras.enforce(lib.Sequential(layers)).save(tmp_path)
    module = tf.saved_model.load(str(tmp_path))
    loaded = tf.function(lambda x: module(x), [tf.TensorSpec([None, None, 1])])
    assert loaded(tf.ones((1, 3, 1))).shape == (1, 1, 1)
    with rejected("_>=3 does not hold"):
        loaded(tf.ones((1, 2, 1)))


@pytest.mark.parametrize("name", LAYERS)
def test_every_parameter_is_watched(lib, name):
    make, good, _, _, call = (*LAYERS[name], plain)[:5]
    layer = make(lib.layers)
    call(layer, *ones(*good))
    for one in (layer, getattr(layer, "cell", layer)):
        specs = parameters.specs(one)
        assert {attribute: parameters.spec(one, attribute) for attribute in specs} == specs


def test_parameters_are_checked_at_once_and_on_assignment(lib):
    dense, dropout = lib.layers.Dense(2), lib.layers.Dropout(0.5)
    model, bystander = lib.Sequential([lib.Input((3,)), dense, dropout]), lib.layers.Dropout(0.5)
    dropout.rate = 1.5
    with rejected("rate is 1.5, but must be in [0, 1]"):
        sc.keras.enforce(model)
    assert "call" not in vars(dense)
    dropout.rate = 0.5
    sc.keras.enforce(model)
    dropout.rate, bystander.rate = 0.25, 7
    with rejected("rate is 1.5, but must be in [0, 1]"):
        dropout.rate = 1.5
    with rejected("kernel axis 0 is 4, but must be 3"):
        dense.kernel = tf.Variable(tf.ones((4, 2)))
    dense.bias = tf.ones(2)
    with rejected("bias axis 0 is 1, but must be 2"):
        dense.bias = tf.ones(1)
    assert (dropout.rate, tuple(dense.kernel.shape)) == (0.25, (3, 2))


def test_enforce_twice_then_undo(lib, tmp_path):
    def make():
        layers = [lib.layers.Conv1D(1, 3, name="conv"), lib.layers.Dropout(0.5, name="drop")]
        return lib.Sequential([lib.Input((None, 1), name="in"), *layers], name="net")

    model, other = make(), make()
    good, short = ones((1, 3, 1), (1, 2, 1))
    config, weights = model.get_config(), model.get_weights()
    for _ in range(2):
        model.predict(np.ones((1, 4, 1)), verbose=0)
        assert sc.keras.enforce(model) is model
    model.predict(good, verbose=0)
    with refused("does not hold"):
        model.predict(short, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = lib.models.load_model(tmp_path / "model.keras")
    assert model.get_config() == config
    np.testing.assert_array_equal(loaded.get_weights()[0], weights[0])
    sc.keras.enforce(model, False)
    model.layers[-1].rate = 7
    for unchecked in (other, loaded, model):
        assert NONE_DIMS.run(lambda x, m=unchecked: m(x, training=False), short).shape[0] == 1


def test_a_text_model_with_ragged_lengths(lib):
    layers = lib.layers
    ids = lib.Input((None,), dtype="int32")
    x = layers.Embedding(9, 4, mask_zero=True)(ids)
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    x = layers.LayerNormalization()(layers.MultiHeadAttention(2, 2)(x, x))
    model = sc.keras.enforce(lib.Model(ids, layers.Dense(1)(layers.GRU(2)(x))))
    model.compile("sgd", "mse")
    rows = tf.ragged.constant([[1], [2], [3, 4, 5], [6], [7, 8]])
    data = tf.data.Dataset.from_tensor_slices(rows).map(lambda row: (row, [1.0])).padded_batch(2)
    assert np.isfinite(model.fit(data, verbose=0).history["loss"][0])


# `run.py corpus` enforces every family.
@pytest.mark.parametrize("family", ["ConvNeXtTiny", "EfficientNetB0", "MobileNetV3Small"])
def test_no_false_alarm_on_applications(family):
    model = getattr(keras.applications, family)(weights=None, include_top=False, pooling="avg")
    images = tf.ones((1, *[model.input_shape[1] or 80] * 2, 3))
    expected = model(images)
    np.testing.assert_array_equal(sc.keras.enforce(model)(images), expected)
    traced = tf.function(model, [tf.TensorSpec(model.input_shape)], autograph=False)
    np.testing.assert_allclose(traced(images), expected, atol=1e-4)
    with rejected("axis 3 is 1, but must be 3"):
        model(images[..., :1])
