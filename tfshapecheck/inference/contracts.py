"""Evaluates a recorded check again, on the shapes that a frame knows."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfshapecheck.core.matching.choices import solve
from tfshapecheck.core.matching.constraints import Constraint, Constraints, Row
from tfshapecheck.core.matching.knowledge import Knowledge
from tfshapecheck.core.matching.patterns import Run
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.frames import Frame
from tfshapecheck.inference.records import UNKNOWN, Record, RecordedRow, Reference
from tfshapecheck.rules.calls import SizeTuple, Static
from tfshapecheck.spec.parser import parse_pattern, parse_where


class Evaluated(NamedTuple):
    knowledge: Knowledge
    rows: Sequence[Row]
    constraints: Sequence[Constraint]  # those that the forms of the sizes do not decide
    unfollowed: set[str | None]  # the rows that hold more than the constraints say

    @property
    def is_partial(self) -> bool:
        """Whether a value that binds some names was left out."""
        return None in self.unfollowed


def evaluated(frame: Frame, record: Record, earlier: Knowledge, is_enforced: bool) -> Evaluated:
    unfollowed: set[str | None] = set()
    rows = {}
    optional = {index for choice in record.choices for index in choice.rows()}
    for index, row in enumerate(record.rows):
        shape, is_followed = _shape(frame, row, is_enforced, index in optional)
        if not is_followed:
            unfollowed |= {row.name, None} if shape is None or index in optional else {row.name}
        if shape is not None:
            rows[index] = Row(row.name, parse_pattern(row.spec), shape)
    where = [comparison for text in record.where for comparison in parse_where(text)]
    given = {key: _given(frame, value) for key, value in record.given.items()}
    # Not a list of sizes whose length is unknown.
    known = {k: v for k, v in given.items() if isinstance(v, tuple) == k.startswith("*")}
    unfollowed |= {None} if len(known) < len(given) else set()
    need = Constraints()
    earlier = dataclasses.replace(earlier, rows=())
    knowledge = solve(earlier, need, rows, record.choices, where, known)
    for case in knowledge.cases:  # a name says nothing here unless all the cases agree on it
        own = {key: one.value for key, one in case.knowledge.names.items()}
        names = {key: one for key, one in knowledge.names.items() if own.get(key) == one.value}
        knowledge = dataclasses.replace(knowledge, names=names)
    # Equalities go first, since they change the form of whatever else is learned.
    constraints = sorted([*need.failed, *need.deferred], key=_is_no_equality)
    return Evaluated(knowledge, knowledge.rows, constraints, unfollowed)


def _shape(
    frame: Frame, row: RecordedRow, is_enforced: bool, is_alternative: bool
) -> tuple[SizeTuple | None, bool]:
    facts, place = frame.facts, frame.find(row.tensor)
    shape = place[0].value(place[1]).shape if place else None
    if shape is not None:
        return tuple(map(facts.canonical, shape)), True
    if row.shape is not None:
        return facts.unknown(Static(tuple(row.shape))).shape, False
    axes = parse_pattern(row.spec).axes
    if place is None or is_alternative or any(isinstance(axis, Run) for axis in axes):
        return None, False
    is_argument = not place[1][0].inputs
    value = facts.unknown(
        Static((None,) * len(axes)), Origin.SHAPES if is_argument else Origin.UNTRACED
    )
    if place[0] is frame and is_enforced:
        frame.refine(place[1], value)
    return value.shape, False


def _given(frame: Frame, stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(_given(frame, one) for one in stored)
    if isinstance(stored, dict):
        place = frame.find(Reference(*stored["tensor"]))
        numbers = (place and place[0].value(place[1]).numbers) or ()
        stored = numbers[stored["position"]] if stored["position"] < len(numbers) else UNKNOWN
    return frame.facts.atoms.fresh(Origin.UNTRACED, signed=True) if stored == UNKNOWN else stored


def _is_no_equality(constraint: Constraint) -> bool:
    return isinstance(constraint.condition, Term) and constraint.condition.op not in ("eq", "all")
