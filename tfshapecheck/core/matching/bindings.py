"""What a name stands for, where that was learned, and how two such bindings compare."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tfshapecheck.core.matching.constraints import RAGGED, Row, RowLengths, Words
from tfshapecheck.core.sizes import terms, vectors
from tfshapecheck.core.sizes.terms import Condition, Shape, Size, Term, all_of, any_of, eq

_MOST_ORIGINS = 3


@dataclass(frozen=True)
class Binding:
    """The size of `n`, or the shape of `*n`."""

    value: Size | Shape
    origins: tuple[Words, ...] = ()  # none for a size that the caller gave
    # False where a linear form's coefficient is 0, so that it says nothing about the name.
    defined: Condition = True
    ragged: Mapping[int, RowLengths] = field(default_factory=dict)
    solved_at: tuple[Row, Size] | None = None  # the axis whose linear form gave the value

    @property
    def size(self) -> Size:
        assert not isinstance(self.value, tuple)
        return self.value

    @property
    def shape(self) -> Shape:
        assert not isinstance(self.value, int)
        return self.value

    @property
    def source(self) -> Words:
        return ("from ", *joined(self.origins, " and ")) if self.origins else ("as given",)

    def merged(self, value: Size | Shape, other: Binding) -> Binding:
        """A binding to `value`, which was put together from this one and `other`."""
        if value == self.value:
            return self
        if value == other.value:
            return other
        origins = (self.origins + other.origins)[:_MOST_ORIGINS]
        return Binding(value, origins, ragged=self.ragged)


def better_known(a: Size | Shape, b: Size | Shape) -> Size | Shape:
    """Of two values that must be equal, whatever either knows at trace time."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        pairs = zip(a, b, strict=True)
        return tuple(y if isinstance(y, int) and not isinstance(x, int) else x for x, y in pairs)
    return b if isinstance(b, int | tuple) and not isinstance(a, int | tuple) else a


def joined(phrases: Iterable[Words], separator: str) -> Words:
    return tuple(word for phrase in phrases for word in (separator, *phrase))[1:]


def cite(key: str, known: Binding) -> Words:
    return (f"{key} = ", known.value, *((" (", *known.source, ")") if known.origins else ()))


def broadcasts_to(key: str, seen: Binding, known: Binding) -> Condition:
    if key.startswith("*"):
        return terms.fits(seen.shape, known.shape)
    return terms.size_fits(seen.size, known.size)


def equal(key: str, a: Binding, b: Binding) -> Condition:
    """Whether two bindings agree, in all but their `row_lengths`."""
    if not (a.ragged or b.ragged):
        return terms.same(a.shape, b.shape) if key.startswith("*") else eq(a.size, b.size)
    shapes = [_as_shape(key, one) for one in (a, b)]
    ranks = [terms.rank(shape) for shape in shapes]
    for axis in sorted({*a.ragged, *b.ragged}):
        shapes = [_as_ragged(shape, axis) for shape in shapes]
    return all_of([eq(*ranks), terms.same(*shapes)])


def row_lengths(key: str, a: Binding, b: Binding) -> Iterator[tuple[int, Shape, Shape]]:
    """Each axis that is ragged in either binding, with the lengths of its rows in both."""
    for axis in sorted({*a.ragged, *b.ragged}):
        count = terms.rank((a.ragged.get(axis) or b.ragged[axis])())
        of_a, of_b = (
            one.ragged[axis]()
            if axis in one.ragged
            else terms.repeat(terms.dim(_as_shape(key, one), axis), count)
            for one in (a, b)
        )
        yield axis, of_a, of_b


def first_difference(a: Shape, b: Shape) -> Size:
    """Where two lists of one length first differ."""
    if isinstance(a, Term) or isinstance(b, Term):
        a, b = terms.pack(a), terms.pack(b)
    differences = vectors.each("sub", a, b)
    return terms.dim(vectors.compress(vectors.iota(terms.rank(a)), differences), 0)


def _as_shape(key: str, binding: Binding) -> Shape:
    return binding.shape if key.startswith("*") else (binding.size,)


def _as_ragged(shape: Shape, axis: int) -> Shape:
    head = terms.concat(terms.part(shape, 0, axis), (RAGGED,))
    return terms.concat(head, terms.part(shape, axis + 1, terms.rank(shape)))


def first_defined(candidates: list[Binding]) -> Binding:
    value = candidates[-1].value
    for candidate in reversed(candidates[:-1]):
        value = _selected(candidate.defined, candidate.value, value)
    return replace(candidates[0], value=value, defined=any_of(one.defined for one in candidates))


def smaller(a: Binding, b: Binding) -> Binding:
    """Whichever is defined, and else the smaller. Runs go by rank, then by their sizes in order."""
    if a.value == b.value:
        return replace(a, defined=any_of([a.defined, b.defined]))
    if not vectors.is_vector(a.value):
        pairs = [(a.size, b.size)]
    elif isinstance(a.value, tuple) and isinstance(b.value, tuple):
        pairs = [(len(a.value), len(b.value)), *zip(a.value, b.value, strict=False)]
    else:
        axis = first_difference(a.shape, b.shape)
        pairs = [(terms.rank(a.shape), terms.rank(b.shape))]
        pairs.append((terms.dim(a.shape, axis), terms.dim(b.shape, axis)))
    is_least: Condition = True
    for x, y in reversed(pairs):
        is_least = any_of([terms.lt(x, y), all_of([eq(x, y), is_least])])
    wins = all_of([a.defined, any_of([terms.negate(b.defined), is_least])])
    return first_defined([replace(a, defined=wins), b])


def _selected(condition: Condition, a: Any, b: Any) -> Any:
    """`terms.select`, for shapes too."""
    if isinstance(condition, bool) or a == b or not vectors.is_vector(a):
        return terms.select(condition, a, b)
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(terms.select(condition, *pair) for pair in zip(a, b, strict=True))
    middle = terms.rank(a)
    stop = terms.select(condition, middle, terms.add(middle, terms.rank(b)))
    return terms.part(terms.concat(a, b), terms.select(condition, 0, middle), stop)
