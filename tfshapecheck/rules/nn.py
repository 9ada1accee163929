"""The ops of neural nets that slide no window."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints, Range
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    add,
    all_of,
    any_of,
    dim,
    div,
    eq,
    le,
    lt,
    mod,
    mul,
    ne,
    rank,
    same,
    select,
)
from tfshapecheck.core.sizes.vectors import all_le, product
from tfshapecheck.rules.common import (
    UNKNOWN,
    Axis,
    Noise,
    Sizes,
    at_least,
    axis_of,
    broadcast,
    fits,
    head,
    insist,
    joined,
    must,
    rank_at_least,
    rank_is,
    rule,
    size_is,
    sizes_are,
    spliced,
)


@rule
def bias_add(need: Constraints, value: Shape, bias: Shape, data_format: str | None = None) -> Shape:
    text = "N...C" if data_format is None else str(data_format)
    channels_first = text.startswith("NC")
    holds = channels_first or (text.startswith("N") and text.endswith("C"))
    insist(
        need, holds, "data_format", "start with NC, or have the form N...C", f"is {data_format!r}"
    )
    rank_at_least(need, "value", value, 2)
    bias = rank_is(need, "bias", bias, 1)
    size_is(
        need,
        "bias",
        bias,
        0,
        dim(value, 1 if channels_first else -1),
        "have one entry for each channel of value",
    )
    return value


@rule
def softmax(need: Constraints, logits: Shape, axis: Axis | None = None) -> Shape:
    axis_of(need, -1 if axis is None else axis, "logits", rank(logits))
    return logits


@rule
def dropout(
    need: Constraints, x: Shape, rate: Shape = (), noise_shape: Noise | None = None
) -> Shape:
    rank_is(need, "rate", rate, 0)
    need.ranges.append(Range("rate", 0, 1))
    if noise_shape is not None:
        with need.ours():
            fits(need, "noise_shape", noise_shape, x, "x")
    return x


@rule
def resize(
    need: Constraints,
    images: Shape,
    size: Sizes,
    preserve_aspect_ratio: bool = False,
    *,
    halfway: Size = UNKNOWN,
) -> Shape:
    """A scaled size that lies `halfway` between two integers is left to float32's rounding."""
    count = rank(images)
    insist(
        need, all_of([le(3, count), le(count, 4)]), "images", "have rank 3 or 4", "has rank ", count
    )
    insist(need, eq(rank(size), 2), "size", "be a height and a width", "is ", size)
    height, width = dim(size, 0), dim(size, 1)
    at_least(need, "size", (height, width), 1)
    old = old_height, old_width = dim(images, -3), dim(images, -2)
    facts = "has shape ", images
    insist(need, all_le(1, (*old, dim(images, -1))), "images", "have a pixel and a channel", *facts)
    if preserve_aspect_ratio:
        by_height = le(mul(height, old_width), mul(width, old_height))
        new, base = select(by_height, height, width), select(by_height, *old)
        doubled = [mul(mul(new, 2), one) for one in old]
        holds = all_of(lt(base, one) for one in doubled)
        found = "is ", size, " for ", old
        must(need, holds, "size", "leave a pixel when the aspect ratio is kept", *found)
        unit = mul(base, 2)
        height, width = (
            select(eq(mod(one, unit), base), halfway, div(add(one, base), unit)) for one in doubled
        )
    return joined(head(images, -3), (height, width, dim(images, -1)))


@rule
def sigmoid_cross_entropy_with_logits(need: Constraints, labels: Shape, logits: Shape) -> Shape:
    with need.ours():
        sizes_are(need, "labels", labels, logits, "have the shape of logits")
    return logits


@rule
def weighted_cross_entropy_with_logits(
    need: Constraints, labels: Shape, logits: Shape, pos_weight: Shape
) -> Shape:
    sigmoid_cross_entropy_with_logits(need, labels, logits)
    return broadcast(need, "pos_weight", pos_weight, logits, "broadcast with logits")


@rule
def softmax_cross_entropy_with_logits(
    need: Constraints, labels: Shape, logits: Shape, axis: Axis | None = -1
) -> Shape:
    axis = -1 if axis is None else axis
    at_least(need, "axis", axis, -1)
    position, classes = axis_of(need, axis, "logits", rank(logits)), dim(logits, axis)
    facts = "has rank ", rank(labels), ", not ", rank(logits)
    with need.ours():
        insist(need, eq(rank(labels), rank(logits)), "labels", "have the rank of logits", *facts)
    is_one_row = all_of(
        [eq(dim(labels, axis), classes), eq(product(spliced(labels, position, ())), 1)]
    )
    holds = any_of([same(labels, logits), is_one_row])
    found = "has ", labels, ", not ", logits
    demand = "have the shape of logits, or be one row for all"
    with need.ours():
        must(need, holds, "labels", demand, *found, actual=labels, expected=logits)
    return spliced(logits, position, ())


@rule
def sparse_softmax_cross_entropy_with_logits(
    need: Constraints, labels: Shape, logits: Shape
) -> Shape:
    rank_at_least(need, "logits", logits, 1)
    sizes_are(
        need, "labels", labels, head(logits, -1), "have the shape of logits without the classes"
    )
    must(need, ne(dim(logits, -1), 0), "logits", "have a class", "has shape ", logits)
    need.ranges.append(Range("labels", 0, dim(logits, -1)))
    return labels
