"""A reshape that moves an axis's size without its data, and flattened axes in different orders."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from tfshapecheck.analysis.axes import Axis, Batch, Factor, Source, plain
from tfshapecheck.analysis.regrouping import Group, product, size_of
from tfshapecheck.analysis.report import ERROR, WARNING, Finding
from tfshapecheck.analysis.steps import CONTRACTIONS, ELEMENTWISE, SLICES, Step
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.terms import Size, Term
from tfshapecheck.rules import kernels, layout
from tfshapecheck.rules.registry import RAW_OPS


class Scrambled(NamedTuple):
    """It waits for an op to which the order matters.

    Relative attention shifts rows by such a reshape and a slice, and means it.
    """

    at_the_end: Finding
    shape: tuple[Size, ...] | None  # from before the reshape


def look(step: Step) -> None:
    if note := step.note(Scrambled):
        _follow(step, note)
    elif step.rule is layout.reshape:
        for group in step.groups:
            is_understood = size_of(group.factors) == product(group.sizes)
            if is_understood and len(group.factors) > 1 and len(group.sizes) > 1:
                _reshaped(step, group)
            for axis in filter(None, group.axes):
                _merged(step, axis)
    for first, second in step.flow.meetings:
        a, b = step.axis(first), step.axis(second)
        if len(a) > 1 or len(b) > 1:
            _met(step, a, b)


def _follow(step: Step, note: Scrambled) -> None:
    before, after = step.inputs[0].shape or (), step.outputs[0].shape
    canonical = step.judge.facts.canonical
    new, old = (list(map(canonical, shape or ())) for shape in (after, note.shape))
    is_flat = after is not None and (len(new) < 2 or (len(new) == 2 and new[:1] == old[:1]))
    is_undone = new == old or is_flat
    if step.rule in ELEMENTWISE and sum(bool(one.axes) for one in step.operands) == 1:
        step.add_note(note)
    elif not (
        (step.rule is layout.reshape and is_undone)
        or (step.rule in SLICES and len(before) == len(after or ()))
        or (step.rule is kernels.reduce and after == ())
    ):
        step.judge.report_once(note.at_the_end)


def _reshaped(step: Step, group: Group) -> None:
    judge, is_uneven = step.judge, None in group.axes
    moved = _moved(step, group)
    fix = "Reshape only to split or merge neighbouring axes, and move axes with tf.transpose."
    is_sure = any(isinstance(size_of(one), Term) or (is_uneven and len(one) == 1) for one in moved)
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


def _moved(step: Step, group: Group) -> list[Axis]:
    """What counts something in the inputs, and has its size turn up in another place."""
    canonical, sources = step.judge.facts.canonical, {one.source for one in group.factors}
    found: list[Axis] = [(one,) for one in group.factors if one.is_input and one.size == one.whole]
    for axis in step.operands[0].axes:  # such as the pixels of a window
        if all(one.is_input and one.source in sources for one in axis) and _is_within(axis, group):
            found.append(tuple(one._replace(size=canonical(one.size)) for one in axis))
    return [axis for axis in found if size_of(axis) in group.sizes]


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
    is_last = {size_of(one) for one in moved} == {group.sizes[-1]}
    return is_last and len(group.axes[-1] or ()) == 1 and group.factors[-1].size not in group.sizes


def _merged(step: Step, axis: Axis) -> None:
    """Heads that are merged inside out. A channel shuffle does the same, with no op between."""
    if len(axis) != 2 or axis in step.operands[0].axes:
        return
    outer, inner = axis
    is_reversed = outer.stride == 1 and inner.stride == outer.size and outer.whole == inner.whole
    maker = RAW_OPS.get(step.operands[0].made_by or "")
    is_shuffle = outer.source is inner.source and not (maker and maker.rule in CONTRACTIONS)
    if is_reversed and not is_shuffle and size_of(axis) == outer.whole:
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
    canonical, text = step.judge.facts.canonical, step.judge.axis_text
    if all(len({one.source for one in axis}) == 1 for axis in (a, b)):
        return  # one axis is shuffled within itself, as channels are
    lengths = {canonical(size_of(axis)) for axis in (a, b)}
    each = {canonical(size_of([one for one in axis if not one.batch])) for axis in (a, b)}
    if len(lengths) > 1 and len(each) > 1:
        return
    for i, x in enumerate(a):
        kin = {j: y for j, y in enumerate(b) if _is_shared(step, a, b, x, y)}
        # Vectors of one length all look like the batch, so the very same axis comes first.
        kin = {j: y for j, y in kin.items() if y.source is x.source} or kin
        if kin and not any(_lines_up(step, a[i:], b[j:]) for j in kin):
            orders = f"{text(a, True)} and {text(b, True)}"
            message = f"{step.subject} lines up axes that are flattened in two orders: {orders}"
            fix = "Flatten both in one order: tf.repeat keeps copies together, unlike tf.tile."
            is_whole = any(canonical(x.size) == canonical(y.size) for y in kin.values())
            is_sure = x.batch and len(a) == len(b) and is_whole
            step.report("scramble", message, fix, ERROR if is_sure else WARNING)
            return


def _is_shared(step: Step, a: Axis, b: Axis, x: Factor, y: Factor) -> bool:
    is_kin = x.is_input and step.are_kin(x, y, Batch.GUESSED) and _overlap(step, x, y)
    # To repeat one operand and tile the other pairs each row with each.
    is_pairing = all(_has_copies(step, one, x, y) for one in (a, b))
    return is_kin and not (is_pairing or x.is_constant or y.is_constant)


def _lines_up(step: Step, a: Axis, b: Axis) -> bool:
    """Whether the first factors of the two take steps of one length."""
    first, second = poly.mul(size_of(a[1:]), b[0].stride), poly.mul(size_of(b[1:]), a[0].stride)
    return bool(step.judge.facts.canonical(first) == step.judge.facts.canonical(second))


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
