import sys

import keras
import numpy as np
import tensorflow as tf

from tfshapecheck.runtime.compat import origins


def test_converted_code_is_traced_to_its_definition():
    found = []

    def outer():
        def inner():
            pass

        look(inner)

    @tf.autograph.experimental.do_not_convert
    def look(function):
        found.append(origins.start_of(function.__code__))

    tf.function(outer)()
    assert found == [(__file__, outer.__code__.co_firstlineno + 1)]


def test_an_array_becomes_a_constant_in_one_place():
    array, seen = np.ones(3), []
    sys.setprofile(
        lambda f, *_: f.f_code is origins.CONVERSION and seen.append(f.f_locals["value"])
    )
    try:
        tf.convert_to_tensor(array)
    finally:
        sys.setprofile(None)
    assert seen[0] is array


def test_handles_keys_and_counts():
    plain, weight = tf.Variable(1.0), keras.Variable(np.ones(2))
    assert origins.handle_of(plain) is plain.handle
    assert origins.handle_of(weight) is weight.value.handle
    assert origins.handle_of(tf.ones([])) is None
    assert origins.key_of(tf.ones([])) != origins.key_of(tf.ones([]))
    with tf.Graph().as_default() as graph:
        one = tf.constant(1)
    assert (origins.key_of(one), origins.op_count(graph)) == ((one.op, 0), 1)
