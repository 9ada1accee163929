"""Which of an op's plain numbers are sizes, and so may be others in another call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tfshapecheck.analysis.inferring.constants import Constants
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import Value
from tfshapecheck.rules.registry import RAW_OPS

_SIZES = "Size", "Sizes", "Dims", "Parts", "Paddings"  # kinds of a rule's inputs
_TENSORS = "Shape", "Shapes", "Operands"
_COUNTS = "num_split", "ksize", "ksizes", "strides", "block_size", "shape"  # attributes
_ARITHMETIC = "Add", "AddV2", "Sub", "Mul", "FloorDiv", "FloorMod", "Maximum", "Minimum"


def explained(
    constants: Constants, node: Node, inputs: Sequence[Value], is_arithmetic: bool
) -> Iterator[Value]:
    """The inputs, with symbols in place of such numbers. Arithmetic works on lists of sizes."""
    kinds = RAW_OPS[node.type].kinds(len(inputs)) if node.type in RAW_OPS else [""] * len(inputs)
    numbers: list[Any] = [one.numbers for one in inputs]
    if is_arithmetic and any(isinstance(n, Term) for one in numbers for n in one):
        if node.type == "Pack" and all(one.shape == () for one in inputs):
            numbers = [(n,) for n in constants.sizes([one[0] for one in numbers])]
        elif node.type in _ARITHMETIC:
            others = [n for one in numbers for n in one]
            numbers = [tuple(constants.operand(n, others) for n in one) for one in numbers]
    for index, (value, kind, held) in enumerate(zip(inputs, kinds, numbers, strict=True)):
        is_usual_step = node.type == "Range" and index == 2 and held == (1,)
        if held is None or is_usual_step or (is_arithmetic and "Shape" in kinds):
            pass
        elif kind in _SIZES and node.type == "StridedSlice":
            kept = node.attr("shrink_axis_mask") if index < 3 else -1  # indices, and strides
            held = tuple(n if kept >> at & 1 else constants.bound(n) for at, n in enumerate(held))
        elif kind == "Paddings":
            held = constants.paddings(held)
        elif kind in _SIZES:
            held = constants.sizes(held)
        elif kind in _TENSORS and not is_arithmetic:  # data, such as `np.arange(len(x))`
            value, held = Value(tuple(map(constants.unexplained, value.shape or ()))), None
        yield value._replace(numbers=held)


def is_counted(constants: Constants, node: Node, input_count: int, is_in_loop: bool) -> bool:
    """Whether the op's sizes depend on a count that its statement does not fix."""
    statement = constants.statement
    if node.type in ("Pack", "ConcatV2"):
        count = input_count - (node.type == "ConcatV2")
        return is_in_loop or not (statement and statement.lists(count))
    if node.type == "StridedSlice":
        return not all(
            constants.is_fixed(one.step) for one in (statement.slices if statement else ())
        )
    attrs = [node.attr(name) for name in _COUNTS]
    counts = {n for one in attrs for n in (one if isinstance(one, tuple) else [one])}
    counts -= {None} if node.type in ("EnsureShape", "Split") else {None, 1}
    return node.type == "Unpack" or not all(map(constants.is_written, counts))
