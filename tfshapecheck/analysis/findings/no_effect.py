"""A softmax, an argmax, a normalization or a mask that cannot change anything."""

from __future__ import annotations

from typing import NamedTuple

from tfshapecheck.analysis.axes import Axis, Mark, Unit, is_flat, is_unit
from tfshapecheck.analysis.report import Finding, title
from tfshapecheck.analysis.steps import ELEMENTWISE, Step
from tfshapecheck.core.report import Location
from tfshapecheck.rules import kernels, nn, reductions

SOFTMAXES = (nn.softmax, kernels.cross_entropy, kernels.sparse_cross_entropy)
_SUMS = ("Add", "AddV2", "Sub")
_SELECTS = ("Select", "SelectV2")


class Statistic(NamedTuple):
    """Of a single number, which is that number again."""

    finding: Finding
    roots: frozenset[int]


def look(step: Step) -> None:
    if step.rule in SOFTMAXES and step.operands[0].axes:
        _softmax(step, step.operands[0].axes[-1])
    elif step.rule is reductions.arg_extreme and _uses_up_only_units(step):
        message = f"{step.subject} is over an axis that is always 1: the result is all zeros"
        step.report("no-effect", message, "Choose another axis, or compare with a threshold.")
    elif (
        step.rule is kernels.reduce
        and step.arguments.get("keep_dims")
        and _uses_up_only_units(step)
    ):
        message = f"{step.subject} normalizes over an axis that is always 1: the result is constant"
        finding = step.finding("no-effect", message, "Choose another axis, or do not normalize.")
        step.add_note(Statistic(finding, step.roots))
    elif step.rule in ELEMENTWISE:
        if note := step.note(Statistic):
            _normalized(step, note)
        _added(step)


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
            f"the softmax is {step.subject}{_at(step.node.line)}",
            *step.judge.origins(step.inputs[:1]),
        )
        step.judge.report_once(Finding("no-effect", message, mark.location, details, fix))


def _at(location: Location | None) -> str:
    return f", at {location}" if location else ""


def _normalized(step: Step, note: Statistic) -> None:
    others = [one for one in step.operands if one.roots and not one.note(Statistic)]
    is_scaled = step.node.type == "Mul" and any(one.made_by == "Rsqrt" for one in step.operands)
    if not others:
        step.add_note(note)
    elif others[0].roots == note.roots and (
        is_scaled or step.node.type in ("Sub", "RealDiv", "SquaredDifference")
    ):
        step.judge.report_once(note.finding)


def _added(step: Step) -> None:
    """Marks each axis along which an added mask is constant, and hands such marks on."""
    kind, descents = step.node.type, step.flow.outputs and step.flow.outputs[0]
    is_scaled = kind in ("Mul", "RealDiv") and sum(bool(one.axes) for one in step.operands) == 1
    if not descents or not (is_scaled or kind in _SUMS or kind in _SELECTS):
        return
    terms = step.operands[:1] if kind in _SELECTS else [] if is_scaled else step.operands
    masks = [
        index
        for index, one in enumerate(terms)
        if one.roots and not one.is_summary and not all(map(is_flat, one.axes))
    ]
    axes = list(step.results[0].axes)
    for at, (descent, axis) in enumerate(zip(descents, axes, strict=False)):
        met = {index: step.axis((index, place)) for index, place in descent.slots}
        marks = [one[0].mark for one in met.values() if one[0].mark and not one[0].mark.is_softmax]
        for index in masks if not marks and not is_flat(axis) else ():
            own = met.get(index)
            # Keras masks the queries too, and means it.
            if own and is_flat(own) and own[0].unit not in (Unit.LIBRARY, Unit.INCIDENTAL):
                text = f"the {step.judge.text(step.inputs[index])} in {title(step.node)}"
                marks.append(Mark(False, step.node.line, text))
        if marks:
            axes[at] = tuple(one._replace(mark=marks[0]) for one in axis)
    step.results[0] = step.results[0]._replace(axes=tuple(axes))
