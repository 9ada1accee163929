"""Sizes as polynomials with integer coefficients, over numbered atoms."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from tfshapecheck.core.sizes.terms import Size, Term, term

Monomial: TypeAlias = tuple[int, ...]  # atoms, in order; () is the constant
Polynomial: TypeAlias = Mapping[Monomial, Any]  # coefficients are fractions only within a bound

OP = "polynomial"


def of(size: Size) -> dict[Monomial, Any]:
    if isinstance(size, Term):
        return dict(size.args)
    return {(): size} if size else {}


def size(polynomial: Polynomial) -> Size:
    """Interned, so that equal polynomials are one object."""
    items = sorted(item for item in polynomial.items() if item[1])
    if not items or not items[-1][0]:
        return items[0][1] if items else 0
    return term(OP, *items)


def atom(number: int) -> Term:
    return term(OP, ((number,), 1))


def as_atom(value: Size) -> int | None:
    if type(value) is not Term or value.op != OP or len(value.args) != 1:
        return None
    monomial, coefficient = value.args[0]
    return monomial[0] if coefficient == 1 and len(monomial) == 1 else None


def plus(a: Polynomial, b: Polynomial, factor: Any = 1) -> dict[Monomial, Any]:
    total = dict(a)
    for monomial, coefficient in b.items():
        total[monomial] = total.get(monomial, 0) + factor * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def add(a: Size, b: Size, factor: int = 1) -> Size:
    return size(plus(of(a), of(b), factor))


def sub(a: Size, b: Size) -> Size:
    return add(a, b, -1)


def mul(a: Size, b: Size) -> Size:
    product: dict[Monomial, int] = collections.defaultdict(int)
    for left, x in of(a).items():
        for right, y in of(b).items():
            product[tuple(sorted(left + right))] += x * y
    return size(product)


def is_negative(value: Size) -> bool:
    """Tells a polynomial from its negation, by the sign of its leading coefficient."""
    return bool((value.args[-1][1] if isinstance(value, Term) else value) < 0)


def cancelled(a: Size, b: Size) -> tuple[Size, Size, Size]:
    """`a` and `b` without their common factor, and that factor."""
    parts = [*of(a).items(), *of(b).items()]
    if not parts:
        return a, b, 1
    shared = functools.reduce(lambda x, y: x & y, (collections.Counter(m) for m, _ in parts))
    scale = math.gcd(*(coefficient for _, coefficient in parts))

    def reduced(value: Size) -> Size:
        return size(
            {
                tuple((collections.Counter(monomial) - shared).elements()): coefficient // scale
                for monomial, coefficient in of(value).items()
            }
        )

    return reduced(a), reduced(b), size({tuple(shared.elements()): scale})
