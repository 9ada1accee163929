"""Judges a recorded check, and says how each of its clauses stands."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfshapecheck.analysis import named_axes
from tfshapecheck.analysis.findings import pinned
from tfshapecheck.analysis.judging import Fault, Judge, Scope
from tfshapecheck.analysis.report import (
    AT_RUN_TIME,
    ERROR,
    FAILS,
    NOT_ENFORCED,
    PROVED,
    Clause,
    Finding,
)
from tfshapecheck.analysis.roles import sees_data_under_xla
from tfshapecheck.core.matching.constraints import Constraint, Row
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.inference.contracts import evaluated
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.frames import Frame
from tfshapecheck.inference.proofs import OpenRows
from tfshapecheck.inference.records import Kind, Record, Reference
from tfshapecheck.rules.calls import Value
from tfshapecheck.runtime.graph import marks


class Application:
    """One recorded check, at one place in the analysis."""

    def __init__(
        self, judge: Judge, frame: Frame, record: Record, open_rows: OpenRows, is_compiled: bool
    ) -> None:
        self._judge = judge
        self._frame = frame
        self._record = record
        self._is_compiled = is_compiled
        # By row; None stands for `where`. Suspicions can make a status worse, but never better.
        self._statuses = {name: self._open(name, origin) for name, origin in open_rows.items()}

    def apply(self) -> list[Clause]:
        record, judge, scope = self._record, self._judge, self._scope()
        if check := record.op and self._frame.function.find(record.op):
            judge.places[self._frame.function] = check
        result = evaluated(self._frame, record, scope.knowledge, is_enforced=True)
        bound = dataclasses.replace(scope, knowledge=result.knowledge)
        places = {row.name: self._frame.find(row.tensor) for row in record.rows}
        values = {name: place[0].value(place[1]) for name, place in places.items() if place}
        rows = [(row, values[row.name]) for row in result.rows if row.name in values]
        bound = named_axes.bound(judge, record, bound, rows)
        for constraint in result.constraints:
            self._settle(constraint, bound if record.kind is Kind.RESULT else scope)
        for name, size in bound.names.items():
            judge.labels.declare(judge.facts.canonical(size), name)
        clauses = list(self._clauses(bound, result.rows))
        self._replace(scope, bound)
        return [] if record.kind is Kind.INPUTS else clauses

    def _open(self, row: str | None, origin: Origin) -> str:
        record = self._record
        if record.op is None:
            return NOT_ENFORCED
        check = self._frame.function.find(record.op)
        least = Origin.UNTRACED if check and check.attr(marks.UNGATED) else Origin.DATA
        if not (self._is_compiled and origin >= least) or sees_data_under_xla(check):
            return AT_RUN_TIME
        message = (
            f"{record.subject}: XLA cannot check {row or 'where'}, where a size depends on data"
        )
        self._judge.report(Finding("not-enforced", message, record.location))
        return NOT_ENFORCED

    def _scope(self) -> Scope:
        record, function = self._record, self._frame.function
        functions, outer = [function], self._frame.outer
        while outer:
            functions, outer = [*functions, outer.function], outer.outer
        for scope in reversed(self._judge.scopes if record.scope != record.number else ()):
            if scope.first.scope == record.scope and scope.function in functions:
                return scope
        ends = record.scope in function.endings if function else record.kind is Kind.ENTRY
        has_end = ends or record.kind in (Kind.LASTING, Kind.INPUTS)
        return Scope(record, function, has_end)

    def _replace(self, old: Scope, new: Scope) -> None:
        scopes, is_over = self._judge.scopes, self._record.kind is Kind.RESULT
        if old in scopes:
            index = scopes.index(old)
            scopes = scopes[:index] + (() if is_over else (new, *scopes[index + 1 :]))
        elif not is_over:
            # An earlier call of the same function is over, though no record says so.
            place = new.first.at, new.first.subject
            kept = [s for s in scopes if s.has_end or (s.first.at, s.first.subject) != place]
            scopes = (*kept, new)
        self._judge.scopes = scopes

    def _settle(self, constraint: Constraint, scope: Scope) -> None:
        record, judge = self._record, self._judge
        row = constraint.row.name if constraint.row else None
        condition = judge.facts.settled(constraint.condition)
        if condition is True or condition is None:
            return
        # If `where` equates two names, their being equal is no coincidence.
        is_meant = row is None and condition is not False
        if fault := None if is_meant else judge.fault(constraint.condition, scope):
            message = f"{record.subject}: {_described(constraint, fault)}: {fault.reason}"
            judge.report(Finding(fault.kind, message, record.location), fault.key)
            if fault.kind == "never" and row in self._statuses:
                self._statuses[row] = FAILS
        elif not is_meant and (reason := pinned.by_contract(judge, constraint)):
            fault = Fault("pinned", reason, judge.naming())
            message = f"{record.subject}: {_described(constraint, fault)}: {reason}"
            judge.report(Finding("pinned", message, record.location, severity=ERROR))
        else:
            judge.facts.assume(condition)

    def _clauses(self, scope: Scope, rows: Sequence[Row]) -> Iterator[Clause]:
        record, naming = self._record, self._judge.naming([scope])
        lead, shapes = (record.subject, record.at), {row.name: row.shape for row in rows}
        for row in record.clauses():
            spec = " ".join(row.spec.split()) or "scalar"
            shown = naming.text(shapes[row.name]) if row.name in shapes else "?"
            yield Clause(*lead, row.name, spec, shown, self._statuses.pop(row.name, PROVED))
            if row.checks_values:
                yield Clause(*lead, row.name, "its values", "", self._value_status())
        status = self._statuses.pop(None, PROVED)
        if record.where:
            yield Clause(*lead, "where", ", ".join(record.where), "", status)
        elif status != PROVED and None not in (row.tensor for row in record.rows):
            self._statuses[None] = status
        for name, status in self._statuses.items():  # left waiting by an earlier check
            yield Clause(*lead, name or "where", "as above", "", status)

    def _value_status(self) -> str:
        if self._record.level != "all":
            return NOT_ENFORCED
        if self._record.op is None:  # the values were constants
            return PROVED
        is_kept = sees_data_under_xla(self._frame.function.find(self._record.op))
        return NOT_ENFORCED if self._is_compiled and not is_kept else AT_RUN_TIME


class _Given(Frame):
    """The values of an eager check, by their rows' names. No function holds them."""

    def __init__(self, facts: Facts, values: Mapping[str, Value | None]) -> None:
        self.function, self.facts, self.outer, self._given = None, facts, None, values  # type: ignore[assignment]

    def find(self, reference: Reference | None) -> Any:
        value = self._given.get(reference.node) if reference else None
        return None if value is None or value.shape is None else (self, value)

    def value(self, tensor: Any) -> Any:
        return tensor


def apply_eagerly(judge: Judge, record: Record, values: Sequence[Value | None]) -> None:
    rows = [row._replace(tensor=Reference(0, row.name, 0)) for row in record.rows]
    frame = _Given(judge.facts, {row.name: one for row, one in zip(rows, values, strict=True)})
    Application(judge, frame, dataclasses.replace(record, rows=rows, op=None), {}, False).apply()


def _described(constraint: Constraint, fault: Fault) -> str:
    naming = fault.naming
    if constraint.sides is None:
        return naming.sentence(constraint.words)
    label, spec, _ = constraint.sides
    expected = naming.text(constraint.expected)
    says = spec if expected == spec.replace(" ", "") else f"{spec} = {expected}"
    verb = "are" if isinstance(constraint.actual, tuple) else "is"
    place = f"axes {spec}" if verb == "are" else ""
    subject = f"{label[0]} {place}" if place else naming.sentence(label)
    return f"{subject} {verb} {naming.text(constraint.actual)}, the contract says {says}"
