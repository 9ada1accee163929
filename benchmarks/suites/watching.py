"""`sc.watch`, against the same run unwatched: Keras's fit, eager training loops, and memory."""

import contextlib
import gc
import itertools
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result
from benchmarks.transformer import no_contract, transformer

STEPS, BATCH, LONG_RUN = 200, 32, 10_000
FIRST_STEPS = 5  # of an eager loop, which are not timed
BLOCKS: dict[str, Callable[[], Any]] = {"watched": sc.watch, "unwatched": contextlib.nullcontext}
# What TensorFlow keeps for each new shape, watched or not, is booked to the hook that calls it.
OURS = [
    tracemalloc.Filter(True, sc.__path__[0] + "/*"),
    tracemalloc.Filter(False, "*/compat/watching.py"),
]
Step = Callable[[], object]


def convnet() -> keras.Model:
    layers = keras.layers
    convolutions = [(layers.Conv2D(n, 3, activation="relu"), layers.MaxPool2D()) for n in (32, 64)]
    head = [layers.Flatten(), layers.Dropout(0.5), layers.Dense(10, "softmax")]
    return keras.Sequential([keras.Input((28, 28, 1)), *itertools.chain(*convolutions), *head])


def perceptron() -> keras.Model:
    layers = [keras.layers.Dense(64, "relu"), keras.layers.Dense(10, "softmax")]
    return keras.Sequential([keras.Input((20,)), *layers])


def fit(name: str, make: Callable[[], keras.Model], rounds: int = 9) -> Iterator[Result]:
    """A new model each time, so that tracing and the analysis are both counted."""
    x = np.random.rand(STEPS * BATCH, *make().input_shape[1:]).astype("float32")
    y = np.random.randint(0, 10, STEPS * BATCH)
    whole, steady = dict.fromkeys(BLOCKS, np.inf), dict.fromkeys(BLOCKS, np.inf)
    for _, (label, block) in itertools.product(range(rounds), BLOCKS.items()):
        model, ends = make(), []
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda *_, ends=ends, **__: ends.append(time.perf_counter())
        )
        gc.collect()
        start = time.perf_counter()
        with block():
            model.fit(x, y, BATCH, verbose=0, callbacks=[clock])
        whole[label] = min(whole[label], time.perf_counter() - start)
        steady[label] = min(steady[label], 1e3 * statistics.median(np.diff(ends)))
    yield _result(f"`fit` of {name}, {STEPS} steps", "s", whole, 1.05)
    yield _result("Its steady step", "ms", steady, 1.005)  # 1.00, to two places


def by_hand() -> Step:
    """The ops are as small as ops can be, so that watching them weighs the most."""
    x, y = tf.random.normal([BATCH, 20]), tf.random.normal([BATCH])
    weights = [tf.Variable(tf.random.normal(shape)) for shape in ([20, 8], [8], [8, 1])]

    def step() -> None:
        with tf.GradientTape() as tape:
            hidden = tf.nn.relu(x @ weights[0] + weights[1])
            loss = tf.reduce_mean(tf.square((hidden @ weights[2])[:, 0] - y))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(1e-4 * gradient)

    return step


def with_keras() -> Step:
    model, optimizer = perceptron(), keras.optimizers.Adam()
    x, y = tf.random.normal([BATCH, 20]), tf.zeros([BATCH], tf.int32)

    def step() -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, model(x)))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    return step


def of_a_transformer() -> Step:
    model, ids, mask = transformer(2, no_contract), tf.ones([4, 16], tf.int32), tf.ones([4, 16]) > 0

    def step() -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(ids, mask)))
        weights = tape.watched_variables()
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(1e-4 * tf.convert_to_tensor(gradient))

    return step


def eager_loop(name: str, step: Step, rounds: int = 15, steps: int = 20) -> Result:
    best = dict.fromkeys(BLOCKS, np.inf)
    for _, (label, block) in itertools.product(range(rounds), BLOCKS.items()):
        with block():
            for count in (FIRST_STEPS, steps):
                start = time.perf_counter()
                for _ in range(count):
                    step()
            best[label] = min(best[label], 1e3 * (time.perf_counter() - start) / steps)
    return _result(f"An eager step {name}, after the first {FIRST_STEPS}", "ms", best, 1.25)


def memory(steps: int = LONG_RUN) -> Result:
    """Each step has a batch of another size, so that the shapes never become routine."""
    weight, held = tf.Variable(tf.ones([4, 1])), []
    tracemalloc.start()
    with sc.watch():
        for step in range(steps):
            x = tf.ones([2 + step, 4])
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(x @ weight))
            weight.assign_sub(1e-4 * tape.gradient(loss, weight))
            if step + 1 in (steps // 10, steps):
                gc.collect()
                traces = tracemalloc.take_snapshot().filter_traces(OURS).traces
                held.append(sum(one.size for one in traces) / 1e3)
    tracemalloc.stop()
    measure = f"Memory that watching holds after {steps} steps"
    return Result(measure, "kB", held[1], f"after {steps // 10}", held[0], 1.05)


def _result(measure: str, unit: str, costs: dict[str, float], allowed: float) -> Result:
    return Result(measure, unit, costs["watched"], "unwatched", costs["unwatched"], allowed)


def measure() -> Iterator[Result]:
    yield from fit("a convnet", convnet)
    yield from fit("a perceptron", perceptron)
    yield eager_loop("on tiny tensors", by_hand())
    yield eager_loop("of a Keras perceptron", with_keras())
    yield eager_loop("of a transformer", of_a_transformer())
    yield memory()
