"""What all windows share: the data format, strides, dilations, padding and positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    add,
    dim,
    div,
    maximum,
    mul,
    sub,
)
from tfshapecheck.core.sizes.vectors import all_le
from tfshapecheck.rules.common import (
    ceil_div,
    insist,
    joined,
    must,
    one_of,
)

Steps: TypeAlias = int | tuple[int, ...] | None  # one for all axes, per spatial axis, or per axis
Padding: TypeAlias = str | tuple[tuple[int, int], ...]

LETTERS = {1: "W", 2: "HW", 3: "DHW"}


class Format(NamedTuple):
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


def read_format(
    need: Constraints, data_format: str | None, spatial: int, also: Sequence[str] = ()
) -> Format:
    if data_format is not None and data_format not in also:
        letters = LETTERS[spatial]
        one_of(need, "data_format", data_format, (f"N{letters}C", f"NC{letters}"))
    return Format(spatial, data_format is not None and data_format.startswith("NC"))


def per_axis(
    need: Constraints, name: str, steps: Steps, form: Format, short: bool = True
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


def spatial_steps(
    need: Constraints, name: str, steps: Steps, form: Format, short: bool = True
) -> tuple[int, ...]:
    """One number for each spatial axis."""
    full = per_axis(need, name, steps, form, short)
    facts = "is ", full
    demand = "be 1 for the batch and the channels"
    with need.ours():
        insist(need, full[0] == full[form.channel_axis] == 1, name, demand, *facts)
    return form.space(full)


def read_padding(
    need: Constraints, padding: Padding, form: Format, explicit: bool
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


def slide(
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
    demand = f"be no larger than the padded {of}"
    with need.ours():
        must(need, all_le(spans, padded), name, demand, *facts, actual=spans, expected=padded)
    return tuple(
        maximum(add(div(sub(size, span), stride), 1), 0)  # the kernels let some such calls pass
        for size, span, stride in zip(padded, spans, strides, strict=True)
    )


def per_spatial_axis(need: Constraints, name: str, steps: Steps, spatial: int) -> tuple[int, ...]:
    steps = (1,) * spatial if steps is None else steps
    holds = isinstance(steps, tuple) and len(steps) == spatial and min(steps) >= 1
    insist(need, holds, name, "have one positive entry for each spatial axis", "is ", steps)
    assert isinstance(steps, tuple)
    return steps


def read_dilations(need: Constraints, dilations: Steps, steps: tuple[int, ...]) -> tuple[int, ...]:
    """The rates of an op that dilates by moving space into the batch."""
    rates = per_spatial_axis(need, "dilations", dilations, len(steps))
    facts = "is ", steps
    with need.ours():
        insist(
            need, 1 in (max(rates), max(steps)), "strides", "be 1 if a dilation is above 1", *facts
        )
    return rates
