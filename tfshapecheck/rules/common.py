"""The vocabulary of the rules."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.terms import Condition, Shape, Size, dim, part, rank

# `Shape` stands for a tensor, and `Size` for an integer that may be a tensor. Besides those:
Shapes: TypeAlias = tuple[Shape, ...]  # a list of tensors that all must meet the same demand
Operands: TypeAlias = tuple[Shape, ...]  # any other list of tensors
Shards: TypeAlias = tuple[Shape, ...]  # one tensor, or a list of its parts
Sizes: TypeAlias = Shape  # a list of integers
Dims: TypeAlias = Shape  # the same, where the caller may give one integer alone
Noise: TypeAlias = Shape  # the same, where the caller may give None, which arrives as 1
Axis: TypeAlias = Size
AxisList: TypeAlias = Shape  # a list of axes
Axes: TypeAlias = Shape  # the same, where the caller may give one axis alone
Parts: TypeAlias = int | Shape  # a number of parts, or their sizes
Paddings: TypeAlias = tuple[Shape, Shape]  # what goes before each axis, and what goes after
Contraction: TypeAlias = int | tuple[Shape, Shape]  # a number of axes, or those of each operand
# Any other parameter is an attribute: plain Python, with tuples in place of lists.

# An output size that only the data can tell. A rule that has one takes it as a keyword.
UNKNOWN = -1

R = TypeVar("R", bound=Callable[..., Any])


class _Hopeless(Exception):
    """What has failed leaves the rest of a rule without meaning."""


def rule(function: R) -> R:
    """Lets `insist` end the rule."""

    @functools.wraps(function)
    def applied(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except _Hopeless:
            return ()

    return cast(R, applied)


def must(
    need: Constraints,
    condition: Condition,
    argument: str,
    demand: str,
    *facts: str | Size | Shape,
    axis: Size | None = None,
    actual: Size | Shape | None = None,
    expected: Size | Shape | None = None,
) -> bool:
    """Records "`argument` must `demand`, but `facts`". The manual lists each demand."""
    if condition is not True:
        facts = tuple(_spelt(fact, is_final=condition is False) for fact in facts)
    words = argument, " must ", demand, ", but ", *facts
    return need.require(
        condition, *words, axis=axis, actual=actual, expected=expected, argument=argument
    )


def _spelt(fact: str | Size | Shape, is_final: bool) -> str | Size | Shape:
    """A list that holds -1, as text: a report would take it for a shape with a ragged axis."""
    if type(fact) is not tuple or -1 not in fact:
        return fact
    known = tuple(number if isinstance(number, int) else None for number in fact)
    return str(known) if is_final or None not in known else fact


def insist(
    need: Constraints, condition: Condition, argument: str, demand: str, *facts: str | Size | Shape
) -> None:
    """Like `must`, for what the rest of the rule takes for granted."""
    if not must(need, condition, argument, demand, *facts):
        raise _Hopeless


def rank_is(need: Constraints, name: str, shape: Shape, wanted: int) -> tuple[Size, ...]:
    demand = f"have rank {wanted}" if wanted else "be a scalar"
    insist(need, terms.eq(rank(shape), wanted), name, demand, "has rank ", rank(shape))
    return terms.unpack(shape, wanted)


def rank_at_least(need: Constraints, name: str, shape: Shape, least: int) -> None:
    demand = f"have rank at least {least}"
    insist(need, terms.le(least, rank(shape)), name, demand, "has rank ", rank(shape))


def one_of(need: Constraints, name: str, value: object, choices: Sequence[str]) -> None:
    insist(need, value in choices, name, f"be one of {', '.join(choices)}", f"is {value!r}")


def at_least(need: Constraints, name: str, value: Size | Shape, least: int) -> None:
    if isinstance(value, int) or not vectors.is_vector(value):
        holds, demand = terms.le(least, cast(Size, value)), f"be at least {least}"
    else:
        holds, demand = vectors.all_le(least, value), f"hold no number below {least}"
    insist(need, holds, name, demand, "is ", value)


def one_per_axis(need: Constraints, name: str, sizes: Shape, of: str, shape: Shape) -> Shape:
    count, wanted = rank(sizes), rank(shape)
    facts = "has ", count, f" and {of} has rank ", wanted
    insist(need, terms.eq(count, wanted), name, f"have one entry for each axis of {of}", *facts)
    return vectors.with_length(sizes, wanted)


def size_is(
    need: Constraints, name: str, shape: Shape, axis: Size, wanted: Size, demand: str
) -> None:
    size, at = dim(shape, axis), from_left(axis, rank(shape))
    shown = at if isinstance(at, int) else axis
    facts = "its axis ", shown, " is ", size, ", not ", wanted
    must(need, terms.eq(size, wanted), name, demand, *facts, axis=at, actual=size, expected=wanted)


def sizes_are(need: Constraints, name: str, actual: Shape, wanted: Shape, demand: str) -> None:
    facts = "has ", actual, ", not ", wanted
    must(need, terms.same(actual, wanted), name, demand, *facts, actual=actual, expected=wanted)


def all_alike(need: Constraints, name: str, shapes: Shapes) -> Shape:
    """The one shape of a list of tensors."""
    insist(need, bool(shapes), name, "hold a tensor", "is empty")
    common = shapes[0]
    for index, shape in enumerate(shapes[1:], 1):
        sizes_are(need, f"{name}[{index}]", shape, common, "have the shape of those before it")
        common = best_known(common, shape)
    return common


def best_known(a: Shape, b: Shape) -> Shape:
    """Of two shapes that must be equal, all that is known."""
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(known_size, a, b))
    return a if isinstance(a, tuple) or not isinstance(b, tuple) else b


def known_size(a: Size, b: Size) -> Size:
    return b if isinstance(b, int) and not isinstance(a, int) else a


def fits(need: Constraints, name: str, shape: Shape, target: Shape, of: str) -> None:
    facts = shape, " does not broadcast to ", target
    holds = terms.fits(shape, target)
    must(need, holds, name, f"broadcast to {of}", *facts, actual=shape, expected=target)


def broadcast(need: Constraints, name: str, shape: Shape, other: Shape, demand: str) -> Shape:
    """The shape that both broadcast to."""
    result = terms.broadcast(other, shape)
    if isinstance(shape, tuple) and isinstance(other, tuple):
        holds = terms.all_of(
            terms.any_of([terms.size_fits(a, b), terms.eq(b, 1)])
            for a, b in zip(shape[::-1], other[::-1], strict=False)
        )
    else:
        holds = shape is other or () in (shape, other) or terms.fits(shape, result)
    facts = shape, " and ", other, " do not broadcast"
    must(need, holds, name, demand, *facts, actual=shape, expected=other)
    return result


def from_left(axis: Size, count: Size) -> Size:
    return terms.select(terms.lt(axis, 0), terms.add(count, axis), axis)


def axis_of(need: Constraints, axis: Size, of: str, count: Size, name: str = "axis") -> Size:
    """`axis`, counted from the left of `count` axes."""
    holds = terms.le(terms.select(terms.lt(axis, 0), terms.sub(0, axis), terms.add(axis, 1)), count)
    insist(need, holds, name, f"be an axis of {of}", "is ", axis, f" and {of} has rank ", count)
    return from_left(axis, count)


def axes_of(
    need: Constraints, axes: Shape, of: str, count: Size, name: str = "axis", distinct: bool = True
) -> Shape:
    """Each of `axes`, counted from the left of `count` axes."""
    negative = vectors.each("le", axes, -1)
    reach = vectors.choose(negative, vectors.each("sub", 0, axes), vectors.each("add", axes, 1))
    facts = "is ", axes, f" and {of} has rank ", count
    insist(need, vectors.all_le(reach, count), name, f"hold axes of {of}", *facts)
    positions = vectors.choose(negative, vectors.each("add", axes, count), axes)
    if distinct:
        insist(need, _distinct(positions, count), name, "name no axis twice", *facts)
    return positions


def _distinct(positions: Shape, count: Size) -> Condition:
    if isinstance(positions, tuple):
        return terms.all_of(terms.ne(a, b) for i, a in enumerate(positions) for b in positions[:i])
    return vectors.all_le(vectors.counts(positions, count), 1)


def joined(*shapes: Shape) -> Shape:
    return functools.reduce(terms.concat, [shape for shape in shapes if shape != ()] or [()])


def head(shape: Shape, stop: Size) -> Shape:
    return part(shape, 0, stop)


def tail(shape: Shape, start: Size) -> Shape:
    return part(shape, start, rank(shape))


def spliced(shape: Shape, position: Size, new: Shape, removed: int = 1) -> Shape:
    """`shape` with `new` in place of the axes that are `removed` at `position`."""
    result = joined(head(shape, position), new, tail(shape, terms.add(position, removed)))
    return vectors.with_length(result, terms.add(terms.sub(rank(shape), removed), rank(new)))


def without(shape: Shape, positions: Shape) -> Shape:
    """`shape` without the axes at these distinct `positions`."""
    kept = vectors.each("eq", vectors.counts(positions, rank(shape)), 0)
    count = terms.sub(rank(shape), rank(positions))
    return vectors.with_length(vectors.compress(shape, kept), count)


def is_empty(shape: Shape) -> Condition:
    return terms.eq(vectors.product(shape), 0)


def ceil_div(a: Size, b: Size) -> Size:
    return terms.div(terms.add(a, terms.sub(b, 1)), b)
