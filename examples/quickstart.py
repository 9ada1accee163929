"""Two mistakes that broadcast, so that TensorFlow raises nothing and the result is simply wrong.

The first is in train.py, which knows nothing of tfshapecheck. The second is a mask of shape
[batch, 1] in place of [batch, time], which a contract catches in every mode.
"""

import os
import re
import subprocess
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

import tfshapecheck as sc

print("$ tfshapecheck run train.py")
run = subprocess.run(
    [sys.executable, "-m", "tfshapecheck", "run", "train.py"],
    cwd=os.path.dirname(os.path.abspath(__file__)),
    env={**os.environ, "TF_ENABLE_ONEDNN_OPTS": "0"},  # or TensorFlow prints a notice
    capture_output=True,
    text=True,
)
print(run.stderr)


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

print("Now a function with a contract.")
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
