"""The value of a spec's arithmetic, and its inverse where it is linear."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tfshapecheck.core.matching.patterns import (
    Comparison,
    Expression,
    Name,
    Number,
    Operation,
    OwnSize,
    Reference,
    variables,
)
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Condition, Size, add, mul, sub

_ARITHMETIC: dict[str, Callable[[Size, Size], Size]] = {
    "+": add,
    "-": sub,
    "*": mul,
    "/": terms.div,
    "//": terms.div,
    "%": terms.mod,
    "min": terms.minimum,
    "max": terms.maximum,
}
_COMPARISONS: dict[str, Callable[[Size, Size], Condition]] = {
    "==": terms.eq,
    "!=": terms.ne,
    "<": terms.lt,
    "<=": terms.le,
    ">": lambda a, b: terms.lt(b, a),
    ">=": lambda a, b: terms.le(b, a),
}


class Linear(NamedTuple):
    """`(slope * unknown + offset) / divisor`"""

    slope: Size
    offset: Size
    divisor: Size = 1


class Evaluation:
    """Computes expressions, and gathers what their divisions need in order to have a value."""

    def __init__(self, size_of: Callable[[str], Size], own_size: Size = 0) -> None:
        self._size_of = size_of
        self._own_size = own_size
        self.nonzero: list[Condition] = []
        self.exact: list[Condition] = []

    def value(self, expression: Expression) -> Size:
        match expression:
            case Name(key) | Reference(key):
                return self._size_of(key)
            case Number(number):
                return number
            case OwnSize():
                return self._own_size
            case Operation("**", base, Number(exponent)):
                factor = self.value(base)
                power: Size = 1
                for _ in range(exponent):
                    power = mul(power, factor)
                return power
        a, b = self.value(expression.left), self.value(expression.right)
        if expression.operator in ("/", "//", "%"):
            self.nonzero.append(terms.ne(b, 0))
        if expression.operator == "/":
            self.exact.append(terms.eq(terms.mod(a, b), 0))
        return _ARITHMETIC[expression.operator](a, b)

    def holds(self, comparison: Comparison) -> Condition:
        compare = _COMPARISONS[comparison.operator]
        return compare(self.value(comparison.left), self.value(comparison.right))

    def linear(self, expression: Expression, unknown: str) -> Linear | None:
        """`expression` as a linear form in `unknown`, if it is one."""
        if not _mentions(expression, unknown):
            return Linear(0, self.value(expression))
        if not isinstance(expression, Operation):
            return Linear(1, 0)
        a, b = self.linear(expression.left, unknown), self.linear(expression.right, unknown)
        if a is None or b is None:
            return None
        on_left, on_right = (_mentions(s, unknown) for s in (expression.left, expression.right))
        match expression.operator:
            case "+" | "-":
                combine = _ARITHMETIC[expression.operator]
                return Linear(
                    combine(mul(a.slope, b.divisor), mul(b.slope, a.divisor)),
                    combine(mul(a.offset, b.divisor), mul(b.offset, a.divisor)),
                    mul(a.divisor, b.divisor),
                )
            case "*" if not (on_left and on_right):
                form, factor = (a, b.offset) if on_left else (b, a.offset)
                return Linear(mul(form.slope, factor), mul(form.offset, factor), form.divisor)
            case "/" if not on_right:
                return Linear(a.slope, a.offset, mul(a.divisor, b.offset))
        return None


def _mentions(expression: Expression, key: str) -> bool:
    return any(variable.key == key for variable in variables(expression))
