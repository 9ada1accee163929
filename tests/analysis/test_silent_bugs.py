"""Bugs in code with no contract: found with names, with unknown sizes and with fixed ones."""

import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.analysis.silent_bugs import BUGS, QUIET

SIZES = {
    "named": lambda program: program.specs,
    "unknown": lambda program: list(map(tf.TensorSpec, program.unknown_shapes())),
    "fixed": lambda program: list(map(tf.TensorSpec, program.shapes)),
}


def verified(program, sizes, *flags):
    return sc.verify(tf.function(program.function, autograph=False), *SIZES[sizes](program), *flags)


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("name", BUGS)
def test_bug_and_its_twin(name, sizes):
    program = BUGS[name]
    twin, report = (verified(program, sizes, bug) for bug in (False, True))
    assert not twin.findings, twin
    (finding,) = report.findings
    crashes = program.crashes and sizes == "fixed"
    assert finding.kind == (program.kind_on_the_example if sizes == "fixed" else program.kind), (
        report
    )
    assert finding.line.startswith("silent_bugs.py:")
    assert crashes or (finding.details and finding.fix)
    if sizes == "named":
        assert finding.severity == program.severity


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("name", QUIET)
def test_correct_code(name, sizes):
    report = verified(QUIET[name], sizes)
    assert not report.findings, report
