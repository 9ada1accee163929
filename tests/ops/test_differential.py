"""Every op beside TensorFlow's, on random calls.

Set TFSHAPECHECK_SAMPLES to a number above 1 to draw that many times more.
"""

import os
import random
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.ops.recognise import is_ours
from tests.ops.samples import (
    CHECKED,
    T,
    made,
    numeric_arguments,
    pairs,
    spread,
    tensors_in,
    with_numbers_as_tensors,
    with_tensors,
)
from tests.ops.stricter import excuses
from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.ops._checked import CheckedOp
from tfshapecheck.ops._table import OPS
from tfshapecheck.rules import elementwise
from tfshapecheck.rules.common import UNKNOWN
from tfshapecheck.runtime.graph import sizes
from tfshapecheck.runtime.reading.observe import Observer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

VERSION = tuple(map(int, tf.__version__.split(".")[:2]))
SCALE = int(os.environ.get("TFSHAPECHECK_SAMPLES", "1"))

# A call that breaks no precondition, but that a CPU kernel lacks or whose numbers it dislikes.
NOT_ABOUT_SHAPES = re.compile(
    "|".join(
        [
            "If there is only one output",
            "Unhandled input dimensions",
            "not invertible|was not successful",
            "equal length strides",
            "must be negative or less or equal to number of",
            "dilation rates larger than 1|does not support dilat|supports dilated rates of 1",
            "grouped convolutions|same depth|same in_channels",
            "Value for attr '(Index|Tshape|Tidx|Tperm|Tmultiples|index_type)' of float",
        ]
    )
)


# What TensorFlow demands only while it traces, of calls that it takes in eager mode.
NEEDED_TO_TRACE = re.compile(
    "Cannot infer argument `num`|must be rank 0 but is rank 1 for '..node Fill"
    "|for -: 'NoneType' and 'int'"
)


ABOUT_VALUES = re.compile(r"but must (be in \[|differ)")


def gradient_of_broadcast(input, shape):
    small = tf.zeros(tf.constant(shape, tf.int32) if isinstance(shape, list) else shape)
    with tf.GradientTape() as tape:
        tape.watch(small)
        large = tf.broadcast_to(small, tf.shape(input))
    return tape.gradient(large, small, output_gradients=input)


TWINS = {name: entry.function for name, entry in OPS.items()}
TWINS["unbroadcast"] = gradient_of_broadcast
TWINS["almost_equal"] = lambda x, y: tf.experimental.numpy.isclose(x, y)


def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs), None
    except Exception as error:
        return None, error


def call_op(function, call):
    args, kwargs = spread(call)
    if "seed" in call:
        tf.random.set_seed(0)
    return function(*args, **kwargs)


def with_gradients(function, call):
    inputs = [one for one in tf.nest.flatten(call) if tf.is_tensor(one) and one.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        results = tf.nest.flatten(call_op(function, call))
    targets = [one for one in results if one.dtype.is_floating]
    # Some ops have no gradient, and oneDNN's abort the process on an empty tensor.
    has_gradient = targets and all(one.shape.num_elements() for one in inputs + results)
    gradients = attempt(tape.gradient, targets, inputs)[0] if has_gradient else None
    return results, [tf.convert_to_tensor(one) for one in gradients or () if one is not None]


def assert_same(ours, theirs, call):
    assert len(ours) == len(theirs), call
    for one, other in zip(ours, theirs, strict=True):
        assert (one.dtype, one.shape) == (other.dtype, other.shape), call
        np.testing.assert_array_equal(one, other, str(call))


def predicted(name, call):
    """The rule's output shapes. In a graph they are computed from its terms."""
    op, observer = CheckedOp(name, OPS[name]), Observer(Constraints())
    shapes = op.rule(observer.need, **op.read(op.bind(*spread(call)), observer))
    shapes = shapes if isinstance(shapes, list) else [shapes]
    return [sizes.materialize(shape, observer.sources) for shape in shapes]


def has_empty(call):
    shapes = [one.shape for one in tf.nest.flatten(call) if isinstance(one, T)]
    return any(0 in shape for shape in [*shapes, call.get("output_shape", ())])


def assert_predicts(name, call, shapes, results):
    if "conv" in name and "transpose" not in name and has_empty(call):
        # oneDNN hands an empty input back as it is, against TensorFlow's own shape function.
        with tf.Graph().as_default():
            results = [call_op(TWINS[name], made(call))]
    assert len(shapes) == len(results), call
    for shape, result in zip(shapes, results, strict=True):
        known = [None if size == UNKNOWN else int(size) for size in shape]
        assert result.shape.is_compatible_with(known), (call, known, result.shape)


@pytest.mark.skipif(VERSION < (2, 22), reason="older kernels abort the process on many bad calls")
@pytest.mark.parametrize("name", CHECKED)
def test_eager(name):
    ours, theirs = getattr(sc.ops, name), TWINS[name]
    count = 6 if OPS[name].rule is elementwise.binary else 25
    for valid, twin in pairs(name, count * SCALE):
        # The valid call comes first, so that the twin meets the shortcut that it leaves.
        for call in (valid, twin):
            tensors = made(call)
            _, error = attempt(call_op, ours, tensors)
            if isinstance(error, sc.ShapeError):
                assert is_ours(error, name) and call is twin, f"{call}: {error}"
                if not excuses(name, str(error), has_empty(call)):
                    assert attempt(call_op, theirs, tensors)[1], f"{call}: {error}"
            elif error:
                assert call is twin and NOT_ABOUT_SHAPES.search(str(error)), f"{call}: {error}"
            else:
                results, gradients = with_gradients(ours, tensors)
                expected, expected_gradients = with_gradients(theirs, tensors)
                assert_same(results + gradients, expected + expected_gradients, call)
                assert_predicts(name, call, predicted(name, tensors), expected)


class Blur(NamedTuple):
    """What tracing may know of a call."""

    shape: Callable
    hides_numbers: bool = False
    xla: bool = False


def no_sizes(shape, chance):
    return [None] * len(shape)


BLURS = {
    "none-dims": Blur(no_sizes),
    "some-known": Blur(lambda shape, chance: [chance.choice([None, size]) for size in shape]),
    "unknown-rank": Blur(lambda *_: None),
    "tensor-arguments": Blur(no_sizes, hides_numbers=True),
    "known-lengths": Blur(lambda shape, _: shape, hides_numbers=True),
    "nothing-known": Blur(lambda *_: None, hides_numbers=True),
    "xla": Blur(no_sizes, xla=True),
    "xla-unknown-rank": Blur(lambda *_: None, xla=True),
}


def in_graph(function, name, call, blur):
    """Runs `function` on `call`, of whose tensors tracing knows only what `blur` leaves."""
    call = with_numbers_as_tensors(name, made(call)) if blur.hides_numbers else made(call)
    fed = tensors_in(call)

    def body(*tensors):
        return function(with_tensors(call, tensors))

    chance = random.Random(0)
    signature = [tf.TensorSpec(blur.shape(one.shape, chance), one.dtype) for one in fed]
    return tf.function(body, signature, autograph=False, jit_compile=blur.xla)(*fed)


def graph_cases():
    """Every op with unknown sizes, and one op of each rule in the other modes."""
    seen = set()
    for name in CHECKED:
        rule = getattr(OPS[name].rule, "func", OPS[name].rule)
        takes_numbers = bool(numeric_arguments(name))
        for mode, blur in BLURS.items():
            is_new = rule not in seen and (takes_numbers or not blur.hides_numbers)
            if mode == "none-dims" or is_new:
                yield pytest.param(name, blur, id=f"{name}-{mode}")
        seen.add(rule)


@pytest.mark.parametrize(("name", "blur"), list(graph_cases()))
def test_graph(name, blur):
    ours, theirs = getattr(sc.ops, name), TWINS[name]

    def checked(call):
        return tf.nest.flatten(call_op(ours, call)), predicted(name, call)

    def bare(call):
        return tf.nest.flatten(call_op(theirs, call))

    left = SCALE
    for valid, twin in pairs(name, 40 * SCALE):
        verdict = attempt(call_op, ours, made(twin))[1]
        if not isinstance(verdict, sc.ShapeError) or (blur.hides_numbers and verdict.__cause__):
            continue
        if blur.xla and ABOUT_VALUES.search(str(verdict)):
            continue
        outcome, error = attempt(in_graph, checked, name, valid, blur)
        if error:
            # Some ops of TensorFlow need a rank, or a number, while they are traced.
            assert attempt(in_graph, bare, name, valid, blur)[1], f"{valid}: {error}"
        else:
            results, shapes = outcome
            if name != "dropout":
                # oneDNN and XLA disagree on the shape of an empty convolution.
                expected = (
                    in_graph(bare, name, valid, blur) if "conv" in name else bare(made(valid))
                )
                for one, other in zip(results, expected, strict=True):
                    np.testing.assert_allclose(one, other, 1e-4, 1e-5, err_msg=str(valid))
            assert_predicts(name, valid, shapes, results)
            error = attempt(in_graph, lambda call: call_op(ours, call), name, twin, blur)[1]
            assert is_ours(error, name) or NEEDED_TO_TRACE.search(str(error)), f"{twin}: {error}"
        if not (left := left - 1):
            break
    assert left < SCALE, "no twin was rejected"
