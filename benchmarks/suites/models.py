"""Whole models with a contract on every function or layer, beside the same models without."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

import tfshapecheck as sc
from benchmarks import decoder, unet
from benchmarks.counting import run_time_checks
from benchmarks.measuring import Result, Trial, best_seconds, repeated
from benchmarks.transformer import (
    BLOCKS,
    HEADS,
    SPECS,
    VOCABULARY,
    WIDTH,
    Function,
    no_contract,
    transformer,
)

BATCH, LENGTH = 8, 64
IDS = tf.random.stateless_uniform([BATCH, LENGTH], [0, 0], 0, VOCABULARY, tf.int32)
CONTRACTS = {"unchecked": no_contract, "ours": sc.checked}


class Model(NamedTuple):
    make: Callable[[Function], Function]  # from a decorator, such as `sc.checked`, to the step
    specs: list[tf.TensorSpec]
    inputs: tuple[Any, ...]


def beside_unchecked(
    measure: str, seconds: dict[str, float], allowed: float, who: str = "ours"
) -> Result:
    return Result(
        measure, "ms", seconds[who] * 1e3, "unchecked", seconds["unchecked"] * 1e3, allowed
    )


def descent(loss_of: Function) -> Function:
    def step(*inputs: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(*inputs)
        variables = tape.watched_variables()
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(1e-3 * tf.convert_to_tensor(gradient))
        return loss

    return step


def transformer_step(contract: Function) -> Function:
    model = transformer(BLOCKS, contract)

    def loss(ids: Any, mask: Any) -> Any:
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(ids, model(ids, mask)))

    return contract(ids="b t", mask="b t", returns="")(lambda ids, mask: descent(loss)(ids, mask))


def unet_step(contract: Function) -> Function:
    model = unet.unet(contract)
    return descent(lambda images, weights: tf.reduce_mean(tf.square(model(images, weights))))


MODELS = {
    "Transformer": Model(transformer_step, SPECS, (IDS, tf.ones([BATCH, LENGTH], tf.bool))),
    "U-Net": Model(unet_step, unet.SPECS, (tf.ones([4, 64, 96, 3]), tf.ones([4, 64, 96]))),
    "Decoder": Model(
        lambda contract: decoder.decoder(contract=contract),
        decoder.SPECS,
        (IDS[:, 0], tf.ones([BATCH, 24, WIDTH])),
    ),
}


def trace(model: Model, step: Function, jit_compile: bool = False) -> Any:
    function = tf.function(lambda *inputs: step(*inputs), model.specs, jit_compile=jit_compile)
    return function.get_concrete_function()


def first_run(model: Model, step: Function, jit_compile: bool = False) -> Trial:
    return lambda: partial(trace(model, step, jit_compile), *model.inputs)


def running(model: Model, step: Function, jit_compile: bool = False) -> Trial:
    run = first_run(model, step, jit_compile)()
    run()
    return repeated(run, 1)


# For each measure: how to make its trial of a step, the goal, and the number of rounds.
MEASURES: dict[str, tuple[Callable[[Model, Function], Trial], float, int]] = {
    "step, eager": (lambda model, step: repeated(partial(step, *model.inputs), 1), 1.02, 20),
    "step, graph": (running, 1.01, 100),
    "step, XLA": (partial(running, jit_compile=True), 1.02, 60),
    "tracing": (lambda model, step: repeated(partial(trace, model, step), 1), 1.06, 6),
    "first run of the graph": (first_run, 1.05, 4),
    "XLA compilation": (partial(first_run, jit_compile=True), 1.05, 4),
}


def steps_of(name: str, model: Model) -> Iterator[Result]:
    steps = {who: model.make(contract) for who, contract in CONTRACTS.items()}
    checks = run_time_checks(trace(model, steps["ours"]))
    yield Result(f"{name}: run-time checks in the graph", "", checks, "one", 1, 3)
    for measure, (trial, allowed, rounds) in MEASURES.items():
        seconds = best_seconds({who: trial(model, step) for who, step in steps.items()}, rounds)
        yield beside_unchecked(f"{name}: {measure}", seconds, allowed)


def keras_model(contract: Function) -> keras.Model:
    class Attention(keras.layers.Layer):
        def __init__(self) -> None:
            super().__init__()
            self.inner = keras.layers.MultiHeadAttention(HEADS, WIDTH // HEADS)
            self.norm = keras.layers.LayerNormalization()

        @contract(x="b t d", returns="b t d")
        def call(self, x: Any) -> Any:
            return self.norm(x + self.inner(x, x))

    class FeedForward(keras.layers.Layer):
        def __init__(self) -> None:
            super().__init__()
            self.up, self.down = keras.layers.Dense(4 * WIDTH, "relu"), keras.layers.Dense(WIDTH)

        @contract(x="b t {self.down.units}", returns="b t {self.down.units}")
        def call(self, x: Any) -> Any:
            return x + self.down(self.up(x))

    layers = [kind() for _ in range(2) for kind in (Attention, FeedForward)]
    ends = keras.layers.Embedding(VOCABULARY, WIDTH), keras.layers.Dense(VOCABULARY)
    model = keras.Sequential([keras.Input((None,), dtype="int32"), ends[0], *layers, ends[1]])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def fit() -> Iterator[Result]:
    models = {who: keras_model(contract) for who, contract in CONTRACTS.items()}
    models["enforced"] = sc.keras.enforce(keras_model(sc.checked))
    lengths = tf.data.Dataset.from_tensor_slices([LENGTH] * 8)  # so that tracing knows no size
    data = lengths.map(lambda n: (IDS[: n // 8, :n],) * 2)
    best = dict.fromkeys(models, float("inf"))
    for _ in range(60):
        for who, model in models.items():
            marks: list[float] = []
            clock = keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda *_, m=marks, **__: m.append(time.perf_counter())
            )
            model.fit(data, verbose=0, shuffle=False, callbacks=[clock])
            best[who] = min(best[who], (marks[-1] - marks[0]) / (len(marks) - 1))
    yield beside_unchecked("Keras fit step, 2 blocks: a contract on each layer", best, 1.02)
    yield beside_unchecked("the same, with enforce too", best, 1.02, "enforced")


def measure() -> Iterator[Result]:
    for name, model in MODELS.items():
        yield from steps_of(name, model)
    yield from fit()
