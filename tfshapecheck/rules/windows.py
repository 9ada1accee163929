"""Ops that slide a window over the spatial axes: convolutions, pools and morphology.

A rule that serves several ops takes the number of spatial axes as the keyword `spatial`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.constraints import Constraints
from tfshapecheck.core.terms import (
    Shape,
    Size,
    add,
    all_of,
    dim,
    div,
    eq,
    le,
    mod,
    mul,
    ne,
    rank,
    sub,
    unpack,
)
from tfshapecheck.core.vectors import all_le, with_length
from tfshapecheck.rules.common import (
    Sizes,
    at_least,
    ceil_div,
    head,
    insist,
    joined,
    must,
    one_of,
    rank_at_least,
    rank_is,
    rule,
    size_is,
    sizes_are,
)

Steps: TypeAlias = int | tuple[int, ...] | None  # one for all axes, per spatial axis, or per axis
Padding: TypeAlias = str | tuple[tuple[int, int], ...]

_LETTERS = {1: "W", 2: "HW", 3: "DHW"}


class _Format(NamedTuple):
    """Where the channels are, among the last axes of a tensor."""

    spatial: int
    channels_first: bool

    @property
    def channel_axis(self) -> int:
        return -self.spatial - 1 if self.channels_first else -1

    def space(self, entries: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            entries[-self.spatial :] if self.channels_first else entries[-self.spatial - 1 : -1]
        )

    def sizes(self, shape: Shape) -> tuple[Size, ...]:
        return self.space([dim(shape, axis) for axis in range(-self.spatial - 1, 0)])

    def shape(self, batch: Shape, space: tuple[Size, ...], channels: Size) -> Shape:
        return joined(batch, (channels, *space) if self.channels_first else (*space, channels))


def _format(
    need: Constraints, data_format: str | None, spatial: int, also: Sequence[str] = ()
) -> _Format:
    if data_format is not None and data_format not in also:
        letters = _LETTERS[spatial]
        one_of(need, "data_format", data_format, (f"N{letters}C", f"NC{letters}"))
    return _Format(spatial, data_format is not None and data_format.startswith("NC"))


def _per_axis(
    need: Constraints, name: str, steps: Steps, form: _Format, short: bool = True
) -> tuple[int, ...]:
    """One number for the batch axis, the channels and each spatial axis."""
    given = (1,) if steps is None else steps if isinstance(steps, tuple) else (steps,)
    lengths = (
        sorted({1, form.spatial, form.spatial + 2})
        if short or steps is None
        else [form.spatial + 2]
    )
    demand = (
        "have one entry, one for each spatial axis, or one for each axis"
        if short
        else "have one entry for each axis"
    )
    insist(need, len(given) in lengths, name, demand, "is ", given)
    insist(need, min(given) >= 1, name, "be positive", "is ", given)
    if len(given) == form.spatial + 2:
        return given
    space = given * (form.spatial // len(given))
    return (1, 1, *space) if form.channels_first else (1, *space, 1)


def _steps(
    need: Constraints, name: str, steps: Steps, form: _Format, short: bool = True
) -> tuple[int, ...]:
    """One number for each spatial axis."""
    full = _per_axis(need, name, steps, form, short)
    insist(
        need,
        full[0] == full[form.channel_axis] == 1,
        name,
        "be 1 for the batch and the channels",
        "is ",
        full,
    )
    return form.space(full)


def _padding(
    need: Constraints, padding: Padding, form: _Format, explicit: bool
) -> tuple[tuple[int, int], ...] | None:
    """What is added before and after each spatial axis; None for SAME."""
    if not (explicit and isinstance(padding, tuple)):
        one_of(need, "padding", padding, ("SAME", "VALID"))
        return None if padding == "SAME" else ((0, 0),) * form.spatial
    is_table = len(padding) == form.spatial + 2 and all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in padding
    )
    holds = (
        is_table
        and padding[0] == padding[form.channel_axis] == (0, 0)
        and min(map(min, padding)) >= 0
    )
    demand = "have two sizes for each axis, 0 for the batch and the channels, if it is a list"
    insist(need, holds, "padding", demand, f"is {padding}")
    return form.space(padding)


def _slide(
    need: Constraints,
    name: str,
    sizes: tuple[Size, ...],
    window: Sequence[Size],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[tuple[int, int]] | None,
    of: str = "input",
) -> tuple[Size, ...]:
    """How many positions the window takes along each spatial axis."""
    if pads is None:
        return tuple(map(ceil_div, sizes, strides))
    spans = tuple(
        add(mul(sub(size, 1), rate), 1) for size, rate in zip(window, dilations, strict=True)
    )
    padded = tuple(add(size, sum(pair)) for size, pair in zip(sizes, pads, strict=True))
    facts = "the kernel spans ", spans, f" and the padded {of} is ", padded
    must(
        need,
        all_le(spans, padded),
        name,
        f"be no larger than the padded {of}",
        *facts,
        actual=spans,
        expected=padded,
    )
    return tuple(
        add(div(sub(size, span), stride), 1)
        for size, span, stride in zip(padded, spans, strides, strict=True)
    )


def _filters(need: Constraints, name: str, shape: Shape, wanted: int) -> tuple[Size, ...]:
    sizes = rank_is(need, name, shape, wanted)
    insist(need, all_le(1, sizes), name, "not be empty", "has shape ", sizes)
    return sizes


def _groups(need: Constraints, name: str, channels: Size, depth: Size, count: Size) -> None:
    """The channels fall into groups as deep as the filters, which the filters are shared among."""
    facts = "has ", channels, " channels and the filter depth is ", depth
    insist(
        need,
        all_of([eq(mod(channels, depth), 0), ne(channels, 0)]),
        name,
        "have a positive multiple of the filter depth as its channels",
        *facts,
    )
    groups = div(channels, depth)
    facts = "has ", count, " and the groups are ", groups
    must(
        need,
        eq(mod(count, groups), 0),
        "filters",
        "have a multiple of the groups as its output channels",
        *facts,
    )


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
    form = _format(need, data_format, spatial, also=("NHWC", "NCHW") if spatial == 1 else ())
    steps = _steps(need, "stride" if spatial == 1 else "strides", strides, form, short=spatial < 3)
    rates = _steps(need, "dilations", dilations, form, short=spatial < 3)
    pads = _padding(need, padding, form, explicit=spatial == 2)
    rank_at_least(need, "input", input, spatial + 2)
    *window, depth, count = _filters(need, "filters", filters, spatial + 2)
    _groups(need, "input", dim(input, form.channel_axis), depth, count)
    space = _slide(need, "filters", form.sizes(input), window, steps, rates, pads)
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
    form = _format(need, data_format, spatial)
    steps, rates = (
        _steps(need, "strides", strides, form),
        _steps(need, "dilations", dilations, form),
    )
    pads = _padding(need, padding, form, explicit=spatial == 2)
    input = rank_is(need, "input", input, spatial + 2)
    *window, depth, count = _filters(need, "filters", filters, spatial + 2)
    insist(
        need,
        eq(rank(output_shape), spatial + 2),
        "output_shape",
        "have one entry for each axis",
        "is ",
        output_shape,
    )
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
    space = _slide(need, "filters", form.sizes(output), window, steps, rates, pads, of="output")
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
    form = _format(need, data_format, 2)
    steps = _steps(need, "strides", strides, form, short=False)
    is_plain = dilations in ((1,), (1, 1, 1))  # TensorFlow does not count these
    rates = _dilations(need, None if is_plain else dilations, steps)
    pads = _padding(need, padding, form, explicit=True)
    input = rank_is(need, "input", input, 4)
    *window, depth, multiplier = _filters(need, "filter", filter, 4)
    size_is(need, "input", input, form.channel_axis, depth, "have the filter depth as its channels")
    space = _slide(need, "filter", form.sizes(input), window, steps, rates, pads)
    return form.shape(input[:1], space, mul(depth, multiplier))


def _per_spatial_axis(need: Constraints, name: str, steps: Steps, spatial: int) -> tuple[int, ...]:
    steps = (1,) * spatial if steps is None else steps
    holds = isinstance(steps, tuple) and len(steps) == spatial and min(steps) >= 1
    insist(need, holds, name, "have one positive entry for each spatial axis", "is ", steps)
    assert isinstance(steps, tuple)
    return steps


def _dilations(need: Constraints, dilations: Steps, steps: tuple[int, ...]) -> tuple[int, ...]:
    """The rates of an op that dilates by moving space into the batch."""
    rates = _per_spatial_axis(need, "dilations", dilations, len(steps))
    insist(
        need,
        1 in (max(rates), max(steps)),
        "strides",
        "be 1 if a dilation is above 1",
        "is ",
        steps,
    )
    return rates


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
    form = _Format(2, channels_first=False)
    steps = _steps(need, "strides", strides, form, short=False)
    rates = _steps(need, "dilations", dilations, form, short=False)
    pads = _padding(need, padding, form, explicit=False)
    input = rank_is(need, of, input, 4)
    *window, depth = rank_is(need, "filters", filters, 3)
    size_is(need, of, input, -1, depth, "have the filter depth as its channels")
    return form.shape(
        input[:1], _slide(need, "filters", form.sizes(input), window, steps, rates, pads, of), depth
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


def _pooled(need: Constraints, input: Shape, spatial: int) -> tuple[Size, ...]:
    demand, facts = (
        "have a batch axis, the spatial axes and channels",
        ("has rank ", rank(input), ", not ", spatial + 2),
    )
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
        insist(
            need,
            all_of([le(3, count), le(count, 5)]),
            "input",
            "have rank 3, 4 or 5",
            "has rank ",
            count,
        )
        if not isinstance(count, int) and data_format is None:
            return input  # TensorFlow cannot tell which op is meant, and says so
        spatial = (count if isinstance(count, int) else min(max(len(str(data_format)), 3), 5)) - 2
    form = _format(need, data_format, spatial)
    input = _pooled(need, input, spatial)
    channels = dim(input, form.channel_axis)
    window, steps = _per_axis(need, "ksize", ksize, form), _per_axis(need, "strides", strides, form)
    pads = _padding(need, padding, form, explicit=is_max and spatial < 3)
    depth = window[form.channel_axis]
    if is_max and spatial < 3 and depth > 1:
        alone = tuple(depth if axis == form.channel_axis else 1 for axis in range(-len(window), 0))
        facts = "is ", window, " and strides is ", steps
        insist(
            need,
            window == steps == alone,
            "ksize",
            "equal strides and be 1 elsewhere, if it spans channels",
            *facts,
        )
        must(
            need,
            eq(mod(channels, depth), 0),
            "ksize",
            "divide the channels that it spans",
            "spans ",
            depth,
            " of ",
            channels,
        )
        return form.shape(input[:1], form.sizes(input), div(channels, depth))
    window, steps = _steps(need, "ksize", ksize, form), _steps(need, "strides", strides, form)
    if isinstance(padding, tuple) and pads is not None:
        holds = all(max(pair) < size for pair, size in zip(pads, window, strict=True))
        must(need, holds, "padding", "be smaller than ksize", f"is {pads} and ksize is {window}")
    space = _slide(need, "ksize", form.sizes(input), window, steps, (1,) * spatial, pads)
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
    holds = isinstance(window_shape, tuple) and len(window_shape) in _LETTERS
    insist(need, holds, "window_shape", "have 1, 2 or 3 entries", "is ", window_shape)
    spatial = len(window_shape)
    form = _format(need, data_format, spatial)
    window = _per_spatial_axis(need, "window_shape", window_shape, spatial)
    steps = _per_spatial_axis(need, "strides", strides, spatial)
    rates = _dilations(need, dilations, steps)
    must(need, all_le(steps, window), "strides", "not exceed window_shape", "is ", steps)
    pads = _padding(need, padding, form, explicit=pooling_type == "MAX" and spatial == 2)
    must(
        need,
        pads is not None or max(rates) == 1,
        "dilations",
        "be 1 if padding is SAME",
        "is ",
        rates,
    )
    input = _pooled(need, input, spatial)
    space = _slide(need, "window_shape", form.sizes(input), window, steps, rates, pads)
    return form.shape(input[:1], space, dim(input, form.channel_axis))
