"""Ops that sum up each window by its maximum or its mean."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    all_of,
    dim,
    div,
    eq,
    le,
    mod,
    rank,
    unpack,
)
from tfshapecheck.core.sizes.vectors import all_le
from tfshapecheck.rules.common import (
    insist,
    joined,
    must,
    one_of,
    rank_is,
    rule,
)
from tfshapecheck.rules.windows.geometry import (
    LETTERS,
    Padding,
    Steps,
    per_axis,
    per_spatial_axis,
    read_dilations,
    read_format,
    read_padding,
    slide,
    spatial_steps,
)


def _pooled(need: Constraints, input: Shape, spatial: int) -> tuple[Size, ...]:
    demand = "have a batch axis, the spatial axes and channels"
    facts = "has rank ", rank(input), ", not ", spatial + 2
    insist(need, eq(rank(input), spatial + 2), "input", demand, *facts)
    return unpack(input, spatial + 2)


@rule
def window_pool(
    need: Constraints,
    input: Shape,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    *,
    spatial: int | None = None,
    is_max: bool = False,
) -> Shape:
    if data_format == "NCHW_VECT_C":
        *outer, lanes = rank_is(need, "input", input, 5)
        return joined(
            window_pool(need, tuple(outer), ksize, strides, padding, "NCHW", spatial=2), (lanes,)
        )
    if spatial is None:
        count = rank(input)
        found = "has rank ", count
        insist(need, all_of([le(3, count), le(count, 5)]), "input", "have rank 3, 4 or 5", *found)
        if not isinstance(count, int) and data_format is None:
            return input  # TensorFlow cannot tell which op is meant, and says so
        spatial = (count if isinstance(count, int) else min(max(len(str(data_format)), 3), 5)) - 2
    form = read_format(need, data_format, spatial)
    input = _pooled(need, input, spatial)
    channels = dim(input, form.channel_axis)
    window, steps = per_axis(need, "ksize", ksize, form), per_axis(need, "strides", strides, form)
    pads = read_padding(need, padding, form, explicit=is_max and spatial < 3)
    depth = window[form.channel_axis]
    if is_max and spatial < 3 and depth > 1:
        alone = tuple(depth if axis == form.channel_axis else 1 for axis in range(-len(window), 0))
        facts = "is ", window, " and strides is ", steps
        demand = "equal strides and be 1 elsewhere, if it spans channels"
        insist(need, window == steps == alone, "ksize", demand, *facts)
        given = "spans ", depth, " of ", channels
        must(
            need, eq(mod(channels, depth), 0), "ksize", "divide the channels that it spans", *given
        )
        return form.shape(input[:1], form.sizes(input), div(channels, depth))
    window, steps = (
        spatial_steps(need, "ksize", ksize, form),
        spatial_steps(need, "strides", strides, form),
    )
    if isinstance(padding, tuple) and pads is not None:
        holds = all(max(pair) < size for pair, size in zip(pads, window, strict=True))
        must(need, holds, "padding", "be smaller than ksize", f"is {pads} and ksize is {window}")
    space = slide(need, "ksize", form.sizes(input), window, steps, (1,) * spatial, pads)
    return form.shape(input[:1], space, channels)


@rule
def pool(
    need: Constraints,
    input: Shape,
    window_shape: tuple[int, ...],
    pooling_type: str,
    strides: Steps = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: Steps = None,
) -> Shape:
    one_of(need, "pooling_type", pooling_type, ("MAX", "AVG"))
    holds = isinstance(window_shape, tuple) and len(window_shape) in LETTERS
    insist(need, holds, "window_shape", "have 1, 2 or 3 entries", "is ", window_shape)
    spatial = len(window_shape)
    form = read_format(need, data_format, spatial)
    window = per_spatial_axis(need, "window_shape", window_shape, spatial)
    steps = per_spatial_axis(need, "strides", strides, spatial)
    rates = read_dilations(need, dilations, steps)
    must(need, all_le(steps, window), "strides", "not exceed window_shape", "is ", steps)
    pads = read_padding(need, padding, form, explicit=pooling_type == "MAX" and spatial == 2)
    facts = "is ", rates
    must(need, pads is not None or max(rates) == 1, "dilations", "be 1 if padding is SAME", *facts)
    input = _pooled(need, input, spatial)
    space = slide(need, "window_shape", form.sizes(input), window, steps, rates, pads)
    return form.shape(input[:1], space, dim(input, form.channel_axis))
