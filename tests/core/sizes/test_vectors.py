"""Vector terms mean the same folded, in a graph and under XLA."""

import math
import random

import pytest
import tensorflow as tf

from tfshapecheck.core.programs import program
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.runtime.engines import stock
from tfshapecheck.runtime.graph.sources import Contents


def at(vector, index):
    return vector[index] if -len(vector) <= index < len(vector) else 0


def pairwise(op, function):
    return (
        lambda a, b, n: vectors.each(op, a, b),
        lambda a, b, n: [int(function(x, at(b, i))) for i, x in enumerate(a)],
    )


# Each term on two vectors and a number, and its meaning in plain Python.
STEPS = {
    "sum": (lambda a, b, n: vectors.total(a), lambda a, b, n: sum(a)),
    "product": (lambda a, b, n: vectors.product(a), lambda a, b, n: math.prod(a)),
    "iota": (lambda a, b, n: vectors.iota(n), lambda a, b, n: list(range(n))),
    "gather": (lambda a, b, n: vectors.gather(a, b), lambda a, b, n: [at(a, i) for i in b]),
    "counts": (lambda a, b, n: vectors.counts(a, n), lambda a, b, n: list(map(a.count, range(n)))),
    "compress": (
        lambda a, b, n: vectors.compress(a, b),
        lambda a, b, n: [x for i, x in enumerate(a) if at(b, i)],
    ),
    "each_add": pairwise("add", lambda x, y: x + y),
    "each_sub": pairwise("sub", lambda x, y: x - y),
    "each_mul": pairwise("mul", lambda x, y: x * y),
    "each_div": pairwise("div", lambda x, y: y and x // y),
    "each_mod": pairwise("mod", lambda x, y: y and x % y),
    "each_min": pairwise("min", min),
    "each_max": pairwise("max", max),
    "each_eq": pairwise("eq", lambda x, y: x == y),
    "each_le": pairwise("le", lambda x, y: x <= y),
}


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("op", STEPS)
def test_step(op, xla):
    build, meaning = STEPS[op]
    term = build(terms.vector(0), terms.vector(1), terms.scalar(2))
    assert term.op == op
    compiled = program.compile_value(term)
    specs = [tf.TensorSpec(shape, tf.int64) for shape in ([None], [None], [])]

    @tf.function(input_signature=specs, jit_compile=xla, autograph=False)
    def lowered(*inputs):
        return stock.emit_value(compiled.program, [Contents(inputs[i]) for i in compiled.inputs])

    chance = random.Random(0)
    drawn = [
        (
            *(tuple(chance.choices(range(-4, 5), k=chance.randint(0, 4))) for _ in "ab"),
            chance.randint(-1, 4),
        )
        for _ in range(2 if xla else 40)
    ]
    for a, b, n in [((), (), 0), *drawn]:
        expected, folded = meaning(a, b, n), build(a, b, n)
        assert (list(folded) if isinstance(folded, tuple) else folded) == expected
        inputs = [tf.constant(one, tf.int64) for one in (a, b, n)]
        assert lowered(*inputs).numpy().tolist() == expected, (a, b, n)
