"""Each step means to the C++ interpreter what it means to Python."""

import functools
import itertools
import re

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow.python.eager import context, execute

from tests.paths import ROOT
from tfshapecheck.core.programs import encoding
from tfshapecheck.core.programs.program import Check, Program, Step
from tfshapecheck.core.sizes import terms, vectors

pytestmark = pytest.mark.usefixtures("native")

# For each step: its operands (scalar, vector or condition), and Python's answer on plain values.
STEPS = {
    **{op: ("ss", getattr(terms, op)) for op in ("add", "sub", "mul", "div", "mod", "eq", "le")},
    **{op: ("vv", getattr(terms, op)) for op in ("concat", "same", "fits", "broadcast")},
    **{op: ("vv", functools.partial(vectors.each, op.removeprefix("each_"))) for op in terms.EACH},
    "min": ("ss", terms.minimum),
    "max": ("ss", terms.maximum),
    "select": ("css", terms.select),
    "not": ("c", terms.negate),
    "all": ("ccc", lambda *conditions: terms.all_of(conditions)),
    "any": ("ccc", lambda *conditions: terms.any_of(conditions)),
    "rank": ("v", terms.rank),
    "dim": ("vs", terms.dim),
    "pack": ("sss", lambda *sizes: sizes),
    "part": ("vss", terms.part),
    "repeat": ("ss", terms.repeat),
    "differences": ("v", lambda v: tuple(b - a for a, b in itertools.pairwise(v))),
    "sum": ("v", vectors.total),
    "product": ("v", vectors.product),
    "iota": ("s", vectors.iota),
    "gather": ("vv", vectors.gather),
    "counts": ("vs", vectors.counts),
    "compress": ("vv", vectors.compress),
}
NUMBER = st.integers(-5, 5)
OPERANDS = {"s": NUMBER, "c": st.booleans(), "v": st.lists(NUMBER, max_size=4).map(tuple)}


def natively(op, operands):
    """The result of one step, as the message of a check that always fails shows it."""
    count = len(operands)
    steps = [
        Step("vector" if isinstance(one, tuple) else "scalar", (index,))
        for index, one in enumerate(operands)
    ]
    steps += [Step(op, tuple(range(count))), Step("const", (0,))]
    program = Program(tuple(steps), "result", (Check(count + 1, (count, ";")),))
    encoded = encoding.encode(program, dict(enumerate(range(count))), count)
    attrs = ("T", [], "size_count", count, "value_count", 0, "program", encoded)
    inputs = [
        tf.constant(one if isinstance(one, tuple) else int(one), tf.int64) for one in operands
    ]
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        execute.execute("TfshapecheckShapes", 0, inputs, attrs, context.context())
    return re.search("result: (.*);", str(caught.value))[1].replace("None", "-1")


@pytest.mark.parametrize("op", STEPS)
def test_step(op):
    kinds, in_python = STEPS[op]

    @settings(max_examples=100)
    @given(st.tuples(*(OPERANDS[kind] for kind in kinds)))
    def agree(operands):
        expected = in_python(*operands)
        assert natively(op, operands) == str(expected if op in terms.VECTORS else int(expected))

    agree()


def test_every_step_is_compared():
    header = (ROOT / "custom_ops/program.h").read_text()
    known = set(re.findall(r'\{"(\w+)", Op::', header))
    assert known - set(STEPS) == {"const", *terms.INPUTS, "unknown_size", "unknown_shape"}
    assert set(terms.VECTORS) <= known
