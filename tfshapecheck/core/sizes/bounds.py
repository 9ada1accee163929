"""Lower bounds of canonical sizes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.atoms import Atom, Atoms
from tfshapecheck.core.sizes.polynomials import Polynomial
from tfshapecheck.core.sizes.terms import Size

_STEPS = 4  # how many atoms in a row are replaced by their own bounds


class Bounds:
    """It never changes, so copies of the facts share it, and all that it has worked out."""

    def __init__(self, atoms: Atoms, floor: int, floors: Mapping[int, int]) -> None:
        self._atoms = atoms
        self.floor = floor  # of every size
        self._floors = floors  # of single atoms
        self._found: dict[Size, Any] = {}
        self._raised: dict[tuple[int, int], Bounds] = {}  # each op splits into the same cases

    def with_floor(self, floor: int) -> Bounds:
        return self if floor == self.floor else Bounds(self._atoms, floor, self._floors)

    def raised(self, number: int, floor: int) -> Bounds:
        """These bounds, and that one atom is at least `floor`."""
        if floor <= self._floors.get(number, -math.inf):
            return self
        if (key := (number, floor)) not in self._raised:
            self._raised[key] = Bounds(self._atoms, self.floor, {**self._floors, number: floor})
        return self._raised[key]

    def least(self, size: Size) -> Any:
        """A lower bound of a canonical size; minus infinity if there is none."""
        if isinstance(size, int):
            return size
        if (number := poly.as_atom(size)) is not None and not self._atoms[number].depth:
            return self._least_atom(number, 0)
        if size not in self._found:
            bound = self._least(poly.of(size), _STEPS)
            self._found[size] = bound if bound == -math.inf else math.ceil(bound)
        return self._found[size]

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
        atom, known = self._atoms[number], self._floors.get(number, -math.inf)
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
