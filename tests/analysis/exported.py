"""The model in tests/saved_models/contracts_*. `python -m tests.analysis.exported DIR` saves it."""

import sys

import tensorflow as tf

import tfshapecheck as sc


@sc.checked(x="b t", Mask="b t", returns="b")
def total(x, Mask, axis):  # an export writes the names of arguments in lower case
    return tf.reduce_sum(x * Mask, axis)


def save(directory, axis=0):
    module = tf.Module()
    module.serve = tf.function(
        lambda x, Mask: total(x, Mask, axis), [tf.TensorSpec([None] * 2)] * 2
    )
    tf.saved_model.save(module, str(directory))


if __name__ == "__main__":
    save(sys.argv[1])
