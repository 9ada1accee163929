"""A reshape that moves an axis's size without its data, and flattened axes in different orders."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from tfshapecheck.analysis.axes import Axis, Batch, Factor, Source, plain
from tfshapecheck.analysis.regrouping import Group, product
from tfshapecheck.analysis.report import ERROR, WARNING, Finding
from tfshapecheck.analysis.steps import CONTRACTIONS, SLICES, Step
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.terms import Size, Term
from tfshapecheck.rules import elementwise, layout
from tfshapecheck.rules.registry import RAW_OPS


class Scrambled(NamedTuple):
    """It waits for the next op: relative attention shifts rows by such a reshape and a slice."""

    at_the_end: Finding
    shape: tuple[Size, ...] | None  # from before the reshape


def look(step: Step) -> None:
    if note := step.note(Scrambled):
        shapes = [
            list(map(step.judge.facts.canonical, one or ()))
            for one in (step.outputs[0].shape, note.shape)
        ]
        is_undone = step.rule is layout.reshape and shapes[0] == shapes[1]
        if step.rule is elementwise.unary:
            step.add_note(note)
        elif not (is_undone or _cuts_rows(step)):
            step.judge.report_once(note.at_the_end)
    elif step.rule is layout.reshape:
        for group in step.groups:
            is_understood = _size(tuple(group.factors)) == product(group.sizes)
            if is_understood and len(group.factors) > 1 and len(group.sizes) > 1:
                _reshaped(step, group)
            for axis in filter(None, group.axes):
                _merged(step, axis)
    for first, second in step.flow.meetings:
        a, b = step.axis(first), step.axis(second)
        if len(a) > 1 or len(b) > 1:
            _met(step, a, b)


def _cuts_rows(step: Step) -> bool:
    before, after = step.inputs[0].shape, step.outputs[0].shape
    return step.rule in SLICES and len(before or ()) == len(after or ())


def _reshaped(step: Step, group: Group) -> None:
    judge, is_uneven = step.judge, None in group.axes
    moved = _moved(step, group)
    fix = "Reshape only to split or merge neighbouring axes, and move axes with tf.transpose."
    is_sure = any(isinstance(_size(one), Term) or (is_uneven and len(one) == 1) for one in moved)
    if is_sure or (moved and not _is_by_chance(step, group, moved)):
        name = judge.axis_text(moved[0], True)
        said = f"moves the size of {name}, but not its data: a transpose was meant"
    elif is_uneven and group.factors[0].batch and _spills(group):
        said = "cuts each example into rows that follow none of its axes"
        fix = "Keep the batch as it is, and write -1 for the size of the rest."
    elif not is_uneven and (cut := _torn(group)):
        said = f"merges a part of {judge.axis_text((cut,), True)} into each of its neighbours"
    else:
        return
    message = f"{step.subject} to {judge.text(step.outputs[0])} {said}"
    finding = step.finding("scramble", message, fix, ERROR if is_sure else WARNING)
    step.add_note(Scrambled(finding, step.inputs[0].shape))
    # What is left of these axes means nothing, and must cause no further finding.
    result, source = step.results[0], Source(step.node.type, step.node.line)
    sources = {one.source for one in group.factors}
    axes = [
        plain(size, source)
        if any(one.source in sources for one in axis) or size in group.sizes
        else axis
        for axis, size in zip(result.axes, step.outputs[0].shape or (), strict=True)
    ]
    step.results[0] = result._replace(axes=tuple(axes))


def _size(axis: Axis) -> Size:
    return product([one.size for one in axis])


def _moved(step: Step, group: Group) -> list[Axis]:
    """What counts something in the inputs, and has its size turn up in another place."""
    canonical, sources = step.judge.facts.canonical, {one.source for one in group.factors}
    found: list[Axis] = [(one,) for one in group.factors if one.is_input and one.size == one.whole]
    for axis in step.operands[0].axes:  # such as the pixels of a window
        if all(one.is_input and one.source in sources for one in axis) and _is_within(axis, group):
            found.append(tuple(one._replace(size=canonical(one.size)) for one in axis))
    return [axis for axis in found if _size(axis) in group.sizes]


def _is_within(axis: Axis, group: Group) -> bool:
    parts = {(one.source, one.stride) for one in group.factors}
    return all((one.source, one.stride) in parts for one in axis)


def _is_by_chance(step: Step, group: Group, moved: list[Axis]) -> bool:
    """Whether a number is just the size of a new part, and only happens to equal an old one."""
    if None in group.axes or any(one.batch for axis in moved for one in axis):
        return False
    if sum(_is_within(axis, group) for axis in step.operands[0].axes) < 2:
        return True  # an axis that is flat already is cut into frames
    # The boxes of a detector are split off its channels, while its rows and columns merge.
    is_last = {_size(one) for one in moved} == {group.sizes[-1]}
    return is_last and len(group.axes[-1] or ()) == 1 and group.factors[-1].size not in group.sizes


def _merged(step: Step, axis: Axis) -> None:
    """Heads are split off one projection, and put together again with the parts of another."""
    if len(axis) != 2 or axis in step.operands[0].axes:
        return
    outer, inner = axis
    is_reversed = outer.stride == 1 and inner.stride == outer.size and outer.whole == inner.whole
    maker = RAW_OPS.get(step.operands[0].made_by or "")
    is_shuffle = outer.source is inner.source and not (maker and maker.rule in CONTRACTIONS)
    if is_reversed and not is_shuffle and _size(axis) == outer.whole:
        text = step.judge.naming().text
        order = f"{text(inner.size)}*{text(outer.size)} as {text(outer.size)}*{text(inner.size)}"
        message = f"{step.subject} merges what was split into {order}"
        step.report("scramble", message, "Transpose the parts back into their order.", WARNING)


def _torn(group: Group) -> Factor | None:
    """As the width is, if a pixel shuffle is one reshape."""
    if any(one.batch for one in group.factors):  # rows of any length may be cut into chunks
        return None
    for a, b in itertools.pairwise(filter(None, group.axes)):
        if a[1:] and b[1:] and a[-1].source is b[0].source and b[0].is_input and a[-2].is_input:
            return next(one for one in group.factors if one.source is b[0].source)
    return None


def _spills(group: Group) -> bool:
    """Whether the rows are a multiple of the batch, and all else is a number."""
    rows, rest, _ = poly.cancelled(group.sizes[0], group.factors[0].size)
    others = [*group.sizes[1:], *(one.size for one in group.factors[1:]), rows]
    return rest == 1 and all(isinstance(size, int) for size in others)


def _met(step: Step, a: Axis, b: Axis) -> None:
    canonical = step.judge.facts.canonical
    if all(len({one.source for one in axis}) == 1 for axis in (a, b)):
        return  # one axis is shuffled within itself, as channels are
    lengths = [_size(tuple(one for one in axis if not one.batch)) for axis in (a, b)]
    if canonical(_size(a)) != canonical(_size(b)) and canonical(lengths[0]) != canonical(
        lengths[1]
    ):
        return
    for (i, x), (j, y) in itertools.product(enumerate(a), enumerate(b)):
        if (
            x.is_constant
            or y.is_constant
            or not x.is_input
            or not step.are_kin(x, y, Batch.GUESSED)
        ):
            continue
        if not _overlap(step, x, y) or all(_has_copies(step, one, x, y) for one in (a, b)):
            continue  # to repeat one operand and tile the other pairs each row with each
        steps = [product([one.size for one in axis[at + 1 :]]) for axis, at in ((a, i), (b, j))]
        if canonical(poly.mul(steps[0], y.stride)) != canonical(poly.mul(steps[1], x.stride)):
            text = step.judge.axis_text
            orders = f"{text(a, True)} and {text(b, True)}"
            message = f"{step.subject} lines up axes that are flattened in two orders: {orders}"
            fix = (
                "Flatten both in one order: tf.repeat keeps copies together, and tf.tile does not."
            )
            step.report(
                "scramble",
                message,
                fix,
                ERROR
                if x.batch and len(a) == len(b) and canonical(x.size) == canonical(y.size)
                else WARNING,
            )
            return


def _overlap(step: Step, x: Factor, y: Factor) -> bool:
    """Whether the two are the same part of one axis, or one is all of it."""
    canonical = step.judge.facts.canonical
    a, b = (tuple(map(canonical, (one.whole, one.size, one.stride))) for one in (x, y))
    if x.batch and isinstance(a[0], Term) and isinstance(b[0], Term):
        return bool(a[0] == a[1] and b[0] == b[1])
    return bool(a[0] == b[0] and (a == b or a[0] in (a[1], b[1])))


def _has_copies(step: Step, axis: Axis, *of: Factor) -> bool:
    canonical = step.judge.facts.canonical
    counts = [canonical(one.size) for one in of]
    return any(one.is_constant and canonical(one.size) in counts for one in axis)
