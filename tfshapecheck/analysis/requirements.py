"""Puts what the ops demand of the inputs' sizes into words."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfshapecheck.analysis.naming import Naming
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes.atoms import Atoms
from tfshapecheck.core.sizes.terms import Term

_TRIED = np.arange(1, 4097)  # a condition on one size is described by the values that meet it
_OPERATIONS: dict[str, Any] = {
    "div": lambda a, b: a // np.where(b, b, 1),
    "mod": lambda a, b: a % np.where(b, b, 1),
    "positive": lambda a: np.maximum(a, 0),
    "select": np.where,
    "eq": np.equal,
    "le": np.less_equal,
    "not": np.logical_not,
    "all": lambda *parts: functools.reduce(np.logical_and, parts),
    "any": lambda *parts: functools.reduce(np.logical_or, parts),
}


def parts(condition: Term) -> Iterator[Term]:
    return iter(condition.args if condition.op == "all" else [condition])


def subject(atoms: Atoms, condition: Any) -> int | None:
    """The symbol that a canonical condition is about, if there is just one."""
    found = {
        subject(atoms, atoms[number].args) if atoms[number].args else number
        for number in atoms.symbols(condition)
    }
    return found.pop() if len(found) == 1 else None


def allowed(atoms: Atoms, condition: Term) -> frozenset[int]:
    """The small values of its one symbol that meet a condition."""

    @functools.cache
    def of_atom(number: int) -> Any:
        atom = atoms[number]
        op = "div" if atom.op == "symbol" else atom.op  # a ratio
        return _OPERATIONS[op](*map(value, atom.args)) if atom.args else _TRIED

    def value(term: Any) -> Any:
        if not isinstance(term, Term):
            return term
        if term.op == poly.OP:
            return sum(scale * math.prod(map(of_atom, factors)) for factors, scale in term.args)
        return _OPERATIONS[term.op](*map(value, term.args))

    return frozenset(_TRIED[value(condition)].tolist())


def of_values(name: str, values: frozenset[int]) -> str | None:
    """Such as "h % 32 == 0", if the values follow so simple a pattern."""
    ordered = sorted(values)
    if len(ordered) < 4:
        return " or ".join(f"{name} == {one}" for one in ordered) or None
    step = ordered[-1] - ordered[-2]
    start = ordered[-1]
    while start - step in values:
        start -= step
    odd = [one for one in ordered if one < start or (one - start) % step]
    if len(odd) > 2:
        return None
    claims = [f"{name} % {step} == {start % step}"] * (step > 1)
    claims += [f"{name} >= {start}"] * (start > step)
    claims += [f"{name} <= {ordered[-1]}"] * (ordered[-1] + step <= len(_TRIED))
    return (
        claims and " or ".join([" and ".join(claims), *(f"{name} == {n}" for n in odd)])
    ) or None


def sentence(naming: Naming, condition: Term) -> str:
    if condition.op in ("eq", "le"):
        return f" {'==' if condition.op == 'eq' else '<='} ".join(map(naming.text, condition.args))
    if condition.op == "not":
        return f"not ({sentence(naming, condition.args[0])})"
    texts = [
        f"({sentence(naming, one)})" if one.op in ("all", "any") else sentence(naming, one)
        for one in condition.args
    ]
    return (" and " if condition.op == "all" else " or ").join(texts)
