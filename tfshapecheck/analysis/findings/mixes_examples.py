"""A reduction, a softmax or an index across the batch, where each example was meant to be alone.

Batch normalization, standardized advantages and a loss divided by a count mix examples on purpose,
so a statistic of the batch is suspect only in the ways that a forgotten or a wrong axis leaves.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from tfshapecheck.analysis.axes import Batch, Factor, Hints, batch_of, factors, is_unit
from tfshapecheck.analysis.judging import at_line
from tfshapecheck.analysis.report import Finding
from tfshapecheck.analysis.steps import BROADCASTS, CONTRACTIONS, ELEMENTWISE, Step
from tfshapecheck.rules import indexing, kernels, nn, reductions, slicing

_DIFFERENCES = ("Sub", "SquaredDifference")
_QUOTIENTS = ("RealDiv", "DivNoNan")
_STATISTICS = {
    "Sum": "the whole batch's sum",
    "Mean": "the whole batch's mean",
    "Max": "the whole batch's maximum",
    "Min": "the whole batch's minimum",
}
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


class Centred(NamedTuple):
    """A tensor less its own mean over the batch. Its next use tells whether that was meant."""

    finding: Finding
    at_the_end: Finding | None


def look(step: Step) -> None:
    if centred := step.note(Centred):
        _follow_centred(step, centred)
    if pooled := step.note(Pooled):
        _follow(step, pooled)
    batches = [at for at, axis in enumerate(step.operands[0].axes) if batch_of(axis)]
    if len(batches) == 1 and step.operands[0].roots:  # with two, examples are compared on purpose
        _along(step, batches[0])


def _along(step: Step, at: int) -> None:
    """Looks at an op whose first operand has the batch `at` this axis."""
    axes, rule = step.operands[0].axes, step.rule
    batch, others = batch_of(axes[at]), sum(not is_unit(axis) for axis in axes) - 1
    is_used_up, is_alone = (0, at) in step.flow.used_up, len(axes[at]) == 1
    if rule is nn.softmax and at == len(axes) - 1:
        # A softmax over one number for each row may weigh the items of a list.
        if others or (is_alone and batch in (Batch.LIKELY, Batch.DECLARED)):
            step.report("mixes-examples", f"{step.subject} is across the batch", _FIX)
    elif rule in (kernels.conv, kernels.pool) and at and batch >= Batch.LIKELY:
        # A grouped convolution gives each example its own kernel, with the batch in the channels.
        if not any(batch_of(axis) for one in step.operands[1:] for axis in one.axes):
            message = f"{step.subject} takes the batch for an axis of the image"
            step.report("mixes-examples", message, "Transpose the batch to the front.")
    elif not is_alone or not others:
        return
    elif rule is reductions.cumulative and batch >= Batch.SHARED:
        if step.arguments["axis"] % len(axes) == at and not step.node.attr("reverse"):
            step.report("mixes-examples", f"{step.subject} runs across the batch", _FIX)
    elif rule is reductions.arg_extreme and is_used_up and batch >= Batch.LIKELY:
        step.report("mixes-examples", f"{step.subject} picks an example, not a class", _FIX)
    elif rule is indexing.gather and is_used_up:
        _gathered(step, axes[at][0])
    elif is_used_up and (step.node.type in _STATISTICS or _picks_an_example(step, batch)):
        kept = sum(not is_unit(axis) for axis in step.results[0].axes)
        what = _STATISTICS.get(step.node.type, "one example's values")
        finding = step.finding("mixes-examples", f"{step.subject}: every example gets {what}", _FIX)
        operand = step.operands[0]._replace(notes=())
        step.add_note(Pooled(finding, step.node.type, operand, others - kept, kept, batch))


def _picks_an_example(step: Step, batch: Batch) -> bool:
    if step.rule is not slicing.strided_slice or not step.arguments["shrink_axis_mask"]:
        return False
    # If the axis is time after all, its last step is often used with all the others.
    index = step.arguments["begin"][0]
    is_early = isinstance(index, int) and index >= 0
    return batch is Batch.DECLARED or (batch is Batch.SHARED and is_early)


def _gathered(step: Step, rows: Factor) -> None:
    (table, indices, *_), canonical = step.operands, step.judge.facts.canonical
    is_by_example = indices.made_by is None and table.is_summary and len(table.axes) == 2
    for one in factors(indices.axes[:1] if is_by_example else ()):
        if step.are_kin(one, rows) and canonical(one.size) == canonical(rows.size):
            message = f"{step.subject} uses each example's index to pick another example"
            step.report("mixes-examples", message, "Pass batch_dims=1.")


def _follow(step: Step, note: Pooled) -> None:
    examples = next((one for one in step.operands if any(map(batch_of, one.axes))), None)
    if examples is None:
        if step.rule in CONTRACTIONS and note.batch is Batch.DECLARED and note.op == "StridedSlice":
            step.judge.report_once(note.finding)  # a layer is applied to one example alone
        if note.kept > 1:
            step.add_note(note if len(list(factors(step.results[0].axes))) > 1 else None)
        elif (step.is_move or step.rule in ELEMENTWISE) and not _is_a_count(step, note):
            step.add_note(note)
    elif step.rule in BROADCASTS:
        back = f"it comes back to the examples in {step.subject}{at_line(step.node.line)}"
        finding = dataclasses.replace(note.finding, details=(back, *note.finding.details))
        is_centred = note.op == "Mean" and step.node.type in _DIFFERENCES
        if is_centred and note.operand.stem is examples.stem:
            is_suspect = note.kept > 1 and note.batch >= Batch.LIKELY
            if step.node.type == "Sub" and (is_suspect or (note.lost, note.kept) == (1, 0)):
                step.add_note(Centred(finding, finding if is_suspect else None))
        elif _is_suspect(step.node.type, note, examples):
            step.judge.report_once(finding)


def _is_a_count(step: Step, note: Pooled) -> bool:
    is_divisor = step.node.type in (*_QUOTIENTS, "Reciprocal") and step.operands[-1].note(Pooled)
    return bool(is_divisor) and not note.kept


def _follow_centred(step: Step, note: Centred) -> None:
    """To square it measures how much the examples differ, which is a statistic like any other."""
    others = [one for one in step.operands if one.roots and not one.note(Centred)]
    # A dueling head adds each example's value to its centred advantages.
    is_dueling = step.node.type == "AddV2" and any(
        len(one.axes) == 2 and batch_of(one.axes[0]) and is_unit(one.axes[1]) for one in others
    )
    if is_dueling or (note.at_the_end and step.node.type not in (*_SQUARES, "Abs")):
        step.judge.report_once(note.finding)


def _is_suspect(op: str, note: Pooled, examples: Hints) -> bool:
    """Whether `op`, in bringing a pooled value back to the examples, shows a wrong axis."""
    rank, operand = len(list(factors(examples.axes))), note.operand
    if note.op == "StridedSlice":
        return note.kept > 0
    if note.kept > 1:  # batch normalization keeps the channels alone
        return note.batch >= Batch.LIKELY
    if note.op == "Sum" and operand.made_by == "Exp" and rank > 1:  # a softmax, written out
        return op == "Sub" or (op == "RealDiv" and examples.made_by == "Exp")
    if note.op == "Sum" and operand.made_by in _SQUARES and operand.is_summary and rank == 2:
        # A length, but not that of each embedding.
        is_unit_length = op == "Mul" and operand.made_by == "Square"  # as `l2_normalize` does it
        is_by_feature = note.kept and note.batch >= Batch.LIKELY and op in ("RealDiv", "Mul")
        return is_unit_length or bool(is_by_feature)
    if note.kept or op in _QUOTIENTS:
        return False
    if rank == 2:
        return note.op == "Mean" and op == "Sub" and note.lost == 1
    # The axis is missing from a reduction that would have given one value for each example.
    is_count = op == "Mul" and operand.made_by is None
    return rank == 1 and (op in _DIFFERENCES or not (note.op == "Mean" or is_count))
