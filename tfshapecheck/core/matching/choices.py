"""`either`: a contract holds if some choice of alternatives makes all of it hold.

Each choice that may hold is followed as a case of its own, with its own names. Only that one of the
cases holds is ever required, so no alternative can be taken for a fact.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.matching import solver
from tfshapecheck.core.matching.bindings import Binding, cite, joined, smaller
from tfshapecheck.core.matching.constraints import Constraint, Constraints, Row
from tfshapecheck.core.matching.knowledge import Case, Knowledge
from tfshapecheck.core.matching.patterns import Comparison, Pattern, Run, Span, variables
from tfshapecheck.core.sizes.terms import Condition, Shape, Size, all_of, any_of, negate

MOST_CASES = 256


class Alternative(NamedTuple):
    rows: Sequence[int]
    choices: Sequence[Choice]
    problem: str = ""  # what rules it out whatever the sizes are, such as a dtype
    condition: Condition = True


class Choice(NamedTuple):
    name: str
    text: str
    alternatives: Sequence[Alternative]

    def rows(self) -> Iterator[int]:
        for alternative in self.alternatives:
            yield from alternative.rows
            for inner in alternative.choices:
                yield from inner.rows()


def solve(
    earlier: Knowledge,
    need: Constraints,
    rows: Mapping[int, Row],
    choices: Sequence[Choice],
    where: Sequence[Comparison],
    given: Mapping[str, Size | Shape],
    has_absent: bool = False,
) -> Knowledge:
    """`solver.solve`, where some of the numbered `rows` belong to alternatives."""
    if not choices and not earlier.cases:
        return solver.solve(earlier, need, list(rows.values()), where, given, has_absent)
    owners = {index: choice for choice in choices for index in choice.rows()}
    plain = [row for index, row in rows.items() if index not in owners]
    shown = {
        row.name: _shown(owners[index], row) if index in owners else row
        for index, row in rows.items()
    }
    cases: Sequence[Case] = earlier.cases or (Case(True, replace(earlier, rows=())),)
    steps = [_step(case, plain, where, given) for case in cases]
    cases = _required(need, cases, [case for case, _ in steps], [one for _, one in steps])
    search = _Search(rows)
    for choice in () if need.failed else choices:
        own = [rows[index] for index in choice.rows() if index in rows]
        row = shown.get(choice.name) or Row(choice.name, _any_shape(choice.text), ())
        complaints = [[_complaint(choice, row, own, case.knowledge)] for case in cases]
        cases = _required(need, cases, search.choose(cases, choice), complaints)
    return replace(
        cases[0].knowledge,
        names=_names(cases),
        rows=(*earlier.rows, *shown.values()),
        has_absent=True,  # as with None: another alternative might have bound a name
        cases=tuple(cases) if len(cases) > 1 else (),
        ruled_out=frozenset(owners.keys() - search.possible),
        undecided=frozenset(search.undecided),
    )


class _Search:
    def __init__(self, rows: Mapping[int, Row]) -> None:
        self._rows = rows
        self.possible: set[int] = set()
        self.undecided: set[int] = set()

    def choose(self, cases: Sequence[Case], choice: Choice) -> list[Case]:
        taken = [(one, self._take(cases, one)) for one in choice.alternatives if not one.problem]
        fitting = [(one, found) for one, found in taken if found]
        self.possible.update(index for one, _ in fitting for index in one.rows)
        self.possible.difference_update(
            choice._replace(alternatives=[one for one, found in taken if not found]).rows()
        )
        if len(fitting) > 1:
            self.undecided.update(choice.rows())
        merged = _merged([case for _, found in fitting for case in found])
        if len(merged) > MOST_CASES:
            raise SpecError(
                f"over {MOST_CASES} ways to choose alternatives remain at {choice.name}. "
                "Bind their names outside any either, or give the tensors ranks."
            )
        return merged

    def _take(self, cases: Sequence[Case], alternative: Alternative) -> list[Case]:
        rows = [self._rows[index] for index in alternative.rows if index in self._rows]
        starts = [Case(all_of([holds, alternative.condition]), known) for holds, known in cases]
        found = _merged([_step(case, rows, (), {})[0] for case in starts])
        for choice in alternative.choices:
            found = self.choose(found, choice)
        return found


def _step(
    case: Case, rows: Sequence[Row], where: Sequence[Comparison], given: Mapping[str, Size | Shape]
) -> tuple[Case, list[Constraint]]:
    need = Constraints()
    knowledge = replace(solver.solve(case.knowledge, need, rows, where, given), rows=())
    constraints = [*need.failed, *need.deferred]
    return Case(all_of([case.holds, *(c.condition for c in constraints)]), knowledge), constraints


def _merged(cases: Sequence[Case]) -> list[Case]:
    """The cases that may hold. Those that know the same become one, which keeps them few."""
    found: dict[object, Case] = {}
    for holds, known in cases:
        if holds is not False:
            bound = (
                frozenset((k, b.value, b.defined, *b.ragged.items()) for k, b in names.items())
                for names in (known.names, known.loose)
            )
            first = found.get(key := (*bound, known.pending), Case(False, known))
            found[key] = Case(any_of([first.holds, holds]), first.knowledge)
    return list(found.values())


def _required(
    need: Constraints,
    before: Sequence[Case],
    after: Sequence[Case],
    complaints: Sequence[Sequence[Constraint]],
) -> Sequence[Case]:
    """Requires that a case still holds. If none does, the first that held `before` says why."""
    if not (left := _merged(after)):
        need.failed += [one for one in complaints[0] if one.condition is False]
        return after[:1] or before[:1]
    excuse = any_of(case.holds for case in left)
    for case, constraints in zip(before, complaints, strict=True):
        for one in constraints:
            if len(before) > 1 or one.condition is False:
                one = replace(one, condition=any_of([excuse, negate(case.holds), one.condition]))
            if one.condition is not True:
                need.deferred.append(one)
        excuse = any_of([excuse, case.holds])
    return left if len(left) > 1 else [Case(True, left[0].knowledge)]


def _complaint(choice: Choice, row: Row, own: Sequence[Row], known: Knowledge) -> Constraint:
    bound = {**known.loose, **known.names, **known.references}
    keys = dict.fromkeys(v.key for one in own for a in one.pattern.axes for v in variables(a))
    details = [cite(key, bound[key]) for key in keys if key in bound]
    problems = dict.fromkeys((one.problem,) for one in choice.alternatives if one.problem)
    lead = f"{choice.name} fits none of {choice.text}"
    return Constraint(False, joined([(lead,), *details, *problems], "; "), row)


def _shown(choice: Choice, row: Row) -> Row:
    """A value has one line in an error's table, however many alternatives describe it."""
    text = choice.text if row.name == choice.name else "(either)"
    return replace(row, pattern=_any_shape(text))


def _any_shape(text: str) -> Pattern:
    return Pattern(text, (Run(Span(text, 0, len(text))),), ())


def _names(cases: Sequence[Case]) -> Mapping[str, Binding]:
    """For whoever reads a name: the smallest value that it has in a case that holds."""
    names = {}
    for key in dict.fromkeys(key for case in cases for key in case.knowledge.names):
        found = [(holds, known.names[key]) for holds, known in cases if key in known.names]
        candidates = [replace(b, defined=all_of([holds, b.defined])) for holds, b in found]
        one = functools.reduce(smaller, candidates)
        is_sure = len(found) == len(cases) and all(b.defined is True for _, b in found)
        names[key] = replace(one, defined=True) if is_sure else one
    return names
