"""What a spec says, once parsed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class Span:
    """A piece of a spec's text, for messages and carets."""

    source: str
    start: int
    stop: int

    def __str__(self) -> str:
        return self.source[self.start : self.stop]


@dataclass(frozen=True)
class Number:
    value: int


@dataclass(frozen=True)
class Name:
    key: str  # "n", or "*n" for a run of axes
    span: Span


@dataclass(frozen=True)
class Attribute:
    name: str


@dataclass(frozen=True)
class Index:
    key: int | str


@dataclass(frozen=True)
class Range:
    start: int | None
    stop: int | None


Step: TypeAlias = Attribute | Index | Range


@dataclass(frozen=True)
class Reference:
    """`{self.units}`: a size that is read from an argument."""

    key: str  # "{path}", or "*{path}" for a run of axes
    argument: str
    path: tuple[Step, ...]
    span: Span


@dataclass(frozen=True)
class Operation:
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class OwnSize:
    """The size of the axis that a bound is written on."""


Variable: TypeAlias = Name | Reference
Expression: TypeAlias = Number | Name | Reference | Operation | OwnSize


@dataclass(frozen=True)
class Comparison:
    operator: str
    left: Expression
    right: Expression
    span: Span


@dataclass(frozen=True)
class Anything:
    """`_`"""

    span: Span
    bounds: tuple[Comparison, ...] = ()


@dataclass(frozen=True)
class Exactly:
    """`3`, `n`, `t+1`, `{depth}`"""

    span: Span
    size: Expression
    bounds: tuple[Comparison, ...] = ()


@dataclass(frozen=True)
class OneOr:
    """`#n`"""

    span: Span
    size: Expression
    bounds: tuple[Comparison, ...] = ()


@dataclass(frozen=True)
class Ragged:
    """`~t`"""

    span: Span
    name: Name


@dataclass(frozen=True)
class Run:
    """`...`, `*b`, `*#b`, `*{shape}`: any number of axes."""

    span: Span
    target: Variable | None = None
    broadcasts: bool = False


Axis: TypeAlias = Anything | Exactly | OneOr | Ragged | Run


@dataclass(frozen=True)
class Pattern:
    text: str
    axes: tuple[Axis, ...] = field(compare=False)
    references: tuple[Reference, ...] = field(compare=False)


def variables(node: Expression | Comparison | Axis) -> Iterator[Variable]:
    """The names and references in `node`, from left to right."""
    match node:
        case Name() | Reference():
            yield node
        case Operation(_, left, right) | Comparison(_, left, right):
            yield from variables(left)
            yield from variables(right)
        case Ragged(_, target) | Run(_, target) if target is not None:
            yield target
        case Exactly() | OneOr() | Anything():
            if not isinstance(node, Anything):
                yield from variables(node.size)
            for bound in node.bounds:
                yield from variables(bound)
