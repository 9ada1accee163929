"""Sizes in terms of a contract's names, and whether the calls bear them out."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.core.sizes.substitution import substituted
from tfshapecheck.core.sizes.terms import Size, Term

if TYPE_CHECKING:
    from tfshapecheck.analysis.inferring.merging import Axis, Seen

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "//", "mod": "%"}
_MOST_STEPS = 6  # a longer formula is more than a reader wants


@dataclasses.dataclass(eq=False)
class Variable:
    """A name or a reference, with its size in each call that binds it."""

    values: dict[Seen, Axis]
    text: str = ""  # a name is chosen last
    is_run: bool = False


@dataclasses.dataclass
class Formula:
    term: Size  # input `i` is variable `i`
    variables: list[Variable]

    @classmethod
    def of(cls, variable: Variable, scale: int = 1) -> Formula:
        return cls(terms.mul(terms.scalar(0), scale), [variable])

    @classmethod
    def written(cls, seen: Seen, size: Size, variables: Sequence[Variable]) -> Formula | None:
        """A size of one call in terms of `variables`, if they suffice."""
        known = {one.values[seen].size: one for one in reversed(variables) if seen in one.values}
        used: list[Variable] = []

        def term(size: Size) -> Size:
            if isinstance(size, int):
                return size
            if size in known:
                used.extend({known[size]} - {*used})
                return terms.scalar(used.index(known[size]))
            if (number := poly.as_atom(size)) is not None and seen.replay:
                atom = seen.replay.facts.atoms[number]
                if atom.op not in ("div", "mod"):
                    raise Unsupported
                return terms.term(atom.op, *map(term, atom.args))
            total: Size = 0
            for monomial, scale in sorted(size.args, key=lambda one: (one[1] < 0, not one[0])):
                whole = poly.size({monomial: 1})
                factors = [whole] if whole in known else list(map(poly.atom, monomial))
                product: Size = abs(scale)
                for one in sorted(factors, key=lambda n: n in known and variables.index(known[n])):
                    product = terms.mul(product, term(one))
                total = (terms.add if scale > 0 else terms.sub)(total, product)
            return total

        try:
            found = term(size)
        except Unsupported:
            return None
        is_long = isinstance(found, Term) and len(terms.in_order([found], set())) > _MOST_STEPS
        return None if is_long else cls(found, used)

    @classmethod
    def suggested(
        cls, entries: Sequence[tuple[Seen, Axis]], variables: Sequence[Variable], may_be_one: bool
    ) -> Iterator[Formula]:
        for seen, axis in dict(entries).items():
            if axis.size is None or not seen.replay:
                continue
            for size in seen.replay.ties.targets(axis.size) if may_be_one else [axis.size]:
                if isinstance(size, int):
                    yield cls(size, [])
                same = (one for one in variables if seen in one.values)
                yield from (
                    cls.of(one) for one in same if seen.replay.is_same(one.values[seen].size, size)
                )
                if isinstance(size, Term) and (found := cls.written(seen, size, variables)):
                    yield found
            if may_be_one:  # tied in this call, and 1 in another
                yield from cls.suggested([(seen, axis)], variables, False)

    @property
    def variable(self) -> Variable | None:
        return self.variables[0] if self.term is terms.scalar(0) else None

    def explains(self, entries: Sequence[tuple[Seen, Axis]], may_be_one: bool = False) -> bool:
        """Whether some call's ops show that the axis has this size, and no call speaks against."""
        is_shown, bound = False, dict(entries)
        for seen, axis in entries:
            if self.variable and seen not in self.variable.values and not self.variable.text:
                size, example = bound[seen]  # this column alone binds the name here
                if axis == bound[seen]:
                    continue
            elif all(seen in one.values for one in self.variables):
                size, example = self._in(seen)
            else:
                return False
            is_one = may_be_one and axis.example == 1
            if seen.replay and size is not None and axis.size is not None:
                targets = seen.replay.ties.targets(axis.size) if may_be_one else ()
                if seen.replay.is_same(size, axis.size) or size in targets:
                    is_shown |= size != ()
                    continue
                # Sizes of 1 meet in a broadcast without showing anything.
                if axis.example != 1:
                    return False
            if not is_one and (example is None or example != axis.example):
                return False
            if isinstance(example, tuple) and None in example:
                return False
        return is_shown

    def equals(self, other: Formula, seen: Seen) -> bool:
        if not all(seen in one.values for one in (*self.variables, *other.variables)):
            return False
        (a, x), (b, y) = self._in(seen), other._in(seen)
        if seen.replay and a is not None and b is not None:
            return seen.replay.is_same(a, b)
        return x is not None and x == y

    def _in(self, seen: Seen) -> tuple[Any, Any]:
        """Its size and its example in one call."""
        if self.variable:
            return self.variable.values[seen]
        if isinstance(self.term, int):
            return self.term, self.term
        size, example = (
            None if None in values else substituted([self.term], dict(enumerate(values)))[0]
            for values in zip(*(one.values[seen] for one in self.variables), strict=True)
        )
        return seen.replay.facts.canonical(size) if seen.replay else None, example

    def text(self, name: Callable[[Variable], str] = lambda one: str(id(one))) -> str:
        def text(size: Size, binding: int = 0) -> str:
            """`binding` is how tightly what surrounds it binds."""
            if isinstance(size, int):
                return str(size)
            if size.op == "scalar":
                return name(self.variables[size.args[0]])
            (a, b), op = size.args, size.op
            if isinstance(b, int) and op == "mul":
                a, b = b, a
            elif isinstance(b, int) and op == "add" and b < 0:
                b, op = -b, "sub"
            own = 1 if op in ("add", "sub") else 2
            found = f"{text(a, own)}{_SIGNS[op]}{text(b, own + 1)}"
            return f"({found})" if binding > own else found

        return text(self.term)
