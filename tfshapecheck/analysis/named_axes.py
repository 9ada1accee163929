"""What a contract's names say of the axes themselves: their labels, and which is the batch."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from tfshapecheck.analysis.axes import Axis, Batch, hints_of, plain
from tfshapecheck.analysis.findings import coincidence
from tfshapecheck.analysis.judging import Fault, Judge, Scope
from tfshapecheck.analysis.report import Finding
from tfshapecheck.core.matching.constraints import Row
from tfshapecheck.core.matching.patterns import Exactly, Name, Run
from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.inference.records import Record
from tfshapecheck.rules.calls import Value

_BATCH_NAMES = ("b", "B", "batch")


def bound(judge: Judge, record: Record, scope: Scope, rows: Sequence[tuple[Row, Value]]) -> Scope:
    """`scope`, with the names that `rows` give to axes of fixed sizes."""
    named = [(row, value, *one) for row, value in rows for one in _named(row, value)]
    batch_names = (judge.batch,) if judge.batch else _BATCH_NAMES
    has_batch = any(name in batch_names for *_, name, _ in named)
    known, origin = dict(scope.axes), judge.facts.atoms.origin
    by_data = {
        name
        for *_, name, axis in named
        if origin(judge.facts.canonical(axis[0].size)) is Origin.DATA
    }
    for row, value, at, name, axis in named:
        source, size = axis[0].source, axis[0].size
        if len(axis) > 1 or source is None or not source.input_rank:
            continue
        if not source.is_named:
            source.label, source.is_named = name, True
            is_batch = name in batch_names
            if is_batch or (source.batch < Batch.DECLARED and (has_batch or judge.batch)):
                source.batch = Batch.DECLARED if is_batch else Batch.NO
            elif source.batch is Batch.LIKELY:
                source.batch = Batch.GUESSED
        # What `where` says of fixed sizes is settled while tracing, and may be that two are equal.
        if not isinstance(size, int) or size == 1 or record.where or name not in scope.names:
            continue
        if fault := _fault(judge, scope, name, axis, by_data):
            said = f"{row.name} axis {at} is {source.label}, the contract says {name}"
            message = f"{record.subject}: {said}: {fault.reason}"
            details = judge.origins([value])
            finding = Finding(fault.kind, message, record.location, details, coincidence.FIX)
            judge.report(finding, fault.key)
        known[source, size] = known.get((source, size), frozenset()) | {name}
    for row, value in rows:
        _allow_squares(judge, row, value)
    return dataclasses.replace(scope, axes=known)


def _fault(judge: Judge, scope: Scope, name: str, axis: Axis, by_data: set[str]) -> Fault | None:
    """Whether an axis that has one name is now asked to have another."""
    own = scope.axes.get((axis[0].source, axis[0].size))  # type: ignore[arg-type]
    if own and name not in own and name in by_data:
        return judge.coincidence(scope, min(own), name)
    others = (plain(size, source) for (source, size), names in scope.axes.items() if name in names)
    return next(filter(None, (judge.named_apart(axis, one, scope) for one in others)), None)


def _named(row: Row, value: Value) -> Iterator[tuple[int, str, Axis]]:
    """Each axis that has a plain name. Of a run, only the first axis counts."""
    patterns, axes = row.pattern.axes, hints_of(value).axes
    runs = [at for at, one in enumerate(patterns) if isinstance(one, Run)]
    extra = len(axes) - len(patterns)
    if value.shape is None or len(runs) > 1 or (extra < -1 if runs else extra):
        return
    for at, one in enumerate(patterns):
        place = at + extra * bool(runs and at > runs[0])
        if isinstance(one, Exactly) and isinstance(one.size, Name):
            yield place, one.size.key, axes[place]
        elif (
            isinstance(one, Run)
            and extra >= 0
            and (name := str(one.span).lstrip("*#")).isidentifier()
        ):
            yield place, name, axes[place]


def _allow_squares(judge: Judge, row: Row, value: Value) -> None:
    """A contract that asks for a name twice shows that its size was doubled on purpose."""
    named = list(_named(row, value)) if judge.squares else []
    for _, name, axis in named:
        if sum(name == other for _, other, _ in named) > 1:
            for key in judge.squares.pop(judge.facts.canonical(axis[0].size), ()):
                judge.findings.pop(key, None)
