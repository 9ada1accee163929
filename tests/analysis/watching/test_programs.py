"""The faulty programs of the `verify` tests and their twins, with fixed sizes and no contract."""

import contextlib
import inspect

import numpy as np
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.analysis.faults import FAULTS
from tests.analysis.silent_bugs import BUGS, QUIET

MODES = {
    "eager": lambda function: function,
    "function": tf.function,
    "xla": lambda function: tf.function(function, jit_compile=True),
}
SIZES = {name: 3 + index for index, name in enumerate("kbcdtsenhmwv")}

# These compute something that could be meant. Only a contract can say that it is not.
NEED_NAMES = {
    "beams_repeated_along_time",
    "causal_padding_too_short",
    "channels_first_by_swapping_axes",
    "heads_merged_without_a_transpose",
    "lstm_output_not_transposed_back",
    "messages_summed_per_edge",
    "outputs_left_time_major",
    "reduced_over_the_batch",
    "resized_to_width_by_height",
    "stride_that_the_contract_lacks",
}
NOT_COMPILED = {"a_box_index_for_each_image"}  # XLA has no CropAndResize


def findings(function, mode, tensors, *flags):
    """Of a run, which may end in an error."""
    with (
        tf.compat.v1.variable_scope("run"),  # a `tf.scan` that fails leaves its scope changed
        contextlib.suppress(ValueError, tf.errors.OpError),
        sc.watch(on_finding=lambda _: None) as watched,
    ):
        MODES[mode](lambda *given: function(*given, *flags))(*tensors)
        tensors = None
    assert not watched.report.skipped
    assert tensors is None or flags == (True,), "correct code has raised"
    return watched.report.findings


def examples(shapes, dtypes=None):
    numbers = [np.random.default_rng(0).random(shape) for shape in shapes]
    return list(map(tf.cast, numbers, dtypes or [tf.float32] * len(shapes)))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", BUGS)
def test_a_silent_bug(name, mode):
    program = BUGS[name]
    (finding,) = findings(program.function, mode, examples(program.shapes), True)
    assert finding.kind == program.kind_on_the_example
    assert finding.line.startswith("silent_bugs.py:")
    assert not findings(program.function, mode, examples(program.shapes), False)


@pytest.mark.parametrize("mode", ["eager", "function"])
@pytest.mark.parametrize("name", QUIET)
def test_correct_code(name, mode):
    assert not findings(QUIET[name].function, mode, examples(QUIET[name].shapes))


@pytest.mark.parametrize(
    ("name", "mode"), [(n, m) for n in FAULTS for m in MODES if m != "xla" or n not in NOT_COMPILED]
)
def test_a_fault(name, mode):
    checked, specs, _ = FAULTS[name]
    patterns = [spec.pattern.text.split() for _, spec in checked.__globals__["guard"].entry.specs]
    shapes = [[int(SIZES.get(axis, axis)) for axis in pattern] for pattern in patterns]
    tensors, plain = examples(shapes, [spec.dtype for spec in specs]), inspect.unwrap(checked)
    found = findings(checked if name in NEED_NAMES else plain, mode, tensors, True)
    assert found and all(one.line.startswith("faults.py:") for one in found)
    assert not findings(plain, mode, tensors, False)
