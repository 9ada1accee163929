"""Conditions on the numbers in a tensor, for `Spec(values=...)`."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import TypeAlias

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.matching.patterns import Expression
from tfshapecheck.spec.parser import parse_size

Limit: TypeAlias = float | str | None


@dataclass(frozen=True)
class Within:
    low: Limit
    high: Limit
    closed: bool

    def __str__(self) -> str:
        return f"within({self.low}, {self.high}{', closed' * self.closed})"

    @property
    def expressions(self) -> dict[str, Expression]:
        """The limits that are written as sizes, by their text."""
        return {text: parse_size(text) for text in (self.low, self.high) if isinstance(text, str)}


@dataclass(frozen=True)
class Finite:
    def __call__(self) -> Finite:
        return self  # so that finite() means the same, beside within(...)

    def __str__(self) -> str:
        return "finite"


Values: TypeAlias = Within | Finite

finite = Finite()
"""For `Spec(values=...)`: no NaN and no infinity."""


def within(low: Limit = None, high: Limit = None, *, closed: bool = False) -> Within:
    """Each number is at least `low` and below `high`. NaN is outside every range.

    Args:
        low: A number, a size as text such as `"{vocab}"` or `"n-1"`, or None for no limit.
        high: The same.
        closed: Whether `high` itself is allowed.
    """
    a, b = _limit(low), _limit(high)
    if a is None and b is None:
        raise SpecError("within needs a low limit, a high one, or both")
    if isinstance(a, int | float) and isinstance(b, int | float) and (a > b if closed else a >= b):
        raise SpecError(f"no number is within [{a}, {b}{']' if closed else ')'}")
    return Within(a, b, bool(closed))


def _limit(limit: object) -> Limit:
    if isinstance(limit, str):
        parse_size(limit)
    elif isinstance(limit, numbers.Integral):
        return int(limit)
    elif isinstance(limit, numbers.Real) and not math.isnan(limit):
        return float(limit)
    elif limit is not None:
        raise SpecError(
            f"a limit is a number or a size as text, not {limit!r}. "
            'For a tensor, write "{name}" and pass it as that argument.'
        )
    return limit
