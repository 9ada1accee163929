"""The native ops, on programs and inputs that are written by hand."""

import pytest
import tensorflow as tf

from tests.modes import XLA, needs_xla_callbacks
from tfshapecheck.core.programs import encoding
from tfshapecheck.core.programs.program import Check, Line, Program, Step
from tfshapecheck.runtime.engines.native import building

pytestmark = pytest.mark.usefixtures("native")


@pytest.fixture
def ops():
    return tf.load_op_library(str(building.library_path()))


def encoded(steps, checks, table=()):
    steps = tuple(Step(op, tuple(args)) for op, *args in steps)
    return encoding.encode(Program(steps, "f", tuple(checks), tuple(table)), {0: 0}, 1)


def is_3(*steps):
    """A program which demands that the last of `steps` gives 3."""
    last = len(steps) - 1
    return encoded([*steps, ("const", 3), ("eq", last, last + 1)], [Check(last + 2, (last, "!"))])


def refused(says):
    return pytest.raises(tf.errors.InvalidArgumentError, match=says)


def test_a_step_may_stand_twice_and_only_a_wrong_rank_hides_what_follows(ops):
    steps = [("const", 2), ("const", 2), ("vector", 0), ("rank", 2), ("eq", 3, 1), ("dim", 2, 1)]
    steps += [("le", 5, 3), ("sum", 2), ("le", 7, 3), ("const", 3), ("eq", 3, 9)]
    checks = [Check(10, ("rank ", 3, 9)), Check(6, ("size ", 5)), Check(8, (7, " in all"))]
    program = encoded(steps, checks, [Line("x", "s", 2)])
    ops.tfshapecheck_shapes([tf.ones([1, 1, 1])], [], [], program)
    with refused(r"f: size 4\n  and 6 in all\n  x  s  \(1, 1, 4\)"):
        ops.tfshapecheck_shapes([tf.ones([1, 1, 4])], [], [], program)
    with refused(r"f: rank 43\n  x  s  \(1, 1, 9, 1\)"):
        ops.tfshapecheck_shapes([tf.ones([1, 1, 9, 1])], [], [], program)


def test_the_kernel_does_not_pass_what_it_cannot_judge(ops):
    program = is_3(("scalar", 0))
    ops.tfshapecheck_shapes([], [3], [], program)
    with refused("f: a size is not a scalar"):
        ops.tfshapecheck_shapes([], [[3, 3]], [], program)


@needs_xla_callbacks
@pytest.mark.parametrize(
    ("integers", "three"),
    [(lambda x: x[None], [1, 1, 1]), (lambda x: tf.boolean_mask(x, x > 0), [1, 0, 1, 1])],
    ids=["matrix", "masked"],
)
def test_xla_counts_all_the_integers_and_no_padding(ops, integers, three):
    def body(x):
        ops.tfshapecheck_shapes([], [], [integers(x)], is_3(("vector", 0), ("rank", 0)))

    XLA.run(body, tf.constant(three, tf.int64))
    with refused("f: 4!"):
        XLA.run(body, tf.constant([1, 1, 1, 1], tf.int64))


@pytest.mark.parametrize("batch_axes", [[-1], [1, 1]])
def test_each_tensor_has_one_count_of_batch_axes(ops, batch_axes):
    arguments = [tf.ones([2, 3])], [], [], is_3(("vector", 0), ("sum", 0))
    ops.tfshapecheck_shapes(*arguments, batch_axes=[1])
    with refused("batch_axes must hold a count for each tensor"):
        ops.tfshapecheck_shapes(*arguments, batch_axes=batch_axes)


@pytest.mark.parametrize(("low", "high"), [([0, 0], [2]), ([0], [2, 2])])
def test_a_range_has_one_bound_at_each_end(ops, low, high):
    ops.tfshapecheck_values([1], [0], [2])
    with refused("at most one low and one high bound"):
        ops.tfshapecheck_values([1], low, high)
