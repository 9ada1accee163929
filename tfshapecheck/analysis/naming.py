"""Writes sizes in the names that contracts gave them."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.algebra import Algebra, Unsupported
from tfshapecheck.core.sizes.atoms import Atoms
from tfshapecheck.core.sizes.terms import Size, Term

LARGE = 1024  # no slice with constant bounds is cut short by so long an axis
ORDINARY = 2  # sizes below this make much true by accident, and are left out of what is shown


class Labels(dict[int, str]):
    """What each atom is called where no name in force has its size."""

    def __init__(self, atoms: Atoms) -> None:
        self._atoms = atoms
        self._uses: collections.Counter[str] = collections.Counter()

    def suggest(self, size: Size, label: str) -> None:
        if (number := poly.as_atom(size)) is not None:
            self.setdefault(number, label)

    def declare(self, size: Size, name: str) -> None:
        """Labels an atom with a contract's name for it, made unlike the others'."""
        number = poly.as_atom(size)
        if number is not None and number not in self._atoms.named:
            self._atoms.named.add(number)
            self._uses[name] += 1
            self[number] = name if self._uses[name] == 1 else f"{name}'{self._uses[name]}"


class Naming:
    """`scopes` are the names in force, outermost first. The innermost name of a size is used."""

    def __init__(
        self, algebra: Algebra, labels: Labels, scopes: Iterable[Mapping[str, Size]]
    ) -> None:
        self._algebra, self._labels = algebra.at_least(ORDINARY), labels
        # An input's size keeps its label when it turns out to be `4 * (h // 4)`.
        self._names: dict[Size, str] = {
            size: label
            for number, label in labels.items()
            if isinstance(size := self._algebra.canonical(poly.atom(number)), Term)
            and poly.as_atom(size) is None
            and len(size.args) == 1
            and any(one.args for one in algebra.atoms.factors(size))
        }
        for scope in scopes:
            own = {
                self._algebra.canonical(size): name for name, size in reversed(list(scope.items()))
            }
            self._names = {size: name for size, name in self._names.items() if name not in scope}
            self._names.update(own)

    def sentence(self, words: Iterable[Any]) -> str:
        return "".join(map(self.text, words))

    def text(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(self.text, value))}{',' * (len(value) == 1)})"
        try:
            return (
                self._size(self._algebra.canonical(value))
                if isinstance(value, Term)
                else str(value)
            )
        except Unsupported:
            return "?"

    def _size(self, size: Size) -> str:
        if isinstance(size, int):
            return str(size)
        if size in self._names:
            return self._names[size]
        text = ""
        for monomial, coefficient in sorted(size.args, key=lambda m: (not m[0], m[1] < 0)):
            is_alone = len(monomial) == 1 and abs(coefficient) == 1
            factors = [self._atom(number, is_alone) for number in monomial]
            scale = [str(abs(coefficient))] * (abs(coefficient) != 1 or not factors)
            text += "+-"[coefficient < 0] + "*".join(scale + factors)
        return text.removeprefix("+")

    def _atom(self, number: int, is_alone: bool) -> str:
        atom, labels = self._algebra.atoms[number], self._labels
        if poly.atom(number) in self._names:
            return self._names[poly.atom(number)]
        if atom.op == "positive":
            return f"max({self._size(atom.args[0])},0)"
        if atom.op == "select":
            return f"({self._size(atom.args[1])}|{self._size(atom.args[2])})"
        if not atom.args:
            return labels.setdefault(number, f"?{len(labels)}")
        a, b = (self._size(x) for x in atom.args)
        a, b = (f"({x})" if set(x) & set("+-*/%") else x for x in (a, b))
        text = f"{a}{'%' if atom.op == 'mod' else '//'}{b}"
        return text if is_alone else f"({text})"
