"""A size that spreads against itself, as in `[b] - [b, 1]`.

Pairwise code does that on purpose. What tells the two apart is why the axis of size 1 is there,
and, where that leaves a doubt, what becomes of the square.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

from tfshapecheck.analysis.axes import Axis, Batch, Factor, Hints, Unit, is_unit, plain
from tfshapecheck.analysis.report import ERROR, WARNING, Finding
from tfshapecheck.analysis.steps import BROADCASTS, ELEMENTWISE, Step
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.rules import indexing, kernels, layout


class Square(NamedTuple):
    """A doubled size. It was meant if it meets another square, and not if it is just summed up."""

    finding: Finding
    factor: Factor
    is_lasting: bool  # it stays suspect after one of its two axes is reduced
    at_the_end: Finding | None = None


def look(step: Step) -> None:
    if square := step.note(Square):
        _follow(step, square)
    elif step.rule in BROADCASTS:
        for long, short in itertools.permutations(step.operands, 2):
            if len(long.axes) > len(short.axes) > 0:
                _compare(step, long, short)
    elif step.rule is indexing.gather and len(step.results[0].axes) == 2:
        _gathered(step)


def _compare(step: Step, long: Hints, short: Hints) -> None:
    padded = (plain(1),) * (len(long.axes) - len(short.axes)) + short.axes
    pairs = list(zip(long.axes, padded, strict=True))
    spread = [a for a, b in pairs if is_unit(b) and not is_unit(a)]
    for (unit, other), own in itertools.product(pairs, spread):
        if is_unit(unit) and not is_unit(other) and _are_alike(step, own, other):
            _judge(step, long, short, unit[0], own, other)
            return


def _are_alike(step: Step, a: Axis, b: Axis) -> bool:
    canonical = step.judge.facts.canonical

    def alike(x: Factor, y: Factor) -> bool:
        size, p, q = canonical(x.size), x.source, y.source
        if size != canonical(y.size):
            # Two leading axes of unknown size, unless a contract has called them different things.
            is_open = p and q and p is not q and not (p.is_named or q.is_named)
            is_unknown = isinstance(x.size, Term) and isinstance(y.size, Term)
            return bool(is_open and is_unknown and x.batch and y.batch)
        is_guessed = p is not None and q is not None and p.label == q.label is not None
        return isinstance(size, Term) or is_guessed or step.are_kin(x, y, Batch.GUESSED)

    return len(a) == len(b) and all(map(alike, a, b))


def _judge(step: Step, long: Hints, short: Hints, unit: Factor, own: Axis, other: Axis) -> None:
    judge, maker = step.judge, unit.source
    size = judge.facts.canonical(own[0].size)
    result = judge.text(step.outputs[0]._replace(hints=step.results[0]), shows_batch=False)
    is_unnamed_batch = own[0].source and own[0].batch and not own[0].source.is_named
    name = "the batch" if is_unnamed_batch else judge.axis_text(own)
    message = f"{step.subject}: {name} broadcasts against itself, to {result}"
    fix = "Drop the axis of size 1 with tf.squeeze, or give the other operand one with [..., None]."
    is_of_itself = long.roots == short.roots
    is_natural = unit.unit >= Unit.COLUMN and not (is_of_itself and unit.is_input)
    if is_natural or (unit.unit is Unit.LIBRARY and not step.is_in_a_keras_layer):
        is_sure = size == judge.facts.canonical(other[0].size) and not any(
            one.source and one.source.is_guess for one in (*own, *other)
        )
        finding = step.finding("self-broadcast", message, fix, ERROR if is_sure else WARNING)
        judge.squares.setdefault(size, []).append(judge.report_once(finding))
    elif unit.unit is Unit.KEPT:
        finding = step.finding("self-broadcast", message, "Leave out keepdims.", WARNING)
        is_symmetric = is_of_itself or long.made_by == short.made_by
        step.add_note(Square(finding, own[0], True, None if is_symmetric else finding))
    elif maker and len(long.axes) == 2 and own[0].batch and short.roots and not is_of_itself:
        # An axis that is added on the spot is added for this very op.
        is_added = unit.unit is Unit.ASKED and maker.maker != "Reshape"
        is_meant = is_added and maker.location == step.node.line
        finding = step.finding("self-broadcast", message, fix, WARNING)
        step.add_note(None if is_meant else Square(finding, own[0], False))


def _gathered(step: Step) -> None:
    rows, columns = step.results[0].axes
    is_by_example = all(one.roots for one in step.operands[:2]) and len(step.operands[1].axes) == 1
    is_along_a_row = rows[0].batch and step.arguments["axis"]
    if is_by_example and is_along_a_row and _are_alike(step, rows, columns):
        message = f"{step.subject} takes every example's index from every row"
        finding = step.finding("self-broadcast", message, "Pass batch_dims=1.", WARNING)
        step.add_note(Square(finding, rows[0], True))


def _follow(step: Step, square: Square) -> None:
    def count(hints: Hints) -> int:
        return sum(step.are_kin(axis[0], square.factor, Batch.GUESSED) for axis in hints.axes)

    if step.rule in ELEMENTWISE or step.rule is layout.squeeze:
        if not any(count(one) > 1 and not one.note(Square) for one in step.operands):
            step.add_note(square)
    elif step.node.type in ("Sum", "Mean") and step.rule is kernels.reduce:
        if not count(step.results[0]):
            step.judge.report_once(square.finding)
        elif square.is_lasting:
            step.add_note(square._replace(at_the_end=None))
