"""Brings terms to a canonical form, under what is known to hold.

A canonical size is an int or a polynomial. Its atoms are symbols, and the operations that are not
polynomial: `div`, `mod`, `select` and `positive`, which is `max(x, 0)` and also spells `min`. It
has the value that `terms` gives the original, wherever the facts hold. A condition that the
algebra cannot settle stays a term; it never guesses.
"""

from __future__ import annotations

import copy
import itertools
import math
from typing import Any, TypeVar

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.atoms import Atom, Atoms
from tfshapecheck.core.sizes.bounds import Bounds
from tfshapecheck.core.sizes.polynomials import Polynomial
from tfshapecheck.core.sizes.terms import Condition, Size, Term

A = TypeVar("A", bound="Algebra")

_MOST_FACTORS = 64  # a longer size is forgotten, so that each op costs a bounded time
_RECENT_FACTS = 16  # how many are searched, or restated after a merge; the same bound


class Unsupported(Exception):
    """This cannot be followed, so its result is unknown."""


class Algebra:
    """Equal sizes are merged, as in union-find, by replacing an atom with what it equals."""

    def __init__(self, floor: int = 0) -> None:
        """No size is below `floor`. Only with 0 is what follows a proof."""
        self.atoms = Atoms()
        self.memo: dict[Any, Any] = {}  # canonical forms, and whatever else follows from the facts
        self._bounds = Bounds(self.atoms, floor, {})
        self._replaced: dict[int, Size] = {}
        self._ratios: frozenset[int] = frozenset()  # the ratio symbols that these facts define
        self._facts: dict[Any, Term] = {}
        self._splits_cases = True

    @property
    def floor(self) -> int:
        return self._bounds.floor

    def least(self, size: Size) -> Any:
        return self._bounds.least(size)

    def given(self: A, condition: Condition = True, floor: int | None = None) -> A:
        """A copy that knows more, and whose later facts are its own: a branch may not run."""
        other = copy.copy(self)
        other.memo, other._replaced, other._facts = {}, dict(self._replaced), dict(self._facts)
        other._bounds = self._bounds.with_floor(self.floor if floor is None else floor)
        other.assume(condition)
        return other

    def at_least(self, floor: int) -> Algebra:
        """For reading only: these facts, in the runs where no size is below `floor`."""
        if floor not in self.memo:
            self.memo[floor] = self.given(floor=floor)
        found: Algebra = self.memo[floor]
        return found

    def canonical(self, value: Any) -> Any:
        """Of a size or a condition."""
        if type(value) is not Term:
            return value
        found = self.memo.get(value)
        if found is None:
            # A sum of a thousand sizes, or as many merges in a row, is too deep to recurse into.
            chain = [value]
            while type(inner := self._first_part(chain[-1])) is Term and inner not in self.memo:
                chain.append(inner)
            for link in reversed(chain):
                found = self.memo[link] = self._form(link)
        return found

    def _first_part(self, value: Term) -> Any:
        if value.op == poly.OP:
            return self._replaced.get(poly.as_atom(value))  # type: ignore[arg-type]
        return value.args[0] if value.op in _FORMS and value.args else None

    # Learning.

    def assume(self, condition: Condition) -> None:
        match condition := self.canonical(condition):
            case bool():
                return
            case Term(op="all"):
                for part in sorted(condition.args, key=lambda part: part.op != "eq"):
                    self.assume(part)
                return
            case Term(op="eq", args=(a, b)) if self._merge(poly.sub(a, b)):
                return
            case Term(op="le", args=(a, b)):
                self._raise_floor(poly.sub(b, a))
            case Term(op="not", args=(Term(op="eq", args=(a, b)),)):
                for difference in (poly.sub(a, b), poly.sub(b, a)):
                    if self.least(difference) == 0:
                        self._raise_floor(poly.sub(difference, 1))
        self._facts[_key(condition)] = condition
        self.memo = {}

    def _raise_floor(self, size: Size) -> None:
        """Learns what `size >= 0` says of single atoms."""
        parts = poly.of(size)
        constant = parts.pop((), 0)
        match list(parts.items()):
            case [((number,), scale)] if scale > 0:
                floor = -(constant // scale)
                self._bounds = self._bounds.raised(number, floor)
                match self.atoms[number]:
                    case Atom("div", (x, int(divisor))):
                        self._raise_floor(poly.sub(x, floor * divisor))
                    case Atom("positive", (x,)) if floor > 0:
                        self._raise_floor(poly.sub(x, floor))
            case [(monomial, scale)] if scale > 0 > constant:
                if all(self.least(poly.atom(number)) >= 0 for number in monomial):
                    for number in monomial:
                        self._raise_floor(poly.sub(poly.atom(number), 1))

    def _merge(self, zero: Size) -> bool:
        """Learns that `zero` is 0 by replacing one of its atoms, if it can be solved for one."""
        parts, atoms, candidates = poly.of(zero), self.atoms, []
        scale = math.gcd(*parts.values())
        for monomial, coefficient in parts.items():
            if len(monomial) != 1 or abs(coefficient) != scale:
                continue
            number, atom = monomial[0], atoms[monomial[0]]
            value = poly.size({m: -c // coefficient for m, c in parts.items() if m != monomial})
            if atom.op == "mod" and value == 0 and self._make_multiple(*atom.args):
                return True
            for other in atoms.factors(value) if atom.op == "symbol" else ():  # n == n // 2 * 2
                is_rounded = other.op == "div" and other.args[0] is poly.atom(number)
                if is_rounded and value is poly.mul(self._div(*other.args), other.args[1]):
                    return self._make_multiple(*other.args)
            # These conditions keep replacements from going round in a circle.
            if (
                number not in atoms.symbols(value)
                if atom.op == "symbol"
                else atoms.symbols(value) <= atom.symbols and not atoms.depth(value)
            ):
                is_plain = isinstance(value, int) or not poly.is_negative(value)
                rank = atom.op != "symbol", atom.signed, is_plain, number not in atoms.named
                candidates.append((rank, number, value))
        if candidates:
            self._replace(*max(candidates)[1:])
        return bool(candidates)

    def _make_multiple(self, size: Size, divisor: Size) -> bool:
        number, atoms = poly.as_atom(size), self.atoms
        if number is None or atoms[number].op != "symbol" or number in atoms.symbols(divisor):
            return False
        if self.least(divisor) <= 0:
            return False
        origin = atoms.origin((size, divisor))
        ratio = atoms.fresh(origin, signed=atoms[number].signed, ratio_of=(size, divisor))
        self._ratios |= atoms.symbols(ratio)
        if number in atoms.named:
            atoms.named |= atoms.symbols(ratio)
        self._replace(number, poly.mul(ratio, divisor))
        return True

    def _replace(self, number: int, value: Size) -> None:
        floor = self.least(poly.atom(number))
        self._replaced[number], self.memo = value, {}
        recent = itertools.islice(reversed(self._facts.items()), _RECENT_FACTS)
        changed = self.atoms[number].symbols
        for key in [key for key, fact in recent if changed & self.atoms.symbols(fact)]:
            self.assume(self._facts.pop(key, True))
        if floor > self.least(value):
            self.assume(terms.le(floor, value))

    # Sizes.

    def _form(self, value: Term) -> Any:
        if value.op == poly.OP:
            if (number := poly.as_atom(value)) is not None:
                return self._atom_now(number)
            total: Size = 0
            for monomial, product in value.args:
                for number in monomial:
                    product = poly.mul(product, self._atom_now(number))
                total = poly.add(total, product)
            return total
        if value.op == "select":
            return self._select(self.canonical(value.args[0]), *value.args[1:])
        if value.op not in _FORMS:
            raise Unsupported
        found = _FORMS[value.op](self, *map(self.canonical, value.args))
        is_size = isinstance(found, Term) and found.op == poly.OP
        is_long = is_size and sum(len(monomial) for monomial, _ in found.args) > _MOST_FACTORS
        return self.atoms.forgotten(found) if is_long else found

    def _atom_now(self, number: int) -> Any:
        atom = self.atoms[number]
        if number in self._replaced:
            return self.canonical(self._replaced[number])
        if not atom.args or number in self._ratios:
            return poly.atom(number)
        return self.canonical(terms.term("div" if atom.op == "symbol" else atom.op, *atom.args))

    def _atom(self, op: str, *args: Any) -> Size:
        number = self.atoms.operation(op, *args)
        return self._atom_now(number) if number in self._replaced else poly.atom(number)

    def _div(self, a: Size, b: Size) -> Any:
        if 0 in (a, b):
            return 0
        a, b, factor = poly.cancelled(a, b)
        if isinstance(factor, Term) and self.least(factor) <= 0:  # (b*t) // b is 0 if b is
            return self._select(self._eq(factor, 0), 0, self._div(a, b))
        if poly.is_negative(b):
            a, b = poly.mul(a, -1), poly.mul(b, -1)
        if isinstance(b, Term):
            return self._atom("div", a, b)
        if isinstance(a, int) or b == 1:
            return terms.div(a, b)
        if poly.is_negative(a):
            return poly.sub(0, self._div(poly.sub(b - 1, a), b))
        parts = poly.of(a)
        whole = {m: c // b for m, c in parts.items() if not m or c % b == 0}
        rest = poly.plus(parts, whole, -b)
        return poly.add(poly.size(whole), self._proper_div(rest, b))

    def _proper_div(self, parts: Polynomial, divisor: int) -> Any:
        variable = {monomial: coefficient for monomial, coefficient in parts.items() if monomial}
        if not variable:
            return 0
        if (scale := math.gcd(divisor, *variable.values())) > 1:
            return self._div(poly.size({m: c // scale for m, c in parts.items()}), divisor // scale)
        for monomial, coefficient in variable.items():
            match self.atoms[monomial[0]]:
                # (x // k + y) // divisor is (x + k * y) // (k * divisor).
                case Atom("div", (x, int(k))) if len(monomial) == coefficient == 1:
                    others = poly.size(poly.plus(parts, {monomial: 1}, -1))
                    return self._div(poly.add(x, others, k), k * divisor)
        return self._atom("div", poly.size(parts), divisor)

    def _mod(self, a: Size, b: Size) -> Size:
        if 0 in (a, b):
            return 0
        a, b, factor = poly.cancelled(a, b)
        if isinstance(b, int):
            a = poly.size({m: c % b for m, c in poly.of(a).items()})
            if isinstance(a, int):
                return poly.mul(a, factor)
        return poly.mul(self._atom("mod", a, b), factor)

    def _positive(self, size: Size) -> Size:
        if self._le(0, size) is True:
            return size
        if self._le(size, 0) is True:
            return 0
        if poly.is_negative(size):
            return poly.add(size, self._atom("positive", poly.sub(0, size)))
        return self._atom("positive", size)

    def _select(self, condition: Condition, then: Size, otherwise: Size) -> Any:
        if isinstance(condition, bool):
            return self.canonical(then if condition else otherwise)
        then, otherwise = self.canonical(then), self.canonical(otherwise)
        if then == otherwise:
            return then
        if condition is terms.eq(otherwise, 1):  # a broadcast
            for one, other in ((otherwise, then), (then, otherwise)):
                if self.canonical(terms.size_fits(other, one)) is True:
                    return one
            if self.atoms.symbols(then).isdisjoint(self.atoms.symbols(otherwise)):
                return self._atom("select", condition, then, otherwise)
        if self._splits_cases and condition.op == "eq":
            yes, no = self._case(condition), self._case(terms.negate(condition))
            if_yes, if_no = yes.canonical(then), no.canonical(otherwise)
            for one in (if_no, then):
                if yes.canonical(one) == if_yes and no.canonical(one) == if_no:
                    return self.canonical(one)
        return self._atom("select", condition, then, otherwise)

    def _case(self, condition: Condition) -> Algebra:
        """These facts and one more. To split cases in there too would take exponential time."""
        case = self.given()
        case._splits_cases = False
        case.assume(condition)
        return case

    # Conditions.

    def _eq(self, a: Size, b: Size) -> Condition:
        if self._is_symbol(a) and self._is_symbol(b):  # the usual case, which no bound decides
            return self._unless_known(terms.eq(a, b))
        difference = poly.sub(a, b)
        if isinstance(difference, int):
            return difference == 0
        parts = poly.of(difference)
        is_indivisible = parts.pop((), 0) % math.gcd(*parts.values())
        if is_indivisible or self.least(difference) > 0 or self.least(poly.sub(b, a)) > 0:
            return False
        return self._unless_known(terms.eq(b, a) if isinstance(a, int) else terms.eq(a, b))

    def _is_symbol(self, size: Size) -> bool:
        return (number := poly.as_atom(size)) is not None and not self.atoms[number].depth

    def _le(self, a: Size, b: Size) -> Condition:
        room = poly.sub(b, a)
        if self.least(room) >= 0:
            return True
        if self.least(poly.sub(a, b)) > 0:
            return False
        for fact in itertools.islice(reversed(self._facts.values()), _RECENT_FACTS):
            if fact.op == "le" and self.least(poly.add(room, poly.sub(*fact.args))) >= 0:
                return True
        return self._unless_known(terms.le(a, b))

    def _not(self, condition: Condition) -> Condition:
        if isinstance(condition, Term) and condition.op == "le":
            return self._le(poly.add(condition.args[1], 1), condition.args[0])
        return self._unless_known(terms.negate(condition))

    def _unless_known(self, condition: Condition) -> Condition:
        if isinstance(condition, bool) or not self._facts:
            return condition
        if (key := _key(condition)) in self._facts:
            return True
        return False if ("not", frozenset([key])) in self._facts else condition


_FORMS: dict[str, Any] = {
    "add": lambda _, a, b: poly.add(a, b),
    "sub": lambda _, a, b: poly.sub(a, b),
    "mul": lambda _, a, b: poly.mul(a, b),
    "div": Algebra._div,
    "mod": Algebra._mod,
    "max": lambda self, a, b: poly.add(b, self._positive(poly.sub(a, b))),
    "min": lambda self, a, b: poly.sub(a, self._positive(poly.sub(a, b))),
    "positive": Algebra._positive,
    "eq": Algebra._eq,
    "le": Algebra._le,
    "not": Algebra._not,
    "all": lambda _, *parts: terms.all_of(parts),
    "any": lambda self, *parts: self._unless_known(terms.any_of(parts)),
}


def _key(condition: Term) -> Any:
    """The same for conditions that differ only in how they are arranged."""
    if condition.op in ("eq", "le"):
        difference = poly.sub(*condition.args)
        flips = condition.op == "eq" and poly.is_negative(difference)
        return condition.op, poly.sub(0, difference) if flips else difference
    return condition.op, frozenset(map(_key, condition.args))
