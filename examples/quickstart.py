"""One mistake, caught in every mode.

A mask of shape [batch, 1] broadcasts against [batch, time], so TensorFlow raises nothing and the
mean is simply wrong.
"""

import os
import re

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

import tfshapecheck as sc


@sc.checked(losses="b t", mask="b t", returns="")
def masked_mean(losses, mask):
    return tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)


losses, good_mask, bad_mask = tf.ones([2, 5]), tf.ones([2, 5]), tf.ones([2, 1])
unknown = [tf.TensorSpec([None, None])] * 2
modes = {
    "Eager": masked_mean,
    "tf.function, while tracing": tf.function(masked_mean),
    "tf.function with unknown sizes, at run time": tf.function(masked_mean, unknown),
    "XLA, while compiling": tf.function(masked_mean, unknown, jit_compile=True),
}

print(f"Unchecked, the mean of ones is {masked_mean.__wrapped__(losses, bad_mask):g}.")
for name, function in modes.items():
    print(f"\n{name}: with the right mask, {function(losses, good_mask):g}. With the wrong one:")
    try:
        function(losses, bad_mask)
    except tf.errors.InvalidArgumentError as error:
        # Leave out the lines that TensorFlow adds around a run-time error.
        ours = re.findall(
            r"assertion failed.*|Expected size.*|(?<={{node )masked_mean: [^}]*", error.message
        )
        print("\n".join(ours) or error.message)
