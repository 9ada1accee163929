"""What the corpus knows of one model, and how to build, call, trace and train it."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

# What every model is made of, as far as its library lets us choose.
VOCABULARY, HEADS, HEAD_SIZE, WIDTH, INNER_WIDTH, POSITIONS = 29, 2, 6, 12, 20, 40

Tensors = dict[str, tf.Tensor]


class Sizes(NamedTuple):
    """The sizes that may vary from call to call."""

    b: int  # the batch
    t: int  # two lengths of text
    s: int
    h: int  # an image
    w: int
    n: int  # a sound's samples


DISTINCT = Sizes(b=3, t=7, s=5, h=32, w=64, n=1400)
# Sizes that coincide, with each other and with the heads', hide bugs that would otherwise crash.
ALIKE = Sizes(b=HEADS, t=HEAD_SIZE, s=HEAD_SIZE, h=32, w=32, n=1400)


@dataclass(frozen=True)
class Input:
    axes: str  # such as "b h w 3": a name is an axis whose size may vary
    fill: Callable[[np.random.Generator, list[int]], np.ndarray]

    def example(self, sizes: Sizes, generator: np.random.Generator) -> tf.Tensor:
        shape = [
            int(axis) if axis.isdigit() else getattr(sizes, axis) for axis in self.axes.split()
        ]
        return tf.constant(self.fill(generator, shape))

    @property
    def shape(self) -> list[int | None]:
        return [int(axis) if axis.isdigit() else None for axis in self.axes.split()]


def floats(axes: str) -> Input:
    return Input(axes, lambda generator, shape: generator.normal(size=shape).astype("float32"))


def ids(axes: str, low: int = 3, high: int = VOCABULARY) -> Input:
    """By default, tokens other than those for padding, the start and the end."""
    return Input(axes, lambda generator, shape: generator.integers(low, high, shape, "int32"))


def mask(axes: str, dtype: str = "int32") -> Input:
    """The first example is whole, and the others end in padding."""

    def fill(_: np.random.Generator, shape: list[int]) -> np.ndarray:
        lengths = np.maximum(shape[1] - 2 * np.arange(shape[0]), 2)
        return (np.arange(shape[1]) < lengths[:, None]).astype(dtype)

    return Input(axes, fill)


def seed() -> None:
    random.seed(0)  # tf_keras's initializers draw from this
    keras.utils.set_random_seed(0)


def _forward(model: Any, inputs: Tensors, training: bool = False) -> Any:
    return model(inputs, training=training)


@dataclass(frozen=True, eq=False)
class Entry:
    name: str  # "library/architecture"
    builder: Callable[[], Any]
    inputs: Mapping[str, Input]
    forward: Callable[..., Any] = _forward  # takes the model, the inputs and `training`
    decode: Callable[[Any, Tensors], Any] | None = None  # generation or detection: no gradient
    least: int = 0  # the smallest height and width of an image that the model takes

    def build(self) -> Any:
        """A new model, with the same weights each time."""
        seed()
        model = self.builder()
        if not model.built:
            self.forward(model, self.example())
        return model

    @functools.cached_property
    def model(self) -> Any:
        """One model for all the stages that leave it as it is."""
        return self.build()

    def example(self, sizes: Sizes = DISTINCT) -> Tensors:
        extra = max(self.least - sizes.h, 0)
        sizes = sizes._replace(h=sizes.h + extra, w=sizes.w + extra)
        generator = np.random.default_rng(0)
        return {name: one.example(sizes, generator) for name, one in self.inputs.items()}

    def specs(self, sizes: Sizes | None = None) -> dict[str, tf.TensorSpec]:
        """Without `sizes`, each size that may vary is None."""
        return {
            name: tf.TensorSpec(tensor.shape if sizes else self.inputs[name].shape, tensor.dtype)
            for name, tensor in self.example(sizes or DISTINCT).items()
        }

    def call(self, model: Any, inputs: Tensors) -> list[tf.Tensor]:
        """What the model is used for, as a flat list of results."""
        return _tensors((self.decode or self.forward)(model, inputs))

    @functools.cache  # noqa: B019, the entries live as long as the process
    def function(self, sizes: Sizes | None = None) -> Any:
        """`call` on the shared model, as a `tf.function` that keeps its trace for `specs(sizes)`.

        Each `sizes` has its own, because TensorFlow would answer fixed sizes with a looser trace.
        """
        model = self.model
        return tf.function(lambda inputs: self.call(model, inputs))

    def train_step(self, model: Any, inputs: Tensors) -> tf.Tensor:
        """One step of gradient descent on the size of the outputs, eager or traced."""
        with tf.GradientTape() as tape:
            outputs = _tensors(self.forward(model, inputs, training=True))
            loss = sum(tf.reduce_mean(tf.square(one)) for one in outputs if one.dtype.is_floating)
        weights = model.trainable_weights
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            if gradient is not None:
                weight.assign_sub(0.01 * tf.convert_to_tensor(gradient))
        return loss


def _tensors(outputs: Any) -> list[tf.Tensor]:
    return [one for one in tf.nest.flatten(outputs) if tf.is_tensor(one)]
