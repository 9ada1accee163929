"""How a reshape deals the factors of its input's axes out to the new axes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfshapecheck.analysis.axes import MOST_FACTORS, Axis, Factor, factors, plain
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.algebra import Algebra
from tfshapecheck.core.sizes.terms import Size


class Group(NamedTuple):
    """The shortest run of factors that has as many elements as a run of the new axes."""

    factors: Sequence[Factor]
    sizes: Sequence[Size]
    axes: Sequence[Axis | None]  # for each size; None if it does not cut the factors evenly


def groups(algebra: Algebra, axes: Sequence[Axis], shape: Sequence[Size]) -> list[Group]:
    """Axes of size 1 are left out."""
    algebra = _dividing_evenly(algebra, shape)
    old = [
        one._replace(size=algebra.canonical(one.size), whole=algebra.canonical(one.whole))
        for one in factors(axes)
    ]
    new = [size for size in map(algebra.canonical, shape) if size != 1]
    # A size that was inferred from -1 may be written in a way that only one side can get past.
    sides = [_products([one.size for one in old]), _products(new)]
    cuts = [(0, 0)]
    for i, j in itertools.product(range(1, len(old)), range(1, len(new))):
        (before, after), (earlier, later) = sides[0][i], sides[1][j]
        if (before == earlier or after == later) and i > cuts[-1][0] and j > cuts[-1][1]:
            cuts.append((i, j))
    return [
        Group(old[i:k], new[j:m], list(_dealt(old[i:k], new[j:m])))
        for (i, j), (k, m) in itertools.pairwise([*cuts, (len(old), len(new))])
    ]


def _dividing_evenly(algebra: Algebra, shape: Sequence[Size]) -> Algebra:
    """Whoever splits `h` into `h // 2` and 2 has an even `h`."""
    atoms = algebra.atoms.factors(tuple(map(algebra.canonical, shape)))
    exact = [terms.eq(terms.mod(*one.args), 0) for one in atoms if one.op == "div"]
    return algebra.given(terms.all_of(exact)) if exact else algebra


def product(sizes: Sequence[Size]) -> Size:
    return functools.reduce(poly.mul, [1, *sizes])


def size_of(axis: Sequence[Factor]) -> Size:
    return product([one.size for one in axis])


def _products(sizes: Sequence[Size]) -> list[tuple[Size, Size]]:
    """For each place between two sizes, the product of those before it, and of those after it."""
    before = itertools.accumulate([1, *sizes[:-1]], poly.mul)
    after = list(itertools.accumulate(sizes[::-1], poly.mul))[::-1]
    return list(zip(before, after, strict=False))


def _dealt(old: Sequence[Factor], sizes: Sequence[Size]) -> Iterator[Axis | None]:
    left = list(old)
    for at, size in enumerate(sizes):
        if len(left) == 1:  # whatever the sizes look like, they split this factor
            yield (_part(left[0], size, product(sizes[at + 1 :])),)
            continue
        taken = left if at == len(sizes) - 1 else _taken(left, size)
        if not taken:
            yield from [None] * (len(sizes) - at)
            return
        yield _fused(taken, size)


def _taken(left: list[Factor], size: Size) -> list[Factor]:
    """Removes from `left` the leading factors that make up `size`."""
    taken = []
    while size != 1 and left:
        rest, lacking, common = poly.cancelled(left[0].size, size)
        if left[0].size == size or rest == 1:
            size = 1 if left[0].size == size else lacking
            taken.append(left.pop(0))
        elif lacking == 1:
            taken.append(_part(left[0], common, rest))
            left[0], size = left[0]._replace(size=rest), 1
        else:
            return []
    return taken


def _part(factor: Factor, size: Size, inner: Size) -> Factor:
    return factor._replace(size=size, stride=poly.mul(factor.stride, inner))


def _fused(parts: Sequence[Factor], size: Size) -> Axis:
    """Joins the neighbours that were neighbours before a split."""
    found = [parts[0]]
    for part in parts[1:]:
        last = found[-1]
        is_next = last.source is part.source and last.stride == poly.mul(part.stride, part.size)
        if is_next and last.whole == part.whole:
            found[-1] = part._replace(size=poly.mul(last.size, part.size))
        else:
            found.append(part)
    return tuple(found) if len(found) <= MOST_FACTORS else plain(size)
