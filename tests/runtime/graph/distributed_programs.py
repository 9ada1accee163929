"""Programs that need a process of their own, since devices are set up before TensorFlow starts."""

import sys

import keras
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import rejected


@sc.checked(x="b d", y="b", kernel="d", returns="b")
def errors(x, y, kernel):
    return tf.linalg.matvec(x, kernel) - y


def data(count, labels=None):
    def split(ids):
        return tf.ones([tf.size(ids), 3]), tf.ones([labels or tf.size(ids)])

    return tf.data.Dataset.range(count).batch(4).map(split)


def mirrored():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        kernel = tf.Variable(tf.ones(3))
        total = tf.Variable(
            tf.zeros(3),
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )
        model = sc.keras.enforce(
            keras.Sequential([keras.Input((3,)), sc.keras.Check("b 3"), keras.layers.Dense(1)])
        )
        model.compile("sgd", "mse")

    @sc.checked(x="b d", y="b", returns="b")
    def step(x, y):  # on PerReplica values
        return strategy.run(errors, (x, y, kernel))

    def on_replicas(x, y):
        return strategy.run(errors, (x, y, kernel))

    batches = strategy.experimental_distribute_dataset(data(5))
    for function in (step, on_replicas):
        for run in (function, tf.function(function, batches.element_spec)):
            sizes = [[len(part) for part in run(x, y).values] for x, y in batches]
            assert sizes == [[2, 2], [1, 0]], sizes  # the last replica's batch is empty
            (x, _), (_, y) = batches
            with rejected("axis 0 is 1, but b = 2") as caught:
                run(x, y)
            assert ("(replica 0)" in str(caught.value)) == (function is step)
    x, y = next(iter(batches))
    uneven = strategy.experimental_distribute_values_from_function(
        lambda context: tf.ones(2 - context.replica_id_in_sync_group)
    )
    with rejected("y (replica 1) axis 0 is 1, but b = 2"):
        step(x, uneven)
    for variable in (kernel, total):
        assert sc.check(variable, "3") is variable
        with rejected("value axis 0 is 3, but must be 4"):
            sc.check(variable, "4")
    model.fit(data(5), verbose=0)


def worker(is_faulty):
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        kernel = tf.Variable(tf.ones(3))

    @tf.function(input_signature=data(1).element_spec)
    def step(x, y):
        loss = strategy.run(lambda: tf.reduce_sum(errors(x, y, kernel)))
        return strategy.reduce("SUM", loss, axis=None)

    print("good", float(step(*next(iter(data(4))))), flush=True)
    print("second", float(step(*next(iter(data(4, labels=1 if is_faulty else None))))))


if __name__ == "__main__":
    if sys.argv[1] == "mirrored":
        mirrored()
    else:
        worker(sys.argv[1] == "faulty")
