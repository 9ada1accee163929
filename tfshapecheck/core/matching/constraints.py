"""Constraints, sorted as they arrive into proved, failed and deferred."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from tfshapecheck.core.matching.patterns import Pattern
from tfshapecheck.core.sizes.terms import Condition, Shape, Size

RAGGED = -1  # stands in a shape for an axis whose rows differ in length

# A sentence, kept in pieces because some of its numbers exist only at run time.
Words: TypeAlias = tuple[str | Size | Shape, ...]
RowLengths: TypeAlias = Callable[[], Shape]  # lazy: most ragged axes are never compared


@dataclass(frozen=True, eq=False)
class Row:
    """One value under check: a line in an error's table."""

    name: str
    pattern: Pattern
    shape: Shape
    ragged: Mapping[int, RowLengths] = field(default_factory=dict)


class Sides(NamedTuple):
    """What the two sides of an equality are called, so that many can share one sentence."""

    actual: Words
    expected: str
    origin: Words = ()


@dataclass(frozen=True, eq=False)
class Constraint:
    """A condition, and what to say if it is false."""

    condition: Condition
    words: Words
    row: Row | None = None
    axis: Size | None = None
    actual: Size | Shape | None = None
    expected: Size | Shape | None = None
    sides: Sides | None = None
    argument: str | None = None  # of an op: the one that is blamed
    is_ours: bool = False  # TensorFlow may run on if it is false, so only we demand it


class Range(NamedTuple):
    """A condition on the values of an argument: each is at least `low` and below `high`."""

    argument: str
    low: int
    high: Size | Shape  # a shape gives one bound for each position along the last axis
    distinct: bool = False


class Constraints:
    """What one check needs. A proved constraint leaves no trace."""

    def __init__(self) -> None:
        self.failed: list[Constraint] = []
        self.deferred: list[Constraint] = []
        self.ranges: list[Range] = []  # shapes cannot decide these

    def require(
        self,
        condition: Condition,
        *words: str | Size | Shape,
        row: Row | None = None,
        axis: Size | None = None,
        actual: Size | Shape | None = None,
        expected: Size | Shape | None = None,
        sides: Sides | None = None,
        argument: str | None = None,
    ) -> bool:
        """Records `condition`, and tells whether it may still hold."""
        if condition is not True:
            outcome = self.failed if condition is False else self.deferred
            outcome.append(
                Constraint(condition, words, row, axis, actual, expected, sides, argument)
            )
        return condition is not False

    @contextlib.contextmanager
    def ours(self) -> Iterator[None]:
        """Marks what is required within as stricter than TensorFlow."""
        starts = [(found, len(found)) for found in (self.failed, self.deferred)]
        try:
            yield
        finally:
            for found, start in starts:
                found[start:] = [replace(one, is_ours=True) for one in found[start:]]
