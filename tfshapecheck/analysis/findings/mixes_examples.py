"""A reduction, a softmax or an index across the batch, where each example was meant to be alone.

Batch normalization, standardized advantages and a loss divided by a count mix examples on purpose,
so a statistic of the batch is suspect only in the ways that a forgotten or a wrong axis leaves.
"""

from __future__ import annotations

from typing import NamedTuple

from tfshapecheck.analysis.axes import Batch, Hints, batch_of, factors, is_unit
from tfshapecheck.analysis.report import Finding
from tfshapecheck.analysis.steps import BROADCASTS, CONTRACTIONS, ELEMENTWISE, Step
from tfshapecheck.rules import indexing, kernels, nn, reductions, slicing

_DIFFERENCES = ("Sub", "SquaredDifference")
_QUOTIENTS = ("RealDiv", "DivNoNan")
_STATISTICS = ("Sum", "Mean", "Max", "Min")
_SQUARES = ("Square", "Pow", "Mul")
_FIX = "Name an axis other than the batch, such as axis=-1."


class Pooled(NamedTuple):
    """One value for the whole batch."""

    finding: Finding
    op: str
    operand: Hints  # without its notes
    lost: int  # how many axes went besides the batch
    kept: int
    batch: Batch
    is_likely: bool  # that the axis is a batch


def look(step: Step) -> None:
    if note := step.note(Pooled):
        _follow(step, note)
    axes = step.operands[0].axes
    batches = [at for at, axis in enumerate(axes) if batch_of(axis)]
    if len(batches) != 1 or not step.operands[0].roots:
        return  # with two, the examples are compared on purpose
    at, batch = batches[0], batch_of(axes[batches[0]])
    others = sum(not is_unit(axis) for axis in axes) - 1
    is_used_up = (0, at) in step.flow.used_up
    # One input alone may well be a set or a sequence, and not a batch.
    source = next(one.source for one in axes[at] if one.batch)
    is_likely = batch >= Batch.SHARED or bool(source and source.input_rank > 2)
    if step.rule is nn.softmax and at == len(axes) - 1:
        # A softmax over one number for each row may weigh the items of a list.
        if others or (len(axes[at]) == 1 and is_likely and batch is not Batch.SHARED):
            step.report("mixes-examples", f"{step.subject} is across the batch", _FIX)
    elif step.rule in (kernels.conv, kernels.pool) and at and is_likely:
        message = f"{step.subject} takes the batch for an axis of the image"
        step.report("mixes-examples", message, "Transpose the batch to the front.")
    elif len(axes[at]) > 1:
        return
    elif step.rule is reductions.cumulative and others and batch >= Batch.SHARED:
        if step.arguments["axis"] % len(axes) == at and not step.node.attr("reverse"):
            step.report("mixes-examples", f"{step.subject} runs across the batch", _FIX)
    elif step.rule is reductions.arg_extreme and is_used_up and others and is_likely:
        step.report("mixes-examples", f"{step.subject} picks an example, not a class", _FIX)
    elif step.rule is indexing.gather and is_used_up and others:
        _gathered(step)
    elif is_used_up and (step.node.type in _STATISTICS or _picks_an_example(step, batch)):
        kept = sum(not is_unit(axis) for axis in step.results[0].axes)
        what = (
            f"the whole batch's {step.node.type.lower()}"
            if step.rule is kernels.reduce
            else "one example's values"
        )
        finding = step.finding("mixes-examples", f"{step.subject}: every example gets {what}", _FIX)
        operand = step.operands[0]._replace(notes=())
        step.add_note(
            Pooled(finding, step.node.type, operand, others - kept, kept, batch, is_likely)
        )


def _picks_an_example(step: Step, batch: Batch) -> bool:
    if step.rule is not slicing.strided_slice or not step.arguments["shrink_axis_mask"]:
        return False
    # If the axis is time after all, its last step is often used with all the others.
    index = step.arguments["begin"][0]
    return batch is Batch.DECLARED or (
        batch is Batch.SHARED and isinstance(index, int) and index >= 0
    )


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
        if step.rule in CONTRACTIONS and note.batch is Batch.DECLARED and note.op == "StridedSlice":
            step.judge.report_once(note.finding)  # a layer is applied to one example alone
        if not note.kept and _is_divisor(step):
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
    rank, operand = len(list(factors(examples.axes))), note.operand
    if note.kept:  # the length of each feature, where that of each embedding was meant
        is_norm = note.op == "Sum" and operand.made_by in _SQUARES and operand.is_summary
        return is_norm and not note.lost and note.is_likely and kind in ("RealDiv", "Mul")
    if rank == 2 and note.lost == 1 and note.op == "Mean" and kind == "Sub":
        return operand.stem is not examples.stem  # it is not the tensor's own mean
    # The axis is missing from a reduction that would have given one value for each example.
    is_one_each = note.lost > 0 and rank == 1
    if not is_one_each or kind in _QUOTIENTS:
        return False
    is_count = kind == "Mul" and note.operand.made_by is None
    return kind in _DIFFERENCES or not (note.op == "Mean" or is_count)
