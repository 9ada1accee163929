"""The rule for `einsum`."""

from __future__ import annotations

import re

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import Shape, Size, dim, eq, le, part, rank, sub
from tfshapecheck.rules.common import Operands, broadcast, insist, joined, must, rule

_LABELS = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_EQUATION = re.compile(rf"({_LABELS}(?:,{_LABELS})*)(?:->({_LABELS}))?")


@rule
def einsum(need: Constraints, equation: str, inputs: Operands) -> Shape:
    operands, output = _parse(need, equation, len(inputs))
    sizes: dict[str, tuple[Size, str]] = {}
    batch: Shape = ()
    for index, (labels, shape) in enumerate(zip(operands, inputs, strict=True)):
        name = f"inputs[{index}]"
        left, dots, right = labels.partition("...")
        # An ellipsis that the output lacks must stand for no axes.
        has_room = le if dots and "..." in output else eq
        facts = "has rank ", rank(shape), f" for {labels!r}"
        demand = "have an axis for each label"
        insist(need, has_room(len(left + right), rank(shape)), name, demand, *facts)
        for axis, label in [*enumerate(left), *enumerate(right, -len(right))]:
            size = dim(shape, axis)
            wanted, origin = sizes.setdefault(label, (size, name))
            unlike = f"its {label} is ", size, " and that of " + origin + " is ", wanted
            demand = "agree on the size of each label"
            must(need, eq(size, wanted), name, demand, *unlike, actual=size, expected=wanted)
            if isinstance(size, int):
                sizes[label] = size, name
        if dots and "..." in output:
            own = part(shape, len(left), sub(rank(shape), len(right)))
            batch = broadcast(need, name, own, batch, "broadcast with the others in its ellipsis")
    before, _, after = (
        tuple(sizes[label][0] for label in piece if label != ".")
        for piece in output.partition("...")
    )
    return joined(before, batch, after)


def _parse(need: Constraints, equation: str, count: int) -> tuple[list[str], str]:
    """The labels of each input, and of the output."""
    given = f"is {equation!r}"
    match = _EQUATION.fullmatch(equation.replace(" ", "")) if isinstance(equation, str) else None
    insist(need, match is not None, "equation", "have the form of ...ij,jk->...ik", given)
    assert match is not None
    operands, output = match[1].split(","), match[2]
    facts = given, " for ", count
    insist(need, len(operands) == count, "equation", "have one term for each input", *facts)
    letters = re.findall("[a-zA-Z]", match[1])
    if output is None:
        once = sorted(letter for letter in letters if letters.count(letter) == 1)
        output = "..." * ("..." in match[1]) + "".join(once)
    named = output.replace("...", "")
    holds = len(set(named)) == len(named) and set(named) <= set(letters)
    insist(need, holds, "equation", "give the output distinct labels of the inputs", given)
    return operands, output
