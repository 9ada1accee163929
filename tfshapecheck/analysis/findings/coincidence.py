"""Two different axes that are lined up, which works only while their sizes happen to be equal.

Where names stand for unknown sizes, the algebra finds that. Here it is found by the axes' sources.
"""

from __future__ import annotations

from tfshapecheck.analysis.axes import Batch, Factor, factors, is_flat, is_unit
from tfshapecheck.analysis.flows import Slot
from tfshapecheck.analysis.report import ERROR, WARNING
from tfshapecheck.analysis.steps import BROADCASTS, CONTRACTIONS, Step
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Term

FIX = "Add the missing axis with [:, None] or keepdims=True, or transpose an operand."


def look(step: Step) -> None:
    for first, second in step.flow.meetings:
        a, b = step.axis(first), step.axis(second)
        if is_unit(a) or is_unit(b) or (a[0].source is b[0].source and len(a) == len(b) == 1):
            continue
        if step.rule not in BROADCASTS:
            for one, other in ((a, second), (b, first)):
                if one[0].source and not step.operands[other[0]].roots:
                    one[0].source.is_fixed = True
        if fault := step.judge.named_apart(a, b):
            finding = step.finding(fault.kind, f"{step.subject} {fault.reason}", FIX)
            step.judge.report(finding, fault.key)
        elif _crosses(step, first, second) or _crosses(step, second, first):
            return


def _crosses(step: Step, slot: Slot, other: Slot) -> bool:
    """Whether an axis meets a stranger, though the stranger's tensor has that axis as well."""
    axis, stranger = step.axis(slot), step.axis(other)
    own = axis[0]
    if slot[0] == other[0] or len(axis) > 1 or not own.is_input or is_flat(stranger):
        return False

    def has_it(at: Slot) -> bool:
        return any(step.are_kin(own, one) for one in step.axis(at))

    if has_it(other) or any(one.source and one.source.is_guess for one in stranger):
        return False
    if _may_be_the_same(step, own, stranger[0]) or _is_a_placed_vector(step, own, slot):
        return False
    twins = [(other[0], at) for at in range(len(step.operands[other[0]].axes))]
    twins = [one for one in twins if has_it(one) and not is_unit(step.axis(one))]
    met = {b: a for pair in step.flow.meetings for a, b in (pair, pair[::-1]) if a[0] == slot[0]}
    if not twins or any(one in met and has_it(met[one]) for one in twins):
        return False
    if stranger[0].is_input and not _is_suspect(step, own, stranger[0], slot, other):
        return False
    judge, text = step.judge, step.judge.axis_text
    message = f"{step.subject} lines up {text(axis, True)} with {text(stranger, True)}"
    if own.batch and len(stranger) == 1 and isinstance(stranger[0].size, int):
        message += f": it holds only for a batch of {judge.naming().text(stranger[0].size)}"
        step.report("pinned", message, FIX, ERROR if own.batch is Batch.DECLARED else WARNING)
    else:
        step.report("coincidence", f"{message}: it holds only while they are equal", FIX, WARNING)
    return True


def _may_be_the_same(step: Step, own: Factor, stranger: Factor) -> bool:
    facts = step.judge.facts
    size = facts.canonical(stranger.size)
    if isinstance(size, Term):  # it was built to this size, or to one that was not followed
        is_equal = stranger.size == own.size or (
            not stranger.is_input and size == facts.canonical(own.size) and step.rule in BROADCASTS
        )
        return is_equal or facts.atoms.origin(size) is not Origin.SHAPES
    x, y = own.source, stranger.source
    return bool(x and y and x.is_named and y.is_named and x.label == y.label)


def _is_a_placed_vector(step: Step, own: Factor, slot: Slot) -> bool:
    """A vector that is given new axes may be a scale that only has the batch's size."""
    is_vector = own.source is not None and own.source.input_rank == 1
    has_new_axes = any(map(is_unit, step.operands[slot[0]].axes))
    return is_vector and has_new_axes and own.batch < Batch.DECLARED


def _is_suspect(step: Step, own: Factor, stranger: Factor, slot: Slot, other: Slot) -> bool:
    """Two axes of the inputs may be the rows and the columns of a square matrix."""
    if stranger.batch:
        return False  # if anything is wrong, it shows from the other side
    short, long = step.operands[slot[0]], step.operands[other[0]]
    lacks_keepdims = (
        step.rule in BROADCASTS and len(short.axes) < len(long.axes) and short.is_summary
    )
    if lacks_keepdims and step.node.type in ("Sub", "RealDiv", "SquaredDifference"):
        return any(one.source is own.source for one in factors(long.axes))
    if own.batch is Batch.DECLARED:
        return True
    is_matrix = len(long.axes) <= 2 or step.rule in CONTRACTIONS
    return bool(own.batch) and not is_matrix
