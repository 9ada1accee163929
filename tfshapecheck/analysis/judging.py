"""Decides whether a condition on sizes is proved, open, impossible or a coincidence."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tfshapecheck.analysis import locations
from tfshapecheck.analysis.axes import Axis, Source, hints_of
from tfshapecheck.analysis.naming import LARGE, ORDINARY, Labels, Naming
from tfshapecheck.analysis.report import Finding
from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.core.report import Location
from tfshapecheck.core.sizes import polynomials, terms
from tfshapecheck.core.sizes.algebra import Algebra
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Condition, Size, Term
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.graphs import Function, Node
from tfshapecheck.inference.records import Record
from tfshapecheck.rules.calls import Value

_RECENT_AXES = 256  # how many axes of inputs a size is looked up among


@dataclass(frozen=True, eq=False)
class Scope:
    """The names of one contract. They stand for different sizes in the code that it covers."""

    first: Record
    function: Function | None  # None in an eager run
    has_end: bool  # it ends at a record, or with the function
    knowledge: Knowledge = NOTHING
    # The names of axes whose sizes are plain numbers, by their sources and those numbers.
    axes: Mapping[tuple[Source, Size], frozenset[str]] = field(default_factory=dict)

    @functools.cached_property
    def names(self) -> Mapping[str, Size]:
        found: dict[str, Size] = {}
        for key, binding in self.knowledge.names.items():
            if isinstance(binding.value, tuple):
                found.update({f"{key[1:]}[{i}]": size for i, size in enumerate(binding.value)})
            else:
                found[key] = binding.value
        return found

    def covers(self, node: Node | None) -> bool:
        """Whether `node`, which comes after the contract, is in the call that it belongs to."""
        if self.has_end or node is None:
            return self.has_end
        return any(
            str(line) == self.first.caller for line in itertools.islice(node.stack(), 1, None)
        )


def at_line(location: Location | None) -> str:
    return f", at {locations.place(location)}" if location else ""


class Fault(NamedTuple):
    kind: str
    reason: str  # follows a description of what is at fault
    naming: Naming
    key: object = None  # shared by faults with one cause, of which only the first is reported


class Judge:
    def __init__(self, facts: Facts, batch: str | None) -> None:
        self.batch = batch
        self.facts = facts  # those of the function or the branch at hand
        self.labels = Labels(facts.atoms)
        self.scopes: tuple[Scope, ...] = ()  # outermost first
        self.is_quiet = False
        self.findings: dict[object, Finding] = {}
        # Where each function has got to. A callee's ops may have been traced for another caller.
        self.places: dict[Function | None, Node] = {}
        self.on_finding: Callable[[Finding], None] | None = None
        self.labels_every_axis = False  # even one of a fixed size that nothing has named
        self.squares: dict[Size, list[object]] = {}  # the keys of self-broadcasts, by their sizes
        self._axes: collections.deque[tuple[Size, Source]] = collections.deque(maxlen=_RECENT_AXES)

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
        if not self.is_quiet and (key or finding) not in self.findings:
            self.findings[key or finding] = finding
            if self.on_finding:
                self.on_finding(finding)

    def report_once(self, finding: Finding) -> object:
        """Once for its line, whatever the shapes. Returns its key."""
        key = finding.kind, finding.location or finding.message
        self.report(finding, key)
        return key

    def introduce(self, size: Size, source: Source) -> None:
        self.labels.suggest(size, source.label or "?")
        self._axes.append((size, source))

    def source_of(self, size: Size) -> Source | None:
        """The axis of an input that has this size. For a number, that is only a guess."""
        size = self.facts.canonical(size)
        if isinstance(size, Term):
            found = [one for own, one in self._axes if self.facts.canonical(own) == size]
            return max(found, key=lambda one: one.batch, default=None)
        found = [one for own, one in self._axes if own == size]
        if not found:
            return None
        if found[1:] and not all(one.batch for one in found):
            return Source("a plain number", is_guess=True)
        return Source(
            f"the size of {found[0].maker}, it seems", None, found[0].label, is_guess=True
        )

    def text(self, value: Value, naming: Naming | None = None, shows_batch: bool = True) -> str:
        """A tensor's shape, in names where there are any."""
        if value.shape is None:
            return "?"
        naming = naming or self.naming()
        texts = [
            self.axis_text(axis, False, naming, shows_batch)
            if isinstance(size, int)
            else naming.text(size)
            for axis, size in zip(hints_of(value).axes, value.shape, strict=True)
        ]
        return f"({', '.join(texts)}{',' * (len(texts) == 1)})"

    def axis_text(
        self,
        axis: Axis,
        is_full: bool = False,
        naming: Naming | None = None,
        shows_batch: bool = True,
    ) -> str:
        """Its factors in order. With `is_full`, each number that can shows whose size it is."""
        naming, texts = naming or self.naming(), []
        for source, size, whole, *_ in axis:
            label = source.label if source and isinstance(size, int) and size == whole else None
            if source and label and not (source.is_named or self.labels_every_axis):
                label = "batch" if source.batch and shows_batch else label if is_full else None
            texts.append(f"{label}={size}" if label else naming.text(size))
        if (
            not is_full
            and all(isinstance(one.size, int) for one in axis)
            and "=" not in "".join(texts)
        ):
            return str(math.prod(one.size for one in axis))  # type: ignore[misc]
        return "*".join(f"({one})" if texts[1:] and set(one) & set("=+-") else one for one in texts)

    def origins(self, values: Sequence[Value]) -> tuple[str, ...]:
        """Where each size in these tensors came from."""
        naming = self.naming()
        found: dict[object, str] = {}
        for factor in (f for value in values for axis in hints_of(value).axes for f in axis):
            if source := factor.source:
                at = at_line(source.location)
                size = self.axis_text((factor,), False, naming)
                key = size if source.is_named or source.batch else (size, source.maker, at)
                found.setdefault(key, f"{size} comes from {source.maker}{at}")
        return tuple(found.values())

    def named_apart(self, a: Axis, b: Axis, own: Scope | None = None) -> Fault | None:
        """The fault in lining up two axes of fixed sizes, if a contract tells them apart."""
        x, y = a[0].source, b[0].source
        if len(a) + len(b) > 2 or not x or not y or x.is_fixed or y.is_fixed:
            return None
        for scope in reversed([*self.scopes, *filter(None, [own])]):
            first, second = scope.axes.get((x, a[0].size)), scope.axes.get((y, b[0].size))
            if first and second and not first & second and self._covers(scope, own):
                order = list(scope.names)
                return self.coincidence(scope, *sorted([min(first), min(second)], key=order.index))
        return None

    def _covers(self, scope: Scope, own: Scope | None) -> bool:
        return (own and scope.first is own.first) or scope.covers(self.places.get(scope.function))

    def coincidence(self, scope: Scope, first: str, second: str) -> Fault:
        key = scope.first.at, scope.first.subject, first, second
        reason = f"holds only when {first} = {second}"
        return Fault("coincidence", reason, self.naming([*self.scopes, scope]), key)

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
            if (
                atoms.is_piecewise((x, y))
                and self.facts.at_least(LARGE).canonical(condition) is True
            ):
                return None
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
        if any(algebra.atoms[number].origin is Origin.UNTRACED for number in involved):
            return None  # for all we know, an op that was not followed makes them equal
        for scope in reversed([*self.scopes, *filter(None, [own])]):
            # A check may say more of the axes in a run, since `*q` leaves them open.
            names = {k: size for k, size in scope.names.items() if not (own and "[" in k)}
            sizes = {name: algebra.canonical(size) for name, size in names.items()}
            named = [item for item in sizes.items() if algebra.atoms.symbols(item[1]) & involved]
            if len(named) < 2 or not self._covers(scope, own):
                continue
            for (first, a), (second, b) in itertools.combinations(named, 2):
                if algebra.given(terms.eq(a, b)).canonical(equality) is True:
                    return self.coincidence(scope, first, second)
        return None


def _differ_by_a_factor(algebra: Algebra, a: Size, b: Size) -> bool:
    """As `n*k` and `n` do."""
    a, b, common = polynomials.cancelled(a, b)
    return algebra.least(common) > 0 and algebra.canonical(terms.eq(a, b)) is False
