"""Takes what ops demand as known, and each broadcast as what it was in the run."""

from __future__ import annotations

import collections
import functools
from collections.abc import Mapping
from typing import Any

from tfshapecheck.analysis.inferring.examples import ExampleFacts
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.terms import Condition, Size, Term


class Ties:
    """Those of one function's body. A branch or a loop, which may not run, has its own."""

    def __init__(self, facts: ExampleFacts) -> None:
        self.facts = facts
        self.equalities: list[Term] = []
        self._broadcasts: dict[frozenset[Size], Size] = {}  # what two sizes gave, if one may be 1

    def meet(self, demand: Any, is_counted: bool) -> None:
        """With `is_counted`, the numbers in the demand may be others in another call."""
        if isinstance(demand, Term) and demand.op == "all":
            for part in demand.args:
                self.meet(part, is_counted)
        elif isinstance(demand, Term) and demand.op == "any" and (sides := _sides(demand)):
            self._broadcast(*map(self.chosen, sides))
        else:
            match condition := self.facts.settled(demand):
                case Term(op="eq", args=(a, b)) if not is_counted or int not in map(type, (a, b)):
                    self._equate(a, b)
                case Term(op="all"):
                    self.meet(condition, is_counted)
                case Term(op="le" | "not") if not is_counted:
                    self.assume(condition)

    def assume(self, condition: Condition) -> None:
        condition = self.facts.canonical(condition)
        if isinstance(condition, Term) and self.facts.example(condition) is not False:
            self.equalities += [condition] * (condition.op == "eq")
            self.facts.assume(condition)

    def chosen(self, size: Size) -> Size:
        """`size`, or if it is a broadcast's, what that gave."""
        size = self.facts.canonical(size)
        sides = list(map(self.chosen, self._operands(size, "select")[1:]))
        is_broadcast = sides and self._operands(size, "select")[0].args[1:] == (1,)
        known = [one for one in sides if self.facts.example(one) not in (1, None)]
        if is_broadcast and known:
            return known[0]
        return self.facts.canonical(self._broadcasts.get(frozenset(sides), size))  # type: ignore[no-any-return]

    def targets(self, size: Size) -> list[Size]:
        """The other sizes that `size` has been broadcast to, once all ops have been met."""
        found = [size]
        for one in found:
            found += [n for n in self._targets.get(one, ()) if n not in found]
        return found[1:]

    @functools.cached_property
    def _targets(self) -> Mapping[Size, list[Size]]:
        found = collections.defaultdict(list)
        for sides, target in self._broadcasts.items():
            for size in sides:
                found[self.facts.canonical(size)].append(self.facts.canonical(target))
        return found

    def _broadcast(self, a: Size, b: Size) -> None:
        seen = self.facts.example(a), self.facts.example(b)
        known = [size for size, one in zip((a, b), seen, strict=True) if one not in (1, None)]
        if len(known) == 2:
            self.assume(terms.eq(a, b))
        elif a != b and 1 not in (a, b):  # if the run does not show which gave way, either may
            target = known[0] if known else self.facts.symbol(1 if seen == (1, 1) else None)
            self._broadcasts.setdefault(frozenset((a, b)), target)

    def _equate(self, a: Size, b: Size) -> None:
        # A convolution's channels may be a multiple of the kernel's, but here they were equal.
        parts = self._operands(a, "mod") if b == 0 else ()
        if parts and isinstance(parts[1], Term) and self.facts.example(terms.eq(*parts)):
            a, b = parts
        self.assume(terms.eq(a, b) if b == 0 else terms.eq(*poly.cancelled(a, b)[:2]))

    def _operands(self, size: Size, op: str) -> tuple[Any, ...]:
        atom = None if (number := poly.as_atom(size)) is None else self.facts.atoms[number]
        return atom.args if atom and atom.op == op else ()


def _sides(demand: Term) -> tuple[Size, ...]:
    """The two sizes, if the demand is that they be equal unless one is 1."""
    pairs = [one.args for one in demand.args if one.op == "eq"]
    main = [pair for pair in pairs if 1 not in pair]
    is_plain = len(main) == 1 and len(pairs) == len(demand.args)
    return main[0] if is_plain and all({*pair} <= {*main[0], 1} for pair in pairs) else ()
