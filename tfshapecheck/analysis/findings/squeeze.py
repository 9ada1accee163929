"""A `squeeze` with no axis, which also drops an axis that only happens to be 1."""

from __future__ import annotations

from collections.abc import Sequence

from tfshapecheck.analysis.axes import batch_of, is_unit
from tfshapecheck.analysis.steps import Step
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import Value


def drops_every_unit(node: Node) -> bool:
    return node.type == "Squeeze" and not node.attr("squeeze_dims")


def supposed(inputs: Sequence[Value], outputs: Sequence[Value]) -> Sequence[Value]:
    """The result where no unknown size is 1."""
    shape = inputs[0].shape
    kept = shape and tuple(size for size in shape if size != 1)
    return [one if shape is None else one._replace(shape=kept) for one in outputs]


def look(step: Step) -> None:
    if not drops_every_unit(step.node):
        return
    axes, facts = step.operands[0].axes, step.judge.facts
    units = [at for at, axis in enumerate(axes) if is_unit(axis)]
    for axis, size in zip(axes, map(facts.canonical, step.inputs[0].shape or ()), strict=True):
        is_batch = len(axis) == 1 and batch_of(axis)
        # Without an axis that is always 1, dropping whatever is 1 must be the purpose.
        if is_batch or (units and isinstance(size, Term) and facts.least(size) <= 1):
            name = "a batch of 1" if is_batch else f"{step.judge.naming().text(size)} = 1"
            fix = (
                f"Pass axis={units[0] if len(units) == 1 else units}."
                if units
                else "Name the axis."
            )
            step.report("squeeze", f"{step.subject} names no axis, so {name} loses its axis", fix)
            return
