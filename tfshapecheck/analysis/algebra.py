"""Brings terms to a canonical form, under what is known to hold.

A canonical size is an int or a polynomial. Its atoms are symbols, and the operations that are not
polynomial: `div`, `mod`, `select` and `positive`, which is `max(x, 0)` and also spells `min`.
Equal symbols are merged, as in union-find, by replacing one with the other.
"""

from __future__ import annotations

import collections
import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from tfshapecheck.analysis import polynomials as poly
from tfshapecheck.analysis.polynomials import Polynomial
from tfshapecheck.core import terms
from tfshapecheck.core.terms import Condition, Size, Term

# Beyond these, a size is replaced by a fresh symbol, so that each op costs a bounded time.
_DEEPEST = 10
_MOST_FACTORS = 64
_BOUND_STEPS = 4


class Unsupported(Exception):
    """The analysis cannot follow this, so its result is unknown."""


@dataclass(frozen=True)
class Atom:
    op: str = "symbol"
    args: tuple[
        Any, ...
    ] = ()  # for a symbol, none, or the size and divisor that it is the ratio of
    symbols: frozenset[int] = frozenset()
    depth: int = 0
    signed: bool = False  # a number in a tensor, which unlike a size may be negative
    from_data: bool = False


class Algebra:
    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.labels: dict[int, str] = {}
        self.declared: set[int] = set()  # the symbols that a contract names
        self._uses: collections.Counter[str] = collections.Counter()
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._replaced: dict[int, Size] = {}
        self._floors: dict[int, int] = {}
        self._facts: dict[Any, bool] = {}
        self._trail: list[tuple[dict[Any, Any], Any, Any]] = []
        self._floor = 0
        self._memos: dict[int, dict[Term, Any]] = {0: {}}
        self._operations: dict[str, Callable[..., Any]] = {
            "add": poly.add,
            "sub": poly.sub,
            "mul": poly.mul,
            "div": self._div,
            "mod": self._mod,
            "max": lambda a, b: poly.add(b, self._positive(poly.sub(a, b))),
            "min": lambda a, b: poly.sub(a, self._positive(poly.sub(a, b))),
            "positive": self._positive,
            "select": self._select,
            "eq": self._eq,
            "le": self._le,
            "not": self._not,
            "all": lambda *parts: terms.all_of(parts),
            "any": lambda *parts: self._unless_known(terms.any_of(parts)),
        }

    def fresh(self, label: str | None = None, **traits: Any) -> Term:
        number = len(self.atoms)
        self.atoms.append(Atom(symbols=frozenset([number]), **traits))
        if label:
            self.labels[number] = label
        return poly.atom(number)

    def declare(self, number: int, name: str) -> None:
        """Labels an atom with a contract's name for it, made unlike the others'."""
        self.declared.add(number)
        self._uses[name] += 1
        self.labels[number] = name if self._uses[name] == 1 else f"{name}'{self._uses[name]}"

    def canonical(self, value: Any) -> Any:
        """Of a size or a condition."""
        if not isinstance(value, Term):
            return value
        memo = self._memos[self._floor]
        found = memo.get(value)
        if found is None:
            if value.op == poly.OP:
                found = self._rebuilt(value)
            elif value.op in self._operations:
                found = self._operations[value.op](*map(self.canonical, value.args))
                if isinstance(found, Term) and found.op == poly.OP and _is_too_long(found):
                    found = self._forgotten(found)
            else:
                raise Unsupported
            memo[value] = found
        return found

    def symbols(self, value: Any) -> frozenset[int]:
        """Those in a canonical size or condition."""
        if not isinstance(value, Term):
            return frozenset()
        if value.op != poly.OP:
            return frozenset().union(*map(self.symbols, value.args))
        return frozenset().union(*(self.atoms[n].symbols for atoms, _ in value.args for n in atoms))

    def is_from_data(self, value: Any) -> bool:
        return any(self.atoms[number].from_data for number in self.symbols(value))

    def is_piecewise(self, value: Any) -> bool:
        if not isinstance(value, Term):
            return False
        if value.op != poly.OP:
            return any(map(self.is_piecewise, value.args))
        atoms = [self.atoms[number] for monomial, _ in value.args for number in monomial]
        return any(
            atom.op in ("positive", "select")
            or (atom.op != "symbol" and any(map(self.is_piecewise, atom.args)))
            for atom in atoms
        )

    def may_be_negative(self, size: Size) -> bool:
        is_signed = any(self.atoms[number].signed for number in self.symbols(size))
        return is_signed and self.least(size) < 0

    @contextlib.contextmanager
    def sizes_at_least(self, floor: int) -> Iterator[None]:
        """Leaves out the runs in which some size is smaller."""
        before, self._floor = self._floor, floor
        self._memos.setdefault(floor, {})
        try:
            yield
        finally:
            self._floor = before

    @contextlib.contextmanager
    def supposing(self) -> Iterator[None]:
        """Forgets what is assumed within the block: a branch, say, may not run."""
        length = len(self._trail)
        try:
            yield
        finally:
            while len(self._trail) > length:
                table, key, old = self._trail.pop()
                table.pop(key)
                table.update({} if old is None else {key: old})
                self._forget_forms()

    def assume(self, condition: Condition) -> None:
        match condition := self.canonical(condition):
            case bool():
                return
            case Term(op="all"):
                for part in sorted(condition.args, key=lambda part: part.op != "eq"):
                    self.assume(part)
                return
            case Term(op="eq", args=(a, b)) if self._merge(a, b):
                return
            case Term(op="le", args=(int(floor), b)) if poly.as_atom(b) is not None:
                self._set(self._floors, poly.as_atom(b), floor)
            case Term(op="not", args=(Term(op="eq", args=(a, 0)),)) if self.least(a) == 0:
                self.assume(terms.le(1, a))
        self._set(self._facts, _key(condition), True)

    def least(self, size: Size) -> Any:
        """A lower bound of a canonical size; minus infinity if there is none."""
        if isinstance(size, int):
            return size
        bound = self._least(poly.of(size), _BOUND_STEPS)
        return bound if bound == -math.inf else math.ceil(bound)

    # Learning.

    def _set(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        self._trail.append((table, key, table.get(key)))
        table[key] = value
        self._forget_forms()

    def _forget_forms(self) -> None:
        for memo in self._memos.values():
            memo.clear()

    def _merge(self, a: Size, b: Size) -> bool:
        """Makes `a` and `b` one canonical size, if either can be replaced."""
        difference = poly.of(poly.sub(a, b))
        constant = difference.pop((), 0)
        match list(difference.items()):
            case [((number,), coefficient)] if constant % coefficient == 0:
                atom = self.atoms[number]
                is_multiple = atom.op == "mod" and not constant and self.least(atom.args[1]) > 0
                if not (is_multiple and self._make_multiple(*atom.args)):
                    self._set(self._replaced, number, -constant // coefficient)
                return True
        candidates = [
            (self.atoms[symbol].signed, symbol not in self.declared, symbol, other)
            for one, other in ((a, b), (b, a))
            if (symbol := poly.as_atom(one)) is not None
            and self.atoms[symbol].op == "symbol"
            and symbol not in self.symbols(other)
        ]
        if candidates:
            self._set(self._replaced, *max(candidates)[2:])
        return bool(candidates)

    def _make_multiple(self, size: Size, divisor: Size) -> bool:
        number = poly.as_atom(size)
        if number is None or self.atoms[number].op != "symbol" or number in self.symbols(divisor):
            return False
        old = self.atoms[number]
        ratio = self.fresh(args=(size, divisor), signed=old.signed, from_data=old.from_data)
        if number in self.declared:
            self.declared |= self.symbols(ratio)
        self._set(self._replaced, number, poly.mul(ratio, divisor))
        return True

    # Sizes.

    def _rebuilt(self, size: Term) -> Size:
        total: Size = 0
        for monomial, product in size.args:
            for number in monomial:
                product = poly.mul(product, self._atom_now(number))
            total = poly.add(total, product)
        return total

    def _atom_now(self, number: int) -> Any:
        atom = self.atoms[number]
        if number in self._replaced:
            return self.canonical(self._replaced[number])
        if atom.op == "symbol":
            return poly.atom(number)
        return self.canonical(terms.term(atom.op, *atom.args))

    def _atom(self, op: str, *args: Any) -> Size:
        if (op, args) not in self._numbers:
            depth = 1 + max(map(self._depth, args))
            self._numbers[op, args] = len(self.atoms)
            if depth > _DEEPEST:
                self._forgotten(terms.term(op, *args))
            else:
                self.atoms.append(Atom(op, args, self.symbols(terms.term(op, *args)), depth))
        number = self._numbers[op, args]
        return self._atom_now(number) if number in self._replaced else poly.atom(number)

    def _forgotten(self, value: Term) -> Term:
        return self.fresh(signed=True, from_data=self.is_from_data(value))

    def _depth(self, value: Any) -> int:
        if not isinstance(value, Term):
            return 0
        if value.op != poly.OP:
            return max(map(self._depth, value.args))
        depths: list[int] = [self.atoms[n].depth for atoms, _ in value.args for n in atoms]
        return max(depths)

    def _div(self, a: Size, b: Size) -> Size:
        if b == 0:
            return 0
        a, b, _ = poly.cancelled(a, b)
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

    def _proper_div(self, parts: Polynomial, divisor: int) -> Size:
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

    def _select(self, condition: Condition, then: Size, otherwise: Size) -> Size:
        if isinstance(condition, bool) or then == otherwise:
            return terms.select(condition, then, otherwise)
        if condition is terms.eq(otherwise, 1):  # a broadcast
            for one, other in ((otherwise, then), (then, otherwise)):
                if self.canonical(terms.size_fits(other, one)) is True or self._is_1_with(
                    one, other
                ):
                    return one
        return self._atom("select", condition, then, otherwise)

    def _is_1_with(self, one: Size, other: Size) -> bool:
        """Whether `other` is 1 whenever `one` is, as `min(t, 512)` is with `t`."""
        number = poly.as_atom(one)
        if number is None or self.symbols(other) != {number}:
            return False
        with self.supposing():
            self._set(self._replaced, number, 1)
            return bool(self.canonical(other) == 1)

    # Conditions.

    def _eq(self, a: Size, b: Size) -> Condition:
        difference = poly.sub(a, b)
        if isinstance(difference, int):
            return difference == 0
        parts = poly.of(difference)
        is_indivisible = parts.pop((), 0) % math.gcd(*parts.values())
        if is_indivisible or self.least(difference) > 0 or self.least(poly.sub(b, a)) > 0:
            return False
        return self._unless_known(terms.eq(b, a) if isinstance(a, int) else terms.eq(a, b))

    def _le(self, a: Size, b: Size) -> Condition:
        if self.least(poly.sub(b, a)) >= 0:
            return True
        return False if self.least(poly.sub(a, b)) > 0 else self._unless_known(terms.le(a, b))

    def _not(self, condition: Condition) -> Condition:
        if isinstance(condition, Term) and condition.op == "le":
            return self._le(poly.add(condition.args[1], 1), condition.args[0])
        return self._unless_known(terms.negate(condition))

    def _unless_known(self, condition: Condition) -> Condition:
        return True if isinstance(condition, Term) and _key(condition) in self._facts else condition

    # Bounds.

    def _least(self, parts: Polynomial, steps: int) -> Any:
        plain = sum(self._least_product(*item, steps) for item in parts.items())
        for monomial, factor in parts.items() if steps else ():
            if len(monomial) != 1:
                continue
            choose, stand_ins = self._stand_ins(self.atoms[monomial[0]], factor > 0)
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
        atom, known = self.atoms[number], self._floors.get(number, -math.inf)
        if atom.op == "symbol":
            return (
                known
                if atom.signed
                else max(known, min(self._floor, 1) if atom.args else self._floor)
            )
        if steps:
            return self._least({(number,): 1}, steps - 1)
        operands = atom.args[1:] if atom.op in ("select", "mod") else atom.args
        if atom.op == "positive" or all(self._least(poly.of(x), 0) >= 0 for x in operands):
            return max(known, 0)
        return known


def _is_too_long(size: Term) -> bool:
    return sum(len(monomial) for monomial, _ in size.args) > _MOST_FACTORS


def _key(condition: Term) -> Any:
    """The same for conditions that differ only in how they are arranged."""
    if condition.op in ("eq", "le"):
        difference = poly.sub(*condition.args)
        flips = condition.op == "eq" and poly.is_negative(difference)
        return condition.op, poly.sub(0, difference) if flips else difference
    return condition.op, frozenset(map(_key, condition.args))
