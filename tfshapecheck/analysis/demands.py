"""Judges what an op demands. What is no finding is a requirement, and is supposed from then on."""

from __future__ import annotations

import dataclasses

from tfshapecheck.analysis import requirements
from tfshapecheck.analysis.findings import coincidence, pinned
from tfshapecheck.analysis.judging import Judge
from tfshapecheck.analysis.naming import LARGE, ORDINARY
from tfshapecheck.analysis.report import Finding, Requirement, title
from tfshapecheck.analysis.roles import Role
from tfshapecheck.analysis.steps import BROADCASTS, Step
from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.sizes import polynomials as poly
from tfshapecheck.core.sizes import terms
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Condition, Term
from tfshapecheck.inference.control_flow import condition_of
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import Call, Value


class Demands:
    def __init__(self, judge: Judge) -> None:
        self.requires: dict[object, Requirement] = {}
        self._judge = judge
        self._allowed: dict[int, tuple[frozenset[int], list[str]]] = {}  # by symbol, and in words

    def hold(self, step: Step, call: Call, is_guarded: bool) -> bool:
        """Whether none of them is a finding."""
        demands = [*call.need.failed, *call.need.deferred]
        verdicts = [self._holds(step, one, is_guarded) for one in demands]
        return all(verdicts)

    def take_assert(self, node: Node, role: Role, asserted: Value) -> None:
        """The user's own assert says what is meant. One inside an op is a demand of that op."""
        judge = self._judge
        holds = condition_of(judge.facts, asserted)
        if holds is None or isinstance(holds, bool):
            return
        if role is Role.OPS_ASSERT and (fault := judge.fault(holds)):
            message = f"the assert {node.name.partition('/Assert')[0]} {fault.reason}"
            judge.report(Finding.at(node, fault.kind, message), fault.key)
        else:
            self._require(node, holds)

    def with_single_rows(self, node: Node, value: Value) -> Value:
        """`x[2:3]` is meant to have one row, which requires that `x` has three."""
        facts = self._judge.facts
        for size in value.shape or ():
            if facts.atoms.is_piecewise(size) and facts.at_least(LARGE).canonical(size) == 1:
                self._require(node, facts.canonical(terms.eq(size, 1)))
        return value._replace(shape=value.shape and tuple(map(facts.canonical, value.shape)))

    def _holds(self, step: Step, constraint: Constraint, is_guarded: bool) -> bool:
        judge, node = self._judge, step.node
        condition = judge.facts.settled(constraint.condition)
        if condition is True or condition is None:
            return True
        if fault := judge.fault(constraint.condition):
            message = f"{step.subject} {fault.reason}"
            if fault.kind == "never" or node.type == "Reshape":
                message += f": {fault.naming.sentence(constraint.words)}"
            kind = "stricter" if constraint.is_ours else fault.kind
            fix = coincidence.FIX if kind == "coincidence" and step.flow.meetings else None
            judge.report(_at_its_cause(step, step.finding(kind, message, fix)), fault.key)
            return False
        if condition is False or constraint.is_ours:
            return condition is not False
        if not judge.is_quiet and pinned.is_reported(step, condition):
            return False
        if is_guarded and judge.facts.origin(condition) is Origin.DATA:
            message = f"XLA cannot check {title(node)}, where a size depends on data"
            judge.report(Finding.at(node, "not-enforced", message))
        self._require(node, condition)
        if step.rule in BROADCASTS:
            _suppose_alike(step)
        return True

    def _require(self, node: Node, condition: Condition) -> None:
        judge = self._judge
        if isinstance(condition, Term) and not judge.is_quiet:
            for part in requirements.parts(condition):
                if judge.facts.atoms.origin(part) is Origin.SHAPES:
                    self._note(node, part)
        judge.facts.assume(condition)

    def _note(self, node: Node, condition: Term) -> None:
        judge, atoms, text = self._judge, self._judge.facts.atoms, None
        symbol, said = requirements.subject(atoms, condition), []
        if symbol is not None:
            before, said = self._allowed.get(symbol, (None, []))
            values = requirements.allowed(atoms, condition)
            if before is not None and before <= values:
                return
            values &= before or values
            self._allowed[symbol] = values, said
            text = requirements.of_values(judge.labels.get(symbol, "?"), values)
            while text and said:  # one line tells all that is asked of this size
                self.requires.pop(said.pop(), None)
        elif judge.facts.at_least(ORDINARY).canonical(condition) is True:
            return
        said.append(text or requirements.sentence(judge.naming(), condition))
        self.requires.setdefault(said[-1], Requirement(said[-1], node.line, node.type))


def _suppose_alike(step: Step) -> None:
    """Axis 1 of the tokens and axis 1 of their mask may broadcast, but surely are one size."""
    for pair in step.flow.meetings:
        a, b = (step.axis(slot)[0] for slot in pair)
        x, y = a.source, b.source
        if x and y and x.input_rank and y.input_rank and x.position == y.position:
            are_whole = all(
                poly.as_atom(one.size) is not None and one.size == one.whole for one in (a, b)
            )
            if are_whole and not (x.is_named or y.is_named or x is y):
                step.judge.facts.assume(terms.eq(a.size, b.size))


def _at_its_cause(step: Step, finding: Finding) -> Finding:
    """An op that fails on rows which a reshape has multiplied is not the one to mend."""
    for pair in step.flow.meetings:
        for a, b in (map(step.axis, pair), map(step.axis, pair[::-1])):
            cause = a[0].merged_at
            if cause and len(a) > 1 and len(b) == 1 and a[0].batch and b[0].batch:
                return dataclasses.replace(
                    finding,
                    message=f"this makes {step.judge.axis_text(a)} rows, and so {finding.message}",
                    location=cause,
                    details=(f"it fails at {finding.place}", *finding.details),
                    fix="Keep the batch as it is, and write -1 for the size of the rest.",
                )
    return finding
