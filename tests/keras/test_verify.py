"""`verify` on a model: both phases, the compiled loss and metrics, and subclassed models."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras.support import library  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore")

SPARSE = "sparse_categorical_crossentropy"


def compiled(lib, loss, width=3, **options):
    x = lib.Input((2,))
    model = lib.Model(x, lib.layers.Dense(width, name="price")(x))
    model.compile("sgd", loss, **options)
    return model


def found(model, *specs):
    return "\n".join(map(str, sc.verify(model, *specs).findings))


def test_targets_and_weights_as_in_fit(lib):
    model = compiled(lib, "mse")
    assert not found(model) + found(model, "b 2", "b 3") + found(model, "b 2", "b 3", "b")
    assert "of output price" in found(model, "b 2", "b 1")
    assert "sample_weight" in found(model, "b 2", "b 3", "b 3")


def test_a_loss_and_a_metric_that_want_different_targets(lib):
    assert not found(compiled(lib, SPARSE, metrics=["accuracy"]))
    assert "Metric categorical_accuracy" in found(
        compiled(lib, SPARSE, metrics=["categorical_accuracy"])
    )


def test_several_outputs(lib):
    x = lib.Input((2,))
    model = lib.Model(x, [lib.layers.Dense(3, name=name)(x) for name in ("kind", "box")])
    model.compile("sgd", {"box": "mse", "kind": SPARSE}, metrics={"box": ["mae"], "kind": ["acc"]})
    assert not found(model)
    model.compile("sgd", {"box": "mse", "kind": SPARSE}, metrics={"kind": ["mae"]})
    assert "of output kind" in found(model)


def test_a_custom_loss(lib):
    assert not found(compiled(lib, lambda y, p: tf.square(y - p)[:, 0], 1))
    assert "test_verify.py" in found(compiled(lib, lambda y, p: tf.square(y - p[:, 0]), 1))
    assert "the loss" in found(compiled(lib, lambda _, p: tf.reduce_mean(p, 0)), "8 2", "8 3")


def test_a_custom_loss_may_want_any_target(lib):
    def likelihood(y, p):
        return tf.square(tf.reshape(y, [-1]) - p[:, 0]) / p[:, 1]

    def boxes(y, p):
        return tf.reduce_sum(y[:, :, 7] * p[:, :1], 1)

    for loss in (likelihood, boxes):
        assert not found(compiled(lib, loss))


def test_the_model_and_its_metrics_stay_as_they_were(lib):
    loss, metric = lib.losses.MeanSquaredError(), lib.metrics.F1Score(name="f1")
    model = compiled(lib, loss, metrics=[metric, "accuracy"])

    def state():
        return [m.name for m in model.metrics], len(metric.variables), set(vars(loss))

    before = state()
    assert not found(model)
    assert state() == before
    model.test_on_batch(tf.ones((2, 2)), tf.ones((2, 3)))


def test_ids_under_xla_are_reported_only_where_no_step_raises_on_them(lib):
    layer = sc.keras.enforce(lib.layers.Embedding(5, 2))
    model = lib.Sequential([lib.Input((1,), dtype="int32"), layer])
    model.compile("sgd", "mse", jit_compile=True)
    assert [finding.kind for finding in sc.verify(model).findings] == ["not-enforced"]
    assert not found(sc.keras.enforce(model))


def test_a_fault_in_training_alone(lib):
    class Noise(lib.layers.Layer):
        spec = "b 2"

        def call(self, x, training=False):
            return sc.check(x, self.spec) if training else x

    layer = Noise()
    model = lib.Sequential([lib.Input((2,)), layer])
    assert not found(model)
    layer.spec = "b 3"
    assert "must be 3" in found(model)


def test_a_subclassed_model(lib):
    class Model(lib.Model):
        def call(self, inputs):
            return tf.gather(tf.ones((5, 3)), inputs["ids"]) * inputs["scale"]

    class Declared(Model):
        @tf.function(input_signature=[tf.TensorSpec([None, 3])])
        def call(self, x):
            return x

    called = Model()
    with pytest.raises(TypeError, match="does not know its inputs"):
        sc.verify(called)
    called({"ids": tf.constant([0, 1]), "scale": tf.ones((2, 1))})
    for model in (called, Declared()):
        model.compile("sgd", SPARSE)
        assert not found(model)
        model.compile("sgd", SPARSE, metrics=["mae"])
        assert "Metric m" in found(model)
