"""The factors of canonical sizes: symbols, and the operations that are not polynomial."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Term

_DEEPEST = 10  # a deeper size is forgotten, so that each op costs a bounded time


class Origin(enum.IntEnum):
    """What decides a symbol's value. XLA checks a size only if it knows it while compiling."""

    SHAPES = 0  # the shapes of the inputs
    UNTRACED = 1  # something that was not followed, which may be data
    DATA = 2  # the numbers in a tensor


class Atom(NamedTuple):
    op: str
    # A symbol has none, or the size and the divisor that it is the ratio of.
    args: tuple[Any, ...]
    symbols: frozenset[int]
    depth: int = 0
    origin: Origin = Origin.SHAPES
    signed: bool = False  # a number in a tensor, which unlike a size may be negative


class Atoms:
    """Atoms by number. None is ever changed or removed."""

    def __init__(self) -> None:
        self.all: list[Atom] = []
        self.symbol_count = 0
        self.named: set[int] = set()  # these stay when they are merged with other symbols
        self._numbers: dict[tuple[Any, ...], int] = {}

    def __getitem__(self, number: int) -> Atom:
        return self.all[number]

    def fresh(
        self,
        origin: Origin = Origin.SHAPES,
        *,
        signed: bool = False,
        ratio_of: tuple[Any, ...] = (),
    ) -> Term:
        number = len(self.all)
        self.all.append(Atom("symbol", ratio_of, frozenset([number]), 0, origin, signed))
        self.symbol_count += 1
        return poly.atom(number)

    def operation(self, op: str, *args: Any) -> int:
        """The number of the atom that stands for an operation on canonical operands."""
        if (op, args) not in self._numbers:
            applied = terms.term(op, *args)
            self._numbers[op, args] = len(self.all)
            if (depth := 1 + self.depth(applied)) > _DEEPEST:
                self.forgotten(applied)
            else:
                self.all.append(Atom(op, args, self.symbols(applied), depth))
        return self._numbers[op, args]

    def forgotten(self, value: Term) -> Term:
        """A symbol in place of a value that has grown too large to follow."""
        return self.fresh(max(Origin.UNTRACED, self.origin(value)), signed=True)

    def factors(self, value: Any) -> list[Atom]:
        """The outermost atoms in a canonical size or condition, or in a tuple of those."""
        if isinstance(value, Term) and value.op == poly.OP:
            return [self.all[number] for monomial, _ in value.args for number in monomial]
        parts = value.args if isinstance(value, Term) else value if type(value) is tuple else ()
        return [atom for part in parts for atom in self.factors(part)]

    def symbols(self, value: Any) -> frozenset[int]:
        return frozenset().union(*(atom.symbols for atom in self.factors(value)))

    def depth(self, value: Any) -> int:
        return max((atom.depth for atom in self.factors(value)), default=0)

    def origin(self, value: Any) -> Origin:
        return max((self.all[n].origin for n in self.symbols(value)), default=Origin.SHAPES)

    def is_piecewise(self, value: Any) -> bool:
        return any(
            atom.op in ("positive", "select") or (atom.depth > 1 and self.is_piecewise(atom.args))
            for atom in self.factors(value)
        )
