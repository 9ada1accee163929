"""Ops whose window holds filters: convolutions, their transposes, and morphology."""

from __future__ import annotations

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    all_of,
    dim,
    div,
    eq,
    mod,
    mul,
    ne,
    rank,
)
from tfshapecheck.core.sizes.vectors import all_le, with_length
from tfshapecheck.rules.common import (
    Sizes,
    at_least,
    head,
    insist,
    must,
    rank_at_least,
    rank_is,
    rule,
    size_is,
    sizes_are,
)
from tfshapecheck.rules.windows.geometry import (
    Format,
    Padding,
    Steps,
    read_dilations,
    read_format,
    read_padding,
    slide,
    spatial_steps,
)


def _filters(
    need: Constraints, name: str, shape: Shape, wanted: int, may_end_in_0: bool = False
) -> tuple[Size, ...]:
    sizes = rank_is(need, name, shape, wanted)
    demand = "have no size 0 but the last" if may_end_in_0 else "not be empty"
    insist(need, all_le(1, sizes[: wanted - may_end_in_0]), name, demand, "has shape ", sizes)
    return sizes


def _groups(need: Constraints, name: str, channels: Size, depth: Size, count: Size) -> None:
    """The channels fall into groups as deep as the filters, which the filters are shared among."""
    facts = "has ", channels, " channels and the filter depth is ", depth
    demand = "have a positive multiple of the filter depth as its channels"
    insist(need, all_of([eq(mod(channels, depth), 0), ne(channels, 0)]), name, demand, *facts)
    groups = div(channels, depth)
    facts = "has ", count, " and the groups are ", groups
    demand = "have a multiple of the groups as its output channels"
    must(need, eq(mod(count, groups), 0), "filters", demand, *facts)


@rule
def conv(
    need: Constraints,
    input: Shape,
    filters: Shape,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    dilations: Steps = None,
    *,
    spatial: int,
) -> Shape:
    form = read_format(need, data_format, spatial, also=("NHWC", "NCHW") if spatial == 1 else ())
    steps = spatial_steps(
        need, "stride" if spatial == 1 else "strides", strides, form, short=spatial < 3
    )
    rates = spatial_steps(need, "dilations", dilations, form, short=spatial < 3)
    pads = read_padding(need, padding, form, explicit=spatial == 2)
    rank_at_least(need, "input", input, spatial + 2)
    *window, depth, count = _filters(need, "filters", filters, spatial + 2)
    _groups(need, "input", dim(input, form.channel_axis), depth, count)
    space = slide(need, "filters", form.sizes(input), window, steps, rates, pads)
    return form.shape(head(input, -spatial - 1), space, count)


@rule
def conv1d(
    need: Constraints,
    input: Shape,
    filters: Shape,
    stride: Steps,
    padding: Padding,
    data_format: str | None = None,
    dilations: Steps = None,
) -> Shape:
    return conv(need, input, filters, stride, padding, data_format, dilations, spatial=1)


@rule
def conv_transpose(
    need: Constraints,
    input: Shape,
    filters: Shape,
    output_shape: Sizes,
    strides: Steps,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: Steps = None,
    *,
    spatial: int,
) -> Shape:
    form = read_format(need, data_format, spatial)
    steps, rates = (
        spatial_steps(need, "strides", strides, form),
        spatial_steps(need, "dilations", dilations, form),
    )
    pads = read_padding(need, padding, form, explicit=spatial == 2)
    input = rank_is(need, "input", input, spatial + 2)
    # An input of no channels gives zeros, but in three dimensions it may give stale memory.
    *window, depth, count = _filters(need, "filters", filters, spatial + 2, spatial < 3)
    facts = "is ", output_shape
    demand = "have one entry for each axis"
    insist(need, eq(rank(output_shape), spatial + 2), "output_shape", demand, *facts)
    output = with_length(output_shape, spatial + 2)
    at_least(need, "output_shape", output, 0)
    size_is(need, "input", input, 0, dim(output, 0), "have the batch size of output_shape")
    size_is(
        need,
        "input",
        input,
        form.channel_axis,
        count,
        "have the last size of filters as its channels",
    )
    _groups(need, "output_shape", dim(output, form.channel_axis), depth, count)
    space = slide(need, "filters", form.sizes(output), window, steps, rates, pads, of="output")
    sizes_are(
        need,
        "input",
        form.sizes(input),
        space,
        "have the spatial sizes that a convolution of output_shape gives",
    )
    return output


@rule
def depthwise_conv2d(
    need: Constraints,
    input: Shape,
    filter: Shape,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    dilations: Steps = None,
) -> Shape:
    form = read_format(need, data_format, 2)
    steps = spatial_steps(need, "strides", strides, form, short=False)
    is_plain = dilations in ((1,), (1, 1, 1))  # TensorFlow does not count these
    rates = read_dilations(need, None if is_plain else dilations, steps)
    pads = read_padding(need, padding, form, explicit=True)
    input = rank_is(need, "input", input, 4)
    *window, depth, multiplier = _filters(need, "filter", filter, 4)
    size_is(need, "input", input, form.channel_axis, depth, "have the filter depth as its channels")
    space = slide(need, "filter", form.sizes(input), window, steps, rates, pads)
    return form.shape(input[:1], space, mul(depth, multiplier))


@rule
def morphology(
    need: Constraints,
    input: Shape,
    filters: Shape,
    strides: Steps,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: Steps = None,
    *,
    of: str = "input",
) -> Shape:
    insist(need, data_format == "NHWC", "data_format", "be NHWC", f"is {data_format!r}")
    form = Format(2, channels_first=False)
    steps = spatial_steps(need, "strides", strides, form, short=False)
    rates = spatial_steps(need, "dilations", dilations, form, short=False)
    pads = read_padding(need, padding, form, explicit=False)
    input = rank_is(need, of, input, 4)
    *window, depth = rank_is(need, "filters", filters, 3)
    size_is(need, of, input, -1, depth, "have the filter depth as its channels")
    return form.shape(
        input[:1], slide(need, "filters", form.sizes(input), window, steps, rates, pads, of), depth
    )


@rule
def erosion2d(
    need: Constraints,
    value: Shape,
    filters: Shape,
    strides: Steps,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: Steps = None,
) -> Shape:
    return morphology(need, value, filters, strides, padding, data_format, dilations, of="value")
