"""Checks at random places in random programs change no value and no gradient."""

import tempfile

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import Phase, given, reject, settings
from hypothesis import strategies as st

import tfshapecheck as sc
from tests.modes import rejected

SPEC = "n>=2"  # which tracing cannot prove, and which every vector in a program meets


def inline(a, b):
    return sc.check((a, b), (SPEC, "n"))


def discarded(a, b):
    sc.check(a, SPEC)
    return a, b


def of_values(a, b):
    return sc.check(a, sc.Spec(SPEC, values=sc.finite)), b


@sc.checked(a=SPEC, b="n")
def of_arguments(a, b):
    return a, b


@sc.checked(returns=(SPEC, "n"))
def of_results(a, b):
    return a, b


def zeros_for_none(gradient, like):
    """None must stay None, so it is given a value that zeros would not have."""
    return like * 0 + 0.5 if gradient is None else gradient


# Each form takes a function that runs an inner program, and the two vectors of this step.
def product(run, a, b):
    return tf.sin(a) * b


def branch(run, a, b):
    return tf.cond(tf.reduce_sum(a) > 0, lambda: run(a, b), lambda: run(b, a) + 1)


def loop(run, a, b):
    def step(i, z):
        return i + 1, tf.ensure_shape(tf.sin(run(z, b)), [None])

    return tf.while_loop(lambda i, z: i < 2, step, (0, a))[1]


def call(run, a, b):
    return tf.function(lambda a, b: run(a, b), autograph=False)(a, b)


def custom_gradient(run, a, b):
    @tf.custom_gradient
    def function(a, b):
        result = run(a, b)
        return result, lambda up: (up * run.check(result, a)[0], up * 3)

    return function(a, b)


def tape(run, a, b):
    with tf.GradientTape() as recorder:
        recorder.watch(a)
        middle = tf.cos(a)
        result = run(middle, b)
    return zeros_for_none(recorder.gradient(*run.check(result, middle)), a)


def forward_mode(run, a, b):
    with tf.autodiff.ForwardAccumulator(a, tf.ones_like(a)) as accumulator:
        result = run(a, b)
    return zeros_for_none(accumulator.jvp(run.check(result, a)[0]), a)


class Run:
    """A program: steps that each add a vector, made from two earlier ones."""

    def __init__(self, steps, is_checked, checker=None):
        self.steps, self.is_checked, self.checker = steps, is_checked, checker

    def check(self, a, b):
        return self.checker(a, b) if self.is_checked and self.checker else (a, b)

    def __call__(self, *arguments):
        vectors = list(arguments)
        for form, inner, checker, i, j in self.steps:
            run = Run(inner, self.is_checked, checker)
            i, j = -1 - i % len(vectors), -1 - j % len(vectors)
            vectors[i], b = run.check(vectors[i], vectors[j])
            vectors.append(form(run, vectors[i], b))
        return vectors[-1]


CHECKERS = [inline, discarded, of_values, of_arguments, of_results]


def programs(forms, inner, checkers):
    index = st.integers(0, 2)
    step = st.tuples(st.sampled_from(forms), inner, st.sampled_from(checkers), index, index)
    return st.lists(step, min_size=1, max_size=2)


# TensorFlow itself cannot export every third derivative, so the innermost programs take none.
PLAIN = programs([product], st.just([]), [*CHECKERS, None])
INNER = programs([product, branch, call], PLAIN, [*CHECKERS, None])
FORMS = [branch, loop, call, custom_gradient, tape, forward_mode]


def results(function, arguments):
    with tf.GradientTape() as recorder:
        recorder.watch(arguments)
        value = function(*arguments)
    return [value, *recorder.gradient(value, arguments)]


def assert_same(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        assert (one is None) == (other is None)
        if one is not None:
            np.testing.assert_allclose(one, other, rtol=1e-12, atol=1e-12)


def traced_and_reloaded(steps, is_checked):
    module = tf.Module()
    module.f = tf.function(
        lambda a, b: Run(steps, is_checked)(a, b),
        input_signature=[tf.TensorSpec([None], tf.float64)] * 2,
        autograph=False,
    )
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder)
        return module, tf.saved_model.load(folder)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=4, phases=[Phase.generate])  # shrinking would take minutes
@given(data=st.data())
def test_values_and_gradients_are_those_of_the_unchecked_program(form, data):
    steps = [
        *data.draw(programs([product], st.just([]), CHECKERS)),
        *data.draw(programs([form], INNER, CHECKERS))[:1],
    ]
    sign = data.draw(st.sampled_from([1, -1]))
    good = [tf.constant(v, tf.float64) * sign for v in ([0.3, 0.7, 1.1], [0.9, -0.2, 0.4])]
    try:
        expected = [results(module.f, good) for module in traced_and_reloaded(steps, False)]
    except Exception:  # TensorFlow itself fails on some, such as a branch under forward mode
        reject()
    with sc.config_context(engine=data.draw(st.sampled_from(["stock", "native"]))):
        modules = traced_and_reloaded(steps, True)
    for module, wanted in zip(modules, expected, strict=True):
        assert_same(results(module.f, good), wanted)
        with rejected("n>=2 does not hold"):
            module.f(*(vector[:1] for vector in good))
