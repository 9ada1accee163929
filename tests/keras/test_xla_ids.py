"""Ids in a step that Keras has XLA compile."""

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.keras.support import library  # noqa: F401
from tests.modes import rejected

pytestmark = pytest.mark.filterwarnings("ignore")

GOOD, BAD, Y = np.array([[0], [4]] * 2), np.array([[0], [9], [1], [1]]), np.ones((4, 1, 2))
SAYS = "one of inputs is 9, but must be in [0, 5)"


def compiled(model, **options):
    model.compile("sgd", "mse", jit_compile=True, **options)
    return sc.keras.enforce(model)


def embedding(lib, **options):
    layers = [lib.Input((1,), dtype="int32"), lib.layers.Embedding(5, 2, name="words")]
    return compiled(lib.Sequential(layers, name="net"), **options)


def test_each_kind_of_step(lib):
    model = embedding(lib)
    for run in (model.fit, model.evaluate, lambda x, _, verbose: model.predict(x, verbose=verbose)):
        with rejected(f"Embedding.call in net/words: {SAYS}") as caught:
            run(BAD, Y, verbose=0)
        assert caught.value.called_from.file == __file__
        run(GOOD, Y, verbose=0)
    assert "train_step" not in vars(model)
    sc.keras.enforce(model, False).train_on_batch(BAD, Y)


def test_a_bad_step_among_several_in_one_execution(lib):
    model = embedding(lib, steps_per_execution=2)
    model.fit(GOOD, Y, batch_size=2, shuffle=False, verbose=0)
    with rejected(SAYS):
        model.fit(BAD, Y, batch_size=2, shuffle=False, verbose=0)


def test_a_lower_level_checks_no_id(lib):
    with sc.config_context(level="shapes"):
        embedding(lib).test_on_batch(BAD, Y)


def test_in_a_branch_of_a_tf_function_that_is_exported_later(lib, tmp_path):
    class Model(lib.Model):
        def __init__(self):
            super().__init__()
            self.words = lib.layers.Embedding(5, 2)
            self.words.build((None, 1))

        @tf.function
        def call(self, ids):
            vectors = tf.zeros([tf.shape(ids)[0], 1, 2])
            if tf.reduce_sum(ids) > 0:
                vectors = self.words(ids)
            return vectors

        @tf.function
        def test_step(self, data):
            return {"sum": tf.reduce_sum(self(data[0]))}

    model = Model()
    model(GOOD)
    compiled(model).test_on_batch(GOOD, Y)
    with rejected(SAYS):
        model.test_on_batch(BAD, Y)
    with rejected("but must be in [0, 5)"):
        model(BAD)
    tf.saved_model.save(model, tmp_path, {"call": model.call.get_concrete_function(GOOD)})


def test_in_a_vectorized_map():
    keras = pytest.importorskip("keras")
    layer = keras.layers.TimeDistributed(keras.layers.Embedding(5, 2))
    model = compiled(keras.Sequential([keras.Input((None, 1), dtype="int32"), layer]))

    def data(ids):
        specs = tf.TensorSpec([None, None, 1], tf.int32), tf.TensorSpec([None, None, 1, 2])
        rows = [(ids[None], Y[None])]
        return tf.data.Dataset.from_generator(lambda: rows, output_signature=specs)

    model.fit(data(GOOD), verbose=0)
    with rejected(SAYS):
        model.fit(data(BAD), verbose=0)


def test_in_a_layer_that_is_computed_again_for_its_gradient():
    keras = pytest.importorskip("keras")
    with keras.RematScope():
        layer = keras.layers.Embedding(5, 2)
    model = compiled(keras.Sequential([keras.Input((1,)), layer]))
    model.train_on_batch(GOOD, Y)
    with rejected(SAYS):
        model.train_on_batch(BAD, Y)


def test_under_a_strategy(lib):
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = embedding(lib)
    model.evaluate(GOOD, Y, verbose=0)
    with rejected(SAYS):
        model.evaluate(BAD, Y, verbose=0)
