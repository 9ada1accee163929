"""Which axes of a shape belong to which axes of its pattern."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tfshapecheck.core.matching.bindings import Binding
from tfshapecheck.core.matching.constraints import Constraints, Row
from tfshapecheck.core.matching.knowledge import Stretch
from tfshapecheck.core.matching.patterns import Axis, Run, Variable
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Size, add, eq, le, sub

Lookup = Callable[[Variable], Binding | None]


class Placed(NamedTuple):
    axis: Axis
    start: Size
    stop: Size


def whole(need: Constraints, row: Row) -> Stretch | None:
    """All the axes of `row`, unless its rank rules its pattern out."""
    axes = row.pattern.axes
    fixed = sum(not isinstance(axis, Run) for axis in axes)
    is_exact = fixed == len(axes)
    if not _require_rank(need, row, fixed, is_exact):
        return None
    return Stretch(row, axes, 0, fixed if is_exact else terms.rank(row.shape))


def narrow(
    need: Constraints, stretch: Stretch, lookup: Lookup
) -> tuple[list[Placed], Stretch | None]:
    """The axes at both ends whose positions are known, and what is left between them."""
    row, axes, start, stop = stretch.row, stretch.axes, stretch.start, stretch.stop
    runs = sum(isinstance(axis, Run) for axis in axes)
    head: list[Placed] = []
    tail: list[Placed] = []
    while axes and (length := _length(axes[0], runs, lookup)) is not None:
        head.append(Placed(axes[0], start, add(start, length)))
        runs -= isinstance(axes[0], Run)
        axes, start = axes[1:], add(start, length)
    while axes:
        if (length := _length(axes[-1], runs, lookup)) is None:
            length = _broadcast_length(axes, sub(stop, start), lookup)
        if length is None:
            break
        tail.insert(0, Placed(axes[-1], sub(stop, length), stop))
        runs -= isinstance(axes[-1], Run)
        axes, stop = axes[:-1], sub(stop, length)
    if any(isinstance(one.axis, Run) for one in head + tail):
        least = add(add(start, len(axes) - runs), sub(terms.rank(row.shape), stop))
        if not _require_rank(need, row, least, is_exact=False):
            return [], None
    if len(axes) > 1:
        return head + tail, Stretch(row, axes, start, stop)
    return [*head, *(Placed(axis, start, stop) for axis in axes), *tail], None


def _length(axis: Axis, runs: int, lookup: Lookup) -> Size | None:
    """How many axes `axis` covers. The last run of a pattern takes whatever remains."""
    if not isinstance(axis, Run):
        return 1
    if runs == 1 or axis.broadcasts or axis.target is None:
        return None
    known = lookup(axis.target)
    return None if known is None else terms.rank(known.shape)


def _broadcast_length(axes: tuple[Axis, ...], room: Size, lookup: Lookup) -> Size | None:
    """Of several runs that all broadcast, the last takes its axes first, as in broadcasting."""
    *others, last = runs = [axis for axis in axes if isinstance(axis, Run)]
    known = last.target and lookup(last.target)
    if not (known and others and all(run.broadcasts for run in runs)):
        return None
    spare = terms.maximum(sub(room, len(axes) - len(runs)), 0)
    return terms.minimum(terms.rank(known.shape), spare)


def _require_rank(need: Constraints, row: Row, wanted: Size, is_exact: bool) -> bool:
    rank = terms.rank(row.shape)
    return need.require(
        eq(rank, wanted) if is_exact else le(wanted, rank),
        *(row.name, " has rank ", rank, ", but must have rank ", wanted),
        "" if is_exact else " or more",
        row=row,
        actual=rank,
        expected=wanted,
    )
