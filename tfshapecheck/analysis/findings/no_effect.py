"""A softmax, an argmax, a normalization or a mask that cannot change anything."""

from __future__ import annotations

from typing import NamedTuple

from tfshapecheck.analysis.axes import Axis, Hints, Mark, Unit, factors, is_flat, is_unit
from tfshapecheck.analysis.judging import at_line
from tfshapecheck.analysis.report import Finding, title
from tfshapecheck.analysis.steps import CONTRACTIONS, ELEMENTWISE, Step
from tfshapecheck.rules import kernels, nn, reductions

SOFTMAXES = (nn.softmax, kernels.cross_entropy, kernels.sparse_cross_entropy)
_SUMS = ("Add", "AddV2", "Sub")
_PAIRWISE = ("Sub", "Less", "LessEqual", "Greater", "GreaterEqual", "Equal")
_SELECTS = ("Select", "SelectV2")


class Statistic(NamedTuple):
    """Of a single number, which is that number again."""

    finding: Finding
    roots: frozenset[int]


def look(step: Step) -> None:
    if step.rule in SOFTMAXES and step.operands[0].axes:
        _softmax(step, step.operands[0].axes[-1])
        if step.node.type == "Softmax" and step.results[0].axes:
            *others, last = step.results[0].axes
            mark = Mark(True, step.node.line, step.subject)
            last = tuple(one._replace(mark=mark) for one in last)
            step.results[0] = step.results[0]._replace(axes=(*others, last))
    elif step.rule is reductions.arg_extreme and _uses_up_only_units(step):
        message = f"{step.subject} is over an axis that is always 1: the result is all zeros"
        step.report("no-effect", message, "Choose another axis, or compare with a threshold.")
    elif step.arguments.get("keep_dims") and _uses_up_only_units(step):
        message = f"{step.subject} normalizes over an axis that is always 1: the result is constant"
        finding = step.finding("no-effect", message, "Choose another axis, or do not normalize.")
        step.add_note(Statistic(finding, step.roots))
    elif step.rule in ELEMENTWISE:
        if note := step.note(Statistic):
            _normalized(step, note)
        _added(step)
        _compared_positions(step)
    if step.rule in (*CONTRACTIONS, kernels.reduce):
        _weighted(step)


def _is_always_one(axis: Axis) -> bool:
    return is_unit(axis) and axis[0].source is not None and axis[0].unit is not Unit.INCIDENTAL


def _uses_up_only_units(step: Step) -> bool:
    axes = [step.axis(slot) for slot in step.flow.used_up if slot[0] == 0]
    return bool(axes) and all(map(_is_always_one, axes))


def _softmax(step: Step, axis: Axis) -> None:
    if _is_always_one(axis):
        result = "all ones" if step.node.type == "Softmax" else "all zeros"
        message = f"{step.subject} is over an axis that is always 1: the result is {result}"
        step.report("no-effect", message, "Choose another axis. For one logit, use a sigmoid.")
    elif is_flat(axis) and not is_unit(axis):
        message = f"{step.subject} is over an axis along which nothing varies"
        step.report("no-effect", message, "Choose another axis.")
    elif all(one.mark and not one.mark.is_softmax for one in axis) and (mark := axis[0].mark):
        message = f"{mark.text} is constant along the softmax that follows, so it masks nothing"
        fix = "Put the mask on the softmax's axis, as in mask[:, None, :], or change that axis."
        details = (
            f"the softmax is {step.subject}{at_line(step.node.line)}",
            *step.judge.origins(step.inputs[:1]),
        )
        step.judge.report_once(Finding("no-effect", message, mark.location, details, fix))


def _weighted(step: Step) -> None:
    """Weights that add up to 1 along one axis, in a weighted sum along another."""
    weights = [
        (index, at, mark)
        for index, operand in enumerate(step.operands)
        for at, axis in enumerate(operand.axes)
        if (mark := axis[0].mark) and mark.is_softmax and not is_unit(axis)
    ]
    for index, at, mark in weights:
        is_first, mark.is_spent = not mark.is_spent, True
        summed = [slot for slot in step.flow.used_up if slot[0] == index]
        if not is_first or step.rule not in CONTRACTIONS or weights[1:] or (index, at) in summed:
            continue
        # Soft clusters are weighed along one axis and pooled along another, and mean it.
        is_attention = sum(axis[0].is_input for axis in step.operands[index].axes[1:]) > 1
        is_attention |= any(
            step.are_kin(step.axis((index, at))[0], step.axis(one)[0]) for one in summed
        )
        is_a_sum = not all(is_unit(step.axis(one)) for one in summed)
        if is_attention and is_a_sum and step.operands[index - 1].roots:
            message = f"{mark.text} is over another axis than the weighted sum that follows"
            details = (f"the sum is {step.subject}{at_line(step.node.line)}",)
            fix = "Take the softmax over the keys' axis, which is the one that is summed."
            step.judge.report_once(Finding("no-effect", message, mark.location, details, fix))


def _compared_positions(step: Step) -> None:
    """`i[:, None] >= j[None, :]`, with both new axes on one side, has no pairs to compare."""
    op = step.node.type
    if op not in (*_PAIRWISE, "Mul", "LogicalAnd") or len(step.results[0].axes) < 2:
        return
    a, b = step.operands
    varying = [sum(not is_flat(axis) for axis in one.axes) for one in (a, b, step.results[0])]
    are_positions = a.made_by == b.made_by == "Range" and not step.roots and varying == [1, 1, 1]
    if (are_positions and op in _PAIRWISE) or (varying[0] < 3 and _is_expanded_twice(step)):
        message = f"{step.subject} pairs each position with itself alone"
        step.report("no-effect", message, "Add the new axis on the other side of one operand.")


def _is_expanded_twice(step: Step) -> bool:
    """Whether both operands are one tensor, which two ops have given the same new axis."""
    a, b = step.operands
    if a.stem is None or a.stem is not b.stem or step.inputs[0].shape != step.inputs[1].shape:
        return False
    is_difference = step.node.type == "Sub" and not step.roots  # a constant's axes have no source
    return list(factors(a.axes)) == list(factors(b.axes)) and any(
        is_unit(x) and x[0].unit is y[0].unit is Unit.ASKED and (x != y or is_difference)
        for x, y in zip(a.axes, b.axes, strict=True)
    )


def _normalized(step: Step, note: Statistic) -> None:
    others = [one for one in step.operands if one.roots and not one.note(Statistic)]
    is_scaled = step.node.type == "Mul" and any(one.made_by == "Rsqrt" for one in step.operands)
    is_applied = is_scaled or step.node.type in ("Sub", "RealDiv", "SquaredDifference")
    if not others:
        step.add_note(note)
    elif is_applied and others[0].roots == note.roots:
        step.judge.report_once(note.finding)


def _is_a_mask(term: Hints) -> bool:
    """It differs between examples or positions, and is no statistic, such as a maximum."""
    varying = [one for one in factors(term.axes) if not one.is_constant]
    return not term.is_summary and any(one.source for one in varying)


def _added(step: Step) -> None:
    """Marks each axis along which an added mask is constant, and hands such marks on."""
    kind, descents = step.node.type, step.flow.outputs and step.flow.outputs[0]
    is_scaled = kind in ("Mul", "RealDiv") and sum(bool(one.axes) for one in step.operands) == 1
    # Weights stay weights through a dropout, or a mask on the heads.
    keeps_weights = kind == "Mul" or kind in _SELECTS or is_scaled
    if not descents or not (keeps_weights or kind in _SUMS):
        return
    terms = step.operands[:1] if kind in _SELECTS else step.operands if kind in _SUMS else []
    masks = [index for index, one in enumerate(terms) if _is_a_mask(one)]
    axes = list(step.results[0].axes)
    for at, (descent, axis) in enumerate(zip(descents, axes, strict=False)):
        met = {index: step.axis((index, place)) for index, place in descent.slots}
        marks = [
            mark
            for mark in (one[0].mark for one in met.values())
            if mark and (keeps_weights if mark.is_softmax else kind != "Mul" or is_scaled)
        ]
        for index in masks if not marks and not is_flat(axis) else ():
            own = met.get(index)
            if own is None:
                is_constant = sum(not is_flat(one) for one in terms[index].axes) > 1
            else:  # Keras masks the queries too, and means it
                is_constant = is_flat(own) and own[0].unit not in (Unit.LIBRARY, Unit.INCIDENTAL)
            if is_constant:
                text = f"the {step.judge.text(step.inputs[index])} in {title(step.node)}"
                marks.append(Mark(False, step.node.line, text))
        if marks:
            axes[at] = tuple(one._replace(mark=marks[0]) for one in axis)
    step.results[0] = step.results[0]._replace(axes=tuple(axes))
