"""What `sc.keras.Check`, `sc.keras.enforce` and `sc.attribute` add to a Keras model."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

import tfshapecheck as sc
from benchmarks.measuring import Result, Trial, added, best_seconds, repeated

Models = Mapping[str, Callable[..., Any]]
SPECS = ["b t d", "b t 1"]


def tracing(model: Callable[..., Any], specs: Any) -> Trial:
    return lambda: tf.function(lambda x: model(x), [specs], autograph=False).get_concrete_function


def running(model: Callable[..., Any], inputs: Any, calls: int) -> Trial:
    model(inputs)
    return repeated(lambda: model(inputs), calls)


def in_each_mode(
    models: Models, inputs: Any, specs: Any, calls: int, rounds: int
) -> Iterator[tuple[str, dict[str, float]]]:
    """Each mode's name, and the seconds that one call or one trace of each model takes in it."""

    def each_call(prepare: Callable[[Any], Any], times: int) -> dict[str, float]:
        trials = {name: running(prepare(one), inputs, times) for name, one in models.items()}
        return {name: seconds / times for name, seconds in best_seconds(trials, rounds).items()}

    def compiler(**options: bool) -> Callable[[Any], Any]:
        return lambda model: tf.function(lambda x: model(x), [specs], autograph=False, **options)

    yield "eager", each_call(lambda model: model, calls)
    traces = {name: tracing(one, specs) for name, one in models.items()}
    yield "tracing", best_seconds(traces, min(rounds, 7))
    yield "graph run", each_call(compiler(), 5 * calls)
    yield "XLA run", each_call(compiler(jit_compile=True), 5 * calls)


def assert_shapes(pair: list[tf.Tensor]) -> list[tf.Tensor]:
    check = tf.debugging.assert_shapes([(pair[0], ["b", "t", "d"]), (pair[1], ["b", "t", 1])])
    with tf.control_dependencies([] if check is None else [check]):
        return [tf.identity(one) for one in pair]


def check_layers(count: int, size: int) -> Iterator[Result]:
    """A chain of products, with a checking layer before each."""

    def chain(checker: Callable[[], Any]) -> Any:
        x, weights = inputs = [keras.Input([None, None]), keras.Input([None, 1])]
        for _ in range(count):
            x, weights = checker()([x, weights])
            x *= weights
        return keras.Model(inputs, x)

    models = {
        "ours": chain(lambda: sc.keras.Check(SPECS)),
        "peer": chain(lambda: keras.layers.Lambda(assert_shapes, lambda shapes: shapes)),
    }
    inputs = [tf.ones([8, size, size]), tf.ones([8, size, 1])]
    specs = [tf.TensorSpec([None] * 3), tf.TensorSpec([None, None, 1])]
    for mode, seconds in in_each_mode(models, inputs, specs, max(20 // count, 2), rounds=7):
        # XLA drops the peer's asserts, so there it stands for the unchecked model.
        peer = "unchecked" if mode.startswith("XLA") else "`assert_shapes` in a `Lambda`"
        measure = f"A model with {count} `Check` layer{'s' * (count > 1)}, {mode}"
        yield Result(measure, "ms", seconds["ours"] * 1e3, peer, seconds["peer"] * 1e3)


def mobile_net() -> Any:
    return keras.applications.MobileNet((None, None, 3), 0.5, include_top=False, weights=None)


def transformer() -> Any:
    layers, ids = keras.layers, keras.Input([None], dtype="int32")
    x = layers.Embedding(500, 64)(ids)
    for _ in range(2):
        attended = layers.MultiHeadAttention(4, 16)(x, x, use_causal_mask=True)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        fed = layers.Dense(64)(layers.Dense(256, "relu")(x))
        x = layers.LayerNormalization()(layers.Add()([x, fed]))
    return keras.Model(ids, layers.Dense(500)(x))


def classifier() -> Any:
    return keras.applications.MobileNet((64, 64, 3), 0.25, weights=None, classes=10)


def fit_steps(
    title: str, make: Callable[[], Any], x: Any, y: Any, steps: int, rounds: int
) -> Iterator[Result]:
    """Times the function that `fit` calls for each step, and waits for its result."""

    def stepping(model: Any) -> Trial:
        model.fit(data, shuffle=False, verbose=0)
        step, batches = model.train_function, iter(data.repeat())
        return repeated(lambda: step(batches)["loss"].numpy(), steps)

    data = tf.data.Dataset.from_tensors((x, y))
    for jit_compile in (False, True):
        model = make()  # one for both: two like models can differ by more than the goal
        is_raw = model.layers[-1].get_config().get("activation") == "linear"
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=is_raw)
        model.compile("sgd", loss, metrics=["accuracy"], jit_compile=jit_compile)
        trials = {"unchecked": stepping(model), "ours": stepping(sc.keras.enforce(model))}
        plain, ours = (seconds * 1e3 / steps for seconds in best_seconds(trials, rounds).values())
        measure = f"`enforce` on {title}, a `fit` step {'with' if jit_compile else 'without'} XLA"
        yield Result(measure, "ms", ours, "unchecked", plain, 1.02)


def enforced(
    title: str, make: Callable[[], Any], x: Any, rounds: int, goals: Mapping[str, float]
) -> Iterator[Result]:
    """The unchecked model has Keras's own test of each `InputSpec`, which sees static sizes."""
    models = {"ours": sc.keras.enforce(make()), "unchecked": make()}
    spec = tf.TensorSpec(models["ours"].input_shape, x.dtype)
    for mode, seconds in in_each_mode(models, x, spec, 1, rounds):
        ours, plain = seconds["ours"] * 1e3, seconds["unchecked"] * 1e3
        measure = f"`enforce` on {title}, {mode}"
        yield Result(measure, "ms", ours, "unchecked", plain, goals.get(mode))

    def enforcing() -> Callable[[], object]:
        model = sc.keras.enforce(models["ours"], False)
        return lambda: sc.keras.enforce(model)

    seconds = best_seconds({"ours": enforcing, "build": lambda: make}, rounds=3)
    ours, build = seconds["ours"] * 1e3, seconds["build"] * 1e3
    yield Result(f"The call of `enforce` on {title}", "ms", ours, "building the model", build)


def attributes() -> Iterator[Result]:
    class Plain(keras.layers.Layer):
        width = 4

    class Checked(Plain):
        scale = sc.attribute("{self.width}")

    class Asserted(Plain):
        def __setattr__(self, name: str, value: Any) -> None:
            if name == "scale":
                tf.ensure_shape(value, [self.width])
            super().__setattr__(name, value)

    def assigning(layer: Any) -> Trial:
        return running(lambda value: setattr(layer, "scale", value), tf.ones(4), 500)

    layers = {"unchecked": Plain(), "ours": Checked(), "peer": Asserted()}
    costs = added(best_seconds({name: assigning(one) for name, one in layers.items()}), 500e-6)
    peer = "`tf.ensure_shape` in `__setattr__`"
    yield Result("`attribute`, added to an assignment", "µs", costs["ours"], peer, costs["peer"])


def measure() -> Iterator[Result]:
    images = tf.random.stateless_uniform([8, 64, 64, 3], [0, 0])
    ids = tf.random.stateless_uniform([8, 32], [0, 0], 0, 500, tf.int32)
    return itertools.chain(
        check_layers(1, size=4),
        check_layers(12, size=128),
        enforced("MobileNet", mobile_net, images[:2], 40, {"eager": 1.05, "graph run": 1.02}),
        fit_steps("MobileNet", classifier, images, tf.range(8), steps=1, rounds=60),
        enforced("a small transformer", transformer, ids, 40, {"eager": 1.05}),
        fit_steps("a small transformer", transformer, ids, ids, steps=2, rounds=100),
        attributes(),
    )
