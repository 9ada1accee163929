"""Every inferred shape is the one that a run gives."""

import random

import numpy as np
import pytest
import tensorflow as tf

from tests.inference.evaluation import evaluate
from tfshapecheck.core.sizes import polynomials, terms
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.frames import Frame
from tfshapecheck.runtime.graph.views import LiveFunction


def inferred(traced):
    """The facts, the symbols of the first argument, and what is proved of the results."""
    function = LiveFunction(traced.graph)
    frame = Frame(function, Facts())
    symbols = frame.value((function.arguments[0], 0)).shape
    results = list(map(frame.value, function.results))
    return frame.facts, list(map(polynomials.as_atom, symbols)), results


def size(x, axis):
    return tf.shape(x)[axis]


def cut(x, rng):
    bounds = [None, None, -3, -1, 0, 1, 2, 4, size(x, 0)]
    piece = slice(rng.choice(bounds), rng.choice(bounds), rng.choice([1, 1, 2, 3, -1, -2]))
    return x[(slice(None),) * rng.randrange(3) + (piece,)]


def convolve(x, rng):
    window, padding = [rng.randint(1, 3), rng.randint(1, 3)], rng.choice(["SAME", "VALID"])
    return tf.nn.conv2d(x[..., None], tf.ones([*window, 1, 2]), rng.randint(1, 3), padding)[..., 0]


def pool(x, rng):
    window, padding = rng.randint(1, 3), rng.choice(["SAME", "VALID"])
    return tf.nn.max_pool1d(x, window, rng.randint(1, 3), padding)


def dilate(x, rng):
    return tf.nn.atrous_conv2d(x[..., None], tf.ones([2, 2, 1, 1]), 2, "SAME")[..., 0]


def reshape(x, rng):
    axis = rng.randrange(3)
    return tf.reshape(x, rng.sample([-1, size(x, axis), rng.randint(1, 2)], 3))


def branch(x, rng):
    one, other = (rng.choice(PLAIN) for _ in range(2))
    test = rng.choice(
        [size(x, 0) > size(x, 1), tf.equal(size(x, 1), size(x, 2)), tf.reduce_sum(x) > 30]
    )
    return tf.cond(test, lambda: one(x, rng), lambda: other(x, rng))


def loop(x, rng):
    step = rng.choice(PLAIN)
    invariants = tf.TensorShape([]), tf.TensorShape([None] * 3)
    count = size(x, rng.randrange(3)) % 3
    return tf.while_loop(
        lambda i, _: i < count, lambda i, y: (i + 1, step(y, rng)), (0, x), invariants
    )[1]


def mapped(x, rng):
    step = rng.choice(PLAIN)
    return tf.map_fn(lambda row: tf.reduce_sum(step(row[None], rng), 0), x, infer_shape=False)


PLAIN = [
    cut,
    cut,
    convolve,
    pool,
    dilate,
    lambda x, rng: tf.nn.avg_pool1d(
        x, rng.randint(1, 3), rng.randint(1, 3), rng.choice(["SAME", "VALID"])
    ),
    lambda x, rng: tf.nn.relu(
        tf.nn.depthwise_conv2d(x[..., None], tf.ones([2, 2, 1, 1]), [1, 2, 2, 1], "SAME")
    )[..., 0],
    lambda x, rng: tf.nn.conv2d_transpose(
        x[..., None], tf.ones([2, 2, 1, 1]), [size(x, 0), 2 * size(x, 1), 2 * size(x, 2), 1], 2
    )[..., 0],
    lambda x, rng: tf.nn.softmax(tf.nn.bias_add(x, tf.ones([size(x, 2)]))),
    lambda x, rng: tf.transpose(x, rng.sample(range(3), 3)),
    lambda x, rng: tf.concat([x, x[:, :, ::-1]], rng.randrange(-3, 3)),
    lambda x, rng: tf.pad(x, [[rng.randrange(3), 0], [0, size(x, 0)], [1, rng.randrange(2)]]),
    lambda x, rng: tf.tile(x, [1, rng.randrange(3), size(x, 0) % 2 + 1]),
    lambda x, rng: tf.reduce_sum(x, rng.randrange(-3, 3), keepdims=True),
    lambda x, rng: tf.expand_dims(tf.reduce_max(x, rng.randrange(3)), rng.randrange(-3, 3)),
    reshape,
    lambda x, rng: tf.reshape(
        x, tf.concat([[1, tf.reduce_prod(tf.shape(x)[:2])], tf.shape(x)[2:]], 0)
    ),
    lambda x, rng: tf.split(x, 2, rng.randrange(3))[0],
    lambda x, rng: tf.split(x, [1, -1], rng.randrange(3))[1],
    lambda x, rng: tf.slice(x, [0, 1, 0], [-1, -1, size(x, 2) // 2]),
    lambda x, rng: tf.matmul(x, x, transpose_a=True),
    lambda x, rng: tf.einsum("bij,cij->bcj", x, x),
    lambda x, rng: tf.tensordot(x, x[0], [[2], [1]]),
    lambda x, rng: x + tf.transpose(x, rng.sample(range(3), 3)),
    lambda x, rng: x * cut(x, rng),
    lambda x, rng: tf.gather(x, tf.range(1, size(x, 1), rng.choice([1, 2])), axis=1),
    lambda x, rng: tf.boolean_mask(x, tf.range(size(x, 0)) % 2 == 0),
    lambda x, rng: tf.one_hot(
        tf.argmax(x, rng.randrange(3)), size(x, 1) + 1, axis=rng.randrange(3)
    ),
    lambda x, rng: tf.ones(tf.maximum(tf.shape(x)[::-1] - rng.randrange(3), 1)),
    lambda x, rng: tf.stack([tf.reduce_sum(x, 0)] * 2, rng.randrange(3)),
    lambda x, rng: tf.math.top_k(x, tf.minimum(size(x, 2), 2)).values,
    lambda x, rng: tf.image.resize(x, [size(x, 1) + 1, 2]),
]
STEPS = [*PLAIN, branch, branch, loop, loop, mapped, lambda x, rng: tf.function(cut)(x, rng)]


@pytest.mark.parametrize("batch", range(4))
def test_random_chains(batch):
    compared = symbolic = 0
    for seed in range(batch * 40, batch * 40 + 40):
        rng = random.Random(seed)

        def chain(x, rng=rng):
            seen = []
            for _ in range(5):
                x = rng.choice(STEPS)(tf.ensure_shape(x, [None] * 3), rng)
                seen.append(x)
            return seen

        try:
            traced = tf.function(chain, autograph=False).get_concrete_function(
                tf.TensorSpec([None] * 3)
            )
        except ValueError:  # TensorFlow has refused a size that it knew
            continue
        algebra, symbols, results = inferred(traced)
        for _ in range(6):
            shape = [rng.choice([0, 0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7]) for _ in range(3)]
            try:
                actual = traced(tf.ones(shape))
            except tf.errors.OpError:
                continue
            stated = zip(traced.outputs, actual, strict=True)
            if not all(a.shape.is_compatible_with(b.shape) for a, b in stated):
                continue  # a check believes `tensor.shape`, which an empty convolution may belie
            known = dict(zip(symbols, shape, strict=True))
            for value, tensor in zip(results, actual, strict=True):
                for found, real in zip(value.shape or tensor.shape, tensor.shape, strict=True):
                    number = polynomials.as_atom(found)
                    if number is not None and not algebra.atoms[number].args:
                        known.setdefault(number, real)  # a fresh size is right the first time
                    for form in (found, algebra.canonical(found)):
                        try:
                            assert evaluate(algebra, form, known) == real, (seed, shape)
                        except KeyError:
                            continue
                        compared += 1
                        symbolic += isinstance(form, terms.Term)
    assert compared > 1000
    assert symbolic > compared / 3


def test_a_long_chain_stays_small():
    def chain(x):
        for _ in range(60):
            x = tf.concat([x[1::2], x[3:], tf.ones([tf.size(x) * tf.size(x) % 7])], 0)
        return x

    traced = tf.function(chain, autograph=False).get_concrete_function(tf.TensorSpec([None]))
    assert np.max([atom.depth for atom in inferred(traced)[0].atoms.all]) <= 10
