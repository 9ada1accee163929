"""A reduction, a softmax or an index across the batch, where each example was meant to be alone.

Batch normalization, standardized advantages and a loss divided by a count mix examples on purpose,
so a statistic of the batch is suspect only in the ways that a forgotten or a wrong axis leaves.
"""

from __future__ import annotations

from typing import NamedTuple

from tfshapecheck.analysis.axes import Batch, Hints, batch_of, factors, is_unit
from tfshapecheck.analysis.report import Finding
from tfshapecheck.analysis.steps import BROADCASTS, ELEMENTWISE, Step
from tfshapecheck.rules import indexing, kernels, nn, reductions, slicing

_DIFFERENCES = ("Sub", "SquaredDifference")
_QUOTIENTS = ("RealDiv", "DivNoNan")
_FIX = "Name an axis other than the batch, such as axis=-1."


class Pooled(NamedTuple):
    """One value for the whole batch."""

    finding: Finding
    op: str
    operand: Hints  # without its notes
    lost: int  # how many axes went besides the batch
    kept: int


def look(step: Step) -> None:
    if note := step.note(Pooled):
        _follow(step, note)
    axes = step.operands[0].axes
    batches = [at for at, axis in enumerate(axes) if batch_of(axis)]
    if len(batches) != 1 or len(axes[batches[0]]) > 1 or not step.operands[0].roots:
        return  # with two, the examples are compared on purpose
    at, batch = batches[0], batch_of(axes[batches[0]])
    others = sum(not is_unit(axis) for axis in axes) - 1
    is_used_up = (0, at) in step.flow.used_up
    # One input alone may well be a set or a sequence, and not a batch.
    is_likely = batch >= Batch.SHARED or others > 1
    if step.rule is nn.softmax and at == len(axes) - 1 and others:
        step.report("mixes-examples", f"{step.subject} is across the batch", _FIX)
    elif step.rule is reductions.cumulative and others and is_likely:
        if step.arguments["axis"] % len(axes) == at and not step.node.attr("reverse"):
            step.report("mixes-examples", f"{step.subject} runs across the batch", _FIX)
    elif step.rule is reductions.arg_extreme and is_used_up and others and is_likely:
        step.report("mixes-examples", f"{step.subject} picks an example, not a class", _FIX)
    elif step.rule is indexing.gather and is_used_up and others:
        _gathered(step)
    elif is_used_up and (
        step.node.type in ("Sum", "Mean", "Max", "Min")
        or (step.rule is slicing.strided_slice and batch is Batch.DECLARED)
    ):
        kept = sum(not is_unit(axis) for axis in step.results[0].axes)
        what = (
            f"the whole batch's {step.node.type.lower()}"
            if step.rule is kernels.reduce
            else "one example's values"
        )
        finding = step.finding("mixes-examples", f"{step.subject}: every example gets {what}", _FIX)
        operand = step.operands[0]._replace(notes=())
        step.add_note(Pooled(finding, step.node.type, operand, others - kept, kept))


def _gathered(step: Step) -> None:
    table, indices = step.operands[:2]
    own = next(one for one in factors(table.axes) if one.batch)
    is_by_example = indices.made_by is None and table.is_summary and len(table.axes) == 2
    for one in factors(indices.axes[:1] if is_by_example else ()):
        if step.are_kin(one, own) and step.judge.facts.canonical(
            one.size
        ) == step.judge.facts.canonical(own.size):
            message = f"{step.subject} uses each example's index to pick another example"
            step.report("mixes-examples", message, "Pass batch_dims=1.")


def _follow(step: Step, note: Pooled) -> None:
    examples = [one for one in step.operands if any(map(batch_of, one.axes))]
    if not examples:
        if note.kept < 2 and _is_divisor(step):
            return
        if step.is_move or step.rule in ELEMENTWISE or note.kept > 1:
            is_alike = note.kept <= 1 or len(list(factors(step.results[0].axes))) > 1
            step.add_note(note if is_alike else None)
    elif step.rule in BROADCASTS and _is_suspect(step, note, examples[0]):
        back = f"it comes back to the examples in {step.subject}, at {step.node.line}"
        first = note.finding
        details = (back, *first.details) if step.node.line != first.location else first.details
        step.judge.report_once(
            Finding(first.kind, first.message, first.location, details, first.fix)
        )


def _is_divisor(step: Step) -> bool:
    return step.node.type in (*_QUOTIENTS, "Reciprocal", "Rsqrt") and step.operands[-1].note(Pooled)


def _is_suspect(step: Step, note: Pooled, examples: Hints) -> bool:
    kind = step.node.type
    if note.op == "StridedSlice":
        return note.kept > 0
    if note.kept > 1:  # batch normalization keeps the channels alone
        return True
    if note.lost + note.kept and note.operand.made_by == "Exp" == examples.made_by:
        return kind == "RealDiv"  # a softmax, written out
    # The axis is missing from a reduction that would have given one value for each example.
    is_one_each = note.lost > 0 and not note.kept and len(list(factors(examples.axes))) == 1
    if not is_one_each or kind in _QUOTIENTS:
        return False
    is_count = kind == "Mul" and note.operand.made_by is None
    return kind in _DIFFERENCES or not (note.op == "Mean" or is_count)
