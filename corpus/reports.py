"""Shape bugs that people reported in public, each retold as a small function.

A function holds the bug, and with `fixed=True` its correction. Sizes differ wherever the bug
stays silent when they do. The reports were gathered without regard to what `verify` can find.
"""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

import tfshapecheck as sc

Program = Callable[..., Tensor]


class Report(NamedTuple):
    program: Program
    address: str
    shapes: tuple[list[int], ...]


REPORTS: list[Report] = []


def reported(thread: str, *shapes: list[int]) -> Callable[[Program], Program]:
    def register(program: Program) -> Program:
        REPORTS.append(Report(program, f"https://github.com/{thread}", shapes))
        return program

    return register


def _weights(*shape: int) -> Tensor:
    return tf.constant(np.random.default_rng(1).normal(size=shape), tf.float32)


@reported("allanzelener/YAD2K/issues/86", [4, 5, 7, 2])
def box_centres(offsets: Tensor, fixed: bool) -> Tensor:
    """Pairs of x and y are divided by the grid's height and width, in that order."""
    grid = tf.cast(tf.shape(offsets)[1:3], tf.float32)
    return tf.sigmoid(offsets) / (grid[::-1] if fixed else grid)


@reported("therne/dmn-tensorflow/issues/6", [4, 5, 6])
def memory_gates(facts: Tensor, fixed: bool) -> Tensor:
    """Each fact's gate is normalized over the examples, not over the facts."""
    scores = [tf.reduce_sum(fact * _weights(6), -1) for fact in tf.unstack(facts, axis=1)]
    if fixed:
        gates = tf.nn.softmax(tf.stack(scores, 1))
    else:
        gates = tf.stack([tf.nn.softmax(score) for score in scores], 1)
    return tf.reduce_sum(facts * gates[:, :, None], 1)


@reported("tensorflow/tensorflow/issues/30474", [10, 8, 8, 6])
def regrouped_channels(images: Tensor, fixed: bool) -> Tensor:
    """The -1 of a reshape takes up the spare channels, and doubles the batch."""
    channels = 6 if fixed else 3
    images = tf.reshape(images, [-1, 8, 8, channels])
    return tf.nn.conv2d(images, _weights(3, 3, channels, 5), 1, "VALID")


@reported("tensorflow/tensorflow/issues/8827", [32, 32, 3])
def central_crop(image: Tensor, fixed: bool) -> Tensor:
    """The width is passed before the height, and a later line takes the blame."""
    height, width = 16, 24
    image = tf.image.resize_with_crop_or_pad(image, *(height, width) if fixed else (width, height))
    image.set_shape([height, width, 3])
    return image


@reported("lsdefine/attention-is-all-you-need-keras/issues/36", [3, 5, 8], [3, 5, 5])
def masked_heads(x: Tensor, bias: Tensor, fixed: bool) -> Tensor:
    """The scores are listed head by head, and their masks example by example."""
    heads = tf.reshape(tf.transpose(tf.reshape(x, [3, 5, 2, 4]), [2, 0, 1, 3]), [-1, 5, 4])
    bias = tf.tile(bias, [2, 1, 1]) if fixed else tf.repeat(bias, 2, axis=0)
    return tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True) + bias)


@reported("huseinzol05/Stock-Prediction-Models/issues/76", [4, 5, 6])
def forecast(states: Tensor, fixed: bool) -> Tensor:
    """The last example is taken for the last step."""
    return (states[:, -1] if fixed else states[-1]) @ _weights(6, 2)


@reported("andabi/voice-vector/issues/9", [4, 5, 6])
def speaker_embedding(states: Tensor, fixed: bool) -> Tensor:
    """The last feature is taken for the last step, and the next layer is built to fit."""
    last = states[..., -1, :] if fixed else states[..., -1]
    return last @ _weights(last.shape[-1], 3)


@reported("hwalsuklee/tensorflow-generative-model-collections/pull/22", [4, 5, 7, 3])
def penalty_of_images(gradients: Tensor, fixed: bool) -> Tensor:
    """A norm that was written for flat images sums over the height alone."""
    slopes = tf.sqrt(tf.reduce_sum(gradients**2, [1, 2, 3] if fixed else [1]))
    return tf.reduce_mean((slopes - 1) ** 2)


@reported("Cohere-Labs-Community/CipherGAN/issues/4", [4, 5, 6])
def penalty_of_a_list(x: Tensor, fixed: bool) -> Tensor:
    """A list of one gradient becomes a tensor, so every axis is one further along."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        score = tf.tanh(x @ _weights(6, 1))
    gradients = tf.convert_to_tensor(tape.gradient(score, [x]))
    slopes = tf.sqrt(tf.reduce_sum(gradients**2, [2, 3] if fixed else [1, 2]))
    return tf.reduce_mean((slopes - 1) ** 2)


@reported("hwalsuklee/tensorflow-generative-model-collections/issues/33", *[[4, 5, 7, 3]] * 2)
def interpolation(real: Tensor, fake: Tensor, fixed: bool) -> Tensor:
    """The mixing weight is drawn for each pixel, not for each image."""
    weight = tf.random.stateless_uniform([4, 1, 1, 1] if fixed else real.shape, seed=[0, 1])
    return real + weight * (fake - real)


@reported("keras-rl/keras-rl/issues/220", [4, 7])
def dueling_head(outputs: Tensor, fixed: bool) -> Tensor:
    """The mean advantage is taken over the whole batch."""
    value, advantages = outputs[:, :1], outputs[:, 1:]
    return value + advantages - tf.reduce_mean(advantages, 1 if fixed else None, keepdims=True)


@reported("brjathu/deepcaps/issues/13", [4, 3, 8, 5, 7])
def squash(capsules: Tensor, fixed: bool) -> Tensor:
    """A capsule's length is measured along the image's width, not along its own units."""
    square = tf.reduce_sum(capsules**2, 2 if fixed else -1, keepdims=True)
    return capsules * tf.sqrt(square) / (1 + square)


@reported("tensorflow/tensorflow/pull/35530", [4, 4, 4])
def choice_per_matrix(matrices: Tensor, fixed: bool) -> Tensor:
    """One condition for each matrix picks columns, as `tf.where` has done since TensorFlow 2."""
    is_large = tf.reduce_sum(matrices, [1, 2]) > 0
    return tf.where(is_large[:, None, None] if fixed else is_large, matrices / 2, matrices)


@reported("allenai/deep_qa/pull/152", [4, 6])
def l1_normalization(scores: Tensor, fixed: bool) -> Tensor:
    """The probabilities add up to 1 over the batch, not for each example."""
    scores = tf.abs(scores)
    return scores / (tf.reduce_sum(scores, 1, keepdims=True) if fixed else tf.reduce_sum(scores))


@reported("keras-team/keras/issues/13156", [16, 7], [16, 7])
def class_weighted_loss(truth: Tensor, predicted: Tensor, fixed: bool) -> Tensor:
    """The index of a class picks an example."""
    if fixed:
        is_false_alarm = (truth[:, 5:6] < 0) & (predicted[:, 5:6] > 0)
    else:
        is_false_alarm = (truth[5] < 0) & (predicted[5] > 0)
    return tf.reduce_mean(tf.where(is_false_alarm, 10.0, 1.0) * (truth - predicted) ** 2, -1)


@reported("marcopeix/Deep_Learning_AI/issues/1", [1, 5, 7, 3])
def gram_matrix(features: Tensor, fixed: bool) -> Tensor:
    """A reshape is asked to bring the channels to the front."""
    _, height, width, channels = features.shape
    if fixed:
        rows = tf.transpose(tf.reshape(features, [height * width, channels]))
    else:
        rows = tf.reshape(features, [channels, height * width])
    return tf.matmul(rows, rows, transpose_b=True)


@reported("TobiasLee/Chinese-Hip-pop-Generation/pull/8", [4, 5, 6])
def dense_encoder(embedded: Tensor, fixed: bool) -> Tensor:
    """A transpose that an earlier RNN needed is still there when the examples are flattened."""
    if not fixed:
        embedded = tf.transpose(embedded, [1, 0, 2])
    return tf.reshape(embedded, [4, -1]) @ _weights(30, 3)


@reported("tensorflow/addons/issues/751", [4, 5, 7, 6])
def group_normalization(images: Tensor, fixed: bool) -> Tensor:
    """The axis of the groups is put after the batch, far from the channels that it splits."""
    groups = tf.reshape(images, [4, 5, 7, 2, 3] if fixed else [4, 2, 5, 7, 3])
    mean, variance = tf.nn.moments(groups, [1, 2, 4] if fixed else [2, 3, 4], keepdims=True)
    return tf.reshape((groups - mean) * tf.math.rsqrt(variance + 1e-3), images.shape)


@reported("tensorflow/tensorflow/issues/39635", [5, 4, 6])
def both_directions(steps: Tensor, fixed: bool) -> Tensor:
    """With time first, the backward states are turned round along the batch."""
    forward, backward = tf.cumsum(steps), tf.cumsum(steps[::-1])
    return tf.concat([forward, tf.reverse(backward, [0 if fixed else 1])], -1)


@reported("keras-team/keras-contrib/pull/232", [4, 6])
def penalty_of_the_batch(gradients: Tensor, fixed: bool) -> Tensor:
    """One norm is taken of all the examples' gradients together."""
    slopes = tf.sqrt(tf.reduce_sum(gradients**2, 1 if fixed else None))
    return tf.reduce_mean((1 - slopes) ** 2)


def _misbehaves(report: Report) -> bool:
    generator = np.random.default_rng(0)
    inputs = [tf.constant(generator.normal(size=shape), tf.float32) for shape in report.shapes]
    right = report.program(*inputs, fixed=True)
    try:
        wrong = report.program(*inputs, fixed=False)
    except ValueError:
        return True
    return wrong.shape != right.shape or not np.allclose(wrong, right, atol=1e-3)


def _kinds(report: Report, fixed: bool) -> list[str] | None:
    """The kinds of the findings, or None if `verify` raises."""
    program = functools.partial(report.program, fixed=fixed)
    try:
        findings = sc.verify(program, *map(tf.TensorSpec, report.shapes)).findings
    except Exception:
        return None
    return sorted({finding.kind for finding in findings})


def run(only: re.Pattern[str]) -> bool:
    """The goal is that every twin is quiet. How many bugs are found is a measure, with no goal."""
    reports = [one for one in REPORTS if only.search(f"reports/{one.program.__name__}")]
    found = quiet = 0
    for report in reports:
        if not _misbehaves(report):
            raise AssertionError(f"{report.program.__name__} gives the same result as its twin")
        faulty, twin = _kinds(report, False), _kinds(report, True)
        found += bool(faulty)
        quiet += twin == []
        verdicts = [
            "RAISES" if kinds is None else ", ".join(kinds) or "quiet" for kinds in (faulty, twin)
        ]
        print(f"{report.program.__name__:22} faulty: {verdicts[0]:16} twin: {verdicts[1]}")
    print(f"\nOf {len(reports)} reports, {found} bugs are found, and {quiet} twins are quiet.")
    return quiet == len(reports)
