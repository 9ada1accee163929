"""Ops that work along axes."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import Shape, dim, ne, rank, repeat
from tfshapecheck.core.sizes.vectors import choose, counts, each
from tfshapecheck.rules.common import Axes, Axis, axes_of, axis_of, must, rule, spliced, without
from tfshapecheck.rules.layout import squeeze


@rule
def reduce(
    need: Constraints, input_tensor: Shape, axis: Axes | None = None, keepdims: bool = False
) -> Shape:
    return _reduced(need, "input_tensor", input_tensor, "axis", axis, keepdims)


@rule
def moments(need: Constraints, x: Shape, axes: Axes | None, keepdims: bool = False) -> list[Shape]:
    if axes == () and not keepdims:
        return [squeeze(need, x)] * 2  # TensorFlow squeezes these axes, and none means all
    return [_reduced(need, "x", x, "axes", axes, keepdims)] * 2


def _reduced(
    need: Constraints, of: str, shape: Shape, name: str, axes: Shape | None, keepdims: bool
) -> Shape:
    if axes is None:
        return repeat(1, rank(shape)) if keepdims else ()
    positions = axes_of(need, axes, of, rank(shape), name)
    if keepdims:
        return choose(each("eq", counts(positions, rank(shape)), 0), shape, 1)
    return without(shape, positions)


@rule
def arg_extreme(need: Constraints, input: Shape, axis: Axis | None = None) -> Shape:
    axis = 0 if axis is None else axis
    position = axis_of(need, axis, "input", rank(input))
    facts = "its axis ", axis, " is 0"
    must(need, ne(dim(input, axis), 0), "input", "not be empty along axis", *facts, axis=position)
    return spliced(input, position, ())


@rule
def cumulative(need: Constraints, x: Shape, axis: Axis = 0) -> Shape:
    axis_of(need, axis, "x", rank(x))
    return x
