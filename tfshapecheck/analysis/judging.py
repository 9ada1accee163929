"""Decides whether a condition on sizes is proved, open, impossible or a coincidence."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfshapecheck.analysis.findings.self_broadcast import SelfBroadcasts
from tfshapecheck.analysis.naming import ORDINARY, Labels, Naming
from tfshapecheck.analysis.report import Finding
from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.core.sizes import polynomials, terms
from tfshapecheck.core.sizes.algebra import Algebra
from tfshapecheck.core.sizes.terms import Condition, Size, Term
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.inference.records import Record


@dataclass(frozen=True, eq=False)
class Scope:
    """The names of one contract. They stand for different sizes in the code that it covers."""

    first: Record
    function: Function
    has_end: bool  # it ends at a record, or with the function
    knowledge: Knowledge = NOTHING

    @functools.cached_property
    def names(self) -> Mapping[str, Size]:
        found: dict[str, Size] = {}
        for key, binding in self.knowledge.names.items():
            if isinstance(binding.value, tuple):
                found.update({f"{key[1:]}[{i}]": size for i, size in enumerate(binding.value)})
            else:
                found[key] = binding.value
        return found

    def covers(self, node: Node) -> bool:
        """Whether `node`, which comes after the contract, is in the call that it belongs to."""
        callers = itertools.islice(node.stack(), 1, None)
        return self.has_end or any(str(line) == self.first.caller for line in callers)


class Fault(NamedTuple):
    kind: str
    reason: str  # follows a description of what is at fault
    naming: Naming
    key: object = None  # shared by faults with one cause, of which only the first is reported


class Judge:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts  # those of the function or the branch at hand
        self.labels = Labels(facts.atoms)
        self.scopes: tuple[Scope, ...] = ()  # outermost first
        self.is_quiet = False
        self.findings: dict[object, Finding] = {}
        # Where each function has got to. A callee's ops may have been traced for another caller.
        self.places: dict[Function, Node] = {}
        self.self_broadcasts = SelfBroadcasts(self)

    @contextlib.contextmanager
    def nested(self, facts: Facts, quiet: bool = False) -> Iterator[None]:
        """For a function's body, whose contracts end with it."""
        before = self.facts, self.scopes, self.is_quiet
        self.facts, self.is_quiet = facts, self.is_quiet or quiet
        try:
            yield
        finally:
            self.facts, self.scopes, self.is_quiet = before

    def naming(self, scopes: Sequence[Scope] | None = None, facts: Facts | None = None) -> Naming:
        names = [scope.names for scope in (self.scopes if scopes is None else scopes)]
        return Naming(facts or self.facts, self.labels, names)

    def report(self, finding: Finding, key: object = None) -> None:
        if not self.is_quiet:
            self.findings.setdefault(key or finding, finding)

    def fault(self, condition: Condition, own: Scope | None = None) -> Fault | None:
        """What is wrong with a condition, if anything. `own` covers it in any case."""
        if self.is_quiet:
            return None
        if self.facts.canonical(condition) is False:
            return Fault("never", "can never hold", self.naming())
        ordinary, atoms = self.facts.at_least(ORDINARY), self.facts.atoms
        for a, b in self._equalities(condition):
            x, y, holds = map(ordinary.canonical, (a, b, terms.eq(a, b)))
            if holds is True or isinstance(x, int) or isinstance(y, int):
                continue
            if holds is not False and not (own and _differ_by_a_factor(ordinary, x, y)):
                if found := self._coincidence(ordinary, holds, own):
                    return found
            elif atoms.symbols((x, y)) <= atoms.named:  # a None with no name may well stand for 1
                return Fault("never", "holds only when a size is 0 or 1", self.naming())
        return None

    def _equalities(self, condition: Condition) -> Iterator[tuple[Size, Size]]:
        """The pairs of sizes that must be equal, unless one of a pair is 1, and may not be."""
        if isinstance(condition, bool) or self.facts.canonical(condition) is True:
            return
        if condition.op == "eq":
            yield condition.args[0], condition.args[1]
        elif condition.op == "all":
            for part in condition.args:
                yield from self._equalities(part)
        elif condition.op == "any":
            parts = [
                one
                for one in condition.args
                if one.op == "eq" or self.facts.canonical(one) is not False
            ]
            match [one for one in parts if one.op != "eq" or one.args[1] != 1]:
                case [Term(op="eq", args=(a, b))]:
                    yield a, b

    def _coincidence(self, algebra: Algebra, equality: Term, own: Scope | None) -> Fault | None:
        involved = algebra.atoms.symbols(equality)
        if algebra.atoms.is_piecewise(equality):  # `min(t, s) == s` holds for more than `t == s`
            return None
        for scope in reversed(self.scopes):
            sizes = {name: algebra.canonical(size) for name, size in scope.names.items()}
            named = [item for item in sizes.items() if algebra.atoms.symbols(item[1]) & involved]
            if len(named) < 2 or not (scope is own or scope.covers(self.places[scope.function])):
                continue
            for (first, a), (second, b) in itertools.combinations(named, 2):
                if algebra.given(terms.eq(a, b)).canonical(equality) is True:
                    key = scope.first.at, scope.first.subject, first, second
                    reason = f"holds only when {first} = {second}"
                    return Fault("coincidence", reason, self.naming([*self.scopes, scope]), key)
        return None


def _differ_by_a_factor(algebra: Algebra, a: Size, b: Size) -> bool:
    """As `n*k` and `n` do."""
    a, b, common = polynomials.cancelled(a, b)
    return algebra.least(common) > 0 and algebra.canonical(terms.eq(a, b)) is False
