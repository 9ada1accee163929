"""Lower bounds of canonical sizes."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.atoms import Atom, Atoms
from tfshapecheck.core.sizes.polynomials import Polynomial
from tfshapecheck.core.sizes.terms import Size

_STEPS = 4  # how many atoms in a row are replaced by their own bounds


class Bounds:
    def __init__(self, atoms: Atoms, floor: int, floors: dict[int, int]) -> None:
        self._atoms = atoms
        self.floor = floor  # of every size
        self.floors = floors  # of single atoms

    def least(self, size: Size) -> Any:
        """A lower bound of a canonical size; minus infinity if there is none."""
        if isinstance(size, int):
            return size
        if (number := poly.as_atom(size)) is not None and not self._atoms[number].depth:
            return self._least_atom(number, 0)
        bound = self._least(poly.of(size), _STEPS)
        return bound if bound == -math.inf else math.ceil(bound)

    def _least(self, parts: Polynomial, steps: int) -> Any:
        plain = sum(self._least_product(*item, steps) for item in parts.items())
        for monomial, factor in parts.items() if steps else ():
            if len(monomial) != 1:
                continue
            choose, stand_ins = self._stand_ins(self._atoms[monomial[0]], factor > 0)
            if stand_ins:
                rest = poly.plus(parts, {monomial: factor}, -1)
                bounds = [self._least(poly.plus(rest, one, factor), steps - 1) for one in stand_ins]
                return max(plain, choose(bounds))
        return plain

    def _stand_ins(self, atom: Atom, from_below: bool) -> tuple[Any, list[Polynomial]]:
        """Polynomials that bound `atom`: each of them for `max`, and one of them for `min`."""
        match atom:
            case Atom("div", (x, int(k))):
                shifted = poly.add(x, (1 - k) * from_below)
                return max, [poly.plus({}, poly.of(shifted), Fraction(1, k))]
            case Atom("mod", (_, k)) if self.least(k) > 0:
                return max, [{} if from_below else poly.of(poly.sub(k, 1))]
            case Atom("positive", (x,)):
                return max if from_below else min, [{}, poly.of(x)]
            case Atom("select", (_, a, b)):
                return min, [poly.of(a), poly.of(b)]
        return max, []

    def _least_product(self, monomial: poly.Monomial, coefficient: Any, steps: int) -> Any:
        if monomial and coefficient < 0:
            return -math.inf
        floors = [
            self._least_atom(number, steps if len(monomial) > 1 else 0) for number in monomial
        ]
        if -math.inf in floors or (len(floors) > 1 and min(floors) < 0):
            return -math.inf
        return coefficient * math.prod(floors)

    def _least_atom(self, number: int, steps: int) -> Any:
        atom, known = self._atoms[number], self.floors.get(number, -math.inf)
        if atom.op == "symbol":
            if atom.signed:  # an ordinary number is not negative
                return max(known, 0) if self.floor else known
            return max(known, min(self.floor, 1) if atom.args else self.floor)
        if steps:
            return self._least({(number,): 1}, steps - 1)
        operands = atom.args[1:] if atom.op in ("select", "mod") else atom.args
        if atom.op == "positive" or all(self._least(poly.of(x), 0) >= 0 for x in operands):
            return max(known, 0)
        return known
