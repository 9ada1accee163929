"""Ops that cut a block out of a tensor."""

from __future__ import annotations

import itertools

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes.terms import (
    Shape,
    Size,
    add,
    all_of,
    eq,
    le,
    minimum,
    part,
    rank,
    repeat,
    sub,
)
from tfshapecheck.core.sizes.vectors import (
    all_le,
    choose,
    compress,
    each,
    every,
    gather,
    iota,
    total,
    with_length,
)
from tfshapecheck.rules.common import (
    Sizes,
    at_least,
    head,
    insist,
    joined,
    must,
    one_per_axis,
    rule,
    tail,
)


@rule
def slice(need: Constraints, input_: Shape, begin: Sizes, size: Sizes) -> Shape:
    _as_long_as_begin(need, "size", size, begin)
    begin = one_per_axis(need, "begin", begin, "input_", input_)
    size = with_length(size, rank(begin))
    at_least(need, "begin", begin, 0)
    at_least(need, "size", size, -1)
    room = each("sub", with_length(input_, rank(begin)), begin)
    facts = "begin is ", begin, ", size is ", size, " and input_ has shape ", input_
    holds = all_of([all_le(0, room), all_le(size, room)])
    must(need, holds, "input_", "reach as far as begin + size", *facts)
    return choose(each("eq", size, -1), room, size)


@rule
def strided_slice(
    need: Constraints,
    input_: Shape,
    begin: Sizes,
    end: Sizes,
    strides: Sizes | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Shape:
    count = rank(begin)
    strides = repeat(1, count) if strides is None else strides
    _as_long_as_begin(need, "end", end, begin)
    _as_long_as_begin(need, "strides", strides, begin)
    end, strides = with_length(end, count), with_length(strides, count)
    is_single = sum(_bits(ellipsis_mask)) <= 1
    insist(need, is_single, "ellipsis_mask", "have at most one bit set", "is ", ellipsis_mask)

    # Each entry is an ellipsis, a new axis, an index or a range, in that order of precedence.
    new_axis_mask &= ~ellipsis_mask
    no_axis = _flags(ellipsis_mask | new_axis_mask, count)
    is_index = _flags(shrink_axis_mask & ~(ellipsis_mask | new_axis_mask), count)
    used = sub(count, total(no_axis))
    facts = "indexes ", used, " and input_ has rank ", rank(input_)
    insist(need, le(used, rank(input_)), "begin", "index no more axes than input_ has", *facts)
    ellipsis = minimum(ellipsis_mask.bit_length() - 1, count) if ellipsis_mask else count
    axes = each("sub", iota(count), _set_before(ellipsis_mask | new_axis_mask, count))
    axes = choose(each("le", iota(count), ellipsis), axes, each("sub", axes, used))
    sizes = gather(input_, axes)

    moves = choose(no_axis, 1, each("eq", each("eq", strides, 0), 0))
    must(need, every(moves), "strides", "not hold 0", "is ", strides)
    forward = each("le", 1, strides)
    found = "is ", strides
    demand = "be positive where an axis is dropped"
    must(need, every(choose(is_index, forward, 1)), "strides", demand, *found)
    holds = all_of(
        every(choose(is_index, flags, 1))
        for flags in (
            each("le", each("sub", 0, sizes), begin),
            each("le", each("add", begin, 1), sizes),
        )
    )
    outside = "is ", begin, " and input_ has shape ", input_
    must(need, holds, "begin", "be in range where an axis is dropped", *outside)

    lowest = each("sub", forward, 1)
    highest = each("add", sizes, lowest)

    def bound(given: Shape, mask: int, forwards: Shape, backwards: Shape) -> Shape:
        wrapped = choose(each("le", given, -1), each("add", given, sizes), given)
        clipped = each("min", each("max", wrapped, lowest), highest)
        return choose(_flags(mask, count), choose(forward, forwards, backwards), clipped)

    first, last = bound(begin, begin_mask, lowest, highest), bound(end, end_mask, highest, lowest)
    steps = each("sub", 0, each("div", each("sub", first, last), strides))
    lengths, kept = choose(no_axis, 1, each("max", steps, 0)), each("eq", is_index, 0)
    before = sub(ellipsis, total(head(no_axis, ellipsis)))
    after = add(ellipsis, 1)
    return joined(
        compress(head(lengths, ellipsis), kept),
        part(input_, before, sub(rank(input_), sub(used, before))),
        compress(tail(lengths, after), tail(kept, after)),
    )


def _as_long_as_begin(need: Constraints, name: str, sizes: Shape, begin: Shape) -> None:
    facts = "has ", rank(sizes), " entries, not ", rank(begin)
    insist(need, eq(rank(sizes), rank(begin)), name, "be as long as begin", *facts)


def _bits(mask: int) -> tuple[int, ...]:
    return tuple(mask >> bit & 1 for bit in range(mask.bit_length() if mask >= 0 else 32))


def _flags(mask: int, count: Size) -> Shape:
    return gather(_bits(mask), iota(count))


def _set_before(mask: int, count: Size) -> Shape:
    """For each of `count` positions, how many lower bits of `mask` are set."""
    running = tuple(itertools.accumulate(_bits(mask), initial=0))
    return gather(running, each("min", iota(count), len(running) - 1))
