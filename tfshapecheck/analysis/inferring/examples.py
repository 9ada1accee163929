"""Facts about symbols that each remember their size in the run."""

from __future__ import annotations

import math
from typing import Any

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.substitution import OPERATIONS
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.facts import Facts

_OPERATIONS = {**OPERATIONS, "positive": lambda size: max(size, 0)}


class ExampleFacts(Facts):
    def __init__(self) -> None:
        super().__init__(floor=1)
        self._examples: dict[Any, int | None] = {}  # by atom; a branch's facts share them

    def symbol(self, example: int | None) -> Term:
        size = self.atoms.fresh(signed=example is not None and example < 1)
        self._examples[poly.as_atom(size)] = example
        return size

    def example(self, value: Any) -> Any:
        """What a size or a condition came to in the run; None if that is unknown."""
        if not isinstance(value, Term):
            return value
        if value.op == poly.OP:
            parts = [(scale, list(map(self._of_atom, atoms))) for atoms, scale in value.args]
            is_known = all(None not in factors for _, factors in parts)
            return sum(c * math.prod(factors) for c, factors in parts) if is_known else None
        operands = list(map(self.example, value.args))
        return None if None in operands else _OPERATIONS[value.op](*operands)

    def _of_atom(self, number: int) -> Any:
        if number not in self._examples and (atom := self.atoms[number]).args:
            op = "div" if atom.op == "symbol" else atom.op
            self._examples[number] = self.example(terms.term(op, *atom.args))
        return self._examples.get(number)
