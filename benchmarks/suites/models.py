"""Whole models with a contract on every function or layer, beside the same models without."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import keras
import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, best_seconds, repeated

BATCH, LENGTH, WIDTH, HEADS, VOCABULARY = 8, 64, 128, 4, 1000
IDS = tf.random.stateless_uniform([BATCH, LENGTH], [0, 0], 0, VOCABULARY, tf.int32)
UNKNOWN = [tf.TensorSpec([None, None], tf.int32)]
Function = Callable[..., Any]


def no_contract(**_: Any) -> Function:
    return lambda function: function


CONTRACTS = {"unchecked": no_contract, "ours": sc.checked}


def beside_unchecked(
    measure: str, seconds: dict[str, float], allowed: float, who: str = "ours"
) -> Result:
    return Result(
        measure, "ms", seconds[who] * 1e3, "unchecked", seconds["unchecked"] * 1e3, allowed
    )


def train_step(contract: Function, blocks: int = 12) -> Function:
    def weight(*shape: int) -> tf.Variable:
        return tf.Variable(tf.random.normal(shape, stddev=0.02))

    table = weight(VOCABULARY, WIDTH)
    shapes = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]
    layers = [[weight(*shape) for shape in shapes] for _ in range(blocks)]

    @contract(x="b t d", returns="b t d")
    def normalize(x: Any) -> Any:
        mean, variance = tf.nn.moments(x, [2], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-5)

    @contract(q="b t h e", k="b s h e", v="b s h e", returns="b t h e")
    def attend(q: Any, k: Any, v: Any) -> Any:
        return tf.einsum("bhts,bshe->bthe", tf.nn.softmax(tf.einsum("bthe,bshe->bhts", q, k)), v)

    @contract(x="b t d", qkv="d 3*d", out="d d", returns="b t d")
    def attention(x: Any, qkv: Any, out: Any) -> Any:
        b, t = tf.unstack(tf.shape(x)[:2])
        heads = tf.reshape(x @ qkv, [b, t, 3, HEADS, WIDTH // HEADS])
        return tf.reshape(attend(*tf.unstack(heads, axis=2)), [b, t, WIDTH]) @ out

    @contract(x="b t d", up="d f", down="f d", returns="b t d")
    def feed_forward(x: Any, up: Any, down: Any) -> Any:
        return tf.nn.gelu(x @ up) @ down

    @contract(x="b t d", weights=sc.each("_ _"), returns="b t d")
    def block(x: Any, weights: Any) -> Any:
        x += attention(normalize(x), *weights[:2])
        return x + feed_forward(normalize(x), *weights[2:])

    @contract(ids="b t", returns="")
    def step(ids: Any) -> Any:
        with tf.GradientTape() as tape:
            x = tf.gather(table, ids)
            for weights in layers:
                x = block(x, weights)
            logits = tf.matmul(x, table, transpose_b=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits))
        variables = tf.nest.flatten(layers)
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(1e-3 * gradient)
        return loss

    return step


def transformer() -> Iterator[Result]:
    steps = {who: train_step(contract) for who, contract in CONTRACTS.items()}
    traced = {who: tf.function(step, UNKNOWN) for who, step in steps.items()}
    for mode, functions in [("eager", steps), ("graph", traced)]:
        trials = {who: repeated(lambda f=f: f(IDS), 1) for who, f in functions.items()}
        yield beside_unchecked(f"12 blocks: train step, {mode}", best_seconds(trials, 25), 1.02)

    def trace(step: Function, jit_compile: bool = False) -> Any:
        return tf.function(
            lambda ids: step(ids), UNKNOWN, jit_compile=jit_compile
        ).get_concrete_function()

    trials = {who: repeated(lambda s=step: trace(s), 1) for who, step in steps.items()}
    yield beside_unchecked("12 blocks: tracing", best_seconds(trials, 3), 1.10)
    first_runs = {who: lambda s=step: partial(trace(s, True), IDS) for who, step in steps.items()}
    yield beside_unchecked("12 blocks: XLA compilation", best_seconds(first_runs, 2), 1.10)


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
    for _ in range(12):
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
    yield from transformer()
    yield from fit()
