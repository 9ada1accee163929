"""Value checks that configure or reset TensorFlow's runtime. `test_values` runs this file."""

import pytest
import tensorflow as tf
from tensorflow.experimental import dtensor
from tensorflow.python.eager import context

import tfshapecheck as sc

IDS = sc.Spec(values=sc.within(0, 5))
SAYS = r"(?s)value.{1,3}1,? 2.{1,4}is.{1,3}7.*in \[0, 5\)"
GOOD, BAD = [[0, 1, 2, 3], [4, 0, 1, 2]], [[0, 1, 2, 3], [4, 0, 7, 9]]

with tf.Graph().as_default() as graph:
    fed = tf.compat.v1.placeholder(tf.int32, [None, None])
    total = tf.reduce_sum(sc.check(fed, IDS))
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

with tf.compat.v1.Session(graph=graph) as session:
    assert session.run(total, {fed: GOOD}) == 13
    with pytest.raises(tf.errors.InvalidArgumentError, match=SAYS):
        session.run(total, {fed: BAD})
print("v1")


def body(x):
    return tf.reduce_sum(sc.check(x, IDS))


mesh = dtensor.create_mesh([("x", 2)], devices=["CPU:0", "CPU:1"])


def sharded(numbers, dtype):
    whole = dtensor.copy_to_mesh(tf.constant(numbers, dtype), dtensor.Layout.replicated(mesh, 2))
    return dtensor.relayout(whole, dtensor.Layout([dtensor.UNSHARDED, "x"], mesh))


for dtype in (tf.float32, tf.int32):
    for run in (body, body, tf.function(body, autograph=False)):
        assert run(sharded(GOOD, dtype)).numpy() == 13
        with pytest.raises(tf.errors.InvalidArgumentError, match=SAYS):
            run(sharded(BAD, dtype)).numpy()
        context.async_clear_error()
print("dtensor")

dtensor.initialize_accelerator_system("CPU", experimental_reset_context=True)
again = tf.function(body, autograph=False)
assert again(tf.constant(GOOD)) == 13
with pytest.raises(tf.errors.InvalidArgumentError, match=SAYS):
    again(tf.constant(BAD))
print("reset")
