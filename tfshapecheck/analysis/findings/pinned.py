"""A size that should be free, and that an op or a contract forces to be one number."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfshapecheck.analysis import requirements
from tfshapecheck.analysis.axes import Batch, Source, factors, is_unit
from tfshapecheck.analysis.report import ERROR, WARNING
from tfshapecheck.analysis.steps import BROADCASTS, CONTRACTIONS, Step
from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.rules import kernels, layout

if TYPE_CHECKING:
    from tfshapecheck.analysis.judging import Judge


def forced(judge: Judge, condition: Term) -> tuple[Source, list[int], str] | None:
    """The input's axis that a canonical condition leaves a value or two; those; and in words."""
    for part in requirements.parts(condition):
        symbol = requirements.subject(judge.facts.atoms, part)
        source = None if symbol is None else judge.source_of(poly.atom(symbol))
        if symbol is None or source is None or not (source.batch or source.is_named):
            continue
        if 0 < len(values := sorted(requirements.allowed(judge.facts.atoms, part))) <= 2:
            name = judge.naming().text(poly.atom(symbol))
            said = (
                f"{name} = {values[0]}"
                if len(values) == 1
                else f"{name} is {values[0]} or {values[1]}"
            )
            return source, values, f"holds only when {said}"
    return None


def by_contract(judge: Judge, constraint: Constraint) -> str | None:
    """A contract may fix a size, but not the batch; and a name that meets a 1 has lost its axis."""
    condition = judge.facts.canonical(constraint.condition)
    found = None if isinstance(condition, bool) or judge.is_quiet else forced(judge, condition)
    is_lost = constraint.actual == 1 and isinstance(constraint.expected, Term)
    return found[2] if found and (found[0].batch is Batch.DECLARED or is_lost) else None


def is_reported(step: Step, condition: Term) -> bool:
    source, values, reason = forced(step.judge, condition) or (None, [], "")
    # To ensure a shape says what is meant, and a `b` that a weight fixes may be a matrix's columns.
    if (
        source is None
        or step.rule is kernels.ensure_shape
        or (source.position and step.rule in CONTRACTIONS)
    ):
        return False
    if source.batch is Batch.DECLARED:
        severity = ERROR
    elif _is_suspect(step, source, values[-1]):
        severity = WARNING
    else:
        return False
    fixes = {
        layout.concat: "Repeat the other operand for each example, with tf.tile.",
        layout.reshape: "Write -1 or tf.shape(x)[0] in place of the number.",
    }
    fix = fixes.get(step.rule, "Line the axes up with [:, None], or take the size from tf.shape.")
    step.report("pinned", f"{step.subject} {reason}", fix, severity)
    return True


def _is_suspect(step: Step, source: Source, number: int) -> bool:
    """A weight or a bias fixes the number of features, and that is as it should be."""
    if source.batch and step.rule in (*BROADCASTS, layout.concat, layout.reshape):
        is_square = any(
            one.source and one.source.input_rank == source.input_rank == 2 and one.size == number
            for operand in step.operands
            for one in factors(operand.axes)
        )
        return source.input_rank > 1 and not (is_square and step.rule in BROADCASTS)
    for pair in step.flow.meetings if step.rule in BROADCASTS else ():
        for (index, at), (other, _) in (pair, pair[::-1]):
            axes = step.operands[index].axes
            if axes[at][0].source is not source:
                continue
            # Another axis has that very size, so that one was meant.
            if any(axis[0].size == number for axis in axes) and number > 1:
                return True
            is_table = sum(not is_unit(axis) for axis in step.operands[other].axes) > 1
            return number == 1 or (
                at < len(axes) - 1 and is_table and not step.operands[other].is_summary
            )
    return False
