"""Contracts on layers, losses and models, in Keras 3 and in tf_keras."""

import importlib
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras.support import library, refused  # noqa: F401
from tests.modes import NONE_DIMS, ones, rejected
from tests.paths import TESTS

STORED = TESTS / "data" / "check_format_1.keras"


def check_layer(lib):
    return (
        sc.keras.Check
        if lib is keras
        else importlib.import_module("tfshapecheck.keras.legacy").Check
    )


# Three ways to say that `weights` has the length of `x`, which would otherwise broadcast.


def with_decorator(lib, x, weights):
    class Weigh(lib.layers.Layer):
        @sc.checked(inputs=("b t d", "b t 1"), returns="b t d")
        def call(self, inputs):
            return inputs[0] * inputs[1]

    return Weigh(name="guarded")([x, weights])


def with_layer(lib, x, weights):
    return lib.layers.Multiply()(check_layer(lib)(["b t d", "b t 1"], name="guarded")([x, weights]))


def with_check(lib, x, weights):
    return lib.layers.Multiply()(sc.check([x, weights], ["b t d", "b t 1"]))


def with_scope(lib, x, weights):
    scope = sc.Scope(one=1)
    return lib.layers.Multiply()([scope.check(x, "b t d"), scope.check(weights, "b t one")])


@sc.checked(x="b t d", weights="b t {one}")
def with_function(lib, x, weights, one=1):
    return lib.layers.Multiply()([x, weights])


def with_enforce(lib, x, weights):
    return lib.layers.MultiHeadAttention(1, 2, name="guarded")(x, x, weights)


def weighted_model(lib, way, lengths=(None, None)):
    inputs = [lib.Input((lengths[0], 2)), lib.Input((lengths[1], 1))]
    model = lib.Model(inputs, lib.layers.Dense(1)(way(lib, *inputs)), name="net")
    return sc.keras.enforce(model) if way is with_enforce else model


def batches(last_length, with_targets):
    def generate():
        for t, s in [(3, 3), (4, 4), (5, last_length)]:
            inputs = tuple(ones((2, t, 2), (2, s, 1)))
            yield (inputs, tf.ones((2, t, 1))) if with_targets else (inputs,)

    inputs = (tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None, 1]))
    specs = (inputs, inputs[1]) if with_targets else (inputs,)
    return tf.data.Dataset.from_generator(generate, output_signature=specs)


@pytest.mark.parametrize("way", [with_decorator, with_layer, with_check, with_scope, with_function])
def test_a_provable_mismatch_fails_while_the_model_is_built(lib, way):
    weighted_model(lib, way, (5, 5))
    with refused("axis 1 is 1, but t = 5"):
        weighted_model(lib, way, (5, 1))


def test_enforce_fails_on_a_symbolic_call(lib):
    def block(x):
        return inner(lib.layers.Dense(x.shape[-1])(x))

    class Inner(lib.Model):
        def __init__(self):
            super().__init__()
            self.norm = lib.layers.LayerNormalization()

        def call(self, x):
            return self.norm(x)

    inner = sc.keras.enforce(Inner())
    block(lib.Input((4,)))
    with refused("axis 1 is 1, but must be 4"):
        block(lib.Input((1,)))


@pytest.mark.parametrize(
    "way", [with_decorator, with_layer, with_check, with_scope, with_function, with_enforce]
)
def test_eager_and_traced_calls(lib, way):
    model = weighted_model(lib, way)
    good, bad = (ones((2, 5, 2), (2, s, 1)) for s in (5, 1))
    for run in (lambda *x: model(list(x)), NONE_DIMS.prepare(lambda *x: model(list(x)), good)):
        run(*good)
        with refused("axis 1"):
            run(*bad)


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("way", [with_decorator, with_layer, with_enforce])
def test_the_third_batch(lib, way, jit_compile):
    model = weighted_model(lib, way)
    # One output a sample, so that batches of different lengths can be joined.
    model = lib.Model(
        model.inputs, lib.layers.GlobalAveragePooling1D(keepdims=True)(model.output), name="net"
    )
    model.compile("sgd", "mse", jit_compile=jit_compile)
    for method, has_targets in [(model.fit, True), (model.evaluate, True), (model.predict, False)]:
        method(batches(5, has_targets), verbose=0)
        with refused("axis 1", "net", "guarded"):
            method(batches(1, has_targets), verbose=0)


def test_keras_passes_what_it_would_have(lib):
    seen = {}

    class Asks(lib.layers.Layer):
        @sc.checked(x="b t d", mask="b t")
        def call(self, x, mask=None, training=None):
            seen.update(mask=mask is not None, training=training)
            return x

    class AsksNothing(lib.layers.Layer):
        @sc.checked(x="b t d")
        def call(self, x):
            return x

    model = lib.Sequential([lib.layers.Embedding(3, 2, mask_zero=True), Asks(), AsksNothing()])
    model(tf.constant([[1, 0]]), training=True)
    assert seen == {"mask": True, "training": True}


class Cross(keras.layers.Layer):
    @sc.checked(where="{width} % {heads} == 0")
    def __init__(self, width, heads=2, **options):
        super().__init__(**options)
        self.width, self.heads = width, heads

    @sc.checked(q_shape="b _ {self.width}", k_shape="b _ d")
    def build(self, q_shape, k_shape):
        self.kernel = self.add_weight(shape=(sc.Scope.current()["d"], self.width))

    @sc.checked(q="b t _", k="b s _", k_mask="b s")
    def call(self, q, k, q_mask=None, k_mask=None):
        self.got_masks = (q_mask is not None, k_mask is not None)
        return q


def test_init_build_and_named_masks():
    layer = Cross(4)
    k = keras.layers.Embedding(3, 6, mask_zero=True)(keras.Input((None,), dtype="int32"))
    layer(keras.Input((None, 4)), k)
    assert (layer.kernel.shape, layer.got_masks) == ((6, 4), (False, True))
    assert layer.get_config()["width"] == 4
    with rejected("{width} % {heads} == 0 does not hold ({width} = 5, {heads} = 2)"):
        Cross(5)
    with refused("Cross.build in cross", "q_shape axis 2 is 3, but {self.width} = 4"):
        Cross(4, name="cross")(*ones((2, 5, 3), (2, 7, 6)))


def test_errors_give_the_path_through_the_model(lib):
    class Leaf(lib.layers.Layer):
        @sc.checked(x="b 2")
        def call(self, x):
            return x

    inner = lib.Sequential([lib.Input((None,)), Leaf(name="leaf")], name="inner")
    model = lib.Sequential([lib.Input((None,)), inner], name="outer")
    model(tf.ones((1, 2)))
    with rejected("Leaf.call in outer/inner/leaf: x axis 1 is 3, but must be 2"):
        model(tf.ones((1, 3)))


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("place", ["loss", "metric", "train_step"])
def test_losses_metrics_and_steps(lib, place, jit_compile):
    def contract(here, **specs):
        return sc.checked(**specs) if here == place else lambda function: function

    class Loss(lib.losses.Loss):
        @contract("loss", y_true="b t 1", y_pred="b t 1", returns="b t")
        def call(self, y_true, y_pred):
            return tf.square(y_true - y_pred)[..., 0]

    class Metric(lib.metrics.Mean):
        @contract("metric", y_true="b t 1", y_pred="b t 1", sample_weight="b")
        def update_state(self, y_true, y_pred, sample_weight=None):
            return super().update_state(y_true - y_pred)

    class Model(lib.Sequential):
        @contract("train_step", data=("b t 2", "b t 1"))
        def train_step(self, data):
            return super().train_step(data)

    model = Model([lib.Input((None, 2)), lib.layers.Dense(1)])
    model.compile("sgd", Loss(), metrics=[Metric()], jit_compile=jit_compile)
    model.fit(batches(5, False).map(lambda x: x), verbose=0)
    with refused("axis 1"):
        model.fit(batches(1, False).map(lambda x: x), verbose=0)


def trained_weights(lib, checked):
    def contract(**specs):
        return sc.checked(**specs) if checked else lambda function: function

    class Head(lib.layers.Dense):
        @contract(x="b d>=1", returns="b 3")
        def call(self, x):
            return super().call(x)

    def check(spec):
        return [check_layer(lib)(spec)] if checked else []

    lib.utils.set_random_seed(0)
    lib.mixed_precision.set_global_policy("mixed_float16")
    try:
        layers = lib.layers
        model = lib.Sequential(
            [
                lib.Input((None,), dtype="int32"),
                layers.Embedding(9, 4, mask_zero=True),
                *check("b t>=2 4"),
                layers.Dropout(0.2, seed=1),
                layers.GlobalAveragePooling1D(),
                Head(
                    3,
                    activation="softmax",
                    dtype="float32",
                    bias_initializer=lambda *_, **__: tf.constant([50.0, 0, 0]),
                ),
                *check("b>=1 3"),
            ]
        )
    finally:
        lib.mixed_precision.set_global_policy("float32")
    if checked:
        sc.keras.enforce(model)
    model.compile(
        lib.mixed_precision.LossScaleOptimizer(lib.optimizers.SGD(), initial_scale=2),
        "sparse_categorical_crossentropy",
    )
    ids, labels = tf.constant([[1, 2, 0], [3, 0, 0], [4, 5, 6]]), tf.constant([0, 1, 2])
    data = tf.data.Dataset.from_tensor_slices((ids, labels)).repeat(3).batch(2)
    start = model.get_weights()
    model.fit(data, verbose=0)
    assert not np.array_equal(start[0], model.get_weights()[0])
    return model.get_weights()


def test_training_gives_identical_weights(lib):
    for plain, checked in zip(trained_weights(lib, False), trained_weights(lib, True), strict=True):
        np.testing.assert_array_equal(plain, checked)


def test_the_layer_keeps_dtypes_and_numbers(lib):
    lib.mixed_precision.set_global_policy("mixed_float16")
    try:
        inputs = {"x": lib.Input((1,)), "ids": lib.Input((1,), dtype="int32")}
        outputs = check_layer(lib)({"x": "b 1", "ids": "b 1"})(inputs)
    finally:
        lib.mixed_precision.set_global_policy("float32")
    assert [tf.as_dtype(outputs[key].dtype) for key in inputs] == [tf.float32, tf.int32]
    x = tf.constant([[70000.1]])
    assert lib.Model(inputs, outputs)({"x": x, "ids": tf.constant([[1]])})["x"] == x


def stored_model(lib):
    inputs = {"ids": lib.Input((None,), dtype="int32"), "parts": lib.Input((None, None))}
    spec = {
        "ids": sc.Spec("b t", dtype=tf.int32, values=sc.within(0, "v")),
        "parts": sc.each(sc.Spec("b t *{tail}", values=sc.finite)),
        "extra": sc.optional(("b", None)),
    }
    outputs = check_layer(lib)(spec, where="t <= v", v=5, tail=[2], name="check")(inputs)
    return lib.Model(inputs, lib.layers.Rescaling(2)(outputs["parts"]))


def assert_is_the_stored_model(model):
    def call(ids, shape):
        return model({"ids": tf.constant(ids), "parts": tf.ones(shape)})

    assert call([[0, 4]], (1, 2, 2)).numpy().tolist() == [[[2, 2], [2, 2]]]
    for ids, shape, says in [
        ([[0, 4]], (1, 3, 2), "inputs.parts axis 1"),
        ([[0, 4]], (1, 2, 1), "{tail}"),
        ([[0] * 6], (1, 6, 2), "t <= v does not hold"),
        ([[0, 5]], (1, 2, 2), "but must be in [0, 5)"),
    ]:
        with refused(says):
            call(ids, shape)


def test_the_layer_survives_saving_and_cloning(lib, tmp_path):
    model = stored_model(lib)
    model.save(tmp_path / "model.keras")
    assert_is_the_stored_model(lib.models.load_model(tmp_path / "model.keras"))
    assert_is_the_stored_model(lib.models.clone_model(model))
    model.export(str(tmp_path / "export"))
    loaded = tf.saved_model.load(tmp_path / "export")
    as_given = dict if lib is keras else lambda inputs: list(inputs.values())
    assert_is_the_stored_model(lambda inputs: loaded.serve(as_given(inputs)))


def test_a_file_in_format_1_loads():
    assert_is_the_stored_model(keras.models.load_model(STORED))
    code = f"import keras, tfshapecheck; keras.models.load_model({str(STORED)!r})"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("change", "says"), [({"format": 3}, "upgrade tfshapecheck"), ({"spec": "[1"}, "damaged")]
)
def test_a_config_that_cannot_be_read(change, says):
    config = sc.keras.Check("b t").get_config()
    sc.keras.Check.from_config(config)
    with pytest.raises(sc.SpecError, match=says):
        sc.keras.Check.from_config(config | change)


@pytest.mark.parametrize("make", ["add_weight", "variable"])
def test_a_refused_assignment_leaves_nothing(lib, make, tmp_path):
    def weight(layer, shape):
        if make == "add_weight":
            return layer.add_weight(name="kernel", shape=shape, initializer="uniform")
        return (keras if lib is keras else tf).Variable(tf.random.uniform(shape), name="kernel")

    class Scale(lib.layers.Layer):
        kernel = sc.attribute("{self.width}")

        def __init__(self, refuse=False, **options):
            super().__init__(**options)
            self.width = 2
            self.kernel = kept = weight(self, (2,))
            self.other = weight(self, (5,))
            for wrong in [lambda: weight(self, (3,)), lambda: self.other] if refuse else []:
                with rejected("but {self.width} = 2"):
                    self.kernel = wrong()
            assert self.kernel is kept

        def call(self, x):
            return x * self.kernel

        def get_config(self):
            return {}

    model = lib.Sequential([lib.Input((2,)), Scale(refuse=True)])
    assert [tuple(w.shape) for w in model.weights] == [(2,), (5,)]
    model.save(tmp_path / "model.keras")
    loaded = lib.models.load_model(tmp_path / "model.keras", {"Scale": Scale})
    np.testing.assert_array_equal(loaded(tf.ones((1, 2))), model(tf.ones((1, 2))))


def test_attributes_on_a_plain_class():
    class Base:
        rate = sc.attribute(sc.Spec("", values=sc.within(0, 1)))
        table = sc.attribute("_ 2")

    class Wider(Base):
        table = sc.attribute("_ 3")

    thing = Wider()
    assert not hasattr(thing, "rate")
    for _ in range(2):
        thing.rate, thing.table = 0.5, [[1, 2, 3]]
        with rejected("Base.rate: rate is 1.5, but must be in [0, 1)"):
            thing.rate = 1.5
        with rejected("Wider.table: table axis 1 is 2, but must be 3"):
            thing.table = [[1, 2]]
    assert (thing.rate, thing.table) == (0.5, [[1, 2, 3]])
