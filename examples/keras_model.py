"""Three ways to check a Keras model. Each stops `fit` at a third batch that would broadcast."""

import os
import re

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import tensorflow as tf

import tfshapecheck as sc


class Weigh(keras.layers.Layer):
    @sc.checked(x="b t d", weights="b t 1", returns="b t d")
    def call(self, x, weights):
        return x * weights


def with_a_contract(x, weights):
    return keras.Model([x, weights], Weigh()(x, weights))


def with_a_layer(x, weights):
    checked = sc.keras.Check(["b t d", "b t 1"])([x, weights])
    return keras.Model([x, weights], keras.layers.Multiply()(checked))


def with_enforce(x, weights):
    attended = keras.layers.MultiHeadAttention(1, 4)(x, x, key=weights)
    return sc.keras.enforce(keras.Model([x, weights], attended))


def batch(length, weights_length):
    x = tf.ones([2, length, 4])
    return (x, tf.ones([2, weights_length, 1])), x


data = tf.data.Dataset.from_tensor_slices(([3, 4, 5], [3, 4, 1])).map(batch)
for build in (with_a_contract, with_a_layer, with_enforce):
    inputs = [keras.Input([None, 4]), keras.Input([None, 1])]
    inner = build(*inputs)
    model = keras.Model(inputs, keras.layers.Dense(4)(inner(inputs)))
    model.compile("sgd", "mse")
    model.fit(data.take(2), shuffle=False, verbose=0)
    try:
        model.fit(data, shuffle=False, verbose=0)
    except tf.errors.InvalidArgumentError as error:
        print(f"{build.__name__}:", *re.findall("assertion failed.*", error.message))
