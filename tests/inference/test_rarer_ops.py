"""Each raw op's rule gives the shapes of a run, for sizes 0 and 1 too."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.inference.evaluation import evaluate
from tests.inference.rarer_ops import LEAST_SIZES, NEEDS_XLA, RARER_OPS
from tests.inference.test_soundness import inferred
from tfshapecheck.core.sizes import polynomials

SHAPES = [(2, 5, 4), (3, 4, 7), (1, 1, 1), (1, 3, 2), (2, 1, 3), (0, 3, 2), (2, 0, 3), (3, 2, 0)]


def traced(name, **options):
    def every_tensor(x):
        RARER_OPS[name](x)
        ops = [op for op in x.graph.get_operations() if op.type != "Const"]
        return [one for op in ops for one in op.outputs if one.dtype.is_numpy_compatible]

    function = tf.function(every_tensor, autograph=False, **options)
    return function.get_concrete_function(tf.TensorSpec([None] * 3))


def compare(function, shape):
    """Whether `function` runs on `shape`. If it does, each inferred size must be right."""
    algebra, symbols, results = inferred(function)
    try:
        actual = function(tf.ones(shape))
    except tf.errors.OpError:
        return False
    known = dict(zip(symbols, shape, strict=True))
    for value, tensor, output in zip(results, actual, function.outputs, strict=True):
        if not output.shape.is_compatible_with(tensor.shape):
            break  # a check believes `tensor.shape`, which an op on an empty tensor may belie
        pairs = list(zip(value.shape or tensor.shape, tensor.shape, strict=True))
        if value.numbers and tensor.dtype.is_integer:
            pairs += zip(value.numbers, tensor.numpy().ravel().tolist(), strict=True)
        for found, real in pairs:
            number = polynomials.as_atom(found)
            if number is not None and not algebra.atoms[number].args:
                known.setdefault(number, real)  # a fresh size is right the first time
            if algebra.atoms.symbols(found) <= known.keys():
                assert evaluate(algebra, found, known) == real, (shape, output.op.inputs[0])
    return True


@pytest.mark.parametrize("name", RARER_OPS)
def test_rarer_op(name):
    function = traced(name, jit_compile=name in NEEDS_XLA)
    report = sc.verify(function)
    assert not report.unknown_ops
    assert report.ok, report
    ran = [compare(function, shape) for shape in SHAPES if min(shape) >= LEAST_SIZES.get(name, 0)]
    assert all(ran[:2])
