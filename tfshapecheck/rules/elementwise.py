"""Ops that work on each element alone."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import Shape, Size, rank
from tfshapecheck.rules.common import (
    UNKNOWN,
    Shapes,
    all_alike,
    broadcast,
    fits,
    insist,
    rank_is,
    rule,
)


@rule
def unary(need: Constraints, x: Shape) -> Shape:
    return x


@rule
def binary(need: Constraints, x: Shape, y: Shape) -> Shape:
    return broadcast(need, "y", y, x, "broadcast with x")


@rule
def scalar_mul(need: Constraints, scalar: Shape, x: Shape) -> Shape:
    rank_is(need, "scalar", scalar, 0)
    return x


@rule
def clip_by_value(
    need: Constraints, t: Shape, clip_value_min: Shape, clip_value_max: Shape
) -> Shape:
    with need.ours():
        fits(need, "clip_value_min", clip_value_min, t, "t")
        fits(need, "clip_value_max", clip_value_max, t, "t")
    if not need.failed:  # this follows, but tracing may see it where t is unknown
        broadcast(
            need, "clip_value_max", clip_value_max, clip_value_min, "broadcast with clip_value_min"
        )
    return t


@rule
def silu(need: Constraints, features: Shape, beta: Shape = ()) -> Shape:
    return broadcast(need, "beta", beta, features, "broadcast with features")


@rule
def add_n(need: Constraints, inputs: Shapes) -> Shape:
    return all_alike(need, "inputs", inputs)


@rule
def where(
    need: Constraints,
    condition: Shape,
    x: Shape | None = None,
    y: Shape | None = None,
    *,
    found: Size = UNKNOWN,
) -> Shape:
    insist(need, (x is None) == (y is None), "x", "be given together with y", "only one is")
    if x is None or y is None:
        return found, rank(condition)
    both = binary(need, x, y)
    return broadcast(need, "condition", condition, both, "broadcast with x and y")
