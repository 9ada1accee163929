"""What the package assumes of the private names of Keras 3 and tf_keras."""

import keras
import pytest
import tensorflow as tf

from tests.keras.support import library  # noqa: F401
from tfshapecheck.runtime.compat import keras as compat


def test_one_method_sees_the_first_argument_before_the_input_spec_does(lib):
    layer = lib.layers.Dense(1)
    layer.build((None, 2))
    name = compat.INPUT_SPEC_METHOD if lib is keras else compat.LEGACY_INPUT_METHOD
    vars(layer)[name] = lambda first, *_: {}[first.shape[1]]
    with pytest.raises(KeyError, match="3"):
        layer(tf.ones((1, 3)))
    if lib is not keras:
        compat.require_legacy_input_spec(layer, tf.ones((1, 2)))
        with pytest.raises(ValueError, match="incompatible"):
            compat.require_legacy_input_spec(layer, tf.ones((1, 3)))


def test_converted():
    def sign(x):
        return 1 if x > 0 else -1

    def run(**options):
        body = compat.converted(sign, tf.function(sign, **options))
        return tf.function(lambda x: body(x), autograph=False)(tf.constant(-2))

    assert run() == -1
    with pytest.raises(TypeError):
        run(autograph=False)


def test_the_insides_of_layers(lib):
    attention = lib.layers.MultiHeadAttention(2, 3)
    assert compat.attention_widths(attention) == {}
    attention(tf.ones((1, 1, 4)), tf.ones((1, 1, 5)), tf.ones((1, 1, 6)))
    assert compat.attention_widths(attention) == {"heads": 2, "query": 4, "value": 5, "key": 6}
    dense = next(layer for layer in compat.sublayers(attention) if layer.name == "query")
    assert vars(dense)[compat.attribute_behind(dense, "kernel")] is dense.kernel
    normalization = lib.layers.Normalization(axis=1)
    normalization.build((None, 3, 2))
    assert compat.normalized_sizes(normalization) == {-2: 3}
    for other in ((1, 2), (1, 1, 2)):
        (merge := lib.layers.Add()).build([(1, 2), other])
        assert compat.aligns_batches(merge) == (len(other) == 3)
    assert compat.mask_of(lib.layers.Masking()(tf.ones((1, 2, 1)))).shape == (1, 2)


def test_forget_new_weight(lib):
    layer = lib.layers.Layer()
    layer.kernel = layer.add_weight(name="kernel", shape=(1,))
    compat.forget_new_weight(layer, layer.kernel, "kernel")
    compat.forget_new_weight(layer, layer.add_weight(name="kernel", shape=(2,)), "kernel")
    assert [tuple(weight.shape) for weight in layer.weights] == [(1,)]


def test_what_a_model_knows_of_its_inputs(lib):
    inputs = {"a": lib.Input((1,))}
    assert compat.model_inputs(lib.Model(inputs, inputs["a"] * 2))["a"] is inputs["a"]

    class Model(lib.Model):
        def call(self, x):
            return x["a"]

    model = Model()
    assert (compat.model_inputs(model), compat.first_arguments(model)) == (None, ())
    model({"a": tf.ones((2, 3))})
    (found,) = compat.first_arguments(model)
    assert list(getattr(found["a"], "shape", found["a"])) == [None, 3]


def test_the_containers_of_a_compiled_model(lib):
    x, loss, metric = lib.Input((1,)), lib.losses.Huber(delta=2.0), lib.metrics.Poisson()
    model = lib.Model(x, [lib.layers.ReLU(name=name)(x) for name in "ba"])
    model.compile("sgd", {"a": loss, "b": "mse"}, metrics={"a": [metric]})
    outputs = [tf.ones((1, 1)), tf.ones((1, 1))]
    losses, metrics = compat.fresh_containers(model, lambda given: given)
    assert compat.losses_by_output(losses, outputs)[1] == (loss, outputs[1])
    assert compat.wrapped_function(loss) == (lib.losses.huber, {"delta": 2.0})
    metrics.update_state(outputs, outputs)
    assert list(compat.metrics_by_output(metrics)) == [(metric, "a")]
    assert not any(container.built for container in compat.containers(model))
    names = []
    compat.replace_losses(losses, lambda old, name: names.append(name) or old)
    assert names == ["b", "a"]
